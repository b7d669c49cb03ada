"""The life of every job: submitted, recovered, watched, cancelled, published."""

import asyncio
import secrets
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from dnn.config import TrainConfig
from dnn.encoding.pretrained.catalogue import NONE
from dnn.errors import DamagedFile, DnnError, InvalidSetting
from dnn.formats import model_file
from dnn.model import Model, Origin
from dnn_api.errors import REASONS, DiskFull, MissingFile, NotFound, Unavailable, describe, expected
from dnn_api.names import check_name
from dnn_api.reports import write_thresholds
from dnn_api.settings import read_settings
from dnn_api.v1 import dnn_pb2 as pb
from dnn_server.execution.downloads import Downloads
from dnn_server.execution.training.runner import Runner
from dnn_server.execution.training.work import Work
from dnn_server.faults import log, public
from dnn_server.jobs.admission import Admitted, plan_trial, plan_with_encoder
from dnn_server.jobs.attempts import Interrupted, train
from dnn_server.jobs.encoder_stage import EncoderStage
from dnn_server.jobs.retries import Earlier
from dnn_server.jobs.spec import JobSpec
from dnn_server.jobs.sweeps.sweep import Sweep
from dnn_server.settings import ServerSettings
from dnn_server.storage.blobs import BlobStore
from dnn_server.storage.datasets import Datasets
from dnn_server.storage.job_files import CHECKPOINT, EMBEDDINGS, ID_BYTES, PARENT, JobFiles, delete_leftovers
from dnn_server.storage.job_queue import ENDINGS, JobQueue
from dnn_server.storage.registry import Registry, check_schema, newest_schema, readable_models, thresholded_model

EVENTS_PER_READ = 200
LONGEST_REQUEST_ID = 128
STOP_SECONDS = 6  # for workers to save a checkpoint
CLEAN_SECONDS = 600
SHUTTING_DOWN = "the server is shutting down; its jobs go on when it is back"


@dataclass
class Unfinished:
    id: str
    spec: JobSpec
    files: JobFiles
    running: bool = False
    cancelled: bool = False  # by a user, and not by a shutdown
    training: asyncio.Task[Path] = field(init=False)  # the part that a cancel may cut short
    life: asyncio.Task[None] = field(init=False)
    notices: Sequence[str] = ()  # for its ending
    latest: Sequence[pb.JobEvent] = ()  # the last commit, which spares watchers that keep up a query
    changed: asyncio.Event = field(default_factory=asyncio.Event)

    def wake(self) -> None:
        self.changed.set()
        self.changed = asyncio.Event()


class Jobs:
    def __init__(
        self, settings: ServerSettings, queue: JobQueue, blobs: BlobStore, registry: Registry, runner: Runner
    ) -> None:
        self.settings, self.queue, self.blobs, self.registry, self.runner = settings, queue, blobs, registry, runner
        self.datasets, self.downloads = Datasets(blobs), Downloads(registry)
        self.unfinished: dict[str, Unfinished] = {}  # oldest first
        self.on_ending: Callable[[str], None] = lambda state: None
        self._stopping = asyncio.Event()
        self._admitting = asyncio.Lock()
        self._cleaner: asyncio.Task[None] | None = None

    async def start(self) -> None:
        """Takes up the jobs that the last server left."""
        for job, text in await self.queue.unfinished():
            try:
                spec = JobSpec.from_json(text)
            except DamagedFile as error:
                await self.queue.append(job.id, [_failed(error)])
                continue
            # It may have died between publishing and saying so.
            has_trained = job.latest_epoch.number or job.ended_trials
            if has_trained and (published := await asyncio.to_thread(self._published_by, job)):
                await self.queue.append(job.id, [_succeeded(spec.name, published.schema.version, published)])
                continue
            if job.state == "running":
                with suppress(DiskFull, OSError):  # which must not keep the models from serving
                    await self.queue.append(job.id, [pb.JobEvent(queued=pb.Queued(reason="the server restarted"))])
            self._launch(Unfinished(job.id, spec, JobFiles(self.blobs, job.id)))
        await asyncio.to_thread(delete_leftovers, self.blobs, set(self.unfinished))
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

    async def submit(self, request: pb.TrainRequest, admitted: Admitted) -> str | Earlier:
        """The new job's id, unless another call with its request_id came first."""
        # Shielded: a job that is in the queue must also be running, even if its caller has left.
        return await asyncio.shield(self._submit(request, admitted))

    async def watch(self, job_id: str, after: int) -> AsyncIterator[pb.JobEvent]:
        """A cursor on the stored events, so a slow watcher holds nothing up."""
        while True:
            job = self.unfinished.get(job_id)
            changed = job.changed if job else None
            if job and job.latest and job.latest[0].sequence <= after + 1:
                events = job.latest[after + 1 - job.latest[0].sequence :]
            else:
                events = await self.queue.events(job_id, after, EVENTS_PER_READ)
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
        return await self.queue.job(job_id)

    async def _submit(self, request: pb.TrainRequest, admitted: Admitted) -> str | Earlier:
        async with self._admitting:
            if earlier := await self.check_room(request):
                return earlier
            await self.check_schema(spec := admitted.spec)
            files = JobFiles(self.blobs, job_id := secrets.token_hex(ID_BYTES))
            try:
                if admitted.parent:  # a copy, because the version may be deleted while the job waits
                    await asyncio.to_thread(files.put_parent, admitted.parent)
                summary = pb.Job(id=job_id, name=spec.name, settings=admitted.queued.settings)
                await self.queue.add(summary, spec.to_json(), request.request_id, pb.JobEvent(queued=admitted.queued))
            except Exception:
                await asyncio.to_thread(files.delete_all)
                raise
            log.info("job %s queued for model %s", job_id, spec.name, extra={"job": job_id, "model": spec.name})
            self._launch(Unfinished(job_id, spec, files))
            return job_id

    async def check_room(self, request: pb.TrainRequest) -> Earlier | None:
        """The job that has this request's id, if any; else checks that one more may join."""
        check_name(request.name)
        if len(request.request_id) > LONGEST_REQUEST_ID:
            raise InvalidSetting(f"a request_id has at most {LONGEST_REQUEST_ID} characters")
        if self._stopping.is_set():
            raise Unavailable(SHUTTING_DOWN)
        if request.request_id and (found := await self.queue.requested(request.request_id)):
            (earlier := Earlier(*found)).check_name(request)
            return earlier
        self.settings.check("max_queued_jobs", len(self.unfinished) + 1, "the number of unfinished jobs")
        return None

    async def check_schema(self, spec: JobSpec) -> None:
        """Against the version that will be the newest when this job ends. Publishing checks again."""
        await asyncio.to_thread(self.registry.check_usable, spec.name)
        if not spec.new_schema:
            ahead = [job.spec.schema for job in self.unfinished.values() if job.spec.name == spec.name]
            current = ahead[-1] if ahead else await asyncio.to_thread(newest_schema, self.registry, spec.name)
            check_schema(spec.name, current, spec.schema)

    def _published_by(self, job: pb.Job) -> Model | None:
        return next((model for model in readable_models(self.registry, job.name) if model.origin.job == job.id), None)

    def _launch(self, job: Unfinished) -> None:
        self.unfinished[job.id] = job
        job.training = asyncio.create_task(self._train(job))
        job.life = asyncio.create_task(self._live(job))

    async def _train(self, job: Unfinished) -> Path:
        file, is_waiting = await self._run(job), False
        while not await asyncio.to_thread(self.registry.is_present):
            if not is_waiting:
                await self._record(job, [pb.JobEvent(queued=pb.Queued(reason="the server has lost its models folder"))])
                is_waiting = True
            if self._stopping.is_set():
                raise Interrupted
            await asyncio.sleep(1)
        return file

    async def _run(self, job: Unfinished) -> Path:
        spec, record = job.spec, partial(self._record, job)
        work = await asyncio.to_thread(self._work_of, job)
        if spec.schema.encoder:
            replan = partial(plan_with_encoder, spec, self.datasets, self.settings)
            stage = EncoderStage(spec, work, job.files, self.downloads, replan, self.runner, record, self._stopping)
            choice = await stage.run(await self.queue.events(job.id, 0, -1))
            job.notices = [choice.reason] if choice.is_fallback else []
            config = TrainConfig(**read_settings(choice.settings))
            spec, work = replace(spec, recipe=config), replace(work, config=config)
            if choice.name == NONE:  # which takes another network
                work = replace(work, memory=(await asyncio.to_thread(replan, NONE)).memory)
        if not spec.sweep:
            return await train(work, job.files, self.runner, record, self._stopping)
        plan = partial(plan_trial, spec, self.datasets, self.settings)
        sweep = Sweep(spec.sweep, work, job.files, plan, self.runner, record, self._stopping)
        return await sweep.run(await self.queue.events(job.id, 0, -1))

    def _work_of(self, job: Unfinished) -> Work:
        spec = job.spec
        return Work(
            folder=str(job.files.make_scratch_folder()),
            checkpoint=str(job.files.local_path(CHECKPOINT)),
            parent=spec.parent and str(job.files.local_path(PARENT)),
            dataset=str(self.datasets.local_path(spec.dataset)),
            validation=spec.validation and str(self.datasets.local_path(spec.validation)),
            validation_id=spec.validation,
            config=spec.recipe,
            memory=spec.memory,
            origin=Origin(job=job.id, dataset=spec.dataset, parent=spec.parent),
            checkpoint_seconds=self.settings.checkpoint_seconds,
            encoders=str(self.registry.encoders.folder),
            embeddings=str(job.files.local_path(EMBEDDINGS)),
        )

    async def _live(self, job: Unfinished) -> None:
        try:
            file = await job.training
            ending = await asyncio.to_thread(self._publish, job.spec, file)
            ending.succeeded.notices.extend(job.notices)
        except Interrupted:
            return
        except asyncio.CancelledError:
            if not job.cancelled:
                raise
            ending = pb.JobEvent(cancelled=pb.Cancelled())
        except Exception as error:
            ending = _failed(public(await asyncio.to_thread(self._as_missing, job, error), f"job {job.id}"))
        await self._end(job, ending)

    def _as_missing(self, job: Unfinished, error: Exception) -> Exception:
        """Whichever step failed, a file that is gone is the cause."""
        if expected(error):
            return error
        with suppress(OSError):  # the job must end, even if its files cannot be examined
            for dataset in job.spec.datasets:
                if not self.datasets.touch(dataset):
                    return MissingFile(f"the job's dataset {dataset} was removed from the server: train again")
            if isinstance(error, FileNotFoundError) or not job.files.are_present(bool(job.spec.parent)):
                folder = f"the job's folder jobs/{job.id}"
                return MissingFile(f"{folder} was removed from the server, or emptied: train again")
        return error

    def _publish(self, spec: JobSpec, file: Path) -> pb.JobEvent:
        self.settings.check("max_loaded_mib", file.stat().st_size, "the trained model's size")
        model = model_file.load(file, "the trained model")
        previous = thresholded_model(self.registry, spec.name) if model.schema.decided else None
        if previous and (revised := model.with_rules_of(previous)) is not model:
            model_file.save(model := revised, file, with_encoder=False)
        return _succeeded(spec.name, self.registry.publish(spec.name, file, model.schema, spec.new_schema), model)

    async def _end(self, job: Unfinished, ending: pb.JobEvent) -> None:
        event_type = str(ending.WhichOneof("event"))
        about = {"job": job.id, "model": job.spec.name, "version": ending.succeeded.version}
        while True:
            try:
                await self.queue.append(job.id, [ending])
                break
            except (NotFound, MissingFile):  # its record was lost with a part of the log, or with the data folder
                break
            except Exception as error:  # an ending must not be lost, so wait for the disk
                why = public(error, f"job {job.id}")
                log.warning("job %s cannot be recorded as %s yet: %s", job.id, event_type, why, extra=about)
                if self._stopping.is_set():
                    return
                await asyncio.to_thread(job.files.delete_all)  # which may make room
                await asyncio.sleep(2)
        with suppress(OSError):
            await asyncio.to_thread(job.files.delete_all)
            for dataset in job.spec.datasets:
                await asyncio.to_thread(self.datasets.touch, dataset)
        del self.unfinished[job.id]
        job.wake()
        self.on_ending(event_type)
        log.info(
            "job %s %s%s",
            job.id,
            event_type,
            f": {ending.failed.message}" if event_type == "failed" else "",
            extra=about,
        )

    async def _record(self, job: Unfinished, events: Sequence[pb.JobEvent]) -> None:
        if events and (added := await self.queue.append(job.id, events)):
            job.latest = added
            job.running = not added[-1].HasField("queued")
            job.wake()

    async def _clean_datasets(self) -> None:
        while True:
            needed = {dataset for job in self.unfinished.values() for dataset in job.spec.datasets}
            await asyncio.to_thread(self.datasets.clean, needed, 3600 * self.settings.keep_datasets_hours)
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
    succeeded.neglected.extend(model.statistics.neglected)
    return pb.JobEvent(succeeded=succeeded)
