"""The messages of a stream, for its handler."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable

from google.protobuf.message import Message

from dnn_server.execution.budget import Lease
from dnn_server.operations.service import Requests
from dnn_server.transports.grpc.message_size import TINY_BYTES, Parser
from dnn_server.transports.grpc.reads import LARGE_BYTES

MOST_WAITING = 16


class Messages(Requests[Message]):
    """Unlike a generator, it keeps nothing of the last one."""

    def __init__(
        self,
        *,
        read: Callable[[bool], Awaitable[bytes | None]],
        parser: Parser,
        lease: Lease,
        end_if_stalled: Callable[[], None],
    ) -> None:
        self._read, self.parser, self.lease = read, parser, lease
        self.end_if_stalled = end_if_stalled
        self.waiting = deque()
        self._reader: asyncio.Task[None] | None = None
        self._last: bytes | None = None  # that the reader stopped at. It waits as bytes.
        self._last_lease: Lease | None = None
        self._changed = asyncio.Event()
        self._is_closed = self._may_idle = False

    async def __anext__(self) -> Message:
        self.lease.release()
        if self._reader:
            self._changed.set()
            while not self.waiting and not self._reader.done():
                await self._change()
            if self.waiting:
                return self.waiting.popleft()
            self._reader.result()
            content, self._reader = self._take_last(), None
        else:
            content = await self.read()
        if content is None:
            raise StopAsyncIteration
        return await self.parser.parse(content, self.lease)

    async def read(self) -> bytes | None:
        """After a large message another is likely, so its read takes a slot, as the first does."""
        content = await self._read(self._may_idle)
        self._may_idle = content is not None and len(content) <= LARGE_BYTES
        return content

    def read_ahead(self, is_light: Callable[[Message], bool]) -> None:
        if not self._reader and not self.lease.held:
            self._reader = asyncio.create_task(self._read_ahead(is_light))
            self._reader.add_done_callback(self._ended)

    def close(self) -> None:
        """A read that has begun is left to end with the call, because collecting it is what frees gRPC's buffer."""
        self._is_closed = True
        self._changed.set()
        self._take_last()

    async def _read_ahead(self, is_light: Callable[[Message], bool]) -> None:
        while not self._is_closed:
            if len(self.waiting) >= MOST_WAITING:
                await self._change()
                continue
            self._last = await self.read()
            if self._last is None or self._is_closed:
                return
            if (size := len(self._last)) > TINY_BYTES:
                self._last_lease = Lease(self.lease.budget)
                self._last_lease.hold(size)
                self._last_lease.send(size, self.end_if_stalled)
                return
            if not is_light(message := await self.parser.parse(self._last, self.lease)):
                return
            self.waiting.append(message)
            self._changed.set()

    def _take_last(self) -> bytes | None:
        if self._last_lease:
            self._last_lease.release()
        content, self._last = self._last, None
        return content

    async def _change(self) -> None:
        self._changed.clear()
        await self._changed.wait()

    def _ended(self, reader: asyncio.Task[None]) -> None:
        if not reader.cancelled():
            reader.exception()  # or asyncio logs it, if the stream ends first
        self._changed.set()
