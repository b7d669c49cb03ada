"""What a worker tells the server. Reports travel as JSON lines."""

import traceback

import msgspec

from dnn.training.progress import EncoderChoice, Epoch
from dnn_api.errors import REASONS, expected

LONGEST_LINE = 2**26
PROGRESS_SECONDS = 1  # between two reports of it, each of which is a stored event
STOP = b"stop\n"  # what the server may tell a worker, beside how many CPUs it has


class _Tagged(msgspec.Struct, frozen=True, tag=True):
    pass


class Waiting(_Tagged, frozen=True):
    reason: str


class Progress(_Tagged, frozen=True):
    stage: str
    done: int
    total: int


class Embedded(_Tagged, frozen=True):
    """The end of a work that only embeds."""

    choice: EncoderChoice


class Started(_Tagged, frozen=True):
    layers: list[int]
    members: int
    rows: int
    resumed_after: int
    kernels: str
    baseline_loss: float | None


class Epochs(_Tagged, frozen=True):
    epochs: list[tuple[Epoch, int]]  # each with the number of the one that was then kept


class Checkpointed(_Tagged, frozen=True):
    file: str  # in the work's folder


class Trained(_Tagged, frozen=True):
    file: str


class Failed(_Tagged, frozen=True):
    reason: str
    template: str


class Faulted(_Tagged, frozen=True):
    traceback: str


Report = Waiting | Progress | Embedded | Started | Epochs | Checkpointed | Trained | Failed | Faulted


def failure(error: Exception) -> Failed | Faulted:
    known = expected(error)
    return Failed(REASONS[type(known)], known.template) if known else Faulted(traceback.format_exc())


def to_line(message: object) -> bytes:
    return msgspec.json.encode(message) + b"\n"
