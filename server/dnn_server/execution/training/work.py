"""The training function that a worker runs. It knows files and reports, and nothing of the server."""

import os
import secrets
import time
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dnn._system.thread_pool import ThreadPool
from dnn.config import TrainConfig
from dnn.data.dataset import Dataset
from dnn.encoding.pretrained.catalogue import ENCODERS
from dnn.encoding.pretrained.encoder import PretrainedEncoder
from dnn.encoding.pretrained.store import EncoderStore, ReadFile
from dnn.errors import DamagedFile, NewerFormat
from dnn.formats import checkpoint, dataset_file, embeddings_file, model_file
from dnn.model import Origin
from dnn.schema import Schema
from dnn.training.embedding import EmbeddingStage
from dnn.training.progress import EncoderChoice, Epoch
from dnn.training.trainer import Trainer
from dnn.training.trainers import trainer_for
from dnn_server.execution.training.reports import (
    PROGRESS_SECONDS,
    Checkpointed,
    Embedded,
    Epochs,
    Progress,
    Report,
    Started,
    Trained,
    failure,
)

REPORT_SECONDS = 0.05  # epochs that end closer together than this share one report, and one disk sync
CHECKPOINT_SHARE = 0.01  # of the time, at most


@dataclass(frozen=True)
class EmbeddingWork:
    schema: Schema  # with the encoder
    settings: dict[str, Any]  # the user's


@dataclass(frozen=True, kw_only=True)
class Work:
    """Its paths are on the machine that it runs on."""

    folder: str  # for the files that it writes
    checkpoint: str  # which need not exist yet
    parent: str  # the model to continue from, or ""
    dataset: str
    validation: str  # "" for none
    validation_id: str
    config: TrainConfig
    memory: int  # bytes, by the plan's estimate
    origin: Origin
    checkpoint_seconds: float
    encoders: str  # the folder of an EncoderStore
    embeddings: str  # which need not exist yet
    # If set, the work is to embed the rows and settle the encoder, and not to train.
    embedding: EmbeddingWork | None = None


@dataclass
class Orders:
    """What may change while a worker trains."""

    cpus: int
    should_stop: bool = False


def perform(work: Work, orders: Orders, read_encoder: ReadFile | None = None) -> Iterator[Report]:
    """Goes on from the checkpoint, if there is one. Ends with a result, an error, or a checkpoint to stop at.

    `read_encoder` stands in for `work.encoders`, on a machine that lacks that folder.
    """
    read = read_encoder or EncoderStore(Path(work.encoders)).read
    try:
        with ExitStack() as stack:
            yield from (_embed if work.embedding else _train)(work, _Datasets(work, stack), orders, read)
    except Exception as error:
        yield failure(error)


def _embed(work: Work, datasets: "_Datasets", orders: Orders, read: ReadFile) -> Iterator[Report]:
    """Its checkpoint is the embeddings so far."""
    assert work.embedding
    datasets.check()
    schema, cache = work.embedding.schema, embeddings_file.load(Path(work.embeddings))
    encoder, thread_pool = PretrainedEncoder(ENCODERS[schema.encoder], read), ThreadPool(work.config.threads)
    stage = EmbeddingStage(*_load_data(work), work.embedding.settings, schema, encoder, cache, thread_pool)
    saved, report_at, checkpoint_at = len(cache), 0.0, time.monotonic() + work.checkpoint_seconds
    for step in stage.run(work.config.encoder):
        thread_pool.size, now, stopping = orders.cpus, time.monotonic(), orders.should_stop
        if isinstance(step, EncoderChoice):
            datasets.check()
            yield Embedded(step)
            return
        is_whole = step.done == step.total
        if len(cache) > saved and (stopping or is_whole or now >= checkpoint_at):
            embeddings_file.save(cache, Path(work.folder) / (name := secrets.token_hex(8)))
            yield Checkpointed(name)
            saved, checkpoint_at = len(cache), _next_checkpoint(work, now)
        if stopping:
            return
        if now >= report_at:
            yield Progress(*step)
            report_at = now + PROGRESS_SECONDS


def _next_checkpoint(work: Work, last_began: float) -> float:
    return last_began + max(work.checkpoint_seconds, (time.monotonic() - last_began) / CHECKPOINT_SHARE)


def _train(work: Work, datasets: "_Datasets", orders: Orders, read: ReadFile) -> Iterator[Report]:
    folder = Path(work.folder)
    datasets.check()
    trainer = _resume(work, read)
    config = trainer.config
    layers = list(trainer.learners[0].network.sizes)
    rows, done = trainer.batches.rows, trainer.position.epoch
    yield Started(layers, config.members, rows, done, trainer.kernels, trainer.baseline_loss())

    epochs: list[tuple[Epoch, int]] = []
    report_at, checkpoint_at = 0.0, time.monotonic() + work.checkpoint_seconds
    try:
        trainer.thread_pool.size = orders.cpus
        for epoch in trainer.advance():
            trainer.thread_pool.size = orders.cpus
            if epoch:
                epochs.append((epoch, trainer.position.kept["number"]))
            now, stopping = time.monotonic(), orders.should_stop
            saving = stopping or now >= checkpoint_at
            if epochs and (saving or now >= report_at):
                yield Epochs(epochs)
                epochs, report_at = [], now + REPORT_SECONDS
            if saving:
                datasets.check_if_touched()
                # The server puts it in place, once the events that it covers are on the disk.
                checkpoint.save(trainer, folder / (name := secrets.token_hex(8)))
                yield Checkpointed(name)
                if stopping:
                    return
                checkpoint_at = _next_checkpoint(work, now)
    except Exception:
        yield Epochs(epochs)  # they show how the run went wrong
        datasets.check()
        raise
    yield Epochs(epochs)
    datasets.check()
    model_file.save(trainer.model(work.origin), folder / (name := secrets.token_hex(8)), with_encoder=False)
    yield Trained(name)


class _Datasets:
    """They are mapped, so damage that comes during training is learned too."""

    def __init__(self, work: Work, stack: ExitStack) -> None:
        # Held open, because an upload may replace a damaged file with a sound one.
        paths = {work.origin.dataset: work.dataset, work.validation_id: work.validation}
        self.files = {}
        for dataset, path in paths.items():
            if path:
                self.files[dataset] = stack.enter_context(Path(path).open("rb"))  # noqa: SIM115
        self._checked: list[int] = []

    def check(self) -> None:
        self._checked = self._changes()
        for dataset, file in self.files.items():
            if dataset_file.id_of(file) != dataset:
                raise DamagedFile(f"the dataset {dataset} was damaged on the server's disk: upload it and train again")

    def check_if_touched(self) -> None:
        if self._changes() != self._checked:
            self.check()

    def _changes(self) -> list[int]:
        return [os.fstat(file.fileno()).st_ctime_ns for file in self.files.values()]


def _load_data(work: Work) -> tuple[Dataset, Dataset | None]:
    return dataset_file.load(Path(work.dataset)), dataset_file.load(Path(work.validation)) if work.validation else None


def _resume(work: Work, read: ReadFile) -> Trainer:
    (data, validation), spec = _load_data(work), ENCODERS.get(work.config.encoder)
    trainer = trainer_for(
        data,
        work.config,
        validation,
        model_file.load_with(work.parent, "the model to continue from", read) if work.parent else None,
        PretrainedEncoder(spec, read) if spec else None,
        embeddings_file.load(Path(work.embeddings)) if spec else None,
    )
    # Without a usable checkpoint, starting over ends at the same weights.
    with suppress(FileNotFoundError, DamagedFile, NewerFormat):
        checkpoint.restore(trainer, Path(work.checkpoint))
    return trainer
