"""Carries one run to its result, through worker deaths."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import aclosing
from pathlib import Path

import msgspec

from dnn_api.errors import BY_REASON, WorkerDied
from dnn_api.v1 import dnn_pb2 as pb
from dnn_server.execution.training import reports
from dnn_server.execution.training.runner import Runner
from dnn_server.execution.training.work import Work
from dnn_server.faults import log
from dnn_server.storage.job_files import CHECKPOINT, EMBEDDINGS, JobFiles

MOST_DEATHS = 5  # in a row, with no checkpoint between them

Record = Callable[[Sequence[pb.JobEvent]], Awaitable[None]]


class Interrupted(Exception):
    """The server is stopping. The job stays unfinished, and resumes at the next start."""


async def train(work: Work, files: JobFiles, runner: Runner, record: Record, stopping: asyncio.Event) -> Path:
    """Waits for a slot, trains, and returns the model file. `record` returns once events are committed."""
    trained = await carry_out(work, files, runner, record, stopping)
    assert isinstance(trained, reports.Trained)
    return Path(work.folder) / trained.file


async def carry_out(
    work: Work, files: JobFiles, runner: Runner, record: Record, stopping: asyncio.Event
) -> reports.Trained | reports.Embedded:
    folder, checkpoint, deaths = Path(work.folder), EMBEDDINGS if work.embedding else CHECKPOINT, 0
    async with runner.slots.take(work.memory):
        while not stopping.is_set():
            try:
                async with aclosing(runner.run(work, stopping)) as news:
                    async for report in news:
                        match report:
                            case reports.Waiting(reason):
                                await record([pb.JobEvent(queued=pb.Queued(reason=reason))])
                            case reports.Progress():
                                await record([pb.JobEvent(progress=msgspec.structs.asdict(report))])
                            case reports.Started():
                                await record([pb.JobEvent(started=msgspec.structs.asdict(report))])
                            case reports.Epochs(epochs):
                                await record([pb.JobEvent(epoch=pb.Epoch(**vars(e), kept_epoch=n)) for e, n in epochs])
                            case reports.Checkpointed(file):
                                await asyncio.to_thread(files.put, checkpoint, folder / file)
                                deaths = 0
                            case reports.Trained() | reports.Embedded():
                                return report
                            case reports.Failed(reason, template):
                                raise BY_REASON[reason](template)
                            case reports.Faulted(traceback):
                                raise RuntimeError(f"in the worker: {traceback}")
            except WorkerDied as error:
                if stopping.is_set():
                    break
                deaths += 1
                log.warning("job %s: %s", work.origin.job, error, extra={"job": work.origin.job})
                if deaths == MOST_DEATHS:
                    raise WorkerDied(f"gave up after {deaths} tries without progress: {error}") from None
    raise Interrupted
