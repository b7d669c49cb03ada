"""Runs tasks in processes of their own, so that no file can take the server's memory or its time."""

import asyncio
import socket
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from functools import cache
from typing import Any, TypeVar, get_type_hints

import msgspec

from dnn._system.resources import usable_cpus
from dnn.errors import LimitExceeded
from dnn.options import flag
from dnn_api.errors import BY_REASON
from dnn_server.execution.budget import too_busy
from dnn_server.execution.processes import ONE_THREAD, lower_priority, spawn
from dnn_server.execution.reader import LENGTH_BYTES
from dnn_server.execution.tasks import Assignment, Refusal, Reply, Task
from dnn_server.settings import MIB, ServerSettings
from dnn_server.storage.spool import Spool

LOOK_SECONDS = 0.05
LEAST_MEMORY = 256 * MIB  # what a reader's libraries and one part of a file take
IDLE_SECONDS = 30  # for which a reader waits for another task, since a new one takes 0.4 s to start
FILE_GROWTH = 4  # of a temporary file over a dataset, whose numbers are more compact
SMALL_PAGES = {"MIMALLOC_ALLOW_THP": "0"}  # with huge pages, Arrow's allocator holds 30 MiB more

T = TypeVar("T")


class _Reader:
    """One process."""

    def __init__(self, settings: ServerSettings, spool: Spool) -> None:
        self.connection, theirs = socket.socketpair()
        with theirs:
            module = ["dnn_server.execution.reader", str(FILE_GROWTH * settings.max_dataset_mib * MIB)]
            self.process = spawn(theirs, module, ONE_THREAD | SMALL_PAGES | spool.variables)
        lower_priority(self.process.pid, settings.worker_nice)
        self.connection.setblocking(False)

    async def ask(self, task: Task[Any], descriptors: Sequence[int]) -> bytes:
        """Empty if the process ends first."""
        name = f"{type(task).__module__}:{type(task).__name__}"
        message = msgspec.msgpack.encode(Assignment(name, msgspec.Raw(msgspec.msgpack.encode(task)), descriptors))
        try:
            socket.send_fds(self.connection, [len(message).to_bytes(LENGTH_BYTES)], descriptors)
            await asyncio.get_running_loop().sock_sendall(self.connection, message)
            return await self._receive(int.from_bytes(await self._receive(LENGTH_BYTES)))
        except ConnectionError:
            return b""

    def memory(self) -> int:
        import psutil  # which a server that is sent no files never needs

        with suppress(psutil.Error):
            return int(psutil.Process(self.process.pid).memory_info().rss)
        return 0

    async def end(self) -> None:
        def clean_up() -> None:
            with self.connection:
                self.process.wait()

        self.process.kill()
        await asyncio.shield(asyncio.to_thread(clean_up))

    async def _receive(self, size: int) -> bytes:
        content = bytearray()
        while len(content) < size:
            if not (more := await asyncio.get_running_loop().sock_recv(self.connection, min(size - len(content), MIB))):
                raise ConnectionResetError
            content += more
        return bytes(content)


class Readers:
    """A process pool: as many as there are CPUs, and one more for small files, which need not wait for large ones.

    Together they have `memory` bytes, which the setting `limit` raises.
    """

    def __init__(
        self, settings: ServerSettings, spool: Spool, memory: int, limit: str, wait_seconds: float | None
    ) -> None:
        self.settings, self.spool = settings, spool
        self.memory, self.limit, self.wait_seconds = max(memory, LEAST_MEMORY), limit, wait_seconds
        self._slots = asyncio.Semaphore(min(max(2, usable_cpus()), self.memory // LEAST_MEMORY))
        self._small_slot = asyncio.Semaphore()
        self._used: dict[_Reader, int] = {}  # the memory of those at work
        self._idle: dict[_Reader, asyncio.Task[None]] = {}  # each with its expiry

    async def run(
        self, task: Task[T], descriptors: Sequence[int], check: Callable[[], Awaitable[None]], is_small: bool
    ) -> Reply[T]:
        """The process gets the `descriptors`. `check` is called while it runs, and may raise."""
        async with self._slot(self._small_slot if is_small and self._slots.locked() else self._slots):
            # One that was idle may have died since. A task writes only its own outputs, so it can be run again.
            content = await self._run_on(self._take_idle(), task, descriptors, check) if self._idle else b""
            if not content:
                reader = _Reader(self.settings, self.spool)
                if not (content := await self._run_on(reader, task, descriptors, check)):
                    raise RuntimeError(f"a reader ended with status {reader.process.returncode} and no reply")
        return _reply(content, type(task))

    async def close(self) -> None:
        while self._idle:
            await self._take_idle().end()

    async def _run_on(
        self, reader: _Reader, task: Task[T], descriptors: Sequence[int], check: Callable[[], Awaitable[None]]
    ) -> bytes:
        asking, content = asyncio.create_task(reader.ask(task, descriptors)), b""
        checking = asyncio.create_task(_keep_checking(check))  # apart, because it may wait for a thread
        try:
            while not asking.done():
                await asyncio.wait([asking, checking], timeout=LOOK_SECONDS, return_when=asyncio.FIRST_COMPLETED)
                if checking.done():
                    checking.result()
                if not asking.done():
                    self._check_memory(reader)
            content = asking.result()
        finally:
            asking.cancel()
            checking.cancel()
            self._used.pop(reader, None)
            if content and reader.memory() <= LEAST_MEMORY:
                self._idle[reader] = asyncio.create_task(self._expire(reader))
            else:
                await reader.end()
        return content

    def _take_idle(self) -> _Reader:
        """The latest, so that the others expire."""
        reader, expiry = self._idle.popitem()
        expiry.cancel()
        return reader

    async def _expire(self, reader: _Reader) -> None:
        await asyncio.sleep(IDLE_SECONDS)
        del self._idle[reader]
        await reader.end()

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

    def _check_memory(self, reader: _Reader) -> None:
        """The largest gives way."""
        own = self._used[reader] = reader.memory()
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


@cache
def _decoder(task_class: type[Task[Any]]) -> msgspec.msgpack.Decoder[Any]:
    result_type: Any = get_type_hints(task_class.run)["return"]
    return msgspec.msgpack.Decoder(Reply[result_type] | Refusal)


def _reply(content: bytes, task_class: Any) -> Reply[Any]:
    reply: Reply[Any] | Refusal = _decoder(task_class).decode(content)
    if isinstance(reply, Refusal):
        raise BY_REASON[reply.reason](reply.template)
    return reply
