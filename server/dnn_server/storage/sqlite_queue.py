"""Jobs and their numbered events, in SQLite. Its one connection lives on one thread."""

import asyncio
import sqlite3
from collections.abc import Callable, Coroutine, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial, wraps
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, TypeVar

from dnn._system.files import write_atomically
from dnn_api.errors import DiskFull, NotFound, expected
from dnn_api.v1 import dnn_pb2 as pb
from dnn_server.storage.database import Database
from dnn_server.storage.folder import PRIVATE_FILE
from dnn_server.storage.salvage import ENDINGS

RESERVE_BYTES = 8 * 2**20  # given up when the disk fills, so that what happened can still be recorded

P = ParamSpec("P")
T = TypeVar("T")


def _on_thread(
    method: Callable[Concatenate["JobStore", P], T],
) -> Callable[Concatenate["JobStore", P], Coroutine[Any, Any, T]]:
    @wraps(method)
    async def call(store: "JobStore", /, *args: P.args, **kwargs: P.kwargs) -> T:
        operation = partial(method, store, *args, **kwargs)
        return await asyncio.wrap_future(store.thread.submit(store.database.run, operation))

    return call


class JobStore:
    def __init__(self, data_dir: Path) -> None:
        self.reserve = data_dir / "reserve"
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
        if not self.reserve.exists():
            write_atomically(self.reserve, bytes(RESERVE_BYTES), PRIVATE_FILE)
        job.created.GetCurrentTime()
        with self.db:
            self.db.execute(
                "INSERT INTO jobs (id, request_id, spec, summary) VALUES (?, ?, ?, ?)",
                (job.id, request_id or None, spec, job.SerializeToString()),
            )
            self._append(job.id, [queued])

    @_on_thread
    def append(self, job: str, events: Sequence[pb.JobEvent]) -> list[pb.JobEvent]:
        """Numbers and commits the events. Returns them, less the epochs that a resumed run repeats."""
        while True:
            try:
                with self.db:
                    return self._append(job, events)
            except sqlite3.OperationalError as error:
                if not (isinstance(expected(error), DiskFull) and self.reserve.exists()):
                    raise
                self.reserve.unlink()

    @_on_thread
    def job(self, job: str) -> pb.Job:
        return self._find(job)[1]

    @_on_thread
    def requested(self, request_id: str) -> tuple[pb.Job, bytes] | None:
        """With its spec."""
        row = self.db.execute(
            "SELECT summary, CAST(spec AS BLOB) FROM jobs WHERE request_id = ?", (request_id,)
        ).fetchone()
        return (pb.Job.FromString(row[0]), row[1]) if row else None

    @_on_thread
    def events(self, job: str, after: int, most: int) -> list[pb.JobEvent]:
        rows = self.db.execute(
            "SELECT event FROM events WHERE job = ? AND sequence > ? ORDER BY sequence LIMIT ?",
            (self._find(job)[0], after, most),
        )
        return [pb.JobEvent.FromString(event) for (event,) in rows]

    @_on_thread
    def page(self, before: str, most: int) -> list[pb.Job]:
        """Newest first, from the job before the given one."""
        number = self._find(before)[0] if before else 2**62
        rows = self.db.execute("SELECT summary FROM jobs WHERE number < ? ORDER BY number DESC LIMIT ?", (number, most))
        return [pb.Job.FromString(summary) for (summary,) in rows]

    @_on_thread
    def unfinished(self) -> list[tuple[pb.Job, bytes]]:
        """Oldest first, each with its spec."""
        rows = self.db.execute("SELECT summary, CAST(spec AS BLOB) FROM jobs WHERE NOT ended ORDER BY number")
        return [(pb.Job.FromString(summary), spec) for summary, spec in rows]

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
            if job.state not in ENDINGS and _apply(event, job):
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


def _apply(event: pb.JobEvent, job: pb.Job) -> bool:
    """Brings the job's summary up to the event. False if the event is not new."""
    kind = event.WhichOneof("event")
    if kind == "epoch":
        if event.epoch.number <= job.latest_epoch.number:
            return False
        job.latest_epoch.CopyFrom(event.epoch)
        return True
    job.state = "running" if kind in ("started", "trial") else str(kind)
    job.ended_trials += kind == "trial" and event.trial.state != "running"
    job.waiting_because = event.queued.reason
    if kind in ("succeeded", "failed"):
        getattr(job, kind).CopyFrom(getattr(event, kind))
    return True
