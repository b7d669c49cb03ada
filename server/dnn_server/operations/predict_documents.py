"""Predictions for JSON, a picture or a file, answered in JSON or CSV."""

import io
import sys
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from dnn._system.parallel import ordered_map
from dnn.answers.kept import Kept, parts_to_answer
from dnn.answers.writer import AnswerFormat, AnswerWriter
from dnn.data.images import PICTURE_START
from dnn.data.reading import GUESS
from dnn.data.reporting import Collector
from dnn.data.sources import can_expand
from dnn.data.table import Inputs
from dnn.errors import InvalidInput, InvalidSetting
from dnn.matching import Matcher, part_rows
from dnn.model import WARNING
from dnn.monitoring.drift import DriftSample
from dnn.options import option
from dnn.prediction import Extras, Notices, Prediction
from dnn_api.errors import NotFound
from dnn_server.execution.budget import reserve
from dnn_server.execution.loaded import Loaded
from dnn_server.execution.predictor import AS_ROWS, MOST_INLINE_RECORDS, Predictor, Query
from dnn_server.execution.recent import WINDOWS
from dnn_server.execution.tasks import Source, Task
from dnn_server.execution.workspace import Content, Workspace
from dnn_server.operations.access import Role, allow
from dnn_server.operations.documents import (
    INLINE_BYTES,
    check_some_rows,
    decode_json,
    decode_picture,
    decode_table,
    in_memory,
    read_json,
)
from dnn_server.operations.uploads import Upload
from dnn_server.storage.registry import ModelFile

SMALL_FILE_BYTES, BYTES_PER_FILE_BYTE = 2**16, 250  # of a table that is read in the server's own process
Form = Literal["json", "picture", "file"]  # a file's content tells its format


@dataclass(frozen=True, kw_only=True)
class OutputOptions:
    extras: Extras
    keep: list[str]
    target: list[str]  # columns to pass over
    form: AnswerFormat


@dataclass(kw_only=True, slots=True)
class DocumentRequest:
    model: str
    upload: Upload
    form: Form
    options: OutputOptions
    is_test: bool
    wants_seen: bool


@dataclass(slots=True)
class DocumentResponse:
    name: str
    version: int
    form: AnswerFormat
    notices: list[str]
    content: bytes | Content
    seen: bytes = b""  # the picture as the model saw it, as PNG


class Written(NamedTuple):
    rows: int
    form: AnswerFormat
    sample: bytes  # the drift features of some of the rows, in float64


class PredictFile(Task[Written]):
    source: Source
    model: ModelFile
    options: OutputOptions
    is_test: bool
    output: str

    def run(self, reporter: Collector) -> Written:
        model, options, notices, counts = self.model.load(), self.options, Notices(), list[int]()
        matcher = Matcher(model.schema, self.source.reading, options.target, options.keep)
        model.check_extras(options.extras)

        is_watched = bool(model.statistics.profile) and not self.is_test
        sample = DriftSample(model.drift_features, WINDOWS[0]) if is_watched else None

        def predict(part: tuple[Inputs, Kept]) -> tuple[Inputs, Kept, Prediction]:
            seen = list[Inputs]()
            prediction = model.answer_inputs(part[0], WARNING, options.extras, lambda inputs, _: seen.append(inputs))
            return seen[0], part[1], prediction

        with Path(self.output).open("wb") as output, AnswerWriter(output, options.form) as writer:
            parts = parts_to_answer([self.source.file], matcher, reporter, options.extras.explain)
            for inputs, kept, prediction in ordered_map(predict, parts):
                writer.write(prediction, kept)
                notices.add(prediction.noticed)
                counts.append(len(prediction))
                if sample:
                    sample.add(inputs, prediction.outputs)
            if not counts:
                raise InvalidInput("the file has no rows of data")
        reporter.notices += notices.texts()
        return Written(sum(counts), writer.form, sample.values.tobytes() if sample else b"")


class DocumentOperations:
    def __init__(self, predictor: Predictor) -> None:
        self.predictor, self.models, self.threads = predictor, predictor.models, predictor.threads

    @allow(Role.PREDICT)
    async def PredictDocument(self, request: DocumentRequest, role: Role) -> DocumentResponse:
        upload, form, start = request.upload, request.form, b""
        await self.models.get(request.model, serving=True)  # before a long upload, which must not keep it loaded
        if form == "file":
            start = await _start_of(upload)
            form = "picture" if PICTURE_START.match(start) else form
        if request.wants_seen and (form != "picture" or request.options.form != "json"):
            raise InvalidSetting(f"{option('seen')} is for one picture, answered in JSON")
        if form == "file" and (not 0 < len(start) <= SMALL_FILE_BYTES or can_expand(start, upload.name)):
            return await self._predict_file(request, start)
        content = await in_memory(upload, start, json_bytes=sys.maxsize if form == "json" else 0)
        if form == "file":
            await reserve(BYTES_PER_FILE_BYTE * len(content))
        loaded = await self.models.get(request.model, serving=True)
        with self.models.using(loaded), self.predictor.meter(loaded) as meter:
            is_small = form == "json" and len(content) <= INLINE_BYTES and content.count(b"{") <= MOST_INLINE_RECORDS
            query, kept = await self.threads.unless_light(
                is_small, partial(_decode, request, loaded, form, content, is_small)
            )
            prediction = await self.predictor.predict(query, meter)
            is_light = query.is_light and request.options.form == "json"  # the other writers import much
            return await self.threads.unless_light(is_light, partial(_encode, request, query, prediction, kept))

    async def _predict_file(self, request: DocumentRequest, start: bytes) -> DocumentResponse:
        upload, workspace = request.upload, request.upload.workspace
        source, output = await upload.source(start), await workspace.new_file()
        loaded, model = await self._pin(request.model, workspace)
        with self.models.using(loaded), self.predictor.meter(loaded) as meter:
            meter.skip_timing()
            task = PredictFile(
                source=source, model=model, options=request.options, is_test=request.is_test, output=str(output)
            )
            rows, form, sample = await workspace.run(task, output)
            check_some_rows(rows, start, upload.name)
            meter.add_rows(rows)
            if sample and (recent := loaded.recent):
                await self.threads.run(lambda _: recent.count_measured(np.frombuffer(sample)))
        return DocumentResponse(loaded.name, loaded.version, form, upload.notices, await workspace.content(output))

    async def _pin(self, reference: str, workspace: Workspace) -> tuple[Loaded, ModelFile]:
        while True:
            model = await workspace.pin(reference, serving=True)
            with suppress(NotFound):  # deleted just now: the reference means another version, or `pin` refuses it
                return await self.models.get(model.reference), model


def _decode(
    request: DocumentRequest, loaded: Loaded, form: Form, content: bytearray, is_small: bool
) -> tuple[Query, Kept]:
    upload, options, schema = request.upload, request.options, loaded.schema
    reading, repeated_bytes = upload.reading, loaded.name_bytes
    if form == "json":
        data, kept = read_json(content, partial(decode_json, loaded=loaded, keep=options.keep))
    elif form == "picture":
        data, kept = decode_picture(bytes(content), upload.name)
    else:
        data, kept = decode_table(bytes(content), upload, Matcher(schema, reading, options.target, options.keep))
        reading = GUESS  # it has been applied
    if options.extras.explain:
        repeated_bytes += len(schema.targets) * sum(map(len, schema.explained_names))
    query = Query(loaded, data, is_small, AS_ROWS, repeated_bytes, reading, options.extras, request.is_test)
    query.keeps_inputs = request.wants_seen
    return query, kept


def _encode(request: DocumentRequest, query: Query, prediction: Prediction, kept: Kept) -> DocumentResponse:
    schema, writer = query.loaded.schema, AnswerWriter(content := io.BytesIO(), request.options.form)
    if len(prediction) == 1:  # the commonest call
        writer.write(prediction, kept)
    else:
        for rows in part_rows(len(prediction), schema, query.extras.explain):
            writer.write(prediction.part(rows, prediction.noticed), kept.take(rows))
    writer.close()
    notices = request.upload.notices + prediction.notices
    response = DocumentResponse(schema.name, schema.version, writer.form, notices, content.getvalue())
    if schema.image and isinstance(query.inputs, np.ndarray):
        from dnn.data.images.preparing import as_png

        response.seen = as_png(query.inputs.reshape(schema.image.array_shape), schema.image.white)
    return response


async def _start_of(upload: Upload) -> bytes:
    """All of a small file, and more than that of any other."""
    start = bytearray()
    while len(start) <= SMALL_FILE_BYTES and (chunk := await anext(upload.chunks, b"")):
        start += chunk
    return bytes(start)
