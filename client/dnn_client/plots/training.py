"""The loss curves, and what a first layer has learned."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from dnn._system.arrays import Array
from dnn._system.lazy import extra
from dnn.schema import Schema
from dnn.training.progress import Epoch
from dnn_client.plots.canvas import figure, tick

MOST_UNITS = 100


def plot_epochs(epochs: Sequence[Epoch], title: str, path: Path, kept: int | None = None) -> None:
    """The loss curves and, with validation rows, the score beside them.

    Args:
        epochs: From `Job.epochs_so_far`.
        title: Its heading.
        path: The image file to write.
        kept: The epoch whose weights the model has.
    """
    numbers, last = [epoch.number for epoch in epochs], epochs[-1]
    score = "validation_accuracy" if last.validation_accuracy is not None else "validation_rmse"
    validated, marker = last.validation_loss is not None, "o" if len(epochs) <= 30 else ""
    ticker = extra("matplotlib.ticker", "plot", "drawing")
    with figure(path, title, 1 + validated, (5.2, 3.8)) as axes:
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
            panel.xaxis.set_major_formatter(tick)
            panel.grid(alpha=0.3)
        axes[0].legend(frameon=False)


def plot_first_layer(weights: Array, schema: Schema, path: Path) -> None:
    """What each of the first layer's units looks for, strongest first.

    Args:
        weights: The first layer's, (units, inputs).
        schema: Of an image model, from `get_model`.
        path: The image file to write.
    """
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
    with figure(path, f"{schema.reference}: the first layer, {which} units", 1, (7, 7.2)) as (panel,):
        panel.imshow(sheet, interpolation="nearest")
        panel.set(xticks=[], yticks=[], frame_on=False)
        panel.set_xlabel(
            "grey is no weight" if schema.image.channels > 1 else "red weights are positive, blue negative"
        )
