"""Validation figures: a few for every epoch, and more for the model that is kept."""

from collections.abc import Iterator, Sequence

import numpy as np

from dnn._system.arrays import Array
from dnn.encoding.targets import Target
from dnn.evaluation import auc
from dnn.nn.network import Network
from dnn.schema import REGRESSION
from dnn.training.batches import Batches


def score(networks: Sequence[Network], batches: Batches, held_out: Sequence[Array]) -> dict[str, float]:
    """Scores each network on its own held-out rows alone, and pools the results. Empty without rows."""
    rows, target = sum(map(len, held_out)), batches.target
    if not rows:
        return {}
    loss, measures = 0.0, []
    for z, y in _logits(networks, batches, held_out):
        loss += target.loss.total(z, y)
        measures.append(_measure(target, target.loss.outputs(z), y))
    values = np.concatenate(measures)
    mean = float(values.mean())
    if target.schema.task != REGRESSION:
        name, figure, error = "validation_accuracy", mean, _standard_error(values, batches)
    else:  # d sqrt(m) = sqrt(m) (dm / m) / 2
        name, figure = "validation_rmse", mean**0.5
        error = figure * _standard_error(values / (mean or 1), batches) / 2
    return {"validation_loss": loss / rows, name: figure, "validation_standard_error": error}


def final_figures(networks: Sequence[Network], batches: Batches, held_out: Sequence[Array]) -> dict[str, float]:
    """The loss's standard error, the scores of a constant guess, and for two classes the AUC and the recall."""
    rows, target = sum(map(len, held_out)), batches.target
    if not rows:
        return {}
    losses, pairs, sums = [], [], np.zeros((2, target.width))
    for z, y in _logits(networks, batches, held_out):
        losses.append(target.loss.by_row(z, y))
        sums += [y.sum(axis=1, dtype=np.float64), np.square(y, dtype=np.float64).sum(axis=1)]
        if len(target.schema.classes) == 2:
            decoded = target.decode(target.loss.outputs(z))
            pairs.append(np.array([decoded[:, 1], target.choose(decoded), target.choose(y.T)]))
    mean, variance = sums[0] / rows, np.maximum(0, sums[1] / rows - np.square(sums[0] / rows))
    figures = {
        "validation_loss_standard_error": _standard_error(np.concatenate(losses), batches),
        "baseline_loss": target.loss.of_the_mean(mean, variance),
        **{f"baseline_{name}": value for name, value in target.score_of_the_mean(mean, variance).items()},
    }
    return figures | (_for_two_classes(*np.hstack(pairs)) if pairs else {})


def _for_two_classes(chances: Array, chosen: Array, truth: Array) -> dict[str, float]:
    if (area := auc(chances, truth == 1)) is None:
        return {}
    rarer = int(truth.mean() <= 0.5)
    recall = float((chosen[truth == rarer] == rarer).mean())
    return {"validation_auc": area, "baseline_auc": 0.5, "validation_recall": recall, "baseline_recall": 0.0}


def _logits(networks: Sequence[Network], batches: Batches, held_out: Sequence[Array]) -> Iterator[tuple[Array, Array]]:
    for network, own_rows in zip(networks, held_out, strict=True):
        for x, y in batches.in_blocks(own_rows, max(network.sizes)):
            yield network.logits(x), y


def _standard_error(values: Array, batches: Batches) -> float:
    # Members that share their validation rows do not make those rows more.
    return float(values.std(dtype=np.float64) / min(len(values), batches.rows) ** 0.5)


def _measure(target: Target, outputs: Array, y: Array) -> Array:
    """For each row: the share of its labels that are right, or its squared error."""
    decoded = target.decode(outputs)
    if (chosen := target.choose(decoded)) is None:
        return np.asarray(np.square(decoded - target.unscale(y)).mean(axis=1))
    return np.asarray((chosen == target.choose(y.T)).reshape(len(chosen), -1).mean(axis=1))
