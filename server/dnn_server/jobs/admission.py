"""From a Train request to a job's spec. What can be refused at once is refused here."""

from dataclasses import asdict

import numpy as np

from dnn.dataset import Dataset, as_targets
from dnn.errors import InvalidInput, listed, quoted
from dnn.planning import Plan, plan
from dnn.table import find_column
from dnn_api import data as wire
from dnn_api.settings import read_settings
from dnn_api.v1 import dnn_pb2 as pb
from dnn_server.datasets import Datasets
from dnn_server.jobs.spec import JobSpec
from dnn_server.loaded import Loaded
from dnn_server.settings import ServerSettings


def admit(request: pb.TrainRequest, parent: Loaded | None, datasets: Datasets) -> JobSpec:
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
    )


def check_limits(planned: Plan, settings: ServerSettings) -> None:
    settings.check("max_classes", planned.outputs, "the number of classes")
    settings.check("max_parameters", planned.parameters, "the number of parameters")
    settings.check("max_training_mib", planned.memory, "the memory that training needs")
    settings.check("max_loaded_mib", 4 * planned.parameters, "the memory that serving needs")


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
