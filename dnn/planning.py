"""From data and a user's settings to a complete, checked recipe, before anything large is allocated."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from dnn import defaults
from dnn.arrays import BLOCK_VALUES
from dnn.dataset import Dataset
from dnn.errors import InvalidInput, InvalidSetting, counted
from dnn.learners import swarm
from dnn.model import Model
from dnn.network import parameter_count
from dnn.notices import Notices
from dnn.recipe import Recipe, parse_settings
from dnn.schema.columns import TableEncoder
from dnn.schema.signature import Signature
from dnn.schema.targets import CLASSIFICATION, Target, infer_task
from dnn.schema.tensors import image_shape, white_level
from dnn.table import Table

# What a continued model cannot change.
INHERITED = ("preset", "task", "image", "prepare", "hidden", "activation", "bias", "members", "bins")


@dataclass(frozen=True)
class Plan:
    recipe: Recipe
    signature: Signature
    outputs: int
    parameters: int  # at most, over all members
    memory: int  # bytes that training needs, roughly, beside the data itself


def plan(
    data: Dataset, settings: Mapping[str, Any], validation: Dataset | None = None, parent: Model | None = None
) -> Plan:
    given = parse_settings(settings)
    data.check()
    if validation is not None:
        validation.check()
        if isinstance(data.inputs, np.ndarray) and validation.features != data.features:
            raise InvalidInput(
                f"the validation data has {counted(validation.features, 'feature')}, not {data.features:,}"
            )
        if given.get("validation"):
            raise InvalidSetting("give a validation fraction or validation data, not both")
        given["validation"] = 0.0
    if parent:
        given = _inherit(parent, given)
        target = parent.target
        target.read(data.targets)
        parent.encoder.bind(data.inputs, "the model to continue from", Notices())
    else:
        given["image"] = image_shape(data.inputs, given.get("image", ()))
        given["task"] = given.get("task") or infer_task(data.targets)
        target = _outline(data.targets, given["task"])
    recipe = Recipe(**defaults.choose(data, given, target.width))
    _check_together(recipe, given, data, has_validation=validation is not None)

    signature = parent.signature if parent else _signature(data, recipe)
    if parent:
        width = parent.encoder.width
    else:
        width = data.features if isinstance(data.inputs, np.ndarray) else TableEncoder.widest(data.inputs, recipe.bins)
    sizes = [width, *recipe.hidden, target.width]
    parameters = parameter_count(sizes, recipe.bias)
    if recipe.optimizer == "pso" and parameters > swarm.MOST_PARAMETERS:
        raise InvalidSetting(
            f"this network has {parameters:,} parameters, too large for a particle swarm, which takes at most "
            f"{swarm.MOST_PARAMETERS:,}: use fewer hidden units, or the optimizer adam"
        )
    batch = len(data) if recipe.optimizer == "pso" else min(recipe.batch_size, len(data))
    # Parameters, gradient, two moments, the best so far, and three copies while they are saved.
    floats = recipe.members * (8 * parameters + 6 * batch * sum(sizes) + 4 * len(data)) + 16 * BLOCK_VALUES
    floats += 6 * len(data) * len(data.targets)  # the targets in float64, while they are scaled
    return Plan(recipe, signature, target.width, recipe.members * parameters, 4 * floats)


def _outline(targets: Table, task: str) -> Target:
    """Checks every row, a column at a time. Its scaling is not the real one."""
    if task == CLASSIFICATION:
        return Target.fit(targets, slice(None), task, classic=False)
    for name, column in targets.items():
        Target.fit({name: column}, slice(1), task, classic=False)
    return Target.fit({name: column.take(slice(1)) for name, column in targets.items()}, slice(1), task, classic=False)


def _signature(data: Dataset, recipe: Recipe) -> Signature:
    if isinstance(data.inputs, np.ndarray):
        white = white_level(data.inputs) if recipe.image else 0
        return Signature(recipe.task, tuple(data.targets), data.features, recipe.image, white)
    columns = tuple((name, column.kind) for name, column in data.inputs.items())
    return Signature(recipe.task, tuple(data.targets), data.features, columns=columns)


def _inherit(parent: Model, given: dict[str, Any]) -> dict[str, Any]:
    kept = {name: value for name, value in asdict(parent.recipe).items() if name in INHERITED}
    if parent.target.classic or given.get("optimizer") == "classic":
        kept["optimizer"] = parent.recipe.optimizer
    for name, value in kept.items():
        if given.get(name, value) != value:
            raise InvalidSetting(f"a continued model keeps its {name} ({value}): leave that setting out")
    return given | kept


def _check_together(recipe: Recipe, given: Mapping[str, Any], data: Dataset, has_validation: bool) -> None:
    unused = {
        "classic": ("momentum", "weight_decay", "dropout", "sparsity", "bias"),
        "pso": (
            "momentum",
            "weight_decay",
            "dropout",
            "sparsity",
            "learning_rate",
            "batch_size",
            "schedule",
            "distortion",
        ),
    }
    for name in unused.get(recipe.optimizer, ()):
        if given.get(name):
            raise InvalidSetting(
                f"the optimizer {recipe.optimizer} has no {name.replace('_', ' ')}: leave it out, or use adam"
            )
    if recipe.optimizer == "classic" and recipe.activation != "sigmoid":
        raise InvalidSetting("the classic rule is for sigmoid layers: leave the activation out, or use adam")
    if not recipe.image and (recipe.distortion or recipe.prepare != "auto"):
        raise InvalidSetting(
            "the digits preset, distortion and prepare are for images: give their size (--image 28x28)"
        )
    if recipe.bins and isinstance(data.inputs, np.ndarray):
        raise InvalidSetting("bins is for named columns, and these inputs are an array")
    if recipe.patience and not (recipe.validation or has_validation) and "validation" not in given:
        raise InvalidSetting("patience needs validation rows, and this run has none by default: set validation")
