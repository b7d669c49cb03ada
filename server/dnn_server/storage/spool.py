"""Temporary files, which last as long as a call."""

import fcntl
import os
import re
import secrets
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import IO

from dnn_server.storage.folder import PRIVATE_FILE, make_folder, remove

UPLOAD_OR_DRAFT = re.compile(r"\.?[0-9a-f]{16}\.upload(\.\w+\.draft)?")
DESCRIPTORS = Path("/dev/fd")
LOWEST_DESCRIPTOR = 64  # above all that a reader has of its own, so that it can take the same number


class Spool:
    """In the data folder. A replica writes nothing there: it has no `folder`, and takes the system's."""

    def __init__(self, folder: Path | None) -> None:
        self.folder = folder

    def delete_leftovers(self) -> None:
        assert self.folder
        for path in make_folder(self.folder).iterdir():
            if UPLOAD_OR_DRAFT.fullmatch(path.name):
                remove(path)

    @contextmanager
    def new_file(self) -> Iterator[Path]:
        """Empty and private. It may be moved away meanwhile."""
        if not self.folder and hasattr(os, "O_TMPFILE"):
            with _by_descriptor(tempfile.TemporaryFile()) as unnamed:  # which goes even if the replica is killed
                yield unnamed
            return
        path = make_folder(self.folder or Path(tempfile.gettempdir())) / f"{secrets.token_hex(8)}.upload"
        path.touch(PRIVATE_FILE, exist_ok=False)
        try:
            yield path
        finally:
            path.unlink(missing_ok=True)

    @property
    def variables(self) -> dict[str, str]:
        """Of a child process, whose own unnamed files then go here too: the system's folder may be memory."""
        return {"TMPDIR": str(self.folder)} if self.folder else {}


def held_open(path: Path) -> AbstractContextManager[Path]:
    """Another path to the file, which stays readable if the file is deleted."""
    return _by_descriptor(path.open("rb"))


@contextmanager
def _by_descriptor(file: IO[bytes]) -> Iterator[Path]:
    with file:
        number = fcntl.fcntl(file, fcntl.F_DUPFD_CLOEXEC, LOWEST_DESCRIPTOR)
    try:
        yield DESCRIPTORS / str(number)
    finally:
        os.close(number)


def descriptor_of(path: Path) -> int | None:
    """That a child process must be given, if the path is to mean the same there."""
    return int(path.name) if path.parent == DESCRIPTORS else None
