"""How a file writes its numbers and dates, which is settled once for the file."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from dnn.errors import quoted
from dnn_client.tables.dates import ISO_DATE, is_date, read_date, read_digits, readings
from dnn_client.tables.numbers import is_number, read_number

DOTTED = re.compile(r"[0-9]+\.")


class Unreadable(ValueError):
    """The cell is of the right kind, but ambiguous, or written unlike the rest of its file."""


@dataclass
class Notation:
    """None is "not settled": cells that could be read two ways are then refused."""

    decimal: str | None = None
    date_order: str | None = None
    dotted_order: str | None = None  # of dates such as 3.4.2025, which may stand beside American ones
    usually_point: bool = True  # false in a file with semicolons, where 1.234 may well be a thousand
    typed: set[str] = field(default_factory=set)  # cells that the source held as numbers, among text

    def settle(self, columns: Iterable[Iterable[str]]) -> None:
        """Takes what is still open from the cells that can be read only one way."""
        marks, orders, dotted = Counter[str](), Counter[str](), Counter[str]()
        for column in columns:
            cells = [cell for cell in dict.fromkeys(column) if cell and cell not in self.typed]
            some = cells[:: max(1, len(cells) // 20)]
            if not self.decimal and sum(map(is_number, some)) > len(some) / 3:
                for cell in cells:
                    if "," in cell or "." in cell:
                        fits = [mark for mark in ".," if read_number(cell, mark) is not None]
                        marks.update(fits if len(fits) == 1 else ())
                        if marks.total() > 1000:
                            break
            if not (self.date_order and self.dotted_order) and sum(map(is_date, some)) > len(some) / 3:
                for cell in cells:
                    if not ISO_DATE.fullmatch(cell) and len(fits := list(readings(cell))) == 1:
                        (dotted if DOTTED.match(cell) else orders).update(fits)
        self.decimal = self.decimal or _commonest(marks)
        self.date_order = self.date_order or _commonest(orders)
        self.dotted_order = self.dotted_order or _commonest(dotted)

    @property
    def has_plain_numbers(self) -> bool:
        return self.decimal == "." or (self.decimal is None and self.usually_point)

    def number(self, text: str) -> float | None:
        if text in self.typed:
            return read_number(text, ".")
        value = read_number(text, self.decimal or ".")
        if value is None and is_number(text):
            raise Unreadable(
                f"{quoted(text)} does not have the file's decimal mark {self.decimal or '.'!r}: correct it, "
                "or name the other with --decimal"
            )
        is_european = not self.usually_point or text.endswith("€")
        doubtful = self.decimal is None and ("," in text or ("." in text and is_european))
        if doubtful and value is not None and (other := read_number(text, ",")) not in (None, value):
            raise Unreadable(
                f"{quoted(text)} is ambiguous: give --decimal . for {value:g}, or --decimal , for {other:g}"
            )
        return value

    def date(self, text: str) -> float | None:
        if text.isdecimal():
            return read_digits(text)
        order = self.dotted_order or "dmy" if DOTTED.match(text) else self.date_order
        if order is None:
            if len(set((values := readings(text)).values())) > 1:
                raise Unreadable(f"{quoted(text)} is ambiguous: give --date-order {' or '.join(values)}")
            return next(iter(values.values()), None)
        value = read_date(text, order)
        if value is None and is_date(text):
            raise Unreadable(
                f"{quoted(text)} is not in the order {order} of the other dates: correct it, or give --date-order"
            )
        return value


def _commonest(votes: Counter[str]) -> str | None:
    return max(votes, key=votes.__getitem__, default=None)
