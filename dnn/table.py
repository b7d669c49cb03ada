"""Typed columns, and the conversions between kinds that every caller gets alike."""

import math
import numbers
import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from typing import Any

import numpy as np

from dnn.arrays import Array
from dnn.errors import InvalidInput, quoted

NUMBER, CATEGORY, BOOLEAN, DATE = KINDS = ("number", "category", "boolean", "date")

# Missing in a column of numbers, booleans or dates. In a category they are values like any other.
GAP_WORDS = frozenset({"", "?", "-", ".", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "none", "\\n"})
TRUTH_WORDS = {"true": 1.0, "yes": 1.0, "y": 1.0, "t": 1.0, "false": 0.0, "no": 0.0, "n": 0.0, "f": 0.0}
PLAIN_NUMBER = re.compile(r"[+-]?(\d+(\.\d*)?|\.\d+)([eE][+-]?\d+)?", re.ASCII)


def fold(text: str) -> str:
    """The form in which column names and categories are compared."""
    return " ".join(unicodedata.normalize("NFC", text.casefold()).split())


def number_text(value: float) -> str:
    return str(int(value)) if float(value).is_integer() and abs(value) < 1e19 else str(value)


def seconds(moment: date) -> float:
    """Since 1970. A time without a zone is taken as UTC, so the machine's zone never matters."""
    if not isinstance(moment, datetime):
        moment = datetime(moment.year, moment.month, moment.day)
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def parse_number(text: str) -> float:
    if not PLAIN_NUMBER.fullmatch(text) or not math.isfinite(value := float(text)):
        raise ValueError(text)
    return value


def parse_boolean(text: str) -> float:
    value = TRUTH_WORDS[text.lower()] if text.lower() in TRUTH_WORDS else parse_number(text)
    if value not in (0, 1):
        raise ValueError(text)
    return value


PARSERS: dict[str, Callable[[str], float]] = {
    NUMBER: parse_number,
    BOOLEAN: parse_boolean,
    DATE: lambda text: seconds(datetime.fromisoformat(text)),
}
EXPECTED = {NUMBER: "a finite number", BOOLEAN: "true or false", DATE: "a date such as 2025-04-03"}


@dataclass(slots=True)
class Column:
    """Numbers, booleans (0 or 1) and dates (seconds since 1970) are NaN where missing.

    A category's values are indices into `levels`, and -1 where missing.
    """

    kind: str
    values: Array
    levels: Sequence[str] = ()

    def __len__(self) -> int:
        return len(self.values)

    @classmethod
    def of_texts(cls, texts: Iterable[str], picks: Array | Sequence[int] | None = None) -> "Column":
        """A cell for each text or, given `picks`, for each index into the texts. The pick -1 is a gap."""
        codes = {"": -1}
        values = [codes.setdefault(text.strip(), len(codes) - 1) for text in texts]
        cells = np.array(values, np.int32) if picks is None else np.array([*values, -1], np.int32).take(picks)
        return cls(CATEGORY, cells, list(codes)[1:])

    @classmethod
    def of(cls, values: Any) -> "Column":
        """From an array or a list. None and NaN are missing; a duration is seconds; a mix of types is text."""
        if isinstance(values, Column):
            return values
        if isinstance(values := unmasked(values), np.ndarray):
            if values.ndim != 1:
                raise InvalidInput(f"a column must have one dimension, got shape {values.shape}")
            if values.dtype.kind in "biuf":
                return cls(BOOLEAN, values.view(np.uint8)) if values.dtype == bool else cls(NUMBER, values)
            if values.dtype.kind == "M":
                since = values.astype("datetime64[us]") - np.datetime64(0, "us")
                return cls(DATE, since / np.timedelta64(1, "s"))
            if values.dtype.kind == "m":
                return cls(NUMBER, values / np.timedelta64(1, "s"))
            values = values.tolist()
        cells = [None if _is_gap(v) else v.total_seconds() if isinstance(v, timedelta) else v for v in values]
        kinds = {_kind_of(cell) for cell in cells if cell is not None} or {NUMBER}
        if len(kinds) > 1 or kinds == {CATEGORY}:
            return cls.of_texts(map(_text_of, cells))
        kind = kinds.pop()
        if kind == NUMBER and any(isinstance(cell, int) and abs(cell) > 2**53 for cell in cells):
            return cls.of_texts(map(_text_of, cells))  # a float would round these
        convert: Callable[[Any], float] = seconds if kind == DATE else float
        return cls(kind, np.array([np.nan if cell is None else convert(cell) for cell in cells], np.float64))

    def take(self, rows: Array | slice) -> "Column":
        return Column(self.kind, self.values[rows], self.levels)

    def gaps(self) -> Array:
        gaps: Array = self.values < 0 if self.kind == CATEGORY else np.isnan(self.values)
        return gaps

    def texts(self) -> list[str]:
        """Each cell as text, "" where missing."""
        column = self.convert(CATEGORY, "")
        levels = [*column.levels, ""]
        return [levels[code] for code in column.values.tolist()]

    def without(self, markers: Collection[str]) -> "Column":
        """With the user's own markers, such as "-999" or "unknown", made missing."""
        if not markers:
            return self
        if self.kind == CATEGORY:
            folded = {fold(marker) for marker in markers}
            return self.relabel(["" if fold(level) in folded else level for level in self.levels])
        hit = np.isin(self.values, marker_numbers(markers))
        return Column(self.kind, np.where(hit, np.nan, self.values)) if hit.any() else self

    def relabel(self, levels: Iterable[str]) -> "Column":
        """A category with each level renamed. Equal names merge, and "" is missing."""
        return Column.of_texts(levels, self.values)

    def convert(self, kind: str, name: str) -> "Column":
        if kind == self.kind:
            return self
        if kind == CATEGORY:
            distinct, codes = np.unique(self.values, return_inverse=True)
            return Column(CATEGORY, codes).relabel(map(self._write, distinct))
        if self.kind == CATEGORY:
            parsed = [self._read(code, kind, name) for code in range(len(self.levels))]
            return Column(kind, np.array([*parsed, np.nan])[self.values])
        if DATE in (kind, self.kind):
            return self.convert(CATEGORY, name).convert(kind, name)
        if kind == BOOLEAN and (wrong := ~(np.isin(self.values, (0, 1)) | self.gaps())).any():
            raise wrong_cell(name, int(wrong.argmax()), self.values[wrong][0], kind)
        return Column(kind, self.values)

    def _write(self, value: float) -> str:
        if math.isnan(value):
            return ""
        if self.kind == DATE:
            return str(np.datetime64(round(value), "s")).removesuffix("T00:00:00")
        return str(bool(value)).lower() if self.kind == BOOLEAN else number_text(value)

    def _read(self, code: int, kind: str, name: str) -> float:
        text = self.levels[code]
        try:
            return np.nan if text.lower() in GAP_WORDS else PARSERS[kind](text)
        except (ValueError, OverflowError):
            rows = np.flatnonzero(self.values == code)
            if not len(rows):
                return np.nan
            raise wrong_cell(name, int(rows[0]), text, kind) from None


Table = Mapping[str, Column]
Inputs = Array | Table


def unmasked(values: Any) -> Any:
    """A masked array of numbers, with NaN where it was masked. Anything else as it is."""
    is_masked = isinstance(values, np.ndarray) and hasattr(values, "filled") and values.dtype.kind in "biuf"
    return values.astype(np.float64).filled(np.nan) if is_masked else values


def marker_numbers(markers: Iterable[str]) -> list[float]:
    return [float(marker) for marker in markers if PLAIN_NUMBER.fullmatch(marker)]


def wrong_cell(name: str, row: int, value: object, kind: str) -> InvalidInput:
    return InvalidInput(f"row {row + 1}, column {quoted(name)}: {quoted(value)} is not {EXPECTED[kind]}")


def row_count(data: Inputs) -> int:
    if isinstance(data, np.ndarray):
        return len(data)
    lengths = {len(column) for column in data.values()}
    if len(lengths) > 1:
        raise InvalidInput(f"the columns differ in length, from {min(lengths):,} to {max(lengths):,} rows")
    return lengths.pop() if lengths else 0


def take_rows(data: Inputs, rows: Array | slice) -> Inputs:
    if isinstance(data, np.ndarray):
        return data[rows]
    return {name: column.take(rows) for name, column in data.items()}


def find_column(names: Collection[str], wanted: str) -> str | None:
    """The name that matches exactly or, failing that, but for letter case and spaces."""
    if wanted in names:
        return wanted
    matches = [name for name in names if fold(name) == fold(wanted)]
    if len(matches) > 1:
        raise InvalidInput(f"several columns could be {quoted(wanted)}: rename all but one")
    return matches[0] if matches else None


def _is_gap(value: Any) -> bool:
    # pandas' NA and NaT go by name, so that pandas need not be imported.
    return (
        value is None
        or type(value).__name__ in ("NAType", "NaTType")
        or (isinstance(value, float | np.floating | Decimal) and math.isnan(value))
    )


def _kind_of(value: Any) -> str:
    if isinstance(value, bool | np.bool_):
        return BOOLEAN
    if isinstance(value, numbers.Real | Decimal):
        return NUMBER
    return DATE if isinstance(value, date) else CATEGORY


def _text_of(value: Any) -> str:
    if value is None:
        return ""
    kind = _kind_of(value)
    if kind == NUMBER and not isinstance(value, int):
        return number_text(value)
    return str(value).lower() if kind == BOOLEAN else str(value)
