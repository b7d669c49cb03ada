"""Evaluations, comparisons and promotions, to and from their messages."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from google.protobuf.struct_pb2 import ListValue

from dnn._system.arrays import blocks
from dnn.evaluation.comparison import Comparison, Difference
from dnn.evaluation.metrics import Evaluation, EvaluationSummary, Mistake
from dnn.matching import Labelled
from dnn.prediction import Notices, Prediction
from dnn.schema import Schema
from dnn_api.data import read_tensor, write, write_tensor
from dnn_api.models import read_prediction, shared_answer, write_prediction
from dnn_api.names import CHUNK_BYTES
from dnn_api.v1 import dnn_pb2 as pb

# A map has no order on the wire.
ORDER = ("rows", "accuracy", "log_loss", "auc", "average_precision", "rmse", "mae", "r2", "precision", "recall", "f1")


@dataclass(frozen=True)
class Promotion:
    """Where an alias points, and where it pointed before. 0 means nowhere."""

    name: str
    alias: str
    version: int
    previous: int
    comparison: Comparison | None = None  # of the version that it pointed at, and the one that was offered
    refusal: str = ""  # why the evidence did not allow the move
    notices: list[str] = field(default_factory=list)

    @property
    def moved(self) -> bool:
        return self.version != self.previous

    @classmethod
    def of(cls, message: pb.PromoteResponse) -> "Promotion":
        comparison = read_comparison(message.comparison) if message.HasField("comparison") else None
        return cls(
            message.name,
            message.alias,
            message.version,
            message.previous,
            comparison,
            message.refusal,
            message.notices[:],
        )

    def to_dict(self) -> dict[str, Any]:
        """The JSON of every interface."""
        return vars(self) | {"comparison": self.comparison and self.comparison.to_dict(), "moved": self.moved}


def write_labelled(rows: Labelled, message: pb.LabelledData) -> None:
    """Of rows in a model's own form."""
    write(rows.inputs, message.inputs)
    write(rows.targets, message.targets)
    if rows.weights is not None:
        write(rows.weights, message.sample_weight)


def write_evaluation(evaluation: Evaluation) -> pb.Evaluation:
    summary = evaluation.summary()
    message = pb.Evaluation(
        **{
            name: value
            for name, value in vars(summary).items()
            if name not in ("details", "confusion", "points", "naive")
        },
        naive={name: pb.Metrics(values=metrics) for name, metrics in summary.naive.items()},
        parts=list(summary.details),
        details=[pb.Metrics(values=metrics) for metrics in summary.details.values()],
        thresholds=evaluation.thresholds,
        knows_training_rows=evaluation.knows_training_rows,
    )
    for rows, own in ((summary.confusion, message.confusion), (summary.points, message.points)):
        for row in rows:
            own.add().extend(row)
    return message


def write_scored_rows(evaluation: Evaluation, schema: Schema) -> Iterator[pb.EvaluateResponse]:
    prediction, shared = evaluation.prediction, shared_answer(schema)
    longest_label = max((len(label.encode()) for label in schema.classes), default=0)
    for rows in blocks(evaluation.rows, 20 * schema.outputs + longest_label, CHUNK_BYTES):
        part = (response := pb.EvaluateResponse()).rows
        part.prediction.MergeFromString(shared)
        noticed = Notices() if rows.start else prediction.noticed
        write_prediction(prediction.part(rows, noticed), part.prediction, as_tensor=True)
        write_tensor(evaluation.truth[rows], part.truth)
        write_tensor(evaluation.weights[rows], part.weights)
        if evaluation.trained is not None:
            write_tensor(evaluation.trained[rows].view(np.uint8), part.trained)
        yield response
    for probability, actual, predicted, pixels in evaluation.mistakes:
        write_tensor(pixels, tensor := pb.Tensor())
        mistake = pb.Mistake(probability=probability, actual=actual, predicted=predicted, pixels=tensor)
        yield pb.EvaluateResponse(mistake=mistake)


def read_summary(message: pb.Evaluation) -> EvaluationSummary:
    return EvaluationSummary(
        model=message.model,
        task=message.task,
        rows=message.rows,
        overlap=message.overlap if message.HasField("overlap") else None,
        positive=message.positive,
        metrics=_read_metrics(message.metrics),
        baseline=_read_metrics(message.baseline),
        naive={name: _read_metrics(message.naive[name].values) for name in sorted(message.naive)},
        details={part: _read_metrics(own.values) for part, own in zip(message.parts, message.details, strict=True)},
        confusion=[list(map(_count, _numbers(row))) for row in message.confusion],
        points=list(map(_numbers, message.points)),
        notices=message.notices[:],
    )


def read_evaluation(responses: Iterable[pb.EvaluateResponse]) -> Evaluation:
    """Of a call `with_rows`."""
    first, *rest = responses
    summary, parts = read_summary(first.evaluation), [each.rows for each in rest if each.HasField("rows")]
    mistakes = [each.mistake for each in rest if each.HasField("mistake")]

    def joined(name: str) -> Any:
        return np.concatenate([read_tensor(getattr(part, name)) for part in parts])

    return Evaluation(
        task=summary.task,
        rows=summary.rows,
        metrics=summary.metrics,
        baseline=summary.baseline,
        naive=summary.naive,
        details=summary.details,
        notices=summary.notices,
        positive=summary.positive,
        thresholds=first.evaluation.thresholds[:],
        knows_training_rows=first.evaluation.knows_training_rows,
        prediction=Prediction.join([read_prediction(part.prediction) for part in parts]),
        truth=joined("truth"),
        weights=joined("weights"),
        trained=None if summary.overlap is None else joined("trained").astype(bool),
        mistakes=[
            Mistake(each.probability, each.actual, each.predicted, read_tensor(each.pixels)) for each in mistakes
        ],
    )


def write_comparison(comparison: Comparison) -> pb.Comparison:
    fields = vars(comparison).copy()
    fields["scores"] = [pb.Metrics(values=own) for own in comparison.scores]
    fields["differences"] = list(map(vars, comparison.differences))
    return pb.Comparison(**fields)


def read_comparison(message: pb.Comparison) -> Comparison:
    return Comparison(
        models=message.models[:],
        metric=message.metric,
        rows=message.rows,
        scores=[_read_metrics(own.values) for own in message.scores],
        differences=list(map(_read_difference, message.differences)),
        overlap=message.overlap,
        outliers=message.outliers,
        doubt=message.doubt,
        notices=message.notices[:],
    )


def _read_difference(message: pb.Difference) -> Difference:
    present = (each.name for each in message.DESCRIPTOR.fields if not each.has_presence or message.HasField(each.name))
    return Difference(**{name: getattr(message, name) for name in present})


def _read_metrics(values: Mapping[str, float]) -> dict[str, float]:
    names = [*(name for name in ORDER if name in values), *sorted(values.keys() - set(ORDER))]
    return {name: _count(values[name]) if name == "rows" else values[name] for name in names}


def _numbers(row: ListValue) -> list[float]:
    return [value.number_value for value in row.values]


def _count(rows: float) -> float:
    """A whole number, unless the rows have weights."""
    return int(rows) if rows.is_integer() else rows
