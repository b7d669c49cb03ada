"""Validation figures: a few for every epoch, and more for the model that is kept."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from dnn._system.arrays import Array
from dnn.encoding.targets import Target
from dnn.evaluation import auc
from dnn.nn.backprop import Backprop
from dnn.nn.network import Network
from dnn.schema import REGRESSION
from dnn.training.batches import Batches

SHARPNESSES = (1.0, 0.9, 1.1, 0.8, 1.2, 1.35)  # the factors on the logits that calibration chooses from
ROWS_TO_JUDGE_COLUMNS = 4096  # for each network


class Scores(NamedTuple):
    figures: dict[str, float]  # empty without rows
    sharpness: float = 1.0  # at which they hold
    is_overfitted: bool = False  # answers that were nearer to their mean would have a lower loss


class Scorer:
    """Scores each network on its own held-out rows alone, and pools the results."""

    def __init__(self, batches: Batches, held_out: Sequence[Array]) -> None:
        self.batches = batches
        self.target = batches.target
        self.held_out = held_out
        self.rows = sum(map(len, held_out))
        self.distinct_rows = len(np.unique(np.concatenate(held_out)))  # networks that share rows do not make them more

    def score(self, networks: Sequence[Network], sharpnesses: Sequence[float] = (1.0,)) -> Scores:
        if not self.rows:
            return Scores({})
        target = self.target
        losses, measures = np.zeros(len(sharpnesses)), []
        sums = np.zeros((3, target.width))  # of z, of d(loss)/dz, and of their product
        for z, y in self._logits(networks):
            target.loss.gradient(z, y, slopes := np.empty_like(z))
            slopes *= z.shape[1]
            sums += [z.sum(axis=1), slopes.sum(axis=1), np.einsum("or,or->o", z, slopes)]
            losses += [target.loss.total(sharpness * z, y) for sharpness in sharpnesses]
            measures.append(_measure(target, target.loss.outputs(z), y))
        values = np.concatenate(measures)
        mean, best = float(values.mean()), int(losses.argmin())
        if target.schema.task != REGRESSION:
            name, figure, error = "validation_accuracy", mean, self._standard_error(values)
        else:  # d sqrt(m) = sqrt(m) (dm / m) / 2
            name, figure = "validation_rmse", mean**0.5
            error = figure * self._standard_error(values / (mean or 1)) / 2
        loss = float(losses[best]) / self.rows
        figures = {"validation_loss": loss, name: figure, "validation_standard_error": error}
        covariance = sums[2] - sums[0] * sums[1] / self.rows
        return Scores(figures, sharpnesses[best], bool(covariance.sum() > 0))

    def final_figures(self, networks: Sequence[Network]) -> dict[str, float]:
        """The loss's standard error, the scores of a constant guess, and for two classes the AUC and the recall."""
        rows, target = self.rows, self.target
        if not rows:
            return {}
        losses, pairs, sums = [], [], np.zeros((2, target.width))
        for z, y in self._logits(networks):
            losses.append(target.loss.by_row(z, y))
            sums += [y.sum(axis=1, dtype=np.float64), np.square(y, dtype=np.float64).sum(axis=1)]
            if len(target.schema.classes) == 2:
                decoded = target.decode(target.loss.outputs(z))
                pairs.append(np.array([decoded[:, 1], target.choose(decoded), target.choose(y.T)]))
        mean, variance = sums[0] / rows, np.maximum(0, sums[1] / rows - np.square(sums[0] / rows))
        figures = {
            "validation_loss_standard_error": self._standard_error(np.concatenate(losses)),
            "baseline_loss": target.loss.of_the_mean(mean, variance),
            **{f"baseline_{name}": value for name, value in target.score_of_the_mean(mean, variance).items()},
        }
        return figures | (_for_two_classes(*np.hstack(pairs)) if pairs else {})

    def column_slopes(self, networks: Sequence[Network]) -> Array:
        """For each sparse column: d(the summed validation loss) / d(a factor on its weights)."""
        columns, slopes = networks[0].sparse_columns(), np.zeros(len(networks[0].sparse))
        unused_gradient = np.empty(networks[0].dense_count, networks[0].parameters.dtype)
        for network, rows in zip(networks, self.held_out, strict=True):
            some = rows[:: 1 + len(rows) // ROWS_TO_JUDGE_COLUMNS]
            for padded, y, sparse in self.batches.in_blocks(some, max(network.dense_sizes)):
                assert sparse
                x, z, pieces = padded if network.bias else padded[:, :-1], np.empty_like(y), list(sparse.pieces())
                backprop = Backprop(network, unused_gradient, len(x))
                backprop.forward(x, z, pieces)
                self.target.loss.gradient(z, y, backprop.deltas[-1])
                backprop.backward(x)
                for piece in pieces:
                    by_input = np.einsum("iu,iu->i", piece.gradient(backprop.deltas[0]), network.table[piece.used])
                    slopes += len(x) * np.bincount(columns[piece.used], by_input, len(slopes))
        return slopes

    def _logits(self, networks: Sequence[Network]) -> Iterator[tuple[Array, Array]]:
        for network, own_rows in zip(networks, self.held_out, strict=True):
            for x, y, sparse in self.batches.in_blocks(own_rows, max(network.dense_sizes)):
                yield network.logits(x[:, :-1], sparse), y

    def _standard_error(self, values: Array) -> float:
        return float(values.std(dtype=np.float64) / self.distinct_rows**0.5)


def _for_two_classes(chances: Array, chosen: Array, truth: Array) -> dict[str, float]:
    if (area := auc(chances, truth == 1)) is None:
        return {}
    rarer = int(truth.mean() <= 0.5)
    recall = float((chosen[truth == rarer] == rarer).mean())
    return {"validation_auc": area, "baseline_auc": 0.5, "validation_recall": recall, "baseline_recall": 0.0}


def _measure(target: Target, outputs: Array, y: Array) -> Array:
    """For each row: the share of its labels that are right, or its squared error."""
    decoded = target.decode(outputs)
    if (chosen := target.choose(decoded)) is None:
        return np.asarray(np.square(decoded - target.unscale(y)).mean(axis=1))
    return np.asarray((chosen == target.choose(y.T)).reshape(len(chosen), -1).mean(axis=1))
