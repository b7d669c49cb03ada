"""The forward and backward pass for one batch size, in buffers that every step reuses.

Activations are (units, rows). That keeps a layer's units contiguous above its row of ones, and
makes sums over a few classes run along the long axis.
"""

import numpy as np

from dnn._system.arrays import Array, aligned
from dnn.nn.activations import ACTIVATIONS
from dnn.nn.network import Network


class Backprop:
    def __init__(self, network: Network, gradient: Array, rows: int, dropout: float, rng: np.random.Generator) -> None:
        self.network = network
        self.gradients = network.split(gradient)
        self.activate = ACTIVATIONS[network.activation].apply_with_slope
        self.dropout = dropout
        self.rng = rng
        hidden = network.sizes[1:-1]
        self.padded = [aligned((size + network.bias, rows), gradient.dtype) for size in hidden]
        for padded in self.padded:
            padded[-1] = 1
        self.units = [padded[:size] for padded, size in zip(self.padded, hidden, strict=True)]
        self.slopes = [aligned(units.shape, gradient.dtype) for units in self.units]
        self.deltas = [aligned((size, rows), gradient.dtype) for size in network.sizes[1:]]

    def forward(self, x: Array, logits: Array) -> None:
        """x is (rows, inputs + bias), ending in a column of ones; logits is (outputs, rows)."""
        a = x.T
        for index, units in enumerate(self.units):
            np.matmul(self.network.layers[index], a, out=units)
            self.activate(units, self.slopes[index])
            if self.dropout:
                self._drop(units, self.slopes[index], mask=self.deltas[index])
            a = self.padded[index]
        np.matmul(self.network.layers[-1], a, out=logits)

    def backward(self, x: Array) -> None:
        """Fills the gradient, given d(loss)/d(logits) in `deltas[-1]`."""
        delta = self.deltas[-1]
        for index in range(len(self.units), 0, -1):
            # dW(l) = delta(l) a(l-1)^T;  delta(l-1) = (W(l)^T delta(l)) * f'(z(l-1))
            np.matmul(delta, self.padded[index - 1].T, out=self.gradients[index])
            delta = np.matmul(self.network.weights[index].T, delta, out=self.deltas[index - 1])
            delta *= self.slopes[index - 1]
        np.matmul(delta, x, out=self.gradients[0])

    def _drop(self, units: Array, slopes: Array, mask: Array) -> None:
        # Four 16-bit draws from each raw 64-bit one: several times faster than random floats.
        draws = self.rng.bit_generator.random_raw(-(-units.size // 4)).view(np.uint16)
        np.greater_equal(draws[: units.size].reshape(units.shape), int(self.dropout * 2**16), out=mask)
        mask *= 1 / (1 - self.dropout)
        units *= mask
        slopes *= mask
