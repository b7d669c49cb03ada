"""The presets, and the one rule that picks settings from the data's size and kind."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from dnn.cpus import usable_cpus
from dnn.dataset import Dataset
from dnn.network import parameter_count
from dnn.schema.columns import TableEncoder

FEWEST_ROWS_TO_SPLIT = 50  # with fewer, every row is needed and a score would be noise
MOST_BINS, ALL_BINS = 48, 1000  # for one column, and shared among all

CLASSIC = {
    "optimizer": "classic",
    "hidden": (100,),
    "activation": "sigmoid",
    "bias": False,
    "learning_rate": 0.1,
    "batch_size": 1,
    "schedule": "constant",
    "momentum": 0.0,
    "weight_decay": 0.0,
    "dropout": 0.0,
    "sparsity": 0.0,
    "validation": 0.0,
    "keep_best": False,
    "members": 1,
    "bins": 0,
}
SWARM: dict[str, Any] = {
    "hidden": (8,),
    "activation": "tanh",
    "epochs": 300,
    "members": 1,
    "bins": 0,
    "dropout": 0.0,
    "sparsity": 0.0,
    "distortion": 0.0,
}
SGD: dict[str, Any] = {"learning_rate": 0.05, "weight_decay": 0.001, "sparsity": 0.0}


def choose(data: Dataset, given: Mapping[str, Any], outputs: int) -> dict[str, Any]:
    """The given settings, then the optimizer's, the preset's and the data's, in that order of rank."""
    rows, preset = len(data), given.get("preset")
    is_table = not isinstance(data.inputs, np.ndarray)
    chosen = _for_table(data) if is_table else _for_tensor(data, bool(given.get("image")))
    if rows < FEWEST_ROWS_TO_SPLIT:
        chosen |= {"validation": 0.0, "members": 1, "dropout": 0.0, "sparsity": 0.0, "weight_decay": 0.01}
    optimizer = given.get("optimizer", "classic" if preset == "classic" else "adam")
    if preset == "digits":
        chosen |= _for_digits(rows)
    if "classic" in (preset, optimizer):
        chosen |= CLASSIC | {"epochs": _between(5, 5000 / rows, 1000)}
    if preset == "classic" and optimizer == "adam":
        chosen["learning_rate"] = 0.003
    chosen |= {"pso": SWARM, "sgd": SGD}.get(optimizer, {})
    chosen |= given

    width = data.features if isinstance(data.inputs, np.ndarray) else TableEncoder.widest(data.inputs, chosen["bins"])
    parameters = parameter_count([width, *chosen["hidden"], outputs], True)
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
