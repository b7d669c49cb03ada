"""The columns that say when a row happened and whose it is."""

import hashlib
import zlib
from collections.abc import Mapping, Sequence
from typing import Any, cast

import numpy as np

from dnn._system.arrays import Array, factorize
from dnn.data.dataset import Dataset
from dnn.data.sheet import Sheet
from dnn.data.table import DATE, NUMBER, TEXT, Column, Table, find_column
from dnn.data.words import fold
from dnn.encoding.dates import DAY
from dnn.encoding.numbers import Numbers
from dnn.errors import InvalidSetting, quoted
from dnn.options import option

SETTINGS = ("time", "group")
MOST_UNDATED = 0.05  # of the rows
FEWEST_DATES = 5
MOST_COUNTED_GROUPS = 200_000


def named_columns(settings: Mapping[str, Any]) -> dict[str, str]:
    """By setting."""
    return {setting: settings[setting] for setting in SETTINGS if settings.get(setting)}


class ExtrasReader:
    """Times as numbers or dates. Groups as numbers, so that their names need not be uploaded."""

    def __init__(self, sample: Sheet, named: Mapping[str, str], missing: Sequence[str]) -> None:
        self.time, self.group, self.missing = named.get("time"), named.get("group"), missing
        self.time_type = NUMBER if self.time and Numbers.guess("", sample.columns[self.time].without(missing)) else DATE
        self._numbers: dict[str, int] = {}
        self._key = b""

    def read(self, part: Sheet) -> Table:
        extras = {}
        if self.group:
            groups = part.typed(self.group, TEXT, self.missing)
            numbers = np.array([*map(self._number, map(fold, groups.levels)), np.nan])
            extras[self.group] = Column(NUMBER, numbers[groups.values])
        if self.time:
            extras[self.time] = part.typed(self.time, self.time_type, self.missing)
        return extras

    def _number(self, group: str) -> int:
        """The first groups are counted. Any further ones get a hash, whose key only the data gives."""
        if len(self._numbers) < MOST_COUNTED_GROUPS or group in self._numbers:
            return self._numbers.setdefault(group, len(self._numbers))
        self._key = self._key or hashlib.blake2b("".join(self._numbers).encode(errors="replace")).digest()
        digest = hashlib.blake2b(group.encode(errors="replace"), digest_size=8, key=self._key).digest()
        return MOST_COUNTED_GROUPS + (int.from_bytes(digest) >> 12)  # which a float holds exactly


def ordering_date(data: Dataset, share: float) -> str:
    """Of the date columns by which about this share of the rows is the latest, the one that ends last. Or ""."""
    if isinstance(data.inputs, np.ndarray) or all(column.type is not DATE for column in data.inputs.values()):
        return ""
    data, ends = data.sample, {}
    for name, column in cast(Table, data.inputs).items():
        if column.type is DATE and column.is_missing().mean() <= MOST_UNDATED:
            moments = np.unique(column.values[~column.is_missing()].astype(np.float64))
            are_times_of_day = moments[0] >= 0 and moments[-1] < DAY
            is_spread = len(moments) >= FEWEST_DATES and not are_times_of_day
            if is_spread and share / 2 <= later_rows(data, name, "", share).mean() <= 2 * share:
                ends[name] = moments[-1]
    return max(ends, key=ends.__getitem__, default="")


def times_of(data: Dataset, name: str) -> Array:
    """A row with no time counts as the earliest, so that it is trained on."""
    column = _column(data, "time", name)
    if column.type not in (DATE, NUMBER):
        raise InvalidSetting(f"{option('settings.time')} takes a column of dates or numbers, and {quoted(name)} is not")
    return np.where(column.is_missing(), -np.inf, column.values.astype(np.float64))


def content_hashes(data: Dataset) -> Array:
    """For each row. They depend neither on the process nor on the other rows."""
    hashes = np.zeros(len(data), np.uint64)
    for column in [*data.targets.values(), *([] if isinstance(data.inputs, np.ndarray) else data.inputs.values())]:
        if column.type is TEXT:
            levels = [zlib.crc32(level.encode(errors="replace")) for level in column.levels]
            cells = np.array([*levels, 0], np.uint64)[column.values]
        else:
            cells = np.nan_to_num(column.values.astype(np.float64)).view(np.uint64)
        hashes = (hashes ^ hashes >> 29 ^ cells) * np.uint64(0x9E3779B97F4A7C15)
    return hashes


def groups_of(data: Dataset, name: str) -> Array:
    """For each row, the first row of its group. A row with a missing value is a group of its own."""
    column = _column(data, "group", name)
    groups, firsts, _ = factorize(column.values)
    return np.where(column.is_missing(), np.arange(len(column), dtype=firsts.dtype), firsts[groups])


def later_rows(data: Dataset, time: str, group: str, share: float) -> Array:
    """Marks the share of rows that is latest. Rows of one moment stay together, and a group goes by its first row."""
    times = times_of(data, time)
    if group:
        groups, starts = groups_of(data, group), np.full(len(data), np.inf)
        np.minimum.at(starts, groups, np.where(np.isfinite(times), times, np.inf))
        times = np.where(np.isfinite(starts), starts, -np.inf)[groups]
    moments, counts = np.unique(times, return_counts=True)
    if np.isfinite(moments).sum() < 2:
        what = f"each {quoted(group)} starts at" if group else "every row has"
        raise InvalidSetting(f"{what} the same {quoted(time)}: leave out {option('settings.time')}")
    share_after = 1 - np.cumsum(counts[:-1]) / len(data)
    return np.asarray(times > moments[np.abs(share_after - share).argmin()])


def distinct_groups(data: Dataset, group: str) -> Array:
    groups = groups_of(data, group)
    if not groups.any():
        raise InvalidSetting(f"every row has the same {quoted(group)}: leave out {option('settings.group')}")
    return groups


def _column(data: Dataset, setting: str, name: str) -> Column:
    table = {**({} if isinstance(data.inputs, np.ndarray) else data.inputs), **data.extras}
    if (found := find_column(table, name)) is None:
        raise InvalidSetting(f"the dataset has no column {quoted(name)} for {option(f'settings.{setting}')}")
    return table[found]
