"""What a reader process does with a caller's file. The paths in a task are the server's own."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any, Generic, TypeVar

import msgspec
import numpy as np

from dnn.answers import AnswerFormat, answer_text, parts_to_answer
from dnn.config import parse_settings
from dnn.data.archives import check_packing
from dnn.data.reading import GUESS, Reading
from dnn.data.reporting import Collector, Summary
from dnn.data.streams import File
from dnn.data.table import Inputs
from dnn.data.weights import SampleWeights
from dnn.errors import InvalidInput
from dnn.evaluation.comparison import Comparison, compare
from dnn.evaluation.metrics import Evaluation
from dnn.formats import dataset_file, model_file
from dnn.matching import Matcher
from dnn.model import Model
from dnn.monitoring.drift import sampled
from dnn.monitoring.histograms import most_rows
from dnn.prediction import Extras, Notices
from dnn.schema import Schema
from dnn.training.outlining import Outline, outline
from dnn.training.schema_inference import Purpose, read_dataset
from dnn_api import data as wire
from dnn_api.errors import NotFound
from dnn_api.insight import write_labelled
from dnn_api.moves import Evidence
from dnn_api.promotion import decide
from dnn_api.v1 import dnn_pb2 as pb

MOST_CONFUSED_CLASSES, MOST_POINTS = 100, 1000

T = TypeVar("T")


class Report(Collector):
    understood: Summary | None = None

    def summary(self, summary: Summary) -> None:
        self.understood = summary
        super().summary(summary)


@dataclass(frozen=True)
class Source:
    path: str
    name: str
    reading: Reading
    expansion: float  # of its Content-Encoding

    @cached_property
    def file(self) -> File:
        path = Path(self.path)
        file = File(self.name, lambda: path.open("rb"), path.stat().st_size, expansion=self.expansion)
        check_packing(file, self.reading)
        return file


@dataclass(frozen=True)
class Stored:
    path: str
    name: str
    version: int

    def load(self) -> Model:
        title = f"model {self.name}:{self.version}"
        try:
            return model_file.load(Path(self.path), title).published_as(self.name, self.version)
        except FileNotFoundError:
            raise NotFound(f"{title} was deleted") from None


@dataclass(frozen=True, kw_only=True)
class Labels:
    """The columns of a labelled file, where the model's own names do not tell."""

    target: list[str]
    weight: str


@dataclass(frozen=True, kw_only=True)
class OutputOptions:
    """For a file's answers."""

    extras: Extras
    keep: list[str]
    target: list[str]  # columns to pass over
    form: AnswerFormat


class FileTask(msgspec.Struct, Generic[T], tag=True, kw_only=True):
    def run(self, report: Report) -> T:
        raise NotImplementedError


class Look(FileTask[Outline]):
    source: Source

    def run(self, report: Report) -> Outline:
        return outline(self.source.file, self.source.reading, report)


class Understood(msgspec.Struct):
    dataset: str  # its SHA-256
    settings: dict[str, Any]
    summary: Summary


class Understand(FileTask[Understood]):
    """Writes a dataset file."""

    source: Source
    target: list[str]
    purpose: Purpose
    settings: dict[str, Any]
    output: str

    def run(self, report: Report) -> Understood:
        source, given = self.source, parse_settings(self.settings)
        data, settings = read_dataset(source.file, None, self.target, self.purpose, given, source.reading, report)
        Path(self.output).write_bytes(content := dataset_file.to_bytes(data))
        assert report.understood
        return Understood(hashlib.sha256(content).hexdigest(), settings, report.understood)


class Label(FileTask[bytes]):
    """Gives a LabelledData message."""

    source: Source
    schema: Schema
    labels: Labels

    def run(self, report: Report) -> bytes:
        matcher = Matcher(self.schema, self.source.reading, self.labels.target)
        data = matcher.dataset(self.source.file, None, report, SampleWeights(self.labels.weight))
        write_labelled(data, message := pb.LabelledData())
        return message.SerializeToString()


class Sample(FileTask[bytes]):
    """Gives a Data message, of as many rows as drift takes."""

    source: Source
    schema: Schema

    def run(self, report: Report) -> bytes:
        parts = Matcher(self.schema, self.source.reading).parts(self.source.file, report)
        return _sample(parts, most_rows(self.schema))


class Answered(msgspec.Struct):
    rows: int
    sample: bytes  # of the inputs, for drift


class Answer(FileTask[Answered]):
    """Writes CSV, or JSON objects with commas between."""

    source: Source
    model: Stored
    output_options: OutputOptions
    sampled_rows: int
    output: str

    def run(self, report: Report) -> Answered:
        model, output_options, notices, counts = self.model.load(), self.output_options, Notices(), list[int]()
        matcher = Matcher(model.schema, self.source.reading, output_options.target, output_options.keep)

        def answer() -> Iterator[Inputs]:
            for inputs, kept in parts_to_answer([self.source.file], matcher, report, output_options.extras.explain):
                prediction = model.answer(inputs, GUESS, report, output_options.extras)
                output.write(answer_text(prediction, kept, output_options.form, is_first=not output.tell()))
                notices.add(prediction.noticed)
                counts.append(len(prediction))
                yield inputs

        with Path(self.output).open("wb") as output:
            sample = _sample(answer(), min(self.sampled_rows, most_rows(model.schema)))
        report.notices += notices.texts()
        return Answered(sum(counts), sample)


class Scoring(FileTask[T]):
    source: Source
    models: list[Stored]
    labels: Labels

    def evaluations(self, report: Report) -> list[Evaluation]:
        options: dict[str, Any] = {**vars(self.labels), "reading": self.source.reading, "reporter": report}
        return [stored.load().evaluate(self.source.file, **options) for stored in self.models]


class Evaluate(Scoring[dict[str, Any]]):
    def run(self, report: Report) -> dict[str, Any]:
        (found,) = self.evaluations(report)
        report.notices += found.notices
        result, answers = found.to_dict(), found.prediction
        if 0 < len(answers.class_names) <= MOST_CONFUSED_CLASSES:
            result["confusion"] = {"classes": answers.class_names, "counts": found.confusion().tolist()}
        if answers.choices is None:
            some = np.random.default_rng(0).permutation(np.flatnonzero(~np.isnan(found.truth[:, 0])))[:MOST_POINTS]
            result["points"] = np.column_stack([found.truth[some, 0], answers.outputs[some, 0]]).tolist()
        return result


class Compare(Scoring[dict[str, Any]]):
    def run(self, report: Report) -> dict[str, Any]:
        return _as_result(compare(self.evaluations(report)), report)


def _as_result(comparison: Comparison, report: Report) -> dict[str, Any]:
    report.notices += comparison.notices
    return comparison.to_dict()


class Judgement(msgspec.Struct):
    evidence: Evidence | None
    comparison: dict[str, Any] | None
    refusal: str


class Judge(Scoring[Judgement]):
    """Whether the first model may replace any second one."""

    allows_tie: bool

    def run(self, report: Report) -> Judgement:
        new, *old = self.evaluations(report)
        decision = decide(self.source.name, new, old[0] if old else None, self.allows_tie)
        comparison = _as_result(decision.comparison, report) if decision.comparison else None
        return Judgement(decision.evidence, comparison, decision.refusal)


class Convert(FileTask[None]):
    """Writes ONNX."""

    model: Stored
    output: str

    def run(self, report: Report) -> None:
        from dnn.formats.onnx_file import to_onnx

        Path(self.output).write_bytes(to_onnx(self.model.load()))


AnyFileTask = Look | Understand | Label | Sample | Answer | Evaluate | Compare | Judge | Convert


class Reply(msgspec.Struct, Generic[T], tag=True):
    result: T
    notices: list[str]  # as templates


class Refusal(msgspec.Struct, tag=True):
    reason: str
    template: str


def _sample(parts: Iterator[Inputs], most: int) -> bytes:
    if (first := next(parts, None)) is None:
        raise InvalidInput("the file has no rows of data")
    wire.write(sampled(chain([first], parts), most), data := pb.Data())
    return data.SerializeToString()
