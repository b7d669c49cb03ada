"""The job log's file: opening and upgrading it, and replacing one that is damaged or gone."""

import json
import os
import shutil
import sqlite3
import time
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from typing import TypeVar

from google.protobuf.message import DecodeError

from dnn._system.files import sync
from dnn.errors import check_format
from dnn_api.errors import MissingFile
from dnn_server.faults import log
from dnn_server.settings import MIB, CannotStart
from dnn_server.storage.folder import PRIVATE_FILE, restrict
from dnn_server.storage.salvage import salvage

FORMAT = 2
# From each older format to the next.
UPGRADES = {1: "UPDATE jobs SET spec = upgrade_spec_1(spec)"}
TABLES = f"""
BEGIN;
CREATE TABLE jobs (
    number INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    request_id TEXT UNIQUE,
    ended INTEGER NOT NULL DEFAULT 0,
    spec TEXT NOT NULL,     -- JobSpec, as JSON
    summary BLOB NOT NULL   -- dnn.v1.Job
);
CREATE INDEX unfinished ON jobs (number) WHERE NOT ended;
CREATE TABLE events (
    job INTEGER NOT NULL,
    sequence INTEGER NOT NULL,
    event BLOB NOT NULL,    -- dnn.v1.JobEvent
    PRIMARY KEY (job, sequence)
) WITHOUT ROWID;
PRAGMA user_version = {FORMAT};
COMMIT;
"""
# Exclusive mode needs no shared memory file, whose mapping would crash us on a full disk.
DURABLE = "PRAGMA locking_mode = EXCLUSIVE; PRAGMA fullfsync = ON; PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL"
CHECKED_AT_START = 64 * MIB  # in a larger log, damage is found when it is read

T = TypeVar("T")


class Database:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.files = [path, path.with_name(f"{path.name}-wal")]
        try:
            try:
                self._open()
            except sqlite3.DatabaseError as error:
                if not _is_damage(error):
                    raise
                self._rebuild(f"is damaged ({error})")
        except (sqlite3.DatabaseError, OSError) as error:
            raise CannotStart(
                f"cannot open the job log {path} ({error}): restore it, or move it away to start with the models alone"
            ) from None

    def run(self, operation: Callable[[], T]) -> T:
        """When it returns, what the operation committed is in the file that the next start will open."""
        self._restore_if_gone()
        try:
            result = operation()
        except (sqlite3.DatabaseError, DecodeError) as error:
            if not _is_damage(error):
                raise
            self._rebuild(f"is damaged ({error})")
            result = operation()
        self._restore_if_gone()
        return result

    def close(self) -> None:
        with suppress(MissingFile):
            self._restore_if_gone()
        self.connection.close()

    def _open(self) -> None:
        os.close(os.open(self.path, os.O_CREAT, PRIVATE_FILE))
        for file in self.files:
            restrict(file, PRIVATE_FILE)
        self.connection = db = sqlite3.connect(self.path, check_same_thread=False)
        db.executescript(DURABLE)
        if not (found := db.execute("PRAGMA user_version").fetchone()[0]):
            db.executescript(TABLES)
        else:
            check_format(str(self.path), found, FORMAT)
            is_small = self.path.stat().st_size < CHECKED_AT_START
            if is_small and db.execute("PRAGMA quick_check(1)").fetchone()[0] != "ok":
                raise sqlite3.DatabaseError("a page is malformed")
        db.create_function("upgrade_spec_1", 1, upgrade_spec_1)
        for older in range(found or FORMAT, FORMAT):
            db.executescript(f"BEGIN; {UPGRADES[older]}; PRAGMA user_version = {older + 1}; COMMIT;")
        self.inodes = self._inodes()

    def _inodes(self) -> list[int]:
        return [file.stat().st_ino if file.exists() else 0 for file in self.files]

    def _restore_if_gone(self) -> None:
        """Our connection can still read a file that was deleted."""
        if self._inodes() != self.inodes:
            if not self.path.parent.is_dir():
                raise MissingFile("the server's data folder is gone: put it back, or restart the server")
            self._rebuild("was deleted or replaced while the server ran")

    def _rebuild(self, why: str) -> None:
        draft = self.path.with_name(f".{self.path.name}.draft")
        draft.unlink(missing_ok=True)
        draft.touch(PRIVATE_FILE)
        with closing(sqlite3.connect(draft)) as new:
            new.executescript(f"PRAGMA journal_mode = OFF; {TABLES}")
            with suppress(sqlite3.DatabaseError):
                found = self.connection.execute("PRAGMA user_version").fetchone()[0]
                new.execute(f"PRAGMA user_version = {found or FORMAT:d}")
            saved = salvage(self.connection, new)
            new.commit()
        sync(draft)
        aside = f"{self.path}.damaged-{time.strftime('%Y%m%dT%H%M%S')}"
        for file in filter(Path.exists, self.files):
            shutil.copy(file, aside + file.name.removeprefix(self.path.name))
        kept = f"; the old file is kept as {aside}" if self.path.exists() else ""
        self.connection.close()
        self.files[1].unlink(missing_ok=True)
        draft.replace(self.path)
        sync(self.path.parent)
        log.error("the job log %s %s: a new one has the %d jobs that could be read%s", self.path, why, saved, kept)
        self._open()


def _is_damage(error: Exception) -> bool:
    """sqlite3 has a subclass for every other cause, such as a full disk."""
    return type(error) is sqlite3.DatabaseError or isinstance(error, DecodeError)


def upgrade_spec_1(text: str) -> str:
    """Format 1 had a `signature`, which is part of a schema."""
    spec = json.loads(text)
    schema = spec.pop("signature")
    shape, white = schema["image"], schema.pop("white")
    schema |= {"columns": dict(schema["columns"]), "image": {"shape": shape, "white": white} if shape else None}
    return json.dumps(spec | {"schema": schema})
