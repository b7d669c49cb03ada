"""How good predictions are against the truth, beside the score of a constant guess."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from dnn._system.arrays import Array
from dnn._system.markup import html_table
from dnn._system.parallel import ordered_map
from dnn.data.dataset import unlabelled_rows
from dnn.data.table import Inputs, Table, row_count
from dnn.encoding.objectives import Objective
from dnn.encoding.targets import TASKS, class_indices, match_targets, rarer_class
from dnn.errors import InvalidInput, counted, listed
from dnn.evaluation.curves import Counts, Curve, ranking_metrics
from dnn.fingerprint import Fingerprint
from dnn.matching import Labelled, join_tables
from dnn.prediction import Prediction
from dnn.schema import CLASSIFICATION, Schema

SMALLEST_PROBABILITY = 1e-15
MOST_MISTAKES, MOST_CONFUSED_CLASSES, MOST_POINTS = 24, 100, 1000


class Mistake(NamedTuple):
    probability: float  # that the model gave the true class
    actual: str
    predicted: str
    pixels: Array  # from 0 to 1, as the model saw them


@dataclass(frozen=True, kw_only=True)
class EvaluationSummary:
    model: str
    task: str
    rows: int
    overlap: int | None
    positive: str
    metrics: dict[str, float]
    baseline: dict[str, float]
    details: dict[str, dict[str, float]]
    confusion: list[list[float]]  # [true class][predicted class], in the order of `details`
    points: list[list[float]]  # of a regression: the true and the predicted value of its first target
    notices: list[str]
    naive: dict[str, dict[str, float]] = field(default_factory=dict)

    def to_dict(self) -> dict[str, Any]:
        """The JSON of every interface."""
        result: dict[str, Any] = {"model": self.model, "task": self.task, "rows": self.rows, "overlap": self.overlap}
        if self.positive:
            result["positive"] = self.positive
        parts = "classes" if self.task == CLASSIFICATION else "targets"
        result |= {**self.metrics, "baseline": self.baseline, parts: self.details}
        if self.naive:
            result["naive"] = self.naive
        if self.confusion:
            result["confusion"] = {"classes": list(self.details), "counts": self.confusion}
        if self.points:
            result["points"] = self.points
        return result | {"notices": self.notices}


@dataclass(frozen=True, kw_only=True)
class Evaluation:
    """`baseline` has the metrics of always guessing these rows' commonest class, or their mean."""

    task: str
    rows: int
    metrics: dict[str, float]
    baseline: dict[str, float]
    details: dict[str, dict[str, float]]  # for each class, or each of several targets
    prediction: Prediction
    truth: Array  # class indices (-1 for a label that the model lacks), or (rows, targets) with NaN where missing
    notices: list[str]
    weights: Array  # whole ones, unless others were given
    positive: str = ""  # of two classes
    thresholds: list[float] = field(default_factory=list)
    mistakes: list[Mistake] = field(default_factory=list, repr=False)  # of pictures, the worst first
    # Marks the rows that the model was trained on. None if it has no fingerprint, or the caller may not see that.
    trained: Array | None = field(default=None, repr=False)
    knows_training_rows: bool = False  # all of them
    naive: dict[str, dict[str, float]] = field(
        default_factory=dict
    )  # beside a forecaster: the naive forecasts' metrics
    objective: Objective | None = field(default=None, repr=False)  # of a regression that is not by least squares

    @property
    def overlap(self) -> int | None:
        """How many of the rows the model was trained on, if that is known."""
        return None if self.trained is None else int(self.trained.sum())

    def take(self, rows: Array) -> "Evaluation":
        """The scores of some of its rows."""
        prediction = self.prediction.part(rows, self.prediction.noticed)
        scored = _score(prediction, self.truth[rows], self.weights[rows], self.positive)
        notices = [text for text in self.notices if text not in _overlap_notices(self.trained)]
        trained = None if self.trained is None else self.trained[rows]
        return replace(
            scored.under(self.objective),
            notices=notices,
            thresholds=self.thresholds,
            trained=trained,
            knows_training_rows=self.knows_training_rows,
        )

    def under(self, objective: Objective | None) -> "Evaluation":
        """With the loss that the model was trained for among its metrics."""
        if objective is None or objective.metric == "rmse":
            return self
        if objective.has_log_link and (self.truth < 0).any():  # which have no deviance
            return self
        losses, guesses = {}, []
        for name, values, y in zip(self.prediction.targets, self.prediction.outputs.T, self.truth.T, strict=True):
            if (known := ~np.isnan(y)).any():
                y, weights = y[known], self.weights[known]
                losses[name] = float(np.average(objective.by_cell(values[known], y), weights=weights))
                mean = np.full(len(y), np.average(y, weights=weights))
                guesses.append(np.average(objective.by_cell(mean, y), weights=weights))
        return replace(
            self,
            metrics=self.metrics | {objective.metric: float(np.mean(list(losses.values())))},
            baseline=self.baseline | {objective.metric: float(np.mean(guesses))},
            details={name: own | {objective.metric: losses[name]} for name, own in self.details.items()},
            objective=objective,
        )

    def confusion(self) -> Array:
        """Row counts, [true class, predicted class]."""
        assert self.prediction.choices is not None
        size, known = len(self.prediction.class_names), self.truth >= 0
        pairs = self.truth[known] * size + self.prediction.choices[known]
        return np.bincount(pairs, self.weights[known], size * size).reshape(size, size).astype(self.weights.dtype)

    def summary(self) -> EvaluationSummary:
        """All but the rows."""
        prediction, points = self.prediction, []
        if prediction.choices is None:
            known = np.flatnonzero(~np.isnan(self.truth[:, 0]))
            some = np.random.default_rng(0).permutation(known)[:MOST_POINTS]
            points = np.column_stack([self.truth[some, 0], prediction.outputs[some, 0]]).tolist()
        return EvaluationSummary(
            model=f"{prediction.model}:{prediction.version}",
            task=self.task,
            rows=self.rows,
            overlap=self.overlap,
            positive=self.positive,
            metrics=self.metrics,
            baseline=self.baseline,
            details=self.details,
            confusion=self.confusion().tolist() if 0 < len(prediction.class_names) <= MOST_CONFUSED_CLASSES else [],
            points=points,
            notices=self.notices,
            naive=self.naive,
        )

    def to_dict(self) -> dict[str, Any]:
        """As `dnn evaluate --json` prints it."""
        return self.summary().to_dict()

    def as_validation(self) -> dict[str, float]:
        """Under the names that a model's own metrics have."""
        pairs = (("validation", self.metrics), ("baseline", self.baseline))
        return {f"{whose}_{name.removeprefix('log_')}": value for whose, own in pairs for name, value in own.items()}

    def _repr_html_(self) -> str:
        scores = [(name, value, self.baseline.get(name, "")) for name, value in self.metrics.items()]
        page = html_table(
            "; ".join([counted(self.rows, "row"), *self.notices]), ["", "model", "constant guess"], scores
        )
        names = list(dict.fromkeys(name for each in self.details.values() for name in each))
        parts = ([part, *(each.get(name, "") for name in names)] for part, each in self.details.items())
        return page + (html_table("", ["", *names], parts) if self.details else "")


def evaluate_parts(
    parts: Iterable[Labelled], predict: Callable[[Inputs], Prediction], schema: Schema, fingerprint: Fingerprint | None
) -> Evaluation:
    """It keeps each part's predictions, and none of its inputs."""
    predictions, truths, weights, hashes, mistakes = [], [], [], [], list[Mistake]()
    each = ordered_map if schema.encoder else map  # embedding is nearly all of the work
    for (inputs, truth, own_weights), prediction in each(lambda part: (part, predict(part.inputs)), parts):
        predictions.append(prediction)
        truths.append(truth)
        if own_weights is not None:
            weights.append(own_weights)
        if fingerprint:
            hashes.append(fingerprint.hash_rows(schema, inputs, truth))
        mistakes += _mistakes(inputs, predictions[-1], truth, schema)
        mistakes = sorted(mistakes, key=lambda mistake: mistake.probability)[:MOST_MISTAKES]
    if not predictions:
        raise InvalidInput(f"there are no labelled rows for {schema.title}")
    if 0 < len(weights) < len(predictions):
        raise InvalidInput("some parts of the rows have weights and others have none")
    joined = np.concatenate(weights) if weights else None
    evaluation = evaluate(Prediction.join(predictions), join_tables(truths), joined, schema.positive)
    trained = fingerprint.overlap(np.concatenate(hashes)) if fingerprint else None
    return replace(
        evaluation,
        notices=evaluation.notices + _overlap_notices(trained),
        thresholds=schema.thresholds,
        mistakes=mistakes,
        trained=trained,
        knows_training_rows=bool(fingerprint and fingerprint.is_complete),
    )


def _overlap_notices(trained: Array | None) -> list[str]:
    if trained is None or not trained.any():
        return []
    rows = f"{trained.sum():,} of these {counted(len(trained), 'row')}"
    return [f"the model was trained on {rows}, so the scores are too good"]


def evaluate(prediction: Prediction, truth: Table, weights: Array | None = None, positive: str = "") -> Evaluation:
    truth, rows = match_targets(truth, prediction.targets), len(prediction)
    if not rows or row_count(truth) != rows:
        raise InvalidInput(f"cannot evaluate {counted(rows, 'row')} against {counted(row_count(truth), 'target')}")
    if (is_missing := unlabelled_rows(truth)).any():
        raise InvalidInput(f"row {is_missing.argmax() + 1} has no target: leave it out")
    weights = np.ones(rows, np.int64) if weights is None else weights
    if prediction.task != CLASSIFICATION:
        return _score(prediction, TASKS[prediction.task].matrix(truth), weights, positive)
    classes = prediction.class_names
    indices, unknown = class_indices(next(iter(truth.values())), classes)
    if (indices < 0).all():
        raise InvalidInput(f"none of the labels ({listed(unknown)}) is a class of the model ({listed(classes)})")
    evaluation = _score(prediction, indices, weights, positive)
    if unknown:
        evaluation.notices.append(
            f"{counted(int((indices < 0).sum()), 'row')} with an unknown label counted as wrong: {listed(unknown)}"
        )
    return evaluation


def _score(prediction: Prediction, truth: Array, weights: Array, positive: str) -> Evaluation:
    if prediction.task == CLASSIFICATION:
        return _classification(prediction, truth, weights, positive)
    scores, guesses = {}, []
    for place, name in enumerate(prediction.targets):
        if not (known := ~np.isnan(truth[:, place])).any():
            continue
        y, outputs, own_weights = (
            truth[known, place],
            prediction.outputs[known, place].astype(np.float64),
            weights[known],
        )
        mean = np.full(len(y), np.average(y, weights=own_weights))
        if prediction.choices is None:
            scores[name] = _regression(outputs, y, own_weights)
            guesses.append(_regression(mean, y, own_weights))
        else:
            scores[name] = _binary(outputs, prediction.choices[known, place], y, own_weights)
            guesses.append(_binary(mean, mean.round(), y, own_weights))
    return Evaluation(
        task=prediction.task,
        rows=len(truth),
        metrics=_mean(list(scores.values())),
        baseline=_mean(guesses),
        details=scores if len(prediction.targets) > 1 else {},
        prediction=prediction,
        truth=truth,
        notices=prediction.notices,
        weights=weights,
    )


def _classification(prediction: Prediction, truth: Array, weights: Array, positive: str) -> Evaluation:
    classes, p, predicted = prediction.class_names, prediction.outputs, prediction.choices
    assert predicted is not None
    known, rows = truth >= 0, len(truth)
    counts = Counts.of_classes(predicted, truth, weights, len(classes))
    support = np.asarray(counts.positives).astype(weights.dtype)
    by_class = {"rows": support, "precision": counts.precision, "recall": counts.recall, "f1": counts.f1}
    details = {label: {name: own[n].item() for name, own in by_class.items()} for n, label in enumerate(classes)}
    shares = np.bincount(truth + 1, weights, len(classes) + 1) / counts.total
    metrics = {
        "accuracy": float(counts.true_positives.sum() / counts.total),
        "log_loss": _log_loss(p[np.arange(rows), truth] * known, weights),
    }
    baseline = {"accuracy": float(shares[1:].max()), "log_loss": _log_loss(shares[truth + 1] * known, weights)}
    # Of more than two classes, each stands against the rest.
    positive = (positive or classes[rarer_class(truth)]) if len(classes) == 2 else ""
    ranked = [classes.index(positive)] if positive else range(len(classes))
    metrics |= ranking_metrics([Curve.of(p[:, index], truth == index, weights) for index in ranked])
    baseline |= ranking_metrics([Curve.of(np.zeros(rows), truth == index, weights) for index in ranked])
    return Evaluation(
        task=CLASSIFICATION,
        rows=rows,
        metrics=metrics,
        baseline=baseline,
        details=details,
        prediction=prediction,
        truth=truth,
        notices=prediction.notices,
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
    metrics = {"accuracy": float(counts.accuracy), "log_loss": _log_loss(np.where(y == 1, p, 1 - p), weights)}
    metrics |= ranking_metrics([Curve.of(p, y == 1, weights)])
    return metrics | {"precision": float(counts.precision), "recall": float(counts.recall)}


def _regression(values: Array, y: Array, weights: Array) -> dict[str, float]:
    deviations = np.array([np.square(values - y), np.abs(values - y), np.square(y - np.average(y, weights=weights))])
    squared, absolute, variance = np.average(deviations, axis=1, weights=weights).tolist()
    metrics = {"rmse": squared**0.5, "mae": absolute}
    return metrics | {"r2": 1 - squared / variance} if np.ptp(y) else metrics


def log_losses(of_truth: Array) -> Array:
    """From the probabilities that the true answers got."""
    return np.asarray(-np.log(np.maximum(of_truth.astype(np.float64), SMALLEST_PROBABILITY)))


def _log_loss(of_truth: Array, weights: Array) -> float:
    return float(np.average(log_losses(of_truth), weights=weights))


def _mean(metrics: list[dict[str, float]]) -> dict[str, float]:
    names = dict.fromkeys(name for each in metrics for name in each)
    return {name: float(np.mean([each[name] for each in metrics if name in each])) for name in names}
