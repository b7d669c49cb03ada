"""A dense network: one flat parameter vector, with a view for each layer."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from dnn._system.arrays import Array, aligned
from dnn.nn.activations import ACTIVATIONS
from dnn.nn.sparse import SparseRows

SPARSE_SPREAD = 0.003  # of a sparse input's first weights: it says nothing until it has been learned


def parameter_count(sizes: Sequence[int], bias: bool) -> int:
    return sum(outputs * (inputs + bias) for inputs, outputs in pairwise(sizes))


class Network:
    """Each layer is an (outputs, inputs + 1) matrix whose last column is the bias.

    With a 1 appended to its input, a layer's forward pass and its gradient are one product each.
    Given (members, parameters), it is a stack of networks that answer together, and every array
    gains that first axis.

    The last of the inputs may be sparse; `sparse` counts them for each column that they come from. Their part of
    the first layer is `table`, (sparse inputs, outputs), in which one input's weights lie together. It ends the vector.
    """

    def __init__(
        self,
        sizes: Sequence[int],
        activation: str,
        bias: bool = True,
        parameters: Array | None = None,
        sparse: Sequence[int] = (),
    ) -> None:
        self.sizes = tuple(sizes)
        self.sparse = tuple(sparse)
        self.dense_sizes = (sizes[0] - sum(sparse), *sizes[1:])
        self.dense_count = parameter_count(self.dense_sizes, bias)
        self.activation = activation
        self.bias = bias
        if parameters is None:
            parameters = aligned((parameter_count(sizes, bias),))
        self.parameters = parameters
        self.layers = self.split(parameters)
        self.weights = [layer[..., :inputs] for layer, inputs in zip(self.layers, self.dense_sizes, strict=False)]
        self.table = parameters[..., self.dense_count :].reshape(*parameters.shape[:-1], sum(sparse), sizes[1])
        self.biases = [layer[..., -1] for layer in self.layers] if bias else []

    def split(self, flat: Array) -> list[Array]:
        """A view for each layer of a vector that is laid out as the parameters are."""
        layers, start = [], 0
        for inputs, outputs in pairwise(self.dense_sizes):
            end = start + outputs * (inputs + self.bias)
            layers.append(flat[..., start:end].reshape(*flat.shape[:-1], outputs, inputs + self.bias))
            start = end
        return layers

    def with_parameters(self, parameters: Array) -> "Network":
        return Network(self.sizes, self.activation, self.bias, parameters, self.sparse)

    def randomize(self, rng: np.random.Generator) -> "Network":
        for weights in self.weights:
            gain = 1.0 if weights is self.weights[-1] else ACTIVATIONS[self.activation].gain
            weights[...] = rng.standard_normal(weights.shape, np.float32) * (gain / max(1, weights.shape[1]) ** 0.5)
        self.table[...] = rng.standard_normal(self.table.shape, np.float32) * SPARSE_SPREAD
        return self

    def sparse_columns(self) -> Array:
        """For each sparse input, the number of its column."""
        return np.arange(len(self.sparse)).repeat(self.sparse)

    def first_layer(self) -> Array:
        """(outputs, all inputs), without the bias. A copy if some inputs are sparse."""
        return np.concatenate([self.weights[0], self.table.mT], axis=-1) if self.sparse else self.weights[0]

    def set_first_layer(self, weights: Array) -> None:
        dense, sparse = np.split(weights, self.dense_sizes[:1], axis=-1)
        self.weights[0][...], self.table[...] = dense, sparse.mT

    def scale_logits(self, factor: float) -> None:
        self.layers[-1] *= factor
        if len(self.layers) == 1:
            self.table *= factor

    def logits(self, x: Array, sparse: SparseRows | None = None) -> Array:
        """(rows, dense inputs) -> (outputs, rows). Changes nothing, so threads may share a network."""
        activate = ACTIVATIONS[self.activation].apply
        a = x.T
        for index, weights in enumerate(self.weights):
            if index:
                activate(a)
            # BLAS is slow to transpose, so it is given the smaller matrix for that.
            a = (x @ weights.mT).mT if not index and len(x) > self.sizes[1] else weights @ a
            if sparse and not index:
                for piece in sparse.pieces():
                    a[..., piece.rows] += piece.times(self.table)
            if self.bias:
                a += self.biases[index][..., None]
        return a
