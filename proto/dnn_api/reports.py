"""Explanations, importance, thresholds and drift, to and from their messages."""

from collections.abc import Iterable
from dataclasses import asdict
from datetime import UTC

from dnn.evaluation.results import Threshold
from dnn.explain.results import Effect, Importance
from dnn.monitoring.results import Drift, Shift
from dnn.prediction import Explanation
from dnn_api.v1 import dnn_pb2 as pb


def write_explanations(row_explanations: list[list[Explanation]], response: pb.PredictResponse) -> None:
    response.input_names.extend(row_explanations[0][0].contributions)
    for each in (explanation for row in row_explanations for explanation in row):
        message = response.explanations.add(
            of=each.of, baseline=each.baseline, contributions=each.contributions.values()
        )
        for column, words in each.words.items():
            message.words.extend(pb.Word(column=column, word=word, contribution=share) for word, share in words.items())


def read_explanations(response: pb.PredictResponse) -> list[list[Explanation]] | None:
    if not response.explanations:
        return None
    found, names, width = [], response.input_names[:], len(response.targets)
    for message in response.explanations:
        words: dict[str, dict[str, float]] = {}
        for word in message.words:
            words.setdefault(word.column, {})[word.word] = word.contribution
        contributions = dict(zip(names, message.contributions, strict=True))
        found.append(Explanation(of=message.of, baseline=message.baseline, contributions=contributions, words=words))
    return [found[start : start + width] for start in range(0, len(found), width)]


def write_importance(found: Importance, response: pb.ExplainModelResponse) -> None:
    response.loss, response.rows = found.loss, found.rows
    for name, rise in found.importance.items():
        response.columns.add(name=name, importance=rise, standard_error=found.standard_errors.get(name))
    for effect in found.effects:
        lines = [pb.EffectLine(of=name, answers=answers) for name, answers in effect.answers.items()]
        response.effects.add(column=effect.column, values=effect.values, positions=effect.positions, lines=lines)


def read_importance(response: pb.ExplainModelResponse) -> Importance:
    return Importance(
        importance={column.name: column.importance for column in response.columns},
        standard_errors={column.name: column.standard_error for column in response.columns},
        loss=response.loss,
        rows=response.rows,
        effects=[
            Effect(each.column, each.values[:], each.positions[:], {line.of: line.answers[:] for line in each.lines})
            for each in response.effects
        ],
    )


def write_thresholds(thresholds: Iterable[Threshold]) -> list[pb.Threshold]:
    return [pb.Threshold(**asdict(threshold)) for threshold in thresholds]


def read_thresholds(messages: Iterable[pb.Threshold]) -> list[Threshold]:
    return [
        Threshold(
            of=each.of,
            at=each.at,
            rule=each.rule,
            **{field.name: value for field, value in each.ListFields() if field.has_presence},
        )
        for each in messages
    ]


def write_drift(drift: Drift, response: pb.GetDriftResponse) -> None:
    columns, answers = ([vars(shift) for shift in shifts] for shifts in (drift.columns, drift.answers))
    response.MergeFrom(
        pb.GetDriftResponse(
            rows=drift.rows, drifted=drift.drifted, columns=columns, answers=answers, notices=drift.notices
        )
    )
    response.can_tell = drift.can_tell
    if drift.since:
        response.since.FromDatetime(drift.since)


def read_drift(response: pb.GetDriftResponse) -> Drift:
    return Drift(
        model=f"{response.name}:{response.version}",
        rows=response.rows,
        columns=list(map(_read_shift, response.columns)),
        answers=list(map(_read_shift, response.answers)),
        notices=response.notices[:],
        since=response.since.ToDatetime(UTC) if response.HasField("since") else None,
    )


def _read_shift(shift: pb.Shift) -> Shift:
    lists = {name: getattr(shift, name)[:] for name in ("changes", "cells", "before", "now")}
    return Shift(name=shift.name, distance=shift.distance, **lists)
