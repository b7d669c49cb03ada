"""The columns that say when a row happened and whose it is."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from dnn._system.arrays import Array
from dnn.data.dataset import Dataset
from dnn.data.sheet import Sheet
from dnn.data.table import DATE, NUMBER, TEXT, Column, Table, find_column
from dnn.data.words import fold
from dnn.encoding.dates import DAY
from dnn.encoding.numbers import Numbers
from dnn.errors import InvalidSetting, quoted
from dnn.options import option

SETTINGS = ("time", "group")
IN_ORDER = 0.95  # of the steps from one date to another go the same way. A log has stragglers.
FEWEST_DATES = 5


def named_columns(settings: Mapping[str, Any]) -> dict[str, str]:
    """By setting."""
    return {setting: settings[setting] for setting in SETTINGS if settings.get(setting)}


def read_extras(sheet: Sheet, named: Mapping[str, str], missing: list[str]) -> Table:
    """Times as numbers or dates. Groups as numbers, so that their names need not be uploaded."""
    extras = {}
    if name := named.get("group"):
        groups = sheet.typed(name, TEXT, missing)
        codes = groups.relabel(map(fold, groups.levels)).values
        extras[name] = Column(NUMBER, np.where(codes < 0, np.nan, codes))
    if name := named.get("time"):
        guess = Numbers.guess("", sheet.columns[name].without(missing))
        extras[name] = sheet.typed(name, NUMBER if guess else DATE, missing)
    return extras


def ordering_date(data: Dataset, share: float) -> str:
    """The first date column whose order the rows are in, and by which about this share is the latest. Or ""."""
    for name, column in () if isinstance(data.inputs, np.ndarray) else data.inputs.items():
        if column.type is DATE and column.is_missing().mean() <= 1 - IN_ORDER:
            moments = column.values[~column.is_missing()].astype(np.float64)
            steps = np.diff(moments)
            rising = (steps > 0).sum() / max(1, np.count_nonzero(steps))
            # Times of day alone start again every day.
            needed = IN_ORDER if np.ptp(moments) > DAY else 1
            is_in_order = len(np.unique(moments)) >= FEWEST_DATES and max(rising, 1 - rising) >= needed
            if is_in_order and share / 2 <= later_rows(data, name, "", share).mean() <= 2 * share:
                return name
    return ""


def times_of(data: Dataset, name: str) -> Array:
    """A row with no time counts as the earliest, so that it is trained on."""
    column = _column(data, "time", name)
    if column.type not in (DATE, NUMBER):
        raise InvalidSetting(f"{option('settings.time')} takes a column of dates or numbers, and {quoted(name)} is not")
    return np.where(column.is_missing(), -np.inf, column.values.astype(np.float64))


def groups_of(data: Dataset, name: str) -> Array:
    """For each row, the first row of its group. A row with a missing value is a group of its own."""
    column = _column(data, "group", name)
    _, firsts, groups = np.unique(column.values, return_index=True, return_inverse=True)
    return np.where(column.is_missing(), np.arange(len(column)), firsts[groups])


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
