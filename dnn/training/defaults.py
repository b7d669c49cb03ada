"""The presets, and the one rule that picks settings from the data's size and kind."""

import math
from collections.abc import Callable, Container, Mapping
from dataclasses import dataclass
from typing import Any

from dnn._system.resources import usable_cpus
from dnn.data.dataset import Dataset
from dnn.encoding.encoder import widest
from dnn.nn.network import parameter_count
from dnn.recipe import Recipe
from dnn.training.learners import LEARNERS

FEWEST_ROWS_TO_SPLIT = 50  # with fewer, every row is needed and a score would be noise
GENTLE = 0.1  # of the learning rate, for a model that is continued
MOST_BINS, ALL_BINS = 48, 1000  # for one column, and shared among all


@dataclass(frozen=True, kw_only=True)
class Preset:
    defaults: Callable[[int], dict[str, Any]] = lambda rows: {}
    optimizer: str = Recipe.optimizer
    sides: Container[int] = ()  # a label and a square of this many pixels are an image, unasked
    unit_inputs: bool = False  # inputs stay within -1 and 1, and are not standardised


def preset_of(settings: Mapping[str, Any]) -> Preset:
    return PRESETS[settings.get("preset", Recipe.preset)]


def choose(data: Dataset, given: Mapping[str, Any], outputs: int, is_continued: bool) -> dict[str, Any]:
    """The given settings, then the optimizer's, the preset's and the data's, in that order of rank."""
    rows, preset, is_table = len(data), preset_of(given), bool(data.kinds)
    chosen = _for_table(data) if is_table else _for_tensor(data, bool(given.get("image")))
    if rows < FEWEST_ROWS_TO_SPLIT:
        chosen |= {"validation": 0.0, "members": 1, "dropout": 0.0, "sparsity": 0.0, "weight_decay": 0.01}
    optimizer = given.get("optimizer", preset.optimizer)
    chosen |= {**preset.defaults(rows), "optimizer": optimizer, **LEARNERS[optimizer].defaults(rows)}
    chosen |= {**(_for_continuing(rows, chosen) if is_continued else {}), **given}
    parameters = parameter_count([widest(data, chosen.get("bins", 0)), *chosen["hidden"], outputs], True)
    return {"threads": _threads(parameters * min(rows, chosen["batch_size"]), is_table)} | chosen


def _for_tensor(data: Dataset, image: bool) -> dict[str, Any]:
    batch_size = _batch_size(len(data), 128)
    return {
        "hidden": (256, 128),
        "batch_size": batch_size,
        "epochs": _between(20 if len(data) < 200_000 else 10, 3000 * batch_size / len(data), 300),
        "dropout": 0.1 if image else 0.0,
    }


def _for_table(data: Dataset) -> dict[str, Any]:
    rows, batch_size = len(data), _batch_size(len(data), 256)
    bins = min(MOST_BINS, rows // 16, ALL_BINS // data.features)
    return {
        "hidden": (128, 128),
        "members": 5,
        "validation": 0.2,  # with five members, five-fold cross-validation
        "bins": bins if bins >= 4 else 0,
        "batch_size": batch_size,
        "epochs": _between(10, (1500 + min(rows, 100_000) / 16) * batch_size / rows, 300),
        "weight_decay": 0.3,
        "dropout": 0.1,
        "sparsity": 0.12,
    }


def _for_continuing(rows: int, chosen: Mapping[str, Any]) -> dict[str, Any]:
    """Gently, and with validation rows on which the new weights must beat the old."""
    rate = chosen.get("learning_rate", Recipe.learning_rate)
    validation = chosen.get("validation") or Recipe.validation * (rows >= FEWEST_ROWS_TO_SPLIT)
    return {"learning_rate": rate * GENTLE, "validation": validation, "keep_best": True}


def _for_digits(rows: int) -> dict[str, Any]:
    return {
        "hidden": (512, 256),
        "prepare": "ink",
        "distortion": 1.0,
        "weight_decay": 0.01,
        "dropout": 0.0,
        "batch_size": _batch_size(rows, 128),
        "epochs": _between(10, min(700_000 + 20 * rows, 1000 * rows) / rows, 1000),
        # Distortion keeps the network from overfitting, so every row is worth more in training.
        "validation": 0.0 if rows < 10_000 else 0.02,
        "keep_best": False,
    }


def _batch_size(rows: int, largest: int) -> int:
    return _between(32, 2 ** round(math.log2(rows / 16)), largest)


def _threads(products_per_step: int, is_table: bool) -> int:
    """More BLAS threads pay only where each has a large share of every product."""
    return _between(1, products_per_step // (100_000_000 if is_table else 30_000_000), min(8, usable_cpus()))


def _between(low: int, value: float, high: int) -> int:
    return max(low, min(high, round(value)))


PRESETS = {
    "none": Preset(),
    "digits": Preset(defaults=_for_digits, sides=range(2, 2**31)),
    "classic": Preset(defaults=LEARNERS["classic"].defaults, optimizer="classic", sides=[28], unit_inputs=True),
}
