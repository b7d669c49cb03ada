"""How good predictions are against the truth, beside the score of a constant guess."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from dnn._system.arrays import Array
from dnn._system.markup import html_table
from dnn.curves import Counts, Curve, order_figures
from dnn.data.table import Column, Inputs, Table, row_count
from dnn.encoding.targets import TASKS, class_indices, match_targets, rarer_class
from dnn.errors import InvalidInput, counted, listed
from dnn.matching import Labelled, join_tables
from dnn.prediction import Prediction
from dnn.schema import CLASSIFICATION, Schema

SMALLEST_PROBABILITY = 1e-15
MOST_MISTAKES = 24


class Mistake(NamedTuple):
    chance: float  # that the model gave the true class
    actual: str
    predicted: str
    pixels: Array  # from 0 to 1, as the model saw them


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
    weights: Array  # whole ones, unless others were given
    positive: str = ""  # of two classes
    thresholds: list[float] = field(default_factory=list)
    mistakes: list[Mistake] = field(default_factory=list, repr=False)  # of pictures, the worst first

    def confusion(self) -> Array:
        """Row counts, [true class, predicted class]."""
        assert self.prediction.choices is not None
        size, known = len(self.prediction.class_names), self.truth >= 0
        pairs = self.truth[known] * size + self.prediction.choices[known]
        return np.bincount(pairs, self.weights[known], size * size).reshape(size, size).astype(self.weights.dtype)

    def to_dict(self) -> dict[str, Any]:
        """As `dnn evaluate --json` prints it."""
        about = {"model": f"{self.prediction.model}:{self.prediction.version}", "task": self.task, "rows": self.rows}
        about |= {"positive": self.positive} if self.positive else {}
        parts = "classes" if self.task == CLASSIFICATION else "targets"
        return {**about, **self.metrics, "baseline": self.baseline, parts: self.details}

    def as_validation(self) -> dict[str, float]:
        """Under the names that a model's own figures have."""
        pairs = (("validation", self.metrics), ("baseline", self.baseline))
        return {f"{whose}_{name.removeprefix('log_')}": value for whose, own in pairs for name, value in own.items()}

    def _repr_html_(self) -> str:
        scores = [(name, value, self.baseline[name]) for name, value in self.metrics.items()]
        page = html_table(
            "; ".join([counted(self.rows, "row"), *self.notices]), ["", "model", "constant guess"], scores
        )
        names = list(dict.fromkeys(name for each in self.details.values() for name in each))
        parts = ([part, *(each.get(name, "") for name in names)] for part, each in self.details.items())
        return page + html_table("", ["", *names], parts) * bool(self.details)


def evaluate_parts(
    parts: Iterable[Labelled], predict: Callable[[Inputs], Prediction], schema: Callable[[], Schema]
) -> Evaluation:
    """`schema` gives that of the version which has answered."""
    predictions, truths, weights, mistakes = [], [], [], list[Mistake]()
    for inputs, truth, own_weights in parts:
        predictions.append(predict(inputs))
        truths.append(truth)
        weights += [] if own_weights is None else [own_weights]
        mistakes += _mistakes(inputs, predictions[-1], truth, schema())
        mistakes = sorted(mistakes, key=lambda mistake: mistake.chance)[:MOST_MISTAKES]
    joined = np.concatenate(weights) if weights else None
    evaluation = evaluate(Prediction.join(predictions), join_tables(truths), joined, schema().positive)
    return replace(evaluation, thresholds=schema().thresholds, mistakes=mistakes)


def evaluate(prediction: Prediction, truth: Table, weights: Array | None = None, positive: str = "") -> Evaluation:
    truth, rows = match_targets(truth, prediction.targets), len(prediction)
    if not rows or row_count(truth) != rows:
        raise InvalidInput(f"cannot evaluate {counted(rows, 'row')} against {counted(row_count(truth), 'target')}")
    weights = np.ones(rows, np.int64) if weights is None else weights
    if prediction.task == CLASSIFICATION:
        return _classification(prediction, next(iter(truth.values())), weights, positive)
    y, outputs = TASKS[prediction.task].matrix(truth), prediction.outputs.astype(np.float64)
    means = np.broadcast_to(np.average(y, axis=0, weights=weights), y.shape)
    if (choices := prediction.choices) is None:
        scores, guesses = ([_regression(*own, weights) for own in zip(p.T, y.T, strict=True)] for p in (outputs, means))
    else:
        scores = [_binary(*own, weights) for own in zip(outputs.T, choices.T, y.T, strict=True)]
        guesses = [_binary(*own, weights) for own in zip(means.T, means.T.round(), y.T, strict=True)]
    return Evaluation(
        task=prediction.task,
        rows=rows,
        metrics=_mean(scores),
        baseline=_mean(guesses),
        details=dict(zip(prediction.targets, scores, strict=True)) if len(scores) > 1 else {},
        prediction=prediction,
        truth=y,
        notices=prediction.notices,
        weights=weights,
    )


def _classification(prediction: Prediction, column: Column, weights: Array, positive: str) -> Evaluation:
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
    counts = Counts.of_classes(predicted, truth, weights, len(classes))
    support = np.asarray(counts.positives).astype(weights.dtype)
    figures = {"rows": support, "precision": counts.precision, "recall": counts.recall, "f1": counts.f1}
    details = {label: {name: own[n].item() for name, own in figures.items()} for n, label in enumerate(classes)}
    shares = np.bincount(truth + 1, weights) / counts.total
    metrics = {
        "accuracy": float(counts.hits.sum() / counts.total),
        "log_loss": _log_loss(p[np.arange(rows), truth] * known, weights),
    }
    baseline = {"accuracy": float(shares[1:].max()), "log_loss": _log_loss(shares[truth + 1] * known, weights)}
    # Of more than two classes, each stands against the rest.
    positive = (positive or classes[rarer_class(truth, weights)]) if len(classes) == 2 else ""
    ranked = [classes.index(positive)] if positive else range(len(classes))
    metrics |= order_figures([Curve.of(p[:, index], truth == index, weights) for index in ranked])
    baseline |= order_figures([Curve.of(np.zeros(rows), truth == index, weights) for index in ranked])
    return Evaluation(
        task=CLASSIFICATION,
        rows=rows,
        metrics=metrics,
        baseline=baseline,
        details=details,
        prediction=prediction,
        truth=truth,
        notices=notices,
        weights=weights,
        positive=positive,
    )


def _mistakes(inputs: Inputs, prediction: Prediction, truth: Table, schema: Schema) -> list[Mistake]:
    image, chosen = schema.image, prediction.choices
    if not (image and schema.classes and isinstance(inputs, np.ndarray)) or chosen is None:
        return []
    actual, _ = class_indices(next(iter(truth.values())), schema.classes)
    (wrong,) = ((actual >= 0) & (actual != chosen)).nonzero()
    chances = prediction.outputs[wrong, actual[wrong]]
    worst = np.argsort(chances, kind="stable")[:MOST_MISTAKES]
    return [
        Mistake(chance, schema.classes[actual[row]], schema.classes[chosen[row]], pixels.reshape(image.array_shape))
        for chance, row, pixels in zip(
            chances[worst].tolist(), wrong[worst], inputs[wrong[worst]] / image.white, strict=True
        )
    ]


def _binary(p: Array, chosen: Array, y: Array, weights: Array) -> dict[str, float]:
    counts = Counts.of_decisions(chosen, y, weights)
    figures = {"accuracy": float(counts.accuracy), "log_loss": _log_loss(np.where(y == 1, p, 1 - p), weights)}
    figures |= order_figures([Curve.of(p, y == 1, weights)])
    return figures | {"precision": float(counts.precision), "recall": float(counts.recall)}


def _regression(values: Array, y: Array, weights: Array) -> dict[str, float]:
    deviations = np.array([np.square(values - y), np.abs(values - y), np.square(y - np.average(y, weights=weights))])
    squared, absolute, variance = np.average(deviations, axis=1, weights=weights).tolist()
    figures = {"rmse": squared**0.5, "mae": absolute}
    return figures | {"r2": 1 - squared / variance} if np.ptp(y) else figures


def log_losses(of_truth: Array) -> Array:
    """From the probabilities that the true answers got."""
    return np.asarray(-np.log(np.maximum(of_truth.astype(np.float64), SMALLEST_PROBABILITY)))


def _log_loss(of_truth: Array, weights: Array) -> float:
    return float(np.average(log_losses(of_truth), weights=weights))


def _mean(figures: list[dict[str, float]]) -> dict[str, float]:
    names = dict.fromkeys(name for each in figures for name in each)
    return {name: float(np.mean([each[name] for each in figures if name in each])) for name in names}
