"""The job queue in SQLite. Its one connection lives on one thread."""

import asyncio
import sqlite3
from collections.abc import Callable, Coroutine, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial, wraps
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, TypeVar

from dnn_api.errors import NotFound, expected
from dnn_api.v1 import dnn_pb2 as pb
from dnn_server.storage.database import Database
from dnn_server.storage.job_queue import ENDINGS, StoredJob, apply_event
from dnn_server.storage.reserve import Reserve

RESERVE_BYTES = 8 * 2**20  # given up when the disk fills, so that what happened can still be recorded

P = ParamSpec("P")
T = TypeVar("T")


def _on_thread(
    method: Callable[Concatenate["SqliteJobQueue", P], T],
) -> Callable[Concatenate["SqliteJobQueue", P], Coroutine[Any, Any, T]]:
    @wraps(method)
    async def call(store: "SqliteJobQueue", /, *args: P.args, **kwargs: P.kwargs) -> T:
        operation = partial(method, store, *args, **kwargs)
        try:
            return await asyncio.wrap_future(store.thread.submit(store.database.run, operation))
        except sqlite3.OperationalError as error:
            raise expected(error) or OSError(f"the job log cannot be used: {error}") from error

    return call


class SqliteJobQueue:
    def __init__(self, data_dir: Path) -> None:
        self.reserve = Reserve(data_dir / "reserve", RESERVE_BYTES)
        self.database = Database(data_dir / "jobs.sqlite")
        self.thread = ThreadPoolExecutor(1, "dnn-store")

    @property
    def db(self) -> sqlite3.Connection:
        return self.database.connection

    def close(self) -> None:
        self.thread.shutdown()
        self.database.close()

    @_on_thread
    def add(self, job: pb.Job, spec: str, request_id: str, queued: pb.JobEvent) -> None:
        self.reserve.fill()
        job.created.GetCurrentTime()
        with self.db:
            self.db.execute(
                "INSERT INTO jobs (id, request_id, spec, summary) VALUES (?, ?, ?, ?)",
                (job.id, request_id or None, spec, job.SerializeToString()),
            )
            self._append(job.id, [queued])

    @_on_thread
    def append(self, job: str, events: Sequence[pb.JobEvent]) -> list[pb.JobEvent]:
        def commit() -> list[pb.JobEvent]:
            with self.db:
                return self._append(job, events)

        return self.reserve.spend_on(commit)

    @_on_thread
    def job(self, job: str) -> pb.Job:
        return self._find(job)[1]

    @_on_thread
    def requested(self, request_id: str) -> StoredJob | None:
        row = self.db.execute(
            "SELECT summary, CAST(spec AS BLOB) FROM jobs WHERE request_id = ?", (request_id,)
        ).fetchone()
        return StoredJob(pb.Job.FromString(row[0]), row[1]) if row else None

    @_on_thread
    def events(self, job: str, after: int, most: int) -> list[pb.JobEvent]:
        rows = self.db.execute(
            "SELECT event FROM events WHERE job = ? AND sequence > ? ORDER BY sequence LIMIT ?",
            (self._find(job)[0], after, most),
        )
        return [pb.JobEvent.FromString(event) for (event,) in rows]

    @_on_thread
    def page(self, before: str, most: int) -> list[pb.Job]:
        number = self._find(before)[0] if before else 2**62
        rows = self.db.execute("SELECT summary FROM jobs WHERE number < ? ORDER BY number DESC LIMIT ?", (number, most))
        return [pb.Job.FromString(summary) for (summary,) in rows]

    @_on_thread
    def unfinished(self) -> list[StoredJob]:
        rows = self.db.execute("SELECT summary, CAST(spec AS BLOB) FROM jobs WHERE NOT ended ORDER BY number")
        return [StoredJob(pb.Job.FromString(summary), spec) for summary, spec in rows]

    def _find(self, job: str) -> tuple[int, pb.Job]:
        row = self.db.execute("SELECT number, summary FROM jobs WHERE id = ?", (job,)).fetchone()
        if not row:
            raise NotFound(f"there is no job {job}: see `dnn jobs list`")
        return row[0], pb.Job.FromString(row[1])

    def _append(self, job_id: str, events: Sequence[pb.JobEvent]) -> list[pb.JobEvent]:
        number, job = self._find(job_id)
        job.updated.GetCurrentTime()
        added = []
        for event in events:
            if job.state not in ENDINGS and apply_event(event, job):
                job.sequence += 1
                event.job, event.sequence = job_id, job.sequence
                event.time.CopyFrom(job.updated)
                added.append(event)
        if added:
            rows = [(number, event.sequence, event.SerializeToString()) for event in added]
            self.db.executemany("INSERT INTO events VALUES (?, ?, ?)", rows)
            self.db.execute(
                "UPDATE jobs SET summary = ?, ended = ? WHERE number = ?",
                (job.SerializeToString(), job.state in ENDINGS, number),
            )
        return added
