"""Reads a request body, and rejects callers below the minimum rate."""

import asyncio
import time
import zlib
from collections.abc import AsyncIterator, Awaitable
from contextlib import suppress
from dataclasses import replace
from typing import TypeVar

from aiohttp import BodyPartReader, HttpVersion11, web
from aiohttp.http import HttpProcessingError

from dnn.data.reading import GUESS
from dnn.errors import DnnError, InvalidInput, quoted
from dnn_api.errors import TimedOut
from dnn_server.settings import MIB, ServerSettings

PATIENCE_SECONDS = 15  # for a request's headers, and for each next piece of its body
DISCARD_SECONDS, UNASKED_SECONDS = 300, 2
LEAST_RATE = 4096  # bytes a second
GZIP_OR_ZLIB = 32 + zlib.MAX_WBITS
FORM_CHUNK_BYTES = 2**18
# aiohttp's reader of forms raises the built-in ones.
MALFORMED = (web.RequestPayloadError, HttpProcessingError, ConnectionError, ValueError, AssertionError, RuntimeError)
T = TypeVar("T")


def is_form(request: web.BaseRequest) -> bool:
    return request.headers.get("Content-Type", "").lower().startswith("multipart/")


def chunks_of(request: web.BaseRequest, settings: ServerSettings) -> AsyncIterator[bytes]:
    if is_form(request):
        raise InvalidInput("send the file itself as the body, and not a form: with curl, use --data-binary @FILE")
    encoding = request.headers.get("Content-Encoding", "identity").lower()
    if encoding not in ("identity", "gzip", "deflate"):
        raise InvalidInput(f"a Content-Encoding is gzip or deflate, got {quoted(encoding)}")
    return _as_sent(request) if encoding == "identity" else _unpacked(_as_sent(request), settings)


def awaits_continue(request: web.BaseRequest) -> bool:
    """Whether the caller holds its body back until it gets 100 Continue."""
    is_asked = request.headers.get("Expect", "").lower() == "100-continue" and request.version == HttpVersion11
    return is_asked and not request.content.total_bytes


async def discard(request: web.BaseRequest) -> None:
    """The rest of a body that was answered early. Closing on unread bytes would reset the connection."""
    with suppress(DnnError, TimeoutError, web.RequestPayloadError, HttpProcessingError):
        if awaits_continue(request):  # though a caller need not wait for it
            await asyncio.wait_for(request.content.readany(), UNASKED_SECONDS)
        async with asyncio.timeout(DISCARD_SECONDS):
            async for _ in _as_sent(request):
                await asyncio.sleep(0)


async def form_files(request: web.BaseRequest) -> AsyncIterator[tuple[str, str | None, AsyncIterator[bytes]]]:
    """Of a multipart/form-data body: each field's name, any file name, and its content."""

    async def chunks(part: BodyPartReader) -> AsyncIterator[bytes]:
        while not part.at_eof():
            yield await pace.wait_for(part.read_chunk(FORM_CHUNK_BYTES))

    if "Content-Encoding" in request.headers:
        raise InvalidInput("a form takes no Content-Encoding: compress its files instead")
    pace = _Pace(request)
    await pace.wait_for(_ask_for_body(request))
    form = await pace.wait_for(request.multipart())
    while part := await pace.wait_for(form.next()):
        if not isinstance(part, BodyPartReader):
            raise InvalidInput("a form's fields are files, and not further forms")
        yield part.name or "", part.filename, chunks(part)


class _Pace:
    """A caller's allowance of time, which only waiting uses up and each byte earns back."""

    def __init__(self, request: web.BaseRequest) -> None:
        self.content, self.seconds, self.counted = request.content, float(PATIENCE_SECONDS), 0

    async def wait_for(self, reading: Awaitable[T]) -> T:
        began = time.monotonic()
        try:
            async with asyncio.timeout(self.seconds):
                result = await reading
        except TimeoutError:
            raise TimedOut(f"the request's body came at under {LEAST_RATE:,} bytes a second: send it again") from None
        except MALFORMED:
            raise InvalidInput("the request's body is malformed or cut short: send it again") from None
        earned, self.counted = (self.content.total_bytes - self.counted) / LEAST_RATE, self.content.total_bytes
        self.seconds = min(PATIENCE_SECONDS, self.seconds - (time.monotonic() - began) + earned)
        return result


async def _ask_for_body(request: web.BaseRequest) -> None:
    if awaits_continue(request):
        await request.writer.write(b"HTTP/1.1 100 Continue\r\n\r\n")
        request.writer.output_size = 0  # or aiohttp takes the answer to have begun


async def _as_sent(request: web.BaseRequest) -> AsyncIterator[bytes]:
    content = request.content
    if content.is_eof() and not content.exception():  # the commonest call, which needs no timer
        if chunk := content.read_nowait():
            yield chunk
        return
    pace = _Pace(request)
    await pace.wait_for(_ask_for_body(request))
    while chunk := await pace.wait_for(content.readany()):
        yield chunk


async def _unpacked(chunks: AsyncIterator[bytes], settings: ServerSettings) -> AsyncIterator[bytes]:
    limits = replace(GUESS, max_expansion=settings.max_expansion)
    unpacker, packed, unpacked = zlib.decompressobj(GZIP_OR_ZLIB), 0, 0
    try:
        async for chunk in chunks:
            packed += len(chunk)
            while chunk:
                unpacker = zlib.decompressobj(GZIP_OR_ZLIB) if unpacker.eof else unpacker  # gzip files can be joined
                piece = unpacker.decompress(chunk, MIB)
                chunk = unpacker.unused_data or unpacker.unconsumed_tail
                limits.check_expansion("the request", packed, unpacked := unpacked + len(piece))
                if piece:
                    yield piece
                await asyncio.sleep(0)
        if not unpacker.eof:
            raise zlib.error("it is cut short")
    except zlib.error as error:
        raise InvalidInput(f"the request's body is not in its Content-Encoding ({error})") from None
