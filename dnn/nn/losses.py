"""Losses, computed from logits. Logits z and targets y are shaped (outputs, rows)."""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from dnn._system.arrays import Array, ones
from dnn._system.kernels import MATRIX, STRIDED, VECTOR, kernel
from dnn.nn.activations import sigmoid

RAREST_GUESS = 1e-6  # the probability that a constant guess gives a class which it has never seen
LARGEST_LOG = 20.0  # of an output, in units of the target's mean

OutputStep = Callable[[Array, Array, Array, Array, Array, Array], None]


class Loss(Protocol):
    def outputs(self, z: Array) -> Array:
        """What the network answers. z may have a first axis for a stack of networks."""

    def by_row(self, z: Array, y: Array) -> Array: ...

    def total(self, z: Array, y: Array, weights: Array | None = None) -> float:
        return float(self.by_row(z, y).sum() if weights is None else self.by_row(z, y) @ weights)

    def gradient(self, z: Array, y: Array, out: Array) -> None:
        """out <- d(total / rows) / dz."""

    def link(self, outputs: Array) -> Array:
        """The logits that give these outputs."""
        return outputs

    def output_step(self, fast: bool) -> OutputStep:
        return self._output_step

    def _output_step(self, sums: Array, bias: Array, delta: Array, bias_gradient: Array, y: Array, z: Array) -> None:
        """From the last layer's sums to the logits z and the gradients. sums and delta are (rows, outputs)."""
        np.add(sums.T, bias[:, None], z)
        self.gradient(z, y, derivatives := np.empty(z.shape, z.dtype))
        derivatives.dot(ones(len(sums), derivatives.dtype), bias_gradient)
        delta[...] = derivatives.T


class SoftmaxCrossEntropy(Loss):
    """One class out of several: log(sum(exp(z))) - y.z"""

    def outputs(self, z: Array) -> Array:
        p: Array = np.exp(z - np.maximum.reduce(z, -2, keepdims=True))
        p /= np.add.reduce(p, -2, keepdims=True)
        return p

    def by_row(self, z: Array, y: Array) -> Array:
        z = z - z.max(axis=0)
        return np.asarray(np.log(np.exp(z).sum(axis=0)) - np.einsum("or,or->r", y, z))

    def link(self, outputs: Array) -> Array:
        return _log(outputs)

    def gradient(self, z: Array, y: Array, out: Array) -> None:
        np.subtract(z, np.maximum.reduce(z), out=out)
        np.exp(out, out=out)
        out /= np.add.reduce(out)
        out -= y
        out *= 1 / z.shape[1]

    def output_step(self, fast: bool) -> OutputStep:
        return softmax_kernel.compiled if fast else self._output_step


@kernel(MATRIX, VECTOR, MATRIX, VECTOR, STRIDED, STRIDED)
def softmax_kernel(sums: Array, bias: Array, delta: Array, bias_gradient: Array, y: Array, z: Array) -> None:
    rows, outputs = sums.shape
    for output in range(outputs):
        bias_gradient[output] = 0
    for row in range(rows):
        largest, total = np.float32(-np.inf), np.float32(0)
        for output in range(outputs):
            z[output, row] = value = sums[row, output] + bias[output]
            largest = max(largest, value)
        for output in range(outputs):
            delta[row, output] = value = np.exp(z[output, row] - largest)
            total += value
        for output in range(outputs):
            delta[row, output] = value = (delta[row, output] / total - y[output, row]) / np.float32(rows)
            bias_gradient[output] += value


class SigmoidCrossEntropy(Loss):
    """Independent 0/1 outputs: the mean over the outputs of log(1 + exp(z)) - y z"""

    def outputs(self, z: Array) -> Array:
        p = z.copy()
        sigmoid(p)
        return p

    def by_row(self, z: Array, y: Array) -> Array:
        return np.asarray((np.logaddexp(0, z) - y * z).mean(axis=0))

    def link(self, outputs: Array) -> Array:
        return _logit(outputs)

    def gradient(self, z: Array, y: Array, out: Array) -> None:
        out[...] = z
        sigmoid(out)
        out -= y
        out *= 1 / z.size


class SquaredError(Loss):
    """Regression: the mean over the outputs of (z - y)^2"""

    def outputs(self, z: Array) -> Array:
        return z

    def by_row(self, z: Array, y: Array) -> Array:
        return np.asarray(np.square(z - y).mean(axis=0))

    def gradient(self, z: Array, y: Array, out: Array) -> None:
        np.subtract(z, y, out=out)
        out *= 2 / z.size

    def output_step(self, fast: bool) -> OutputStep:
        return squares_kernel.compiled if fast else self._output_step


@kernel(MATRIX, VECTOR, MATRIX, VECTOR, STRIDED, STRIDED)
def squares_kernel(sums: Array, bias: Array, delta: Array, bias_gradient: Array, y: Array, z: Array) -> None:
    for output in range(len(z)):
        bias_gradient[output] = 0
        for row in range(len(sums)):
            z[output, row] = value = sums[row, output] + bias[output]
            delta[row, output] = value = (value - y[output, row]) * np.float32(2 / z.size)
            bias_gradient[output] += value


class Pinball(Loss):
    """Quantile regression (Koenker and Bassett 1978): the mean over the outputs of max(q e, (q - 1) e), e = y - z"""

    def __init__(self, quantile: float, factor: float = 1.0) -> None:
        self.quantile, self.factor = quantile, factor  # 0.5 and 2 give the absolute error

    def outputs(self, z: Array) -> Array:
        return z

    def by_row(self, z: Array, y: Array) -> Array:
        return np.asarray(self.factor * ((z - y) * ((z > y) - z.dtype.type(self.quantile))).mean(axis=0))

    def gradient(self, z: Array, y: Array, out: Array) -> None:
        np.subtract(z > y, z.dtype.type(self.quantile), out=out)
        out *= self.factor / z.size


class TweedieDeviance(Loss):
    """With a log link, m = exp(z), for a variance that grows as m^p (Jørgensen 1987). The power 1 is Poisson's.

    The mean over the outputs of 2 (y^(2-p) / ((1-p)(2-p)) - y m^(1-p) / (1-p) + m^(2-p) / (2-p)), or of its limit.
    """

    def __init__(self, power: float) -> None:
        self.power = power

    def outputs(self, z: Array) -> Array:
        return np.asarray(np.exp(np.minimum(z, LARGEST_LOG)))

    def link(self, outputs: Array) -> Array:
        return np.asarray(np.log(np.maximum(outputs, np.exp(-LARGEST_LOG))))

    def by_row(self, z: Array, y: Array) -> Array:
        z, a, b = z.clip(-3 * LARGEST_LOG, 3 * LARGEST_LOG), 1 - self.power, 2 - self.power  # within float32
        if a:
            halves = y**b / (a * b) - y * np.exp(a * z) / a + np.exp(b * z) / b
        else:
            halves = y * (np.log(np.where(y > 0, y, 1)) - z - 1) + np.exp(z)
        return np.asarray(2 * halves.mean(axis=0))

    def gradient(self, z: Array, y: Array, out: Array) -> None:
        z = z.clip(-LARGEST_LOG, LARGEST_LOG)
        np.subtract(np.exp(z), y, out=out)
        out *= np.exp((1 - self.power) * z) * (2 / z.size)


class SigmoidSquaredError(Loss):
    """The classic network's loss: the mean over the outputs of (sigmoid(z) - y)^2"""

    def outputs(self, z: Array) -> Array:
        # This form keeps tiny outputs above 0, so that they can be divided by their sum.
        a: Array = np.exp(-np.logaddexp(0, -np.maximum(z, -80)))
        return a

    def by_row(self, z: Array, y: Array) -> Array:
        return np.asarray(np.square(self.outputs(z) - y).mean(axis=0))

    def link(self, outputs: Array) -> Array:
        return _logit(outputs)

    def gradient(self, z: Array, y: Array, out: Array) -> None:
        a = self.outputs(z)
        out[...] = (a - y) * a * (1 - a) * (2 / z.size)


class MaskedLoss(Loss):
    """For several targets, of which a row may lack some (NaN): the mean of a loss over those that it has."""

    def __init__(self, loss: Loss) -> None:
        self.loss = loss

    def outputs(self, z: Array) -> Array:
        return self.loss.outputs(z)

    def link(self, outputs: Array) -> Array:
        return self.loss.link(outputs)

    def by_row(self, z: Array, y: Array) -> Array:
        if not (missing := np.isnan(y)).any():
            return self.loss.by_row(z, y)
        by_cell = self.loss.by_row(z.reshape(1, -1), np.nan_to_num(y).reshape(1, -1)).reshape(z.shape)
        return np.asarray(by_cell.mean(axis=0, where=~missing))

    def gradient(self, z: Array, y: Array, out: Array) -> None:
        observed = ~np.isnan(y)
        self.loss.gradient(z, np.nan_to_num(y), out)
        out *= observed / observed.mean(axis=0)

    def output_step(self, fast: bool) -> OutputStep:
        unmasked = self.loss.output_step(fast)

        def step(sums: Array, bias: Array, delta: Array, bias_gradient: Array, y: Array, z: Array) -> None:
            (self._output_step if np.isnan(y).any() else unmasked)(sums, bias, delta, bias_gradient, y, z)

        return step


def _log(outputs: Array) -> Array:
    return np.asarray(np.log(np.maximum(outputs, RAREST_GUESS)))


def _logit(outputs: Array) -> Array:
    return np.asarray(_log(outputs) - _log(1 - outputs))
