"""Runs tasks in processes of their own, so that no file can take the server's memory or its time."""

import asyncio
import socket
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from typing import Any, TypeVar, get_type_hints

import msgspec

from dnn._system.resources import usable_cpus
from dnn.errors import LimitExceeded
from dnn.options import flag
from dnn_api.errors import BY_REASON
from dnn_server.execution.budget import too_busy
from dnn_server.execution.processes import ONE_THREAD, lower_priority, spawn
from dnn_server.execution.tasks import Refusal, Reply, Task
from dnn_server.settings import MIB

LOOK_SECONDS = 0.05
LEAST_MEMORY = 256 * MIB  # what a reader's libraries and one part of a file take

T = TypeVar("T")


class Readers:
    """As many at a time as there are CPUs, and one more for small files, which then need not wait for large ones.

    Together they have `memory` bytes, which the setting `limit` raises.
    """

    def __init__(self, memory: int, limit: str, nice: int, wait_seconds: float | None) -> None:
        self.memory, self.limit, self.nice, self.wait_seconds = max(memory, LEAST_MEMORY), limit, nice, wait_seconds
        self._slots = asyncio.Semaphore(min(max(2, usable_cpus()), self.memory // LEAST_MEMORY))
        self._small_slot = asyncio.Semaphore()
        self._used: dict[int, int] = {}  # by process

    async def run(
        self, task: Task[T], descriptors: Sequence[int], check: Callable[[], Awaitable[None]], is_small: bool
    ) -> Reply[T]:
        """The process inherits the `descriptors`. `check` is called while it runs, and may raise."""
        async with self._slot(self._small_slot if is_small and self._slots.locked() else self._slots):
            ours, theirs = socket.socketpair()
            with theirs:
                module = ["dnn_server.execution.reader", f"{type(task).__module__}:{type(task).__name__}"]
                process = spawn(theirs, module, ONE_THREAD, descriptors=descriptors)
            lower_priority(process.pid, self.nice)
            asking = asyncio.create_task(_ask(ours, task))
            checking = asyncio.create_task(_keep_checking(check))  # apart, because it may wait for a thread
            try:
                while not asking.done():
                    await asyncio.wait([asking, checking], timeout=LOOK_SECONDS, return_when=asyncio.FIRST_COMPLETED)
                    if checking.done():
                        checking.result()
                    if not asking.done():
                        self._check_memory(process.pid)
            finally:
                asking.cancel()
                checking.cancel()
                self._used.pop(process.pid, None)
                process.kill()
                status = await asyncio.to_thread(process.wait)
        if not (content := asking.result()):
            raise RuntimeError(f"a reader ended with status {status} and no reply")
        return _reply(content, get_type_hints(task.run)["return"])

    @asynccontextmanager
    async def _slot(self, slots: asyncio.Semaphore) -> AsyncIterator[None]:
        try:
            async with asyncio.timeout(self.wait_seconds):
                await slots.acquire()
        except TimeoutError:
            raise too_busy(self.limit, "readers of files") from None
        try:
            yield
        finally:
            slots.release()

    def _check_memory(self, pid: int) -> None:
        """The largest gives way."""
        import psutil  # which a server that is sent no files never needs

        with suppress(psutil.Error):
            own = self._used[pid] = psutil.Process(pid).memory_info().rss
            if own > self.memory:
                raise LimitExceeded(
                    f"reading the file takes over the {self.memory // MIB:,} MiB of memory that this server has for "
                    f"it (dnn serve {flag(self.limit)}): send fewer rows"
                )
            if sum(self._used.values()) > self.memory and own == max(self._used.values()):
                raise too_busy(self.limit)


async def _keep_checking(check: Callable[[], Awaitable[None]]) -> None:
    while True:
        await asyncio.sleep(LOOK_SECONDS)
        await check()


async def _ask(connection: socket.socket, task: Task[Any]) -> bytes:
    reader, writer = await asyncio.open_unix_connection(sock=connection)
    try:
        writer.write(msgspec.msgpack.encode(task))
        writer.write_eof()
        return await reader.read()
    except ConnectionError:
        return b""
    finally:
        writer.close()


def _reply(content: bytes, result_type: Any) -> Reply[Any]:
    reply: Reply[Any] | Refusal = msgspec.msgpack.decode(content, type=Reply[result_type] | Refusal)
    if isinstance(reply, Refusal):
        raise BY_REASON[reply.reason](reply.template)
    return reply
