"""The blob store, which holds datasets and the files of unfinished jobs."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Protocol

from dnn._system.files import sync
from dnn_server.storage.folder import PRIVATE_FILE, make_folder, remove, restrict


class Blob(NamedTuple):
    key: str
    modified: float  # seconds since 1970


class BlobStore(Protocol):
    """Whole files by key, such as "datasets/ID.safetensors". Every method blocks."""

    def put(self, key: str, file: Path) -> None:
        """Moves a local file in, atomically and durably. It replaces any blob with that key."""

    def local_path(self, key: str) -> Path:
        """Where this machine can read the blob, now and after any later `put`. Without a blob, there is no file."""

    def touch(self, key: str) -> bool:
        """Sets its modification time to now. False if there is no such blob."""

    def list(self, folder: str) -> Iterator[Blob]:
        """Every blob whose key starts with `folder` and a slash."""

    def delete(self, key: str) -> None:
        """It is no error if there is no such blob."""


class FolderBlobStore(BlobStore):
    """A key is a path within the data folder."""

    def __init__(self, root: Path) -> None:
        self.root = root

    def put(self, key: str, file: Path) -> None:
        path = self.local_path(key)
        restrict(file, PRIVATE_FILE)
        sync(file)
        make_folder(path.parent)
        file.replace(path)
        sync(path.parent)

    def local_path(self, key: str) -> Path:
        return self.root / key

    def touch(self, key: str) -> bool:
        try:
            os.utime(self.local_path(key))
        except FileNotFoundError:
            return False
        return True

    def list(self, folder: str) -> Iterator[Blob]:
        for parent, _, names in os.walk(self.local_path(folder)):
            for path in (Path(parent, name) for name in names):
                with suppress(FileNotFoundError):
                    yield Blob(path.relative_to(self.root).as_posix(), path.stat().st_mtime)

    def delete(self, key: str) -> None:
        remove(self.local_path(key))
