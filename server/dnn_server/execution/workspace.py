"""One call's temporary files and open models, and the tasks that it runs on them. No disk I/O is on the event loop."""

import asyncio
import threading
from collections.abc import AsyncIterator, Callable
from concurrent.futures import CancelledError
from contextlib import AbstractContextManager, ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import BinaryIO, NamedTuple, TypeVar

from dnn.data.reporting import Collector, Reporter
from dnn_api.names import CHUNK_BYTES, Reference
from dnn_server.execution.budget import too_busy
from dnn_server.execution.readers import Readers
from dnn_server.execution.tasks import Task
from dnn_server.execution.threads import Threads
from dnn_server.settings import MIB, ServerSettings
from dnn_server.storage.registry import ModelFile
from dnn_server.storage.spool import descriptor_of, held_open
from dnn_server.storage.stores import Stores

SMALL_BYTES = MIB  # of a call's uploads, for which it need not wait behind large ones
T = TypeVar("T")


class Content(NamedTuple):
    """Of a file, until its workspace is closed."""

    size: int
    chunks: AsyncIterator[bytes]


class WorkspacePool:
    """The disk space and the processes that the calls of one role share."""

    def __init__(self, settings: ServerSettings, stores: Stores, threads: Threads, readers: Readers) -> None:
        self.settings, self.stores, self.threads, self.readers = settings, stores, threads, readers
        self.sizes: dict[Path, int] = {}


class Workspace:
    """The transport makes it, and closes it once the answer has left."""

    def __init__(self, pool: WorkspacePool) -> None:
        self.pool, self.settings = pool, pool.settings
        self.notices: list[str] = []  # of its tasks, as templates
        self._paths: list[Path] = []
        self._stack: ExitStack | None = None
        self._lock = threading.Lock()
        self._is_closed = False

    def close(self) -> None:
        def release() -> None:
            with self._lock:
                assert self._stack
                self._stack.close()

        self._is_closed = True
        for path in self._paths:
            self.pool.sizes.pop(path, None)
        if self._stack:
            asyncio.get_running_loop().run_in_executor(None, release)

    async def io(self, work: Callable[[], T]) -> T:
        """Blocking work on its files."""
        return await asyncio.to_thread(self._while_open, work)

    async def enter(self, make: Callable[[], AbstractContextManager[T]]) -> T:
        """A blocking context, which lasts until the workspace is closed."""
        self._stack = stack = self._stack or ExitStack()
        return await self.io(lambda: stack.enter_context(make()))

    async def new_file(self) -> Path:
        self._paths.append(path := await self.enter(self.pool.stores.spool.new_file))
        return path

    def count(self, path: Path, size: int, what: str, limit: str = "max_dataset_mib") -> None:
        """Holds a file's size to the named limit, and all the pool's files to twice that."""
        self.settings.check(limit, size, what)
        self.pool.sizes[path] = size
        most = max(self.settings.max_dataset_mib, getattr(self.settings, limit))
        if sum(self.pool.sizes.values()) > 2 * most * MIB:  # a file, and what is made of it
            raise too_busy("max_dataset_mib", "disk")

    async def pin(self, model: str, serving: bool = False) -> ModelFile:
        """The version that a reference means now. It stays readable even if it is deleted."""
        reference, registry, gone = Reference.parse(model), self.pool.stores.registry, None
        while True:
            file = await self.io(lambda: registry.file(reference.name, registry.resolve(reference, serving)))
            try:
                self._paths.append(path := await self.enter(partial(held_open, Path(file.path))))
            except FileNotFoundError:  # deleted since it was resolved: the reference may mean another version now
                if file == gone:
                    raise file.deleted() from None
                gone = file
            else:
                return replace(file, path=str(path))

    async def open(self, path: Path) -> BinaryIO:
        file = await self.enter(lambda: path.open("rb"))
        await self.io(lambda: file.seek(0))  # on macOS, a descriptor's path shares its position
        return file

    async def content(self, path: Path) -> Content:
        async def chunks() -> AsyncIterator[bytes]:
            file = await self.open(path)
            while chunk := await self.io(lambda: file.read(CHUNK_BYTES)):
                yield chunk

        return Content(await self.size_of(path), chunks())

    async def size_of(self, path: Path) -> int:
        return (await self.io(path.stat)).st_size

    async def run(self, task: Task[T], *outputs: Path, is_light: bool = False) -> T:
        """In a process, whose memory is watched. A light task is known to need little, and runs on a thread."""

        async def check() -> None:
            for output in outputs:
                self.count(output, await self.size_of(output), "the size of what is made of the file")

        def on_thread(pacer: Reporter) -> tuple[T, list[str]]:
            reporter = Collector(pacer)
            return self._while_open(lambda: task.run(reporter)), reporter.notices

        if is_light:
            result, notices = await self.pool.threads.run(on_thread)
        else:
            descriptors = [number for number in map(descriptor_of, self._paths) if number is not None]
            is_small = sum(self.pool.sizes.get(path, 0) for path in self._paths) < SMALL_BYTES
            reply = await self.pool.readers.run(task, descriptors, check, is_small)
            result, notices = reply.result, reply.notices
        await check()
        self.notices += dict.fromkeys(notices)
        return result

    def _while_open(self, work: Callable[[], T]) -> T:
        """A thread may outlast its call. Once a descriptor is closed, its path would mean another call's file."""
        with self._lock:
            if self._is_closed:
                raise CancelledError
            return work()
