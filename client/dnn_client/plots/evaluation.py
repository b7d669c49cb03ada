"""Pictures of how good a model is."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from dnn.evaluation.curves import Counts, Curve
from dnn.evaluation.metrics import Evaluation
from dnn.schema import CLASSIFICATION
from dnn_client.plots.canvas import figure, short, tick

MOST_CLASSES, MOST_PANELS, MOST_POINTS = 30, 6, 5000
CALIBRATION_BINS, ROWS_IN_BIN = 10, 30
MISTAKES_IN_ROW = 6
GUIDE = {"color": "grey", "linewidth": 1, "linestyle": "--"}


def plot_evaluation(evaluation: Evaluation, title: str, path: Path) -> None:
    """The confusion matrix, with curves for two classes; or predicted against actual.

    Args:
        evaluation: From `evaluate`.
        title: Its heading.
        path: The image file to write.
    """
    prediction = evaluation.prediction
    if evaluation.task == CLASSIFICATION:
        counts, labels = evaluation.confusion(), prediction.class_names
        shown = np.sort(np.argsort(-counts.sum(axis=1), kind="stable")[:MOST_CLASSES])
        title += f": accuracy {evaluation.metrics['accuracy']:.2%}"
        if len(labels) > MOST_CLASSES:
            title += f" (the {MOST_CLASSES} commonest classes)"
        if evaluation.positive:
            with figure(path, title, 4, (4.4, 4.1), rows=2) as (panel, *others):
                _confusion(panel, counts, labels)
                _two_classes(others, evaluation)
            return
        side = max(5, 2 + 0.42 * len(shown))
        with figure(path, title, 1, (side, side)) as (panel,):
            _confusion(panel, counts[np.ix_(shown, shown)], [labels[index] for index in shown])
        return
    names = prediction.targets[:MOST_PANELS]
    if len(prediction.targets) > MOST_PANELS:
        title += f" (the first {MOST_PANELS} targets)"
    with figure(path, title, len(names), (4.6, 4.6)) as axes:
        for index, (panel, name) in enumerate(zip(axes, names, strict=True)):
            is_known = ~np.isnan(evaluation.truth[:, index])
            actual, predicted = evaluation.truth[is_known, index], prediction.outputs[is_known, index]
            panel.set_title(short(name))
            if prediction.choices is not None:
                pairs = 2 * actual.astype(int) + prediction.choices[:, index]
                _confusion(panel, np.bincount(pairs, evaluation.weights, 4).reshape(2, 2), ["0", "1"])
                continue
            every = -(-len(actual) // MOST_POINTS)
            panel.scatter(actual[::every], predicted[::every], s=10, alpha=0.5, linewidths=0)
            ends = [min(actual.min(), predicted.min()), max(actual.max(), predicted.max())]
            panel.plot(ends, ends, color="grey", linewidth=1)
            panel.set(xlabel="actual", ylabel="predicted")
            panel.locator_params(nbins=6 if len(tick(max(map(abs, ends)), 0)) < 6 else 4)
            if 1e4 <= max(map(abs, ends)) < 100 * (ends[1] - ends[0]):
                panel.xaxis.set_major_formatter(tick)
                panel.yaxis.set_major_formatter(tick)


def plot_mistakes(evaluation: Evaluation, title: str, path: Path) -> None:
    """The pictures whose true class got the least probability.

    Args:
        evaluation: From `evaluate`, of an image model.
        title: Its heading.
        path: The image file to write.
    """
    mistakes = evaluation.mistakes
    title += f": the {len(mistakes)} worst mistakes" if mistakes else " made no mistakes"
    rows = max(1, -(-len(mistakes) // MISTAKES_IN_ROW))
    with figure(path, title, rows * MISTAKES_IN_ROW, (1.6, 2), rows) as axes:
        for panel in axes:
            panel.set_axis_off()
        for panel, mistake in zip(axes, mistakes, strict=False):
            panel.imshow(mistake.pixels.clip(0, 1), cmap="gray", vmin=0, vmax=1, interpolation="nearest")
            panel.set_title(f"is {short(mistake.actual)}\nread as {short(mistake.predicted)}", fontsize=9)


def _two_classes(axes: Sequence[Any], evaluation: Evaluation) -> None:
    prediction, weights, (roc, trade, calibration) = evaluation.prediction, evaluation.weights, axes
    positive, name = prediction.class_names.index(evaluation.positive), short(evaluation.positive)
    chances, is_positive = prediction.outputs[:, positive], evaluation.truth == positive
    curve = Curve.of(chances, is_positive, weights)
    chosen = Counts.of_decisions(np.asarray(prediction.choices == positive), is_positive.astype(float), weights)
    mark = {"color": "C3", "zorder": 3, "clip_on": False, "label": f"threshold {[*evaluation.thresholds, 0.5][0]:.3g}"}
    roc.plot(np.r_[0, curve.false_positive_rate], np.r_[0, curve.recall])
    roc.plot([0, 1], [0, 1], **GUIDE)
    roc.scatter(chosen.false_positive_rate, chosen.recall, **mark)
    roc.set(title=f"ROC: AUC {curve.auc:.3f}", xlabel="false positive rate", ylabel=f"recall of {name}")
    trade.step(curve.recall, curve.precision, where="pre")
    trade.axhline(curve.positives / curve.total, **GUIDE)
    trade.scatter(chosen.recall, chosen.precision, **mark)
    trade.set(title=f"Average precision {curve.average_precision:.3f}", xlabel=f"recall of {name}", ylabel="precision")
    for panel in (roc, trade):
        panel.set(xlim=(-0.01, 1.01), ylim=(-0.01, 1.01))
        panel.legend(frameon=False)
    parts = np.array_split(np.argsort(chances), max(1, min(CALIBRATION_BINS, len(chances) // ROWS_IN_BIN)))
    claimed, seen = np.array([np.average([chances[p], is_positive[p]], 1, weights[p]) for p in parts]).T
    errors = 2 * np.sqrt(claimed * (1 - claimed) / list(map(len, parts)))
    calibration.errorbar(claimed, seen, errors, marker="o", markersize=4, elinewidth=0.7)
    calibration.plot(ends := [0, max(claimed.max(), seen.max())], ends, **GUIDE)
    calibration.set(title="Calibration", xlabel=f"probability of {name}", ylabel="share of such rows that are")
    for panel in axes:
        panel.grid(alpha=0.3)


def _confusion(panel: Any, counts: Any, labels: list[str]) -> None:
    shares = counts / np.maximum(1e-300, counts.sum(axis=1, keepdims=True))
    panel.imshow(np.sqrt(shares), cmap="Blues", vmin=0, vmax=1)  # the root keeps rare mistakes visible
    labels = [short(label) for label in labels]
    slant = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"} if max(map(len, labels)) > 4 else {}
    panel.set_xticks(range(len(labels)), labels, **slant)
    panel.set_yticks(range(len(labels)), labels)
    panel.set(xlabel="predicted", ylabel="actual")
    for row, column in np.argwhere(counts):
        colour = "white" if shares[row, column] > 0.35 else "black"
        text = format(counts[row, column], ".0f" if counts[row, column] >= 100 else ".3g")
        panel.text(column, row, text, ha="center", va="center", color=colour, fontsize=9)
