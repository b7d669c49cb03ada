"""Pictures of forecasts."""

from pathlib import Path
from typing import Any

import numpy as np

from dnn._system.arrays import Array
from dnn._system.lazy import extra
from dnn.data.numbers import PLAIN_NUMBER
from dnn.forecasting.results import Forecast, SeriesForecast
from dnn_client.plots.canvas import BLUE, figure, short, tick

MOST_SERIES, ACROSS = 9, 3


def plot_forecast(forecast: Forecast, path: Path) -> None:
    """The largest series, each with its latest periods, its forecast and any interval.

    Args:
        forecast: From `forecast`.
        path: The image file to write.
    """
    shown = sorted(forecast.series, key=lambda own: -np.abs(own.values).sum())[:MOST_SERIES]
    title = f"{forecast.model or 'the model'}: forecast of {short(forecast.target)}"
    if len(shown) < len(forecast.series):
        title += f", for the {len(shown)} largest of {len(forecast.series):,} series"
    size = (9, 4) if len(shown) == 1 else (4.6, 2.9)
    with figure(path, title, len(shown), size, rows=-(-len(shown) // ACROSS)) as axes:
        for panel, own in zip(axes, shown, strict=True):
            _draw(panel, own, forecast.interval)
        axes[0].figure.legend(*axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False)


def _draw(panel: Any, series: SeriesForecast, interval: float) -> None:
    times = _positions(series.times)
    if series.past_times:
        panel.plot(_positions(series.past_times), series.past_values, color="dimgrey", linewidth=1, label="history")
    panel.plot(times, series.values, color=BLUE, marker="." if len(times) <= 12 else "", label="forecast")
    if interval:
        panel.fill_between(
            times, series.lower, series.upper, color=BLUE, alpha=0.2, linewidth=0, label=f"{100 * interval:g}% interval"
        )
    if times.dtype.kind == "M":
        dates = extra("matplotlib.dates", "plot", "drawing")
        panel.xaxis.set_major_locator(locator := dates.AutoDateLocator(minticks=3, maxticks=7))
        panel.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))
    panel.yaxis.set_major_formatter(tick)
    panel.set_title(short(", ".join(series.key), 44), fontsize=10)


def _positions(times: list[str]) -> Array:
    return np.array(times, float if PLAIN_NUMBER.fullmatch(times[0]) else "datetime64[s]")
