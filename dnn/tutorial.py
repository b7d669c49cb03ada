"""The tutorials' class, under the tutorials' names, on the engine's classic rule."""

import time
from collections.abc import Sequence
from itertools import repeat
from pathlib import Path
from typing import Any, Self

import numpy as np

from dnn._system.arrays import Array
from dnn.config import TrainConfig, parse_settings
from dnn.data.dataset import check_finite
from dnn.data.frames import to_tensor
from dnn.data.words import unnamed_targets
from dnn.encoding.encoder import Encoder
from dnn.encoding.targets import HIGHEST, LOWEST, RegressionTarget, Scaling
from dnn.encoding.tensors import Tensors
from dnn.errors import InvalidInput, InvalidSetting, counted
from dnn.formats import model_file
from dnn.model import Model, Origin
from dnn.nn.losses import SigmoidSquaredError
from dnn.nn.network import Network
from dnn.schema import REGRESSION, Schema
from dnn.training.learners.classic import Classic, classic_steps


class neuralNetwork:
    """Sigmoid layers with no biases. `weights` is a list of (outputs, inputs) matrices, free to change.

    Args:
        inputnodes: The number of inputs.
        hiddennodes: The width of the hidden layer, or of each of several.
        outputnodes: The number of outputs.
        learningrate: The step size.
        seed: Of the initial weights.
    """

    def __init__(
        self,
        inputnodes: int,
        hiddennodes: int | Sequence[int],
        outputnodes: int,
        learningrate: float,
        seed: int = TrainConfig.seed,
    ) -> None:
        settings = parse_settings({"hidden": hiddennodes, "learning_rate": learningrate, "seed": seed})
        if min(inputnodes, outputnodes) < 1:
            raise InvalidSetting("inputnodes and outputnodes must be at least 1")
        self.learningrate: float = settings["learning_rate"]
        network = Network([inputnodes, *settings["hidden"], outputnodes], "sigmoid", bias=False)
        self.weights: list[Array] = network.randomize(np.random.default_rng(seed)).weights

    def train(self, inputs_list: Any, targets_list: Any) -> None:
        """Takes one step of the classic update rule.

        Args:
            inputs_list: One row, or a batch of rows.
            targets_list: The outputs that they should give.
        """
        x = _rows(inputs_list, self.weights[0].shape[1], "input")
        y = _rows(targets_list, len(self.weights[-1]), "target")
        if len(x) != len(y):
            raise InvalidInput(f"there are {counted(len(x), 'row')} of inputs and {len(y):,} of targets")
        classic_steps([weights.T for weights in self.weights], x, y, max(1, len(x)), repeat(self.learningrate))

    def query(self, inputs_list: Any) -> Array:
        """Prints and returns the outputs: a column for each row of inputs, as in the tutorials.

        Args:
            inputs_list: One row, or a batch of rows.
        """
        a = _rows(inputs_list, self.weights[0].shape[1], "input").T
        for weights in self.weights:
            a = SigmoidSquaredError().outputs(weights @ a)
        print(a)
        return a

    def backquery(self, outputs: Any) -> Array:
        """Runs the network backwards, to the inputs that it takes these outputs to look like. A column for each row.

        Each layer undoes its sigmoid, applies its weights transposed, and is stretched to lie from 0.01 to 0.99.

        Args:
            outputs: One row of values from 0 to 1, or a batch of rows.
        """
        a = _rows(outputs, len(self.weights[-1]), "output").T
        if not (0 <= a.min() <= a.max() <= 1):
            raise InvalidInput("the network's outputs lie from 0 to 1")
        a = np.where(a == 0, LOWEST, np.where(a == 1, HIGHEST, a))
        for weights in reversed(self.weights):
            a = weights.T @ np.log(a / (1 - a))
            spread = np.ptp(a, axis=0)
            shares = np.divide(a - a.min(axis=0), spread, out=np.full_like(a, 0.5), where=spread > 0)
            a = LOWEST + (HIGHEST - LOWEST) * shares
        return a

    def save(self, path: str | Path) -> None:
        """Writes a model file, which `neuralNetwork.load`, `dnn.load` and a server all take.

        Args:
            path: The file to write or replace.
        """
        *hidden, outputs = (len(weights) for weights in self.weights)
        inputs, classic = self.weights[0].shape[1], Classic.defaults(1)
        schema = Schema(task=REGRESSION, features=inputs, targets=unnamed_targets(outputs))
        config: dict[str, Any] = classic | {
            "task": REGRESSION,
            "optimizer": "classic",
            "hidden": hidden,
            "learning_rate": self.learningrate,
        }
        network = Network([inputs, *hidden, outputs], "sigmoid", bias=False)
        for own, weights in zip(network.weights, self.weights, strict=True):
            own[...] = weights
        if not np.isfinite(network.parameters).all():
            raise InvalidInput("the weights are not all finite, so they cannot be saved")
        Model(
            encoder=Encoder(schema, [Tensors(inputs, np.zeros(1), np.ones(1))]),
            target=RegressionTarget(schema, Scaling(True, [0.0] * outputs, [1.0] * outputs)),
            ensemble=network.with_parameters(network.parameters[None]),
            config=TrainConfig(**config),
            origin=Origin(created=time.time()),
        ).save(path)

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Reads a network. Its inputs are those of its first layer.

        Args:
            path: A file from `save`, or a model of the classic preset.
        """
        model = model_file.load(path)
        if model.config.optimizer != "classic" or len(model.networks) > 1:
            raise InvalidInput(f"{path} is not one classic network: open it with dnn.load")
        sizes = model.ensemble.sizes
        network = cls(sizes[0], sizes[1:-1], sizes[-1], model.config.learning_rate)
        network.weights = [np.array(weights) for weights in model.weights.values()]
        return network


def _rows(values: Any, width: int, noun: str) -> Array:
    rows = to_tensor(values)
    if rows is None or (rows := np.atleast_2d(rows)).shape[1:] != (width,):
        found = "no array of numbers" if rows is None else f"shape {rows.shape}"
        raise InvalidInput(f"the network takes rows of {counted(width, noun)}, got {found}")
    check_finite(rows)
    return rows.astype(np.float32)
