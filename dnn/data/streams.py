"""A file as a stream of bytes or text, unpacked and looked at before it is consumed."""

import gzip
import io
import re
import shutil
import tempfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from typing import IO, Any, NamedTuple

import numpy as np

from dnn.data.reading import Reading
from dnn.data.reporting import Reporter
from dnn.errors import DnnError, InvalidInput, LimitExceeded, quoted
from dnn.options import option

GZIP_START, ZIP_START = b"\x1f\x8b", b"PK\x03\x04"
SAMPLE_BYTES = 2**20  # what a file's encoding, separator, header and decimal mark are settled from
PART_CHARACTERS, LONGEST_LINE = 2**20, 2**25
UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be")
# Without Windows-1250, -1257, -1258 and -874: chardet takes up to a third of Western tables for one of those.
CODE_PAGES = ("cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256", "cp932", "gb18030", "cp949", "big5")
NOT_ASCII = re.compile(r"[^\s,;|\"]{0,20}[^\x00-\x7f][^\s,;|\"]{0,20}")  # a word that shows how a file was decoded


@dataclass(frozen=True)
class File:
    name: str  # for messages
    open: Callable[[], AbstractContextManager[IO[bytes]]]
    size: int = 0  # if it is known
    labels: "File | None" = None  # of its images, where a format keeps them apart
    expansion: float = 1  # by which it has already been unpacked

    @classmethod
    def of(cls, content: bytes | IO[bytes], name: str) -> "File":
        if isinstance(content, bytes):
            return cls(name, lambda: io.BytesIO(content), len(content))
        if isinstance(content, io.TextIOBase):
            raise InvalidInput(f"{name} is open as text: open it in binary mode")
        return cls(name, lambda: nullcontext(content))


@dataclass(frozen=True)
class PartitionedTable:
    """One table in several files. Each may have columns of one value, from its folders' names."""

    name: str
    files: Sequence[tuple[File, dict[str, str]]]


class _Replay(io.RawIOBase):
    """`head`, then the rest of a stream. It tells `counted` how many bytes have passed."""

    def __init__(self, head: bytes, rest: IO[bytes] | gzip.GzipFile, counted: Callable[[int], None]) -> None:
        self.head, self.rest, self.counted, self.count = io.BytesIO(head), rest, counted, 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        content = self.head.read(len(buffer)) or self.rest.read(len(buffer))
        buffer[: len(content)] = content
        self.count += len(content)
        self.counted(self.count)
        return len(content)


class TextBlock(NamedTuple):
    text: str
    first_line: int  # from 1
    next_line: int


class Text:
    """Decoded text, whose lines end with a line feed. A byte that does not decode is an error that names its line."""

    def __init__(self, decoded: io.TextIOWrapper, source: str) -> None:
        self.decoded, self.source, self.line = decoded, source, 1

    def read(self, characters: int) -> str:
        return self._checked(self.decoded.read(characters))

    def block(self, characters: int = PART_CHARACTERS) -> TextBlock:
        """Whole lines, to about that size. Empty at the end."""
        first_line, text = self.line, self.read(characters)
        if text and not text.endswith("\n"):
            text += self.rest_of_line()
        return TextBlock(text, first_line, self.line)

    def rest_of_line(self) -> str:
        if len(rest := self.decoded.readline(LONGEST_LINE)) == LONGEST_LINE:
            raise LimitExceeded(f"{self.source}, line {self.line} is longer than {LONGEST_LINE:,} characters")
        return self._checked(rest.removesuffix("\n") + "\n")

    def blocks(self, characters: int = PART_CHARACTERS) -> Iterator[TextBlock]:
        while (block := self.block(characters)).text:
            yield block

    def _checked(self, text: str) -> str:
        try:
            content, end = text.encode(), text.find("\0")
        except UnicodeEncodeError as error:  # at a lone surrogate, which stands for the byte
            end = (text[: error.start] + "\0").find("\0")
        if end >= 0:
            encoding = self.decoded.encoding.lower().removesuffix("-sig")
            line, other = self.line + text.count("\n", 0, end), "cp1252" if encoding.startswith("utf") else "utf-8"
            raise InvalidInput(
                f"{self.source}, line {line} is not {encoding} text: if the file is a table, correct the line or "
                f"name its encoding, such as {option('reading.encoding', other)}"
            )
        self.line += int(np.count_nonzero(np.frombuffer(content, np.uint8) == ord("\n")))  # faster than str.count
        return text


@dataclass(frozen=True)
class Stream:
    source: str
    sample: bytes
    content: io.BufferedReader  # from the first byte
    seekable: IO[bytes] | None  # the same bytes, where they can be read in any order
    expansion: float  # of its file

    @contextmanager
    def random_access(self) -> Iterator[IO[bytes]]:
        """The same bytes, to be read in any order. Those of a pipe go through a temporary file."""
        if self.seekable:
            yield self.seekable
            return
        with tempfile.TemporaryFile() as copy:
            shutil.copyfileobj(self.content, copy)
            yield copy

    def text(self, encoding: str | None, reporter: Reporter) -> Text:
        from chardet import detect

        is_detected = not encoding
        if not encoding:
            found = detect(
                self.sample,
                max_bytes=SAMPLE_BYTES,
                include_encodings=UNICODE if self.sample.isascii() else UNICODE + CODE_PAGES,
                compat_names=False,
                no_match_encoding=None,
            )["encoding"]
            encoding = "utf-8" if found in (None, "ascii") else str(found)  # None is binary, which a reader refuses
        if is_detected and not encoding.startswith("utf-8"):
            sample = self.sample.decode(encoding, "replace")
            example = f", which gives {quoted(word[0])}" if (word := NOT_ASCII.search(sample)) else ""
            reporter.report(
                f"{self.source} was read as {encoding}{example}: if that is wrong, give {option('reading.encoding')}"
            )
        return Text(io.TextIOWrapper(self.content, encoding, "surrogateescape", newline=None), self.source)


@contextmanager
def open_stream(file: File, reading: Reading, reporter: Reporter) -> Iterator[Stream]:
    source = file.name
    with file.open() as opened:
        sample = io.BufferedReader(_Replay(b"", opened, lambda _: None), 1).read(SAMPLE_BYTES)
        raw = packed = _Replay(sample, opened, lambda count: reporter.progress("reading", count, file.size))
        try:
            if sample.startswith(GZIP_START):
                unpacked = gzip.GzipFile(fileobj=io.BufferedReader(packed, 2**16))
                sample = unpacked.read(SAMPLE_BYTES)
                raw = _Replay(
                    sample, unpacked, lambda n: reading.check_expansion(source, packed.count / file.expansion, n)
                )
            seekable = opened if file.size and raw is packed else None
            yield Stream(source, sample, io.BufferedReader(raw, SAMPLE_BYTES), seekable, file.expansion)
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise InvalidInput(f"{source} is a damaged or incomplete gzip file ({error})") from None
        except UnicodeError as error:
            raise InvalidInput(f"{source} cannot be decoded ({error}): give {option('reading.encoding')}") from None


@contextmanager
def decoding(source: str, form: str) -> Iterator[None]:
    try:
        yield
    except DnnError:
        raise
    except Exception as error:  # the libraries for binary formats raise a dozen unrelated types for a broken file
        raise InvalidInput(f"{source} cannot be read as {form}: {quoted(error, 200)}") from None
