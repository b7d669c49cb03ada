"""How a text file divides its cells. Each way is tried on the first lines, and the best fit wins."""

import csv
import re
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, NamedTuple

from dnn.data.numbers import is_number
from dnn.data.sheet import Expected
from dnn.data.streams import LONGEST_LINE
from dnn.data.tables.layout import MOST_TITLES, is_value, usual_width
from dnn.data.words import fold

if TYPE_CHECKING:
    from _csv import Reader

SEPARATORS = "\t;|,"  # on a tie the first wins: a comma is the likeliest to be something else
BLANKS = " "  # any run of spaces and tabs
ONE_COLUMN = "\x1f"  # a separator that no text has
CELLS_TO_JUDGE = 20  # of each row
DOUBLE_QUOTED = re.compile(rf'(^|[{SEPARATORS}]) *"[^"]*" *($|[{SEPARATORS}])', re.MULTILINE)
ALIGNED = re.compile(r"\S  +\S")
LONGEST_CELL = 2**24

csv.field_size_limit(max(csv.field_size_limit(), 2 * LONGEST_LINE))


class Dialect(NamedTuple):
    separator: str
    quote: str = '"'

    def reader(self, lines: Iterable[str]) -> "Reader":
        if self.separator == BLANKS:
            lines = (line.replace("\t", " ").strip(" \n") for line in lines)
        return csv.reader(lines, delimiter=self.separator, quotechar=self.quote, skipinitialspace=True)

    def rows(self, lines: Iterable[str]) -> Iterator[tuple[int, list[str]]]:
        """The stripped rows that are not blank, each with the number of its last line."""
        reader = self.reader(lines)
        for row in reader:
            if any(cells := list(map(str.strip, row))):
                yield reader.line_num, cells


def find_dialect(lines: list[str], separator: str | None, expected: Expected) -> Dialect:
    lines = [line for line in lines[: 4 * MOST_TITLES] if line.strip()]
    text = "".join(lines)
    if separator:
        separators = [separator]
    elif 1 in expected.widths and lines and fold(lines[0]) in map(fold, expected.names):
        separators = [ONE_COLUMN]
    else:
        separators = [each for each in SEPARATORS if each in text]
        # Where commas are decimal marks, a lone "1,5" is likelier one cell than two.
        separators.insert(0 if expected.notation.decimal == "," else len(separators), ONE_COLUMN)
        if _may_be_spaced(lines):
            separators.append(BLANKS)
    quotes = ['"', "'"] if "'" in text and not DOUBLE_QUOTED.search(text) else ['"']
    candidates = [Dialect(each, quote) for quote in quotes for each in separators]
    return max(candidates, key=lambda dialect: _fit(dialect, lines, expected))


def _may_be_spaced(lines: list[str]) -> bool:
    """Spaces are usual within cells, so they need more to show where another separator divides every line alike."""
    if not any(" " in line for line in lines):
        return False
    if sum(bool(ALIGNED.search(line)) for line in lines) > len(lines) / 2:
        return True
    if (by_tabs := _even_width(Dialect("\t"), lines)) > 1:  # numbers, and then a tab and a label
        first_cells = [word for line in lines for word in line.partition("\t")[0].split()]
        are_numbers = sum(map(is_number, first_cells)) > len(first_cells) / 2
        return by_tabs == 2 and are_numbers and _even_width(Dialect(BLANKS), lines) > 0
    return _even_width(Dialect(BLANKS), lines) > 0 or all(_even_width(Dialect(each), lines) < 2 for each in SEPARATORS)


def _even_width(dialect: Dialect, lines: list[str]) -> int:
    """0 unless every row has the same."""
    widths = {len(row) for _, row in dialect.rows(lines)}
    return widths.pop() if len(widths) == 1 else 0


def _fit(dialect: Dialect, lines: list[str], expected: Expected) -> float:
    """Rows should have one width, and cells should hold one thing each."""
    rows = [row for _, row in dialect.rows(lines)]
    if not rows:
        return 0
    width = usual_width(rows)
    cells = [cell for row in rows for cell in row[:CELLS_TO_JUDGE]]
    whole = sum(map(_is_one_thing, cells)) / len(cells)
    if width == 1 and (dialect.separator != ONE_COLUMN or 1 not in expected.widths):
        return whole / 100 + (0.01 if dialect.separator == ONE_COLUMN else 0)  # for want of anything better
    even = sum(len(row) == width for row in rows) / len(rows)
    if width == 1:  # any text has one column, so its cells alone must speak for it
        return 1.75 * whole
    if dialect.separator == BLANKS and any(separator in cell for cell in cells for separator in ";|"):
        even /= 2
    return (even + (0.25 if even == 1 else 0)) * (0.5 + whole / 2) + whole / 2


def _is_one_thing(cell: str) -> bool:
    if len(cell) > 1 and cell[0] == cell[-1] and cell[0] in "'\"":
        return False
    words = cell.split(maxsplit=8)
    has_parts = any(separator in cell for separator in SEPARATORS) or 1 < len(words) < 2 * sum(map(is_number, words))
    return not has_parts or is_value(cell)
