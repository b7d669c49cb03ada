"""One request, and the ways to answer it."""

import asyncio
import codecs
import json
import time
from collections.abc import AsyncIterable, AsyncIterator, Iterator, Sequence
from http import HTTPStatus
from typing import Any

import msgspec
from aiohttp import web

from dnn.errors import DnnError, InvalidInput, plain, quoted
from dnn.options import spell
from dnn_server.execution.budget import STALL_SECONDS, UNCOUNTED_BYTES, Lease
from dnn_server.execution.workspace import Content, Workspace
from dnn_server.operations.access import Role
from dnn_server.operations.service import Service
from dnn_server.operations.uploads import UNNAMED, Upload
from dnn_server.transports.http.body import chunks_of, form_files
from dnn_server.transports.http.parameters import Options, reading_in
from dnn_server.transports.http.problems import HEADERS, as_parameter, error_media, problem, status_of

JSON, CSV, BINARY, EVENTS = "application/json", "text/csv", "application/octet-stream", "text/event-stream"
ALWAYS = {"Server": "dnn", "X-Content-Type-Options": "nosniff", "Cache-Control": "no-store"}
PIECE_BYTES = 2**17
UNREAD_SECONDS = 300  # after which an answer that nobody takes is given up
LONGEST_FILE_NAME, MOST_DIGITS = 200, 18

Response = web.StreamResponse


class Call:
    lease: Lease
    workspace: Workspace

    def __init__(self, request: web.BaseRequest, service: Service, role: Role) -> None:
        self.request, self.service, self.role = request, service, role
        self.options: Options = {}  # from its path and its query
        self.headers = dict(ALWAYS)  # of its answer
        self.begun: Response | None = None
        self._taken_at = 0.0  # when the caller last took some of its answer

    def upload(self) -> Upload:
        """Its body."""
        request, name = self.request, self.options.get("filename")
        return Upload(
            chunks=chunks_of(request, self.service.settings),
            workspace=self.workspace,
            size=request.content_length or 0,
            received=lambda: request.content.total_bytes,
            name=_shown(name),
            reading=reading_in(self._declared_encoding() | self.options),
            spelling=as_parameter,
        )

    async def form_uploads(self) -> AsyncIterator[tuple[str, Upload]]:
        """The files of a multipart body, by their fields' names. Each must be read before the next is asked for."""
        async for field, filename, chunks in form_files(self.request):
            reading = reading_in(self.options)
            yield (
                field,
                Upload(
                    chunks=chunks,
                    workspace=self.workspace,
                    name=_shown(filename or field),
                    reading=reading,
                    spelling=as_parameter,
                ),
            )

    def whole_number(self, header: str, what: str) -> int | None:
        if not (text := self.request.headers.get(header, "")):
            return None
        if not (text.isascii() and text.isdecimal() and len(text) <= MOST_DIGITS):
            raise InvalidInput(f"{header} is {what}, got {quoted(text)}")
        return int(text)

    def _declared_encoding(self) -> Options:
        """A file's. JSON is always UTF-8, and the option `encoding` overrules the header."""
        media = self.request.headers.get("Content-Type", "").lower()
        if "charset" not in media or media.startswith(JSON):
            return {}
        try:
            return {"encoding": codecs.lookup(self.request.charset or "").name}
        except (LookupError, ValueError):  # such as "binary"
            return {}

    def spelled_notices(self) -> list[str]:
        return [spell(notice, as_parameter) for notice in self.workspace.notices]

    async def json(self, value: Any, status: int = 200, media: str = JSON) -> Response:
        return await self.send([msgspec.json.encode(value), b"\n"], media, status)

    async def refuse(self, error: DnnError, status: HTTPStatus | None = None, **members: Any) -> Response:
        """As a problem, with any further `members`."""
        content = {**members, **problem(error, status := status or status_of(error))}
        if (media := error_media(self.request.path)) == JSON:
            content["error"] = content["detail"]
        self.headers.pop("Content-Disposition", None)
        self.headers |= HEADERS.get(status, {})
        return await self.json(content, status, media)

    async def send(self, parts: Sequence[bytes | Content], media: str, status: int = 200) -> Response:
        self.headers["Content-Type"] = f"{media}; charset=utf-8" if media.startswith("text/") else media
        held = [part for part in parts if isinstance(part, bytes)]
        if (size := sum(map(len, held))) <= UNCOUNTED_BYTES and len(held) == len(parts):
            return web.Response(body=b"".join(held), status=status, headers=self.headers)
        self.headers["Content-Length"] = str(size + sum(part.size for part in parts if isinstance(part, Content)))
        self.lease.send(size, self._end_if_stalled)
        return await self.stream(_pieces(parts), media, status)

    async def stream(self, pieces: AsyncIterable[bytes], media: str, status: int = 200) -> Response:
        self.headers.setdefault("Content-Type", media)
        self.begun = response = web.StreamResponse(status=status, headers=self.headers)
        self._taken_at = time.monotonic()
        await response.prepare(self.request)
        if self.request.method != "HEAD":
            async for piece in pieces:
                async with asyncio.timeout(UNREAD_SECONDS):
                    await response.write(piece)
                self._taken_at = time.monotonic()
                await asyncio.sleep(0)  # a quick caller would never make it wait
        return response

    def offer_as_file(self, name: str) -> None:
        """`name` is made of a model's, and so is plain ASCII."""
        self.headers["Content-Disposition"] = f"attachment; filename={json.dumps(name)}"

    def cut(self) -> None:
        """The only way to say that an answer which has begun is not whole."""
        if transport := self.request.transport:
            transport.abort()

    def _end_if_stalled(self) -> None:
        if time.monotonic() > self._taken_at + STALL_SECONDS:
            self.cut()


def _shown(filename: str | None) -> str:
    return plain(filename[:LONGEST_FILE_NAME]) if filename else UNNAMED


async def _pieces(parts: Sequence[bytes | Content]) -> AsyncIterator[bytes]:
    for part in parts:
        if isinstance(part, bytes):
            for piece in _divided(part):
                yield piece
        else:
            async for chunk in part.chunks:
                for piece in _divided(chunk):
                    yield piece


def _divided(content: bytes) -> Iterator[bytes]:
    return (content[start : start + PIECE_BYTES] for start in range(0, len(content), PIECE_BYTES))
