"""The codec of a forecaster. It holds the latest window of each series, and describes a row's period from that."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import msgspec
import numpy as np

from dnn._system.arrays import Array, blocks
from dnn.data.sheet import CATEGORY
from dnn.data.table import Column, Inputs, Table, row_count
from dnn.encoding.categories import COMMON_VALUES
from dnn.encoding.codec import Codec, DriftFeature, Fill, Graph
from dnn.errors import InvalidInput, counted, listed, quoted
from dnn.forecasting.features import OF_COVARIATE, Lags, Queries, feature_count, softened
from dnn.forecasting.frequency import LONGEST_SEASON, Frequency
from dnn.forecasting.holidays import holiday_effects
from dnn.forecasting.panel import Key, Panel, series_of
from dnn.options import option
from dnn.prediction import Notices
from dnn.schema import Schema


class Context(NamedTuple):
    """For each row."""

    asked: Queries
    features: Array
    base: Array
    scale: Array


@dataclass(slots=True)
class WindowedColumn(Column):
    """The time column, once `Windows.embed` has seen it."""

    context: Context = field(kw_only=True)


class Windows(Codec, frozen=True, tag="windows"):
    time: str
    series: list[str]
    horizon: int
    frequency: Frequency
    seasons: list[int]
    panel: Panel
    spreads: dict[str, float]  # of the covariates whose history counts: those that are numbers and change
    error_units: Array  # for each series, its mean seasonal difference in training, or 0
    is_never_negative: bool

    def __post_init__(self) -> None:
        has_seasons = 0 < len(self.seasons) <= 2 and 0 < min(self.seasons) <= max(self.seasons) <= LONGEST_SEASON
        has_keys = all(len(key) == len(self.series) for key in self.panel.keys)
        has_spreads = all(name in self.panel.names and spread > 0 for name, spread in self.spreads.items())
        if not (
            self.horizon > 0
            and has_seasons
            and has_keys
            and has_spreads
            and self.error_units.shape == self.panel.ends.shape
        ):
            raise ValueError("the windows are malformed")

    @property
    def sources(self) -> list[str]:
        return [self.time] * feature_count(self.seasons) + [name for name in self.spreads for _ in range(OF_COVARIATE)]

    @property
    def own_columns(self) -> list[str]:
        """Those that no other codec takes. By a series' name or a month's weekday, a network would memorise events."""
        return self.series if self.frequency.is_daily_or_finer else [self.time, *self.series]

    def common_values(self) -> dict[str, list[str]]:
        keys = self.panel.keys
        return {name: list(dict.fromkeys(key[n] for key in keys))[:COMMON_VALUES] for n, name in enumerate(self.series)}

    @cached_property
    def lags(self) -> dict[str, Lags]:
        """Of the target first."""
        names = [self.panel.names[0], *self.spreads]
        return {name: Lags(self.panel.with_nan[self.panel.names.index(name)], self.seasons) for name in names}

    @property
    def target_lags(self) -> Lags:
        return self.lags[self.panel.names[0]]

    def with_panel(self, panel: Panel, error_units: Array | None = None) -> "Windows":
        units = np.zeros(len(panel.keys)) if error_units is None else error_units
        is_never_negative = self.is_never_negative and bool(panel.values[0].min() >= 0)
        return msgspec.structs.replace(self, panel=panel, error_units=units, is_never_negative=is_never_negative)

    def matches(self, schema: Schema) -> bool:
        info, names = schema.forecast, [self.time, *self.series, *self.panel.names[1:]]
        is_same = info and (info.time, list(info.series), info.horizon) == (self.time, self.series, self.horizon)
        if not (is_same and sorted(names) == sorted(schema.columns) and self.panel.names[:1] == schema.targets):
            return False
        return self.panel.levels.keys() == {name for name in self.panel.names[1:] if schema.columns[name] == CATEGORY}

    def embed(self, table: Table, schema: Schema, notices: Notices) -> Table:
        """Each row is forecast from the end of its series."""
        asked = self.queries(table, schema)
        if (asked.steps > self.horizon).any():
            notices.notes.append(
                f"some rows lie beyond the horizon of {counted(self.horizon, 'period')}, where {schema.title} was "
                f"never tested: train it on newer rows, or with a larger {option('settings.horizon')}"
            )
        return self.described(table, asked)

    def queries(self, table: Table, schema: Schema) -> Queries:
        keys, codes = series_of(table, self.series, row_count(table))
        found = self.panel.find(keys)
        if unknown := [name_of(key) for key, place in zip(keys, found, strict=True) if place < 0]:
            raise InvalidInput(
                f"{schema.title} has no history of the series {listed(unknown)}: give its rows to `dnn forecast`, "
                "or train again"
            )
        times, series = table[self.time], found[codes]
        steps = self.periods_of(times) - self.panel.ends[series]
        if (is_past := steps < 1).any():
            first = np.flatnonzero(is_past)[:1]
            (asked,), (end,) = times.take(first).texts(), self.column_of(self.panel.ends[series[first]]).texts()
            raise InvalidInput(
                f"{schema.title} forecasts the periods after {end}, and a row has the {quoted(self.time)} {asked}: "
                f"give later rows, or train with {option('settings.horizon', 0)} for a model of any date"
            )
        return Queries(series, np.full(len(series), self.panel.length - 1), steps)

    def periods_of(self, times: Column) -> Array:
        if times.is_missing().any():
            raise InvalidInput(f"a row has no {quoted(self.time)}, which a forecast needs: leave it out")
        if not (has_day := self.frequency.has_day_of(times.values.astype(np.float64))).all():
            raise InvalidInput(f"the series have no rows on the weekday of {times.take(~has_day).texts()[0]}")
        return self.frequency.periods(times.values)

    def column_of(self, periods: Array) -> Column:
        return Column(self.frequency.cells, self.frequency.times(periods))

    def described(self, table: Table, asked: Queries) -> Table:
        count = len(asked.steps)
        features, (base, scale) = np.empty((count, self.width), np.float32), np.empty((2, count))
        for rows in blocks(count, self.width):
            some = Queries(*(each[rows] for each in asked))
            own, base[rows], scale[rows] = self.target_lags.describe(some, self.horizon, self._holidays(some))
            changes = (
                self.lags[name].surprises(some, table[name].values[rows]) / unit for name, unit in self.spreads.items()
            )
            features[rows] = np.hstack([own, *map(softened, changes)])
        times = table[self.time]
        return {
            **table,
            self.time: WindowedColumn(times.type, times.values, context=Context(asked, features, base, scale)),
        }

    def _holidays(self, asked: Queries) -> Array | float:
        if self.frequency.unit != "day" or len(self.seasons) < 2:  # the second is the year
            return 0.0
        periods = self.panel.periods_at(asked.series, asked.origins + asked.steps)
        return holiday_effects(self.target_lags, self.frequency, asked, periods)

    def context_of(self, embedded: Inputs) -> Context:
        assert not isinstance(embedded, np.ndarray)
        column = embedded[self.time]
        assert isinstance(column, WindowedColumn)
        return column.context

    def floored(self, values: Array) -> Array:
        return np.maximum(values, 0) if self.is_never_negative else values

    def bind(self, inputs: Inputs, schema: Schema, notices: Notices) -> Fill:
        features = self.context_of(inputs).features
        return lambda rows, out: np.copyto(out, features[rows])

    def drift_features(self, schema: Schema) -> list[DriftFeature]:
        return []

    def measure(self, inputs: Inputs, rows: Array | slice, as_new: bool) -> Array:
        return np.empty((0, len(self.context_of(inputs).base[rows])))

    def to_onnx(self, graph: Graph, inputs: Mapping[str, str], schema: Schema) -> list[str]:
        raise InvalidInput("ONNX export does not cover a forecaster: export it as .safetensors")


def name_of(key: Key) -> str:
    return ", ".join(key)
