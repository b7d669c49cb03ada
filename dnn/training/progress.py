"""Where a run stands."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple


class Progress(NamedTuple):
    """Of a step before the epochs."""

    stage: str
    done: int
    total: int


class EncoderChoice(NamedTuple):
    encoder: str  # a name, "auto" or "none"
    reason: str = ""  # it may mention options


@dataclass(frozen=True)
class Epoch:
    number: int  # from 1
    epochs: int  # planned; under the adaptive schedule the limit, until the validation loss has set the end
    loss: float  # the mean over the training rows, as they were trained on
    validation_loss: float | None = None
    validation_accuracy: float | None = None
    validation_rmse: float | None = None  # in the target's units
    validation_standard_error: float | None = None  # of the accuracy or the RMSE


@dataclass
class TrainerState:
    """How far a run has come: everything in a checkpoint that is not an array."""

    epoch: int = 0  # finished
    row: int = 0  # in each network's shuffled order
    loss_sum: float = 0.0
    best_epoch: int = 0
    best_loss: float | None = None  # of the validation rows
    gain_epoch: int = 0  # the last that was better by a margin
    gain_loss: float | None = None
    sharpness: float = 1.0  # the kept epoch's inverse temperature, under the key that checkpoints store
    kept: dict[str, Any] = field(default_factory=dict)  # the Epoch whose weights the model will have
