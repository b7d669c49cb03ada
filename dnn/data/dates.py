"""Dates as people write them."""

import re
from datetime import UTC, date, datetime

import numpy as np

MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
DATE = re.compile(
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    r"(?P<a>[0-9]{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?(?P<mark>[-/. ]) ?(?P<b>[0-9]{1,2}|[a-z]{3,9})(?:st|nd|rd|th)?"
    r"(?:(?P=mark)|[,.] ) ?(?P<c>[0-9]{1,4})"
    r"(?:(?:,? |t|:| at )(?P<hour>[0-9]{1,2}):(?P<minute>[0-9]{2})(?::(?P<second>[0-9]{2}(?:\.[0-9]+)?))?"
    r" ?(?P<half>[ap]m)?(?: ?(?P<zone>z|utc|gmt|[ecmp][sd]t|ces?t))?"
    r"(?: ?(?P<offset>[+-][0-9]{2})(?::?(?P<minutes>[0-9]{2}))?)?)?"
)
# The time before the year, as in "Wed Oct 10 20:19:24 +0000 2018".
YEAR_LAST = re.compile(r"^((?:[a-z]{3} )?[a-z]{3} [0-9]{1,2})( [0-9]{1,2}:.*) ([0-9]{4})$")
ZONES = {"est": -5, "edt": -4, "cst": -6, "cdt": -5, "mst": -7, "mdt": -6, "pst": -8, "pdt": -7, "cet": 1, "cest": 2}
ISO_DATE = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}([T ].+)?|[0-9]{8}T.+|[0-9]{4}-W[0-9]{2}(-[1-7])?")
YEAR = "(?P<year>(?:1[6-9]|2[01])[0-9]{2})"
PART_OF_YEAR = "q(?P<quarter>[1-4])|(?P<of_year>[1-4])q|(?:w|wk|week) ?(?P<week>[0-9]{1,2})|(?P<name>[a-z]{3,9})[.,]?"
# A quarter, a month or an ISO week, on either side of its year.
PERIODS = [
    re.compile(f"{YEAR}[-/_. ]?(?:{PART_OF_YEAR}|(?:(?<=-)|(?<! )m)(?P<month>[0-9]{{2}})|(?<! )m(?P<short>[1-9]))"),
    re.compile(f"(?:{PART_OF_YEAR}|(?P<month>[0-9]{{2}})(?=[-/]))[-/_ ]?{YEAR}"),
]
SERIAL = re.compile(r"[0-9]{5}([.,][0-9]+)?")
SERIAL_OF_1970, LAST_SERIAL = 25569, 73050  # the end of 2099
TIME_ALONE = re.compile(r"[0-9]{1,2}:[0-9]{2}(:[0-9]{2}(\.[0-9]+)?)?( ?[ap]m)?", re.IGNORECASE)
ALL_SHORT = re.compile(r"[0-9]{2}-[0-9]{2}-[0-9]{2}( .*)?")  # the one form in which a short year often comes first
FIRST_SHORT_YEAR = 1950


def seconds(moment: date) -> float:
    """Since 1970. A time without a zone is taken as UTC, so the machine's zone never matters."""
    if not isinstance(moment, datetime):
        moment = datetime(moment.year, moment.month, moment.day)
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def date_text(value: float) -> str:
    return str(np.datetime64(round(value), "s")).removesuffix("T00:00:00") if abs(value) < 2**62 else str(value)


def read_date(text: str, order: str) -> float | None:
    """Seconds since 1970. `order` matters only where the day and the month are both numbers, and come first."""
    text = f"1970-01-01 {text}" if TIME_ALONE.fullmatch(text) else text
    try:
        if ISO_DATE.fullmatch(text):
            return seconds(datetime.fromisoformat(text))
    except (ValueError, OverflowError):
        pass  # perhaps with a time such as "9:30 PM"
    if len(text) > 64:
        return None
    text = " ".join(text.lower().split())
    if (start := _read_period(text)) is not None:
        return start
    if not (match := DATE.fullmatch(YEAR_LAST.sub(r"\1 \3\2", text))):
        return None
    a, b, c = match["a"], match["b"], match["c"]
    if a.isdigit() and (len(a) == 4 or (order == "ymd" and len(c) < 4)):
        year, month, day = a, b, c
    else:
        year, month, day = (c, a, b) if a.isalpha() or (order == "mdy" and b.isdigit()) else (c, b, a)
    named = _months_named(month)
    # "1.2.10" is likelier a version than a date.
    if len(year) not in (2, 4) or (
        not named and (match["mark"] == " " or (match["mark"] == "." and len(a + b + c) < 6))
    ):
        return None
    hour = int(match["hour"] or 0)
    if match["half"]:
        hour = hour % 12 + (12 if match["half"] == "pm" else 0)
    try:
        full_year = int(year) if len(year) == 4 else FIRST_SHORT_YEAR + (int(year) - FIRST_SHORT_YEAR) % 100
        moment = datetime(full_year, named[0] if named else int(month), int(day), hour, int(match["minute"] or 0))
    except ValueError:
        return None
    offset = match["offset"] or "+0"
    ahead = 3600 * (ZONES.get(match["zone"], 0) + int(offset)) + 60 * int(offset[0] + (match["minutes"] or "0"))
    return seconds(moment) + float(match["second"] or 0) - ahead


def _months_named(start: str) -> list[int]:
    return [number for number, name in enumerate(MONTHS, 1) if name.startswith(start)]


def _read_period(text: str) -> float | None:
    """The moment at which it starts."""
    if not (match := next(filter(None, (pattern.fullmatch(text) for pattern in PERIODS)), None)):
        return None
    parts, year = match.groupdict(), int(match["year"])
    try:
        if parts["week"]:
            return seconds(date.fromisocalendar(year, int(parts["week"]), 1))
        if quarter := parts["quarter"] or parts["of_year"]:
            return seconds(date(year, 3 * int(quarter) - 2, 1))
        month = _months_named(parts["name"])[0] if parts["name"] else int(parts["month"] or parts["short"])
        return seconds(date(year, month, 1))
    except (ValueError, IndexError):
        return None


def readings(text: str) -> dict[str, float]:
    """The text's value in each order in which it is a date."""
    orders = ("dmy", "mdy", "ymd") if ALL_SHORT.fullmatch(text) else ("dmy", "mdy")
    return {order: value for order in orders if (value := read_date(text, order)) is not None}


def is_date(text: str) -> bool:
    return read_date(text, "dmy") is not None or bool(readings(text))


def read_digits(text: str) -> float | None:
    """2025, 202504, 20250403, a spreadsheet's serial number, or Unix time in seconds or milliseconds.

    For a column that is known to hold dates.
    """
    if compact := re.fullmatch("([12][0-9]{3})(?:([01][0-9])([0-3][0-9])?)?", text):
        return read_date("-".join(compact.groups("01")), "ymd")
    if SERIAL.fullmatch(text):
        days = float(text.replace(",", "."))
        return round((days - SERIAL_OF_1970) * 86400) if days <= LAST_SERIAL else None
    return int(text) / (1000 if len(text) > 10 else 1) if re.fullmatch("[0-9]{9,10}|[0-9]{12,13}", text) else None
