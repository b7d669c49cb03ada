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
    loss = measure = 0.0
    for network, own_rows in zip(networks, held_out, strict=True):
        for x, y in feed.in_blocks(own_rows, max(network.sizes)):
            z = network.logits(x)
            loss += target.loss.total(z, y)
            if target.task == CLASSIFICATION:
                measure += float((z.argmax(axis=0) == y.argmax(axis=0)).sum())
            elif target.task == REGRESSION:
                measure += float(np.square((target.loss.outputs(z) - y).T * target.scale).sum()) / len(y)
            else:
                measure += float(((z > 0) == (y > 0.5)).sum()) / len(y)
    if target.task == REGRESSION:
        return {"validation_loss": loss / rows, "validation_rmse": (measure / rows) ** 0.5}
    return {"validation_loss": loss / rows, "validation_accuracy": measure / rows}
