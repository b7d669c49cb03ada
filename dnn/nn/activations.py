"""Hidden-layer activations, each beside its derivative. All work in place."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from dnn._system.arrays import Array

# Converting a Python number takes as long as the arithmetic on a small layer does.
ZERO, HALF = np.array(0, np.float32), np.array(0.5, np.float32)
INFINITY = np.array(np.inf, np.float32)
MANY_VALUES = 4096  # `clip` is slower to call than `maximum`, but four times as fast for each value


class Activation(NamedTuple):
    apply: Callable[[Array], object]  # z <- f(z)
    apply_with_derivative: Callable[[Array, Array], object]  # derivative <- f'(z), then z <- f(z)
    gain: float  # weights start with standard deviation gain / sqrt(fan_in), as in He et al. 2015


def relu(z: Array) -> None:
    if z.size < MANY_VALUES:
        np.maximum(z, ZERO, out=z)
    else:
        z.clip(ZERO, INFINITY, out=z)


def relu_with_derivative(z: Array, derivative: Array) -> None:
    np.greater(z, ZERO, out=derivative)
    z *= derivative  # several times faster than a maximum with a scalar


def sigmoid(z: Array) -> None:
    # 1 / (1 + exp(-z)) = (1 + tanh(z / 2)) / 2, which cannot overflow.
    z *= HALF
    np.tanh(z, out=z)
    z *= HALF
    z += HALF


def sigmoid_with_derivative(z: Array, derivative: Array) -> None:
    sigmoid(z)
    np.subtract(1, z, out=derivative)
    derivative *= z


def tanh(z: Array) -> None:
    np.tanh(z, out=z)


def tanh_with_derivative(z: Array, derivative: Array) -> None:
    tanh(z)
    np.multiply(z, z, out=derivative)
    np.subtract(1, derivative, out=derivative)


ACTIVATIONS = {
    "relu": Activation(relu, relu_with_derivative, 2**0.5),
    "sigmoid": Activation(sigmoid, sigmoid_with_derivative, 1.0),
    "tanh": Activation(tanh, tanh_with_derivative, 1.0),
}
