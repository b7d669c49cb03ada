"""Pictures of versions side by side, and of drift."""

import textwrap
from pathlib import Path
from typing import Any

import numpy as np

from dnn.errors import InvalidInput, counted
from dnn.evaluation.comparison import BETTER, WORSE, Comparison
from dnn.monitoring.results import Drift, Shift
from dnn_client.plots.canvas import BLUE, RED, figure, short

COLOURS = {BETTER: BLUE, WORSE: RED}
FEWEST_COLUMNS, MOST_COLUMNS = 1, 8


def plot_comparison(comparison: Comparison, path: Path) -> None:
    """Each version's loss, and its difference from the first with the confidence interval.

    Args:
        comparison: From `compare`.
        path: The image file to write.
    """
    loss, models = (
        comparison.metric.replace("_", " ") if "_" in comparison.metric else comparison.metric.upper(),
        list(map(short, comparison.models)),
    )
    title = f"{len(models)} versions on {counted(comparison.rows, 'row')}"
    with figure(path, title, 2, (5, 1.6 + 0.45 * len(models))) as (scores, differences):
        bars = scores.barh(range(len(models)), [each[comparison.metric] for each in comparison.scores], 0.6)
        scores.bar_label(bars, fmt="%.4g", padding=3)
        scores.margins(x=0.15)
        scores.set_yticks(range(len(models)), models)
        scores.set(xlabel=f"{loss} (lower is better)", ylim=(len(models) - 0.4, -0.6))
        for place, each in enumerate(comparison.differences, 1):
            colour = COLOURS.get(each.verdict, "grey")
            differences.errorbar(
                each.difference, place, xerr=each.upper - each.difference, fmt="o", capsize=4, color=colour
            )
        differences.axvline(0, color="black", linewidth=0.8)
        differences.set_yticks(range(1, len(models)), [each.verdict for each in comparison.differences])
        differences.set(xlabel=f"difference from {models[0]}, with its 95% interval", ylim=scores.get_ylim())
        differences.locator_params("x", nbins=5)


def plot_drift(drift: Drift, path: Path) -> None:
    """Histograms of the columns that drifted, or else of the first, and of the predictions.

    Args:
        drift: From `drift`.
        path: The image file to write.
    """
    if not drift.rows:
        raise InvalidInput("there are no rows, so there is nothing to draw")
    shown = [(each.name, each) for each in drift.columns[: min(MOST_COLUMNS, max(FEWEST_COLUMNS, len(drift.drifted)))]]
    answer = max(drift.answers, key=lambda each: each.distance)
    shown.append((f"answer: {answer.name}", answer))
    title = f"{drift.model or 'the model'}: {counted(drift.rows, 'row')} beside the training rows"
    with figure(path, title, len(shown), (4.8, 3.9), rows=-(-len(shown) // 3)) as axes:
        for panel, (name, shift) in zip(axes, shown, strict=True):
            _histograms(panel, name, shift)
        axes[0].legend(frameon=False)


def _histograms(panel: Any, name: str, shift: Shift) -> None:
    places = np.arange(len(shift.cells))
    panel.bar(places - 0.2, 100 * np.array(shift.before), 0.4, color="silver", label="in training")
    panel.bar(places + 0.2, 100 * np.array(shift.now), 0.4, color=RED if shift.changes else BLUE, label="now")
    panel.set_xticks(places, map(short, shift.cells), rotation=60, ha="right", rotation_mode="anchor", fontsize=7)
    lines = [short(name, 44), *textwrap.wrap("; ".join(shift.changes) or "has not moved", 50)]
    panel.set_title("\n".join(lines), fontsize=10)
    panel.set_ylabel("% of the rows")
