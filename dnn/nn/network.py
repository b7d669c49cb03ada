"""A dense network: one flat parameter vector, with a view for each layer."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from dnn._system.arrays import Array, aligned
from dnn.nn.activations import ACTIVATIONS
from dnn.nn.compute_context import PLAIN, ComputeContext
from dnn.nn.sparse import SparseRows

SPARSE_SPREAD = 0.003  # of a sparse input's first weights: it says nothing until it has been learned


def parameter_count(sizes: Sequence[int], bias: bool) -> int:
    return sum(outputs * (inputs + bias) for inputs, outputs in pairwise(sizes))


class Network:
    """Each layer is an (inputs + 1, outputs) matrix whose last row is the bias, so one input's weights lie together.

    Given (members, parameters), it is an ensemble (Lakshminarayanan et al. 2017), and every array
    gains that first axis.

    The last of the inputs may be sparse; `sparse` counts them for each column that they come from. Their part of
    the first layer is the embedding `table`, (sparse inputs, outputs). It ends the vector.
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
        self.layers, start = [], 0
        for inputs, outputs in pairwise(self.dense_sizes):
            end = start + (inputs + bias) * outputs
            self.layers.append(parameters[..., start:end].reshape(*parameters.shape[:-1], inputs + bias, outputs))
            start = end
        self.matrices = [layer[..., :inputs, :] for layer, inputs in zip(self.layers, self.dense_sizes, strict=False)]
        self.weights = [matrix.mT for matrix in self.matrices]  # (outputs, inputs), as they are published
        self.biases = [layer[..., -1, :] for layer in self.layers] if bias else []
        self.table = parameters[..., self.dense_count :].reshape(*parameters.shape[:-1], sum(sparse), sizes[1])

    def dense_part(self, parameters: Array) -> "Network":
        """Views of a vector that is laid out as the dense parameters are, such as their gradient."""
        return Network(self.dense_sizes, self.activation, self.bias, parameters)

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

    def logits(self, x: Array, sparse: SparseRows | None = None, context: ComputeContext = PLAIN) -> Array:
        """(rows, dense inputs) -> (outputs, rows). Changes nothing, so threads may share a network."""
        return self.logits_from(self.preactivations(x, sparse, context))

    def preactivations(self, x: Array, sparse: SparseRows | None = None, context: ComputeContext = PLAIN) -> Array:
        """(rows, the first layer's outputs), before its bias. Each input adds its own part to them."""
        if context.piecewise:
            context.piecewise.product(x, self.matrices[0], sums := np.empty((len(x), self.sizes[1]), x.dtype))
        else:
            sums = x @ self.matrices[0]
        if sparse:
            sparse.ready(context.fast, for_one_use=True).add_product(self.table, sums)
        return sums

    def logits_from(self, sums: Array) -> Array:
        """Overwrites the first pre-activations."""
        # Sums over a few classes are quick only along the long axis.
        return np.ascontiguousarray(self.forward(sums, len(self.matrices)).mT)

    def forward(self, a: Array, layers: int, derivatives: list[Array] | None = None) -> Array:
        """From the first pre-activations, which it overwrites, to a later layer's. It can note each f'(z)."""
        activation = ACTIVATIONS[self.activation]
        for index, matrix in enumerate(self.matrices[:layers]):
            if index:
                if derivatives is None:
                    activation.apply(a)
                else:
                    derivatives.append(np.empty_like(a))
                    activation.apply_with_derivative(a, derivatives[-1])
                a = a @ matrix
            if self.bias:
                a += self.biases[index][..., None, :]
        return a
