"""From data and a user's settings to a schema and a complete, checked config, before anything large is allocated."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from importlib.util import find_spec
from typing import Any

import numpy as np

from dnn._system.kernels import NUMBA, NUMBA_BYTES
from dnn._system.parallel import MOST_THREADS
from dnn._system.resources import usable_cpus
from dnn._system.spool import MEMORY_BYTES
from dnn.config import TrainConfig, parse_settings
from dnn.data.dataset import Dataset
from dnn.data.images import PICTURE_SHAPE, SIXTEEN_BITS, ImageInfo
from dnn.data.reading import Reading
from dnn.encoding.batches import CACHE_BYTES, FETCHED_VALUES
from dnn.encoding.codec import Extent
from dnn.encoding.embeddings import embedded_names
from dnn.encoding.encoder import extent_of
from dnn.encoding.images import describe_images
from dnn.encoding.objectives import POISSON, QUANTILE, SQUARED, TWEEDIE
from dnn.encoding.pretrained.catalogue import AUTO, NONE
from dnn.encoding.pretrained.encoder import WORKING_BYTES
from dnn.encoding.targets import TASKS, class_indices, find_class, rarer_class
from dnn.errors import InvalidInput, InvalidSetting, counted, listed
from dnn.forecasting.features import OF_COVARIATE, feature_count
from dnn.matching import Matcher
from dnn.model import Model
from dnn.nn.network import parameter_count
from dnn.nn.sparse import PIECE_ROWS
from dnn.options import option
from dnn.schema import REGRESSION, Schema
from dnn.training import defaults
from dnn.training.encoders import at_size, choose_encoder, spec_for
from dnn.training.learners import LEARNERS, is_gradient_descent
from dnn.training.losses import negative_targets
from dnn.training.ordering import distinct_groups, later_rows, named_columns
from dnn.training.series import TimeSeries, choose_forecaster
from dnn.training.splits import backtest_model_count, fold_count
from dnn.training.tasks import implied_task, infer_task

PROCESS_BYTES = 40 * 2**20  # Python and NumPy
PANEL_FLOATS = 32  # for each cell of a time series: itself, imputed, and its running sums
BYTES_PER_KEY = 300  # of an embedding in the cache
# What a continued model cannot change.
INHERITED = (
    "preset",
    "task",
    "image",
    "prepare",
    "encoder",
    "hidden",
    "activation",
    "bias",
    "members",
    "bins",
    "loss",
    "quantile",
)


@dataclass(frozen=True, kw_only=True)
class Plan:
    config: TrainConfig
    schema: Schema
    parameters: int  # at most, over all members
    memory: int  # bytes that a process needs to train it, roughly, beside the data itself


def plan(
    data: Dataset, settings: Mapping[str, Any], validation: Dataset | None = None, parent: Model | None = None
) -> Plan:
    given = parse_settings(settings)
    data.check()
    data.weights(given.get("weight", ""))  # which raises now what would fail the job later
    if validation is not None:
        _check_validation(data, validation, given)
        given["validation"] = 0.0
    if parent:
        given = _inherit(parent, given)
        parent.target.read(data.targets)
        schema = describe(data, given, parent.schema)
        Matcher(schema).inputs_of(data)
    else:
        given["encoder"] = choose_encoder(data, given).encoder
        if given["encoder"] == NONE and "image" not in given:
            data, validation = at_size(data, validation, PICTURE_SHAPE)
        given |= choose_forecaster(data, {"task": _task(data, given)} | given, None, validation is not None).settings
        schema = describe(data, given)
        given |= {"task": schema.task, "image": schema.image.shape if schema.image else ()}
    has_validation = validation is not None
    config = TrainConfig(
        **defaults.choose(data, given, schema.outputs, is_continued=bool(parent), has_validation_data=has_validation)
    )
    _check_together(config, given, schema, has_validation)
    if config.loss in (POISSON, TWEEDIE, AUTO) and (negative := negative_targets(data)):
        raise InvalidSetting(f"the loss {config.loss} is for targets of 0 or more, and {listed(negative)} has less")
    if config.time and config.validation and not config.horizon:  # these raise now what would fail the job later
        later_rows(data, config.time, config.group, config.validation)
    elif config.group and config.validation:
        distinct_groups(data, config.group)

    extent = extent_of(data, defaults.budget_of(config, schema.outputs), spec_for(data, config.encoder))
    if config.horizon:
        extent = extent._replace(dense=extent.dense + feature_count([1, 1]) + OF_COVARIATE * data.features)
    if parent:
        extent = extent._replace(dense=parent.encoder.dense_width, sparse=sum(parent.encoder.sparse_widths))
    sizes = [extent.dense, *config.hidden, schema.outputs]
    parameters = parameter_count(sizes, config.bias) + extent.sparse * sizes[1]
    LEARNERS[config.optimizer].check(config, parameters)
    memory = _memory(data, config, sizes, extent) + _embedding_memory(data, schema, config)
    return Plan(config=config, schema=schema, parameters=config.members * parameters, memory=memory)


def _memory(data: Dataset, config: TrainConfig, sizes: list[int], extent: Extent) -> int:
    rows, networks = (
        defaults.training_rows(data, config.horizon),
        config.members + backtest_model_count(config) + fold_count(config),
    )
    batch = rows if LEARNERS[config.optimizer].TAKES_ALL_ROWS else min(config.batch_size, rows)
    # Parameters, gradient, two moments, the best so far, any average, and three copies while they are saved.
    averaged = 3 if config.averaging else 0
    weights = (8 + averaged) * parameter_count(sizes, config.bias)
    weights += (6 + averaged) * extent.sparse * sizes[1]  # these have no gradient and no moments
    floats = networks * (weights + 6 * batch * sum(sizes) + rows) + 4 * FETCHED_VALUES
    floats += min(rows * extent.folded, MEMORY_BYTES)  # for each of a few column types; more is a mapped file
    floats += 8 * rows  # their hashes and their folds, while those are found
    floats += 6 * rows * len(data.targets)  # the targets in float64, while they are scaled
    # An input and a value for each nonzero, twice while they are joined; and a batch as matrices.
    floats += round(4 * rows * extent.nonzeros + batch * min(extent.sparse, PIECE_ROWS * extent.nonzeros))
    numba = NUMBA_BYTES if config.fast and find_spec(NUMBA) else 0
    floats += PANEL_FLOATS * len(data) * data.features if config.horizon else 0
    return PROCESS_BYTES + numba + 4 * floats + min(4 * rows * sizes[0], CACHE_BYTES)


def _embedding_memory(data: Dataset, schema: Schema, config: TrainConfig) -> int:
    if not (spec := spec_for(data, config.encoder)):
        return 0
    vectors = len(data) * len(embedded_names(schema))  # in the cache, and in order
    return (
        spec.memory + min(usable_cpus(), MOST_THREADS) * WORKING_BYTES + vectors * (2 * 4 * spec.width + BYTES_PER_KEY)
    )


def validation_matcher(
    data: Dataset, settings: Mapping[str, Any], parent: Schema | None, reading: Reading, target: Sequence[str]
) -> Matcher:
    """Reads validation rows as the model that is trained on `data` will read its inputs."""
    return Matcher(parent or describe(data.sample, settings), reading, target)


def describe(data: Dataset, settings: Mapping[str, Any], parent: Schema | None = None) -> Schema:
    """The schema of a model that is trained on this data. A parent's thresholds would not suit the new weights."""
    schema = replace(parent, thresholds=[]) if parent else _new_schema(data, settings)
    if settings.get("positive"):
        return replace(schema, positive=find_class(settings["positive"], schema))
    if len(schema.classes) == 2 and not schema.positive:
        indices, _ = class_indices(next(iter(data.targets.values())), schema.classes)
        return replace(schema, positive=schema.classes[rarer_class(indices)])
    return schema


def _new_schema(data: Dataset, settings: Mapping[str, Any]) -> Schema:
    image, spec = _image(data, settings), spec_for(data, choose_encoder(data, settings).encoder)
    if image and spec and not image.ink_box:
        image = replace(image, bicubic=True)
    task, horizon = _task(data, settings), settings.get("horizon")
    classes, label_type = TASKS[task].classes_of(data.targets)
    return Schema(
        task=task,
        features=data.features,
        columns=dict(data.column_types),
        image=image,
        encoder=spec.name if spec else "",
        forecast=TimeSeries(data, settings["time"], settings["series"]).info(horizon) if horizon else None,
        targets=list(data.targets),
        classes=classes,
        label_type=label_type,
        layout=list(data.layout),
        missing=list(data.missing),
        notation=data.notation,
    )


def _task(data: Dataset, settings: Mapping[str, Any]) -> str:
    if task := settings.get("task") or implied_task(settings):
        return task
    are_images = isinstance(data.inputs, np.ndarray) and bool(data.inputs.ndim > 2 or settings.get("image"))
    return infer_task(data.targets, are_images=are_images).task


def _image(data: Dataset, settings: Mapping[str, Any]) -> ImageInfo | None:
    """Images have the size that the user gave, or that the array has."""
    given, inputs = settings.get("image"), data.inputs
    if not isinstance(inputs, np.ndarray):
        if given:
            raise InvalidSetting("image is for rows of pixels, and these inputs are named columns")
        return None
    own = inputs.shape[1:]
    if given and own not in (given, (*given, 3), (math.prod(given),), (3 * math.prod(given),)):
        raise InvalidInput(
            f"a {given[0]}x{given[1]} image has {math.prod(given):,} pixels, "
            f"and these rows have {'x'.join(map(str, own))}"
        )
    shape = given or own
    if len(shape) < 2:
        return None
    prepare = settings.get("prepare") or defaults.preset_of(settings).defaults(len(inputs)).get("prepare", "auto")
    image = describe_images(inputs, (shape[0], shape[1]), prepare)
    return image if image.ink_box else replace(image, full_scale=data.full_scale or SIXTEEN_BITS)


def _check_validation(data: Dataset, validation: Dataset, given: Mapping[str, Any]) -> None:
    validation.check()
    if given.get("weight") in validation.extras:
        validation.weights(given["weight"])
    if isinstance(data.inputs, np.ndarray) and validation.features != data.features:
        raise InvalidInput(f"the validation data has {counted(validation.features, 'feature')}, not {data.features:,}")
    if given.get("validation"):
        raise InvalidSetting("give a validation fraction or validation data, not both")
    for setting in named_columns(given):
        raise InvalidSetting(f"{option(f'settings.{setting}')} chooses the validation rows: give it or validation data")


def _inherit(parent: Model, given: dict[str, Any]) -> dict[str, Any]:
    if parent.schema.forecast or given.get("horizon") or given.get("series"):
        raise InvalidSetting(f"a forecaster is not continued: train it on all the rows, without {option('from_model')}")
    if parent.config.weight and "weight" not in given:
        again, none = (option("settings.weight", column) for column in (parent.config.weight, ""))
        raise InvalidSetting(f"{parent.schema.title} was trained with weights: give {again}, or {none} for none")
    kept = {name: getattr(parent.config, name) for name in INHERITED}
    # The outputs' form cannot change, so neither can a learner that has a form of its own.
    optimizers = (parent.config.optimizer, given.get("optimizer", TrainConfig.optimizer))
    if any(LEARNERS[optimizer].SIGMOID_OUTPUTS for optimizer in optimizers):
        kept["optimizer"] = parent.config.optimizer
    elif LEARNERS[defaults.preset_of(kept).optimizer].SIGMOID_OUTPUTS:
        given = {"optimizer": parent.config.optimizer} | given
    for name, value in kept.items():
        if given.get(name, value) != value:
            raise InvalidSetting(f"a continued model keeps its {name} ({value}): leave that setting out")
    return {"linear": False} | given | kept


def _check_loss(config: TrainConfig, schema: Schema) -> None:
    if config.loss != SQUARED and schema.task != REGRESSION:
        raise InvalidSetting(f"the loss {config.loss} is for a number: give {option('settings.task', REGRESSION)}")
    if config.loss != SQUARED and LEARNERS[config.optimizer].SIGMOID_OUTPUTS:
        raise InvalidSetting(f"the optimizer {config.optimizer} has the squared loss alone")
    if config.quantile != TrainConfig.quantile and config.loss != QUANTILE:
        raise InvalidSetting(f"{option('settings.quantile')} is for {option('settings.loss', QUANTILE)}")


def _check_together(config: TrainConfig, given: Mapping[str, Any], schema: Schema, has_validation: bool) -> None:
    for name in LEARNERS[config.optimizer].UNUSED:
        if given.get(name):
            raise InvalidSetting(
                f"the optimizer {config.optimizer} has no {name.replace('_', ' ')}: leave it out, or use adam"
            )
    if not config.image and (config.distortion or config.prepare != "auto"):
        raise InvalidSetting(
            "the digits preset, distortion and prepare are for images: "
            f"give their size, such as {option('settings.image', [28, 28])}"
        )
    if schema.encoder and (config.distortion or not is_gradient_descent(config.optimizer)):
        raise InvalidSetting(f"a model with the encoder {schema.encoder} takes no distortion, and only adam or sgd")
    if config.folds and (config.folds < 2 or config.members > 1 or config.time):
        raise InvalidSetting(
            f"{option('settings.folds')} takes 2 or more, for {option('settings.members', 1)} and without "
            f"{option('settings.time')}: several members are their own folds"
        )
    if config.bins and not schema.columns:
        raise InvalidSetting("bins is for named columns, and these inputs are an array")
    if config.linear and (config.activation != "relu" or not config.bias or not is_gradient_descent(config.optimizer)):
        raise InvalidSetting(f"{option('settings.linear', True)} takes relu units with biases, and adam or sgd")
    _check_loss(config, schema)
    if config.calibrate and schema.task == REGRESSION:
        raise InvalidSetting("calibrate is for probabilities, and this is a regression")
    if config.metric and schema.task == REGRESSION:
        raise InvalidSetting(f"{option('settings.metric')} is for classes, and this is a regression")
    if config.metric and not (config.validation or has_validation):
        raise InvalidSetting(f"{option('settings.metric')} needs validation rows: set {option('settings.validation')}")
    if config.patience and not (config.validation or has_validation) and "validation" not in given:
        raise InvalidSetting("patience needs validation rows, and this run has none by default: set validation")
