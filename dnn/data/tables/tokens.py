"""Divides delimited text into cells, with Arrow's tokeniser, and keeps track of the line on which each row starts."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from dnn._system.arrays import Array
from dnn.data.arrow import Arrow, from_numpy, strings, to_numpy
from dnn.data.streams import TextBlock
from dnn.data.tables.dialect import BLANKS, LONGEST_CELL, ONE_COLUMN, Dialect
from dnn.errors import InvalidInput

END = "\0"  # which no text holds
NEWLINES = re.compile(r"\n+")


@dataclass(frozen=True)
class Grid:
    """Rows of one width."""

    cells: Arrow  # column after column
    lines: Array  # on which each row starts
    width: int

    def __len__(self) -> int:
        return len(self.lines)

    def column(self, index: int) -> Arrow:
        return self.cells.slice(index * len(self), len(self))

    def columns(self, indices: Sequence[int]) -> Arrow:
        """One after another."""
        if indices[-1] - indices[0] == len(indices) - 1:
            return self.cells.slice(indices[0] * len(self), len(indices) * len(self))
        return pa.concat_arrays(list(map(self.column, indices)))

    def merged(self, kept: Array, rows: Mapping[int, list[str]], width: int) -> "Grid":
        """Its first `width` columns in the rows marked `kept`, among the other `rows`, which go by their lines."""
        if kept.all() and not rows:
            return replace(self, width=width)
        lines = np.r_[self.lines[kept], np.fromiter(rows, np.int64)]
        columns = np.arange(width)[:, None]
        own = columns * len(self) + np.flatnonzero(kept)
        added = len(self.cells) + columns + width * np.arange(len(rows))
        order = np.argsort(lines)
        cells = pa.concat_arrays([self.cells, strings([cell for row in rows.values() for cell in row])])
        return Grid(cells.take(from_numpy(np.hstack([own, added])[:, order].ravel())), lines[order], width)


@dataclass(frozen=True)
class Tokens:
    """The whole rows in a block of text."""

    block: TextBlock
    dialect: Dialect
    grid: Grid  # those of the usual width
    starts: Array  # the first line of each row of any width, and its last
    ends: Array
    next_line: int

    def other_lines(self) -> Array:
        """Those that are empty, or start a row of another width."""
        first = self.block.first_line
        if len(self.grid) == self.next_line - first:
            return np.arange(0)
        steps = np.zeros(self.next_line - first + 1, np.int64)
        steps[self.starts + 1 - first] += 1
        steps[self.ends + 1 - first] -= 1
        is_taken = steps.cumsum()[:-1] > 0  # by a row that started above
        is_taken[self.grid.lines - first] = True
        return first + np.flatnonzero(~is_taken)

    def text_at(self, line: int) -> str:
        return self._lines[line - self.block.first_line]

    def row_at(self, line: int) -> list[str]:
        """For a closer look at one."""
        return next(self.dialect.reader(f"{self.text_at(each)}\n" for each in range(line, self.next_line)), [])

    def rest(self) -> str:
        """From the start of a row whose quote is still open."""
        return "\n".join(self._lines[self.next_line - self.block.first_line :])

    @cached_property
    def _lines(self) -> list[str]:
        return self.block.text.split("\n")


def tokenise(blocks: Iterable[TextBlock], dialect: Dialect, width: int, source: str) -> Iterator[Tokens]:
    """`width` is that of most rows."""
    rest = TextBlock("", 0, 0)
    for block in blocks:
        if rest.text:
            block = TextBlock(rest.text + block.text, rest.first_line, block.next_line)
        yield (tokens := _tokens(block, dialect, width))
        rest = TextBlock(tokens.rest() if tokens.next_line < block.next_line else "", tokens.next_line, block.next_line)
        if len(rest.text) > LONGEST_CELL:
            break
    if rest.text:
        raise InvalidInput(f"{source}, line {rest.first_line} opens a quote that is never closed")


def _tokens(block: TextBlock, dialect: Dialect, width: int) -> Tokens:
    text, separator = _normalised(block.text, dialect)
    # A last row of our own, which an open quote takes in. Either way, the last row that Arrow finds is not data.
    content = f"{text}{END}{separator * (width - 1)}\n".encode()
    ragged: dict[int, int] = {}  # by a row's place: its runs of line ends

    def skip(row: Any) -> str:
        ragged[row.number - 1] = len(NEWLINES.findall(row.text))
        return "skip"

    names = list(map(str, range(width)))
    table = pyarrow.csv.read_csv(
        pa.py_buffer(content),
        pyarrow.csv.ReadOptions(use_threads=False, block_size=len(content) + 1, column_names=names),
        pyarrow.csv.ParseOptions(
            delimiter=separator, quote_char=dialect.quote, newlines_in_values=True, invalid_row_handler=skip
        ),
        pyarrow.csv.ConvertOptions(check_utf8=False, column_types=dict.fromkeys(names, pa.large_string())),
    )
    is_usual = np.ones(table.num_rows + len(ragged), bool)
    is_usual[list(ragged)] = False
    if is_usual[-1]:
        table = table.slice(0, table.num_rows - 1)
    cells = pa.concat_arrays([strings([]), *(chunk for column in table.columns for chunk in column.chunks)])
    if len(is_usual) == block.next_line - block.first_line + 1:  # a row on each line
        starts = ends = np.arange(block.first_line, block.next_line + 1)
    else:
        # Arrow passes over empty lines. Of the others, a row takes one, and one more for each run of line ends in it.
        filled = block.first_line + np.flatnonzero(
            np.diff(np.flatnonzero(np.frombuffer(content, np.uint8) == ord("\n")), prepend=-1) > 1
        )
        spans = np.ones(len(is_usual), np.int64)
        spans[list(ragged)] += np.fromiter(ragged.values(), np.int64)
        if dialect.quote in text:
            runs = to_numpy(pc.count_substring_regex(cells, NEWLINES.pattern), np.int64)
            spans[:-1][is_usual[:-1]] += runs.reshape(width, -1).sum(axis=0)
        places = np.r_[0, spans[:-1].cumsum()]
        starts, ends = filled[places], filled[places[1:] - 1]
    grid = Grid(cells, starts[:-1][is_usual[:-1]], width)
    return Tokens(block, dialect, grid, starts[:-1], ends[: len(starts) - 1], int(starts[-1]))


def _normalised(text: str, dialect: Dialect) -> tuple[str, str]:
    """For Arrow, whose separator is one byte, and whose quotes must come straight after it. Lines stay as they are."""
    separator, quote = dialect
    if separator == BLANKS:
        text = text.replace("\t", BLANKS)
    elif separator.isascii() and not (quote in text and _has_indented_quote(text, dialect)):
        return text, separator
    quoted = rf"(?<![^{re.escape(separator)}\n]) *+({quote}(?:[^{quote}]++|{quote * 2})*+{quote}?)"
    pieces = re.split(quoted, text) if quote in text else [text]
    unquoted = END.join(pieces[::2])
    if separator == BLANKS:
        while "  " in unquoted:
            unquoted = unquoted.replace("  ", " ")
        unquoted = unquoted.replace("\n ", "\n").replace(" \n", "\n").lstrip(" ")
    elif not separator.isascii():
        unquoted, separator = unquoted.replace(separator, ONE_COLUMN), ONE_COLUMN
    pieces[::2] = unquoted.split(END)
    return "".join(pieces), separator


def _has_indented_quote(text: str, dialect: Dialect) -> bool:
    separator, quote = dialect
    return f" {quote}" in text and bool(re.search(rf"[{re.escape(separator)}\n] +{quote}", f"\n{text}"))
