"""The validation figures of an epoch."""

from collections.abc import Sequence

import numpy as np

from dnn.arrays import Array
from dnn.feed import Feed
from dnn.network import Network
from dnn.schema.targets import CLASSIFICATION, REGRESSION


def score(networks: Sequence[Network], feed: Feed, held_out: Sequence[Array]) -> dict[str, float]:
    """Scores each network on its own held-out rows alone, and pools the results. Empty without rows."""
    rows = sum(map(len, held_out))
    if not rows:
        return {}
    target = feed.target
    loss, measures = 0.0, []  # for each row: its squared error, or the share of its outputs that are right
    for network, own_rows in zip(networks, held_out, strict=True):
        for x, y in feed.in_blocks(own_rows, max(network.sizes)):
            z = network.logits(x)
            loss += target.loss.total(z, y)
            if target.task == CLASSIFICATION:
                measures.append(z.argmax(axis=0) == y.argmax(axis=0))
            elif target.task == REGRESSION:
                measures.append(np.square((target.loss.outputs(z) - y).T * target.scale).mean(axis=1))
            else:
                measures.append(((z > 0) == (y > 0.5)).mean(axis=0))
    values = np.concatenate(measures)
    mean = float(values.mean())
    # Members that share their validation rows do not make those rows more.
    distinct = min(rows, feed.rows)
    if target.task != REGRESSION:
        name, figure, error = "validation_accuracy", mean, float(values.std()) / distinct**0.5
    else:  # d sqrt(m) = sqrt(m) (dm / m) / 2
        name, figure = "validation_rmse", mean**0.5
        error = figure * float((values / (mean or 1)).std()) / distinct**0.5 / 2
    return {"validation_loss": loss / rows, name: figure, "validation_standard_error": error}
