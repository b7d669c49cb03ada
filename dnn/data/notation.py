"""How some data writes its numbers and dates. The user's word comes first, then the data's, then the model's."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace

from dnn.data.dates import ISO_DATE, is_date, read_date, read_digits, readings
from dnn.data.numbers import is_number, read_number
from dnn.data.reading import GUESS, Reading
from dnn.errors import quoted
from dnn.options import option

DOTTED = re.compile(r"[0-9]+\.")
ENOUGH_VOTES = 1000


class Unreadable(ValueError):
    """The cell is of the right kind, but ambiguous, or written unlike the rest of its data."""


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


class CellParser:
    """Reads the numbers and dates of one source. It looks at the evidence only once a text must be read."""

    def __init__(self, reading: Reading = GUESS, learned: Notation = OPEN, usually_point: bool = True) -> None:
        self.reading = reading
        self.learned = learned  # in training
        self.usually_point = usually_point  # false in a file with semicolons, where 1.234 may well be a thousand
        self.typed: set[str] = set()  # cells that the source held as numbers, among text
        self.hints: Iterable[Iterable[str]] = ()  # columns that count only where the model, too, leaves it open
        self._evidence: list[tuple[Iterable[Iterable[str]], bool]] = []
        self._found = self._hinted = OPEN
        self._notation: Notation | None = None
        self._has_points = False

    def observe(self, columns: Iterable[Iterable[str]], only_dates: bool = False) -> None:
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
            learned = replace(self.learned, date_order=self.learned.date_order or self.learned.dotted_order)
            self._notation = self._found.completed_by(learned).completed_by(self._hinted)
            self._notation = self._hinted = self._settle(self._notation, self.hints, only_dates=False)
        return self._notation

    def as_read(self) -> Notation:
        """For a model to remember: with the point, if numbers such as 7.422 were taken to have one."""
        notation = self.notation
        return notation.completed_by(Notation(".")) if self._has_points and self.usually_point else notation

    @property
    def has_plain_numbers(self) -> bool:
        return self.notation.decimal == "." or (not self.notation.decimal and self.usually_point)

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
        if text.isdecimal():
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

    def _settle(self, found: Notation, columns: Iterable[Iterable[str]], only_dates: bool) -> Notation:
        marks, orders, dotted = Counter[str](), Counter[str](), Counter[str]()
        for column in columns:
            cells = [cell for cell in dict.fromkeys(column) if cell and cell not in self.typed]
            some = cells[:: max(1, len(cells) // 20)]
            if not (found.decimal or only_dates) and sum(map(is_number, some)) > len(some) / 3:
                self._count_marks(cells, marks)
            if not (found.date_order and found.dotted_order) and sum(map(is_date, some)) > len(some) / 3:
                for cell in cells:
                    if not ISO_DATE.fullmatch(cell) and len(fits := list(readings(cell))) == 1:
                        (dotted if DOTTED.match(cell) else orders).update(fits)
        return found.completed_by(Notation(_commonest(marks), _commonest(orders), _commonest(dotted)))

    def _count_marks(self, cells: list[str], marks: Counter[str]) -> None:
        for cell in cells:
            if "," in cell or "." in cell:
                fits = [mark for mark in ".," if read_number(cell, mark) is not None]
                self._has_points |= "." in fits and "." in cell
                marks.update(fits if len(fits) == 1 else ())
                if marks.total() > ENOUGH_VOTES:
                    return


def _commonest(votes: Counter[str]) -> str:
    """A tie goes by the alphabet, so that the order of the columns plays no part."""
    return max(sorted(votes, reverse=True), key=votes.__getitem__, default="")
