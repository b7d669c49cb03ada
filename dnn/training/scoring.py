"""Validation metrics: a few for every epoch, and more for the model that is kept."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np

from dnn._system.arrays import Array, blocks, union_of_rows
from dnn.encoding.batches import Batches
from dnn.encoding.targets import Target
from dnn.nn.backprop import Backprop
from dnn.nn.compute_context import ComputeContext
from dnn.nn.network import Network
from dnn.schema import REGRESSION

INVERSE_TEMPERATURES = (1.0, 0.9, 1.1, 0.8, 1.2, 1.35)  # for temperature scaling (Guo et al. 2017)
CLEARLY_WORSE, STANDARD_ERRORS = 0.05, 2  # a share of the loss, and its errors
ROWS_TO_JUDGE_COLUMNS = 4096  # for each network


class Scores(NamedTuple):
    metrics: dict[str, float]  # empty without rows
    inverse_temperature: float = 1.0  # at which they hold
    is_overfitted: bool = False  # answers that were nearer to their mean would have a lower loss


class _BlockScores(NamedTuple):
    """Of a block of rows."""

    losses: list[float]  # at each inverse temperature
    sums: list[Array]  # of z, of d(loss)/dz, and of their product
    measures: Array


class Scorer:
    """Scores each network on its own held-out rows alone, and pools the results."""

    def __init__(self, batches: Batches, held_out: Sequence[Array], context: ComputeContext) -> None:
        self.context = context
        self.batches = batches
        self.target = batches.target
        self.held_out = held_out
        self.weights = None if batches.weights is None else batches.weights[np.concatenate(held_out)].astype(np.float64)
        self.rows = sum(map(len, held_out)) if self.weights is None else float(self.weights.sum())
        # Networks that share rows do not make them more, and unequal weights make them fewer.
        self.distinct_rows = float(len(union_of_rows(held_out, batches.rows)))
        if self.weights is not None and self.rows:
            self.distinct_rows *= self.weights.mean() ** 2 / np.square(self.weights).mean()

    def score(
        self,
        networks: Sequence[Network],
        inverse_temperatures: Sequence[float] = (1.0,),
        checks_overfitting: bool = False,
    ) -> Scores:
        if not self.rows:
            return Scores({})
        target = self.target
        score_rows = partial(self._score_rows, inverse_temperatures, checks_overfitting)
        tallies = self.context.thread_pool.map(score_rows, networks, self.held_out)
        block_losses, block_sums, measures = zip(*chain.from_iterable(tallies), strict=True)
        losses, sums = (np.array(each, np.float64).sum(axis=0) for each in (block_losses, block_sums))
        values = np.concatenate(measures)
        if self.batches.units is not None:
            values *= np.square(self.batches.units[np.concatenate(self.held_out)])
        mean, best = float(np.average(values, weights=self.weights)), int(losses.argmin())
        if target.schema.task != REGRESSION:
            name, score, error = "validation_accuracy", mean, self._standard_error(values)
        else:  # d sqrt(m) = sqrt(m) (dm / m) / 2
            name, score = "validation_rmse", mean**0.5
            error = score * self._standard_error(values / (mean or 1)) / 2
        loss = float(losses[best]) / self.rows
        metrics = {"validation_loss": loss, name: score, "validation_standard_error": error}
        is_overfitted = checks_overfitting and bool((sums[2] - sums[0] * sums[1] / self.rows).sum() > 0)  # a covariance
        return Scores(metrics, inverse_temperatures[best], is_overfitted)

    def final_metrics(self, networks: Sequence[Network], guess: Array) -> dict[str, float]:
        """With the loss's standard error, the scores of a constant guess, and those of each of several targets."""
        if not self.rows:
            return {}
        error = self._standard_error(self.row_losses(networks))
        metrics = self.score(networks).metrics | {"validation_loss_standard_error": error} | self.baseline(guess)
        if self.target.schema.task == REGRESSION and self.target.width > 1:
            metrics |= self._by_target(networks, guess)
        return metrics

    def is_clearly_worse(self, networks: Sequence[Network], other: "Scorer", others: Sequence[Network]) -> bool:
        """Or may be, for all that can be told without rows."""
        if not (self.rows and other.rows):
            return True
        own, theirs = self.row_losses(networks), other.row_losses(others)
        usual = np.average(theirs, weights=other.weights)
        excess = np.average(own, weights=self.weights) - usual
        return bool(excess > max(CLEARLY_WORSE * usual, STANDARD_ERRORS * self._standard_error(own)))

    def row_losses(self, networks: Sequence[Network]) -> Array:
        logits = chain.from_iterable(map(self.logits, networks, self.held_out))
        return np.concatenate([np.empty(0), *(self.target.loss.by_row(z, y) for z, y, _ in logits)])

    def baseline(self, guess: Array) -> dict[str, float]:
        """The scores of always answering `guess`, which must come from the training rows as a model's answers do."""
        if not self.rows:
            return {}
        rows, z, total = np.concatenate(self.held_out), self.target.loss.link(guess)[:, None], 0.0
        for block in blocks(len(rows), self.target.width):
            y = self.target.expand(self.batches.targets[rows[block]])
            weights = None if self.weights is None else self.weights[block]
            total += self.target.loss.total(z.repeat(y.shape[1], axis=1), y, weights)
        scores = {"loss": total / self.rows, **self.target.score_of_constant(guess, *self.batches.target_moments(rows))}
        return {f"baseline_{name}": value for name, value in scores.items()}

    def column_derivatives(self, networks: Sequence[Network]) -> Array:
        """For each sparse column: d(the summed validation loss) / d(a factor on its weights)."""
        return np.asarray(sum(self.context.thread_pool.map(self._column_derivatives, networks, self.held_out)))

    def _by_target(self, networks: Sequence[Network], guess: Array) -> dict[str, float]:
        """Each RMSE in its target's own unit."""
        target, sums = self.target, np.zeros((3, self.target.width))
        for z, y, weights in chain.from_iterable(map(self.logits, networks, self.held_out)):
            truth = target.unscale(y)
            errors = [target.decode(outputs) - truth for outputs in (target.loss.outputs(z), guess[:, None])]
            sums += weights @ np.array([~np.isnan(truth), *np.nan_to_num(np.square(errors))])
        return {
            f"{whose}_rmse_{name}": float(np.sqrt(square / rows))
            for name, rows, *squares in zip(target.schema.targets, *sums, strict=True)
            for whose, square in zip(("validation", "baseline"), squares, strict=True)
            if rows
        }

    def _column_derivatives(self, network: Network, rows: Array) -> Array:
        columns, derivatives = network.sparse_columns(), np.zeros(len(network.sparse))
        unused_gradient = np.empty(network.dense_count, network.parameters.dtype)
        for x, y, sparse, weights in self.batches.in_blocks(rows[:: 1 + len(rows) // ROWS_TO_JUDGE_COLUMNS], network):
            assert sparse
            backprop = Backprop(network, self.target.loss, unused_gradient, len(x), self.context)
            backprop.run(x, y, np.empty_like(y), ready := sparse.ready(self.context.fast), weights)
            used, gradient = ready.gradient(backprop.deltas[0])
            by_input = np.einsum("iu,iu->i", gradient, network.table[used])
            derivatives += len(x) * np.bincount(columns[used], by_input, len(derivatives))
        return derivatives

    def _score_rows(
        self, inverse_temperatures: Sequence[float], checks_overfitting: bool, network: Network, rows: Array
    ) -> list[_BlockScores]:
        tallies, loss = [], self.target.loss
        for z, y, weights in self.logits(network, rows):
            losses = [loss.total(inverse_temperature * z, y, weights) for inverse_temperature in inverse_temperatures]
            sums = []
            if checks_overfitting:
                loss.gradient(z, y, derivatives := np.empty_like(z))
                derivatives *= z.shape[1] * weights
                sums = [z @ weights, derivatives.sum(axis=1), np.einsum("or,or->o", z, derivatives)]
            tallies.append(_BlockScores(losses, sums, _measure(self.target, loss.outputs(z), y)))
        return tallies

    def logits(self, network: Network, rows: Array) -> Iterator[tuple[Array, Array, Array]]:
        for x, y, sparse, weights in self.batches.in_blocks(rows, network):
            yield network.logits(x, sparse, self.context), y, np.ones(len(x), y.dtype) if weights is None else weights

    def _standard_error(self, values: Array) -> float:
        squares = np.subtract(values, np.average(values, weights=self.weights), dtype=np.float64)
        squares *= squares
        return float(np.sqrt(np.average(squares, weights=self.weights) / self.distinct_rows))


def _measure(target: Target, outputs: Array, y: Array) -> Array:
    """For each row: the share of its labels that are right, or its squared error."""
    decoded = target.decode(outputs)
    is_known = ~np.isnan(y.T)
    if (chosen := target.choose(decoded)) is None:
        return np.asarray(np.square(decoded - target.unscale(y)).mean(axis=1, where=is_known))
    is_right = chosen == target.choose(y.T)
    return np.asarray(is_right.mean(axis=1, where=is_known) if is_right.ndim > 1 else is_right.astype(np.float64))
