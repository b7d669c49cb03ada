"""One request, and the ways to answer it."""

import asyncio
import codecs
import json
import time
from collections.abc import AsyncIterable, AsyncIterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import msgspec
from aiohttp import web

from dnn.errors import plain
from dnn.options import spell
from dnn_server.execution.budget import STALL_SECONDS, UNCOUNTED_BYTES, Lease
from dnn_server.execution.predictor import Predictor
from dnn_server.operations.access import Role
from dnn_server.operations.files import UNNAMED, Upload
from dnn_server.operations.service import Service
from dnn_server.transports.http.body import chunks_of
from dnn_server.transports.http.parameters import Options, reading_in
from dnn_server.transports.http.problems import as_parameter

JSON, CSV, BINARY, EVENTS = "application/json", "text/csv", "application/octet-stream", "text/event-stream"
ALWAYS = {"Server": "dnn", "X-Content-Type-Options": "nosniff", "Cache-Control": "no-store"}
PIECE_BYTES = 2**17
UNREAD_SECONDS = 300  # after which an answer that nobody takes is given up
LONGEST_FILE_NAME = 200

Response = web.StreamResponse


class Call:
    lease: Lease
    least_role: Role  # that its operation needs

    def __init__(self, request: web.BaseRequest, service: Service, predictor: Predictor, role: Role) -> None:
        self.request, self.service, self.predictor, self.role = request, service, predictor, role
        self.options: Options = {}  # from its path and its query
        self.headers = dict(ALWAYS)  # of its answer
        self.notices: list[str] = []  # about its file, as templates
        self.stack = ExitStack()
        self.begun: Response | None = None
        self._taken_at = 0.0  # when the caller last took some of its answer

    def upload(self) -> Upload:
        request, name = self.request, self.options.get("filename")
        return Upload(
            chunks=chunks_of(request, self.service.settings),
            size=request.content_length or 0,
            received=lambda: request.content.total_bytes,
            name=plain(name[:LONGEST_FILE_NAME]) if name else UNNAMED,
            reading=reading_in(self._declared_encoding() | self.options),
            spool=self.service.spools[self.least_role],
            stack=self.stack,
            notices=self.notices,
        )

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
        return [spell(notice, as_parameter) for notice in self.notices]

    async def json(self, value: Any, status: int = 200, media: str = JSON) -> Response:
        return await self.send([msgspec.json.encode(value), b"\n"], media, status)

    async def send(self, parts: Sequence[bytes | Path], media: str, status: int = 200) -> Response:
        self.headers["Content-Type"] = f"{media}; charset=utf-8" if media.startswith("text/") else media
        held = [part for part in parts if isinstance(part, bytes)]
        if (size := sum(map(len, held))) <= UNCOUNTED_BYTES and len(held) == len(parts):
            return web.Response(body=b"".join(held), status=status, headers=self.headers)
        self.headers["Content-Length"] = str(
            size + sum(part.stat().st_size for part in parts if isinstance(part, Path))
        )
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


async def _pieces(parts: Sequence[bytes | Path]) -> AsyncIterator[bytes]:
    for part in parts:
        if isinstance(part, bytes):
            for start in range(0, len(part), PIECE_BYTES):
                yield part[start : start + PIECE_BYTES]
            continue
        with part.open("rb") as file:
            while piece := await asyncio.to_thread(file.read, PIECE_BYTES):
                yield piece
