"""What every threshold on a score would do: the ROC and precision-recall curves, and the figures made of them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from dnn._system.arrays import Array


@dataclass(frozen=True)
class Counts:
    """Weights of rows: at each threshold of a curve, or for each class against the rest."""

    hits: Array
    claims: Array
    positives: Array | float
    total: Array | float

    @property
    def precision(self) -> Array:
        return _share(self.hits, self.claims)

    @property
    def recall(self) -> Array:
        return _share(self.hits, self.positives)

    @property
    def false_positive_rate(self) -> Array:
        return _share(self.claims - self.hits, self.total - self.positives)

    @property
    def f1(self) -> Array:
        return _share(2 * self.hits, self.claims + self.positives)

    @property
    def accuracy(self) -> Array:
        return 1 - _share(self.claims + self.positives - 2 * self.hits, self.total)

    @property
    def balanced_accuracy(self) -> Array:
        return np.asarray((1 + self.recall - self.false_positive_rate) / 2)

    @classmethod
    def of_classes(cls, chosen: Array, truth: Array, weights: Array, classes: int) -> "Counts":
        """A truth of -1 is of no class."""
        hits, claims = (np.bincount(chosen, own, classes) for own in (weights * (chosen == truth), weights))
        return cls(hits, claims, np.bincount(truth + 1, weights, classes + 1)[1:], float(weights.sum()))

    @classmethod
    def of_decisions(cls, chosen: Array, truth: Array, weights: Array) -> "Counts":
        """Both are 0 or 1, and (rows, targets). A truth of NaN or -1 is missing."""
        is_true, is_known = truth == 1, truth >= 0
        return cls(weights @ (chosen * is_true), weights @ (chosen * is_known), weights @ is_true, weights @ is_known)


@dataclass(frozen=True)
class Curve(Counts):
    """Point k claims every row whose score is at least `scores[k]`. The scores fall."""

    total: float
    scores: Array

    @classmethod
    def of(cls, scores: Array, is_positive: Array, weights: Array) -> "Curve":
        distinct, places = np.unique(-scores, return_inverse=True)
        hits, claims = (np.bincount(places, own).cumsum() for own in (weights * is_positive, weights))
        return cls(hits, claims, float(hits[-1]), float(claims[-1]), -distinct)

    @property
    def has_both(self) -> bool:
        return bool(0 < self.positives < self.total)

    @property
    def auc(self) -> float:
        """The chance that a positive row outranks a negative one, ties counting half."""
        return float(np.trapezoid(np.r_[0, self.recall], np.r_[0, self.false_positive_rate]))

    @property
    def average_precision(self) -> float:
        return float(np.diff(self.recall, prepend=0) @ self.precision)


# What `metric` may be. The first depend on a threshold, and the others only on the order of the rows.
DECISION_METRICS: dict[str, Callable[[Counts], Array]] = {
    "f1": lambda counts: counts.f1,
    "balanced_accuracy": lambda counts: counts.balanced_accuracy,
    "accuracy": lambda counts: counts.accuracy,
}
RANKING_METRICS = ("auc", "average_precision")


def effective_rows(weights: Array) -> float:
    """Kish's effective sample size: so many rows of equal weight would give a mean as precise."""
    shares = weights / weights.sum()
    return float(1 / (shares @ shares))


def order_figures(curves: list[Curve]) -> dict[str, float]:
    """The mean over those that have rows of both kinds."""
    whole = [curve for curve in curves if curve.has_both]
    return {name: float(np.mean([getattr(curve, name) for curve in whole])) for name in RANKING_METRICS if whole}


def _share(part: Array, whole: Array | float) -> Array:
    return np.asarray(part / np.where(whole, whole, 1))
