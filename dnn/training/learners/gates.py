"""A learned scale for each input, under an L1 penalty, so that a network can ignore what is noise.

Trees do that by never splitting on it. The first layer is trained as W = diag(s) V; only the
product is stored, so a served network is an ordinary dense one.
"""

from collections.abc import Callable

import numpy as np

from dnn._system.arrays import Array, aligned
from dnn._system.kernels import MATRIX, VECTOR, kernel
from dnn.nn.network import Network
from dnn.nn.optimizers import Optimizer

RATE_FACTOR = 6  # the scales' learning rate over the weights'


class InputGates:
    """Feature selection by a square-root lasso (Belloni et al. 2011) on a scaling layer (Holzmüller et al. 2024).

    s is (inputs + 1,), and V is (inputs + 1, units). It steps every dense parameter, as an optimizer does.
    """

    def __init__(
        self,
        network: Network,
        gradient: Array,
        optimizer_of: Callable[[Array, Array], Optimizer],
        penalty: float,
        fast: bool = False,
    ) -> None:
        self.product, self.product_gradient = network.layers[0], network.dense_part(gradient).layers[0]
        self.weights = aligned(self.product.shape, gradient.dtype)
        self.weights[...] = self.product
        self.scales = np.ones(len(self.weights), gradient.dtype)
        self.scales_gradient = np.empty_like(self.scales)
        self.penalty = np.zeros_like(self.scales)
        self.penalty[: network.dense_sizes[0]] = penalty
        first = self.weights.size
        self.optimizers = [
            optimizer_of(self.scales, self.scales_gradient),
            optimizer_of(self.weights.reshape(-1), gradient[:first]),
            optimizer_of(network.parameters[first : network.dense_count], gradient[first:]),
        ]
        self._chain, self._scale = (chain_kernel.compiled, scale_kernel.compiled) if fast else (chain_rows, scale_rows)

    def chain(self, noise: float) -> None:
        """From the gradient of W to those of s and, in its place, V. `noise` is the outputs' RMS error."""
        self._chain(self.product_gradient, self.weights, self.scales, self.penalty, noise, self.scales_gradient)

    def step(self, rate: float, number: int, regularization_scale: float = 1.0) -> None:
        for optimizer, factor in zip(self.optimizers, (RATE_FACTOR, 1, 1), strict=True):
            optimizer.step(rate * factor, number, regularization_scale)
        self._scale(self.weights, self.scales, self.product)

    def state(self) -> dict[str, Array]:
        moments = {
            f"{index}.{name}": moment
            for index, optimizer in enumerate(self.optimizers)
            for name, moment in optimizer.state().items()
        }
        return {"weights": self.weights, "scales": self.scales, **moments}


def chain_rows(gradient: Array, weights: Array, scales: Array, penalty: Array, noise: float, out: Array) -> None:
    np.einsum("iu,iu->i", gradient, weights, out=out)
    out += noise * penalty * np.sign(scales)
    gradient *= scales[:, None]


@kernel(MATRIX, MATRIX, VECTOR, VECTOR, "f4", VECTOR)
def chain_kernel(gradient: Array, weights: Array, scales: Array, penalty: Array, noise: float, out: Array) -> None:
    for row in range(len(scales)):
        total, scale = np.float32(0), scales[row]
        for unit in range(weights.shape[1]):
            total += gradient[row, unit] * weights[row, unit]
            gradient[row, unit] *= scale
        out[row] = total + noise * penalty[row] * np.sign(scale)


def scale_rows(weights: Array, scales: Array, out: Array) -> None:
    np.multiply(weights, scales[:, None], out=out)


@kernel(MATRIX, VECTOR, MATRIX)
def scale_kernel(weights: Array, scales: Array, out: Array) -> None:
    for row in range(len(scales)):
        scale = scales[row]
        for unit in range(weights.shape[1]):
            out[row, unit] = scale * weights[row, unit]
