"""Temporary files, which last as long as a call."""

import os
import re
import secrets
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from dnn_server.storage.folder import PRIVATE_FILE, make_folder, remove

UPLOAD_OR_DRAFT = re.compile(r"\.?[0-9a-f]{16}\.upload(\.\w+\.draft)?")
DESCRIPTORS = Path("/dev/fd")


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
            with tempfile.TemporaryFile() as unnamed:  # which goes even if the replica is killed
                yield DESCRIPTORS / str(unnamed.fileno())
            return
        path = make_folder(self.folder or Path(tempfile.gettempdir())) / f"{secrets.token_hex(8)}.upload"
        path.touch(PRIVATE_FILE, exist_ok=False)
        try:
            yield path
        finally:
            path.unlink(missing_ok=True)


@contextmanager
def held_open(path: Path) -> Iterator[Path]:
    """Another path to the file, which stays readable if the file is deleted."""
    with path.open("rb") as file:
        yield DESCRIPTORS / str(file.fileno())


def descriptor_of(path: Path) -> int | None:
    """That a child process must inherit, if the path is to mean the same there."""
    return int(path.name) if path.parent == DESCRIPTORS else None
