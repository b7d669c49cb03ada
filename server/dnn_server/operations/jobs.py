"""Watching, listing and cancelling jobs."""

from collections.abc import AsyncIterator
from copy import copy

from dnn.errors import InvalidInput
from dnn_api.names import check_name
from dnn_api.v1 import dnn_pb2 as pb
from dnn_server.jobs.manager import Jobs
from dnn_server.jobs.sweeps.ranking import Leaderboard
from dnn_server.operations.access import Role
from dnn_server.operations.paging import page


class JobOperations:
    def __init__(self, jobs: Jobs) -> None:
        self.jobs = jobs

    async def WatchJob(self, request: pb.WatchJobRequest, role: Role) -> AsyncIterator[pb.JobEvent]:
        if request.after_sequence < 0:
            raise InvalidInput("after_sequence cannot be negative: 0 watches from the first event")
        async for event in ranked_events(self.jobs, _job_id(request.job), request.after_sequence):
            yield event

    async def GetJob(self, request: pb.GetJobRequest, role: Role) -> pb.GetJobResponse:
        return pb.GetJobResponse(job=await self.jobs.queue.job(_job_id(request.job)))

    async def ListJobs(self, request: pb.ListJobsRequest, role: Role) -> pb.ListJobsResponse:
        size, before = page(request.page_size, request.page_token)
        jobs = await self.jobs.queue.page(before, size + 1)
        return pb.ListJobsResponse(jobs=jobs[:size], next_page_token=jobs[size - 1].id if len(jobs) > size else "")

    async def CancelJob(self, request: pb.CancelJobRequest, role: Role) -> pb.CancelJobResponse:
        return pb.CancelJobResponse(job=await self.jobs.cancel(_job_id(request.job)))


async def ranked_events(jobs: Jobs, job: str, after: int) -> AsyncIterator[pb.JobEvent]:
    """A sweep's ranking is not stored, since it follows from the earlier events."""
    leaderboard = None
    async for event in jobs.watch(job, after):
        if event.succeeded.trial or event.trial.state not in ("", "running"):
            if not leaderboard:
                leaderboard = Leaderboard(earlier.trial for earlier in await jobs.queue.events(job, 0, after))
            leaderboard.add(event.trial)
            event = copy(event)  # other watchers share it
            event.ranking.extend(leaderboard.ranking(event.succeeded.trial))
        yield event


def _job_id(text: str) -> str:
    return check_name(text, "job id")
