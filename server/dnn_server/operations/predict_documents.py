"""Predictions for JSON, a picture or a file, answered in JSON or CSV."""

import struct
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, Literal

import numpy as np

from dnn._system.arrays import Array
from dnn.answers import Kept, answer_blocks, answer_text
from dnn.data.frames import flatten, to_sheet
from dnn.data.images import PICTURE_START, Pictures
from dnn.data.reading import GUESS
from dnn.data.reporting import Collector, Reporter
from dnn.data.sheet import EVERY_COLUMN, Sheet, join
from dnn.data.sources import can_expand
from dnn.data.streams import File
from dnn.data.words import fold
from dnn.errors import InvalidInput, InvalidSetting
from dnn.matching import Matcher
from dnn.options import option
from dnn.prediction import Prediction
from dnn_api import data as wire
from dnn_api.v1 import dnn_pb2 as pb
from dnn_server.execution.budget import reserve
from dnn_server.execution.loaded import Loaded
from dnn_server.execution.meters import Meter
from dnn_server.execution.predictor import AS_ROWS, MOST_INLINE_RECORDS, Predictor, Query
from dnn_server.execution.recent import WINDOWS
from dnn_server.execution.tasks import Answer, OutputOptions
from dnn_server.operations.access import Role, allow
from dnn_server.operations.documents import INLINE_BYTES, in_memory, read_json
from dnn_server.operations.evaluate import stored
from dnn_server.operations.files import UNNAMED, Upload

SMALL_FILE_BYTES, BYTES_PER_FILE_BYTE = 2**16, 250  # of a table that is read here, and not in a reader
INPUTS = "the inputs"
NOTHING_KEPT = Kept()

Form = Literal["json", "picture", "file"]  # a file's content tells its format


@dataclass(kw_only=True, slots=True)
class Question:
    model: str
    upload: Upload
    form: Form
    output_options: OutputOptions
    is_test: bool
    wants_seen: bool


@dataclass(slots=True)
class Answers:
    name: str
    version: int
    notices: list[str]  # as templates
    parts: list[bytes | Path] = field(default_factory=list)  # as `answer_text` writes them
    seen: bytes = b""  # the picture as the model saw it, as PNG


class DocumentAnswers:
    def __init__(self, predictor: Predictor) -> None:
        self.predictor, self.models = predictor, predictor.models

    @allow(Role.PREDICT)
    async def PredictDocument(self, question: Question, role: Role) -> Answers:
        upload, form, start = question.upload, question.form, b""
        await self.models.get(question.model, serving=True)  # before a long upload, which must not keep it loaded
        if form == "file":
            start = await _start_of(upload)
            form = "picture" if PICTURE_START.match(start) else form
        if question.wants_seen and (form != "picture" or question.output_options.form != "json"):
            raise InvalidSetting(f"{option('seen')} is for one picture, answered in JSON")
        if form == "file" and (not 0 < len(start) <= SMALL_FILE_BYTES or can_expand(start, upload.name)):
            return await self._in_reader(question, start)
        content = await in_memory(upload, start, json_bytes=sys.maxsize if form == "json" else 0)
        if form == "file":
            await reserve(BYTES_PER_FILE_BYTE * len(content))
        loaded = await self.models.get(question.model, serving=True)
        with self.predictor.meter(loaded) as meter:
            held = _InMemory(question, loaded, content)
            await self.predictor.answer(loaded, held.query(form, meter))
        return held.answers

    async def _in_reader(self, question: Question, start: bytes) -> Answers:
        upload = question.upload
        source, output = await upload.source(start), upload.new_file()
        with (
            self.models.using(loaded := await self.models.get(question.model, serving=True)),
            self.predictor.meter(loaded) as meter,
        ):
            meter.skip_timing()
            task = Answer(
                source=source,
                model=stored(self.models.registry, loaded.schema.reference),
                output_options=question.output_options,
                sampled_rows=WINDOWS[0],
                output=str(output),
            )
            done = await upload.run(task, output)
            _check_some(done.rows, start, upload.name)
            meter.add_rows(done.rows)
            if done.rows and not question.is_test:
                await self.predictor.on_thread(partial(_count_for_drift, loaded, done.sample), decodes=False)
        return Answers(loaded.name, loaded.version, upload.notices, [output])


class _InMemory:
    def __init__(self, question: Question, loaded: Loaded, content: bytearray) -> None:
        self.question, self.loaded, self.content = question, loaded, content
        self.upload, self.output_options = question.upload, question.output_options
        self.answers = Answers(loaded.name, loaded.version, self.upload.notices)
        self.kept = NOTHING_KEPT
        self.picture: File | None = None

    def query(self, form: Form, meter: Meter) -> Query:
        content, schema, extras = self.content, self.loaded.schema, self.output_options.extras
        reads: dict[Form, Callable[[], wire.Data]] = {"json": self._json, "picture": self._picture, "file": self._table}
        names = schema.classes + schema.targets + (schema.input_names * len(schema.targets) if extras.explain else [])
        return Query(
            read=reads[form],
            is_quick_to_read=form == "json"
            and len(content) <= INLINE_BYTES
            and content.count(b"{") <= MOST_INLINE_RECORDS,
            write=self._write,
            meter=meter,
            bulk=AS_ROWS,
            repeated_bytes=sum(map(len, names)),
            reading=GUESS if form == "file" else self.upload.reading,
            extras=extras,
            is_test=self.question.is_test,
        )

    def _json(self) -> wire.Data:
        return read_json(self.content, self._parsed)

    def _parsed(self, parsed: Any) -> wire.Data:
        items, keep = self._items_of(parsed) if isinstance(parsed, dict) else parsed, self.output_options.keep
        if not isinstance(items, list) or not items:
            raise InvalidInput("send a record, or a list of one or more records or rows")
        if not (keep or self.loaded.schema.columns):
            with suppress(TypeError, ValueError, struct.error):  # anything else takes the long way, and gets its error
                return _rows_of_numbers(items if isinstance(items[0], list) else [items])
        sheet = self._records(items) if isinstance(items[0], dict) else to_sheet(items, INPUTS)
        if keep:
            self.kept = Kept.of(sheet, keep)
        return sheet

    def _items_of(self, content: dict[str, Any]) -> list[Any]:
        """One record, unless the object holds a whole table in one of the forms that a JSON file may have."""
        wanted = self.loaded.wanted_columns
        nested = [name for name, value in content.items() if isinstance(value, list | dict)]
        if not nested or any(fold(key) in wanted for key, _ in flatten(content)):
            return [content]
        from dnn.data.tables.documents import items_within

        if all(isinstance(value, dict) for value in content.values()):  # whose columns may each have other rows
            wire.check_counts(len(nested) * len({key for name in nested for key in content[name]}))
        return items_within(content, INPUTS) or [content]

    def _records(self, items: list[Any]) -> Sheet:
        keep, wanted = self.output_options.keep, self.loaded.wanted_columns
        if not all(isinstance(item, dict) for item in items):
            raise InvalidInput(f"{INPUTS} mix records with other values")
        if keep:
            wanted = set() if EVERY_COLUMN in keep else wanted | set(map(fold, keep))
        return wire.read_records(items, INPUTS, wanted)

    def _picture(self) -> wire.Data:
        name = self.upload.name
        self.kept = NOTHING_KEPT if name == UNNAMED else Kept({"file": [name]})
        self.picture = File.of(bytes(self.content), "the picture" if name == UNNAMED else name)
        return Pictures(name, [self.picture])

    def _table(self) -> wire.Data:
        """In the model's own form, because only the file's reader knows its notation."""
        upload, reporter = self.upload, Collector()
        matcher = Matcher(self.loaded.schema, upload.reading, self.output_options.target, self.output_options.keep)
        sheet = join(list(matcher.sheets(File.of(bytes(self.content), upload.name), reporter)))
        _check_some(len(sheet), self.content, upload.name)
        inputs, self.kept = matcher.inputs(sheet), Kept.of(sheet, matcher.keep)
        self.answers.notices += reporter.notices
        return inputs if isinstance(inputs, np.ndarray) else Sheet.of(upload.name, dict(inputs))

    def _write(self, prediction: Prediction) -> None:
        answers, output_options = self.answers, self.output_options
        answers.notices += prediction.notices
        if len(prediction) == 1:  # the commonest call
            answers.parts.append(answer_text(prediction, self.kept, output_options.form, is_first=True))
        else:
            self._write_blocks(prediction)
        if self.question.wants_seen and self.picture and (image := self.loaded.schema.image):
            from dnn.data.images.preparing import as_png, prepare

            answers.seen = as_png(prepare(self.picture, image, self.upload.limited_reading), image)

    def _write_blocks(self, prediction: Prediction) -> None:
        answers, output_options = self.answers, self.output_options
        for rows in answer_blocks(len(prediction), self.loaded.schema, output_options.extras.explain):
            part, kept = prediction.part(rows, prediction.noticed), self.kept.take(rows)
            answers.parts.append(answer_text(part, kept, output_options.form, is_first=not answers.parts))


def _check_some(rows: int, start: bytes | bytearray, name: str) -> None:
    if not rows and b"\n" not in start and not can_expand(bytes(start), name):
        raise InvalidInput(f"{name} is one line, with no rows: curl's -d drops line ends, so use --data-binary")


def _rows_of_numbers(rows: list[Any]) -> Array:
    """Several times as fast as letting NumPy find their type and shape."""
    pack = struct.Struct(f"{len(rows[0])}d").pack
    return np.frombuffer(b"".join([pack(*row) for row in rows])).reshape(len(rows), -1)


async def _start_of(upload: Upload) -> bytes:
    """All of a small file, and more than that of any other."""
    start = bytearray()
    while len(start) <= SMALL_FILE_BYTES and (chunk := await anext(upload.chunks, b"")):
        start += chunk
    return bytes(start)


def _count_for_drift(loaded: Loaded, sample: bytes, reporter: Reporter) -> None:
    if loaded.recent:
        loaded.model.answer(wire.read(pb.Data.FromString(sample)), GUESS, reporter, watcher=loaded.recent.count)
