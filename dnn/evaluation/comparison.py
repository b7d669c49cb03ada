"""Several models on the same rows. Pairing the rows shows a difference that their separate errors would hide."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from dnn._system.arrays import Array
from dnn._system.markup import html_table
from dnn.data.outliers import regression_outliers
from dnn.data.words import loosely
from dnn.errors import InvalidInput, InvalidSetting, counted, listed
from dnn.evaluation.curves import effective_rows
from dnn.evaluation.metrics import Evaluation, log_losses
from dnn.schema import CLASSIFICATION, MULTILABEL, REGRESSION

BETTER, WORSE, CANNOT_TELL = "better", "worse", "cannot tell"
NORMAL_95 = 1.959964
FEWEST_ROWS = 20  # by the effective sample size. With fewer, one odd row decides.
NO_NEW_ROWS = "a version was trained on every one of these rows: give rows that are new to all"
DECISIONS = ("precision", "recall")
ROUNDING = 1e-6  # of a loss: what the same weights can differ by


@dataclass(frozen=True, kw_only=True)
class Difference:
    """A model's loss less the first model's, with its 95% confidence interval. Below 0 is better."""

    model: str
    difference: float
    lower: float
    upper: float
    verdict: str  # "better", "worse" or "cannot tell"
    # The rows whose label changes, and those of them that become right and wrong. None for regression.
    changed: int | None = None
    fixed: int | None = None
    broken: int | None = None


@dataclass(frozen=True, kw_only=True)
class Comparison:
    models: list[str]
    metric: str  # the loss: "log_loss" or "rmse"; or "mae" or "pinball_loss", where all estimate that quantile
    rows: int
    scores: list[dict[str, float]]  # each model's metrics. Where any has a threshold, with precision and recall.
    differences: list[Difference]  # of each model after the first
    overlap: int  # the rows that were left out, because one of the models was trained on them
    outliers: int  # and those whose target is an outlier, as training leaves them out too
    doubt: str  # why these rows allow no verdict, if they do not
    notices: list[str]

    def to_dict(self) -> dict[str, Any]:
        """The JSON of every interface."""
        against_first: list[dict[str, Any]] = [{}, *map(vars, self.differences)]
        models = zip(self.models, self.scores, against_first, strict=True)
        scores = [{"model": model, **own, **difference} for model, own, difference in models]
        return {
            "rows": self.rows,
            "overlap": self.overlap,
            "doubt": self.doubt,
            "metric": self.metric,
            "models": scores,
            "notices": self.notices,
        }

    def _repr_html_(self) -> str:
        rows: list[list[object]] = [[name, *(own.get(name, "") for own in self.scores)] for name in self.scores[0]]
        names = ("difference", "lower", "upper", "verdict", "changed")
        rows += [[name, "", *(getattr(each, name) for each in self.differences)] for name in names]
        return html_table("; ".join([counted(self.rows, "row"), *self.notices]), ["", *self.models], rows)


class NewRows(NamedTuple):
    """The rows that are fit for a comparison."""

    models: list[str]
    evaluations: list[Evaluation]  # of those rows alone. Empty if there are none.
    overlap: int
    outliers: int


def compare(evaluations: Sequence[Evaluation]) -> Comparison:
    """Sets each model against the first, by a paired t-test of their losses.

    Args:
        evaluations: Of two or more models on the same rows. Rows that any of them was trained on are left out.
    """
    check_count(len(evaluations))
    if not (rows := new_rows(evaluations)).evaluations:
        raise InvalidInput(NO_NEW_ROWS)
    return compare_on(rows)


def compare_on(rows: NewRows) -> Comparison:
    names, (first, *others) = rows.models, rows.evaluations
    metric, doubt, differences = loss_name(first), _doubt(first), []
    for name, other in zip(names[1:], others, strict=True):
        difference = other.metrics[metric] - first.metrics[metric]
        if abs(difference) <= ROUNDING * first.metrics[metric]:
            difference = 0.0
        margin = _margin(_row_losses(other) - _row_losses(first), first.weights)
        is_clear = abs(difference) > margin and not doubt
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
    return Comparison(
        models=names,
        metric=metric,
        rows=first.rows,
        scores=_scores(rows.evaluations),
        differences=differences,
        overlap=rows.overlap,
        outliers=rows.outliers,
        doubt=doubt,
        notices=notices_about(rows),
    )


def new_rows(evaluations: Sequence[Evaluation]) -> NewRows:
    """Outliers are left out because the verdict would go to whichever model leans towards a sentinel."""
    first, predictions = evaluations[0], enumerate((each.prediction for each in evaluations), 1)
    names = [f"{each.model}:{each.version}" if each.version else f"model {number}" for number, each in predictions]
    for name, other in zip(names[1:], evaluations[1:], strict=True):
        _check_same_rows(first, other, f"{names[0]} and {name}")
    # RMSE would favour whichever is nearer to the mean, which a model of a quantile does not estimate.
    aims = {each.objective and (each.objective.metric, each.objective.quantile) for each in evaluations}
    if len(aims) > 1 or (first.objective and first.objective.quantile is None):
        evaluations = [replace(each, objective=None) for each in evaluations]
    is_new = np.ones(first.rows, bool)
    for each in evaluations:
        if each.trained is not None:
            is_new &= ~each.trained
    is_kept = is_new.copy()
    for target, truth in enumerate(first.truth.T) if first.task == REGRESSION else ():
        is_outlier = regression_outliers(truth)
        if is_outlier.any() and not any(_predicts_outliers(each, target, is_outlier) for each in evaluations):
            is_kept &= ~is_outlier
    kept = [each if is_kept.all() else each.take(is_kept) for each in evaluations] if is_kept.any() else []
    return NewRows(names, kept, int((~is_new).sum()), int((is_new & ~is_kept).sum()))


def _predicts_outliers(evaluation: Evaluation, target: int, is_outlier: Array) -> bool:
    """Whether a model gets over halfway to them, which shows that they are real."""
    truth, outputs = evaluation.truth[:, target], evaluation.prediction.outputs[:, target]
    distances = np.abs(truth[is_outlier] - np.nanmedian(truth[~is_outlier]))
    return bool(np.abs(truth - outputs)[is_outlier].sum() < distances.sum() / 2)


def _scores(evaluations: Sequence[Evaluation]) -> list[dict[str, float]]:
    thresholded = [each for each in evaluations if each.thresholds]
    positive = next((loosely(each.positive) for each in thresholded if each.positive), None)
    shared = [name for name in evaluations[0].metrics if all(name in each.metrics for each in evaluations)]
    scores = [{name: each.metrics[name] for name in shared} for each in evaluations]
    for own, each in zip(scores, evaluations, strict=True):
        for part, metrics in each.details.items():
            if each.task == MULTILABEL and thresholded:
                own |= {f"{name}_{part}": metrics[name] for name in DECISIONS}
            elif loosely(part) == positive:
                own |= {name: metrics[name] for name in DECISIONS}
    return scores


def notices_about(rows: NewRows) -> list[str]:
    pairs = list(zip(rows.models, rows.evaluations, strict=True))
    notices = [f"{model}: {text}" for model, each in pairs for text in each.notices]
    if rows.overlap:
        notices.append(f"left out {counted(rows.overlap, 'row')} that a version was trained on")
    if rows.outliers:
        notices.append(f"left out {counted(rows.outliers, 'row')} whose target is far from all the rest")
    if unknown := [model for model, each in pairs if not each.knows_training_rows]:
        notices.append(f"the training rows of {' and '.join(unknown)} are not known: make sure that these are new")
    return notices


def _doubt(evaluation: Evaluation) -> str:
    if evaluation.rows < FEWEST_ROWS:
        return f"it takes {FEWEST_ROWS} rows"
    if (effective := effective_rows(evaluation.weights)) < FEWEST_ROWS - 1e-6:
        return f"it takes {FEWEST_ROWS} rows, and their uneven weights make these count as {effective:.1f}"
    if evaluation.task == CLASSIFICATION and not np.ptp(evaluation.truth):  # which favours whatever is biased to it
        return "it takes rows of more than one class"
    return ""


def loss_name(evaluation: Evaluation) -> str:
    if evaluation.objective:
        return evaluation.objective.metric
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
        are_same = np.array_equal(first.truth, other.truth, equal_nan=True)
    if not are_same:
        raise InvalidInput(f"{both} do not compare: they read other rows or other targets from this data")


def _labels(evaluation: Evaluation, indices: Array) -> Array:
    return np.asarray(np.array(list(map(loosely, evaluation.prediction.class_names)), object)[indices])


def _row_losses(evaluation: Evaluation) -> Array:
    """Each row's part in the loss. That in an RMSE is to first order: d sqrt(m) = dm / (2 sqrt(m))."""
    outputs, truth = evaluation.prediction.outputs.astype(np.float64), evaluation.truth
    if evaluation.task == CLASSIFICATION:
        return log_losses(outputs[np.arange(len(truth)), truth] * (truth >= 0))
    # Each target's loss is a mean over the rows that have it.
    is_known = ~np.isnan(truth)
    shares = np.average(is_known, axis=0, weights=evaluation.weights)
    factors = is_known / np.where(shares, shares, 1)
    if evaluation.objective:
        losses = np.nan_to_num(evaluation.objective.by_cell(outputs, truth)) * factors
    elif evaluation.task == REGRESSION:
        squares = np.nan_to_num(np.square(outputs - truth)) * factors
        roots = np.sqrt(np.average(squares, axis=0, weights=evaluation.weights))
        losses = squares / (2 * np.where(roots, roots, 1))
    else:
        losses = log_losses(np.where(truth == 1, outputs, 1 - outputs)) * factors
    return np.asarray(losses.mean(axis=1, where=shares > 0))


def _margin(differences: Array, weights: Array) -> float:
    """Of their weighted mean, by Student's t at the effective sample size."""
    shares, effective, z = weights / weights.sum(), effective_rows(weights), NORMAL_95
    freedom = max(1, effective - 1)
    # The sandwich estimate follows heavy rows that vary more, but is too low whenever a few of them happen to agree.
    sandwich = np.square(shares * (differences - shares @ differences)).sum() * effective / freedom
    pooled = np.square(differences - differences.mean()).sum() / max(1, len(weights) - 1) / effective
    t = z + (z**3 + z) / (4 * freedom) + (5 * z**5 + 16 * z**3 + 3 * z) / (96 * freedom**2)  # a series in 1 / freedom
    return float(t * max(sandwich, pooled) ** 0.5)


def _label_changes(first: Evaluation, other: Evaluation) -> dict[str, int]:
    old, new = first.prediction.choices, other.prediction.choices
    if old is None or new is None:
        return {}
    was_right, is_right = old == first.truth, new == other.truth
    if first.task == CLASSIFICATION:
        changed = _labels(first, old) != _labels(other, new)
    else:
        changed, is_missing = (old != new).any(axis=1), np.isnan(first.truth)
        was_right, is_right = (was_right | is_missing).all(axis=1), (is_right | is_missing).all(axis=1)
    rows = {"changed": changed, "fixed": is_right & ~was_right, "broken": was_right & ~is_right}
    return {name: int(each.sum()) for name, each in rows.items()}
