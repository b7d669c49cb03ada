"""A request that is held in memory as it came, such as JSON or a picture, within the limits of a message."""

from codecs import BOM_UTF8
from collections.abc import Callable
from typing import Any, TypeVar

import msgspec

from dnn.errors import InvalidInput
from dnn_api.data import check_counts
from dnn_server.execution.budget import hold, reserve
from dnn_server.operations.files import Upload

INLINE_BYTES = 2**14  # of JSON that is read on the event loop: an image of 28x28, with every digit
BYTES_PER_BYTE, BYTES_PER_ITEM = 4, 150  # of JSON, as Python's objects and then as columns

T = TypeVar("T")


async def in_memory(upload: Upload, start: bytes = b"", json_bytes: int = 0) -> bytearray:
    """Its first `json_bytes` are JSON, whose items are counted as they come, and given room for being parsed."""
    content, settings, what = bytearray(start), upload.spool.settings, "the size of the request"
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
            check_counts(max(commas, openings))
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
    try:
        return msgspec.json.decode(memoryview(content)[len(BOM_UTF8) * content.startswith(BOM_UTF8) :])
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise InvalidInput(f"the request must be one JSON value in UTF-8, with null and not NaN: {error}") from None
