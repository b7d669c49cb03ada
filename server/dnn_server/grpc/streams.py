"""The messages of a stream, for its handler."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable

from google.protobuf.message import Message

from dnn_server.budget import Lease
from dnn_server.service.methods import TINY_BYTES, Method, Requests

MOST_WAITING = 16
FEW_STREAMS = 4  # at work. More of them fill a batch together, and reading ahead would only slow them.


class OneByOne(Requests[Message]):
    """Unlike a generator, it keeps nothing of the last one."""

    def __init__(self, read: Callable[[], Awaitable[bytes | None]], method: Method, lease: Lease) -> None:
        self.read, self.method, self.lease = read, method, lease
        self.waiting = deque()

    async def __anext__(self) -> Message:
        self.lease.release()
        return await self._parsed(await self.read())

    async def _parsed(self, content: bytes | None) -> Message:
        if content is None:
            raise StopAsyncIteration
        return await self.method.parse(content, self.lease)


class ReadingAhead(OneByOne):
    """Reads while answers are written, as long as the messages are tiny. Any other waits for its turn, as bytes."""

    def __init__(
        self,
        read: Callable[[], Awaitable[bytes | None]],
        method: Method,
        lease: Lease,
        end_if_stalled: Callable[[], None],
        at_work: Callable[[], int],
    ) -> None:
        super().__init__(read, method, lease)
        self.end_if_stalled, self.at_work = end_if_stalled, at_work
        self._reader: asyncio.Task[bytes | None] | None = None
        self._ahead: Lease | None = None
        self._changed = asyncio.Event()
        self._is_closed = False

    async def __anext__(self) -> Message:
        if not self._reader and self.at_work() >= FEW_STREAMS:
            return await super().__anext__()
        self.lease.release()
        self._changed.set()
        if not self._reader:
            self._reader = asyncio.create_task(self._read_ahead())
            self._reader.add_done_callback(self._ended)
        while not self.waiting and not self._reader.done():
            await self._change()
        if self.waiting:
            return self.waiting.popleft()
        content, self._reader = self._reader.result(), None
        self._release()
        return await self._parsed(content)

    def close(self) -> None:
        """A read that has begun is left to end with the call, because collecting it is what frees gRPC's buffer."""
        self._is_closed = True
        self._changed.set()
        self._release()

    async def _read_ahead(self) -> bytes | None:
        """Returns the first message that it does not put in `waiting`."""
        while not self._is_closed:
            if len(self.waiting) >= MOST_WAITING:
                await self._change()
                continue
            content = await self.read()
            if content is None or self._is_closed:
                break
            if len(content) > TINY_BYTES:
                self._ahead = Lease(self.method.budget)
                self._ahead.hold(len(content))
                self._ahead.send(len(content), self.end_if_stalled)
                return content
            if self.at_work() >= FEW_STREAMS:
                return content
            self.waiting.append(await self._parsed(content))
            self._changed.set()
        return None

    async def _change(self) -> None:
        self._changed.clear()
        await self._changed.wait()

    def _ended(self, reader: asyncio.Task[bytes | None]) -> None:
        if not reader.cancelled():
            reader.exception()  # or asyncio logs it, if the stream ends first
        self._changed.set()

    def _release(self) -> None:
        if self._ahead:
            self._ahead.release()
