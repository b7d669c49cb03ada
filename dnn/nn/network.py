"""A dense network: one flat parameter vector, with a view for each layer."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from dnn._system.arrays import Array, aligned
from dnn.nn.activations import ACTIVATIONS


def parameter_count(sizes: Sequence[int], bias: bool) -> int:
    return sum(outputs * (inputs + bias) for inputs, outputs in pairwise(sizes))


class Network:
    """Each layer is an (outputs, inputs + 1) matrix whose last column is the bias.

    With a 1 appended to its input, a layer's forward pass and its gradient are one product each.
    Given (members, parameters), it is a stack of networks that answer together, and every array
    gains that first axis.
    """

    def __init__(
        self, sizes: Sequence[int], activation: str, bias: bool = True, parameters: Array | None = None
    ) -> None:
        self.sizes = tuple(sizes)
        self.activation = activation
        self.bias = bias
        if parameters is None:
            parameters = aligned((parameter_count(sizes, bias),))
        self.parameters = parameters
        self.layers = self.split(parameters)
        self.weights = [layer[..., :inputs] for layer, inputs in zip(self.layers, sizes, strict=False)]
        self.biases = [layer[..., -1] for layer in self.layers] if bias else []

    def split(self, flat: Array) -> list[Array]:
        """A view for each layer of a vector that is laid out as the parameters are."""
        layers, start = [], 0
        for inputs, outputs in pairwise(self.sizes):
            end = start + outputs * (inputs + self.bias)
            layers.append(flat[..., start:end].reshape(*flat.shape[:-1], outputs, -1))
            start = end
        return layers

    def with_parameters(self, parameters: Array) -> "Network":
        return Network(self.sizes, self.activation, self.bias, parameters)

    def randomize(self, rng: np.random.Generator) -> "Network":
        for weights in self.weights:
            gain = 1.0 if weights is self.weights[-1] else ACTIVATIONS[self.activation].gain
            weights[...] = rng.standard_normal(weights.shape, np.float32) * (gain / weights.shape[1] ** 0.5)
        return self

    def logits(self, x: Array) -> Array:
        """(rows, inputs) -> (outputs, rows). Changes nothing, so threads may share a network."""
        activate = ACTIVATIONS[self.activation].apply
        a = x.T
        for index, weights in enumerate(self.weights):
            if index:
                activate(a)
            # BLAS is slow to transpose, so it is given the smaller matrix for that.
            a = (x @ weights.mT).mT if not index and len(x) > self.sizes[1] else weights @ a
            if self.bias:
                a += self.biases[index][..., None]
        return a
