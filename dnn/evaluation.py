"""How good predictions are against the truth, beside the score of a constant guess."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from dnn._system.arrays import Array
from dnn.data.table import Column, Inputs, Table, row_count
from dnn.encoding.targets import TASKS, class_indices, match_targets
from dnn.errors import InvalidInput, counted, listed
from dnn.matching import join_tables
from dnn.prediction import Prediction
from dnn.schema import CLASSIFICATION

SMALLEST_PROBABILITY = 1e-15


@dataclass(frozen=True, kw_only=True)
class Evaluation:
    """`baseline` has the figures of always guessing these rows' commonest class, or their mean."""

    task: str
    rows: int
    metrics: dict[str, float]
    baseline: dict[str, float]
    details: dict[str, dict[str, float]]  # for each class, or each of several targets
    prediction: Prediction
    truth: Array  # class indices (-1 for a label that the model lacks), or (rows, targets)
    notices: list[str]

    def confusion(self) -> Array:
        """Row counts, [true class, predicted class]."""
        assert self.prediction.choices is not None
        size, known = len(self.prediction.class_names), self.truth >= 0
        pairs = self.truth[known] * size + self.prediction.choices[known]
        return np.bincount(pairs, minlength=size * size).reshape(size, size)


def evaluate_parts(parts: Iterable[tuple[Inputs, Table]], predict: Callable[[Inputs], Prediction]) -> Evaluation:
    predictions, truths = zip(*((predict(inputs), truth) for inputs, truth in parts), strict=True)
    return evaluate(Prediction.join(predictions), join_tables(truths))


def evaluate(prediction: Prediction, truth: Table) -> Evaluation:
    truth, rows = match_targets(truth, prediction.targets), len(prediction.outputs)
    if not rows or row_count(truth) != rows:
        raise InvalidInput(f"cannot evaluate {counted(rows, 'row')} against {counted(row_count(truth), 'target')}")
    if prediction.task == CLASSIFICATION:
        return _classification(prediction, next(iter(truth.values())))
    y, outputs, choices = (
        TASKS[prediction.task].matrix(truth),
        prediction.outputs.astype(np.float64),
        prediction.choices,
    )
    means = np.broadcast_to(y.mean(axis=0), y.shape)
    if choices is None:
        scores, guesses = (list(map(_regression, values.T, y.T)) for values in (outputs, means))
    else:
        scores = list(map(_binary, outputs.T, choices.T, y.T))
        guesses = list(map(_binary, means.T, means.T.round(), y.T))
    return Evaluation(
        task=prediction.task,
        rows=rows,
        metrics=_mean(scores),
        baseline=_mean(guesses),
        details=dict(zip(prediction.targets, scores, strict=True)) if len(scores) > 1 else {},
        prediction=prediction,
        truth=y,
        notices=prediction.notices,
    )


def auc(scores: Array, positive: Array) -> float | None:
    """The chance that a positive row outranks a negative one, ties counting half."""
    positives = int(positive.sum())
    if not 0 < positives < len(positive):
        return None
    _, groups, counts = np.unique(scores, return_inverse=True, return_counts=True)
    ranks = (np.cumsum(counts) - (counts - 1) / 2)[groups]
    return float(ranks[positive].sum() - positives * (positives + 1) / 2) / (positives * (len(positive) - positives))


def _classification(prediction: Prediction, column: Column) -> Evaluation:
    classes, p, predicted = prediction.class_names, prediction.outputs, prediction.choices
    assert predicted is not None
    if (gaps := column.gaps()).any():
        raise InvalidInput(f"row {gaps.argmax() + 1} has no label: leave it out")
    truth, unknown = class_indices(column, classes)
    known, rows = truth >= 0, len(truth)
    if not known.any():
        raise InvalidInput(f"none of the labels ({listed(unknown)}) is a class of the model ({listed(classes)})")
    notices = list(prediction.notices)
    if unknown:
        notices.append(
            f"{counted(int((~known).sum()), 'row')} with an unknown label counted as wrong: {listed(unknown)}"
        )
    details = {}
    for index, label in enumerate(classes):
        actual, claimed = truth == index, predicted == index
        hits, support, claims = int((actual & claimed).sum()), int(actual.sum()), int(claimed.sum())
        details[label] = {
            "rows": support,
            "precision": hits / max(1, claims),
            "recall": hits / max(1, support),
            "f1": 2 * hits / max(1, support + claims),
        }
    metrics = {"accuracy": float((predicted == truth).mean()), "log_loss": _log_loss(p[np.arange(rows), truth] * known)}
    shares = np.bincount(truth + 1) / rows
    baseline = {"accuracy": float(shares[1:].max()), "log_loss": _log_loss(shares[truth + 1] * known)}
    # Of two classes the second is the positive one; of more, each stands against the rest.
    areas = [auc(p[:, index], truth == index) for index in range(len(classes) == 2, len(classes))]
    if defined := [area for area in areas if area is not None]:
        metrics["auc"], baseline["auc"] = float(np.mean(defined)), 0.5
    return Evaluation(
        task=CLASSIFICATION,
        rows=rows,
        metrics=metrics,
        baseline=baseline,
        details=details,
        prediction=prediction,
        truth=truth,
        notices=notices,
    )


def _binary(p: Array, chosen: Array, y: Array) -> dict[str, float]:
    figures = {"accuracy": float((chosen == y).mean()), "log_loss": _log_loss(np.where(y == 1, p, 1 - p))}
    return figures if (area := auc(p, y == 1)) is None else figures | {"auc": area}


def _regression(values: Array, y: Array) -> dict[str, float]:
    squared = float(np.square(values - y).mean())
    figures = {"rmse": squared**0.5, "mae": float(np.abs(values - y).mean())}
    return figures | {"r2": 1 - squared / float(y.var())} if y.var() > 0 else figures


def _log_loss(of_truth: Array) -> float:
    return float(-np.log(np.maximum(of_truth.astype(np.float64), SMALLEST_PROBABILITY)).mean())


def _mean(figures: list[dict[str, float]]) -> dict[str, float]:
    names = dict.fromkeys(name for each in figures for name in each)
    return {name: float(np.mean([each[name] for each in figures if name in each])) for name in names}
