"""The training function that a worker runs. It knows files and reports, and nothing of the server."""

import secrets
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dnn import model_file
from dnn.dataset import Dataset
from dnn.errors import DamagedFile, NewerFormat
from dnn.model import Origin
from dnn.recipe import Recipe, parse_settings
from dnn.training import Trainer
from dnn_api.errors import REASONS, expected

CHECKPOINT = "checkpoint.safetensors"
PARENT = "parent.safetensors"
REPORT_SECONDS = 0.05  # epochs that end closer together than this share one report, and one disk sync
CHECKPOINT_SHARE = 0.01  # of the time, at most

# (kind, content). "started" and "epochs" carry figures. "checkpoint" and "model" name a file in the
# folder. "error" has a reason and a message, "fault" a traceback, and a runner's own "waiting" a reason.
Report = tuple[str, Any]


@dataclass(frozen=True)
class Work:
    folder: str  # may hold CHECKPOINT and PARENT
    dataset: str
    validation: str  # "" for none
    recipe: dict[str, Any]
    origin: dict[str, Any]
    checkpoint_seconds: float


def perform(work: Work, should_stop: Callable[[], bool]) -> Iterator[Report]:
    """Trains from the checkpoint, if there is one. Ends with a model, an error, or a checkpoint to stop at."""
    try:
        yield from _train(work, should_stop)
    except Exception as error:
        yield failure(error)


def failure(error: Exception) -> Report:
    known = expected(error)
    return ("error", (REASONS[type(known)], str(known))) if known else ("fault", traceback.format_exc())


def _train(work: Work, should_stop: Callable[[], bool]) -> Iterator[Report]:
    folder = Path(work.folder)
    trainer = _resume(work, folder)
    recipe = trainer.recipe
    layers = [trainer.encoder.width, *recipe.hidden, trainer.target.width]
    yield (
        "started",
        {
            "layers": layers,
            "members": recipe.members,
            "rows": trainer.feed.rows,
            "resumed_after": trainer.position.epoch,
        },
    )

    epochs: list[dict[str, Any]] = []
    report_at, checkpoint_at = 0.0, time.monotonic() + work.checkpoint_seconds
    try:
        for epoch in trainer.advance():
            if epoch:
                epochs.append(vars(epoch))
            now, stopping = time.monotonic(), should_stop()
            saving = stopping or now >= checkpoint_at
            if epochs and (saving or now >= report_at):
                yield "epochs", epochs
                epochs, report_at = [], now + REPORT_SECONDS
            if saving:
                # The server puts it in place, once the events that it covers are on the disk.
                trainer.save(folder / (name := secrets.token_hex(8)))
                yield "checkpoint", name
                if stopping:
                    return
                checkpoint_at = now + max(work.checkpoint_seconds, (time.monotonic() - now) / CHECKPOINT_SHARE)
    except Exception:
        yield "epochs", epochs  # they show how the run went wrong
        raise
    yield "epochs", epochs
    trainer.model(Origin(**work.origin)).save(folder / (name := secrets.token_hex(8)))
    yield "model", name


def _resume(work: Work, folder: Path) -> Trainer:
    trainer = Trainer(
        Dataset.open(Path(work.dataset)),
        Recipe(**parse_settings(work.recipe)),
        Dataset.open(Path(work.validation)) if work.validation else None,
        model_file.load(folder / PARENT, "the model to continue from") if work.origin["parent"] else None,
    )
    # Without a usable checkpoint, starting over ends at the same weights.
    with suppress(FileNotFoundError, DamagedFile, NewerFormat):
        trainer.restore(folder / CHECKPOINT)
    return trainer
