"""Bounds the messages that are still arriving.

grpcio reads a whole message before we see its size, and gives Python no way to set a resource quota. So while reads
are slow we watch the process: if it grows with bytes that came in and were not delivered, those calls are ended.
"""

import asyncio
from collections import deque
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TypeAlias

import grpc

from dnn._system.resources import return_free_memory
from dnn_api.status import to_status
from dnn_server.budget import SMALL_BYTES, too_busy
from dnn_server.service.access import Role
from dnn_server.settings import MIB, ServerSettings

LOOK_SECONDS = 0.02
SLOW_LOOKS = 2  # a small message is read within this many
REMEMBERED_LOOKS = 500  # growth is measured over ten seconds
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
        self.crowded_bytes = settings.calls_memory // 8
        self.message_bytes = settings.max_message_mib * MIB
        self._reads: dict[Read, None] = {}  # oldest first
        self._delivered = self._looks = 0
        self._history = deque[tuple[int, int]](maxlen=REMEMBERED_LOOKS)  # memory, and bytes that were not delivered
        self._is_watching = False

    async def read(self, context: Context, role: Role, is_stream: bool) -> bytes | None:
        """None at the end of the caller's messages."""
        self._reads[read := Read(context, role, is_stream, self._looks)] = None
        if not self._is_watching:
            self._watch()
        try:
            content = await context.read()
        except grpc.aio.BaseError:  # the caller has left, which is no fault of the service's
            raise asyncio.CancelledError from None
        finally:
            self._reads.pop(read, None)
        if read.ending:
            await read.ending
            raise asyncio.CancelledError
        if not isinstance(content, bytes):
            return None
        self._delivered += len(content)
        if len(content) > SMALL_BYTES:  # gRPC's copying kept the loop from looking
            self._judge(least_looks=0)
            _tidy_soon()
        return content

    def _watch(self) -> None:
        self._is_watching = True
        asyncio.get_running_loop().call_later(LOOK_SECONDS, self._look)

    def _look(self) -> None:
        self._looks += 1
        self._is_watching = False
        if self._reads:
            self._watch()
        if self._reads and self._looks - next(iter(self._reads)).began >= SLOW_LOOKS:
            self._judge(SLOW_LOOKS)
        else:
            self._history.clear()

    def _judge(self, least_looks: int) -> None:
        """The oldest single message may always finish. Streams, most of which are only idle, are ended last."""
        if (arriving := self._arriving()) <= SMALL_BYTES:
            return
        slow = [read for read in self._reads if self._looks - read.began > least_looks]
        singles = [read for read in slow if read.role > Role.ANYONE and not read.is_stream]
        causes = [read for read in slow if read.role is Role.ANYONE]
        if arriving > self.crowded_bytes:
            causes += singles[1:]
        if not causes and arriving > self.message_bytes + self.crowded_bytes:
            streams = [read for read in slow if read.is_stream]
            causes = [read for read in streams if read.role is Role.PREDICT] or streams
        for read in causes:
            del self._reads[read]
            read.ending = asyncio.create_task(_end(read.context))
        if causes:
            self._history.clear()
            _tidy_soon()

    def _arriving(self) -> int:
        """Other programs' traffic counts among the bytes, and our own work in the memory. Hardly both at once."""
        import psutil  # which a server with only quick reads never needs

        memory: int = psutil.Process().memory_info().rss
        received: int = sum(interface.bytes_recv for interface in psutil.net_io_counters(pernic=True).values())
        undelivered = received - self._delivered
        self._history.append((memory, undelivered))
        least_memory, least_undelivered = map(min, zip(*self._history, strict=True))
        return int(min(memory - least_memory, undelivered - least_undelivered))


async def _end(context: Context) -> None:
    """From outside the handler: gRPC never frees a message whose reading was cancelled as it completed."""
    with suppress(grpc.aio.BaseError):
        await context.abort(*to_status(too_busy()))


def _tidy_soon() -> None:
    """Memory that the allocator kept would hide the next growth, and add to it."""
    loop = asyncio.get_running_loop()
    loop.call_later(TIDY_SECONDS, loop.run_in_executor, None, return_free_memory)
