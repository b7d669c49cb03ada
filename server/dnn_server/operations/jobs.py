"""Training, jobs and datasets."""

import asyncio
from collections.abc import AsyncIterator

from dnn.errors import InvalidInput
from dnn_api.names import check_name
from dnn_api.v1 import dnn_pb2 as pb
from dnn_server.jobs.manager import Jobs
from dnn_server.operations.access import Role
from dnn_server.operations.service import page
from dnn_server.operations.uploads import first_piece, received


class JobHandlers:
    def __init__(self, jobs: Jobs) -> None:
        self.jobs = jobs
        self.datasets = jobs.datasets

    async def Train(self, request: pb.TrainRequest, role: Role) -> AsyncIterator[pb.JobEvent]:
        job = await self.jobs.submit(request)
        del request  # its inline data would stay as long as the job is watched
        async for event in self.jobs.watch(job, 0):
            yield event

    async def Sweep(self, request: pb.SweepRequest, role: Role) -> AsyncIterator[pb.JobEvent]:
        job = await self.jobs.submit(request.train, request)
        del request
        async for event in self.jobs.watch(job, 0):
            yield event

    async def WatchJob(self, request: pb.WatchJobRequest, role: Role) -> AsyncIterator[pb.JobEvent]:
        if request.after_sequence < 0:
            raise InvalidInput("after_sequence cannot be negative: 0 watches from the first event")
        async for event in self.jobs.watch(_job_id(request.job), request.after_sequence):
            yield event

    async def GetJob(self, request: pb.GetJobRequest, role: Role) -> pb.GetJobResponse:
        return pb.GetJobResponse(job=await self.jobs.store.job(_job_id(request.job)))

    async def ListJobs(self, request: pb.ListJobsRequest, role: Role) -> pb.ListJobsResponse:
        size, before = page(request.page_size, request.page_token)
        jobs = await self.jobs.store.page(before, size + 1)
        return pb.ListJobsResponse(jobs=jobs[:size], next_page_token=jobs[size - 1].id if len(jobs) > size else "")

    async def CancelJob(self, request: pb.CancelJobRequest, role: Role) -> pb.CancelJobResponse:
        return pb.CancelJobResponse(job=await self.jobs.cancel(_job_id(request.job)))

    async def UploadDataset(
        self, pieces: AsyncIterator[pb.UploadDatasetRequest], role: Role
    ) -> pb.UploadDatasetResponse:
        first = await first_piece(pieces)
        self.datasets.check_size(first.header.size)
        async with received(first, pieces, self.datasets.incoming) as file:
            await asyncio.to_thread(self.datasets.adopt, file, first.header.sha256)
        return pb.UploadDatasetResponse(dataset_id=first.header.sha256)

    async def GetDataset(self, request: pb.GetDatasetRequest, role: Role) -> pb.GetDatasetResponse:
        return pb.GetDatasetResponse(size=await asyncio.to_thread(self.datasets.verified_size, request.dataset_id))


def _job_id(text: str) -> str:
    return check_name(text, "job id")
