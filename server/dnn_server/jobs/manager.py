"""The life of every job: submitted, recovered, watched, cancelled, published."""

import asyncio
import secrets
import sqlite3
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from dnn.errors import DamagedFile, DnnError, InvalidSetting
from dnn.formats import model_file
from dnn.model import Model, Origin
from dnn.schema import Schema
from dnn_api.errors import REASONS, MissingFile, NotFound, Unavailable, describe, expected
from dnn_api.insight import write_thresholds
from dnn_api.names import check_name
from dnn_api.settings import write_settings
from dnn_api.v1 import dnn_pb2 as pb
from dnn_server.execution.loaded import LoadedModels
from dnn_server.execution.training.runner import Runner
from dnn_server.execution.training.work import PARENT, Work
from dnn_server.faults import log, public
from dnn_server.jobs.admission import admit, plan_trial
from dnn_server.jobs.attempts import Interrupted, train
from dnn_server.jobs.retries import Earlier
from dnn_server.jobs.spec import JobSpec
from dnn_server.jobs.sweeps.sweep import Sweep
from dnn_server.storage.datasets import Datasets
from dnn_server.storage.folder import PRIVATE_FILE, make_folder, named, remove, restrict
from dnn_server.storage.folder_registry import check_schema
from dnn_server.storage.salvage import ENDINGS
from dnn_server.storage.sqlite_queue import JobStore

ID_BYTES = 6
EVENTS_PER_READ = 200
LONGEST_REQUEST_ID = 128
STOP_SECONDS = 6  # for workers to save a checkpoint
CLEAN_SECONDS = 600
SHUTTING_DOWN = "the server is shutting down; its jobs go on when it is back"


@dataclass
class Unfinished:
    id: str
    spec: JobSpec
    running: bool = False
    cancelled: bool = False  # by a user, and not by a shutdown
    training: asyncio.Task[Path] = field(init=False)  # the part that a cancel may cut short
    life: asyncio.Task[None] = field(init=False)
    latest: Sequence[pb.JobEvent] = ()  # the last commit, which spares watchers that keep up a query
    changed: asyncio.Event = field(default_factory=asyncio.Event)

    def wake(self) -> None:
        self.changed.set()
        self.changed = asyncio.Event()


class Jobs:
    def __init__(self, store: JobStore, datasets: Datasets, models: LoadedModels, runner: Runner) -> None:
        self.store = store
        self.datasets = datasets
        self.models = models
        self.registry = models.registry
        self.settings = models.settings
        self.runner = runner
        self.root = make_folder(self.settings.data_dir / "jobs")
        self.unfinished: dict[str, Unfinished] = {}  # oldest first
        self.on_ending: Callable[[str], None] = lambda state: None
        self._stopping = asyncio.Event()
        self._admitting = asyncio.Lock()
        self._cleaner: asyncio.Task[None] | None = None

    async def start(self) -> None:
        """Takes up the jobs that the last server left."""
        for job, text in await self.store.unfinished():
            try:
                spec = JobSpec.from_json(text)
            except DamagedFile as error:
                await self.store.append(job.id, [_failed(error)])
                continue
            # It may have died between publishing and saying so.
            published = None
            if job.latest_epoch.number or job.ended_trials:
                published = await asyncio.to_thread(self.registry.published_by, spec.name, job.id)
            if published:
                await asyncio.to_thread(self.registry.note_numbers, spec.name)
                await self.store.append(job.id, [_succeeded(spec.name, *published)])
            else:
                if job.state == "running":
                    with suppress(sqlite3.OperationalError):  # a full disk must not keep the models from serving
                        await self.store.append(job.id, [pb.JobEvent(queued=pb.Queued(reason="the server restarted"))])
                self._launch(Unfinished(job.id, spec))
        for folder in named(self.root, f"[0-9a-f]{{{2 * ID_BYTES}}}"):
            if folder.name not in self.unfinished:
                remove(folder)
        self._cleaner = asyncio.create_task(self._clean_datasets())

    async def stop(self) -> None:
        """Has running jobs save a checkpoint, and leaves every job for the next start."""
        self._stopping.set()
        if self._cleaner:
            self._cleaner.cancel()
        async with self._admitting:
            jobs = list(self.unfinished.values())
        for job in jobs:
            job.wake()
        if jobs:
            await asyncio.wait([job.life for job in jobs], timeout=STOP_SECONDS)
            for job in jobs:
                job.training.cancel()
            await asyncio.wait([job.life for job in jobs])

    def count(self, running: bool) -> int:
        """Any thread may ask."""
        return [job.running for job in list(self.unfinished.values())].count(running)

    async def submit(
        self, request: pb.TrainRequest, sweep: pb.SweepRequest | None = None, notices: Sequence[str] = ()
    ) -> str:
        # Shielded: a job that is in the store must also be running, even if its caller has left.
        return await asyncio.shield(self._submit(request, sweep, notices))

    async def watch(self, job_id: str, after: int) -> AsyncIterator[pb.JobEvent]:
        """A cursor on the stored events, so a slow watcher holds nothing up."""
        while True:
            job = self.unfinished.get(job_id)
            changed = job.changed if job else None
            if job and job.latest and job.latest[0].sequence <= after + 1:
                events = job.latest[after + 1 - job.latest[0].sequence :]
            else:
                events = await self.store.events(job_id, after, EVENTS_PER_READ)
            for event in events:
                if job and event.WhichOneof("event") in ENDINGS:
                    await asyncio.shield(job.life)  # so that a job which is seen to have ended holds nothing
                yield event
                after = event.sequence
            if events:
                continue
            if changed is None:
                return
            if self._stopping.is_set():
                raise Unavailable(SHUTTING_DOWN)
            await changed.wait()

    async def cancel(self, job_id: str) -> pb.Job:
        if job := self.unfinished.get(job_id):
            if self._stopping.is_set():
                raise Unavailable(SHUTTING_DOWN)
            if not job.cancelled:
                job.cancelled = True
                job.training.cancel()
            await asyncio.shield(job.life)
        return await self.store.job(job_id)

    async def _submit(
        self, request: pb.TrainRequest, sweep: pb.SweepRequest | None, earlier_notices: Sequence[str]
    ) -> str:
        check_name(request.name)
        async with self._admitting:
            earlier = await self.check_room(request)
        if earlier:
            return await self._replay(earlier, request, sweep)
        parent = (await self.models.get(request.from_model)).model if request.from_model else None
        replaced = None if request.new_schema else await asyncio.to_thread(self.registry.schema, request.name)
        spec, notices = await asyncio.to_thread(admit, request, sweep, parent, replaced, self.datasets)
        async with self._admitting:
            if earlier := await self.check_room(request):
                return await self._replay(earlier, request, sweep)
            await self.check_schema(spec.name, spec.schema, spec.new_schema)
            job = Unfinished(secrets.token_hex(ID_BYTES), spec)
            settings = write_settings(vars(spec.recipe))
            try:
                folder = await asyncio.to_thread(make_folder, self.root / job.id)
                if parent:  # a copy, because the version may be deleted while the job waits
                    await asyncio.to_thread(parent.save, folder / PARENT)
                    restrict(folder / PARENT, PRIVATE_FILE)
                queued = pb.JobEvent(
                    queued=pb.Queued(name=spec.name, settings=settings, notices=[*earlier_notices, *notices])
                )
                summary = pb.Job(id=job.id, name=spec.name, settings=settings)
                await self.store.add(summary, spec.to_json(), request.request_id, queued)
            except Exception:
                remove(self.root / job.id)
                raise
            log.info("job %s queued for model %s", job.id, spec.name, extra={"job": job.id, "model": spec.name})
            self._launch(job)
            return job.id

    async def check_room(self, request: pb.TrainRequest) -> Earlier | None:
        """The job that has this request's id, if any; else checks that one more may join."""
        if len(request.request_id) > LONGEST_REQUEST_ID:
            raise InvalidSetting(f"a request_id has at most {LONGEST_REQUEST_ID} characters")
        if self._stopping.is_set():
            raise Unavailable(SHUTTING_DOWN)
        if request.request_id and (found := await self.store.requested(request.request_id)):
            (earlier := Earlier(*found)).check_name(request)
            return earlier
        self.settings.check("max_queued_jobs", len(self.unfinished) + 1, "the number of unfinished jobs")
        return None

    async def _replay(self, earlier: Earlier, request: pb.TrainRequest, sweep: pb.SweepRequest | None) -> str:
        await asyncio.to_thread(earlier.check_same, request, sweep, self.registry)
        return earlier.job.id

    async def check_schema(self, name: str, schema: Schema, new_schema: bool) -> None:
        """Against the version that will be the newest when this job ends. Publishing checks again."""
        self.registry.check_usable(name)
        if not new_schema:
            ahead = [job.spec.schema for job in self.unfinished.values() if job.spec.name == name]
            current = ahead[-1] if ahead else await asyncio.to_thread(self.registry.schema, name)
            check_schema(name, current, schema)

    def _launch(self, job: Unfinished) -> None:
        self.unfinished[job.id] = job
        job.training = asyncio.create_task(self._train(job))
        job.life = asyncio.create_task(self._live(job))

    async def _train(self, job: Unfinished) -> Path:
        file = await self._run(job)
        if not self.registry.is_present():
            await self._record(job, [pb.JobEvent(queued=pb.Queued(reason="the server has lost its models folder"))])
        while not self.registry.is_present():
            if self._stopping.is_set():
                raise Interrupted
            await asyncio.sleep(1)
        return file

    async def _run(self, job: Unfinished) -> Path:
        spec = job.spec
        work = Work(
            folder=str(make_folder(self.root / job.id)),
            dataset=str(self.datasets.path(spec.dataset)),
            validation=spec.validation and str(self.datasets.path(spec.validation)),
            validation_id=spec.validation,
            config=spec.recipe,
            memory=spec.memory,
            origin=Origin(job=job.id, dataset=spec.dataset, parent=spec.parent),
            checkpoint_seconds=self.settings.checkpoint_seconds,
        )
        record = partial(self._record, job)
        if not spec.sweep:
            return await train(work, self.runner, record, self._stopping)
        sweep = Sweep(spec.sweep, work, partial(plan_trial, spec, self.datasets), self.runner, record, self._stopping)
        return await sweep.run(await self.store.events(job.id, 0, most=-1))

    async def _live(self, job: Unfinished) -> None:
        try:
            file = await job.training
            ending = await asyncio.to_thread(self._publish, job.spec, file)
        except Interrupted:
            return
        except asyncio.CancelledError:
            if not job.cancelled:
                raise
            ending = pb.JobEvent(cancelled=pb.Cancelled())
        except Exception as error:
            ending = _failed(public(self._as_missing(job, error), f"job {job.id}"))
        await self._end(job, ending)

    def _as_missing(self, job: Unfinished, error: Exception) -> Exception:
        """Whatever step met the gap, the cause is the file that is gone."""
        if expected(error):
            return error
        for dataset in filter(None, (job.spec.dataset, job.spec.validation)):
            if not self.datasets.path(dataset).exists():
                return MissingFile(f"the job's dataset {dataset} was removed from the server: train again")
        folder = self.root / job.id
        if isinstance(error, FileNotFoundError) or not (folder / (PARENT if job.spec.parent else "")).exists():
            return MissingFile(f"the job's folder jobs/{job.id} was removed from the server, or emptied: train again")
        return error

    def _publish(self, spec: JobSpec, file: Path) -> pb.JobEvent:
        self.settings.check("max_loaded_mib", file.stat().st_size, "the trained model's size")
        model = model_file.load(file, "the trained model")
        previous = self.registry.thresholded(spec.name) if model.schema.decided else None
        if previous and (revised := model.with_rules_of(previous)) is not model:
            (model := revised).save(file)
        return _succeeded(spec.name, self.registry.publish(spec.name, file, model.schema, spec.new_schema), model)

    async def _end(self, job: Unfinished, ending: pb.JobEvent) -> None:
        kind = str(ending.WhichOneof("event"))
        about = {"job": job.id, "model": job.spec.name, "version": ending.succeeded.version}
        while True:
            try:
                await self.store.append(job.id, [ending])
                break
            except (NotFound, MissingFile):  # its record was lost with a part of the log, or with the data folder
                break
            except Exception as error:  # an ending must not be lost, so wait for the disk
                why = public(error, f"job {job.id}")
                log.warning("job %s cannot be recorded as %s yet: %s", job.id, kind, why, extra=about)
                if self._stopping.is_set():
                    return
                await asyncio.to_thread(remove, self.root / job.id)  # which may make room
                await asyncio.sleep(2)
        await asyncio.to_thread(remove, self.root / job.id)
        for dataset in filter(None, (job.spec.dataset, job.spec.validation)):
            with suppress(NotFound, OSError):
                self.datasets.use(dataset)
        del self.unfinished[job.id]
        job.wake()
        self.on_ending(kind)
        log.info("job %s %s%s", job.id, kind, f": {ending.failed.message}" if kind == "failed" else "", extra=about)

    async def _record(self, job: Unfinished, events: Sequence[pb.JobEvent]) -> None:
        if events and (added := await self.store.append(job.id, events)):
            job.latest = added
            job.running = not added[-1].HasField("queued")
            job.wake()

    async def _clean_datasets(self) -> None:
        while True:
            needed = {
                dataset for job in self.unfinished.values() for dataset in (job.spec.dataset, job.spec.validation)
            }
            await asyncio.to_thread(self.datasets.clean, needed)
            await asyncio.sleep(CLEAN_SECONDS)


def _failed(error: DnnError) -> pb.JobEvent:
    message, metadata = describe(error)
    return pb.JobEvent(failed=pb.Failed(reason=REASONS[type(error)], message=message, metadata=metadata))


def _succeeded(name: str, version: int, model: Model) -> pb.JobEvent:
    succeeded = pb.Succeeded(
        name=name, version=version, metrics=model.metrics, kept_epoch=model.origin.kept_epoch, trial=model.origin.trial
    )
    succeeded.positive, succeeded.can_have_thresholds = model.schema.positive, bool(model.schema.decided)
    succeeded.thresholds.extend(write_thresholds(model.thresholds))
    succeeded.neglected.extend(model.insight.neglected)
    return pb.JobEvent(succeeded=succeeded)
