"""Reads a JSON text an item at a time, so that a long list need not be in memory."""

import json
import re
from collections.abc import Iterator
from typing import Any

from dnn.data.streams import PART_CHARACTERS, Text
from dnn.errors import InvalidInput

SPACE = re.compile(r"[ \t\n\r]*")
CLOSING = {"[": "]", "{": "}"}
LONGEST_TOKEN = 10  # such as -Infinity, which the end of the buffer may cut
DECODER = json.JSONDecoder()


class JsonScanner:
    def __init__(self, start: str, rest: Text) -> None:
        self.buffer, self.at, self.rest = start, 0, rest
        self._passed = self._column = 0  # the characters before the buffer: all, and those of its first line
        self._line = 1

    @property
    def position(self) -> int:
        return self._passed + self.at

    def peek(self) -> str:
        """The next character that is no space, or "" at the end."""
        while True:
            self.at = _after_space(self.buffer, self.at)
            if self.at < len(self.buffer) or not self._read_more():
                return self.buffer[self.at : self.at + 1]

    def value(self) -> Any:
        self.peek()
        while True:
            try:
                value, end = DECODER.raw_decode(self.buffer, self.at)
            except json.JSONDecodeError as error:
                may_be_cut = error.pos + LONGEST_TOKEN > len(self.buffer) or error.msg.startswith("Unterminated")
                if not (may_be_cut and self._read_more()):
                    raise self._error(error.msg, error.pos) from None
            except ValueError:
                raise InvalidInput(f"{self.rest.source} has a number that is too long") from None
            else:
                if end + LONGEST_TOKEN <= len(self.buffer) or not self._read_more():
                    self.at = end
                    return value

    def entries(self) -> Iterator[str | None]:
        """Of the list or the object that is next: None for an item, or a key. The caller then takes the value."""
        closing = CLOSING[self.peek()]
        self.at += 1
        is_first = True
        while self.peek() != closing:
            if not is_first:
                self._take(",")
            yield self._key() if closing == "}" else None
            is_first = False
        self.at += 1

    def check_end(self) -> None:
        if self.peek():
            raise self._error("Extra data", self.at)

    def _key(self) -> str:
        if self.peek() != '"':
            raise self._error("Expecting property name enclosed in double quotes", self.at)
        key = str(self.value())
        self._take(":")
        return key

    def _take(self, delimiter: str) -> None:
        if self.peek() != delimiter:
            raise self._error(f"Expecting {delimiter!r} delimiter", self.at)
        self.at += 1

    def _read_more(self) -> bool:
        """As much again as is unread, so that a long value is parsed only a few times."""
        if not (more := self.rest.read(max(PART_CHARACTERS, len(self.buffer) - self.at))):
            return False
        self._line, self._column = self._place(self.at)
        self._passed += self.at
        self.buffer, self.at = self.buffer[self.at :] + more, 0
        return True

    def _place(self, at: int) -> tuple[int, int]:
        """The line, and the characters before it there."""
        lines = self.buffer.count("\n", 0, at)
        return self._line + lines, at - self.buffer.rfind("\n", 0, at) - 1 if lines else self._column + at

    def _error(self, message: str, at: int) -> InvalidInput:
        line, before = self._place(min(at, len(self.buffer.rstrip())))
        return invalid_json(self.rest.source, line, before + 1, message)


def invalid_json(source: str, line: int, column: int, message: str) -> InvalidInput:
    return InvalidInput(f"{source}, line {line}, column {column} is not valid JSON: {message}")


def _after_space(text: str, at: int) -> int:
    found = SPACE.match(text, at)
    return found.end() if found else at
