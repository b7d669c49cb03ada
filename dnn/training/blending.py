"""Stacking (Wolpert 1992): each network is blended with a ridge fit to its own training rows.

Out-of-fold predictions choose one penalty and one share for all of them.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dnn._system.arrays import Array
from dnn.encoding.batches import Batches
from dnn.encoding.codec import LinearTerms
from dnn.nn.linear import RidgePath
from dnn.nn.network import Network
from dnn.training.scoring import Scorer

MOST_OUTPUTS, MOST_TERMS = 16, 4000
MOST_ROWS, MOST_VALUES = 5000, 500_000  # of one fit
PENALTIES = np.geomspace(30, 1e-7, 18)
# Bins end with the training range. Under a smaller penalty, large slopes would no longer cancel for a row beyond it.
LEAST_PENALTY_WITH_BINS = 1e-3
WORSE_PENALTIES = 2  # in a row, which end the path
SHARES = np.linspace(0, 1, 21)
LEAST_GAIN = 0.002  # of the loss


class _Rows(NamedTuple):
    numbers: Array
    x: Array  # the linear terms
    y: Array
    weights: Array | None


class _Fits(NamedTuple):
    loss: float  # out of fold
    penalty: float
    coefficients: list[Array]  # for each fold


class _Ridges:
    """Ridge fits on one choice of terms, at the best penalty."""

    def __init__(
        self,
        terms: LinearTerms,
        penalties: Array,
        stack: Network,
        batches: Batches,
        training: list[Array],
        scorer: Scorer,
    ) -> None:
        self.terms, self.stack, self.batches, self.loss = terms, stack, batches, batches.target.loss
        self.held = [self._sample(scorer.batches, rows) for rows in scorer.held_out]
        paths, self.best, worse = list(map(self.path, training)), _Fits(math.inf, 0.0, []), 0
        for penalty in penalties:
            coefficients = [path.fit(penalty) for path in paths]
            if (loss := self.loss_of(self._logits(coefficients))) < self.best.loss:
                self.best, worse = _Fits(loss, penalty, coefficients), 0
            elif (worse := worse + 1) == WORSE_PENALTIES:
                break

    @property
    def logits(self) -> Array:
        return self._logits(self.best.coefficients)

    def path(self, rows: Array) -> RidgePath:
        _, x, y, weights = self._sample(self.batches, rows)
        return RidgePath(x, y, weights, self.loss, self.loss.link(self.batches.best_constant(np.sort(rows))))

    def loss_of(self, logits: Array) -> float:
        """(outputs, rows), for the held-out rows of every fold."""
        parts = np.split(logits, np.cumsum([len(own.x) for own in self.held[:-1]], dtype=int), axis=1)
        return sum(self.loss.total(z, own.y, own.weights) for z, own in zip(parts, self.held, strict=True))

    def _logits(self, coefficients: list[Array]) -> Array:
        return np.vstack([own.x @ fit[:-1] + fit[-1] for own, fit in zip(self.held, coefficients, strict=True)]).T

    def _sample(self, source: Batches, rows: Array) -> _Rows:
        most = min(MOST_ROWS, max(MOST_ROWS // 10, MOST_VALUES // len(self.terms.sizes)))
        rows = np.random.default_rng(0).permutation(np.sort(rows))[:most]
        x = np.concatenate([self.terms.of(block.x) for block in source.in_blocks(rows, self.stack, unfolded=True)])
        weights = None if source.weights is None else source.weights[rows]
        return _Rows(rows, x, source.target.expand(source.targets[rows]), weights)


class Blend(NamedTuple):
    linear: Array  # (networks, dense inputs + 1, outputs)
    share: float


def fit_blend(
    stack: Network,
    terms: LinearTerms,
    batches: Batches,
    training: Sequence[Array],
    scorer: Scorer,
    validated: slice,
    must_gain: bool = True,
) -> Blend | None:
    """`training` has each network's rows, and `scorer` those that the networks in `validated` did not train on."""
    has_room = len(stack.sizes) > 2 and stack.sizes[-1] <= MOST_OUTPUTS and 0 < len(terms.sizes) <= MOST_TERMS
    if not (has_room and scorer.rows):
        return None
    held_out = dict(zip(range(len(training))[validated], scorer.held_out, strict=True))
    held_out = {number: rows for number, rows in held_out.items() if len(rows)}
    scorer = Scorer(scorer.batches, list(held_out.values()), scorer.context)
    choices = [(terms.without_bins(), PENALTIES)]
    if terms.sizes.max() > 1:
        choices.append((terms, PENALTIES[PENALTIES >= LEAST_PENALTY_WITH_BINS]))
    tried = (_Ridges(*choice, stack, batches, [training[number] for number in held_out], scorer) for choice in choices)
    ridges = min(tried, key=lambda each: each.best.loss)
    if not ridges.best.coefficients:
        return None

    pairs = zip(stack.parameters[list(held_out)], ridges.held, strict=True)
    own = np.hstack([z for each, held in pairs for z, _, _ in scorer.logits(stack.with_parameters(each), held.numbers)])
    towards = ridges.logits - own
    losses = [ridges.loss_of(own + share * towards) for share in SHARES]
    if must_gain and not min(losses) < (1 - LEAST_GAIN) * losses[0]:
        return None
    known = dict(zip(held_out, ridges.best.coefficients, strict=True))
    fits = [known[n] if n in known else ridges.path(rows).fit(ridges.best.penalty) for n, rows in enumerate(training)]
    return Blend(np.array(list(map(ridges.terms.on_inputs, fits))), float(SHARES[np.argmin(losses)]))
