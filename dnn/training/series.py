"""Whether a table is one or more regular time series, and so gets a forecaster."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, islice
from typing import Any, NamedTuple

import numpy as np

from dnn._system.arrays import Array, factorize
from dnn.config import TrainConfig
from dnn.data.dataset import Dataset
from dnn.data.table import DATE, NUMBER, TEXT, Table, find_column
from dnn.encoding.embeddings import text_columns
from dnn.encoding.objectives import POISSON, TWEEDIE
from dnn.encoding.pretrained.catalogue import AUTO
from dnn.encoding.targets import RegressionTarget
from dnn.errors import InvalidSetting, counted, listed, quoted
from dnn.forecasting.features import window_length
from dnn.forecasting.frequency import DAY, LONGEST_SEASON, Frequency
from dnn.forecasting.panel import Key, Panel, changes_with_time, series_of
from dnn.options import option
from dnn.schema import REGRESSION, ForecastInfo, Schema
from dnn.training.learners import is_gradient_descent

FEWEST_PERIODS, FEWEST_UNASKED = 8, 16
MOST_ROWS_UNASKED, MOST_COLUMNS_UNASKED = 2_000_000, 12
MOST_COVARIATES = 5  # that change with time. With more, they tell more than the past does.
LEAST_DENSITY = 0.85  # of the periods within a series' span have a row. A random 80% of a table is not a series.
MOST_SHARED = 0.01  # of the rows share their period with another, as in the hour that the clocks repeat
LEAST_AUTOCORRELATION = 0.3  # where covariates could explain the target as well
MOST_KEYS, MOST_CANDIDATES = 3, 8
MOST_CELLS = 4_000_000  # of a panel, unless its windows alone have more
NO_FORECASTER = {"horizon": 0}


class SeriesChoice(NamedTuple):
    settings: dict[str, Any]
    reason: str = ""  # it may mention options


@dataclass(frozen=True)
class TimeSeries:
    """A table as series."""

    data: Dataset
    time: str
    names: tuple[str, ...]  # of the columns that tell them apart

    @property
    def table(self) -> Table:
        assert not isinstance(self.data.inputs, np.ndarray)
        return self.data.inputs

    @property
    def covariates(self) -> list[str]:
        return [name for name in self.table if name not in (self.time, *self.names)]

    @cached_property
    def frequency(self) -> Frequency:
        times = self.table[self.time]
        return Frequency.of(np.unique(times.values.astype(np.float64)), times.type)

    @cached_property
    def periods(self) -> Array:
        return self.frequency.periods(self.table[self.time].values)

    @cached_property
    def keyed(self) -> tuple[list[Key], Array]:
        return series_of(self.table, self.names, len(self.data))

    @cached_property
    def spans(self) -> Array:
        """Each series' periods, from its first to its last."""
        keys, series = self.keyed
        firsts, lasts = np.full(len(keys), self.periods.max()), np.full(len(keys), self.periods.min())
        np.minimum.at(firsts, series, self.periods)
        np.maximum.at(lasts, series, self.periods)
        return np.asarray(lasts - firsts + 1)

    @property
    def longest(self) -> int:
        return int(self.spans.max())

    @cached_property
    def seasons(self) -> list[int]:
        if self.frequency.unit != "number":
            return self.frequency.seasons(self.longest)
        changes, lags = (
            np.diff(self._panel(4 * LONGEST_SEASON).with_nan[0]),
            range(2, min(LONGEST_SEASON, self.longest // 3)),
        )
        strengths = {lag: _autocorrelation(changes, lag) for lag in lags}
        least = max(LEAST_AUTOCORRELATION, 0.8 * max(strengths.values(), default=0))  # a multiple is about as strong
        peaks = (
            lag
            for lag, own in strengths.items()
            if own >= max(least, strengths.get(lag + 1, 0), strengths.get(lag - 1, 1))
        )
        return [next(peaks, 1)]

    @cached_property
    def panel(self) -> Panel:
        return self._panel(2 * window_length(self.seasons))

    def info(self, horizon: int) -> ForecastInfo:
        period, season = self.frequency.name, self.seasons[0]
        return ForecastInfo(time=self.time, series=self.names, horizon=horizon, period=period, season=season)

    def has_one_row_a_period(self) -> bool:
        periods = factorize(self.periods)
        cells = np.unique(self.keyed[1] * len(periods.firsts) + periods.codes)
        return len(cells) >= (1 - MOST_SHARED) * len(self.data)

    def suits_a_forecaster(self) -> bool:
        if len(self.data) < LEAST_DENSITY * self.spans.sum() or np.median(self.spans) < FEWEST_UNASKED:
            return False
        if self.frequency.share_on_grid(self.table[self.time].values) < LEAST_DENSITY:
            return False
        target, *others = self.panel.with_nan
        if not (changing := sum(map(changes_with_time, others))):
            return True
        is_serial = max(_autocorrelation(target, lag) for lag in (1, *self.seasons)) >= LEAST_AUTOCORRELATION
        return changing <= MOST_COVARIATES and is_serial

    def _panel(self, fewest_periods: int) -> Panel:
        keys, series = self.keyed
        columns = {**RegressionTarget.typed(self.data.targets), **{name: self.table[name] for name in self.covariates}}
        return Panel.of(
            keys, series, self.periods, columns, max(fewest_periods, MOST_CELLS // len(keys) // len(columns))
        )


def _centred(values: Array) -> Array:
    """Each series less its mean, and 0 where it is missing."""
    means = np.nansum(values, axis=1) / np.isfinite(values).sum(axis=1).clip(1)
    return np.asarray(np.nan_to_num(values - means[:, None]))


def _autocorrelation(values: Array, lag: int) -> float:
    """The mean over the series, each less its linear trend."""
    centred, places = _centred(values), _centred(np.arange(values.shape[1]) + 0 * values)
    centred -= places * (np.vecdot(centred, places) / np.vecdot(places, places).clip(1))[:, None]
    variances = np.vecdot(centred, centred)
    return float(np.mean(np.vecdot(centred[:, lag:], centred[:, :-lag]) / np.where(variances, variances, 1)))


def choose_forecaster(
    data: Dataset, settings: Mapping[str, Any], replaced: Schema | None = None, has_validation_data: bool = False
) -> SeriesChoice:
    """The settings `horizon` and, for a forecaster, `time` and `series`."""
    is_asked, kept = bool(settings.get("horizon") or settings.get("series")), replaced.forecast if replaced else None
    if settings.get("horizon") == 0:
        if is_asked:
            raise InvalidSetting(f"{option('settings.series')} is for a forecaster, which has a horizon")
        return SeriesChoice(NO_FORECASTER)
    if obstacle := _obstacle(data, settings, has_validation_data):
        if is_asked or kept:
            raise InvalidSetting(f"a forecaster {obstacle}")
        return SeriesChoice(NO_FORECASTER)
    if kept:
        settings = {"time": kept.time, "series": kept.series, **settings}
    if is_asked or kept:
        found = _as_asked(data, settings)
    elif guessed := next(filter(TimeSeries.suits_a_forecaster, _guesses(data, settings)), None):
        found = guessed
    else:
        return SeriesChoice(NO_FORECASTER)
    if replaced and not (kept or is_asked):
        afresh = f"{option('new_schema', True)} trains one"
        return SeriesChoice(NO_FORECASTER, f"the rows are time series, but {replaced.title} is no forecaster; {afresh}")

    horizon = settings.get("horizon") or min(
        kept.horizon if kept else found.frequency.usual_horizon, found.longest // (2 if kept else 3)
    )
    if horizon > found.longest // 2:
        longest = f"the longest series has {counted(found.longest, 'period')}"
        raise InvalidSetting(f"{longest}, so {option('settings.horizon')} can be {found.longest // 2:,} at most")
    count, info = len(found.spans), found.info(horizon)
    ahead = f"; {listed(found.covariates)} must be known ahead" if found.covariates else ""
    reason = (
        f"the rows are {count:,} time series with a row for each {info.period}, so the model forecasts {info}{ahead}; "
        f"{option('settings.horizon', 0)} treats them as a plain table"
    )
    return SeriesChoice({"time": found.time, "series": found.names, "horizon": horizon}, reason)


def _obstacle(data: Dataset, settings: Mapping[str, Any], has_validation_data: bool) -> str:
    if isinstance(data.inputs, np.ndarray) or settings.get("time") == "":
        return f"needs a table with a time column, which {option('settings.time')} names"
    if len(data.targets) > 1 or settings.get("task", REGRESSION) != REGRESSION:
        return "takes one target, which is a number"
    if has_validation_data:
        return "is validated by backtests: put the validation rows in the training data"
    if texts := text_columns(data.column_types):
        return f"takes no free text: leave out {listed(texts)} with {option('reading.ignore')}"
    if unusable := [
        name for name in ("weight", "group", "folds", "preset") if settings.get(name, "") not in ("", 0, "none")
    ]:
        return f"does not take {option(f'settings.{unusable[0]}')}"
    if settings.get("loss") in (POISSON, TWEEDIE, AUTO) or not is_gradient_descent(
        settings.get("optimizer", TrainConfig.optimizer)
    ):
        return "takes adam or sgd, and the absolute, squared or quantile loss"
    return ""


def _as_asked(data: Dataset, settings: Mapping[str, Any]) -> TimeSeries:
    assert not isinstance(data.inputs, np.ndarray)
    table = data.inputs

    def column(name: str) -> str:
        if (found := find_column(table, name)) is None:
            raise InvalidSetting(f"a forecaster needs {quoted(name)} among its inputs, which are {listed(table)}")
        return found

    times = [column(settings["time"])] if settings.get("time") else _date_columns(table)
    if not times or table[time := times[0]].type not in (DATE, NUMBER):
        raise InvalidSetting(f"a forecaster needs a column of dates or numbers, which {option('settings.time')} names")
    if table[time].is_missing().any():
        raise InvalidSetting(f"row {table[time].is_missing().argmax() + 1:,} has no {quoted(time)}: leave it out")
    if time in (names := tuple(map(column, settings.get("series", ())))):
        raise InvalidSetting(f"{quoted(time)} is the time: give {option('settings.series')} another column")
    too_short = InvalidSetting(f"a forecaster needs a series of at least {FEWEST_PERIODS} periods")
    if len(np.unique(table[time].values)) < FEWEST_PERIODS:
        raise too_short
    tried = [TimeSeries(data, time, names)] if names else _with_keys(data, time)
    if not (found := next(filter(TimeSeries.has_one_row_a_period, tried), None)):
        raise InvalidSetting(
            f"several rows share one {quoted(time)}: add them up, or name the columns that tell the series apart with "
            f"{option('settings.series')}"
        )
    if np.bincount(found.keyed[1]).max() < FEWEST_PERIODS:
        raise too_short
    return found


def _guesses(data: Dataset, settings: Mapping[str, Any]) -> Iterator[TimeSeries]:
    assert not isinstance(data.inputs, np.ndarray)
    if len(data) > MOST_ROWS_UNASKED or data.features > MOST_COLUMNS_UNASKED:
        return
    for time in _date_columns(data.inputs):
        moments = np.unique(data.inputs[time].values)
        is_meant = "time" not in settings or find_column([time], settings["time"])
        if (
            is_meant
            and len(moments) >= FEWEST_UNASKED
            and not np.isnan(moments[-1])
            and not 0 <= moments[0] < moments[-1] < DAY
        ):
            yield from islice(filter(TimeSeries.has_one_row_a_period, _with_keys(data, time)), 1)


def _date_columns(table: Table) -> Sequence[str]:
    """The finest first."""
    dates = [name for name, column in table.items() if column.type is DATE]
    return sorted(dates, key=lambda name: -len(np.unique(table[name].values)))


def _with_keys(data: Dataset, time: str) -> Iterator[TimeSeries]:
    """With each set of columns that could name the series: the smallest sets first, and text before numbers."""
    assert not isinstance(data.inputs, np.ndarray)
    table, most_at_once = data.inputs, factorize(data.inputs[time].values).counts
    counts = {
        name: len(np.unique(column.values))
        for name, column in table.items()
        if name != time and column.type is not DATE
    }
    names = [name for name, count in counts.items() if 1 < count <= len(data) / 2]
    names = sorted(names, key=lambda name: (table[name].type is not TEXT, counts[name]))[:MOST_CANDIDATES]
    for size in range(MOST_KEYS + 1):
        for keys in combinations(names, size):
            if np.prod([counts[name] for name in keys], dtype=float) >= np.median(most_at_once):
                yield TimeSeries(data, time, tuple(name for name in table if name in keys))
