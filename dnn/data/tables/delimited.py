"""CSV and TSV, read a part at a time."""

import csv
import io
import re
from array import array
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain, islice, pairwise, takewhile

import numpy as np

from dnn._system.arrays import Array
from dnn._system.lazy import without_collecting
from dnn.data.dataset import compact
from dnn.data.notation import CellParser
from dnn.data.reading import Reading
from dnn.data.reporting import Reporter
from dnn.data.sheet import EVERY_COLUMN, Expected, Sheet, indices_of, positions
from dnn.data.streams import Stream, check_decoded
from dnn.data.table import NUMBER, Column
from dnn.data.tables.dialect import BLANKS, Dialect, find_dialect
from dnn.data.tables.layout import MOST_NOTES, find_layout, is_footnote, is_value, report_footnotes
from dnn.data.words import MISSING_WORDS, SHEET_MISSING_WORDS
from dnn.errors import InvalidInput, counted
from dnn.options import option

PART_CHARACTERS = 2**21
END = "\0"  # stands after the last line, where only a quote that is never closed takes it in
PLAIN_LINES = re.compile(r"[0-9.eE+\-\n ]*")
ZERO_IN_FRONT = re.compile(r"\n0[0-9]")  # marks a code, such as 007
MISSING_AS_EMPTY = {spell(word): "" for word in MISSING_WORDS for spell in (str.lower, str.upper, str.title)} | {
    "NaN": ""
}


def read_delimited(stream: Stream, reading: Reading, expected: Expected, reporter: Reporter) -> Iterator[Sheet]:
    sample, text = stream.text(reading.encoding, reporter)
    head = list(io.StringIO(sample, newline=None))
    skipped, separator = reading.skip_lines or 0, reading.separator
    if head and (declared := re.fullmatch(r'"?sep=(.)"?\n', head[0], re.IGNORECASE)):  # Excel's own hint
        skipped, separator = max(skipped, 1), separator or declared[1]
    head = head[skipped:]
    dialect = find_dialect(head, separator, expected)
    numbered = list(dialect.rows(head))
    rows = [row for _, row in numbered]
    like_r = dialect.separator in ("\t", BLANKS) or all(line.startswith('"') for line in head[1:3])
    layout = find_layout(rows, stream.source, reading, expected, reporter, like_r)
    width, body = len(layout.names), [row for row in rows[layout.first :] if row != layout.names]
    fewest_cells = width if dialect.separator == BLANKS else _fewest_cells(_without_notes(body, width), width)
    body = [row + [""] * (width - len(row)) for row in body if len(row) >= fewest_cells]
    cell_parser = CellParser(reading, expected.notation, dialect.separator)
    sampled = list(zip(*body, strict=False))[:width]
    cell_parser.observe(expected.evidence(layout.names, sampled, own=True))
    cell_parser.hints = expected.evidence(layout.names, sampled, own=False)  # one program wrote the whole file

    line = skipped + (numbered[layout.first - 1][0] if layout.first else 0)
    check_decoded(list(islice(text, line)), 1, stream.source, text.encoding)
    blank = replace(Sheet.of(stream.source, {}, named=layout.named), unit="line", parser=cell_parser)
    parser = _Parser(blank, layout.names, dialect)
    as_text = indices_of(expected.as_text, layout.names) | indices_of(expected.as_text, positions(len(layout.names)))
    as_text |= set(range(len(layout.names)) if EVERY_COLUMN in expected.as_text else ())
    plain = {index for index, cells in enumerate(sampled) if parser.numbers(list(set(cells))) is not None}
    parser.numeric, parser.all_plain = plain - as_text, len(plain) == len(layout.names)
    parser.valued = [index for index, cells in enumerate(sampled) if all(map(_is_value_or_missing, cells[:20]))]
    parser.trusts_quotes = bool(reading.separator)
    is_double_spaced = len(numbered) > 3 and all(below > above + 1 for (above, _), (below, _) in pairwise(numbered))
    parser.keeps_empty_rows = expected.keeps_empty_rows and not is_double_spaced
    parser.fewest_cells, parser.finds_notes = fewest_cells, not is_double_spaced
    lines = text.readlines(PART_CHARACTERS)
    while True:
        check_decoded(lines, line + 1, stream.source, text.encoding)
        with without_collecting():
            sheet, used = parser.parse(lines, text, line)
        yield sheet
        line += used
        if not (lines := text.readlines(PART_CHARACTERS)):
            break
    report_footnotes(stream.source, list(parser.notes.values()), reporter)
    if parser.short_rows:
        reporter.report(
            f"{stream.source}: {counted(len(parser.short_rows), 'row')} ended early, first on line "
            f"{parser.short_rows[0]}, and the absent cells are taken as missing"
        )
    trailing = len(parser.empty_rows) if parser.keeps_empty_rows and len(layout.names) > 1 else 0
    if passed := parser.passed_over + trailing:
        reporter.report(f"{stream.source}: passed over {counted(passed, 'empty row')}")


def _without_notes(rows: list[list[str]], width: int) -> list[list[str]]:
    notes = takewhile(lambda row: is_footnote(row, width), reversed(rows[-MOST_NOTES:]))
    return rows[: len(rows) - len(list(notes))]


def _fewest_cells(rows: Sequence[Sequence[str]], width: int) -> int:
    """That a row may have. Excel and others leave out empty cells at the end of a row.

    A column may be absent if two rows show that it can be empty. One short row alone may have lost any of its cells.
    """
    fewest = width
    while fewest > 1 and sum(len(row) < fewest or not row[fewest - 1] for row in rows) > 1:
        fewest -= 1
    return fewest


def _is_value_or_missing(cell: str) -> bool:
    return cell.strip().lower() in SHEET_MISSING_WORDS or is_value(cell.strip())


class _Parser:
    def __init__(self, blank: Sheet, names: list[str], dialect: Dialect) -> None:
        self.blank, self.names, self.dialect, self.separator = blank, names, dialect, dialect.separator
        self.numeric: set[int] = set()  # columns that need not be kept as text
        self.all_plain = False
        self.header = names if blank.named and len(names) > 1 else None
        self.valued: list[int] = []  # columns of numbers or dates
        self.trusts_quotes = self.keeps_empty_rows = self.finds_notes = False
        self.fewest_cells = len(names)  # of a row; the rest are then missing
        self.short_rows = array("q")  # their lines
        self.notes: dict[int, list[str]] = {}  # by line, until data below shows that they are within the table
        self.is_below_blank = False  # since the last row of data
        self.has_rows = False
        self.empty_rows: list[int] = []  # their lines, until data below shows that they are within the table
        self.passed_over = 0

    def parse(self, lines: list[str], more: Iterator[str], before: int) -> tuple[Sheet, int]:
        """The rows that start in `lines`, and how many lines they took: a quoted cell may run on into `more`."""
        is_pending = self.empty_rows or self.notes
        if self.all_plain and lines and not is_pending and (columns := self._plain_columns(lines)):
            self.has_rows, self.is_below_blank = True, False
            return self._sheet(columns, range(before + 1, before + len(lines) + 1)), len(lines)
        width, rows = len(self.names), dict[int, list[str]]()  # by line
        reader = self.dialect.reader(chain(lines, more, [END]))
        while reader.line_num < len(lines):
            number = before + reader.line_num + 1
            try:
                row = next(reader)
            except csv.Error:
                row = [END]
            if row and row[-1].endswith(END):
                raise InvalidInput(f"{self.blank.source}, line {number} opens a quote that is never closed")
            if not any(map(str.strip, row)) and (
                width > 1 or lines[number - before - 1].strip() != '""'
            ):  # alone on its line, "" is missing
                if width in (1, len(row)):  # a blank line is a row only of one column
                    self.empty_rows.append(number)
                self.is_below_blank = self.has_rows
                continue
            if row == self.header:  # where files were joined
                continue
            if reader.line_num > number - before and not self.trusts_quotes and len(row) >= width:
                self._check_quote(row, number)
            if self.is_below_blank and self.finds_notes and len(self.notes) < MOST_NOTES and is_footnote(row, width):
                self.notes[number] = row
                continue
            if self.empty_rows or self.notes:
                rows |= self._pending_rows()
            rows[number] = row if len(row) == width else self._fitted(row, number)
            self.has_rows, self.is_below_blank = True, False
        cells: Iterable[Sequence[str]] = zip(*rows.values(), strict=True) if rows else [()] * width
        columns = [(self.numbers(c) if i in self.numeric else None) or Column.of_texts(c) for i, c in enumerate(cells)]
        return self._sheet(columns, list(rows)), reader.line_num

    def _pending_rows(self) -> dict[int, list[str]]:
        """The empty rows and the seeming notes, which a row of data below them has shown to be within the table."""
        rows = {number: self._fitted(row, number) for number, row in self.notes.items()}
        if self.keeps_empty_rows:
            rows |= {number: [""] * len(self.names) for number in self.empty_rows}
        else:
            self.passed_over += len(self.empty_rows)
        self.empty_rows, self.notes = [], {}
        return dict(sorted(rows.items()))

    def _fitted(self, row: list[str], number: int) -> list[str]:
        """With a cell for each column."""
        width = len(self.names)
        if len(row) < self.fewest_cells or any(map(str.strip, row[width:])):
            raise InvalidInput(
                f"{self.blank.source}, line {number} has {counted(len(row), 'cell')}, and the table has "
                f"{counted(width, 'column')}: see its column {min(len(row), width) + 1}. Correct or remove "
                f"the line, or give {option('reading.separator')}"
            )
        if len(row) < width:
            self.short_rows.append(number)
        return row[:width] + [""] * (width - len(row))

    def numbers(self, cells: Sequence[str]) -> Column | None:
        """The cells as numbers, if each is missing or needs no interpreting."""
        joined = "\n".join(map(MISSING_AS_EMPTY.get, cells, cells))
        if not self.blank.parser.has_plain_numbers:
            if "." in joined:
                return None
            joined = joined.replace(",", ".") if self.blank.parser.notation.decimal == "," else joined
        if PLAIN_LINES.fullmatch(joined) and not ZERO_IN_FRONT.search("\n" + joined.replace(" ", "\n")):
            with suppress(ValueError):
                values = np.array([cell or "nan" for cell in joined.split("\n")], np.float64)
                if len(values) == len(cells) and not (np.abs(values) > 2**53).any():
                    return Column(NUMBER, values)
        return None

    def _plain_columns(self, lines: list[str]) -> list[Column] | None:
        """The fast path. None if anything in these lines needs a closer look."""
        if self.separator == BLANKS or (not self.blank.parser.has_plain_numbers and any("." in line for line in lines)):
            return None
        matrix = self._load(lines) if lines[0].strip() else None
        if matrix is None or matrix.shape != (len(lines), len(self.names)):
            return None
        return [
            Column(NUMBER, values)
            if index in self.numeric
            else Column.of_texts(line.split(self.separator, index + 1)[index] for line in lines)
            for index, values in enumerate(np.ascontiguousarray(matrix.T))
        ]

    def _load(self, lines: list[str]) -> Array | None:
        # Whole numbers parse ten times as fast as others, and a wrong guess soon fails.
        for dtype in (np.uint8, np.int32, np.float64):
            with suppress(ValueError):
                matrix = np.loadtxt(lines, dtype, delimiter=self.separator, comments=None, ndmin=2)
                return compact(matrix) if dtype is not np.float64 or np.abs(matrix).max() <= 2**53 else None
        return None

    def _check_quote(self, row: list[str], number: int) -> None:
        """Two stray quotes in one column would swallow the rows between them, and still leave a whole row."""
        for index, cell in enumerate(row):
            if "\n" not in cell or len(self.names) == 1:
                continue
            unquoted = self.separator.join([*["0"] * index, cell, *["0"] * (len(self.names) - index - 1)])
            rows = [line.split(self.separator) for line in unquoted.split("\n")]
            if any(len(each) != len(self.names) for each in rows):
                continue
            # Real text can have the right number of separators too, but hardly numbers in the right places.
            values = [each[place] for each in rows for place in self.valued]
            if (
                all(map(_is_value_or_missing, values))
                and (values or len(rows) > 2)
                and f"{self.separator} " not in cell
            ):
                raise InvalidInput(
                    f"{self.blank.source}, line {number} opens a quote that takes in the rows below it: "
                    f"if they are one cell, give {option('reading.separator', self.separator)}"
                )

    def _sheet(self, columns: list[Column], lines: Sequence[int]) -> Sheet:
        return replace(self.blank, columns=dict(zip(self.names, columns, strict=True)), lines=np.array(lines, np.int64))
