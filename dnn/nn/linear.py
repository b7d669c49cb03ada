"""Generalised linear models under a ridge penalty, and their place inside a ReLU network."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np

from dnn._system.arrays import Array
from dnn.nn.losses import Loss
from dnn.nn.network import Network

MOST_STEPS, MEMORY, MOST_HALVINGS = 30, 6, 12
TOLERANCE = 1e-4  # the relative gain of a step, below which the search ends


class RidgePath:
    """Fits z = x W + b for one penalty after another, each from the last solution.

    It works on the principal components of x, in which a diagonal preconditioner is nearly the Hessian.
    """

    def __init__(self, x: Array, y: Array, weights: Array | None, loss: Loss, start: Array) -> None:
        """x is (rows, inputs), y is (outputs, rows), and `start` has the logits of the best constant."""
        self.y, self.loss = y.astype(np.float64), loss
        self.weights = np.ones(len(x)) if weights is None else weights / (weights.mean(dtype=np.float64) or 1)
        self.means = self.weights @ x / len(x)
        variances, self.axes = _principal_components((x - self.means) * np.sqrt(self.weights / len(x))[:, None])
        self.x = np.c_[(x - self.means) @ self.axes, np.ones(len(x))]
        self.variances, self.is_penalised = np.r_[variances, 1], np.r_[np.ones(len(variances)), 0]
        self.solution = np.zeros((len(y), len(variances) + 1))
        self.solution[:, -1] = start

    def fit(self, penalty: float) -> Array:
        """(inputs + 1, outputs), with the bias last."""
        penalties = penalty * self.is_penalised

        def objective(solution: Array) -> tuple[float, Array]:
            z = solution @ self.x.T
            self.loss.gradient(z, self.y, derivatives := np.empty_like(z))
            value = self.loss.total(z, self.y, self.weights) / len(self.x) + (penalties * solution**2).sum() / 2
            return value, (derivatives * self.weights) @ self.x + penalties * solution

        self.solution = lbfgs(objective, self.solution, 1 / (self.variances + penalties))
        slopes = self.axes @ self.solution[:, :-1].T
        return np.vstack([slopes, self.solution[:, -1] - self.means @ slopes])


def _principal_components(x: Array) -> tuple[Array, Array]:
    """The variances and the axes (inputs, components), from the smaller of the two Gram matrices."""
    is_wide = x.shape[1] > len(x)
    variances, vectors = np.linalg.eigh(x @ x.T if is_wide else x.T @ x)
    is_kept = variances > 1e-12 * variances.max(initial=0) + 1e-30
    variances, vectors = variances[is_kept], vectors[:, is_kept]
    return variances, x.T @ vectors / np.sqrt(variances) if is_wide else vectors


def lbfgs(objective: Callable[[Array], tuple[float, Array]], point: Array, preconditioner: Array) -> Array:
    """Minimises by L-BFGS (Liu and Nocedal 1989) with backtracking. `objective` gives its value and its gradient."""
    (value, gradient), pairs = objective(point), list[tuple[Array, Array]]()
    for _ in range(MOST_STEPS):
        step = -_newton_direction(gradient, pairs[-MEMORY:], preconditioner)
        for _ in range(MOST_HALVINGS):
            new_value, new_gradient = objective(point + step)
            if new_value <= value + 0.1 * np.vdot(gradient, step):
                break
            step /= 2
        else:
            return point
        if np.vdot(step, new_gradient - gradient) > 0:
            pairs.append((step, new_gradient - gradient))
        gain, point, value, gradient = value - new_value, point + step, new_value, new_gradient
        if gain <= TOLERANCE * abs(value):
            break
    return point


def _newton_direction(gradient: Array, pairs: list[tuple[Array, Array]], preconditioner: Array) -> Array:
    """The two-loop recursion, over steps and the changes of the gradient that they made."""
    direction, shares = gradient.copy(), []
    for step, change in reversed(pairs):
        shares.append(np.vdot(step, direction) / np.vdot(step, change))
        direction -= shares[-1] * change
    direction *= preconditioner
    for step, change in pairs[-1:]:
        direction *= np.vdot(step, change) / np.vdot(change, preconditioner * change)
    for step, change in pairs:
        direction += (shares.pop() - np.vdot(change, direction) / np.vdot(step, change)) * step
    return direction


def with_linear_path(stack: Network, linear: Array, share: float) -> Network:
    """Networks whose logits are their own blended with `linear`, which is (networks, dense inputs + 1, outputs).

    f = relu(f) - relu(-f), so two more units for each output, in each hidden layer, carry it to the end.
    """
    inputs, *hidden, outputs = stack.sizes
    sizes, added = [inputs, *(size + 2 * outputs for size in hidden), outputs], 2 * outputs
    count = sum(after * (before + 1) for before, after in pairwise(sizes))
    wide = Network(sizes, stack.activation, True, np.zeros((len(linear), count), np.float32), stack.sparse)
    for old, new in zip([*stack.matrices, stack.table], [*wide.matrices, wide.table], strict=True):
        new[:, : old.shape[1], : old.shape[2]] = old
    for old, new in zip(stack.biases, wide.biases, strict=True):
        new[:, : old.shape[1]] = old
    wide.scale_logits(1 - share)
    wide.layers[0][..., -added:] = np.concatenate([linear, -linear], axis=-1)
    for matrix in wide.matrices[1:-1]:
        matrix[:, -added:, -added:] = np.eye(added)
    wide.matrices[-1][:, -added:] = share * np.vstack([np.eye(outputs), -np.eye(outputs)])
    return wide
