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
from dnn.encoding.encoder import KINDS, guess_kind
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
        is_number = KINDS[guess_kind("", sheet.columns[name].without(missing)).kind].CELLS is NUMBER
        extras[name] = sheet.typed(name, NUMBER if is_number else DATE, missing)
    return extras


def ordering_date(data: Dataset) -> str:
    """The first date column whose order the rows are in, oldest or newest first. "" if there is none."""
    for name, column in () if isinstance(data.inputs, np.ndarray) else data.inputs.items():
        if column.type is DATE and column.gaps().mean() <= 1 - IN_ORDER:
            moments = column.values[~column.gaps()].astype(np.float64)
            steps = np.diff(moments)
            rising = (steps > 0).sum() / max(1, np.count_nonzero(steps))
            # Times of day alone start again every day.
            needed = IN_ORDER if np.ptp(moments) > DAY else 1
            if len(np.unique(moments)) >= FEWEST_DATES and max(rising, 1 - rising) >= needed:
                return name
    return ""


def times_of(data: Dataset, name: str) -> Array:
    """A row with no time counts as the earliest, so that it is trained on."""
    column = _column(data, "time", name)
    if column.type not in (DATE, NUMBER):
        raise InvalidSetting(f"{option('settings.time')} takes a column of dates or numbers, and {quoted(name)} is not")
    return np.where(column.gaps(), -np.inf, column.values.astype(np.float64))


def groups_of(data: Dataset, name: str) -> Array:
    """For each row, the first row of its group. A row with a gap is a group of its own."""
    column = _column(data, "group", name)
    _, firsts, groups = np.unique(column.values, return_index=True, return_inverse=True)
    return np.where(column.gaps(), np.arange(len(column)), firsts[groups])


def _column(data: Dataset, setting: str, name: str) -> Column:
    table = {**({} if isinstance(data.inputs, np.ndarray) else data.inputs), **data.extras}
    if (found := find_column(table, name)) is None:
        raise InvalidSetting(f"the dataset has no column {quoted(name)} for {option(f'settings.{setting}')}")
    return table[found]
