"""Mini-batch descent along the true gradient."""

import numpy as np

from dnn.arrays import Array, aligned
from dnn.backprop import Backprop
from dnn.courtesy import give_way
from dnn.learners.gates import Gates
from dnn.losses import Loss
from dnn.network import Network
from dnn.optimizers import SCHEDULES, AdamW, Sgd
from dnn.recipe import Recipe


class Descent:
    def __init__(self, network: Network, loss: Loss, recipe: Recipe, rows: int, rng: np.random.Generator) -> None:
        self.network = network
        self.loss = loss
        self.recipe = recipe
        self.total_steps = recipe.steps(rows)
        self.rng = rng
        self.steps = np.zeros(1, np.int64)
        self.gradient = aligned(network.parameters.shape, network.parameters.dtype)
        rule = AdamW if recipe.optimizer == "adam" else Sgd
        self.gates = Gates(network, self.gradient, rule, recipe, rows) if recipe.sparsity else None
        self.optimizer = self.gates or rule(network.parameters, self.gradient, recipe.momentum, recipe.weight_decay)
        self.passes: dict[int, Backprop] = {}  # by batch size: the full one, and an epoch's last

    def learn(self, x: Array, y: Array) -> float:
        recipe, schedule = self.recipe, SCHEDULES[self.recipe.schedule]
        logits = np.empty_like(y)
        step = int(self.steps[0])
        for start in range(0, len(x), recipe.batch_size):
            batch = slice(start, start + recipe.batch_size)
            inputs, z = x[batch], logits[:, batch]
            backprop = self.passes.get(len(inputs)) or self._add_pass(len(inputs))
            backprop.forward(inputs, z)
            self.loss.gradient(z, y[:, batch], backprop.deltas[-1])
            backprop.backward(inputs)
            if self.gates:
                self.gates.chain(noise=float(np.linalg.norm(backprop.deltas[-1])) * len(inputs) ** 0.5)
            give_way()
            step += 1
            self.optimizer.step(recipe.learning_rate * schedule((step - 0.5) / self.total_steps), step)
        self.steps[0] = step
        return self.loss.total(logits, y)

    def state(self) -> dict[str, Array]:
        return {"parameters": self.network.parameters, "steps": self.steps, **self.optimizer.state()}

    def _add_pass(self, rows: int) -> Backprop:
        self.passes[rows] = Backprop(self.network, self.gradient, rows, self.recipe.dropout, self.rng)
        return self.passes[rows]
