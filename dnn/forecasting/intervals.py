"""Forecast intervals by conformal prediction on backtest errors. Their width grows as a power of the step."""

import msgspec
import numpy as np

from dnn._system.arrays import Array
from dnn.errors import InvalidSetting

LEAST_GROWTH, MOST_GROWTH = 0.05, 1.0  # a random walk's is 0.5
FEWEST_PERIODS, MOST_RATIOS = 10, 1000
SMALLEST_ERROR = 0.1  # of the mean one, which is added to each before its logarithm is taken


class ForecastIntervals(msgspec.Struct, frozen=True):
    growth: float
    ratios: Array  # evenly spaced quantiles of error / (scale * step^growth)
    periods: int  # that the errors are of. Forecasts of one period from several origins are not independent.

    def __post_init__(self) -> None:
        if not (self.ratios.ndim == 1 and len(self.ratios) and 0 <= self.growth <= MOST_GROWTH and self.periods > 0):
            raise ValueError("the intervals are malformed")

    @classmethod
    def fit(cls, errors: Array, steps: Array, periods: int) -> "ForecastIntervals | None":
        """`errors` are absolute, in units of each row's scale."""
        if periods < FEWEST_PERIODS:
            return None
        logs = np.log(errors + max(SMALLEST_ERROR * errors.mean(), 1e-30))
        slope = np.polyfit(np.log(steps), logs, 1)[0] if np.ptp(steps) else 0.5
        growth = float(np.clip(slope, LEAST_GROWTH, MOST_GROWTH))
        return cls(growth, np.quantile(errors / steps**growth, np.linspace(0, 1, MOST_RATIOS)), periods)

    def half_widths(self, steps: Array, level: float, horizon: int) -> Array:
        """In units of each row's scale. Beyond the horizon they grow at least as a random walk's."""
        if (share := level * (1 + 1 / self.periods)) > 1:
            most = np.floor(1000 / (1 + 1 / self.periods)) / 1000
            raise InvalidSetting(f"the backtests had too few periods for that interval: the most is {most:g}")
        beyond = np.maximum(1, steps / horizon) ** max(0, 0.5 - self.growth)
        return np.asarray(np.quantile(self.ratios, share) * steps**self.growth * beyond)
