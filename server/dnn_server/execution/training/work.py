"""The training function that a worker runs. It knows files and reports, and nothing of the server."""

import os
import secrets
import time
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

from dnn.config import TrainConfig
from dnn.errors import DamagedFile, NewerFormat
from dnn.formats import checkpoint, dataset_file, model_file
from dnn.model import Origin
from dnn.training.progress import Epoch
from dnn.training.trainer import Trainer
from dnn_server.execution.training.reports import Checkpointed, Epochs, Report, Started, Trained, failure

REPORT_SECONDS = 0.05  # epochs that end closer together than this share one report, and one disk sync
CHECKPOINT_SHARE = 0.01  # of the time, at most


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


@dataclass
class Orders:
    """What may change while a worker trains."""

    cpus: int
    should_stop: bool = False


def perform(work: Work, orders: Orders) -> Iterator[Report]:
    """Trains from the checkpoint, if there is one. Ends with a model, an error, or a checkpoint to stop at."""
    try:
        with ExitStack() as stack:
            yield from _train(work, _Datasets(work, stack), orders)
    except Exception as error:
        yield failure(error)


def _train(work: Work, datasets: "_Datasets", orders: Orders) -> Iterator[Report]:
    folder = Path(work.folder)
    datasets.check()
    trainer = _resume(work)
    config = trainer.config
    layers = [trainer.encoder.width, *config.hidden, trainer.target.width]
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
                checkpoint_at = now + max(work.checkpoint_seconds, (time.monotonic() - now) / CHECKPOINT_SHARE)
    except Exception:
        yield Epochs(epochs)  # they show how the run went wrong
        datasets.check()
        raise
    yield Epochs(epochs)
    datasets.check()
    trainer.model(work.origin).save(folder / (name := secrets.token_hex(8)))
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


def _resume(work: Work) -> Trainer:
    trainer = Trainer(
        dataset_file.load(Path(work.dataset)),
        work.config,
        dataset_file.load(Path(work.validation)) if work.validation else None,
        model_file.load(work.parent, "the model to continue from") if work.parent else None,
    )
    # Without a usable checkpoint, starting over ends at the same weights.
    with suppress(FileNotFoundError, DamagedFile, NewerFormat):
        checkpoint.restore(trainer, Path(work.checkpoint))
    return trainer
