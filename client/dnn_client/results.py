"""The plain results that clients return, each made from its message."""

from dataclasses import dataclass, field, fields
from datetime import UTC, datetime
from typing import Any

from dnn.errors import DnnError
from dnn.evaluation.results import Threshold
from dnn.options import as_python, spell
from dnn.schema import Schema
from dnn.training.progress import Epoch
from dnn_api.errors import to_template
from dnn_api.models import read_schema
from dnn_api.reports import read_thresholds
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
    positive: str = ""  # of two classes
    thresholds: list[Threshold] = field(default_factory=list)
    neglected: list[str] = field(default_factory=list)  # classes or targets that it hardly ever chooses
    can_have_thresholds: bool = False
    notices: list[str] = field(default_factory=list)  # such as that it had to go without its pretrained encoder

    @property
    def reference(self) -> str:
        return f"{self.name}:{self.version}"

    @classmethod
    def of(cls, message: pb.Succeeded) -> "Published":
        return cls(
            name=message.name,
            version=message.version,
            metrics=dict(sorted(message.metrics.items())),
            kept_epoch=message.kept_epoch,
            trial=message.trial,
            positive=message.positive,
            thresholds=read_thresholds(message.thresholds),
            neglected=list(message.neglected),
            can_have_thresholds=message.can_have_thresholds,
            notices=list(message.notices),
        )


@dataclass(frozen=True)
class Revision:
    """A new version with an older one's weights."""

    name: str
    version: int
    thresholds: list[Threshold]

    @property
    def reference(self) -> str:
        return f"{self.name}:{self.version}"

    @classmethod
    def of(cls, message: pb.SetThresholdResponse | pb.ValidateModelResponse) -> "Revision":
        return cls(message.name, message.version, read_thresholds(message.thresholds))


@dataclass(frozen=True)
class Trial:
    """One of a sweep's runs. Trial 1 has the default settings."""

    number: int
    state: str  # running, finished, stopped, diverged or failed
    settings: dict[str, Any]  # that it varies
    error: float | None  # when finished: the validation error rate or RMSE
    standard_error: float | None
    validation_loss: float | None  # when finished; it ranks the trials
    validation_loss_standard_error: float | None
    epochs: int
    seconds: float
    message: str  # why it did not finish
    score: float | None = None  # of the sweep's metric, if it has one. That then ranks the trials.
    score_standard_error: float | None = None

    @classmethod
    def of(cls, trial: pb.Trial) -> "Trial":
        is_finished = trial.state == "finished"
        return cls(
            number=trial.number,
            state=trial.state,
            settings=read_settings(trial.settings),
            error=trial.error if is_finished else None,
            standard_error=trial.standard_error if is_finished else None,
            validation_loss=trial.validation_loss if is_finished else None,
            validation_loss_standard_error=trial.validation_loss_standard_error if is_finished else None,
            epochs=trial.epochs,
            seconds=trial.seconds,
            message=trial.message,
            score=trial.score if trial.HasField("score") else None,
            score_standard_error=trial.score_standard_error if trial.HasField("score") else None,
        )


@dataclass(frozen=True)
class Event:
    """`type` is queued, progress, encoder, started, epoch, trial, succeeded, failed or cancelled.

    `details` are its message's fields.
    """

    type: str
    job: str
    sequence: int
    time: datetime
    details: dict[str, Any]
    epoch: Epoch | None = None
    published: Published | None = None
    trial: Trial | None = None
    failure: JobFailed | None = None
    ranking: list[int] = field(
        default_factory=list
    )  # when a trial or its sweep ends: the finished ones, the winner first
    reason: str = field(default="", repr=False)  # for the choice of an encoder, before its options are spelled

    @classmethod
    def of(cls, message: pb.JobEvent) -> "Event":
        event_type = str(message.WhichOneof("event"))
        common = (event_type, message.job, message.sequence, message.time.ToDatetime(UTC))
        if event_type == "succeeded":
            published = Published.of(message.succeeded)
            return cls(
                *common,
                vars(published) | {"model": published.reference},
                published=published,
                ranking=message.ranking[:],
            )
        if event_type == "failed":
            failure = _failure(message.failed)
            return cls(*common, {"reason": failure.reason, "message": str(failure)}, failure=failure)
        if event_type == "trial":
            trial = Trial.of(message.trial)
            return cls(*common, vars(trial), trial=trial, ranking=message.ranking[:])
        if event_type == "epoch":
            epoch = _epoch(message.epoch)
            details = {key: value for key, value in vars(epoch).items() if value is not None}
            return cls(*common, {"epoch": details.pop("number"), **details}, epoch)
        if event_type == "progress":
            return cls(*common, {name: getattr(message.progress, name) for name in ("stage", "done", "total")})
        if event_type == "encoder":
            choice = message.encoder
            reason = to_template(choice.reason, choice.metadata)
            details = {"name": choice.name, "reason": spell(reason, as_python), "is_fallback": choice.is_fallback}
            return cls(*common, details, reason=reason)
        details = {item.name: value for item, value in getattr(message, event_type, pb.Cancelled()).ListFields()}
        for key, convert in (("settings", read_settings), ("layers", list), ("notices", list)):
            if key in details:
                details[key] = convert(details[key])
        return cls(*common, details)

    @property
    def is_last(self) -> bool:
        return self.type in ("succeeded", "failed", "cancelled")

    def raise_for_failure(self) -> None:
        if self.failure:
            raise JobFailed(f"job {self.job} failed: {self.failure.template}", self.failure.reason)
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
            id=job.id,
            name=job.name,
            state=job.state,
            created=job.created.ToDatetime(UTC),
            updated=job.updated.ToDatetime(UTC),
            settings=read_settings(job.settings),
            latest_epoch=_epoch(job.latest_epoch) if job.HasField("latest_epoch") else None,
            published=Published.of(job.succeeded) if job.HasField("succeeded") else None,
            message=str(_failure(job.failed)) or job.waiting_because,
            ended_trials=job.ended_trials,
        )


@dataclass(frozen=True, kw_only=True)
class ModelInfo(Schema):
    """One version. A predict token gets the schema alone."""

    aliases: list[str] = field(default_factory=list)
    common_values: dict[str, list[str]] = field(default_factory=dict)
    layers: list[int] = field(default_factory=list)
    parameters: int = 0
    settings: dict[str, Any] = field(default_factory=dict)
    metrics: dict[str, float] = field(default_factory=dict)
    origin: dict[str, Any] = field(default_factory=dict)

    def _repr_html_(self) -> str:
        return self.to_html({"aliases": ", ".join(self.aliases), **self.metrics})

    @classmethod
    def of(cls, model: pb.Model) -> "ModelInfo":
        origin = {item.name: value for item, value in model.origin.ListFields()}
        if origin:
            origin["created"] = model.origin.created.ToDatetime(UTC)
        columns = model.schema.columns
        return cls(
            **vars(read_schema(model)),
            aliases=list(model.aliases),
            common_values={column.name: list(column.common_values) for column in columns if column.common_values},
            layers=list(model.layers),
            parameters=model.parameters,
            settings=read_settings(model.settings),
            metrics=dict(sorted(model.metrics.items())),
            origin=origin,
        )


@dataclass(frozen=True)
class VersionSummary:
    version: int
    aliases: list[str]
    task: str  # empty, as all that follows, if its file cannot be read
    metrics: dict[str, float]
    thresholds: list[float]
    created: datetime | None
    rows: int
    parent: str

    @classmethod
    def of(cls, message: pb.VersionSummary) -> "VersionSummary":
        return cls(
            version=message.version,
            aliases=message.aliases[:],
            task=message.task,
            metrics=dict(sorted(message.metrics.items())),
            thresholds=message.thresholds[:],
            created=message.created.ToDatetime(UTC) if message.HasField("created") else None,
            rows=message.rows,
            parent=message.parent,
        )


@dataclass(frozen=True)
class ModelVersions:
    name: str
    versions: list[int]
    aliases: dict[str, int]
    newest: VersionSummary

    @classmethod
    def of(cls, model: pb.ModelVersions) -> "ModelVersions":
        return cls(model.name, model.versions[:], dict(sorted(model.aliases.items())), VersionSummary.of(model.newest))


@dataclass(frozen=True)
class EncoderInfo:
    name: str
    modality: str  # image or text
    repository: str  # on the Hugging Face Hub
    revision: str
    licence: str
    size: int  # in bytes
    stored: bool

    @classmethod
    def of(cls, message: pb.Encoder) -> "EncoderInfo":
        return cls(**{each.name: getattr(message, each.name) for each in fields(cls)})


def ranked(trials: dict[int, Trial], ranking: list[int]) -> dict[int, Trial]:
    """Those that did not finish come last."""
    return {number: trials[number] for number in ranking if number in trials} | trials


def _failure(failed: pb.Failed) -> JobFailed:
    return JobFailed(to_template(failed.message, failed.metadata), failed.reason)


def _epoch(message: pb.Epoch) -> Epoch:
    scores = {item.name: value for item, value in message.ListFields() if item.has_presence}
    return Epoch(message.number, message.epochs, message.loss, **scores)
