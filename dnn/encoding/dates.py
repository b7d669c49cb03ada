"""A date is four numbers (its moment, its day of the year, its weekday, its time of day) and a day in the calendar."""

from collections.abc import Mapping
from functools import cached_property
from itertools import accumulate
from typing import Self

import msgspec
import numpy as np

from dnn._system.arrays import Array
from dnn._system.spool import streamed
from dnn.data.dates import is_date
from dnn.data.table import DATE, TEXT, Column, Table
from dnn.encoding.codec import EncodingBudget, Extent, Find, Graph, Guess
from dnn.encoding.guessing import guess_from_text, sampled_counts
from dnn.encoding.numbers import Scale, ScaledCodec
from dnn.errors import InvalidInput, listed
from dnn.nn.sparse import Entries
from dnn.options import option
from dnn.prediction import Notices
from dnn.schema import Schema

DAY = 86400
# A holiday is one day that is unlike its neighbours, which no smooth function of the day of the year can give. Most
# go by one of three rules: 4 July, the fourth Thursday of November, or the last Monday of May.
DAY_RULES = 3
DAYS_IN_RULE = 12 * 35
CALENDAR = DAY_RULES * DAYS_IN_RULE


def calendar_days(moments: Array) -> Array:
    """(DAY_RULES, moments): a number below CALENDAR for the day under each rule. No moment may be missing."""
    days = np.floor(moments.astype(np.float64) / DAY).astype(np.int64)
    months = days.astype("datetime64[D]").astype("datetime64[M]")
    next_months = months + np.timedelta64(1, "M")
    first, following = (month.astype("datetime64[D]").astype(np.int64) for month in (months, next_months))
    before, after, weekday = days - first, following - 1 - days, (days + 3) % 7
    in_month = np.array([before, before // 7 * 7 + weekday, after // 7 * 7 + weekday])
    return np.asarray(in_month + months.astype(np.int64) % 12 * 35 + np.arange(DAY_RULES)[:, None] * DAYS_IN_RULE)


class Dates(ScaledCodec, frozen=True, tag="date"):
    TYPE_NAME, CELLS, HELP = "date", DATE, "Use a column, as dates."
    PARTS, SENT_AS_TEXT, SORT = 4, True, "date"

    days: dict[str, list[int]] = msgspec.field(default_factory=dict)  # by column: those with a sparse input each

    def __post_init__(self) -> None:
        super().__post_init__()
        for name, days in self.days.items():
            if name not in self.names or not days or not 0 <= min(days) <= max(days) < CALENDAR:
                raise ValueError("the calendar does not match the columns")

    @classmethod
    def guess(cls, name: str, column: Column) -> Guess | None:
        if column.type is not TEXT:
            return super().guess(name, column)
        return guess_from_text(sampled_counts(column), cls.TYPE_NAME, is_date)

    @classmethod
    def describe(cls, column: Column) -> str:
        """The first and the last, which shows how they were read."""
        ends = np.array([end.reduce(block) for block in streamed(column.values) for end in (np.fmin, np.fmax)])
        return "" if np.isnan(ends).all() else " to ".join(Column(DATE, np.nanquantile(ends, [0, 1])).texts())

    @staticmethod
    def parts(values: Array) -> list[Array]:
        values = values.astype(np.float64, copy=False)
        days = np.floor(values / DAY)
        dates = np.nan_to_num(days).astype(np.int64).astype("datetime64[D]")
        day_of_year = (dates - dates.astype("datetime64[Y]")).astype(np.float64) + 0 * days  # a missing value stays NaN
        return [values, day_of_year, (days + 3) % 7, values - days * DAY]

    @classmethod
    def extent(cls, table: Table, budget: EncodingBudget) -> Extent:
        days = _calendars(table, slice(None), budget).values()
        return super().extent(table, budget)._replace(sparse=sum(map(len, days)), nonzeros=DAY_RULES * len(days))

    @classmethod
    def fit(cls, table: Table, rows: Array, budget: EncodingBudget) -> Self:
        return cls(list(table), super().fit(table, rows, budget).scales, _calendars(table, rows, budget))

    def as_calendar(self, name: str, has_years: bool) -> Self:
        """Without a column's moment. Its day of the year would tell that too, unless the rows span years."""
        scales, first = list(self.scales), self.names.index(name) * self.PARTS
        for part in range(1 if has_years else 2):
            scales[first + part] = Scale(0.0, 0.0, [], False)
        return msgspec.structs.replace(self, scales=scales)

    @property
    def sparse_widths(self) -> dict[str, int]:
        return {name: len(self.days[name]) for name in self.names if name in self.days}

    @cached_property
    def _slots(self) -> dict[str, Array]:
        """By column: each calendar day's input, or -1."""
        slots = {name: np.full(CALENDAR, -1) for name in self.sparse_widths}
        for name, first in zip(slots, accumulate(self.sparse_widths.values(), initial=0), strict=False):
            slots[name][self.days[name]] = first + np.arange(len(self.days[name]))
        return slots

    def bind_sparse(self, inputs: Table, notices: Notices) -> Find:
        def find(rows: slice) -> Entries:
            hot = []
            for name, slots in self._slots.items():
                moments = inputs[name].values[rows]
                hot.append(np.where(np.isnan(moments), -1, slots[calendar_days(np.nan_to_num(moments))]))
            return Entries.of_ones(np.vstack(hot))

        return find

    def to_onnx(self, graph: Graph, inputs: Mapping[str, str], schema: Schema) -> list[str]:
        raise InvalidInput(
            f"ONNX cannot parse dates: train without {listed(self.names)} ({option('reading.ignore')}), "
            "or give them as numbers"
        )


def _calendars(table: Table, rows: Array | slice, budget: EncodingBudget) -> dict[str, list[int]]:
    """For each column that has recurring days. Without bins there is no calendar."""
    if not budget.bins:
        return {}
    return {name: days for name, column in table.items() if (days := _recurring_days(column.values[rows]))}


def _recurring_days(moments: Array) -> list[int]:
    """The calendar days that come in more than one year. Of the others, one could only learn what happened once."""
    dates = np.unique(np.floor(moments[~np.isnan(moments)].astype(np.float64) / DAY))
    return np.flatnonzero(np.bincount(calendar_days(dates * DAY).ravel()) > 1).tolist()
