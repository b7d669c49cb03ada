"""A request that is held in memory as it came, such as JSON or a picture, within the limits of a message."""

import json
from collections.abc import Callable
from typing import Any, TypeVar

from dnn.errors import InvalidInput
from dnn_api.data import check_counts
from dnn_server.budget import hold, reserve
from dnn_server.service.files import Upload

INLINE_BYTES = 2**14  # of JSON that is read on the event loop: an image of 28x28, with every digit
BYTES_PER_BYTE, BYTES_PER_ITEM = 4, 150  # of JSON, as Python's objects and then as columns

T = TypeVar("T")


async def in_memory(upload: Upload, start: bytes = b"", json_bytes: int = 0) -> bytearray:
    """Its first `json_bytes` are JSON, whose items are counted as they come, and given room for being parsed."""
    content, commas, openings, what = bytearray(start), 0, 0, "the size of the request"
    upload.desk.settings.check("max_message_mib", upload.size, what)
    async for chunk in upload.chunks:
        text = chunk[: max(0, json_bytes - len(content))]
        commas, openings = commas + text.count(b","), openings + text.count(b"[") + text.count(b"{")
        check_counts(max(commas, openings))
        upload.desk.settings.check("max_message_mib", len(content) + len(chunk), what)
        hold(len(content) + len(chunk))
        content += chunk
    if len(content) > INLINE_BYTES:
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
        return json.loads(content)  # which takes NaN, a byte order mark and UTF-16, as the reader of files does
    except ValueError as error:
        raise InvalidInput(f"the request is not valid JSON: {str(error)[:200]}") from None
