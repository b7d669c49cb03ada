"""Disk space that is set aside, so that small, urgent writes succeed on a full disk."""

import random
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from dnn_api.errors import DiskFull, expected
from dnn_server.storage.folder import PRIVATE_FILE

T = TypeVar("T")


class Reserve:
    def __init__(self, path: Path, size: int) -> None:
        self.path, self.size = path, size

    def fill(self, mode: int = PRIVATE_FILE) -> None:
        """As far as there is room."""
        self.path.touch(mode)
        if missing := max(0, self.size - self.path.stat().st_size):
            with self.path.open("ab") as file:
                file.write(random.randbytes(missing))  # which no file system can compress

    def try_to_fill(self, mode: int) -> None:
        with suppress(OSError):
            self.fill(mode)

    def spend_on(self, write: Callable[[], T]) -> T:
        """If the disk is full, gives the space up and writes again."""
        try:
            return write()
        except Exception as error:
            if not (isinstance(expected(error), DiskFull) and self.path.exists()):
                raise
        self.path.unlink()
        return write()
