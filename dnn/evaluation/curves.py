"""What every threshold on a score would do: the ROC and precision-recall curves, and the metrics made of them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from dnn._system.arrays import Array


@dataclass(frozen=True)
class Counts:
    """Weights of rows: at each threshold of a curve, or for each class against the rest."""

    true_positives: Array
    predicted_positives: Array
    positives: Array | float
    total: Array | float

    @property
    def precision(self) -> Array:
        return _share(self.true_positives, self.predicted_positives)

    @property
    def recall(self) -> Array:
        return _share(self.true_positives, self.positives)

    @property
    def false_positive_rate(self) -> Array:
        return _share(self.predicted_positives - self.true_positives, self.total - self.positives)

    @property
    def f1(self) -> Array:
        return _share(2 * self.true_positives, self.predicted_positives + self.positives)

    @property
    def accuracy(self) -> Array:
        return 1 - _share(self.predicted_positives + self.positives - 2 * self.true_positives, self.total)

    @property
    def balanced_accuracy(self) -> Array:
        return np.asarray((1 + self.recall - self.false_positive_rate) / 2)

    @classmethod
    def of_classes(cls, chosen: Array, truth: Array, weights: Array, classes: int) -> "Counts":
        """A truth of -1 is of no class."""
        true_positives, predicted_positives = (
            np.bincount(chosen, own, classes) for own in (weights * (chosen == truth), weights)
        )
        return cls(
            true_positives, predicted_positives, np.bincount(truth + 1, weights, classes + 1)[1:], float(weights.sum())
        )

    @classmethod
    def of_decisions(cls, chosen: Array, truth: Array, weights: Array) -> "Counts":
        """Both are 0 or 1, and (rows, targets). A truth of NaN or -1 is missing."""
        is_true, is_known = truth == 1, truth >= 0
        return cls(weights @ (chosen * is_true), weights @ (chosen * is_known), weights @ is_true, weights @ is_known)


@dataclass(frozen=True)
class Curve(Counts):
    """Point k predicts as positive every row whose score is at least `scores[k]`. The scores fall."""

    total: float
    scores: Array

    @classmethod
    def of(cls, scores: Array, is_positive: Array, weights: Array) -> "Curve":
        distinct, places = np.unique(-scores, return_inverse=True)
        true_positives, predicted_positives = (
            np.bincount(places, own).cumsum() for own in (weights * is_positive, weights)
        )
        return cls(
            true_positives, predicted_positives, float(true_positives[-1]), float(predicted_positives[-1]), -distinct
        )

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


def ranking_metrics(curves: list[Curve]) -> dict[str, float]:
    """The mean over those that have rows of both kinds."""
    whole = [curve for curve in curves if curve.has_both]
    return {name: float(np.mean([getattr(curve, name) for curve in whole])) for name in RANKING_METRICS if whole}


def _share(part: Array, whole: Array | float) -> Array:
    return np.asarray(part / np.where(whole, whole, 1))
