"""Hidden-layer activations, each beside its derivative. All work in place."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from dnn.arrays import Array


class Activation(NamedTuple):
    apply: Callable[[Array], object]  # z <- f(z)
    slope: Callable[[Array, Array], object]  # out <- f'(z), given a = f(z)
    gain: float  # weights start with standard deviation gain / sqrt(fan_in)


def relu(z: Array) -> None:
    np.maximum(z, 0, out=z)


def relu_slope(a: Array, out: Array) -> None:
    np.greater(a, 0, out=out)


def sigmoid(z: Array) -> None:
    # 1 / (1 + exp(-z)) = (1 + tanh(z / 2)) / 2, which cannot overflow.
    z *= 0.5
    np.tanh(z, out=z)
    z *= 0.5
    z += 0.5


def sigmoid_slope(a: Array, out: Array) -> None:
    np.subtract(1, a, out=out)
    out *= a


def tanh(z: Array) -> None:
    np.tanh(z, out=z)


def tanh_slope(a: Array, out: Array) -> None:
    np.multiply(a, a, out=out)
    np.subtract(1, out, out=out)


ACTIVATIONS = {
    "relu": Activation(relu, relu_slope, 2**0.5),
    "sigmoid": Activation(sigmoid, sigmoid_slope, 1.0),
    "tanh": Activation(tanh, tanh_slope, 1.0),
}
