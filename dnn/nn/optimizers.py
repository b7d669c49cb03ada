"""Update rules on flat vectors, and the learning-rate schedules."""

import math
from collections.abc import Callable

import numpy as np

from dnn._system.arrays import Array, aligned, blocks

WARM_UP = 0.05
WARM_UP_STEPS = 50  # where the length of the run is not known


def cosine(progress: float) -> float:
    """A linear rise over the first steps, then half a cosine down to nothing."""
    if progress < WARM_UP:
        return progress / WARM_UP
    return 0.5 + 0.5 * math.cos(math.pi * (progress - WARM_UP) / (1 - WARM_UP))


def level_then_falling(step: int, falls_from: int, end: int) -> float:
    """A short rise, a level stretch, and a straight fall to nothing."""
    return min(1, step / WARM_UP_STEPS) * min(1, (end - step + 0.5) / (end - falls_from))


# Each maps a step, the one after which an adaptive rate falls, and the last one, to a factor on the learning rate.
SCHEDULES: dict[str, Callable[[int, int, int], float]] = {
    "cosine": lambda step, _, end: cosine((step - 0.5) / end),
    "constant": lambda *_: 1.0,
    "adaptive": level_then_falling,
}


def flush_tiny(values: Array) -> None:
    """Whatever gets no gradient decays into subnormal floats, which are many times slower."""
    values *= np.abs(values) > 1e-25


class Optimizer:
    """Holds `moments`, a vector for each running average. A step may overwrite the gradient."""

    MOMENTS: int

    def __init__(self, parameters: Array, gradient: Array, momentum: float, weight_decay: float) -> None:
        self.momentum = momentum
        self.weight_decay = weight_decay
        self.moments = [aligned(parameters.shape, parameters.dtype) for _ in range(self.MOMENTS)]
        # A step makes many passes, so it takes the vectors in pieces that stay in the cache.
        self.pieces = [
            [vector[piece] for vector in (parameters, gradient, *self.moments)] for piece in blocks(len(parameters), 4)
        ]

    def step(self, rate: float, number: int, strictness: float = 1.0) -> None:
        """Takes step `number`, counted from 1. `strictness` is a factor on the weight decay."""
        self._update(rate, number, strictness * self.weight_decay)
        if number % 128 == 0:
            for p, _, *moments in self.pieces:
                for values in (p, *moments):
                    flush_tiny(values)

    def state(self) -> dict[str, Array]:
        return {f"moment.{index}": moment for index, moment in enumerate(self.moments)}

    def _update(self, rate: float, number: int, decay: float) -> None:
        raise NotImplementedError


class Sgd(Optimizer):
    """m <- momentum m + g;  p <- (1 - rate decay) p - rate m"""

    MOMENTS = 1

    def _update(self, rate: float, number: int, decay: float) -> None:
        for p, g, m in self.pieces:
            m *= self.momentum
            m += g
            np.multiply(m, rate, out=g)
            if decay:
                p *= 1 - rate * decay
            p -= g


class AdamW(Optimizer):
    """Adam with decoupled weight decay; `momentum` is its beta1.

    The moments are kept as m / (1 - beta1) and v / (1 - beta2). Those factors and the bias
    corrections go into two scalars, which saves four passes over the vectors.
    """

    MOMENTS = 2
    BETA2 = 0.999
    EPSILON = 1e-8

    def _update(self, rate: float, number: int, decay: float) -> None:
        m_factor = (1 - self.momentum) / (1 - self.momentum**number)
        v_factor = math.sqrt((1 - self.BETA2) / (1 - self.BETA2**number))
        for p, g, m, v in self.pieces:
            m *= self.momentum
            m += g
            g *= g
            v *= self.BETA2
            v += g
            np.sqrt(v, out=g)
            g += self.EPSILON / v_factor
            np.divide(m, g, out=g)
            g *= rate * m_factor / v_factor
            if decay:
                p *= 1 - rate * decay
            p -= g
