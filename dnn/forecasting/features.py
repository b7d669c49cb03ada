"""What the window before a forecast's origin says about a later period.

The features are simple forecasts: the same period in earlier seasons, moved to the latest level. Each is given as its
difference from their average, in units of the series' mean seasonal difference. The network learns to combine them, and
predicts the remainder in the same units. So it sees every series on one scale, as in NLinear (Zeng et al. 2023).
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dnn._system.arrays import Array

FEWEST_SEASONS, MOST_SEASONS, USUAL_PERIODS = 4, 8, 72  # in a window
SOFT_LIMIT = 6.0
DAMPING = 0.8  # for each step, of what the latest periods alone show
CLEAR_HOLIDAY = 2  # in units of the scale
PRIOR_PAIRS = 2  # the weight of the one-step differences in a scale, for a series with few seasons
OF_SEASON, OF_SERIES, OF_COVARIATE = 18, 9, 3  # features
UNSIGNED = 5  # the last of a series' features, which stay the same if it is turned upside down


def seasons_in_window(season: int) -> int:
    return min(MOST_SEASONS, max(FEWEST_SEASONS, USUAL_PERIODS // season))


def window_length(seasons: Sequence[int]) -> int:
    return max(season * seasons_in_window(season) + 2 * max(4, season) for season in seasons)


def feature_count(seasons: Sequence[int]) -> int:
    """Without those of covariates."""
    return OF_SEASON * len(seasons) + OF_SERIES


class Queries(NamedTuple):
    """Each is (rows,)."""

    series: Array
    origins: Array  # places in the panel
    steps: Array  # from 1


class Described(NamedTuple):
    features: Array  # (rows, features)
    base: Array  # the average of the simple forecasts
    scale: Array  # forecast = base + scale * the network's output


class Lags:
    """One column of a panel, imputed, with running sums so that any window's mean costs two look-ups."""

    def __init__(self, values: Array, seasons: Sequence[int]) -> None:
        """`values` are (series, periods), with NaN where missing."""
        self.seasons, self.padding = seasons, window_length(seasons)
        season, observed = seasons[0], np.pad(values, [(0, 0), (self.padding, 0)], constant_values=np.nan)
        self.starts = np.isfinite(values).argmax(axis=1)
        self.values = _imputed(observed, self.starts + self.padding, season)
        self.sums = self.values.cumsum(axis=1)
        # Of the absolute differences that were observed: their running sums and their counts.
        self.seasonal, self.one_step = (_running(np.abs(_differences(observed, lag))) for lag in (season, 1))
        self.both = _running(np.abs(_differences(_differences(observed, season), 1)))

    def at(self, series: Array, places: Array) -> Array:
        return np.asarray(self.values[series, places + self.padding])

    def level(self, series: Array, places: Array, width: int) -> Array:
        """The mean of the periods up to these."""
        return np.asarray(
            (self.sums[series, places + self.padding] - self.sums[series, places + self.padding - width]) / width
        )

    def seasonal_naive(self, asked: Queries) -> Array:
        season = self.seasons[0]
        return self.at(asked.series, asked.origins + (asked.steps - 1) % season + 1 - season)

    def mean_seasonal_differences(self) -> Array:
        """For each series: what its MASE is in units of. NaN if it has none, or is constant."""
        sums, counts = self.seasonal[..., -1]
        return np.asarray(np.where(sums, sums, np.nan) / np.maximum(counts, 1))

    def describe(self, asked: Queries, horizon: int, holidays: Array | float = 0.0) -> Described:
        """`holidays` has the usual effect of each row's day. One that stands out from the noise joins the base."""
        series, origins, steps = asked
        analogues = [_Analogues(self, asked, season) for season in self.seasons]
        base, width = analogues[0].average, self.seasons[0] * seasons_in_window(self.seasons[0])

        def in_window(running: Array) -> Array:
            return np.asarray(
                running[:, series, origins + self.padding] - running[:, series, origins + self.padding - width]
            )

        (seasonal, pairs), one_step, both = map(in_window, (self.seasonal, self.one_step, self.both))
        one_step, both = (sums / np.maximum(counts, 1) for sums, counts in (one_step, both))
        scale = np.maximum(0, seasonal + PRIOR_PAIRS * one_step) / (pairs + PRIOR_PAIRS)
        unit, ages = np.where(scale > 0, scale, np.inf), origins - self.starts[series] + 1
        changes = [each.changes(base) * (ages >= each.season) for each in analogues]
        changes.append(np.array([self.level(series, origins, periods) - base for periods in (1, 3)]))
        clear = np.where(np.abs(holidays) > CLEAR_HOLIDAY * unit, holidays, 0)
        scaled = np.vstack([*changes, clear, holidays - clear]) / unit
        ahead = np.minimum(steps, horizon)
        about = [
            2 * ahead / horizon - 1,
            DAMPING**ahead,
            pairs / width - 1,
            np.tanh(np.log1p(one_step / unit)),  # high where the season explains much
            np.tanh(both / unit - 1),  # high where the changes are noise, and low where they last
        ]
        return Described(np.vstack([softened(scaled), about]).T, base + clear, scale)

    def surprises(self, asked: Queries, values: Array) -> Array:
        """Of a covariate, (rows, OF_COVARIATE): how these values differ from those behind the simple forecasts."""
        own = _Analogues(self, asked, self.seasons[0])
        return np.nan_to_num([values - own.average, values - own.past[0], own.moved[0].mean(axis=0) - own.average]).T


class _Analogues:
    """The same period in each earlier season of the window."""

    def __init__(self, lags: Lags, asked: Queries, season: int) -> None:
        series, origins, self.steps = asked
        self.season, self.widths = season, (1, max(2, season // 4), max(4, season))
        then = origins - season * np.arange(seasons_in_window(season) + 1)[:, None]  # (1 + seasons, rows)
        places = then[1:] + (self.steps - 1) % season + 1
        self.past = lags.at(series, places)
        self.levels = [lags.level(series, then, width) for width in self.widths]
        self.moved = [self.past + level[0] - level[1:] for level in self.levels]
        self.average = self.moved[1].mean(axis=0)
        reach = 1 + season // 48
        self.smoothed = lags.level(series, np.minimum(places + reach, origins), 2 * reach + 1)
        self.before = lags.level(series, then - self.widths[1], self.widths[1])

    def changes(self, base: Array) -> Array:
        """(OF_SEASON, rows), in the target's unit."""
        past, (latest, recent, whole), level = self.past, self.moved, self.levels[-1]
        forecasts = [past[0], past.mean(axis=0), np.median(past, axis=0), latest[0], recent[0], whole[0]]
        forecasts += [latest.mean(axis=0), whole.mean(axis=0), np.median(recent, axis=0), whole[:2].mean(axis=0)]
        span, later_seasons = max(4, self.season), (self.steps - 1) // self.season
        growth = np.where(level[1:] * level[0] > 0, level[0] / np.where(level[1:], level[1:], 1), 1).clip(0.5, 2)
        slope = self.levels[1] - self.before
        others = [
            (self.smoothed - past).mean(axis=0),
            ((past - level[1:]) * (growth - 1)).mean(axis=0),  # for a season that grows with the level
            (level[0] - level[1]) * np.minimum(self.steps / self.season, 2 * span / self.season),
            (level[0] - level[-1]) / len(past) * self.steps / self.season,
            (level[0] - level[-1]) / len(past) * later_seasons,
            (slope[0] - slope[1:].mean(axis=0)) * (1 - DAMPING**self.steps),
            (latest - recent).mean(axis=0) * DAMPING**self.steps,
            (recent - whole).mean(axis=0) * np.exp(-2 * self.steps / span),
        ]
        return np.vstack([np.array(forecasts) - base, others])


def softened(z: Array) -> Array:
    """Nearly z while that is small, and never beyond SOFT_LIMIT."""
    return np.asarray(z / np.hypot(1, z / SOFT_LIMIT))


def _differences(values: Array, lag: int) -> Array:
    return np.pad(values[:, lag:] - values[:, :-lag], [(0, 0), (lag, 0)], constant_values=np.nan)


def _running(values: Array) -> Array:
    return np.asarray(np.array([np.nan_to_num(values), np.isfinite(values)]).cumsum(axis=2))


def _imputed(observed: Array, starts: Array, season: int) -> Array:
    """A missing period follows the one before as it did a season earlier, so nothing comes from the future.

    Before its start, a series repeats its first season. One that is shorter than a season has its mean there.
    """
    values, (count, length) = observed.copy(), observed.shape
    is_inside = np.arange(length) > starts[:, None]
    for place in np.flatnonzero((np.isnan(values) & is_inside).any(axis=0)):
        rows = np.isnan(values[:, place]) & is_inside[:, place]
        change = values[rows, place - season] - values[rows, place - season - 1] if season > 1 else 0
        values[rows, place] = values[rows, place - 1] + np.nan_to_num(change)
    copied = starts[:, None] + (np.arange(length) - starts[:, None]) % season
    first_season = np.pad(values, [(0, 0), (0, season)], constant_values=np.nan)[np.arange(count)[:, None], copied]
    means = np.nansum(observed, axis=1) / np.maximum(1, np.isfinite(observed).sum(axis=1))
    return np.where(np.isnan(values), np.where(np.isnan(first_season), means[:, None], first_season), values)
