"""The model file: a typed header, the weights as tensors, and a checksum over both."""

import tempfile
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Union

import msgspec
import numpy as np

from dnn._system.arrays import Array
from dnn._system.files import replacing
from dnn.config import TrainConfig
from dnn.encoding.codec import Codec
from dnn.encoding.encoder import CODECS, Encoder
from dnn.encoding.pretrained.catalogue import EncoderFile, EncoderSpec
from dnn.encoding.pretrained.encoder import PretrainedEncoder
from dnn.encoding.pretrained.store import EncoderStore, ReadFile
from dnn.encoding.targets import TASKS, Scaling
from dnn.evaluation.thresholds import ThresholdRule
from dnn.fingerprint import Fingerprint
from dnn.forecaster import Forecaster
from dnn.formats.archive import Arrays, Buffer, Format, from_header, reading, to_header
from dnn.formats.upgrades import MODEL_UPGRADES
from dnn.model import Model, Origin
from dnn.nn.network import Network, parameter_count
from dnn.schema import Schema
from dnn.statistics import ModelStatistics

MODEL = Format("model", 3, upgrades=MODEL_UPGRADES)
BUNDLED = "encoder/"  # starts the name of a tensor that holds one of a pretrained encoder's files, as bytes

if TYPE_CHECKING:
    AnyCodec = Codec
else:
    AnyCodec = Union[tuple(CODECS)]  # noqa: UP007


class ModelHeader(msgspec.Struct, kw_only=True):
    """A field with a default may be added at any time. One that changes the answers needs a new version."""

    schema: Schema
    codecs: list[AnyCodec]
    target: Scaling = Scaling()
    recipe: TrainConfig  # a stored key
    metrics: dict[str, float] = {}
    origin: Origin = Origin()
    insight: ModelStatistics = ModelStatistics()  # a stored key
    threshold_rules: dict[str, ThresholdRule] = {}
    fingerprint: Fingerprint | None = None
    linear_units: int = 0  # that each hidden layer has beyond the config's, for the linear path


class ModelSummary(msgspec.Struct, kw_only=True):
    """Enough for a listing."""

    schema: Schema
    metrics: dict[str, float] = {}
    origin: Origin = Origin()


def read_summary(path: Path, what: str) -> ModelSummary:
    """Without reading the weights, and so without finding damage in them."""
    header, arrays = MODEL.unpack(path, what, verifies=False)
    with reading(what):
        return from_header(header, arrays, ModelSummary)


def save(model: Model, path: str | Path, with_encoder: bool = True) -> None:
    with replacing(Path(path)) as file:
        file.writelines(pieces(model, with_encoder))


def to_bytes(model: Model) -> bytes:
    return b"".join(pieces(model))


def pieces(model: Model, with_encoder: bool = True) -> Iterator[Buffer]:
    """Without its pretrained encoder's files, it needs an `EncoderStore` that has them."""
    arrays = model.weights
    if with_encoder and (encoder := model.encoder.pretrained):
        arrays |= {BUNDLED + file.name: encoder.read(encoder.spec, file) for file in encoder.spec.files}
    header = ModelHeader(
        schema=replace(model.schema, name="", version=0),
        codecs=model.encoder.codecs,
        target=model.target.scaling,
        recipe=model.config,
        metrics=model.metrics,
        origin=model.origin,
        insight=model.statistics,
        threshold_rules=model.threshold_rules,
        fingerprint=model.fingerprint,
        linear_units=model.ensemble.sizes[1] - model.config.hidden[0] if model.config.hidden else 0,
    )
    return MODEL.pieces(to_header(header, arrays), arrays)


def from_bytes(content: bytes) -> Model:
    """Pickles name this function, so it must stay here."""
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder) / "model").write_bytes(content)
        return load(path, "the pickled model")


def load(path: str | Path, what: str | None = None) -> Model:
    """Reads a model file of any release.

    Args:
        path: A file from `Model.save` or `dnn export`.
        what: What errors call it. By default, its path.
    """
    return load_with(path, what or str(path), EncoderStore.of_user().pull_and_read)


def load_with(path: str | Path, what: str, read_encoder: ReadFile) -> Model:
    """`read_encoder` is for a file that does not hold its own, and is not called until something is embedded."""
    header, arrays = MODEL.unpack(Path(path), what)
    if bundled := {name: array.copy() for name, array in arrays.items() if name.startswith(BUNDLED)}:
        read_encoder = partial(_read_bundled, bundled)
    with reading(what):
        weights = {name: array for name, array in arrays.items() if "/" not in name}
        parsers = {PretrainedEncoder: partial(PretrainedEncoder.with_hash, read=read_encoder)}
        return _build(from_header(header, arrays, ModelHeader, parsers), weights)


def _read_bundled(bundled: Arrays, spec: EncoderSpec, file: EncoderFile) -> Array:
    return bundled.get(BUNDLED + file.name, np.empty(0, np.uint8))  # which fails its checksum


def _build(header: ModelHeader, weights: Arrays) -> Model:
    schema, config = replace(header.schema, name="", version=0), header.recipe
    encoder = Encoder(schema, header.codecs)
    sizes = [encoder.width, *(size + header.linear_units for size in config.hidden), schema.outputs]
    # Before allocating: the header may claim a network that the file does not hold.
    stored = sum(array.size for array in weights.values())
    if min(sizes) < 1 or config.members * parameter_count(sizes, config.bias) != stored:
        raise ValueError("the weights do not match the layer sizes")
    parameters = np.zeros(stored, np.float32).reshape(config.members, -1)
    model = (Forecaster if schema.forecast else Model)(
        encoder=encoder,
        target=TASKS[schema.task](schema, header.target),
        ensemble=Network(sizes, config.activation, config.bias, parameters, encoder.sparse_widths),
        config=config,
        metrics=header.metrics,
        origin=header.origin,
        statistics=header.insight,
        threshold_rules=header.threshold_rules,
        fingerprint=header.fingerprint,
    )
    model.statistics.check(model.parts)
    if model.fingerprint:
        model.fingerprint.check(schema)
    for prefix, network in model.members.items():
        network.set_first_layer(_checked(weights, f"{prefix}layers.0.weight", (sizes[1], sizes[0])))
        for part, views in (("weight", network.weights), ("bias", network.biases)):
            for index, view in enumerate(views):
                if (part, index) != ("weight", 0):
                    view[...] = _checked(weights, f"{prefix}layers.{index}.{part}", view.shape)
                view.flags.writeable = False
    return model


def _checked(weights: Arrays, name: str, shape: tuple[int, ...]) -> Array:
    array = weights[name]
    if array.shape != shape or array.dtype != np.float32 or not np.isfinite(array).all():
        raise ValueError(f"{name} is not a finite float32 array of shape {shape}")
    return array
