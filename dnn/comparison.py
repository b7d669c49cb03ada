"""Several models on the same rows. Pairing the rows shows a difference that their separate errors would hide."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from dnn._system.arrays import Array
from dnn._system.markup import html_table
from dnn.data.words import loosely
from dnn.errors import InvalidInput, InvalidSetting, counted, listed
from dnn.evaluation import Evaluation, log_losses
from dnn.schema import CLASSIFICATION, REGRESSION

BETTER, WORSE, CANNOT_TELL = "better", "worse", "cannot tell"
NORMAL_95 = 1.959964
FEWEST_ROWS = 20  # with fewer, one odd row decides
ROUNDING = 1e-6  # of a loss: what the same weights can differ by


@dataclass(frozen=True, kw_only=True)
class Difference:
    """A model's loss less the first model's, with its 95% confidence interval. Below 0 is better."""

    model: str
    difference: float
    lower: float
    upper: float
    verdict: str  # "better", "worse" or "cannot tell"
    # The rows whose label changes, and those of them that become right and wrong. None for quantities.
    changed: int | None = None
    fixed: int | None = None
    broken: int | None = None


@dataclass(frozen=True, kw_only=True)
class Comparison:
    models: list[str]
    metric: str  # the loss: "log_loss" or "rmse"
    evaluations: list[Evaluation]
    differences: list[Difference]  # of each model after the first

    @property
    def rows(self) -> int:
        return self.evaluations[0].rows

    def to_dict(self) -> dict[str, Any]:
        """As `dnn compare --json` prints it."""
        against_first: list[dict[str, Any]] = [{}, *map(vars, self.differences)]
        models = zip(self.models, self.evaluations, against_first, strict=True)
        scores = [{"model": model, **evaluation.metrics, **difference} for model, evaluation, difference in models]
        return {"rows": self.rows, "metric": self.metric, "models": scores}

    def _repr_html_(self) -> str:
        rows: list[list[object]] = [
            [name, *(each.metrics.get(name, "") for each in self.evaluations)] for name in self.evaluations[0].metrics
        ]
        names = ("difference", "lower", "upper", "verdict", "changed")
        rows += [[name, "", *(getattr(each, name) for each in self.differences)] for name in names]
        return html_table(counted(self.rows, "row"), ["", *self.models], rows)


def compare(evaluations: Sequence[Evaluation]) -> Comparison:
    """Of the same rows. Each is set against the first."""
    check_count(len(evaluations))
    first, answers = evaluations[0], [each.prediction for each in evaluations]
    names = [f"{each.model}:{each.version}" if each.version else f"model {n}" for n, each in enumerate(answers, 1)]
    metric, differences = loss_name(first), []
    for name, other in zip(names[1:], evaluations[1:], strict=True):
        _check_same_rows(first, other, f"{names[0]} and {name}")
        difference = other.metrics[metric] - first.metrics[metric]
        if abs(difference) <= ROUNDING * first.metrics[metric]:
            difference = 0.0
        margin = _margin(_row_losses(other) - _row_losses(first), first.weights)
        is_clear = abs(difference) > margin and first.rows >= FEWEST_ROWS
        differences.append(
            Difference(
                model=name,
                difference=difference,
                lower=difference - margin,
                upper=difference + margin,
                verdict=(BETTER if difference < 0 else WORSE) if is_clear else CANNOT_TELL,
                **_label_changes(first, other),
            )
        )
    return Comparison(models=names, metric=metric, evaluations=list(evaluations), differences=differences)


def loss_name(evaluation: Evaluation) -> str:
    return "rmse" if evaluation.task == REGRESSION else "log_loss"


def check_count(models: int) -> None:
    if models < 2:
        raise InvalidSetting("give two or more models to compare")


def _check_same_rows(first: Evaluation, other: Evaluation, both: str) -> None:
    if first.task != other.task or first.truth.shape[1:] != other.truth.shape[1:]:
        tasks = " and ".join(f"{each.task} of {listed(each.prediction.targets)}" for each in (first, other))
        raise InvalidInput(f"{both} do not compare: they do {tasks}")
    are_same = first.rows == other.rows and np.array_equal(first.weights, other.weights)
    if are_same and first.task == CLASSIFICATION:
        known = (first.truth >= 0) & (other.truth >= 0)
        are_same = np.array_equal(_labels(first, first.truth[known]), _labels(other, other.truth[known]))
    elif are_same:
        are_same = np.array_equal(first.truth, other.truth)
    if not are_same:
        raise InvalidInput(f"{both} do not compare: they read other rows or other targets from this data")


def _labels(evaluation: Evaluation, indices: Array) -> Array:
    return np.asarray(np.array(list(map(loosely, evaluation.prediction.class_names)), object)[indices])


def _row_losses(evaluation: Evaluation) -> Array:
    """Each row's part in the loss. That in an RMSE is to first order: d sqrt(m) = dm / (2 sqrt(m))."""
    outputs, truth = evaluation.prediction.outputs.astype(np.float64), evaluation.truth
    if evaluation.task == REGRESSION:
        squares = np.square(outputs - truth)
        roots = np.sqrt(np.average(squares, axis=0, weights=evaluation.weights))
        return np.asarray((squares / (2 * np.where(roots, roots, 1))).mean(axis=1))
    if evaluation.task == CLASSIFICATION:
        chances = (outputs[np.arange(len(truth)), truth] * (truth >= 0))[:, None]
    else:
        chances = np.where(truth == 1, outputs, 1 - outputs)
    return np.asarray(log_losses(chances).mean(axis=1))


def _margin(differences: Array, weights: Array) -> float:
    """Of their weighted mean, by Student's t. Its quantile is a series in 1 / the degrees of freedom."""
    shares, freedom, z = weights / weights.sum(), max(1, len(weights) - 1), NORMAL_95
    variance = np.square(shares * (differences - shares @ differences)).sum() * len(weights) / freedom
    t = z + (z**3 + z) / (4 * freedom) + (5 * z**5 + 16 * z**3 + 3 * z) / (96 * freedom**2)
    return float(t * variance**0.5)


def _label_changes(first: Evaluation, other: Evaluation) -> dict[str, int]:
    old, new = first.prediction.choices, other.prediction.choices
    if old is None or new is None:
        return {}
    was_right, is_right = old == first.truth, new == other.truth
    if first.task == CLASSIFICATION:
        changed = _labels(first, old) != _labels(other, new)
    else:
        changed, was_right, is_right = (old != new).any(axis=1), was_right.all(axis=1), is_right.all(axis=1)
    rows = {"changed": changed, "fixed": is_right & ~was_right, "broken": was_right & ~is_right}
    return {name: int(each.sum()) for name, each in rows.items()}
