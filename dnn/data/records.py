"""A few records, read by a plan that is prepared once for a model, with no array for each column."""

import math
from collections.abc import Callable, Collection, Mapping
from datetime import date, datetime
from typing import Any

from dnn.data.dates import ISO_DATE, read_date, seconds
from dnn.data.frames import NESTED
from dnn.data.table import BOOLEAN, DATE, LARGEST_NUMBER, NUMBER, TEXT, CellType, Records, marker_numbers
from dnn.data.words import fold

MOST_RECORDS = 64  # more are read faster by column
LARGEST_EXACT = 2**53


class RecordReader:
    """It takes only cells that need no interpreting. Anything else is left to `Sheet`, which also words every error."""

    def __init__(self, types: Mapping[str, CellType], missing: Collection[str]) -> None:
        self.types = types
        self.places = {name: place for place, name in enumerate(types)}
        self._plan = [(name, READERS[cells]) for name, cells in types.items()]
        self._markers = {*map(fold, missing), *marker_numbers(missing)}

    def read(self, data: Any) -> Records | None:
        """`data` is a dict or a short list of dicts. Anything else gives None."""
        records = [data] if type(data) is dict else data
        if type(records) is not list or not 0 < len(records) <= MOST_RECORDS:
            return None
        rows = []
        for record in records:
            if (row := self._row(record)) is None:
                return None
            rows.append(row)
        return Records(self.types, self.places, rows)

    def _row(self, record: Any) -> list[Any] | None:
        if type(record) is not dict or not record.keys() >= self.places.keys():
            return None
        if len(record) > len(self.places) and not NESTED.isdisjoint(map(type, record.values())):
            return None
        row = [read(record[name]) for name, read in self._plan]
        if None in row or (self._markers and self._has_marker(row)):
            return None
        return row

    def _has_marker(self, row: list[Any]) -> bool:
        return any((fold(cell) if isinstance(cell, str) else cell) in self._markers for cell in row)


def _is_missing(value: Any) -> bool:
    return value is None or (type(value) is float and math.isnan(value))


def _is_exact_integer(value: Any) -> bool:
    return type(value) is int and abs(value) <= LARGEST_EXACT


def _number(value: Any) -> float | None:
    if isinstance(value, float):
        return None if abs(value) > LARGEST_NUMBER else value
    if _is_exact_integer(value):
        return float(value)
    return math.nan if value is None else None


def _boolean(value: Any) -> float | None:
    if type(value) in (bool, int, float) and value in (0, 1):
        return float(value)
    return math.nan if _is_missing(value) else None


def _date(value: Any) -> float | None:
    if type(value) is str and ISO_DATE.fullmatch(value):
        return read_date(value, "ymd")
    if type(value) in (date, datetime):
        return seconds(value)
    return math.nan if _is_missing(value) else None


def _text(value: Any) -> str | None:
    if type(value) is str:
        return value.strip()
    if _is_missing(value):
        return ""
    return NUMBER.write(value) if type(value) in (int, float) and abs(value) <= LARGEST_EXACT else None


READERS: dict[CellType, Callable[[Any], Any]] = {NUMBER: _number, BOOLEAN: _boolean, DATE: _date, TEXT: _text}
