"""Evaluate and Compare: versions scored on labelled rows."""

from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TypeVar

from dnn.data.reporting import Collector
from dnn.data.weights import SampleWeights
from dnn.errors import InvalidSetting
from dnn.evaluation.comparison import Comparison, check_count, compare
from dnn.evaluation.metrics import Evaluation
from dnn.matching import Labelled, Matcher
from dnn.model import Model
from dnn.schema import Schema
from dnn_api import data as wire
from dnn_api.delimited import delimited, read_delimited
from dnn_api.evaluation import write_comparison, write_evaluation, write_scored_rows
from dnn_api.v1 import dnn_pb2 as pb
from dnn_server.execution.tasks import Source, Task
from dnn_server.operations.access import Role
from dnn_server.operations.uploads import Upload, WithUpload
from dnn_server.settings import MIB
from dnn_server.storage.registry import ModelFile

MOST_COMPARED = 20
# Scoring within these needs too little memory to be worth a process.
LIGHT_UPLOAD_BYTES, LIGHT_MODEL_BYTES, LIGHT_OUTPUTS = 4 * MIB, 16 * MIB, 500_000
T = TypeVar("T")


@dataclass(frozen=True)
class LabelColumns:
    """Those of a file, where the model's own names do not tell."""

    target: list[str] = field(default_factory=list)
    weight: str = ""

    @classmethod
    def of(cls, data: pb.LabelledData) -> "LabelColumns":
        return cls(data.target_columns[:], data.weight)


class Scoring(Task[T]):
    source: Source
    columns: LabelColumns
    models: list[ModelFile]

    def evaluations(self, reporter: Collector) -> list[Evaluation]:
        return [self.evaluation(file.load(), reporter) for file in self.models]

    def evaluation(self, model: Model, reporter: Collector) -> Evaluation:
        return model.evaluate_parts(self._parts(model.schema, reporter), reporter)

    def _parts(self, schema: Schema, reporter: Collector) -> Iterator[Labelled]:
        source, columns = self.source, self.columns
        if not source.holds_messages:
            matcher = Matcher(schema, source.reading, columns.target)
            yield from matcher.labelled_parts(source.file, None, reporter, SampleWeights(columns.weight))
            return
        with source.file.open() as file:
            for message in read_delimited(pb.LabelledData, file):
                if message.for_model in ("", schema.reference):
                    y, weights = wire.read_truth(message)
                    reading = replace(wire.read_options(message.reading), max_megapixels=source.reading.max_megapixels)
                    matcher, inputs = Matcher(schema, reading, message.target_columns), wire.read(message.inputs)
                    yield from matcher.labelled_parts(inputs, y, reporter, SampleWeights(message.weight, weights))


class Evaluate(Scoring[bytes]):
    """Gives an Evaluation message. Any `output` gets the responses with its rows, each after its length."""

    output: str

    def run(self, reporter: Collector) -> bytes:
        model = self.models[0].load()
        evaluation = self.evaluation(model, reporter)
        if self.output:
            with Path(self.output).open("wb") as file:
                file.writelines(map(delimited, write_scored_rows(evaluation, model.schema)))
        return write_evaluation(evaluation).SerializeToString()


class Compare(Scoring[Comparison]):
    def run(self, reporter: Collector) -> Comparison:
        return compare(self.evaluations(reporter))


class EvaluationOperations:
    async def Evaluate(self, sent: WithUpload[pb.EvaluateRequest], role: Role) -> AsyncIterator[pb.EvaluateResponse]:
        request, upload, workspace = sent.request, sent.upload, sent.upload.workspace
        model = await workspace.pin(request.model)
        outputs = [await workspace.new_file()] if request.with_rows else []
        task = partial(Evaluate, output=str(outputs[0]) if outputs else "")
        evaluation = pb.Evaluation.FromString(await score(task, [model], request.data, upload, *outputs))
        evaluation.notices[:0] = upload.notices
        yield pb.EvaluateResponse(evaluation=evaluation)
        for output in outputs:
            responses = read_delimited(pb.EvaluateResponse, await workspace.open(output))
            while response := await workspace.io(partial(next, responses, None)):
                yield response

    async def Compare(self, sent: WithUpload[pb.CompareRequest], role: Role) -> pb.CompareResponse:
        request, upload = sent.request, sent.upload
        check_count(len(request.models))
        if len(request.models) > MOST_COMPARED:
            raise InvalidSetting(f"compare at most {MOST_COMPARED} models at a time")
        models = [await upload.workspace.pin(model) for model in request.models]
        comparison = await score(Compare, models, request.data, upload)
        return pb.CompareResponse(comparison=write_comparison(with_notices(comparison, upload)))


async def score(
    make_task: Callable[..., Scoring[T]], models: list[ModelFile], data: pb.LabelledData, upload: Upload, *outputs: Path
) -> T:
    """Receives the rows, and runs the task on them. `data` names a file's columns."""
    task = make_task(source=await upload.source(), columns=LabelColumns.of(data), models=models)
    is_light = await upload.workspace.io(partial(_is_light, models, upload))
    return await upload.workspace.run(task, *outputs, is_light=is_light)


def with_notices(comparison: Comparison, upload: Upload) -> Comparison:
    return replace(comparison, notices=upload.notices + comparison.notices)


def _is_light(models: Sequence[ModelFile], upload: Upload) -> bool:
    """Never for a caller's own file."""
    if not upload.holds_messages or upload.size > LIGHT_UPLOAD_BYTES:
        return False
    if any(model.size() > LIGHT_MODEL_BYTES for model in models):
        return False
    schemas = [model.summary().schema for model in models]
    outputs = upload.rows * sum(schema.outputs for schema in schemas)
    return outputs <= LIGHT_OUTPUTS and not any(schema.encoder for schema in schemas)
