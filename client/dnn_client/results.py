"""The plain results that clients return, each made from its message."""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

import numpy as np

from dnn.errors import DnnError
from dnn.model import Prediction
from dnn.notices import Notices
from dnn.progress import Epoch
from dnn.schema.targets import typed_labels
from dnn_api.data import read_tensor
from dnn_api.settings import read_settings
from dnn_api.v1 import dnn_pb2 as pb


class JobFailed(DnnError):
    """The job ended without a model. `reason` is a code such as "DIVERGED"."""

    def __init__(self, message: str, reason: str = "") -> None:
        super().__init__(message)
        self.reason = reason


class JobCancelled(DnnError):
    """Someone cancelled the job."""


@dataclass(frozen=True)
class Published:
    """What a job that succeeded has made."""

    name: str
    version: int
    metrics: dict[str, float]  # of the epoch whose weights were kept
    kept_epoch: int
    trial: int  # a sweep's winner; 0 for other jobs

    @property
    def reference(self) -> str:
        return f"{self.name}:{self.version}"

    @classmethod
    def of(cls, message: pb.Succeeded) -> "Published":
        return cls(
            message.name, message.version, dict(sorted(message.metrics.items())), message.kept_epoch, message.trial
        )


@dataclass(frozen=True)
class Trial:
    """One of a sweep's runs. Trial 1 has the default settings."""

    number: int
    state: str  # running, finished, stopped, diverged or failed
    settings: dict[str, Any]  # that it varies
    error: float | None  # when finished: the validation error rate or RMSE
    standard_error: float | None
    epochs: int
    seconds: float
    message: str  # why it did not finish

    @classmethod
    def of(cls, trial: pb.Trial) -> "Trial":
        error, margin = (trial.error, trial.standard_error) if trial.state == "finished" else (None, None)
        return cls(
            trial.number,
            trial.state,
            read_settings(trial.settings),
            error,
            margin,
            trial.epochs,
            trial.seconds,
            trial.message,
        )


@dataclass(frozen=True)
class Event:
    """`type` is queued, started, epoch, trial, succeeded, failed or cancelled. `details` are its message's fields."""

    type: str
    job: str
    sequence: int
    time: datetime
    details: dict[str, Any]
    epoch: Epoch | None = None
    published: Published | None = None
    trial: Trial | None = None

    @classmethod
    def of(cls, message: pb.JobEvent) -> "Event":
        kind = str(message.WhichOneof("event"))
        common = (kind, message.job, message.sequence, message.time.ToDatetime(UTC))
        if kind == "succeeded":
            published = Published.of(message.succeeded)
            return cls(*common, vars(published) | {"model": published.reference}, published=published)
        if kind == "trial":
            trial = Trial.of(message.trial)
            return cls(*common, vars(trial), trial=trial)
        if kind == "epoch":
            epoch = _epoch(message.epoch)
            details = {key: value for key, value in vars(epoch).items() if value is not None}
            return cls(*common, {"epoch": details.pop("number"), **details}, epoch)
        details = {item.name: value for item, value in getattr(message, kind, pb.Cancelled()).ListFields()}
        for key, convert in (("settings", read_settings), ("layers", list)):
            if key in details:
                details[key] = convert(details[key])
        return cls(*common, details)

    @property
    def is_last(self) -> bool:
        return self.type in ("succeeded", "failed", "cancelled")

    def raise_for_failure(self) -> None:
        if self.type == "failed":
            raise JobFailed(f"job {self.job} failed: {self.details['message']}", self.details["reason"])
        if self.type == "cancelled":
            raise JobCancelled(f"job {self.job} was cancelled")

    def outcome(self) -> Published:
        """Of a job's last event."""
        self.raise_for_failure()
        assert self.published
        return self.published


@dataclass(frozen=True)
class JobInfo:
    id: str
    name: str
    state: str  # queued, running, succeeded, failed or cancelled
    created: datetime
    updated: datetime
    settings: dict[str, Any]
    latest_epoch: Epoch | None
    published: Published | None
    message: str  # why it failed, or why it waits
    ended_trials: int  # of a sweep

    @classmethod
    def of(cls, job: pb.Job) -> "JobInfo":
        return cls(
            job.id,
            job.name,
            job.state,
            job.created.ToDatetime(UTC),
            job.updated.ToDatetime(UTC),
            read_settings(job.settings),
            _epoch(job.latest_epoch) if job.HasField("latest_epoch") else None,
            Published.of(job.succeeded) if job.HasField("succeeded") else None,
            job.failed.message or job.waiting_because,
            job.ended_trials,
        )


@dataclass(frozen=True)
class ImageInfo:
    shape: tuple[int, int]  # height, width
    white: float = 255
    ink_box: float = 0  # the share of the frame that ink is fitted into; 0 if pictures are only resized
    dark_ink: bool = False  # on white, and not light on black


@dataclass(frozen=True)
class ModelInfo:
    """One version. With a predict token, everything from `aliases` on is empty."""

    name: str
    version: int
    task: str
    features: int
    columns: dict[str, str]  # name -> kind; empty unless the model takes a table
    image: ImageInfo | None
    targets: list[str]
    classes: list[str]
    layout: list[str] = field(repr=False)
    missing: list[str]
    aliases: list[str] = field(default_factory=list)
    common_values: dict[str, list[str]] = field(default_factory=dict)
    layers: list[int] = field(default_factory=list)
    parameters: int = 0
    settings: dict[str, Any] = field(default_factory=dict)
    metrics: dict[str, float] = field(default_factory=dict)
    origin: dict[str, Any] = field(default_factory=dict)

    @property
    def reference(self) -> str:
        return f"{self.name}:{self.version}"

    @property
    def title(self) -> str:
        return f"model {self.reference}" if self.version else "the model"

    @classmethod
    def of(cls, model: pb.Model) -> "ModelInfo":
        schema, image = model.schema, model.schema.image
        origin = {item.name: value for item, value in model.origin.ListFields()}
        if origin:
            origin["created"] = model.origin.created.ToDatetime(UTC)
        return cls(
            model.name,
            model.version,
            schema.task,
            schema.features,
            {column.name: column.kind for column in schema.columns},
            ImageInfo((image.height, image.width), image.white, image.ink_box, image.dark_ink)
            if schema.HasField("image")
            else None,
            list(schema.targets),
            list(schema.classes),
            list(schema.layout),
            list(schema.missing),
            list(model.aliases),
            {column.name: list(column.common_values) for column in schema.columns if column.common_values},
            list(model.layers),
            model.parameters,
            read_settings(model.settings),
            dict(sorted(model.metrics.items())),
            origin,
        )


@dataclass(frozen=True)
class ModelVersions:
    name: str
    versions: list[int]
    aliases: dict[str, int]


def to_prediction(response: pb.PredictResponse) -> Prediction:
    return Prediction.of(
        response.task,
        list(response.targets),
        typed_labels(response.classes, response.label_type or "text"),
        read_tensor((response.probabilities if response.classes else response.values).tensor).copy(),
        notices=list(response.notices),
        unseen=dict(response.unseen),
        model=response.name,
        version=response.version,
    )


def join_predictions(parts: list[Prediction]) -> Prediction:
    first, notices = parts[0], Notices()
    if len(parts) == 1:
        return first
    for part in parts:
        notices.add(part.notices, part.unseen)
    return Prediction.of(
        first.task,
        first.targets,
        np.asarray(first.classes),
        np.concatenate([part.outputs for part in parts]),
        notices=notices.texts(),
        unseen=dict(notices.unseen),
        model=first.model,
        version=first.version,
    )


def _epoch(message: pb.Epoch) -> Epoch:
    scores = {item.name: value for item, value in message.ListFields() if item.has_presence}
    return Epoch(message.number, message.epochs, message.loss, **scores)
