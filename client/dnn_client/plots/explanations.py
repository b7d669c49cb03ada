"""Pictures of what matters to a model, and of why it gave an answer."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from dnn._system.arrays import Array
from dnn.data.table import Inputs
from dnn.errors import InvalidInput
from dnn.explain.results import Effect, Importance
from dnn.prediction import Explanation, Prediction
from dnn.schema import REGIONS, REGRESSION, Schema
from dnn_client.plots.canvas import BLUE, RED, figure, short, tick

MOST_BARS, MOST_EXPLAINED = 12, 6


class Explained(NamedTuple):
    explanation: Explanation
    row: Array | dict[str, str]


def explained(prediction: Prediction, inputs: Inputs) -> list[Explained]:
    """The first few."""
    found = []
    for row, own in enumerate((prediction.row_explanations or [])[:MOST_EXPLAINED]):
        cells = (
            inputs[row]
            if isinstance(inputs, np.ndarray)
            else {name: column.take(slice(row, row + 1)).texts()[0] for name, column in inputs.items()}
        )
        found += [Explained(explanation, cells) for explanation in own]
    return found


def plot_importance(found: Importance, schema: Schema, path: Path) -> None:
    """The columns by permutation importance, with partial dependence for the top few.

    Args:
        found: From `explain`.
        schema: From `get_model`.
        path: The image file to write.
    """
    title, label = f"{schema.reference}: what matters", "rise of the loss when shuffled"
    if image := schema.image:
        rises = np.reshape([found.importance[name] for name in schema.input_names], (*image.shape, -1)).sum(axis=2)
        with figure(path, title, 1, (5.6, 4.8)) as (panel,):
            panel.figure.colorbar(panel.imshow(rises, cmap="Reds", vmin=0), label=label)
            panel.set_axis_off()
        return
    panels = 1 + len(found.effects)
    with figure(path, title, panels, (4.3, 3.6), rows=1 + (panels > 3)) as (bars, *others):
        names = list(found.importance)[:MOST_BARS]
        rises, errors = ([each[name] for name in names] for each in (found.importance, found.standard_errors))
        bars.barh(range(len(names)), rises, xerr=errors, error_kw={"linewidth": 0.8})
        bars.set_yticks(range(len(names)), map(short, names))
        bars.set(xlabel=label, ylim=(len(names) - 0.4, -0.6))
        bars.locator_params("x", nbins=4)
        for panel, effect in zip(others, found.effects, strict=True):
            _effect(panel, effect, schema)
            if panel is not others[0]:
                panel.sharey(others[0])
        for panel in others[:1]:
            answers = [answer for effect in found.effects for line in effect.answers.values() for answer in line]
            margin = 0.05 * np.ptp(answers) or 1
            panel.set_ylim(min(answers) - margin, max(answers) + margin)


def plot_explanations(answers: Sequence[Explained], schema: Schema, path: Path) -> None:
    if not answers:
        raise InvalidInput("there are no rows, so there is nothing to draw")
    title, size = f"{schema.reference}: red raises the answer, blue lowers it", (3.8, 3.8) if schema.image else (5.4, 4)
    with figure(path, title, len(answers), size, rows=1 + (len(answers) > 3)) as axes:
        for panel, (explanation, row) in zip(axes, answers, strict=True):
            answer = explanation.baseline + sum(explanation.contributions.values())
            write = "{:.4g}".format if schema.task == REGRESSION else "{:.1%}".format
            panel.set_title(f"{short(explanation.of)}: {write(answer)}, from {write(explanation.baseline)}")
            if schema.image and schema.encoder:
                _occlusion_map(panel, explanation, np.reshape(row, schema.image.array_shape) / schema.image.white)  # type: ignore[arg-type]
            elif schema.image:
                _heat(panel, explanation, np.reshape(row, (*schema.image.shape, -1)).mean(axis=2))  # type: ignore[arg-type]
            else:
                cells = row if isinstance(row, dict) else dict(zip(schema.input_names, map(str, row), strict=True))
                _bars(panel, explanation, cells)


def _effect(panel: Any, effect: Effect, schema: Schema) -> None:
    is_date = schema.columns.get(effect.column) == "date"
    places = np.array(effect.positions or range(len(effect.values))).astype("datetime64[s]" if is_date else float)
    for name, answers in effect.answers.items():
        panel.plot(
            places, answers, marker="o", markersize=4, linestyle="-" if effect.positions else "", label=short(name)
        )
    if not effect.positions:
        panel.set_xticks(places, [short(value) or "(empty)" for value in effect.values])
    elif not is_date and 1e4 <= np.abs(places).max() < 100 * np.ptp(places):
        panel.xaxis.set_major_formatter(tick)
    if is_date or not effect.positions:
        for text in panel.get_xticklabels():
            text.set(rotation=35, ha="right", rotation_mode="anchor")
    lone = "" if len(effect.answers) > 1 else short(next(iter(effect.answers)))
    what = f"probability of {lone}" if lone else "probability"
    if schema.task == REGRESSION:
        what = f"mean {lone or 'answer'}"
    panel.set(xlabel=short(effect.column), ylabel=what)
    panel.grid(alpha=0.3)
    if not lone:
        panel.legend(panel.lines, map(short, effect.answers), frameon=False, fontsize=8)


def _heat(panel: Any, explanation: Explanation, pixels: Array) -> None:
    shares = np.reshape(list(explanation.contributions.values()), (*pixels.shape, -1)).sum(axis=2)
    most = np.quantile(np.abs(shares), 0.995) or 1
    panel.imshow(shares, cmap="RdBu_r", vmin=-most, vmax=most, interpolation="nearest")
    if np.ptp(pixels) and min(pixels.shape) > 1:
        panel.contour(pixels, [(pixels.min() + pixels.max()) / 2], colors="black", linewidths=0.8)
    panel.set(xticks=[], yticks=[], frame_on=False)


def _occlusion_map(panel: Any, explanation: Explanation, picture: Array) -> None:
    """Over the picture in grey, so that its own colours are not taken for the map's."""
    shares = np.reshape(list(explanation.contributions.values()), (REGIONS, REGIONS))
    height, width = picture.shape[:2]
    extent, most = (0, width, height, 0), np.abs(shares).max() or 1
    panel.imshow(picture.reshape(height, width, -1).mean(axis=2), cmap="gray", vmin=0, vmax=1, extent=extent)
    panel.imshow(shares, cmap="bwr", vmin=-most, vmax=most, alpha=0.45, interpolation="bicubic", extent=extent)
    panel.set_axis_off()


def _bars(panel: Any, explanation: Explanation, cells: dict[str, str]) -> None:
    shares = []
    for name, share in explanation.contributions.items():
        words = [(f'{short(name)}: "{short(word)}"', own) for word, own in explanation.words.get(name, {}).items()]
        shares += words or [(f"{short(name)} = {short(cells[name]) or '(empty)'}", share)]
    shares.sort(key=lambda pair: -abs(pair[1]))
    if len(rest := shares[MOST_BARS - 1 :]) > 1:
        shares[MOST_BARS - 1 :] = [(f"{len(rest):,} others", sum(share for _, share in rest))]
    labels, values = zip(*shares, strict=True)
    panel.barh(range(len(values)), values, color=[RED if value > 0 else BLUE for value in values])
    panel.set_yticks(range(len(values)), labels, fontsize=8)
    panel.axvline(0, color="black", linewidth=0.8)
    panel.locator_params("x", nbins=5)
    panel.invert_yaxis()
