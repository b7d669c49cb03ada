"""Training on a file as its owner has it."""

import asyncio
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dnn._system.files import sync
from dnn.config import parse_settings
from dnn.data.reporting import Summary
from dnn.formats import dataset_file
from dnn.model import Model
from dnn.options import Spelling, spell
from dnn.training.outlining import Outline
from dnn.training.schema_inference import Purpose
from dnn_api.names import check_name
from dnn_api.settings import write_settings
from dnn_api.v1 import dnn_pb2 as pb
from dnn_server.execution.tasks import Look, Understand
from dnn_server.jobs.admission import plan_within, sweep_spec
from dnn_server.jobs.manager import Jobs
from dnn_server.operations.access import Role
from dnn_server.operations.files import Upload, WithFile


@dataclass(frozen=True, kw_only=True)
class Training:
    train: pb.TrainRequest  # with no data and no settings
    sweep: pb.SweepRequest | None
    target: list[str]
    settings: dict[str, Any]
    dry_run: bool
    spelling: Spelling  # of the options in its notices


@dataclass(frozen=True)
class SubmittedJob:
    job: str  # empty for a dry run
    understood: Summary
    settings: pb.Settings  # all of them


class FileJobs:
    def __init__(self, jobs: Jobs) -> None:
        self.jobs = jobs

    async def OutlineFile(self, upload: Upload, role: Role) -> Outline:
        found = await upload.run(Look(source=await upload.source()))
        self.jobs.settings.check("max_columns", len(found.columns) - 1, "the number of columns")
        return found

    async def TrainFile(self, sent: WithFile[Training], role: Role) -> SubmittedJob:
        asked, upload, request = sent.request, sent.upload, sent.request.train
        check_name(request.name)
        await self.jobs.check_room(request)  # before a long upload
        parent = (await self.jobs.models.get(request.from_model)).model if request.from_model else None
        newest = None if request.new_schema else await asyncio.to_thread(self.jobs.registry.schema, request.name)
        task = Understand(
            source=await upload.source(),
            target=asked.target,
            purpose=Purpose(parent=parent.schema) if parent else Purpose(replaced=newest),
            settings=asked.settings,
            output=str(output := upload.new_file()),
        )
        found = await upload.run(task, output)
        if asked.dry_run:
            return SubmittedJob("", found.summary, await self._rehearse(asked, output, found.settings, parent))
        await asyncio.to_thread(sync, output)
        await asyncio.to_thread(self.jobs.datasets.adopt, output, found.dataset)
        request.dataset_id, request.from_model = found.dataset, parent.schema.reference if parent else ""
        request.settings.CopyFrom(write_settings(found.settings))
        if asked.sweep:
            asked.sweep.train.CopyFrom(request)
        notices = [spell(notice, asked.spelling) for notice in upload.notices]
        job = await self.jobs.submit(request, asked.sweep, notices)
        (queued,) = await self.jobs.store.events(job, 0, most=1)
        upload.notices += [notice for notice in queued.queued.notices if notice not in notices]  # of its admission
        return SubmittedJob(job, found.summary, (await self.jobs.store.job(job)).settings)

    async def _rehearse(
        self, asked: Training, file: Path, settings: dict[str, Any], parent: Model | None
    ) -> pb.Settings:
        """It refuses what the job's admission would."""
        jobs, data = self.jobs, await asyncio.to_thread(dataset_file.load, file)
        jobs.datasets.check_columns(data)
        planned, given = await asyncio.to_thread(
            plan_within, jobs.settings, data, parse_settings(settings), None, parent
        )
        if asked.sweep:
            asked.sweep.train.CopyFrom(asked.train)
            sweep_spec(asked.sweep, given, planned, len(data), jobs.settings)
        await jobs.check_schema(asked.train.name, planned.schema, asked.train.new_schema)
        return write_settings(vars(planned.config))
