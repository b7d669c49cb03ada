"""From a Train request to a job's spec. What can be refused at once is refused here."""

import math
from dataclasses import asdict
from typing import Any

import numpy as np
from google.protobuf.json_format import MessageToDict, SerializeToJsonError
from google.protobuf.struct_pb2 import Struct

from dnn.dataset import Dataset, as_targets
from dnn.errors import InvalidInput, InvalidSetting, listed, quoted
from dnn.lazy import check_extra
from dnn.planning import Plan, plan
from dnn.table import find_column
from dnn_api import data as wire
from dnn_api.settings import read_settings
from dnn_api.v1 import dnn_pb2 as pb
from dnn_server.datasets import Datasets
from dnn_server.jobs.spec import JobSpec, SweepSpec
from dnn_server.loaded import Loaded
from dnn_server.settings import ServerSettings
from dnn_server.sweeps.space import default_space, parse_space

DEFAULT_TRIALS = 30
FEWEST_VALIDATION_ROWS = 5


def admit(
    request: pb.TrainRequest, sweep: pb.SweepRequest | None, parent: Loaded | None, datasets: Datasets
) -> JobSpec:
    settings = read_settings(request.settings)
    if bool(request.dataset_id) == request.HasField("inputs"):
        raise InvalidInput("give either inputs with their targets, or a dataset_id")
    data = Dataset.open(datasets.use(request.dataset_id)) if request.dataset_id else _inline(request)
    datasets.check_columns(data)
    validation = Dataset.open(datasets.use(request.validation_dataset_id)) if request.validation_dataset_id else None
    planned = plan(data, settings, validation, parent.model if parent else None)
    check_limits(planned, datasets.settings)
    return JobSpec(
        request.name,
        asdict(planned.recipe),
        planned.signature,
        request.dataset_id or datasets.add(data),
        request.validation_dataset_id,
        f"{parent.name}:{parent.version}" if parent else "",
        request.new_schema,
        _sweep(sweep, settings, planned, len(data), datasets.settings) if sweep else None,
    )


def plan_trial(spec: JobSpec, datasets: Datasets, varied: dict[str, Any]) -> Plan:
    assert spec.sweep
    validation = Dataset.open(datasets.path(spec.validation)) if spec.validation else None
    # What settles the validation rows stays as in the first trial, whatever a varied optimizer would prefer.
    shared = {name: spec.recipe[name] for name in ("members", "validation")}
    planned = plan(Dataset.open(datasets.path(spec.dataset)), spec.sweep.given | shared | varied, validation)
    check_limits(planned, datasets.settings)
    return planned


def check_limits(planned: Plan, settings: ServerSettings) -> None:
    settings.check("max_classes", planned.outputs, "the number of classes")
    settings.check("max_parameters", planned.parameters, "the number of parameters")
    settings.check("max_training_mib", planned.memory, "the memory that training needs")
    settings.check("max_loaded_mib", 4 * planned.parameters, "the memory that serving needs")


def _sweep(
    request: pb.SweepRequest, given: dict[str, Any], planned: Plan, rows: int, settings: ServerSettings
) -> SweepSpec:
    check_extra("optuna", "sweep", "on the server, a sweep")
    if request.train.from_model:
        raise InvalidSetting("a sweep cannot continue from a model")
    if request.trials < 0 or not 0 <= request.seconds < math.inf:
        raise InvalidSetting("a sweep's trials and seconds must be finite, and cannot be negative")
    if planned.recipe.validation * rows < FEWEST_VALIDATION_ROWS and not request.train.validation_dataset_id:
        raise InvalidSetting(
            "a sweep compares validation scores, and this run has too few validation rows: set --validation"
        )
    settings.check("max_trials", request.trials, "the number of trials")
    space = parse_space(_plain(request.space), given) or default_space(
        planned.recipe, given, bool(planned.signature.columns), rows
    )
    if not space:
        raise InvalidSetting("every setting that a sweep would vary is given: leave some out, or give a search space")
    trials = request.trials or (settings.max_trials if request.seconds else min(DEFAULT_TRIALS, settings.max_trials))
    return SweepSpec(trials, request.seconds, space, given)


def _plain(struct: Struct) -> dict[str, Any]:
    try:
        return MessageToDict(struct)
    except (ValueError, SerializeToJsonError):
        raise InvalidSetting("the search space has a number that is not finite") from None


def _inline(request: pb.TrainRequest) -> Dataset:
    inputs = wire.read(request.inputs, "inputs")
    if isinstance(inputs, np.ndarray) and request.inputs.values:
        inputs = inputs.reshape(-1, 1)
    if not request.target_columns:
        return Dataset(inputs, as_targets(wire.read_targets(request.targets)))
    if isinstance(inputs, np.ndarray) or request.HasField("targets"):
        raise InvalidInput("target_columns goes with records or columns as inputs, and without targets")
    rest, targets = dict(inputs), {}
    for wanted in request.target_columns:
        if (name := find_column(rest, wanted)) is None:
            raise InvalidInput(f"there is no column {quoted(wanted)} among {listed(rest)}")
        targets[name] = rest.pop(name)
    return Dataset(rest, targets)
