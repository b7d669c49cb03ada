"""Losses, computed from logits. Logits z and targets y are shaped (outputs, rows)."""

from typing import Protocol

import numpy as np

from dnn._system.arrays import Array
from dnn.nn.activations import sigmoid


class Loss(Protocol):
    def outputs(self, z: Array) -> Array:
        """What the network answers. z may have a first axis for a stack of networks."""

    def total(self, z: Array, y: Array) -> float:
        """The loss, summed over the rows."""

    def gradient(self, z: Array, y: Array, out: Array) -> None:
        """out <- d(total / rows) / dz."""


class SoftmaxCrossEntropy:
    """One class out of several: log(sum(exp(z))) - y.z"""

    def outputs(self, z: Array) -> Array:
        p: Array = np.exp(z - np.maximum.reduce(z, -2, keepdims=True))
        p /= np.add.reduce(p, -2, keepdims=True)
        return p

    def total(self, z: Array, y: Array) -> float:
        z = z - z.max(axis=0)
        return float(np.log(np.exp(z).sum(axis=0)).sum() - np.vdot(y, z))

    def gradient(self, z: Array, y: Array, out: Array) -> None:
        np.subtract(z, np.maximum.reduce(z), out=out)
        np.exp(out, out=out)
        out /= np.add.reduce(out)
        out -= y
        out *= 1 / z.shape[1]


class SigmoidCrossEntropy:
    """Independent 0/1 outputs: the mean over the outputs of log(1 + exp(z)) - y z"""

    def outputs(self, z: Array) -> Array:
        p = z.copy()
        sigmoid(p)
        return p

    def total(self, z: Array, y: Array) -> float:
        return float((np.logaddexp(0, z) - y * z).sum()) / len(z)

    def gradient(self, z: Array, y: Array, out: Array) -> None:
        out[...] = z
        sigmoid(out)
        out -= y
        out *= 1 / z.size


class SquaredError:
    """Regression: the mean over the outputs of (z - y)^2"""

    def outputs(self, z: Array) -> Array:
        return z

    def total(self, z: Array, y: Array) -> float:
        return float(np.square(z - y).sum()) / len(z)

    def gradient(self, z: Array, y: Array, out: Array) -> None:
        np.subtract(z, y, out=out)
        out *= 2 / z.size


class SigmoidSquaredError:
    """The classic network's loss: the mean over the outputs of (sigmoid(z) - y)^2"""

    def outputs(self, z: Array) -> Array:
        # This form keeps tiny outputs above 0, so that they can be divided by their sum.
        a: Array = np.exp(-np.logaddexp(0, -np.maximum(z, -80)))
        return a

    def total(self, z: Array, y: Array) -> float:
        return float(np.square(self.outputs(z) - y).sum()) / len(z)

    def gradient(self, z: Array, y: Array, out: Array) -> None:
        a = self.outputs(z)
        out[...] = (a - y) * a * (1 - a) * (2 / z.size)
