"""The forward and backward pass for one batch size, in (rows, units) buffers that every step reuses."""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

import numpy as np

from dnn._system.arrays import Array, aligned, ones
from dnn._system.kernels import MATRIX, VECTOR, kernel
from dnn.nn.activations import ACTIVATIONS, Activation
from dnn.nn.compute_context import PLAIN, ComputeContext
from dnn.nn.losses import Loss
from dnn.nn.network import Network
from dnn.nn.sparse import Ready

MASK_PLACES = 2**16


class Backprop:
    """Backpropagation (Rumelhart et al. 1986), with inverted dropout (Srivastava et al. 2014).

    On a small network the calls cost as much as the arithmetic, so those between the layers are bound once.
    """

    def __init__(
        self,
        network: Network,
        loss: Loss,
        gradient: Array,
        rows: int,
        context: ComputeContext = PLAIN,
        dropout: float = 0,
        rng: np.random.Generator | None = None,
    ) -> None:
        self.network = network
        sizes, matrices, derivatives = network.sizes[1:], network.matrices, network.dense_part(gradient)
        self.units, self.deltas = ([aligned((rows, size), gradient.dtype) for size in sizes] for _ in range(2))
        biases, bias_gradients = (
            each.biases or [np.zeros(size, gradient.dtype) for size in sizes] for each in (network, derivatives)
        )
        self._first = (matrices[0], self.units[0], self.deltas[0], derivatives.matrices[0])
        self._piecewise, self._product = context.piecewise, context.product(rows * matrices[0].size)
        self._output = partial(loss.output_step(context.fast), self.units[-1], biases[-1], self.deltas[-1])
        self._output_bias_gradient = bias_gradients[-1]

        is_fused = context.fast and network.activation == "relu"  # NumPy's own tanh is faster than a loop's
        activate = relu_kernel.compiled if is_fused else partial(activate_units, ACTIVATIONS[network.activation])
        chain = chain_kernel.compiled if context.fast else chain_units
        self._forward: list[Callable[[], object]] = []
        self._backward: list[Callable[[], object]] = []
        for index, matrix in enumerate(matrices[1:]):
            units, delta, above = self.units[index], self.deltas[index], self.deltas[index + 1]
            product, unit_derivatives = context.product(rows * matrix.size), aligned(units.shape, units.dtype)
            step = partial(activate, units, biases[index], unit_derivatives)
            if dropout and rng:
                step = partial(_with_dropout, step, _masks(dropout, units.size, units.dtype), units.size, rng)
            else:
                step = partial(step, np.empty(0, units.dtype))
            self._forward += [step, partial(product, units, matrix, self.units[index + 1])]
            # dW(l) = a(l-1)^T delta(l);  delta(l-1) = (delta(l) W(l)^T) * f'(z(l-1))
            self._backward[:0] = [
                partial(product, units.T, above, derivatives.matrices[index + 1]),
                partial(product, above, matrix.T, delta),
                partial(chain, delta, unit_derivatives, bias_gradients[index]),
            ]

    def run(self, x: Array, y: Array, logits: Array, sparse: Ready | None = None, weights: Array | None = None) -> None:
        """Fills the logits and the dense gradient of the mean loss. The table's follows from `deltas[0]`.

        x is (rows, dense inputs); y and logits are (outputs, rows).
        """
        matrix, sums, delta, gradient = self._first
        if self._piecewise:
            self._piecewise.product(x, matrix, sums)
        else:
            self._product(x, matrix, sums)
        if sparse:
            sparse.add_product(self.network.table, sums)
        for call in self._forward:
            call()
        self._output(self._output_bias_gradient, y, logits)
        if weights is not None:
            self.deltas[-1] *= weights[:, None]
            np.add.reduce(self.deltas[-1], 0, out=self._output_bias_gradient)
        for call in self._backward:
            call()
        if self._piecewise:
            self._piecewise.gradient(x, delta, gradient)
        else:
            self._product(x.T, delta, gradient)


@lru_cache(maxsize=8)
def _masks(dropout: float, size: int, dtype: np.dtype[Any]) -> Array:
    """Factors of 0 and 1 / (1 - dropout). Each step takes `size` of them from a random place, which costs nothing."""
    is_kept = np.random.default_rng(0).random(size + MASK_PLACES, np.float32) >= dropout
    return (is_kept / (1 - dropout)).astype(dtype)


def _with_dropout(activate: Callable[[Array], object], masks: Array, size: int, rng: np.random.Generator) -> None:
    place = rng.bit_generator.random_raw() % MASK_PLACES
    activate(masks[place : place + size])


def activate_units(activation: Activation, z: Array, bias: Array, derivatives: Array, mask: Array) -> None:
    """z <- f(z + bias) and derivatives <- f'(z + bias), both times the mask, which is flat or empty."""
    z += bias
    activation.apply_with_derivative(z, derivatives)
    if len(mask):
        z *= mask.reshape(z.shape)
        derivatives *= mask.reshape(z.shape)


@kernel(MATRIX, VECTOR, MATRIX, VECTOR)
def relu_kernel(z: Array, bias: Array, derivatives: Array, mask: Array) -> None:
    rows, units = z.shape
    for row in range(rows):
        for unit in range(units):
            value = z[row, unit] + bias[unit]
            factor = mask[np.uint64(row * units + unit)] if len(mask) else np.float32(1)
            derivatives[row, unit] = derivative = factor if value > 0 else np.float32(0)
            z[row, unit] = value * derivative


def chain_units(delta: Array, derivatives: Array, bias_gradient: Array) -> None:
    delta *= derivatives
    ones(len(delta), delta.dtype).dot(delta, bias_gradient)


@kernel(MATRIX, MATRIX, VECTOR)
def chain_kernel(delta: Array, derivatives: Array, bias_gradient: Array) -> None:
    for unit in range(delta.shape[1]):
        bias_gradient[unit] = 0
    for row in range(delta.shape[0]):
        for unit in range(delta.shape[1]):
            delta[row, unit] = value = delta[row, unit] * derivatives[row, unit]
            bias_gradient[unit] += value
