"""Mini-batch gradient descent, with polynomial-decay averaging of the weights (Shamir and Zhang 2013)."""

import math
from functools import partial
from typing import Any, ClassVar

import numpy as np

from dnn._system.arrays import Array, aligned, blocks
from dnn._system.kernels import VECTOR, kernel
from dnn.config import TrainConfig
from dnn.nn.backprop import Backprop
from dnn.nn.optimizers import AdamW, Optimizer, Sgd
from dnn.nn.sparse import SparseRows
from dnn.training.learners.embeddings import DROPOUT, MOST_DROPPED, EmbeddingOptimizer
from dnn.training.learners.gates import InputGates
from dnn.training.learners.learner import Learner
from dnn.training.schedules import DROPOUT_FROM

# Work on all the weights is done this often in an epoch, or for dense ones at least after this many steps.
AVERAGINGS_IN_EPOCH, MOST_STEPS_BETWEEN = 4, 16


class Descent(Learner):
    RULE: ClassVar[type[Optimizer]]
    HAS_KERNELS = True

    def _set_up(self, rows: int) -> None:
        network, config, rule, context = self.network, self.config, self.RULE, self.context
        dense = network.parameters[: network.dense_count]
        self.gradient = aligned(dense.shape, dense.dtype)
        optimizer_of = partial(rule, momentum=config.momentum, weight_decay=config.weight_decay, context=context)
        # As in the square-root lasso: an input must stand out from noise, which shrinks as 1 / sqrt(rows).
        penalty = config.sparsity / rows**0.5
        self.gates = InputGates(network, self.gradient, optimizer_of, penalty, context.fast) if penalty else None
        self.optimizer = self.gates or optimizer_of(dense, self.gradient)
        self.embedding_optimizer = (
            EmbeddingOptimizer(network, config.weight_decay, rule is AdamW, context.fast) if network.sparse else None
        )
        self.passes: dict[tuple[int, float], Backprop] = {}  # by batch size, of which there are two, and by dropout
        if config.averaging:
            self.averaged_network = network.with_parameters(network.parameters.copy())
        between = max(1, self.steps_in_epoch // AVERAGINGS_IN_EPOCH)
        self.steps_between = between if network.sparse else min(between, MOST_STEPS_BETWEEN)

    def learn(self, x: Array, y: Array, sparse: SparseRows | None = None, weights: Array | None = None) -> float:
        config, size = self.config, self.config.batch_size
        logits = np.empty_like(y)
        step, regularization_scale = int(self.steps[0]), float(self.regularization_scale[0])
        if sparse and config.dropout:
            sparse = sparse.thinned(min(DROPOUT * config.dropout, MOST_DROPPED), self.rng, self.context.fast)
        dropout = config.dropout if regularization_scale > DROPOUT_FROM else 0.0
        for start, rate in zip(range(0, len(x), size), self.rates(), strict=False):
            batch = slice(start, start + size)
            inputs = x[batch]
            ready = sparse.part(batch).ready(self.context.fast) if sparse else None
            backprop = self.passes.get((len(inputs), dropout)) or self._add_pass(len(inputs), dropout)
            backprop.run(inputs, y[:, batch], logits[:, batch], ready, None if weights is None else weights[batch])
            if self.gates:
                errors = backprop.deltas[-1]
                self.gates.chain(noise=math.sqrt(np.vdot(errors, errors) * regularization_scale * len(inputs)))
            step += 1
            self.optimizer.step(rate, step, regularization_scale)
            if self.embedding_optimizer and ready:
                self.embedding_optimizer.step(*ready.gradient(backprop.deltas[0]), rate, step)
            if -step % self.steps_in_epoch % self.steps_between == 0:  # counted back from the epoch's end
                self._decay_and_average(step, rate * regularization_scale)
        self.steps[0] = step
        return self.loss.total(logits, y, weights)

    def shrink_embeddings(self, too_strong: Array) -> None:
        if self.embedding_optimizer:
            self.embedding_optimizer.shrink_embeddings(too_strong)

    def state(self) -> dict[str, Array]:
        arrays = (
            super().state()
            | self.optimizer.state()
            | (self.embedding_optimizer.state() if self.embedding_optimizer else {})
        )
        return arrays | ({"average": self.averaged_network.parameters} if self.config.averaging else {})

    def _decay_and_average(self, step: int, rate: float) -> None:
        steps = min(self.steps_between, (step - 1) % self.steps_in_epoch + 1)  # since the last sweep
        if self.embedding_optimizer:
            self.embedding_optimizer.decay(rate * steps)
        if self.config.averaging:
            # The weights up to step t have the share (t / step)^(1 / averaging) of the average.
            older = (1 - steps / step) ** (1 / self.config.averaging)
            blend = blend_kernel.compiled if self.context.fast else blend_into
            blend(self.averaged_network.parameters, self.network.parameters, 1 - older)

    def _add_pass(self, rows: int, dropout: float) -> Backprop:
        backprop = Backprop(self.network, self.loss, self.gradient, rows, self.context, dropout, self.rng)
        self.passes[rows, dropout] = backprop
        return backprop


def blend_into(average: Array, latest: Array, share: float) -> None:
    for piece in blocks(len(average), 2):
        average[piece] += share * (latest[piece] - average[piece])


@kernel(VECTOR, VECTOR, "f4")
def blend_kernel(average: Array, latest: Array, share: float) -> None:
    for i in range(len(average)):
        average[i] += share * (latest[i] - average[i])


class AdamDescent(Descent):
    RULE = AdamW

    @staticmethod
    def defaults(rows: int) -> dict[str, Any]:
        return {"learning_rate": TrainConfig.learning_rate}


class SgdDescent(Descent):
    RULE = Sgd

    @staticmethod
    def defaults(rows: int) -> dict[str, Any]:
        return {"learning_rate": 0.05, "weight_decay": 0.001, "sparsity": 0.0}
