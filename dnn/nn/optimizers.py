"""Update rules on flat vectors, and the learning-rate schedules."""

import math
from collections.abc import Callable
from functools import partial
from typing import ClassVar

import numpy as np

from dnn._system.arrays import BLOCK_VALUES, Array, aligned, blocks, shares
from dnn._system.kernels import VECTOR, kernel
from dnn.nn.compute_context import PLAIN, ComputeContext

BETA2, EPSILON = 0.999, 1e-8  # Adam's
WARM_UP = 0.05
WARM_UP_STEPS = 50  # where the length of the run is not known


def cosine(progress: float) -> float:
    """Linear warm-up, then cosine annealing to zero (Loshchilov and Hutter 2017)."""
    if progress < WARM_UP:
        return progress / WARM_UP
    return 0.5 + 0.5 * math.cos(math.pi * (progress - WARM_UP) / (1 - WARM_UP))


def warmup_stable_decay(step: int, decay_start: int, end: int) -> float:
    """A short warm-up, a constant rate, and linear decay to zero (Hu et al. 2024)."""
    return min(1, step / WARM_UP_STEPS) * min(1, (end - step + 0.5) / (end - decay_start))


# Each maps a step, the one after which an adaptive rate falls, and the last one, to a factor on the learning rate.
SCHEDULES: dict[str, Callable[[int, int, int], float]] = {
    "cosine": lambda step, _, end: cosine((step - 0.5) / end),
    "constant": lambda *_: 1.0,
    "adaptive": warmup_stable_decay,
}


def flush_tiny(values: Array) -> None:
    """Whatever gets no gradient decays into subnormal floats, which are many times slower."""
    values *= np.abs(values) > 1e-25


class Optimizer:
    """Holds `moments`, a vector for each running average. A step may overwrite the gradient."""

    MOMENTS: ClassVar[int]

    def __init__(
        self, parameters: Array, gradient: Array, momentum: float, weight_decay: float, context: ComputeContext = PLAIN
    ) -> None:
        self.momentum = momentum
        self.weight_decay = weight_decay
        self.moments = [aligned(parameters.shape, parameters.dtype) for _ in range(self.MOMENTS)]
        vectors, count = (parameters, gradient, *self.moments), len(parameters)
        parts = max(1, min(context.parts, count // BLOCK_VALUES))
        self._thread_pool = context.thread_pool if parts > 1 else None
        # NumPy makes many passes, so it takes the vectors in pieces that stay in the cache.
        pieces = shares(count, parts) if context.fast else blocks(count, 4)
        self._updates = [partial(self._rule(context.fast), *(vector[piece] for vector in vectors)) for piece in pieces]
        self._decaying = [vector[piece] for vector in (parameters, *self.moments) for piece in blocks(count, 4)]

    def step(self, rate: float, number: int, regularization_scale: float = 1.0) -> None:
        """Takes step `number`, counted from 1. `regularization_scale` is a factor on the weight decay."""
        factors, kept = self._factors(rate, number), 1 - rate * regularization_scale * self.weight_decay
        if self._thread_pool:
            self._thread_pool.map(lambda update: update(kept, *factors), self._updates)
        else:
            for update in self._updates:
                update(kept, *factors)
        if number % 128 == 0:
            for values in self._decaying:
                flush_tiny(values)

    def state(self) -> dict[str, Array]:
        return {f"moment.{index}": moment for index, moment in enumerate(self.moments)}

    def _rule(self, fast: bool) -> Callable[..., None]:
        """Takes the parameters, the gradient, the moments, the share that weight decay keeps, and the factors."""
        raise NotImplementedError

    def _factors(self, rate: float, number: int) -> tuple[float, ...]:
        raise NotImplementedError


class Sgd(Optimizer):
    """With momentum (Polyak 1964):  m <- momentum m + g;  p <- (1 - rate decay) p - rate m"""

    MOMENTS = 1

    def _rule(self, fast: bool) -> Callable[..., None]:
        return sgd_kernel.compiled if fast else sgd_update

    def _factors(self, rate: float, number: int) -> tuple[float, ...]:
        return self.momentum, rate


def sgd_update(p: Array, g: Array, m: Array, kept: float, momentum: float, rate: float) -> None:
    m *= momentum
    m += g
    np.multiply(m, rate, out=g)
    if kept != 1:
        p *= kept
    p -= g


@kernel(*[VECTOR] * 3, *["f4"] * 3)
def sgd_kernel(p: Array, g: Array, m: Array, kept: float, momentum: float, rate: float) -> None:
    for i in range(len(p)):
        m[i] = moment = momentum * m[i] + g[i]
        p[i] = kept * p[i] - rate * moment


class AdamW(Optimizer):
    """Adam with decoupled weight decay (Loshchilov and Hutter 2019); `momentum` is its beta1.

    The moments are kept as m / (1 - beta1) and v / (1 - beta2). Those factors and the bias
    corrections go into two scalars, which saves four passes over the vectors.
    """

    MOMENTS = 2

    def _rule(self, fast: bool) -> Callable[..., None]:
        return adam_kernel.compiled if fast else adam_update

    def _factors(self, rate: float, number: int) -> tuple[float, ...]:
        m_factor = (1 - self.momentum) / (1 - self.momentum**number)
        v_factor = math.sqrt((1 - BETA2) / (1 - BETA2**number))
        return self.momentum, rate * m_factor / v_factor, EPSILON / v_factor


def adam_update(p: Array, g: Array, m: Array, v: Array, kept: float, beta1: float, rate: float, floor: float) -> None:
    m *= beta1
    m += g
    g *= g
    v *= BETA2
    v += g
    np.sqrt(v, out=g)
    g += floor
    np.divide(m, g, out=g)
    g *= rate
    if kept != 1:
        p *= kept
    p -= g


@kernel(*[VECTOR] * 4, *["f4"] * 4)
def adam_kernel(p: Array, g: Array, m: Array, v: Array, kept: float, beta1: float, rate: float, floor: float) -> None:
    for i in range(len(p)):
        derivative = g[i]
        m[i] = first = beta1 * m[i] + derivative
        v[i] = second = np.float32(BETA2) * v[i] + derivative * derivative
        p[i] = kept * p[i] - rate * first / (np.sqrt(second) + floor)
