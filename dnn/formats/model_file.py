"""The model file: a typed header, the weights as tensors, and a checksum over both."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Union

import msgspec
import numpy as np

from dnn._system.files import write_atomically
from dnn.encoding.codec import Codec
from dnn.encoding.encoder import CODECS, Encoder
from dnn.encoding.targets import TASKS, Scaling
from dnn.formats.archive import Arrays, Format, from_header, reading, to_header
from dnn.formats.upgrades import MODEL_UPGRADES
from dnn.model import Model, Origin
from dnn.nn.network import Network, parameter_count
from dnn.recipe import Recipe
from dnn.schema import Schema

MODEL = Format("model", 2, upgrades=MODEL_UPGRADES)

if TYPE_CHECKING:
    AnyCodec = Codec
else:
    AnyCodec = Union[tuple(CODECS)]  # noqa: UP007


class ModelHeader(msgspec.Struct, kw_only=True):
    """A field with a default may be added at any time. One that changes the answers needs a new version."""

    schema: Schema
    codecs: list[AnyCodec]
    target: Scaling = Scaling()
    recipe: Recipe
    metrics: dict[str, float] = {}
    origin: Origin = Origin()


def save(model: Model, path: str | Path) -> None:
    arrays = model.weights
    header = ModelHeader(
        schema=replace(model.schema, name="", version=0),
        codecs=model.encoder.codecs,
        target=model.target.scaling,
        recipe=model.recipe,
        metrics=model.metrics,
        origin=model.origin,
    )
    write_atomically(Path(path), MODEL.pack(to_header(header, arrays), arrays))


def load(path: str | Path, what: str | None = None) -> Model:
    """Reads a model file of any release. Errors call it `what`."""
    what = what or str(path)
    header, arrays = MODEL.unpack(Path(path), what)
    with reading(what):
        weights = {name: array for name, array in arrays.items() if "/" not in name}
        return _build(from_header(header, arrays, ModelHeader), weights)


def _build(header: ModelHeader, weights: Arrays) -> Model:
    schema, recipe = replace(header.schema, name="", version=0), header.recipe
    encoder = Encoder(schema, header.codecs)
    sizes = [encoder.width, *recipe.hidden, schema.outputs]
    # Before allocating: the header may claim a network that the file does not hold.
    stored = sum(array.size for array in weights.values())
    if min(sizes) < 1 or recipe.members * parameter_count(sizes, recipe.bias) != stored:
        raise ValueError("the weights do not match the layer sizes")
    model = Model(
        encoder=encoder,
        target=TASKS[schema.task](schema, header.target),
        ensemble=Network(
            sizes, recipe.activation, recipe.bias, np.zeros(stored, np.float32).reshape(recipe.members, -1)
        ),
        recipe=recipe,
        metrics=header.metrics,
        origin=header.origin,
    )
    for name, view in model.weights.items():
        array = weights[name]
        if array.shape != view.shape or array.dtype != view.dtype or not np.isfinite(array).all():
            raise ValueError(f"{name} is not a finite float32 array of shape {view.shape}")
        view[...] = array
        view.flags.writeable = False
    return model
