"""From a Train request to a job's spec. What can be refused at once is refused here."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from google.protobuf.json_format import MessageToDict, SerializeToJsonError
from google.protobuf.struct_pb2 import Struct

from dnn._system.lazy import check_extra
from dnn.data.dataset import Dataset
from dnn.data.images import PICTURE_SHAPE, Pictures
from dnn.data.reporting import Collector, Reporter
from dnn.data.sheet import Sheet
from dnn.encoding.pretrained.catalogue import AUTO, ENCODERS, NONE
from dnn.errors import InvalidInput, InvalidSetting, LimitExceeded
from dnn.formats import dataset_file
from dnn.model import Model
from dnn.options import Spelling, option, spell
from dnn.training.continuing import Novelty
from dnn.training.encoders import allows_encoder, choose_encoder
from dnn.training.learners import LEARNERS
from dnn.training.planning import Plan, plan
from dnn.training.schema_inference import Purpose, read_dataset
from dnn.training.screening import screen_upload
from dnn.training.series import choose_forecaster
from dnn_api import data as wire
from dnn_api.errors import as_field
from dnn_api.settings import read_settings, write_settings
from dnn_api.v1 import dnn_pb2 as pb
from dnn_server.jobs.retries import request_digest
from dnn_server.jobs.spec import JobSpec, SweepSpec
from dnn_server.jobs.sweeps.space import Space, default_space, parse_space
from dnn_server.settings import MIB, ServerSettings
from dnn_server.storage.datasets import Datasets

DEFAULT_TRIALS = 30
FEWEST_VALIDATION_ROWS = 5


@dataclass(frozen=True)
class Submission:
    request: pb.TrainRequest
    sweep: pb.SweepRequest | None = None
    files: Mapping[str, Path] = field(default_factory=dict)  # of the datasets that it names and that are not yet stored
    notices: Sequence[str] = ()  # from reading those
    spelling: Spelling = as_field  # of the options in further notices


@dataclass(frozen=True)
class Admitted:
    spec: JobSpec
    queued: pb.Queued
    parent: Model | None
    files: Mapping[str, Path]  # to store before the job is


def admit(
    submission: Submission,
    parent: Model | None,
    purpose: Purpose,
    datasets: Datasets,
    limits: ServerSettings,
    spare: Path,
) -> Admitted:
    """It stores nothing, so a dry run refuses just what a job would. Any dataset that it makes goes to `spare`."""

    def load(dataset: str) -> Dataset:
        return dataset_file.load(files.get(dataset) or datasets.use(dataset))

    request, sweep, files = submission.request, submission.sweep, dict(submission.files)
    settings, reporter, dataset = read_settings(request.settings), Collector(), request.dataset_id
    if bool(dataset) == request.HasField("inputs"):
        raise InvalidInput("give either inputs with their targets, or a dataset_id")
    if not dataset:
        data, settings = _read_inline(request, purpose, settings, limits, reporter)
    else:
        _check_uploaded(request, data := load(dataset))
        if not data.is_screened:
            rows = len(data)
            data, settings = screen_upload(
                data, purpose.parent, purpose.replaced, settings, request.reading.kinds, reporter
            )
            dataset = dataset if len(data) == rows else ""
    limits.check_dataset(data)
    validation = request.validation_dataset_id
    if not parent:
        settings = settings | choose_forecaster(data, settings, purpose.replaced, bool(validation)).settings
        against = _against_encoder(parse_space(_plain(sweep.space), settings)) if sweep else {}
        settings = {**settings, "encoder": choose_encoder(data, settings | against, purpose.replaced).encoder}
    plan_for = partial(plan_within, limits, data, validation=load(validation) if validation else None, parent=parent)
    try:
        planned, settings = plan_for(settings)
    except LimitExceeded as error:
        if settings.get("encoder") != AUTO:
            raise
        planned, settings = plan_for({**settings, "encoder": NONE})
        reporter.report(f"there is no pretrained encoder, as one would not fit: {error.template}")
    if not dataset:
        dataset = dataset_file.save(data, spare)
        limits.check("max_dataset_mib", spare.stat().st_size, "the dataset's size")
        files[dataset] = spare
    spec = JobSpec(
        name=request.name,
        recipe=planned.config,
        schema=planned.schema,
        memory=planned.memory,
        sweep=sweep_spec(sweep, settings, planned, len(data), limits) if sweep else None,
        dataset=dataset,
        validation=validation,
        parent=parent.schema.reference if parent else "",
        new_schema=request.new_schema,
        request_digest=request_digest(request, sweep),
        given=settings if planned.schema.encoder else {},
    )
    if parent and planned.config.validation:
        reporter.notices += Novelty.of(data, parent).notices()
    notices = [spell(notice, submission.spelling) for notice in reporter.notices]
    queued = pb.Queued(
        name=spec.name, settings=write_settings(vars(spec.recipe)), notices=[*submission.notices, *notices]
    )
    return Admitted(spec, queued, parent, files)


def _against_encoder(space: Space) -> dict[str, Any]:
    """Values in a search space that rule out a pretrained encoder, as they would if they were given."""
    return {
        name: value
        for name, dimension in space.items()
        for value in (dimension if isinstance(dimension, list) else [dimension["high"]])
        if not allows_encoder({name: value})
    }


def _check_uploaded(request: pb.TrainRequest, data: Dataset) -> None:
    types = request.reading.kinds
    if (
        request.HasField("sample_weight")
        or request.reading != pb.Reading(kinds=types)
        or set(types) - set(data.targets)
    ):
        raise InvalidInput(
            "reading and sample_weight are for inline data: an uploaded dataset is already typed, "
            "and takes only the types of its targets"
        )


def plan_within(
    limits: ServerSettings, data: Dataset, settings: dict[str, Any], validation: Dataset | None, parent: Model | None
) -> tuple[Plan, dict[str, Any]]:
    """With the settings that it takes as given."""
    planned = plan(data, settings, validation, parent)
    room = limits.max_training_mib * MIB if limits.ray else limits.job_memory
    if planned.memory > room and planned.config.fast and "fast" not in settings:  # it may fit without Numba
        planned = plan(data, settings := {**settings, "fast": False}, validation, parent)
    check_limits(planned, limits)
    return planned, settings


def plan_with_encoder(spec: JobSpec, datasets: Datasets, limits: ServerSettings, encoder: str) -> Plan:
    data, validation = _data_of(spec, datasets)
    return plan_within(limits, data, spec.given | {"encoder": encoder}, validation, None)[0]


def _data_of(spec: JobSpec, datasets: Datasets) -> tuple[Dataset, Dataset | None]:
    data, *validation = (dataset_file.load(datasets.local_path(dataset)) for dataset in spec.datasets)
    return data, next(iter(validation), None)


def plan_trial(spec: JobSpec, datasets: Datasets, limits: ServerSettings, varied: dict[str, Any]) -> Plan:
    assert spec.sweep
    data, validation = _data_of(spec, datasets)
    # What settles the validation rows stays as in the first trial, whatever a varied optimizer would prefer.
    shared = {name: getattr(spec.recipe, name) for name in ("members", "folds", "validation", "time", "backtest")}
    settings = spec.sweep.given | varied | {"encoder": spec.recipe.encoder}
    if not varied.keys() & {"activation", "bias", "optimizer"}:  # other layers alone do not end the linear path
        settings.setdefault("linear", spec.recipe.linear)
    planned = plan(data, settings, validation)
    if any(getattr(planned.config, name) != value for name, value in shared.items()):
        planned = plan(data, settings | shared, validation)
    if len({LEARNERS[each.optimizer].SIGMOID_OUTPUTS for each in (planned.config, spec.recipe)}) > 1:
        raise InvalidSetting(
            f"the loss of {planned.config.optimizer} does not compare with that of {spec.recipe.optimizer}"
        )
    check_limits(planned, limits)
    return planned


def check_limits(planned: Plan, settings: ServerSettings) -> None:
    settings.check("max_classes", planned.schema.outputs, "the number of classes")
    settings.check("max_parameters", planned.parameters, "the number of parameters")
    settings.check("max_training_mib", planned.memory, "the memory that training needs")
    if not settings.ray and planned.memory > (room := settings.training_memory):
        raise LimitExceeded(
            f"training needs about {planned.memory // MIB:,} MiB of memory, and the server's machine or container has "
            f"{room // MIB:,} MiB for it: use a smaller network or batch, or give the server more memory"
        )
    encoder = ENCODERS[planned.schema.encoder].memory if planned.schema.encoder else 0
    settings.check("max_loaded_mib", 4 * planned.parameters + encoder, "the memory that serving needs")


def sweep_spec(
    request: pb.SweepRequest, given: dict[str, Any], planned: Plan, rows: int, settings: ServerSettings
) -> SweepSpec:
    check_extra("optuna", "sweep", "on the server, a sweep")
    if request.train.from_model:
        raise InvalidSetting("a sweep cannot continue from a model")
    if request.trials < 0 or not 0 <= request.seconds < math.inf:
        raise InvalidSetting("a sweep's trials and seconds must be finite, and cannot be negative")
    if planned.config.validation * rows < FEWEST_VALIDATION_ROWS and not request.train.validation_dataset_id:
        raise InvalidSetting(
            "a sweep compares validation scores, and this run has too few validation rows: "
            f"set {option('settings.validation')}"
        )
    settings.check("max_trials", request.trials, "the number of trials")
    space = parse_space(_plain(request.space), given) or default_space(
        planned.config, given, bool(planned.schema.columns), rows
    )
    if not space:
        raise InvalidSetting("every setting that a sweep would vary is given: leave some out, or give a search space")
    trials = request.trials or (settings.max_trials if request.seconds else min(DEFAULT_TRIALS, settings.max_trials))
    return SweepSpec(trials=trials, seconds=request.seconds, space=space, given=given)


def _plain(struct: Struct) -> dict[str, Any]:
    try:
        return MessageToDict(struct)
    except (ValueError, SerializeToJsonError):
        raise InvalidSetting("the search space has a number that is not finite") from None


def _read_inline(
    request: pb.TrainRequest, purpose: Purpose, settings: dict[str, Any], limits: ServerSettings, reporter: Reporter
) -> tuple[Dataset, dict[str, Any]]:
    y, weights = wire.read_truth(request)
    inputs, schema = wire.read(request.inputs), purpose.parent
    if isinstance(inputs, Pictures):  # an encoder's own size is bounded, and such pictures are spooled to disk
        limits.check_pictures(
            len(inputs), schema.features if schema else 3 * math.prod(settings.get("image", PICTURE_SHAPE))
        )
    else:  # before each column's type is guessed
        width = len(inputs.columns) if isinstance(inputs, Sheet) else math.prod(inputs.shape[1:])
        limits.check("max_columns", width - len(request.target_columns), "the number of columns")
    options = request.reading
    limits.check("max_columns", len(options.kinds) + len(options.ignore), "the number of columns in reading")
    reading = replace(
        wire.read_options(options), kinds=options.kinds, ignore=options.ignore, max_megapixels=limits.max_megapixels
    )
    return read_dataset(inputs, y, list(request.target_columns), purpose, settings, reading, reporter, weights)
