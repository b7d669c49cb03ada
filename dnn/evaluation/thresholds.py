"""Choosing a threshold from the validation answers, and what to expect of it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import msgspec
import numpy as np

from dnn._system.arrays import Array
from dnn.data.table import Column, find_column
from dnn.encoding.targets import class_indices
from dnn.errors import InvalidSetting, listed, quoted
from dnn.evaluation.curves import DECISION_METRICS, Counts, Curve
from dnn.evaluation.results import Threshold
from dnn.options import option
from dnn.schema import MULTILABEL, Schema

USUAL, SMALLEST = 0.5, 1e-30
THRESHOLD_METRICS = ("precision", "recall", *DECISION_METRICS)


class ValidationScores(msgspec.Struct, frozen=True):
    """For each validation row, and each of `Schema.decided`."""

    scores: Array
    truth: Array  # 0 or 1, or -1 where a row lacks that target
    weights: Array

    def __post_init__(self) -> None:
        is_shaped = self.scores.ndim == 2 and self.scores.shape == self.truth.shape and self.scores.size
        if not (is_shaped and self.weights.shape == self.scores.shape[:1] and self.weights.min() >= 0):
            raise ValueError("the validation answers are malformed")

    @property
    def has_both(self) -> Array:
        """For each: whether some rows are positive and some are not."""
        return np.asarray((self.truth == 0).any(axis=0) & (self.truth == 1).any(axis=0))

    def curve(self, place: int) -> Curve:
        truth = self.truth[:, place]
        return Curve.of(self.scores[:, place], truth == 1, self.weights.astype(np.float64) * (truth >= 0))

    def counts(self, thresholds: list[float]) -> Counts:
        chosen = self.scores >= np.array(thresholds, np.float32)
        return Counts.of_decisions(chosen, self.truth, self.weights.astype(np.float64))


@dataclass(frozen=True, kw_only=True)
class ThresholdRule:
    """How to choose a threshold. One of the first four is set."""

    at: float | None = None
    recall: float | None = None  # the least
    precision: float | None = None  # the least
    metric: str | None = None  # to make the most of
    positive: str | None = None  # another positive class
    only: str | None = None  # of several targets, the one to change

    def __post_init__(self) -> None:
        if self.positive is not None:  # it may be a number or a truth value
            vars(self)["positive"] = Column.of([self.positive]).texts()[0]
        shares = {"at": self.at, "recall": self.recall, "precision": self.precision}
        if sum(value is not None for value in (*shares.values(), self.metric)) != 1:
            raise InvalidSetting(f"give one of {', '.join(map(option, shares))} or {option('metric')}")
        for name, share in shares.items():
            if share is not None and not (isinstance(share, float | int | np.floating) and 0 < share <= 1):
                raise InvalidSetting(f"{option(name)} must be above 0 and at most 1, got {quoted(share)}")
        if self.metric is not None and self.metric not in DECISION_METRICS:
            raise InvalidSetting(
                f"a threshold's metric is one of {listed(DECISION_METRICS)}, got {quoted(self.metric)}"
            )

    def __str__(self) -> str:
        if self.metric:
            return f"best {self.metric}"
        return next(f"{name} {value:g}" for name in ("at", "recall", "precision") if (value := getattr(self, name)))


def choose(schema: Schema, answers: ValidationScores | None, rule: ThresholdRule) -> list[float]:
    """For each of `Schema.decided`. Only the rule `at` needs no answers. A metric skips a target that never varies."""
    names = list(schema.decided)
    if rule.only is not None and rule.only not in names:
        raise InvalidSetting(f"{option('only')} must be one of {listed(names)}, got {quoted(rule.only)}")
    thresholds = list(schema.thresholds or [USUAL] * len(names))
    for place, name in enumerate(names):
        if rule.only not in (None, name):
            continue
        if rule.at or not answers:
            thresholds[place] = rule.at or USUAL
        elif answers.has_both[place] or rule.only or not (rule.metric and answers.has_both.any()):
            thresholds[place] = _on_curve(answers.curve(place), name, rule)
    return list(map(float, thresholds))


def expected(schema: Schema, answers: ValidationScores | None, rules: Mapping[str, ThresholdRule]) -> list[Threshold]:
    pairs = list(zip(schema.decided, schema.thresholds, strict=False))
    found = _expected(pairs, answers) if answers and pairs else [Threshold(of=name, at=at) for name, at in pairs]
    return [replace(each, rule=str(rules.get(each.of, ""))) for each in found]


def rule_behind(threshold: Threshold) -> ThresholdRule:
    """For a version of 0.2.0, which stored no rule: the recall that its threshold has, if that is known."""
    if threshold.recall and threshold.at != USUAL:
        return ThresholdRule(recall=max(0.01, round(threshold.recall, 2)))
    return ThresholdRule(at=threshold.at or SMALLEST)


def matching_outputs(old: Schema, new: Schema) -> dict[str, str]:
    """From each class or target that has a threshold in `old`, to its name in `new`."""
    if not old.thresholds or old.task != new.task:
        return {}
    if old.task == MULTILABEL:
        return {name: own for name in old.targets if (own := find_column(new.targets, name))}
    if len(new.classes) != 2 or old.other_target(new):
        return {}
    index = int(class_indices(Column.of_texts([old.positive]), new.classes)[0][0])
    return {old.positive: new.classes[index]} if index >= 0 else {}


def curve_of(schema: Schema, answers: ValidationScores | None, only: str | None) -> list[Threshold]:
    """What each hundredth would give, as the threshold of one class or target."""
    if not answers:
        return []
    name = only or next(iter(schema.decided))
    own = [list(schema.decided).index(name)]
    alone = ValidationScores(answers.scores[:, own], answers.truth[:, own], answers.weights)
    return [_expected([(name, step / 100)], alone)[0] for step in range(1, 100)]


def _expected(pairs: list[tuple[str, float]], answers: ValidationScores) -> list[Threshold]:
    counts = answers.counts([at for _, at in pairs])
    metrics = np.column_stack(
        [counts.precision, counts.recall, counts.f1, counts.predicted_positives / counts.total]
    ).tolist()
    return [
        Threshold(of=name, at=at, precision=precision, recall=recall, f1=f1, chosen=chosen)
        for (name, at), (precision, recall, f1, chosen) in zip(pairs, metrics, strict=True)
    ]


def metrics_at(answers: ValidationScores, thresholds: list[float]) -> dict[str, float]:
    """A model's metrics that depend on its thresholds. Of several targets, the mean."""
    counts = answers.counts(thresholds)
    is_usual = np.asarray(counts.positives) > counts.total / 2
    constant = Counts(counts.positives * is_usual, counts.total * is_usual, counts.positives, counts.total)
    metrics = {
        f"{whose}_{name}": float(getattr(own, name).mean())
        for whose, own in (("validation", counts), ("baseline", constant))
        for name in THRESHOLD_METRICS
    }
    if len(thresholds) == 1 and (curve := answers.curve(0)).has_both:  # the positive class may have changed
        metrics["validation_average_precision"] = curve.average_precision
        metrics["baseline_average_precision"] = float(curve.positives) / curve.total
    return metrics


def _on_curve(curve: Curve, name: str, rule: ThresholdRule) -> float:
    if not curve.has_both:
        raise InvalidSetting(f"the validation rows are all {quoted(name)} or none is, so they show no threshold for it")
    if rule.metric:
        point = int(DECISION_METRICS[rule.metric](curve).argmax())
    elif rule.recall:
        point = int((curve.recall >= rule.recall).argmax())
    elif not (reached := curve.precision >= (rule.precision or 0)).any():
        raise InvalidSetting(
            f"no threshold gives {quoted(name)} that precision: the most is {curve.precision.max():.3f}"
        )
    else:
        point = int((curve.true_positives * reached).argmax())
    # Halfway to the next score, so that rounding moves no validation row across it.
    lowest, following = curve.scores[point], curve.scores[point + 1] if point + 1 < len(curve.scores) else np.float32(0)
    middle = np.float32((lowest + following) / 2)
    return float(middle if middle > following else lowest)
