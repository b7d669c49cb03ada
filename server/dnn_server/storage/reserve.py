"""Disk space that is set aside, so that small, urgent writes succeed on a full disk."""

import os
import random
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from dnn_api.errors import DiskFull, expected
from dnn_server.storage.folder import PRIVATE_FILE

STEPS = 8  # in which it is given up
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
        """While the disk is full, gives up some of the space and writes again: another writer may take it first."""
        while True:
            try:
                return write()
            except Exception as error:
                if not (isinstance(expected(error), DiskFull) and self.path.exists()):
                    raise
            if (left := self.path.stat().st_size - self.size // STEPS) > 0:
                os.truncate(self.path, left)
            else:
                self.path.unlink()
