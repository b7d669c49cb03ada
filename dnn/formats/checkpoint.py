"""A trainer's state as a file."""

from pathlib import Path
from typing import Any

import msgspec

from dnn._system.files import replacing
from dnn.formats.archive import Format, from_header, reading, to_header
from dnn.training.progress import TrainerState
from dnn.training.trainer import Trainer

# With no upgrades: an older one counts as damaged, and its job starts over.
CHECKPOINT = Format("checkpoint", 2)


class CheckpointHeader(msgspec.Struct):
    position: TrainerState
    rngs: list[dict[str, Any]]
    kernels: str


def save(trainer: Trainer, path: Path) -> None:
    rngs, arrays = [dict(rng.bit_generator.state) for rng in trainer.rngs], trainer.state()
    header = CheckpointHeader(trainer.position, rngs, trainer.kernels)
    with replacing(path) as file:
        file.writelines(CHECKPOINT.pieces(to_header(header, arrays), arrays))


def restore(trainer: Trainer, path: Path) -> None:
    """Goes on from a checkpoint of a trainer that was made with the same arguments.

    Other kernels round differently, and would end at weights that neither gives alone. Then it stays at the start.
    """
    stored, arrays = CHECKPOINT.unpack(path, "the checkpoint")
    with reading("the checkpoint"):
        header = from_header(stored, arrays, CheckpointHeader)
        if header.kernels != trainer.kernels:
            return
        for name, live in trainer.state().items():
            live[...] = arrays[name]
        for rng, state in zip(trainer.rngs, header.rngs, strict=True):
            rng.bit_generator.state = state
        trainer.position = header.position
