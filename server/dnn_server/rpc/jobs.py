"""Training, jobs and datasets."""

import asyncio
from collections.abc import AsyncIterator

from dnn.errors import InvalidInput
from dnn_api.names import check_name
from dnn_api.v1 import dnn_pb2 as pb
from dnn_server.jobs.manager import Jobs
from dnn_server.rpc import Context, page_size
from dnn_server.uploads import first_piece, received


class JobHandlers:
    def __init__(self, jobs: Jobs) -> None:
        self.jobs = jobs
        self.datasets = jobs.datasets

    async def Train(self, request: pb.TrainRequest, context: Context) -> AsyncIterator[pb.JobEvent]:
        async for event in self.jobs.watch(await self.jobs.submit(request), 0):
            yield event

    async def Sweep(self, request: pb.SweepRequest, context: Context) -> AsyncIterator[pb.JobEvent]:
        async for event in self.jobs.watch(await self.jobs.submit(request.train, request), 0):
            yield event

    async def WatchJob(self, request: pb.WatchJobRequest, context: Context) -> AsyncIterator[pb.JobEvent]:
        if request.after_sequence < 0:
            raise InvalidInput("after_sequence cannot be negative: 0 watches from the first event")
        async for event in self.jobs.watch(_job_id(request.job), request.after_sequence):
            yield event

    async def GetJob(self, request: pb.GetJobRequest, context: Context) -> pb.GetJobResponse:
        return pb.GetJobResponse(job=await self.jobs.store.job(_job_id(request.job)))

    async def ListJobs(self, request: pb.ListJobsRequest, context: Context) -> pb.ListJobsResponse:
        size, before = page_size(request.page_size), request.page_token and check_name(request.page_token, "page token")
        jobs = await self.jobs.store.page(before, size + 1)
        return pb.ListJobsResponse(jobs=jobs[:size], next_page_token=jobs[size - 1].id if len(jobs) > size else "")

    async def CancelJob(self, request: pb.CancelJobRequest, context: Context) -> pb.CancelJobResponse:
        return pb.CancelJobResponse(job=await self.jobs.cancel(_job_id(request.job)))

    async def UploadDataset(
        self, pieces: AsyncIterator[pb.UploadDatasetRequest], context: Context
    ) -> pb.UploadDatasetResponse:
        first = await first_piece(pieces)
        self.datasets.check_size(first.header.size)
        async with received(first, pieces, self.datasets.incoming) as file:
            await asyncio.to_thread(self.datasets.adopt, file, first.header.sha256)
        return pb.UploadDatasetResponse(dataset_id=first.header.sha256)

    async def GetDataset(self, request: pb.GetDatasetRequest, context: Context) -> pb.GetDatasetResponse:
        return pb.GetDatasetResponse(size=await asyncio.to_thread(self.datasets.verified_size, request.dataset_id))


def _job_id(text: str) -> str:
    return check_name(text, "job id")
