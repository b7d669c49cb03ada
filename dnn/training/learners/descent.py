"""Mini-batch descent along the true gradient."""

from typing import Any, ClassVar

import numpy as np

from dnn._system.arrays import Array, aligned
from dnn.nn.backprop import Backprop
from dnn.nn.optimizers import AdamW, Optimizer, Sgd
from dnn.recipe import Recipe
from dnn.training.learners.gates import Gates
from dnn.training.learners.learner import Learner


class Descent(Learner):
    RULE: ClassVar[type[Optimizer]]

    def _set_up(self, rows: int) -> None:
        network, recipe, rule = self.network, self.recipe, self.RULE
        self.gradient = aligned(network.parameters.shape, network.parameters.dtype)
        self.gates = Gates(network, self.gradient, rule, recipe, rows) if recipe.sparsity else None
        self.optimizer = self.gates or rule(network.parameters, self.gradient, recipe.momentum, recipe.weight_decay)
        self.passes: dict[int, Backprop] = {}  # by batch size: the full one, and an epoch's last

    def learn(self, x: Array, y: Array) -> float:
        recipe = self.recipe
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
            step += 1
            self.optimizer.step(self.rate(step), step)
        self.steps[0] = step
        return self.loss.total(logits, y)

    def state(self) -> dict[str, Array]:
        return super().state() | self.optimizer.state()

    def _add_pass(self, rows: int) -> Backprop:
        self.passes[rows] = Backprop(self.network, self.gradient, rows, self.recipe.dropout, self.rng)
        return self.passes[rows]


class AdamDescent(Descent):
    RULE = AdamW

    @staticmethod
    def defaults(rows: int) -> dict[str, Any]:
        return {"learning_rate": Recipe.learning_rate}


class SgdDescent(Descent):
    RULE = Sgd

    @staticmethod
    def defaults(rows: int) -> dict[str, Any]:
        return {"learning_rate": 0.05, "weight_decay": 0.001, "sparsity": 0.0}
