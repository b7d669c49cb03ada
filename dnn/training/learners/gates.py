"""A learned scale for each input, under an L1 penalty, so that a network can ignore what is noise.

Trees do that by never splitting on it. The first layer is trained as W = V diag(s); only the
product is stored, so a served network is an ordinary dense one.
"""

import numpy as np

from dnn._system.arrays import Array
from dnn.nn.network import Network
from dnn.nn.optimizers import Optimizer
from dnn.recipe import Recipe

FASTER = 6  # the scales' learning rate over the weights'


class Gates:
    """Steps every dense parameter of the network, as an optimizer does."""

    def __init__(self, network: Network, gradient: Array, rule: type[Optimizer], recipe: Recipe, rows: int) -> None:
        self.product, self.product_gradient = network.layers[0], network.split(gradient)[0]
        self.weights = self.product.copy()
        self.scales = np.ones(self.weights.shape[1], gradient.dtype)
        self.scales_gradient = np.empty_like(self.scales)
        # As in the square-root lasso: an input must stand out from noise, which shrinks as 1 / sqrt(rows).
        self.penalty = np.zeros_like(self.scales)
        self.penalty[: network.dense_sizes[0]] = recipe.sparsity / rows**0.5
        first = self.weights.size
        self.optimizers = [
            rule(self.scales, self.scales_gradient, recipe.momentum, recipe.weight_decay),
            rule(self.weights.reshape(-1), gradient[:first], recipe.momentum, recipe.weight_decay),
            rule(
                network.parameters[first : network.dense_count], gradient[first:], recipe.momentum, recipe.weight_decay
            ),
        ]

    def chain(self, noise: float) -> None:
        """From the gradient of W to those of s and, in its place, V. `noise` is the outputs' RMS error."""
        np.einsum("oi,oi->i", self.product_gradient, self.weights, out=self.scales_gradient)
        self.scales_gradient += noise * self.penalty * np.sign(self.scales)
        self.product_gradient *= self.scales

    def step(self, rate: float, number: int, strictness: float = 1.0) -> None:
        for optimizer, factor in zip(self.optimizers, (FASTER, 1, 1), strict=True):
            optimizer.step(rate * factor, number, strictness)
        np.multiply(self.weights, self.scales, out=self.product)

    def state(self) -> dict[str, Array]:
        moments = {
            f"{index}.{name}": moment
            for index, optimizer in enumerate(self.optimizers)
            for name, moment in optimizer.state().items()
        }
        return {"weights": self.weights, "scales": self.scales, **moments}
