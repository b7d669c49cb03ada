"""The forward and backward pass for one batch size, in buffers that every step reuses.

Activations are (units, rows). That keeps a layer's units contiguous above its row of ones, and
makes sums over a few classes run along the long axis.
"""

from collections.abc import Sequence

import numpy as np

from dnn._system.arrays import Array, aligned
from dnn.nn.activations import ACTIVATIONS
from dnn.nn.network import Network
from dnn.nn.sparse import Piece


class Backprop:
    def __init__(
        self, network: Network, gradient: Array, rows: int, dropout: float = 0, rng: np.random.Generator | None = None
    ) -> None:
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

    def forward(self, x: Array, logits: Array, pieces: Sequence[Piece] = ()) -> None:
        """x is (rows, dense inputs + bias), ending in a column of ones; logits is (outputs, rows)."""
        layers, sums = self.network.layers, [*self.units, logits]
        np.matmul(layers[0], x.T, out=sums[0])
        for piece in pieces:
            sums[0][:, piece.rows] += piece.times(self.network.table)
        for index, units in enumerate(self.units):
            self.activate(units, self.slopes[index])
            if self.dropout:
                self._drop(units, self.slopes[index], mask=self.deltas[index])
            np.matmul(layers[index + 1], self.padded[index], out=sums[index + 1])

    def backward(self, x: Array) -> None:
        """Fills the dense gradient, given d(loss)/d(logits) in `deltas[-1]`. The table's follows from `deltas[0]`."""
        delta = self.deltas[-1]
        for index in range(len(self.units), 0, -1):
            # dW(l) = delta(l) a(l-1)^T;  delta(l-1) = (W(l)^T delta(l)) * f'(z(l-1))
            np.matmul(delta, self.padded[index - 1].T, out=self.gradients[index])
            delta = np.matmul(self.network.weights[index].T, delta, out=self.deltas[index - 1])
            delta *= self.slopes[index - 1]
        np.matmul(delta, x, out=self.gradients[0])

    def _drop(self, units: Array, slopes: Array, mask: Array) -> None:
        assert self.rng
        # Four 16-bit draws from each raw 64-bit one: several times faster than random floats.
        draws = self.rng.bit_generator.random_raw(-(-units.size // 4)).view(np.uint16)
        np.greater_equal(draws[: units.size].reshape(units.shape), int(self.dropout * 2**16), out=mask)
        mask *= 1 / (1 - self.dropout)
        units *= mask
        slopes *= mask
