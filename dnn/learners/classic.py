"""The tutorials' update rule. It is not the true gradient: see docs/digits.md."""

import numpy as np

from dnn.activations import sigmoid
from dnn.arrays import Array
from dnn.network import Network
from dnn.optimizers import SCHEDULES
from dnn.recipe import Recipe


def classic_step(layers: list[Array], x: Array, y: Array, rate: float) -> float:
    """One step on x (inputs, rows) and y (outputs, rows). Returns the summed squared error before it."""
    activations = [x]
    for weights in layers:
        activations.append(weights @ activations[-1])
        sigmoid(activations[-1])
    error = y - activations[-1]
    squared_error = float(np.vdot(error, error))
    for index in reversed(range(len(layers))):
        a = activations[index + 1]
        change = rate * error * a * (1 - a)
        if index:
            # E(l-1) = W(l)^T E(l): from the weights before the step, and without the sigmoid's slope.
            error = layers[index].T @ error
        layers[index] += np.dot(change, activations[index].T)
    return squared_error


class Classic:
    def __init__(self, network: Network, recipe: Recipe, rows: int) -> None:
        self.network = network
        self.recipe = recipe
        self.total_steps = recipe.steps(rows)
        self.steps = np.zeros(1, np.int64)

    def learn(self, x: Array, y: Array) -> float:
        recipe, schedule = self.recipe, SCHEDULES[self.recipe.schedule]
        total, step = 0.0, int(self.steps[0])
        for start in range(0, len(x), recipe.batch_size):
            batch = slice(start, start + recipe.batch_size)
            step += 1
            rate = recipe.learning_rate * schedule((step - 0.5) / self.total_steps)
            total += classic_step(self.network.layers, x[batch].T, y[:, batch], rate)
        self.steps[0] = step
        return total / len(y)

    def state(self) -> dict[str, Array]:
        return {"parameters": self.network.parameters, "steps": self.steps}
