"""Several time series on one grid: a table's rows as a dense array, by column, series and period."""

from collections.abc import Sequence
from functools import cached_property

import msgspec
import numpy as np

from dnn._system.arrays import Array, factorize
from dnn.data.table import TEXT, CellType, Column, Table
from dnn.data.words import loosely

Key = tuple[str, ...]  # a series' value in each of the columns that name it


def series_of(table: Table, names: Sequence[str], rows: int) -> tuple[list[Key], Array]:
    """The distinct keys in sorted order, and each row's place among them."""
    columns, codes = [table[name].as_text() for name in names], np.zeros(rows, np.int64)
    for column in columns:
        codes = factorize(codes).codes.astype(np.int64) * (len(column.levels) + 1) + column.values + 1
    codes, firsts, _ = factorize(codes)
    texts = [column.take(firsts).texts() for column in columns]
    keys = [tuple(own[place] for own in texts) for place in range(len(firsts))]
    order = sorted(range(len(keys)), key=keys.__getitem__)
    return [keys[place] for place in order], np.argsort(order)[codes]


def changes_with_time(values: Array) -> bool:
    """Within some series of (series, periods)."""
    return bool((np.fmin.reduce(values, axis=1) < np.fmax.reduce(values, axis=1)).any())


class Panel(msgspec.Struct, frozen=True, dict=True):
    """Each series ends in the last place of `values`, with its own latest target."""

    keys: list[Key]
    ends: Array  # (series,): the latest period of each
    names: list[str]  # the target, and then the covariates
    levels: dict[str, list[str]]  # of those that are text, whose values are codes
    values: Array  # (names, series, periods), and 0 where missing
    is_known: Array  # likewise, as uint8

    def __post_init__(self) -> None:
        shape = (len(self.names), len(self.keys), *self.values.shape[2:3])
        is_shaped = len(shape) == 3 and min(shape) and self.values.shape == self.is_known.shape == shape
        if not (
            is_shaped
            and self.ends.shape == shape[1:2]
            and self.ends.dtype == np.int64
            and self.is_known[0, :, -1].all()
        ):
            raise ValueError("the series' history is malformed")
        for name, levels in self.levels.items():
            codes = self.values[self.names.index(name)]
            if not 0 <= codes.min() <= codes.max() < max(1, len(levels)):
                raise ValueError("the series' history is malformed")

    @classmethod
    def of(cls, keys: list[Key], series: Array, periods: Array, columns: Table, most_periods: int) -> "Panel":
        """Every row has the target, which is the first column. Numbers that share a period are averaged."""
        ends = np.full(len(keys), np.iinfo(np.int64).min)
        np.maximum.at(ends, series, periods)
        length = min(most_periods, int((ages := ends[series] - periods).max()) + 1)
        cells, size = series * length + length - 1 - ages, len(keys) * length
        values, is_known = np.zeros((len(columns), size)), np.zeros((len(columns), size), np.uint8)
        for place, column in enumerate(columns.values()):
            rows = (ages < length) & ~column.is_missing()
            is_known[place] = (counts := np.bincount(cells[rows], minlength=size)) > 0
            if column.type is TEXT:
                values[place, cells[rows]] = column.values[rows]
            else:
                values[place] = np.bincount(cells[rows], column.values[rows], size) / np.maximum(counts, 1)
        levels = {name: list(column.levels) for name, column in columns.items() if column.type is TEXT}
        shape = (len(columns), len(keys), length)
        return cls(keys, ends, list(columns), levels, values.reshape(shape), is_known.reshape(shape))

    @property
    def length(self) -> int:
        return int(self.values.shape[2])

    @cached_property
    def with_nan(self) -> Array:
        return np.where(self.is_known, self.values, np.nan)

    @cached_property
    def counts(self) -> Array:
        """Of each series' known targets."""
        return np.asarray(self.is_known[0].sum(axis=1))

    def latest(self, periods: int) -> "Panel":
        values, is_known = (np.ascontiguousarray(each[..., -periods:]) for each in (self.values, self.is_known))
        return msgspec.structs.replace(self, values=values, is_known=is_known)

    def periods_at(self, series: Array, places: Array) -> Array:
        return np.asarray(self.ends[series] - (self.length - 1 - places))

    def find(self, keys: Sequence[Key]) -> Array:
        """Each key's series, or -1. As with a category, its letter case or the spelling of a number may differ."""
        exact, loose = self._places
        return np.array([exact.get(key, loose.get(tuple(map(loosely, key)), -1)) for key in keys], np.intp)

    @cached_property
    def _places(self) -> tuple[dict[Key, int], dict[tuple[object, ...], int]]:
        loose: dict[tuple[object, ...], int] = {}
        for place, key in enumerate(tuple(map(loosely, key)) for key in self.keys):
            loose[key] = -1 if key in loose else place
        return {key: place for place, key in enumerate(self.keys)}, loose

    def column(self, name: str, values: Array, cells: CellType) -> Column:
        """From some of that column's entries in `with_nan`."""
        if name in self.levels:
            return Column(TEXT, np.nan_to_num(values, nan=-1).astype(np.int32), self.levels[name])
        return Column(cells, values)
