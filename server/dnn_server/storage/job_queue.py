"""The job queue: jobs in the order of their submission, each with a log of numbered events."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from dnn_api.v1 import dnn_pb2 as pb

ENDINGS = ("succeeded", "failed", "cancelled")


class StoredJob(NamedTuple):
    job: pb.Job  # the summary of its events
    spec: bytes  # a JobSpec, as JSON


class JobQueue(Protocol):
    """A write is durable when it returns. An unknown job raises NotFound, and a full disk DiskFull."""

    async def add(self, job: pb.Job, spec: str, request_id: str, queued: pb.JobEvent, /) -> None:
        """Stores the job together with its first event."""

    async def append(self, job: str, events: Sequence[pb.JobEvent], /) -> list[pb.JobEvent]:
        """Numbers and commits the events. Returns them, less any repeated epoch and any after the job's ending."""

    async def job(self, job: str, /) -> pb.Job: ...

    async def requested(self, request_id: str, /) -> StoredJob | None: ...

    async def events(self, job: str, after: int, most: int, /) -> list[pb.JobEvent]:
        """In order. A negative `most` means all."""

    async def page(self, before: str, most: int, /) -> list[pb.Job]:
        """Newest first, from the job before the given one."""

    async def unfinished(self) -> list[StoredJob]:
        """Oldest first."""


def apply_event(event: pb.JobEvent, job: pb.Job) -> bool:
    """Brings the job's summary up to the event. False if the event is not new."""
    event_type = event.WhichOneof("event")
    if event_type == "epoch":
        if event.epoch.number <= job.latest_epoch.number:
            return False
        job.latest_epoch.CopyFrom(event.epoch)
        return True
    job.state = str(event_type) if event_type in ("queued", *ENDINGS) else "running"
    if event_type == "encoder":
        job.settings.CopyFrom(event.encoder.settings)
    if event_type == "trial" and event.trial.state != "running":
        job.ended_trials += 1
    job.waiting_because = event.queued.reason
    if event_type in ("succeeded", "failed"):
        getattr(job, event_type).CopyFrom(getattr(event, event_type))
    return True
