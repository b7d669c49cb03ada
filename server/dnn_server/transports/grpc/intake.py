"""Bounds the messages that are still arriving.

grpcio reads a whole message before we see its size, and gives Python no way to set a resource quota. So when the
process grows while reads are slow, we ask their connections how much has come, and end the calls that are too much.
The loop cannot ask while gRPC copies a large message, so for that time the other connections are held back.
"""

import asyncio
import types
from collections import defaultdict
from collections.abc import Awaitable, Callable, Generator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias

import grpc

from dnn._system.resources import resident_memory, return_free_memory
from dnn_api.status import to_status
from dnn_server.execution.budget import SMALL_BYTES, too_busy
from dnn_server.operations.access import Role
from dnn_server.settings import MIB, ServerSettings
from dnn_server.transports.grpc.sockets import Sockets

LOOK_SECONDS = 0.02
TOKENLESS_LOOK_SECONDS = 0.002  # while a call that needs no token is arriving. Loopback carries megabytes in this time.
GROWTH_BYTES = 4 * MIB  # of the process, from one count to the next
HARMLESS_BYTES = 2 * MIB  # on one connection; our own client sends less at a time
FRAMING_SHARE, HEADER_BYTES = 0.01, 2048  # more than HTTP/2 and TLS add to a call
TIDY_SECONDS = 0.5

Context: TypeAlias = "grpc.aio.ServicerContext[Any, Any]"


@dataclass(slots=True, eq=False)
class Read:
    context: Context
    role: Role  # that its method needs
    is_stream: bool
    began: int  # at this look
    ending: asyncio.Task[None] | None = None


class Intake:
    def __init__(self, settings: ServerSettings) -> None:
        self.limit = settings.calls_memory // 4
        self.sockets = Sockets()
        self._reads: dict[Read, None] = {}  # oldest first
        self._explained: dict[str, float] = {}  # by peer: how many of its bytes are no part of an arriving message
        self._looks = self._memory = self._tokenless_reads = 0
        self._is_watching = False

    async def read(self, context: Context, role: Role, is_stream: bool) -> bytes | None:
        """None at the end of the caller's messages."""
        self._reads[read := Read(context, role, is_stream, self._looks)] = None
        if role is Role.ANYONE:
            self._tokenless_reads += 1
        if not self._is_watching:
            self._watch()
        try:
            content = await _awaiting(context.read(), partial(self._before_copying, read))
        except grpc.aio.BaseError:  # the caller has left, which is no fault of the service's
            raise asyncio.CancelledError from None
        finally:
            self._reads.pop(read, None)
            if role is Role.ANYONE:
                self._tokenless_reads -= 1
        if read.ending:
            await read.ending
            return_free_memory()
            raise asyncio.CancelledError
        if not isinstance(content, bytes):
            return None
        if self._explained and (peer := context.peer()) in self._explained:
            self._explained[peer] += (1 + FRAMING_SHARE) * len(content) + HEADER_BYTES
        if len(content) > SMALL_BYTES:  # gRPC's copying kept the loop from looking
            self._count()
            return_free_memory()  # two more copies of it, before parsing makes another
            _tidy_soon()
        return content

    def _before_copying(self, read: Read) -> None:
        if read.began == self._looks or (peer := read.context.peer()) not in self._explained:
            return
        if (traffic := self.sockets.traffic(peer)) and traffic.sent - self._explained[peer] > SMALL_BYTES:
            self.sockets.refresh()
            for other in {each.context.peer() for each in self._reads} - {peer}:
                self.sockets.hold_back(other, True)
                asyncio.get_running_loop().call_soon(self.sockets.hold_back, other, False)  # once it is parsed

    def _watch(self) -> None:
        self._is_watching = True
        asyncio.get_running_loop().call_later(
            TOKENLESS_LOOK_SECONDS if self._tokenless_reads else LOOK_SECONDS, self._look
        )

    def _look(self) -> None:
        self._looks += 1
        self._is_watching = False
        if not self._reads:
            self._explained.clear()
            return
        self._watch()
        if next(iter(self._reads)).began < self._looks - 1:
            self._memory = min(self._memory, memory := resident_memory())
            if memory > self._memory + GROWTH_BYTES:
                self._memory = memory
                self._count()

    def _count(self) -> None:
        slow = defaultdict[str, list[Read]](list)
        for read in self._reads:
            if read.began < self._looks:
                slow[read.context.peer()].append(read)
        arriving, kept = self._arriving(list(slow)), 0.0
        # Beside one very large message, others would arrive in full while it is copied.
        is_crowded = sum(arriving.values()) > self.limit or max(arriving.values(), default=0) > self.limit / 2
        for peer in sorted(arriving, key=arriving.__getitem__, reverse=True):  # those that are nearly done go on
            size, reads = arriving[peer], slow[peer]
            needs_no_token = all(read.role is Role.ANYONE for read in reads)
            is_surplus = is_crowded and kept and kept + size > self.limit / 2
            if size > HARMLESS_BYTES and (needs_no_token or is_surplus):
                self._end(peer, reads)
            else:
                kept += size
                if size > self.limit:  # which of a connection's calls is the cause cannot be told
                    self._end(peer, sorted(reads, key=lambda read: (read.role is Role.ANYONE, read.is_stream))[1:])

    def _arriving(self, peers: list[str]) -> dict[str, float]:
        if any(peer not in self._explained for peer in peers):
            self.sockets.refresh()
        sent = {peer: traffic.sent for peer in peers if (traffic := self.sockets.traffic(peer))}
        self._explained = {peer: min(total, self._explained.get(peer, total)) for peer, total in sent.items()}
        return {peer: total - self._explained[peer] for peer, total in sent.items()}

    def _end(self, peer: str, reads: list[Read]) -> None:
        for read in reads:
            del self._reads[read]
            read.ending = asyncio.create_task(_abort(read.context))
        if reads:
            del self._explained[peer]
            _tidy_soon()


@types.coroutine
def _awaiting(call: Awaitable[Any], on_waking: Callable[[], None]) -> Generator[Any, None, Any]:
    """As `await call`. gRPC copies a message when its reader wakes, and `on_waking` comes just before that."""
    steps = call.__await__()
    try:
        awaited = next(steps)
        while True:
            try:
                yield awaited
            except BaseException as error:
                awaited = steps.throw(error)
            else:
                on_waking()
                awaited = next(steps)
    except StopIteration as end:
        return end.value


async def _abort(context: Context) -> None:
    """From outside the handler, which must still collect its read: that is what frees gRPC's buffer."""
    with suppress(grpc.aio.BaseError):
        await context.abort(*to_status(too_busy()))


def _tidy_soon() -> None:
    """Memory that the allocator kept would hide the next growth, and add to it."""
    loop = asyncio.get_running_loop()
    loop.call_later(TIDY_SECONDS, loop.run_in_executor, None, return_free_memory)
