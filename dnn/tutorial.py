"""The tutorials' class, under the tutorials' names, on the engine's classic rule."""

from collections.abc import Sequence
from itertools import repeat
from typing import Any

import numpy as np

from dnn._system.arrays import Array
from dnn.data.dataset import check_finite
from dnn.data.frames import to_tensor
from dnn.errors import InvalidInput, InvalidSetting, counted
from dnn.nn.losses import SigmoidSquaredError
from dnn.nn.network import Network
from dnn.recipe import Recipe, parse_settings
from dnn.training.learners.classic import classic_steps


class neuralNetwork:
    """Sigmoid layers with no biases. `weights` is a list of (outputs, inputs) matrices, free to change."""

    def __init__(
        self,
        inputnodes: int,
        hiddennodes: int | Sequence[int],
        outputnodes: int,
        learningrate: float,
        seed: int = Recipe.seed,
    ) -> None:
        settings = parse_settings({"hidden": hiddennodes, "learning_rate": learningrate, "seed": seed})
        if min(inputnodes, outputnodes) < 1:
            raise InvalidSetting("inputnodes and outputnodes must be at least 1")
        self.learningrate: float = settings["learning_rate"]
        network = Network([inputnodes, *settings["hidden"], outputnodes], "sigmoid", bias=False)
        self.weights: list[Array] = network.randomize(np.random.default_rng(seed)).weights

    def train(self, inputs_list: Any, targets_list: Any) -> None:
        """One step, on one row or on a batch of rows."""
        x = _rows(inputs_list, self.weights[0].shape[1], "input")
        y = _rows(targets_list, len(self.weights[-1]), "target")
        if len(x) != len(y):
            raise InvalidInput(f"there are {counted(len(x), 'row')} of inputs and {len(y):,} of targets")
        classic_steps([weights.T for weights in self.weights], x, y, max(1, len(x)), repeat(self.learningrate))

    def query(self, inputs_list: Any) -> Array:
        """Prints and returns the outputs: a column for each row of inputs, as in the tutorials."""
        a = _rows(inputs_list, self.weights[0].shape[1], "input").T
        for weights in self.weights:
            a = SigmoidSquaredError().outputs(weights @ a)
        print(a)
        return a


def _rows(values: Any, width: int, noun: str) -> Array:
    rows = to_tensor(values)
    if rows is None or (rows := np.atleast_2d(rows)).shape[1:] != (width,):
        found = "no array of numbers" if rows is None else f"shape {rows.shape}"
        raise InvalidInput(f"the network takes rows of {counted(width, noun)}, got {found}")
    check_finite(rows)
    return rows.astype(np.float32)
