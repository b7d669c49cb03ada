"""The tutorials' update rule. It is not the true gradient: see docs/digits.md."""

from collections.abc import Iterator
from itertools import count

import numpy as np

from dnn.activations import sigmoid
from dnn.arrays import Array
from dnn.courtesy import give_way
from dnn.network import Network
from dnn.optimizers import SCHEDULES
from dnn.recipe import Recipe

ROWS_AT_ONCE = 64  # whose changes to the first layer are gathered into one product


def classic_steps(layers: list[Array], x: Array, y: Array, batch_size: int, rates: Iterator[float]) -> float:
    """A step for each batch of x (rows, inputs) and y (rows, outputs). Returns the squared errors' sum.

    The first layer is the large one, and changing it for each row would take most of the time. So it is
    changed once, at the end. Until then, (W + sum c x^T) x' = W x' + sum c (x . x') gives its outputs.
    """
    y = np.ascontiguousarray(y)
    first = x @ layers[0].T
    overlaps = x @ x[: (len(x) - 1) // batch_size * batch_size].T  # of each row with those before the last batch
    changes, errors = np.empty_like(first), np.empty_like(y)
    for start, rate in zip(range(0, len(x), batch_size), rates, strict=False):
        batch = slice(start, start + batch_size)
        a = first[batch] + overlaps[batch, :start].dot(changes[:start])
        sigmoid(a)
        below = []
        for weights in layers[1:]:
            below.append(a)
            a = a.dot(weights.T)
            sigmoid(a)
        error = np.subtract(y[batch], a, errors[batch]) * rate
        for weights in reversed(layers[1:]):
            change = error * (a - a * a)
            # E(l-1) = W(l)^T E(l): from the weights before the step, and without the sigmoid's slope.
            error, a = error.dot(weights), below.pop()
            weights += change.T.dot(a)
        np.multiply(error, a - a * a, changes[batch])
    layers[0] += changes.T @ x
    return float(np.vdot(errors, errors))


class Classic:
    def __init__(self, network: Network, recipe: Recipe, rows: int) -> None:
        self.network = network
        self.recipe = recipe
        self.total_steps = recipe.steps(rows)
        self.steps = np.zeros(1, np.int64)

    def learn(self, x: Array, y: Array) -> float:
        recipe, schedule = self.recipe, SCHEDULES[self.recipe.schedule]
        steps = count(int(self.steps[0]) + 1)
        rates = (recipe.learning_rate * schedule((step - 0.5) / self.total_steps) for step in steps)
        total, rows = 0.0, max(1, ROWS_AT_ONCE // recipe.batch_size) * recipe.batch_size
        for start in range(0, len(x), rows):
            part = slice(start, start + rows)
            total += classic_steps(self.network.layers, x[part], y.T[part], recipe.batch_size, rates)
            give_way()
        self.steps[0] = next(steps) - 1
        return total / len(y)

    def state(self) -> dict[str, Array]:
        return {"parameters": self.network.parameters, "steps": self.steps}
