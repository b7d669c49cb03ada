"""Decodes JSON, a picture or a small table in memory, within the limits of a message."""

import struct
from codecs import BOM_UTF8
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple, TypeVar

import msgspec
import numpy as np

from dnn._system.arrays import Array
from dnn.answers.kept import Kept
from dnn.data.frames import flatten, to_sheet
from dnn.data.images import Pictures
from dnn.data.reporting import Collector
from dnn.data.sheet import EVERY_COLUMN, Sheet, join
from dnn.data.sources import can_expand
from dnn.data.streams import File
from dnn.data.words import fold
from dnn.errors import InvalidInput
from dnn.matching import Matcher
from dnn_api import data as wire
from dnn_server.execution.budget import hold, reserve
from dnn_server.execution.loaded import Loaded
from dnn_server.operations.uploads import UNNAMED, Upload

INLINE_BYTES = 2**14  # of JSON that is read on the event loop: an image of 28x28, with every digit
BYTES_PER_BYTE, BYTES_PER_ITEM = 4, 150  # of JSON, as Python's objects and then as columns

INPUTS = "the inputs"
NOTHING_KEPT = Kept()
T = TypeVar("T")


async def in_memory(upload: Upload, start: bytes = b"", json_bytes: int = 0) -> bytearray:
    """Its first `json_bytes` are JSON, whose items are counted as they come, and given room for being parsed."""
    content, settings, what = bytearray(start), upload.workspace.settings, "the size of the request"
    commas = openings = counted = 0
    if upload.size > INLINE_BYTES:
        settings.check("max_message_mib", upload.size, what)
    async for chunk in upload.chunks:
        content += chunk
        if len(content) > INLINE_BYTES:
            settings.check("max_message_mib", len(content), what)
            hold(2 * len(content))  # every reader of it makes a copy
            text, counted = content[counted:json_bytes], len(content)
            commas, openings = commas + text.count(b","), openings + text.count(b"[") + text.count(b"{")
            wire.check_counts(max(commas, openings))
    if counted:
        await reserve(BYTES_PER_BYTE * min(json_bytes, len(content)) + BYTES_PER_ITEM * (commas + openings))
    return content


def read_json(content: bytes | bytearray, read: Callable[[Any], T]) -> T:
    """`read` takes what was parsed, and may also find it too deep."""
    try:
        return read(_parse(content))
    except RecursionError:
        raise InvalidInput("the request is nested too deeply") from None


def _parse(content: bytes | bytearray) -> Any:
    start = len(BOM_UTF8) if content.startswith(BOM_UTF8) else 0
    try:
        return msgspec.json.decode(memoryview(content)[start:])
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise InvalidInput(f"the request must be one JSON value in UTF-8, with null and not NaN: {error}") from None


class Decoded(NamedTuple):
    data: wire.Data
    kept: Kept = NOTHING_KEPT  # the cells that are copied to the answer


def decode_json(parsed: Any, loaded: Loaded, keep: list[str]) -> Decoded:
    if not keep and loaded.records and (records := loaded.records.read(parsed)) is not None:
        return Decoded(records)
    items = _items_of(parsed, loaded.wanted_columns) if isinstance(parsed, dict) else parsed
    if not isinstance(items, list) or not items:
        raise InvalidInput("send a record, or a list of one or more records or rows")
    if not (keep or loaded.schema.columns):
        with suppress(TypeError, ValueError, struct.error):  # anything else takes the long way, and gets its error
            return Decoded(_rows_of_numbers(items if isinstance(items[0], list) else [items]))
    sheet = _records(items, loaded.wanted_columns, keep) if isinstance(items[0], dict) else to_sheet(items, INPUTS)
    return Decoded(sheet, Kept.of(sheet, keep) if keep else NOTHING_KEPT)


def decode_picture(content: bytes, name: str) -> Decoded:
    if name == UNNAMED:
        return Decoded(Pictures(name, [File.of(content, "the picture")]))
    return Decoded(Pictures(name, [File.of(content, name)]), Kept.of_files([name]))


def decode_table(content: bytes, upload: Upload, matcher: Matcher) -> Decoded:
    """In the model's own form, because only the file's reader knows its notation."""
    reporter = Collector()
    sheet = join(list(matcher.sheets(File.of(content, upload.name), reporter)))
    check_some_rows(len(sheet), content, upload.name)
    inputs = matcher.inputs(sheet)
    upload.workspace.notices += reporter.notices
    data = inputs if isinstance(inputs, np.ndarray) else Sheet.of(upload.name, dict(inputs))
    return Decoded(data, Kept.of(sheet, matcher.keep))


def check_some_rows(rows: int, start: bytes, name: str) -> None:
    if not rows and b"\n" not in start and not can_expand(start, name):
        raise InvalidInput(f"{name} is one line, with no rows: curl's -d drops line ends, so use --data-binary")


def _items_of(content: dict[str, Any], wanted: set[str]) -> list[Any]:
    """One record, unless the object holds a whole table in one of the forms that a JSON file may have."""
    nested = [name for name, value in content.items() if isinstance(value, list | dict)]
    if not nested or any(fold(key) in wanted for key, _ in flatten(content)):
        return [content]
    from dnn.data.tables.documents import items_within

    if all(isinstance(value, dict) for value in content.values()):  # whose columns may each have other rows
        wire.check_counts(len(nested) * len({key for name in nested for key in content[name]}))
    return items_within(content, INPUTS) or [content]


def _records(items: list[Any], wanted: set[str], keep: list[str]) -> Sheet:
    if not all(isinstance(item, dict) for item in items):
        raise InvalidInput(f"{INPUTS} mix records with other values")
    if keep:
        wanted = set() if EVERY_COLUMN in keep else wanted | set(map(fold, keep))
    return wire.read_records(items, INPUTS, wanted)


def _rows_of_numbers(rows: list[Any]) -> Array:
    """Several times as fast as letting NumPy find their type and shape."""
    pack = struct.Struct(f"{len(rows[0])}d").pack
    return np.frombuffer(b"".join([pack(*row) for row in rows])).reshape(len(rows), -1)
