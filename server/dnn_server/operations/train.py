"""Train and Sweep: from inline rows, a stored dataset or a caller's own file to a job."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from dnn.config import parse_settings
from dnn.data.reporting import Collector, Summary
from dnn.data.weights import SampleWeights
from dnn.formats import dataset_file
from dnn.model import Model
from dnn.training.outline import Outline, outline
from dnn.training.planning import validation_matcher
from dnn.training.schema_inference import Purpose, read_dataset
from dnn_api.settings import read_settings, write_settings
from dnn_api.v1 import dnn_pb2 as pb
from dnn_server.execution.loaded import LoadedModels
from dnn_server.execution.tasks import Source, Task
from dnn_server.execution.workspace import Workspace, WorkspacePool
from dnn_server.jobs.admission import Submission, admit
from dnn_server.jobs.manager import Jobs
from dnn_server.jobs.retries import Earlier
from dnn_server.operations.access import Role
from dnn_server.operations.jobs import ranked_events
from dnn_server.operations.uploads import Upload, WithUpload, blaming_the_caller
from dnn_server.storage.registry import newest_schema

TRAINING, VALIDATION = "file", "validation_file"


@dataclass(frozen=True, kw_only=True)
class FileTraining:
    train: pb.TrainRequest  # with no data
    sweep: pb.SweepRequest | None
    target: list[str]
    dry_run: bool
    uploads: AsyncIterator[tuple[str, Upload]]  # TRAINING and perhaps VALIDATION, in any order


class Submitted(NamedTuple):
    job: str  # empty for a dry run
    queued: pb.Queued


class InferredDatasets(msgspec.Struct):
    ids: list[str]
    settings: dict[str, Any]
    summary: Summary


class InferDatasets(Task[InferredDatasets]):
    """Writes a dataset file for the training file, and one for any validation file."""

    sources: list[Source]
    outputs: list[str]
    target: list[str]
    purpose: Purpose
    settings: dict[str, Any]

    def run(self, reporter: Collector) -> InferredDatasets:
        training, *validation = self.sources
        given, reading = parse_settings(self.settings), training.reading
        data, settings = read_dataset(training.file, None, self.target, self.purpose, given, reading, reporter)
        datasets = [data]
        for source in validation:
            matcher = validation_matcher(data, settings, self.purpose.parent, source.reading, self.target)
            datasets.append(matcher.dataset(source.file, None, reporter, SampleWeights(settings.get("weight", ""))))
        ids = [dataset_file.save(each, Path(output)) for each, output in zip(datasets, self.outputs, strict=True)]
        assert reporter.understood
        return InferredDatasets(ids, settings, reporter.understood)


class OutlineColumns(Task[Outline]):
    source: Source

    def run(self, reporter: Collector) -> Outline:
        return outline(self.source.file, self.source.reading, reporter)


class TrainingOperations:
    def __init__(self, jobs: Jobs, models: LoadedModels, workspaces: WorkspacePool) -> None:
        self.jobs, self.models, self.workspaces = jobs, models, workspaces
        self.datasets, self.settings = jobs.datasets, jobs.settings

    async def Train(self, request: pb.TrainRequest, role: Role) -> AsyncIterator[pb.JobEvent]:
        job, _ = await self._submit(Submission(request))
        del request  # its inline data would stay as long as the job is watched
        async for event in ranked_events(self.jobs, job, 0):
            yield event

    async def Sweep(self, request: pb.SweepRequest, role: Role) -> AsyncIterator[pb.JobEvent]:
        job, _ = await self._submit(Submission(request.train, request))
        del request
        async for event in ranked_events(self.jobs, job, 0):
            yield event

    async def TrainFile(self, asked: FileTraining, role: Role) -> tuple[Submitted, Summary]:
        """Does what a client does with its own files, and then submits the same request."""
        request, sources = asked.train, {}
        await self.jobs.check_room(request)  # before a long upload
        parent, purpose = await self._purpose_of(request)
        async for part, upload in asked.uploads:
            sources[part] = await upload.source()
        outputs = [await upload.workspace.new_file() for _ in sources]
        task = InferDatasets(
            sources=[sources[part] for part in (TRAINING, VALIDATION) if part in sources],
            outputs=list(map(str, outputs)),
            target=asked.target,
            purpose=replace(purpose, has_validation_data=VALIDATION in sources),
            settings=read_settings(request.settings),
        )
        found = await upload.workspace.run(task, *outputs)
        request.dataset_id, request.validation_dataset_id = [*found.ids, ""][:2]
        request.from_model = parent.schema.reference if parent else ""
        request.settings.CopyFrom(write_settings(found.settings))
        if asked.sweep:
            asked.sweep.train.CopyFrom(request)
        files = dict(zip(found.ids, outputs, strict=True))
        submission = Submission(request, asked.sweep, files, upload.notices, upload.spelling)
        return await self._submit(submission, asked.dry_run), found.summary

    async def OutlineFile(self, upload: Upload, role: Role) -> Outline:
        found = await upload.workspace.run(OutlineColumns(source=await upload.source()))
        self.settings.check("max_columns", len(found.columns) - 1, "the number of columns")
        return found

    async def UploadDataset(self, sent: WithUpload[pb.UploadDatasetRequest], role: Role) -> pb.UploadDatasetResponse:
        def store() -> None:
            with blaming_the_caller():
                self.settings.check_dataset(dataset_file.load(file))
            self.datasets.put(sent.upload.sha256, file)

        file = await sent.upload.on_disk()
        await sent.upload.workspace.io(store)
        return pb.UploadDatasetResponse(dataset_id=sent.upload.sha256)

    async def GetDataset(self, request: pb.GetDatasetRequest, role: Role) -> pb.GetDatasetResponse:
        return pb.GetDatasetResponse(size=await asyncio.to_thread(self.datasets.verified_size, request.dataset_id))

    async def _submit(self, submission: Submission, dry_run: bool = False) -> Submitted:
        request = submission.request
        if (earlier := await self.jobs.check_room(request)) and not dry_run:
            return await self._replay(earlier, submission)
        parent, purpose = await self._purpose_of(request)
        with closing(Workspace(self.workspaces)) as workspace:
            spare = await workspace.new_file()
            admitted = await workspace.io(
                partial(admit, submission, parent, purpose, self.datasets, self.settings, spare)
            )
            await self.jobs.check_schema(admitted.spec)
            if dry_run:
                return Submitted("", admitted.queued)
            for dataset, file in admitted.files.items():
                await workspace.io(partial(self.datasets.put, dataset, file))
        job = await self.jobs.submit(request, admitted)
        return Submitted(job, admitted.queued) if isinstance(job, str) else await self._replay(job, submission)

    async def _replay(self, earlier: Earlier, submission: Submission) -> Submitted:
        await asyncio.to_thread(earlier.check_same, submission.request, submission.sweep, self.jobs.registry)
        first = await self.jobs.queue.events(earlier.job.id, 0, 1)  # none if the log was salvaged
        notices = [notice for event in first for notice in event.queued.notices]
        return Submitted(earlier.job.id, pb.Queued(settings=earlier.job.settings, notices=notices))

    async def _purpose_of(self, request: pb.TrainRequest) -> tuple[Model | None, Purpose]:
        """With the model to continue from."""
        has_validation_data = bool(request.validation_dataset_id)
        if request.from_model:
            parent = (await self.models.get(request.from_model)).model
            return parent, Purpose(parent=parent.schema, has_validation_data=has_validation_data)
        newest = (
            None if request.new_schema else await asyncio.to_thread(newest_schema, self.jobs.registry, request.name)
        )
        return None, Purpose(replaced=newest, has_validation_data=has_validation_data)
