"""A forecast's errors, beside those of the last value and of the seasonal naive forecast."""

import numpy as np

from dnn._system.arrays import Array
from dnn.encoding.windows import Windows
from dnn.forecasting.features import Queries

OWN, LAST_VALUE, SEASONAL_NAIVE = "validation", "last_value", "seasonal_naive"


def forecast_metrics(
    windows: Windows, asked: Queries, values: Array, truth: Array, weights: Array | None = None
) -> dict[str, dict[str, float]]:
    """By whose they are. MASE (Hyndman and Koehler 2006) is a mean over the series, without any constant one."""
    lags, weights = windows.target_lags, np.ones(len(truth)) if weights is None else weights
    forecasts = {
        OWN: values,
        LAST_VALUE: lags.at(asked.series, asked.origins),
        SEASONAL_NAIVE: lags.seasonal_naive(asked),
    }
    units = np.bincount(asked.series, weights, len(windows.error_units)) * windows.error_units
    metrics = {}
    for whose, forecast in forecasts.items():
        errors = np.abs(forecast - truth)
        metrics[whose] = {"mae": float(np.average(errors, weights=weights))}
        if units.any():
            sums = np.bincount(asked.series, weights * errors, len(units))
            metrics[whose]["mase"] = float(np.mean(sums[units > 0] / units[units > 0]))
        metrics[whose]["rmse"] = float(np.sqrt(np.average(np.square(errors), weights=weights)))
    return metrics
