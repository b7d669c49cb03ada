"""How some data writes its numbers and dates. The user's word comes first, then the model's, then the data's.

The data overrules the model only as a whole, so that one cell never changes how other rows are read.
"""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

from dnn.data.dates import ISO_DATE, SERIAL, is_date, read_date, read_digits, readings
from dnn.data.numbers import PLAIN_NUMBER, is_number, read_number
from dnn.data.reading import GUESS, Reading
from dnn.errors import quoted
from dnn.options import option

DOTTED = re.compile(r"[0-9]+\.")
ENOUGH_VOTES = 1000
SLIP_SHARE = 0.05  # of the rows that they would change, up to which cells in another notation are slips

Cells = Iterable[str] | Mapping[str, int]  # of a column: each row's, or each text with its number of rows
Readings = list[tuple[dict[str, float], int]]  # each text's value under the choices that it fits, and its rows


class Unreadable(ValueError):
    """The cell is of the right type, but ambiguous, or written unlike the rest of its data."""


@dataclass(frozen=True)
class Notation:
    """What is "" is open: a cell that could be read two ways is then refused."""

    decimal: str = ""
    date_order: str = ""
    dotted_order: str = ""  # of dates such as 3.4.2025, which may stand beside American ones

    def __post_init__(self) -> None:
        if self.decimal not in ("", ".", ",") or {self.date_order, self.dotted_order} - {"", "dmy", "mdy", "ymd"}:
            raise ValueError("the notation is malformed")

    def completed_by(self, other: "Notation") -> "Notation":
        return Notation(
            self.decimal or other.decimal, self.date_order or other.date_order, self.dotted_order or other.dotted_order
        )


OPEN = Notation()


@dataclass
class _Evidence:
    """What some columns say about one choice: a decimal mark, or a date order. Each count is the most in a column."""

    votes: Counter[str] = field(default_factory=Counter)  # rows that fit one choice alone
    ambiguous: int = 0  # rows whose value depends on the choice
    all_votes: int = 0  # of all the columns together

    @property
    def is_decisive(self) -> bool:
        return len(self.votes) == 1 and self.all_votes >= ENOUGH_VOTES

    def add(self, column: Readings) -> None:
        votes = Counter[str]()
        for values, rows in column:
            if len(values) == 1:
                votes[next(iter(values))] += rows
        self.votes |= votes
        self.all_votes += votes.total()
        self.ambiguous = max(self.ambiguous, sum(rows for values, rows in column if len(set(values.values())) > 1))

    def choice(self, rows: int, learned: str, default: str = "") -> str:
        """A cell that does not fit the result is refused when it is read. "" if there is no evidence."""
        prior = learned or default
        # A tie goes to the prior, and then by the alphabet, so that the order of the columns plays no part.
        winner = max(sorted(self.votes), key=lambda choice: (self.votes[choice], choice == prior), default="")
        if not (winner and prior and self.ambiguous and rows > 1):
            return winner
        votes, could_tell = self.votes[winner], self.votes.total() + self.ambiguous
        if learned:  # over a third, by a margin that one row lacks. In a year, 61% of the dates fit one order alone.
            return winner if 3 * votes > could_tell + 2 else learned
        return winner if votes > max(1, SLIP_SHARE * self.ambiguous) or 2 * votes >= rows else default


class CellParser:
    """Reads the numbers and dates of one source. It looks at the evidence only once a text must be read."""

    def __init__(self, reading: Reading = GUESS, learned: Notation = OPEN, separator: str = "") -> None:
        self.reading = reading
        self.learned = replace(learned, date_order=learned.date_order or learned.dotted_order)  # in training
        self.separator = separator  # of the cells, in a delimited file
        self.usually_point = separator != ";"  # between semicolons, 1.234 may well be a thousand
        self.typed: set[str] = set()  # cells that the source held as numbers, among text
        self.hints: Iterable[Cells] = ()  # columns that count only where the model, too, leaves it open
        self._evidence: list[tuple[Iterable[Cells], bool]] = []
        self._found = self._hinted = OPEN
        self._notation: Notation | None = None
        self._has_points = False

    def observe(self, columns: Iterable[Cells], only_dates: bool = False) -> None:
        """Cells that can be read only one way settle what is still open."""
        self._evidence.append((columns, only_dates))
        self._notation = None

    @property
    def notation(self) -> Notation:
        if self._notation is None:
            order = self.reading.date_order or ""
            self._found = Notation(self.reading.decimal or "", order, order).completed_by(self._found)
            while self._evidence:
                self._found = self._settle(self._found, *self._evidence.pop(0))
            self._notation = self._found.completed_by(self.learned).completed_by(self._hinted)
            self._notation = self._hinted = self._settle(self._notation, self.hints, only_dates=False)
        return self._notation

    def as_read(self) -> Notation:
        """For a model to remember: with the point, if numbers such as 7.422 were taken to have one."""
        notation = self.notation
        return notation.completed_by(Notation(".")) if self._has_points and self.usually_point else notation

    @property
    def shown_decimal(self) -> str:
        """The decimal mark of this data itself, whatever the model's. "" if it has no fractions."""
        notation = self.notation
        return self._found.decimal or (notation.decimal if self._has_points else "")

    @property
    def plain_mark(self) -> str:
        """The decimal mark of numbers that need no interpreting. "" if only whole ones need none."""
        return self.notation.decimal or ("." if self.usually_point else "")

    def number(self, text: str) -> float | None:
        if text in self.typed or (text.isdecimal() and text.isascii()):
            return read_number(text, ".")
        mark = self.notation.decimal
        value = read_number(text, mark or ".")
        if value is None and is_number(text):
            raise Unreadable(
                f"{quoted(text)} does not have the decimal mark {mark or '.'!r} of the other numbers: correct it, "
                f"or name the other with {option('reading.decimal')}"
            )
        is_european = not self.usually_point or text.endswith("€")
        doubtful = not mark and ("," in text or ("." in text and is_european))
        if doubtful and value is not None and (other := read_number(text, ",")) not in (None, value):
            raise Unreadable(
                f"{quoted(text)} is ambiguous: give {option('reading.decimal', '.')} for {value:g}, "
                f"or {option('reading.decimal', ',')} for {other:g}"
            )
        return value

    def date(self, text: str) -> float | None:
        if text.isdecimal() or SERIAL.fullmatch(text):
            return read_digits(text)
        if ISO_DATE.fullmatch(text):
            return read_date(text, "ymd")
        order = self.notation.dotted_order or "dmy" if DOTTED.match(text) else self.notation.date_order
        if not order:
            if len(set((values := readings(text)).values())) > 1:
                choices = " or ".join(option("reading.date_order", order) for order in values)
                raise Unreadable(f"{quoted(text)} is ambiguous: give {choices}")
            return next(iter(values.values()), None)
        value = read_date(text, order)
        if value is None and is_date(text):
            raise Unreadable(
                f"{quoted(text)} is not in the order {order} of the other dates: correct it, "
                f"or give {option('reading.date_order')}"
            )
        return value

    def _settle(self, found: Notation, columns: Iterable[Cells], only_dates: bool) -> Notation:
        marks, orders, dotted = _Evidence(), _Evidence(), _Evidence()
        has_thousands, rows = False, 0
        for counts in map(Counter[str], columns):
            cells, rows = [cell for cell in counts if cell and cell not in self.typed], max(rows, counts.total())
            some = cells[:: max(1, len(cells) // 20)]
            if not (found.decimal or only_dates or marks.is_decisive) and sum(map(is_number, some)) > len(some) / 3:
                marks.add(self._number_readings(cells, counts, ENOUGH_VOTES - marks.votes.total()))
                has_thousands |= self.separator == "," and _has_thousands(cells)
            may_be_dates = not ((found.date_order and found.dotted_order) or all(map(PLAIN_NUMBER.fullmatch, some)))
            if may_be_dates and sum(map(is_date, some)) > len(some) / 3:
                dates = [cell for cell in cells if not ISO_DATE.fullmatch(cell)]
                orders.add([(readings(cell), counts[cell]) for cell in dates if not DOTTED.match(cell)])
                dotted.add([(readings(cell), counts[cell]) for cell in dates if DOTTED.match(cell)])
        learned, expects_point = self.learned, has_thousands or (self.usually_point and self._has_points)
        decimal = marks.choice(rows, learned.decimal, "." if expects_point else "")
        if has_thousands and not (decimal or learned.decimal):
            decimal = "."
        dotted_order = dotted.choice(rows, learned.dotted_order, "dmy")
        shown = Notation(decimal, orders.choice(rows, learned.date_order), dotted_order)
        return found.completed_by(shown)

    def _number_readings(self, cells: list[str], counts: Counter[str], most_votes: int) -> Readings:
        """Of the cells with a point or a comma."""
        found = []
        for cell in cells:
            if "," in cell or "." in cell:
                values = {mark: value for mark in ".," if (value := read_number(cell, mark)) is not None}
                found.append((values, counts[cell]))
                self._has_points |= "." in values and "." in cell
                most_votes -= len(values) == 1
                if most_votes < 0:
                    break
        return found


def _has_thousands(cells: list[str]) -> bool:
    """Whether cells such as 1,199 stand among whole numbers. Three decimals would be written in every cell but 0."""
    if not any(read_number(cell, ".") for cell in cells if "," in cell):
        return False
    plain = [value for cell in cells if "," not in cell and (value := read_number(cell, "."))]
    return bool(plain) and all(value.is_integer() for value in plain)
