"""A caller's file: it goes to the disk as it comes, and is read in another process."""

import asyncio
import secrets
import tempfile
from collections.abc import AsyncIterator, Callable
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Generic, TypeVar

from dnn.data.reading import Reading
from dnn.errors import InvalidInput
from dnn_server.execution.budget import WAIT_SECONDS, too_busy
from dnn_server.execution.readers import Readers
from dnn_server.execution.tasks import FileTask, Source
from dnn_server.operations.access import Role
from dnn_server.settings import MIB, ServerSettings
from dnn_server.storage.folder import PRIVATE_FILE, make_folder, remove

UNNAMED = "the file"
SMALL_BYTES = 2**20

T = TypeVar("T")


class UploadSpool:
    """The disk space and the readers of the operations that need one role."""

    def __init__(self, settings: ServerSettings, role: Role) -> None:
        self.settings = settings
        if role is Role.ADMIN:
            memory = min(settings.max_training_mib * MIB, settings.training_memory)
            self.readers = Readers(memory, "max_training_mib", settings.worker_nice, wait_seconds=None)
        else:
            self.readers = Readers(settings.calls_memory, "max_calls_mib", settings.worker_nice, WAIT_SECONDS)
        self.sizes: dict[Path, int] = {}

    def new_file(self, stack: ExitStack) -> Path:
        """Empty and private. A replica writes nothing in its data folder, and so takes the system's."""
        folder = Path(tempfile.gettempdir()) if self.settings.read_only else make_folder(self.settings.incoming)
        (path := folder / f"{secrets.token_hex(8)}.upload").touch(PRIVATE_FILE, exist_ok=False)
        stack.callback(self._remove, path)
        return path

    def count(self, path: Path, size: int, what: str) -> None:
        self.settings.check("max_dataset_mib", size, what)
        self.sizes[path] = size
        if sum(self.sizes.values()) > 2 * self.settings.max_dataset_mib * MIB:  # a file, and what is made of it
            raise too_busy("max_dataset_mib", "disk")

    def _remove(self, path: Path) -> None:
        self.sizes.pop(path, None)
        asyncio.get_running_loop().run_in_executor(None, remove, path)


@dataclass(kw_only=True, slots=True)
class Upload:
    """A call's content, none of which need have come yet."""

    chunks: AsyncIterator[bytes]
    size: int  # as declared, or 0
    received: Callable[[], int]  # the bytes so far, before any unpacking
    name: str  # for messages
    reading: Reading
    spool: UploadSpool
    stack: ExitStack  # which the transport closes once the answer has left
    notices: list[str] = field(default_factory=list)  # of its reading, as templates

    async def on_disk(self, limit: str = "max_dataset_mib", start: bytes = b"") -> Path:
        """`start` is what has already been taken from the chunks."""
        settings, what = self.spool.settings, "the file's size"
        settings.check(limit, self.size, what)
        path, size = self.new_file(), len(start)
        with path.open("wb") as file:
            file.write(start)
            async for chunk in self.chunks:
                settings.check(limit, size := size + len(chunk), what)
                self.spool.count(path, size, what)
                await asyncio.to_thread(file.write, chunk)
        if not size:
            raise InvalidInput("there is no file: send it as the request's body")
        return path

    async def source(self, start: bytes = b"") -> Source:
        path = await self.on_disk(start=start)
        return Source(str(path), self.name, self.limited_reading, max(1, path.stat().st_size / self.received()))

    @property
    def limited_reading(self) -> Reading:
        limits = self.spool.settings
        return replace(self.reading, max_expansion=limits.max_expansion, max_megapixels=limits.max_megapixels)

    def new_file(self) -> Path:
        return self.spool.new_file(self.stack)

    async def run(self, task: FileTask[T], output: Path | None = None) -> T:
        def check() -> None:
            if output:
                self.spool.count(output, output.stat().st_size, "the size of what is made of the file")

        reply = await self.spool.readers.run(task, check, is_small=self.received() < SMALL_BYTES)
        self.notices += reply.notices
        return reply.result


@dataclass(frozen=True)
class WithFile(Generic[T]):
    request: T
    upload: Upload
