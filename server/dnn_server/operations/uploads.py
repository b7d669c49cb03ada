"""A caller's data, as any transport receives it. It goes to the disk as it comes."""

import hashlib
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Generic, TypeVar

from dnn.data.reading import GUESS, Reading
from dnn.errors import DamagedFile, InvalidInput
from dnn.options import Spelling, spell
from dnn_api.errors import as_field
from dnn_server.execution.tasks import Source
from dnn_server.execution.workspace import Workspace

UNNAMED = "the file"
NO_FILE = "there is no file: send it as the request's body"
T = TypeVar("T")


@dataclass(kw_only=True, slots=True)
class Upload:
    """None of it need have come yet."""

    chunks: AsyncIterator[bytes]
    workspace: Workspace
    size: int = 0  # as declared, or 0
    sha256: str = ""  # as declared. If there is one, the content must match it and the size.
    received: Callable[[], int] | None = None  # the bytes so far, if they are unpacked on the way
    name: str = UNNAMED  # for messages
    reading: Reading = GUESS
    spelling: Spelling = as_field  # of the options in notices
    holds_messages: bool = False  # as in `Source`
    rows: float = 0  # in those messages, once they have come. Infinite for pictures, which may unpack to any size.

    @property
    def notices(self) -> list[str]:
        """Of reading it."""
        return [spell(notice, self.spelling) for notice in self.workspace.notices]

    @property
    def limited_reading(self) -> Reading:
        limits = self.workspace.settings
        return replace(self.reading, max_expansion=limits.max_expansion, max_megapixels=limits.max_megapixels)

    async def on_disk(self, limit: str = "max_dataset_mib", start: bytes = b"") -> Path:
        """`start` is what has already been taken from the chunks."""

        def keep(chunk: bytes) -> None:
            if self.sha256:
                digest.update(chunk)
            file.write(chunk)

        workspace, digest, size, what = self.workspace, hashlib.sha256(), len(start), "the upload's size"
        workspace.settings.check(limit, self.size, what)
        path = await workspace.new_file()
        file = await workspace.enter(lambda: path.open("wb"))
        await workspace.io(partial(keep, start))
        async for chunk in self.chunks:
            size += len(chunk)
            if self.sha256 and size > self.size:
                raise InvalidInput(f"the upload is longer than the {self.size:,} bytes declared")
            workspace.count(path, size, what, limit)
            await workspace.io(partial(keep, chunk))
        await workspace.io(file.close)
        # gRPC ends a cancelled upload as it ends a complete one. Only the size tells them apart.
        if self.sha256 and size < self.size:
            raise InvalidInput(f"the upload ended after {size:,} of {self.size:,} bytes: send it again")
        if self.sha256 and digest.hexdigest() != self.sha256:
            raise InvalidInput("the upload does not match its declared SHA-256: send it again")
        if not size and self.name != UNNAMED:
            raise InvalidInput(f"{self.name} is empty")
        if not size:
            raise InvalidInput("give the labelled rows as `data`" if self.holds_messages else NO_FILE)
        self.size = size
        return path

    async def source(self, start: bytes = b"") -> Source:
        path = await self.on_disk(start=start)
        expansion = max(1, self.size / self.received()) if self.received else 1
        return Source(str(path), self.name, self.limited_reading, expansion, self.holds_messages)


@dataclass(frozen=True)
class WithUpload(Generic[T]):
    request: T
    upload: Upload


@contextmanager
def blaming_the_caller() -> Iterator[None]:
    """Damage in an upload is no fault of our storage."""
    try:
        yield
    except DamagedFile as error:
        raise InvalidInput(error.template) from None
