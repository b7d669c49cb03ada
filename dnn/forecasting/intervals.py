"""Forecast intervals by conformal prediction on backtest errors. Their width grows as a power of the step."""

import msgspec
import numpy as np

from dnn._system.arrays import Array
from dnn.errors import InvalidSetting

LEAST_GROWTH, MOST_GROWTH = 0.05, 1.0  # a random walk's is 0.5
FEWEST_VALUES, MOST_RATIOS = 10, 1000
SMALLEST_ERROR = 0.1  # of the mean one, which is added to each before its logarithm is taken


class ForecastIntervals(msgspec.Struct, frozen=True):
    growth: float
    ratios: Array  # evenly spaced quantiles of error / (scale * step^growth)
    # What the errors are of. Forecasts of one value from several origins are alike, as are the series in one period.
    values: int
    periods: int
    relative_scale: float  # the median of scale / |forecast|

    def __post_init__(self) -> None:
        if not (
            self.ratios.ndim == 1
            and len(self.ratios)
            and 0 <= self.growth <= MOST_GROWTH
            and min(self.values, self.periods) > 0
        ):
            raise ValueError("the intervals are malformed")

    @classmethod
    def fit(
        cls, truth: Array, forecasts: Array, scale: Array, steps: Array, cells: Array
    ) -> "ForecastIntervals | None":
        """`cells` has each row's series and period."""
        truth, forecasts, scale, steps, cells = (each[scale > 0] for each in (truth, forecasts, scale, steps, cells))
        if (values := len(np.unique(cells, axis=0))) < FEWEST_VALUES:
            return None
        errors = np.abs(forecasts - truth) / scale
        logs = np.log(errors + max(SMALLEST_ERROR * errors.mean(), 1e-30))
        slope = np.polyfit(np.log(steps), logs, 1)[0] if np.ptp(steps) else 0.5
        growth = float(np.clip(slope, LEAST_GROWTH, MOST_GROWTH))
        ratios = np.quantile(errors / steps**growth, np.linspace(0, 1, MOST_RATIOS))
        relative_scale = float(np.median(scale / np.maximum(np.abs(forecasts), scale)))
        return cls(growth, ratios, values, len(np.unique(cells[:, 1])), relative_scale)

    def scales(self, scale: Array, level: Array, counts: Array) -> Array:
        """A series with few values has not shown its own yet, so it has at least a part of the usual one."""
        return np.asarray(np.maximum(scale, self.relative_scale * np.abs(level) / counts))

    def half_widths(self, steps: Array, level: float, horizon: int) -> Array:
        """In units of each row's scale. Beyond the horizon they grow at least as a random walk's."""
        if (share := level * (1 + 1 / self.values)) > 1:
            most = np.floor(1000 / (1 + 1 / self.values)) / 1000
            raise InvalidSetting(f"the backtests had too few periods for that interval: the most is {most:g}")
        share = max(share, min(level * (1 + 1 / self.periods), (1 + level) / 2))
        beyond = np.maximum(1, steps / horizon) ** max(0, 0.5 - self.growth)
        return np.asarray(np.quantile(self.ratios, share) * steps**self.growth * beyond)
