"""Which rows of a delimited file are data: not blank lines, repeated headers or the notes below the table."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow.compute as pc

from dnn._system.arrays import Array
from dnn.data.arrow import from_numpy, strings, to_mask
from dnn.data.reporting import Reporter
from dnn.data.tables.layout import MOST_NOTES, is_footnote, is_value, report_footnotes
from dnn.data.tables.tokens import Grid, Tokens
from dnn.data.words import SHEET_MISSING_WORDS
from dnn.errors import InvalidInput, counted
from dnn.options import option

FEW_ROWS = 4  # which take less time to examine than another column does


def is_value_or_missing(cell: str) -> bool:
    return cell.strip().lower() in SHEET_MISSING_WORDS or is_value(cell.strip())


@dataclass(kw_only=True)
class RowFilter:
    """Takes a file's blocks in order. Ordinary rows stay in Arrow, and the few others are examined one by one."""

    source: str
    names: list[str]
    has_header: bool  # which comes again where files were joined
    separator: str
    valued: Sequence[int]  # columns of numbers or dates
    fewest_cells: int  # of a row; the rest are then missing
    trusts_quotes: bool
    keeps_empty_rows: bool
    finds_notes: bool
    _has_rows: bool = False
    _is_below_blank: bool = False  # since the last row of data
    # By line, until data below shows that they are within the table:
    _notes: dict[int, list[str]] = field(default_factory=dict)
    _empty_rows: list[int] = field(default_factory=list)
    _passed_over: int = 0
    _short_rows: int = 0
    _first_short_line: int = 0

    def data_in(self, tokens: Tokens) -> Grid:
        grid, others = tokens.grid, tokens.other_lines()
        is_ordinary = ~self._may_be_odd(grid)
        multiline = set[int]() if self.trusts_quotes else set(tokens.starts[tokens.ends > tokens.starts].tolist())
        is_ordinary &= ~np.isin(grid.lines, list(multiline))
        if self.finds_notes and (self._is_below_blank or len(others) or not is_ordinary.all()):
            is_ordinary[np.flatnonzero(is_ordinary)[-MOST_NOTES - 1 :]] = False
        examined, ordinary = np.union1d(others, grid.lines[~is_ordinary]), grid.lines[is_ordinary]
        rows, seen = dict[int, list[str]](), 0  # by line
        for line, above in zip(examined.tolist(), ordinary.searchsorted(examined).tolist(), strict=True):
            if above > seen:
                rows |= self._found_data()
            seen = above
            if self._is_data(row := tokens.row_at(line), line, tokens, line in multiline):
                rows |= self._found_data()
                rows[line] = self._fitted(row, line)
        if len(ordinary) > seen:
            rows |= self._found_data()
        return grid.merged(is_ordinary, rows, len(self.names))

    def report(self, reporter: Reporter) -> None:
        """At the file's end."""
        report_footnotes(self.source, list(self._notes.values()), reporter)
        if self._short_rows:
            reporter.report(
                f"{self.source}: {counted(self._short_rows, 'row')} ended early, first on line "
                f"{self._first_short_line}, and the absent cells are taken as missing"
            )
        trailing = len(self._empty_rows) if self.keeps_empty_rows and len(self.names) > 1 else 0
        if passed := self._passed_over + trailing:
            reporter.report(f"{self.source}: passed over {counted(passed, 'empty row')}")

    def _may_be_odd(self, grid: Grid) -> Array:
        """Marks at least the rows that are blank, repeat the header or have more cells than it."""
        suspects = np.arange(len(grid))
        for index, name in enumerate(self.names):
            cells = grid.column(index).take(from_numpy(suspects)) if index else grid.column(0)
            suspects = suspects[to_mask(pc.is_in(pc.utf8_trim_whitespace(cells), strings(["", name])))]
            if len(suspects) <= FEW_ROWS:
                break
        is_odd = np.zeros(len(grid), bool)
        is_odd[suspects] = True
        for index in range(len(self.names), grid.width):
            is_odd |= to_mask(pc.match_substring_regex(grid.column(index), r"\S"))
        return is_odd

    def _is_data(self, row: list[str], line: int, tokens: Tokens, is_multiline: bool) -> bool:
        width, cells = len(self.names), list(map(str.strip, row))
        is_missing_value = width == 1 and tokens.text_at(line).strip() == '""'
        if not any(cells) and not is_missing_value:
            if width in (1, len(row)):  # a blank line is a row only of one column
                self._empty_rows.append(line)
            self._is_below_blank = self._has_rows
            return False
        if self.has_header and width > 1 and cells[:width] == self.names:
            return False
        if is_multiline and len(row) >= width > 1:
            self._check_quote(row, line)
        if self._is_below_blank and self.finds_notes and len(self._notes) < MOST_NOTES and is_footnote(row, width):
            self._notes[line] = row
            return False
        return True

    def _found_data(self) -> dict[int, list[str]]:
        """Returns the empty rows and the seeming notes above it, which are thus within the table."""
        rows = {line: self._fitted(row, line) for line, row in self._notes.items()}
        if self.keeps_empty_rows:
            rows |= dict.fromkeys(self._empty_rows, [""] * len(self.names))
        else:
            self._passed_over += len(self._empty_rows)
        self._empty_rows, self._notes = [], {}
        self._has_rows, self._is_below_blank = True, False
        return rows

    def _fitted(self, row: list[str], line: int) -> list[str]:
        """With a cell for each column."""
        width = len(self.names)
        if len(row) < self.fewest_cells or any(map(str.strip, row[width:])):
            raise InvalidInput(
                f"{self.source}, line {line} has {counted(len(row), 'cell')}, and the table has "
                f"{counted(width, 'column')}: see its column {min(len(row), width) + 1}. Correct or remove "
                f"the line, or give {option('reading.separator')}"
            )
        if len(row) < width:
            self._short_rows, self._first_short_line = self._short_rows + 1, self._first_short_line or line
        return row[:width] + [""] * (width - len(row))

    def _check_quote(self, row: list[str], line: int) -> None:
        """Two stray quotes in one column would swallow the rows between them, and still leave a whole row."""
        for index, cell in enumerate(row):
            if "\n" not in cell:
                continue
            unquoted = self.separator.join([*["0"] * index, cell, *["0"] * (len(self.names) - index - 1)])
            rows = [each.split(self.separator) for each in unquoted.split("\n")]
            if any(len(each) != len(self.names) for each in rows):
                continue
            # Real text can have the right number of separators too, but hardly numbers in the right places.
            values = [each[place] for each in rows for place in self.valued]
            if all(map(is_value_or_missing, values)) and (values or len(rows) > 2) and f"{self.separator} " not in cell:
                raise InvalidInput(
                    f"{self.source}, line {line} opens a quote that takes in the rows below it: "
                    f"if they are one cell, give {option('reading.separator', self.separator)}"
                )
