"""Copying what can still be read of a job log into a new one."""

import sqlite3
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from google.protobuf.message import DecodeError

from dnn_api.v1 import dnn_pb2 as pb
from dnn_server.storage.job_queue import ENDINGS

MOST_UNREADABLE = 1000  # unreadable rows in a row, after which there are taken to be no more
UNREADABLE = (sqlite3.DatabaseError, DecodeError, TypeError, ValueError)


def salvage(old: sqlite3.Connection, new: sqlite3.Connection) -> int:
    """Returns how many jobs it saved. Each keeps its summary and its ending, even if other events are lost."""
    saved = 0
    for row in _rows(old, "SELECT number, id, request_id, ended, spec, summary FROM jobs WHERE number > ?"):
        with suppress(*UNREADABLE):
            number, job = row[0], pb.Job.FromString(row[5])
            if job.id != row[1]:
                continue
            new.execute("INSERT INTO jobs VALUES (?, ?, ?, ?, ?, ?)", row)
            saved += 1
            _copy_events(old, new, number, job)
    return saved


def _copy_events(old: sqlite3.Connection, new: sqlite3.Connection, number: int, job: pb.Job) -> None:
    insert = "INSERT OR IGNORE INTO events VALUES (?, ?, ?)"
    for sequence, event in _rows(old, f"SELECT sequence, event FROM events WHERE job = {number:d} AND sequence > ?"):
        with suppress(*UNREADABLE):
            if pb.JobEvent.FromString(event).sequence == sequence:
                new.execute(insert, (number, sequence, event))
    if job.state in ENDINGS:
        details: dict[str, Any] = {job.state: getattr(job, job.state, {})}
        ending = pb.JobEvent(job=job.id, sequence=job.sequence, time=job.updated, **details)
        new.execute(insert, (number, job.sequence, ending.SerializeToString()))


def _rows(db: sqlite3.Connection, query: str) -> Iterator[Any]:
    """By their first column, which counts up. After a damaged page it looks for the next row that can be read."""
    after = failures = 0
    while failures < MOST_UNREADABLE:
        try:
            # One at a time, or the sound row before a damaged one would be lost with it.
            row = db.execute(f"{query} ORDER BY 1 LIMIT 1", (after,)).fetchone()
            if row is None:
                return
            after, failures = max(after + 1, row[0]), 0
        except UNREADABLE:
            after, failures = after + 1, failures + 1
        else:
            yield row
