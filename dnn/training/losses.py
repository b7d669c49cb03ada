"""The loss that a regression's targets call for, and totals that match under a log link."""

from collections.abc import Sequence

import numpy as np

from dnn._system.arrays import Array
from dnn.data.dataset import Dataset
from dnn.encoding.batches import Batches
from dnn.encoding.objectives import POISSON, SQUARED
from dnn.encoding.pretrained.catalogue import AUTO
from dnn.encoding.targets import RegressionTarget
from dnn.nn.compute_context import ComputeContext
from dnn.nn.network import Network
from dnn.training.tasks import is_count

MANY_ZEROS = 0.25  # of the rows
BALANCED_ROWS = 500_000


def default_loss(data: Dataset) -> str:
    """AUTO leaves Tweedie to validation."""
    pairs = zip(data.targets, RegressionTarget.matrix(data.sample.targets).T, strict=True)
    targets = {name: values[~np.isnan(values)] for name, values in pairs}
    if negative_targets(data) or not all(values.any() for values in targets.values()):
        return SQUARED
    if all(is_count(name, values) for name, values in targets.items()):
        return POISSON
    return AUTO if all((values == 0).mean() >= MANY_ZEROS for values in targets.values()) else SQUARED


def negative_targets(data: Dataset) -> list[str]:
    return [name for name, column in data.targets.items() if (RegressionTarget.matrix({name: column}) < 0).any()]


def balance(stack: Network, batches: Batches, training: Sequence[Array], context: ComputeContext) -> None:
    """Shifts each network's last bias until its predictions add up to its training rows' total (Wüthrich 2020).

    Early stopping, dropout and Tweedie's own score equation all leave them apart.
    """
    for parameters, rows in zip(stack.parameters, training, strict=True):
        network, totals = stack.with_parameters(parameters), np.zeros((2, batches.target.width))
        for x, y, sparse, weights in batches.in_blocks(np.sort(rows)[:: 1 + len(rows) // BALANCED_ROWS], network):
            predicted = batches.target.loss.outputs(network.logits(x, sparse, context))
            totals += np.array([np.nan_to_num(y), predicted * ~np.isnan(y)]) @ (
                np.ones(len(x)) if weights is None else weights
            )
        network.biases[-1] += np.log(np.where(totals.all(axis=0), totals[0] / totals[1], 1))
