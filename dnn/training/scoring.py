"""The validation figures of an epoch."""

from collections.abc import Sequence

import numpy as np

from dnn._system.arrays import Array
from dnn.encoding.targets import Target
from dnn.nn.network import Network
from dnn.schema import REGRESSION
from dnn.training.batches import Batches


def score(networks: Sequence[Network], batches: Batches, held_out: Sequence[Array]) -> dict[str, float]:
    """Scores each network on its own held-out rows alone, and pools the results. Empty without rows."""
    rows = sum(map(len, held_out))
    if not rows:
        return {}
    target = batches.target
    loss, measures = 0.0, []
    for network, own_rows in zip(networks, held_out, strict=True):
        for x, y in batches.in_blocks(own_rows, max(network.sizes)):
            z = network.logits(x)
            loss += target.loss.total(z, y)
            measures.append(_measure(target, target.loss.outputs(z), y))
    values = np.concatenate(measures)
    mean = float(values.mean())
    # Members that share their validation rows do not make those rows more.
    distinct = min(rows, batches.rows)
    if target.schema.task != REGRESSION:
        name, figure, error = "validation_accuracy", mean, float(values.std()) / distinct**0.5
    else:  # d sqrt(m) = sqrt(m) (dm / m) / 2
        name, figure = "validation_rmse", mean**0.5
        error = figure * float((values / (mean or 1)).std()) / distinct**0.5 / 2
    return {"validation_loss": loss / rows, name: figure, "validation_standard_error": error}


def _measure(target: Target, outputs: Array, y: Array) -> Array:
    """For each row: the share of its labels that are right, or its squared error."""
    chosen = target.choose(target.decode(outputs))
    if chosen is None:
        return np.asarray(np.square((outputs - y).T * target.scaling.scale).mean(axis=1))
    return np.asarray((chosen == target.choose(y.T)).reshape(len(chosen), -1).mean(axis=1))
