"""The regular grid on which a series' times lie. Its periods are numbered by whole numbers."""

from typing import Literal

import msgspec
import numpy as np

from dnn._system.arrays import Array
from dnn.data.table import DATE, NUMBER, CellType
from dnn.errors import counted

HOUR, DAY, WEEK = 3600, 86400, 7 * 86400
EVERY_DAY = "1111111"
TOLERANCE = 0.1  # of a step: a time so early still belongs to its period, as when the clocks change
NEAR_MIDNIGHT = 3 * HOUR  # times are in UTC, so the days of a zone near it start on either side of its midnight
LONGEST_SEASON = 700
NAMES = {
    "month": {12: "year", 3: "quarter", 1: "month"},
    "second": {WEEK: "week", DAY: "day", HOUR: "hour", 60: "minute", 1: "second"},
}
HORIZONS = {"year": 6, "quarter": 8, "month": 12, "week": 26, "day": 28}
OTHER_HORIZON, LONGEST_HORIZON = 12, 200


class Frequency(msgspec.Struct, frozen=True):
    unit: Literal["month", "day", "second", "number"]
    step: float  # in that unit
    phase: float = 0  # of period 0, in that unit
    clock: float = (
        0  # the usual time of day of daily or monthly rows, in seconds. Shortly before midnight it is negative.
    )
    day: int = 0  # of the month, from 0, or from -1 at its end. A shorter month has its last.
    weekdays: str = EVERY_DAY  # from Monday: 1 for those that daily data has

    def __post_init__(self) -> None:
        is_week = len(self.weekdays) == 7 and "1" in self.weekdays and not self.weekdays.strip("01")
        if not (
            is_week
            and 1e-9 <= self.step < 1e12
            and abs(self.phase) < 1e12
            and abs(self.clock) < DAY
            and -31 <= self.day < 31
        ):
            raise ValueError("the frequency is malformed")

    @classmethod
    def of(cls, moments: Array, cells: CellType) -> "Frequency":
        """From two or more distinct times, in rising order. The step is their median gap."""
        step = _median(np.diff(moments))
        if cells is not DATE:
            return cls("number", step := float(f"{step:.9g}"), _median(moments % step))
        if step <= 28 * DAY and abs(step - DAY) > HOUR:
            return cls("second", max(1, step), _median(moments % max(1, step)))
        daily = cls("day", 1, clock=_median((moments + NEAR_MIDNIGHT) % DAY) - NEAR_MIDNIGHT)
        days = daily.days(moments)
        if step > 28 * DAY:
            step = max(1, _median(np.diff(months := _months(days))))
            day = min((days - _first_days(each) for each in (months, months + 1)), key=np.std).max()
            return cls("month", step, _median(months % step), daily.clock, int(day))
        has_rows = np.bincount(_weekdays(days), minlength=7) > 0
        weekdays = "".join(map(str, has_rows.astype(int))) if len(days) > 14 else EVERY_DAY
        return msgspec.structs.replace(daily, weekdays=weekdays)

    @property
    def cells(self) -> CellType:
        return NUMBER if self.unit == "number" else DATE

    @property
    def is_daily_or_finer(self) -> bool:
        return self.unit == "day" or (self.unit == "second" and self.step < DAY)

    @property
    def name(self) -> str:
        """Of one period, such as "month" or "15 minutes"."""
        if self.unit == "day":
            return "day"
        sizes = NAMES.get(self.unit, {})
        size = next((size for size in sizes if not self.step % size), 0)
        return sizes.get(self.step) or (counted(round(self.step / size), sizes[size]) if size else "period")  # type: ignore[call-overload]

    @property
    def usual_horizon(self) -> int:
        is_within_a_day = self.unit == "second" and self.step < DAY
        return (
            min(LONGEST_HORIZON, max(OTHER_HORIZON, round(2 * DAY / self.step)))
            if is_within_a_day
            else HORIZONS.get(self.name, OTHER_HORIZON)
        )

    def seasons(self, periods: int) -> list[int]:
        """The cycles that a series of so many periods shows, the main one first. 1 stands for none."""
        week = self.weekdays.count("1")
        by_unit: dict[str, list[float]] = {
            "month": [12 / self.step],
            "day": [week, 52 * week],
            "second": [each / self.step for each in ([WEEK, DAY, HOUR] if self.step < WEEK else [52 * WEEK])],
        }
        cycles = by_unit.get(self.unit, [])
        seasons = [int(each) for each in cycles if not each % 1 and 2 <= each <= min(LONGEST_SEASON, periods / 2)]
        return seasons[:2] or [1]

    def days(self, times: Array) -> Array:
        """Since 1970."""
        shift = NEAR_MIDNIGHT if self.clock < NEAR_MIDNIGHT else 0
        return np.asarray(np.floor((times.astype(np.float64) + shift) / DAY).clip(-1e9, 1e9), np.int64)

    def periods(self, times: Array) -> Array:
        if self.unit == "month":
            return np.asarray((_months(self.days(times)) - self.phase) // self.step, np.int64)
        if self.unit == "day":
            return np.busday_count(np.datetime64(0, "D"), self.days(times).astype("datetime64[D]"), self.weekdays)
        steps = (times.astype(np.float64) - self.phase) / self.step
        return np.asarray(np.floor(steps + TOLERANCE).clip(-(2**52), 2**52), np.int64)

    def times(self, periods: Array) -> Array:
        if self.unit == "month":
            months = (periods * self.step + self.phase).astype(np.int64)
            days = np.minimum(_first_days(months + (self.day < 0)) + self.day, _first_days(months + 1) - 1)
        elif self.unit == "day":
            days = np.busday_offset(np.datetime64(0, "D"), periods, "forward", self.weekdays).astype(np.int64)
        else:
            return np.asarray(np.round(periods * float(self.step) + self.phase, 9))
        return np.asarray(days * DAY + self.clock, np.float64)

    def has_day_of(self, times: Array) -> Array:
        """False on a weekday that daily data lacks."""
        return np.asarray(np.array(list(self.weekdays))[_weekdays(self.days(times))] == "1")

    def share_on_grid(self, times: Array) -> float:
        """Any time of its day or its month counts."""
        if self.unit in ("day", "month"):
            return 1.0
        return float(np.mean(np.abs(times - self.times(self.periods(times))) <= TOLERANCE * self.step))


def _median(values: Array) -> float:
    return float(np.quantile(values, 0.5, method="lower"))


def _weekdays(days: Array) -> Array:
    return np.asarray((days + 3) % 7)


def _months(days: Array) -> Array:
    return days.astype("datetime64[D]").astype("datetime64[M]").astype(np.int64)


def _first_days(months: Array) -> Array:
    return months.astype("datetime64[M]").astype("datetime64[D]").astype(np.int64)
