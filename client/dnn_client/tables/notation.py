"""Numbers and dates as people write them. How a file writes them is settled once for the file."""

import math
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

from dnn.errors import quoted
from dnn.table import PLAIN_NUMBER, seconds

MINUS = "\N{MINUS SIGN}\N{EN DASH}"
CURRENCY = r"(?:[A-Z]{0,2}\$|[€£¥₹₩₽₺]|USD|EUR|GBP|CHF|JPY|CAD|AUD|INR|SEK|NOK|DKK|PLN)"
DRESSED = re.compile(
    rf"(?P<open>\()?(?P<sign>[-+{MINUS}])?\s?(?:{CURRENCY}\s?)?(?P<inner>[-(])?\s?"
    rf"(?P<digits>[0-9.,][0-9.,'\u2019\s]*?)(?P<exponent>[eE][+-]?[0-9]+)?"
    rf"\s?(?:(?P<percent>%)|{CURRENCY})?(?P<close>[-)])?"
)
# By decimal mark: plain digits, or groups of three (or of two, as in India) with one separator.
DIGITS = {
    mark: re.compile(
        rf"(?P<whole>[0-9]*|[1-9][0-9]{{0,2}}(?P<group>[{other}'\u2019\s])(?:(?:[0-9]{{2}},)+|(?:[0-9]{{3}}(?P=group))*)[0-9]{{3}})"
        rf"(?:[{mark}](?P<fraction>[0-9]*))?"
    )
    for mark, other in (".,", ",.")
}
MONTHS = (
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
)
DATE = re.compile(
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    r"(?P<a>[0-9]{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?(?P<mark>[-/. ]) ?(?P<b>[0-9]{1,2}|[a-z]{3,9})(?:st|nd|rd|th)?"
    r"(?:(?P=mark)|[,.] ) ?(?P<c>[0-9]{1,4})"
    r"(?:(?:,? |t)(?P<hour>[0-9]{1,2}):(?P<minute>[0-9]{2})(?::(?P<second>[0-9]{2}(?:\.[0-9]+)?))?"
    r" ?(?P<half>[ap]m)?(?: ?(?:z|utc|gmt))?)?"
)
ISO_DATE = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}([T ].+)?")


class Unreadable(ValueError):
    """The cell is of the right kind, but ambiguous, or written unlike the rest of its file."""


def read_number(text: str, mark: str) -> float | None:
    """With any grouping, currency, percent sign or accountant's minus."""
    if mark == "." and PLAIN_NUMBER.fullmatch(text):
        value = float(text)
    else:
        dressed = DRESSED.fullmatch(text) if len(text) < 64 else None
        digits = dressed and DIGITS[mark].fullmatch(dressed["digits"])
        if not dressed or not digits or not (digits["whole"] or digits["fraction"]):
            return None
        if ("(" in (dressed["open"], dressed["inner"])) != (dressed["close"] == ")"):
            return None
        whole = digits["whole"].replace(digits["group"] or " ", "")
        exponent = int((dressed["exponent"] or "e0")[1:]) - 2 * bool(dressed["percent"])
        negative = dressed["close"] or dressed["inner"] or dressed["sign"] not in (None, "+")
        value = float(f"{'-' if negative else ''}{whole}.{digits['fraction'] or 0}e{exponent}")
    return value if math.isfinite(value) else None


def read_date(text: str, order: str) -> float | None:
    """Seconds since 1970. `order` matters only where the day and the month are both numbers, and come first."""
    try:
        if ISO_DATE.fullmatch(text):
            return seconds(datetime.fromisoformat(text))
    except (ValueError, OverflowError):
        pass  # perhaps with a time such as "9:30 PM"
    if len(text) > 64 or not (match := DATE.fullmatch(" ".join(text.lower().split()))):
        return None
    a, b, c = match["a"], match["b"], match["c"]
    if a.isdigit() and len(a) == 4:
        year, month, day = a, b, c
    else:
        year, month, day = (c, a, b) if a.isalpha() or (order == "mdy" and b.isdigit()) else (c, b, a)
    named = [number for number, name in enumerate(MONTHS, 1) if name.startswith(month)]
    # "1.2.10" is likelier a version than a date.
    if len(year) not in (2, 4) or (
        not named and (match["mark"] == " " or (match["mark"] == "." and len(a + b + c) < 6))
    ):
        return None
    hour = int(match["hour"] or 0)
    if match["half"]:
        hour = hour % 12 + 12 * (match["half"] == "pm")
    try:
        full_year = int(year) if len(year) == 4 else int(year) + (2000 if int(year) < 69 else 1900)
        moment = datetime(full_year, named[0] if named else int(month), int(day), hour, int(match["minute"] or 0))
    except ValueError:
        return None
    return seconds(moment) + float(match["second"] or 0)


def is_number(text: str) -> bool:
    return read_number(text, ".") is not None or read_number(text, ",") is not None


def is_date(text: str) -> bool:
    return read_date(text, "dmy") is not None or read_date(text, "mdy") is not None


@dataclass
class Notation:
    """None is "not settled": cells that could be read two ways are then refused."""

    decimal: str | None = None
    date_order: str | None = None
    usually_point: bool = True  # false in a file with semicolons, where 1.234 may well be a thousand

    def settle(self, columns: Iterable[Iterable[str]]) -> None:
        """Takes what is still open from the cells that can be read only one way."""
        marks: Counter[str] = Counter()
        orders: Counter[str] = Counter()
        for column in columns:
            cells = [cell for cell in dict.fromkeys(column) if cell]
            some = cells[:: max(1, len(cells) // 20)]
            if not self.decimal and sum(map(is_number, some)) > len(some) / 3:
                for cell in cells:
                    if "," in cell or "." in cell:
                        fits = [mark for mark in ".," if read_number(cell, mark) is not None]
                        marks.update(fits if len(fits) == 1 else ())
                        if marks.total() > 1000:
                            break
            if not self.date_order and sum(map(is_date, some)) > len(some) / 3:
                for cell in cells:
                    if not ISO_DATE.fullmatch(cell):
                        fits = [order for order in ("dmy", "mdy") if read_date(cell, order) is not None]
                        orders.update(fits if len(fits) == 1 else ())
        self.decimal = self.decimal or max(marks, key=marks.__getitem__, default=None)
        self.date_order = self.date_order or max(orders, key=orders.__getitem__, default=None)

    @property
    def has_plain_numbers(self) -> bool:
        return self.decimal == "." or (self.decimal is None and self.usually_point)

    def number(self, text: str) -> float | None:
        value = read_number(text, self.decimal or ".")
        if value is None and is_number(text):
            raise Unreadable(
                f"{quoted(text)} does not have the decimal mark {self.decimal or '.'!r} that the start of the file "
                "implies: correct it, or name the mark with --decimal"
            )
        doubtful = self.decimal is None and ("," in text or ("." in text and not self.usually_point))
        if doubtful and value is not None and (other := read_number(text, ",")) not in (None, value):
            raise Unreadable(
                f"{quoted(text)} is ambiguous: give --decimal . for {value:g}, or --decimal , for {other:g}"
            )
        return value

    def date(self, text: str) -> float | None:
        if compact := re.fullmatch("([12][0-9]{3})([01][0-9])([0-3][0-9])", text):  # never guessed to be a date
            text = "-".join(compact.groups())
        # Nobody writes the month first with dots.
        order = self.date_order or ("dmy" if re.match(r"[0-9]+\.", text) else None)
        value = read_date(text, order or "dmy")
        if order is None and value != (other := read_date(text, "mdy")):
            if value is None or other is None:
                return other if value is None else value
            raise Unreadable(
                f"{quoted(text)} is ambiguous: give --date-order dmy if the day comes first, or --date-order mdy"
            )
        if value is None and is_date(text):
            raise Unreadable(
                f"{quoted(text)} is not in the order {order} of the other dates: correct it, or give --date-order"
            )
        return value
