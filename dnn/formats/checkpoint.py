"""A trainer's state as a file."""

from pathlib import Path
from typing import Any

import msgspec

from dnn._system.files import write_atomically
from dnn.formats.archive import Format, from_header, reading, to_header
from dnn.training.progress import Position
from dnn.training.trainer import Trainer

# With no upgrades: an older one counts as damaged, and its job starts over.
CHECKPOINT = Format("checkpoint", 2)


class CheckpointHeader(msgspec.Struct):
    position: Position
    rng: dict[str, Any]


def save(trainer: Trainer, path: Path) -> None:
    header, arrays = CheckpointHeader(trainer.position, dict(trainer.rng.bit_generator.state)), trainer.state()
    write_atomically(path, CHECKPOINT.pack(to_header(header, arrays), arrays))


def restore(trainer: Trainer, path: Path) -> None:
    """Goes on from a checkpoint of a trainer that was made with the same arguments."""
    stored, arrays = CHECKPOINT.unpack(path, "the checkpoint")
    with reading("the checkpoint"):
        header = from_header(stored, arrays, CheckpointHeader)
        for name, live in trainer.state().items():
            live[...] = arrays[name]
        trainer.rng.bit_generator.state = header.rng
        trainer.position = header.position
