"""Pictures of training and of accuracy. They need the `plot` extra."""

import math
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from dnn._system.arrays import Array
from dnn._system.files import replacing
from dnn._system.lazy import extra
from dnn.errors import InvalidSetting
from dnn.evaluation import Evaluation
from dnn.schema import CLASSIFICATION, Schema
from dnn.training.progress import Epoch

FORMATS = (".png", ".svg", ".pdf", ".jpg", ".jpeg")
MOST_CLASSES, MOST_PANELS, MOST_POINTS, MOST_UNITS = 30, 6, 5000, 100
# Labels are users' text: "$5 to $10" is not a formula.
STYLE = {"text.parse_math": False, "axes.spines.top": False, "axes.spines.right": False, "figure.dpi": 120}


def check_plot(path: Path) -> None:
    """For before the work whose result is to be drawn."""
    extra("matplotlib", "plot", "drawing")
    if path.suffix.lower() not in FORMATS:
        raise InvalidSetting(f"cannot draw {path}: its name must end in one of {', '.join(FORMATS)}")
    if not path.parent.is_dir():
        raise InvalidSetting(f"cannot draw {path}: there is no folder {path.parent}")


def plot_epochs(epochs: Sequence[Epoch], title: str, path: Path, kept: int | None = None) -> None:
    """The loss curves and, with validation rows, the score beside them. `kept` is the epoch that the model has."""
    numbers, last = [epoch.number for epoch in epochs], epochs[-1]
    score = "validation_accuracy" if last.validation_accuracy is not None else "validation_rmse"
    validated, marker = last.validation_loss is not None, "o" if len(epochs) <= 30 else ""
    ticker = extra("matplotlib.ticker", "plot", "drawing")
    with _figure(path, title, 1 + validated, (5.2, 3.8)) as axes:
        curves = {"training": [epoch.loss for epoch in epochs]}
        if validated:
            curves["validation"] = [epoch.validation_loss or 0 for epoch in epochs]
            axes[1].plot(numbers, [getattr(epoch, score) for epoch in epochs], color="C1", marker=marker, markersize=3)
            axes[1].set_ylabel(score.replace("_", " ").replace("rmse", "RMSE"))
        for label, losses in curves.items():
            axes[0].plot(numbers, losses, label=label, marker=marker, markersize=3)
        if 0 < 30 * min(curves["training"]) < max(curves["training"]):
            axes[0].set_yscale("log")
            if max(curves["training"]) < 1000 * min(curves["training"]):
                axes[0].yaxis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5)))
            axes[0].yaxis.set_major_formatter("{x:g}")
            axes[0].yaxis.set_minor_formatter(ticker.NullFormatter())
        axes[0].set_ylabel("loss")
        for panel in axes:
            if kept is not None:
                panel.axvline(kept, color="grey", linestyle="--", linewidth=1, label=f"kept: epoch {kept:,}")
            panel.set_xlabel("epoch")
            panel.xaxis.set_major_locator(ticker.MaxNLocator(5, steps=[1, 2, 5, 10], integer=True, min_n_ticks=1))
            panel.xaxis.set_major_formatter(_tick)
            panel.grid(alpha=0.3)
        axes[0].legend(frameon=False)


def plot_evaluation(evaluation: Evaluation, title: str, path: Path) -> None:
    """The confusion matrix, or predicted against actual."""
    prediction = evaluation.prediction
    if evaluation.task == CLASSIFICATION:
        counts, labels = evaluation.confusion(), prediction.class_names
        shown = np.sort(np.argsort(-counts.sum(axis=1), kind="stable")[:MOST_CLASSES])
        title += f": accuracy {evaluation.metrics['accuracy']:.2%}"
        title += f" (the {MOST_CLASSES} commonest classes)" * (len(labels) > MOST_CLASSES)
        side = max(5, 2 + 0.42 * len(shown))
        with _figure(path, title, 1, (side, side)) as (panel,):
            _confusion(panel, counts[np.ix_(shown, shown)], [labels[index] for index in shown])
        return
    names = prediction.targets[:MOST_PANELS]
    title += f" (the first {MOST_PANELS} targets)" * (len(prediction.targets) > MOST_PANELS)
    with _figure(path, title, len(names), (4.6, 4.6)) as axes:
        for index, (panel, name) in enumerate(zip(axes, names, strict=True)):
            actual, predicted = evaluation.truth[:, index], prediction.outputs[:, index]
            panel.set_title(_short(name))
            if prediction.choices is not None:
                pairs = 2 * actual.astype(int) + prediction.choices[:, index]
                _confusion(panel, np.bincount(pairs, minlength=4).reshape(2, 2), ["0", "1"])
                continue
            every = -(-len(actual) // MOST_POINTS)
            panel.scatter(actual[::every], predicted[::every], s=10, alpha=0.5, linewidths=0)
            ends = [min(actual.min(), predicted.min()), max(actual.max(), predicted.max())]
            panel.plot(ends, ends, color="grey", linewidth=1)
            panel.set(xlabel="actual", ylabel="predicted")
            panel.locator_params(nbins=6 if len(_tick(max(map(abs, ends)), 0)) < 6 else 4)
            if 1e4 <= max(map(abs, ends)) < 100 * (ends[1] - ends[0]):
                panel.xaxis.set_major_formatter(_tick)
                panel.yaxis.set_major_formatter(_tick)


def plot_first_layer(weights: Array, schema: Schema, path: Path) -> None:
    """What each of the first layer's units looks for, strongest first."""
    assert schema.image
    order = np.argsort(-np.linalg.norm(weights, axis=1), kind="stable")[:MOST_UNITS]
    side = math.ceil(len(order) ** 0.5)
    height, width = schema.image.shape
    sheet = np.ones((-(-len(order) // side) * (height + 1) - 1, side * (width + 1) - 1, 3))
    colours = extra("matplotlib", "plot", "drawing").colormaps["RdBu_r"]
    for place, unit in enumerate(weights[order]):
        levels = (0.5 + unit / (2 * np.abs(unit).max() or 1)).reshape(schema.image.array_shape)
        top, left = place // side * (height + 1), place % side * (width + 1)
        sheet[top : top + height, left : left + width] = levels if levels.ndim == 3 else colours(levels)[..., :3]
    which = f"the {len(order)} strongest of {len(weights):,}" if len(order) < len(weights) else str(len(order))
    with _figure(path, f"{schema.reference}: the first layer, {which} units", 1, (7, 7.2)) as (panel,):
        panel.imshow(sheet, interpolation="nearest")
        panel.set(xticks=[], yticks=[], frame_on=False)
        panel.set_xlabel(
            "grey is no weight" if schema.image.channels > 1 else "red weights are positive, blue negative"
        )


def _tick(value: float, _: int) -> str:
    """250k for 250000, which would run into its neighbours."""
    power = min(4, int(math.log10(abs(value))) // 3) if abs(value) >= 1e4 else 0
    return f"{value / 1000**power:.5g}{' kMGT'[power].strip()}"


def _confusion(panel: Any, counts: Any, labels: list[str]) -> None:
    shares = counts / np.maximum(1, counts.sum(axis=1, keepdims=True))
    panel.imshow(np.sqrt(shares), cmap="Blues", vmin=0, vmax=1)  # the root keeps rare mistakes visible
    labels = [_short(label) for label in labels]
    slant = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"} if max(map(len, labels)) > 4 else {}
    panel.set_xticks(range(len(labels)), labels, **slant)
    panel.set_yticks(range(len(labels)), labels)
    panel.set(xlabel="predicted", ylabel="actual")
    for row, column in np.argwhere(counts):
        colour = "white" if shares[row, column] > 0.35 else "black"
        panel.text(column, row, counts[row, column], ha="center", va="center", color=colour, fontsize=9)


def _short(text: str) -> str:
    text = "".join(letter if letter.isprintable() else " " for letter in text)
    return text if len(text) <= 24 else text[:23] + "\N{HORIZONTAL ELLIPSIS}"


@contextmanager
def _figure(path: Path, title: str, panels: int, size: tuple[float, float]) -> Iterator[Any]:
    check_plot(path)
    with extra("matplotlib", "plot", "drawing").rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # a letter that the font lacks is drawn as a box
        figure = extra("matplotlib.figure", "plot", "drawing").Figure((size[0] * panels, size[1]), layout="constrained")
        figure.suptitle(title)
        yield figure.subplots(1, panels, squeeze=False)[0]
        with replacing(path) as file:
            figure.savefig(file, format=path.suffix[1:].lower())
