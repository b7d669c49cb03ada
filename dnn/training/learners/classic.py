"""The tutorials' update rule. It is not the true gradient: see docs/methods.md."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from dnn._system.arrays import Array
from dnn.config import TrainConfig
from dnn.errors import InvalidSetting
from dnn.nn.activations import sigmoid
from dnn.nn.sparse import Piece, SparseRows
from dnn.training.learners.learner import Learner

ROWS_AT_ONCE = 64  # whose changes to the first layer are gathered into one product


def classic_steps(
    layers: list[Array], x: Array, y: Array, batch_size: int, rates: Iterator[float], counts: Array | None = None
) -> float:
    """A step for each batch of x (rows, inputs) and y (rows, outputs). Returns the squared errors' sum.

    Layers are (inputs, outputs). `counts` are the rows' weights.
    The first is the large one, and changing it for each row would take most of the time. So it is
    changed once, at the end. Until then, (W + sum c x^T) x' = W x' + sum c (x . x') gives its outputs.
    """
    y = np.ascontiguousarray(y)
    has_missing = np.isnan(y).any()
    first = x @ layers[0]
    overlaps = x @ x[: (len(x) - 1) // batch_size * batch_size].T  # of each row with those before the last batch
    changes, errors = np.empty_like(first), np.empty_like(y)
    for start, rate in zip(range(0, len(x), batch_size), rates, strict=False):
        batch = slice(start, start + batch_size)
        a = first[batch] + overlaps[batch, :start].dot(changes[:start])
        sigmoid(a)
        below = []
        for weights in layers[1:]:
            below.append(a)
            a = a.dot(weights)
            sigmoid(a)
        error = np.subtract(y[batch], a, errors[batch])
        if has_missing:  # a target that a row lacks has no error
            np.nan_to_num(error, copy=False)
        error = error * (rate if counts is None else rate * counts[batch, None])
        for weights in reversed(layers[1:]):
            change = error * (a - a * a)
            # E(l-1) = W(l)^T E(l): from the weights before the step, and without the sigmoid's derivative.
            error, a = error.dot(weights.T), below.pop()
            weights += a.T.dot(change)
        np.multiply(error, a - a * a, changes[batch])
    layers[0] += x.T @ changes
    return float(np.vdot(errors, errors if counts is None else errors * counts[:, None]))


class Classic(Learner):
    UNUSED = ("momentum", "weight_decay", "dropout", "sparsity", "averaging", "calibrate", "bias")
    SIGMOID_OUTPUTS = True

    @staticmethod
    def defaults(rows: int) -> dict[str, Any]:
        return dict.fromkeys(Classic.UNUSED, 0) | {
            "hidden": (100,),
            "activation": "sigmoid",
            "members": 1,
            "bins": 0,
            "epochs": max(5, min(1000, round(5000 / rows))),
            "batch_size": 1,
            "learning_rate": 0.1,
            "schedule": "constant",
            "validation": 0.0,
            "keep_best": False,
        }

    @staticmethod
    def check(config: TrainConfig, parameters: int) -> None:
        if config.activation != "sigmoid":
            raise InvalidSetting("the classic rule is for sigmoid layers: leave the activation out, or use adam")

    def learn(self, x: Array, y: Array, sparse: SparseRows | None = None, weights: Array | None = None) -> float:
        config, rates = self.config, self.rates()
        total, rows = 0.0, max(1, ROWS_AT_ONCE // config.batch_size) * config.batch_size
        for start in range(0, len(x), rows):
            part = slice(start, start + rows)
            counts = None if weights is None else weights[part]
            if sparse:
                total += self._steps_with(sparse.piece(part), x[part], y.T[part], rates, counts)
            else:
                total += classic_steps(self.network.matrices, x[part], y.T[part], config.batch_size, rates, counts)
        self.steps += config.steps_in_epoch(len(x))
        return total / len(y)

    def _steps_with(self, piece: Piece, x: Array, y: Array, rates: Iterator[float], counts: Array | None) -> float:
        """On a first layer of the dense inputs, and of those sparse ones that the rows touch."""
        (dense, *others), table = self.network.matrices, self.network.table
        first = np.vstack([dense, table[piece.used]])
        total = classic_steps([first, *others], np.hstack([x, piece.matrix]), y, self.config.batch_size, rates, counts)
        dense[...], table[piece.used] = first[: len(dense)], first[len(dense) :]
        return total
