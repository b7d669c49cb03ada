"""The codecs of pretrained encoders. Embedding is slow, so it is a step of its own, which `Encoder.embed` takes once.

Their other methods take the inputs as that step leaves them.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from dnn._system.arrays import Array, blocks
from dnn.data.reporting import Reporter
from dnn.data.table import TEXT, Column, Inputs
from dnn.encoding.codec import Codec, DriftFeature, Fill, Graph
from dnn.encoding.pretrained.encoder import EmbeddingCache, Items, PretrainedEncoder
from dnn.encoding.text import Texts
from dnn.errors import InvalidInput
from dnn.options import option
from dnn.prediction import Notices
from dnn.schema import Schema

PICTURES = "pictures"  # what stands for a column's name, where the inputs are images
DEVIATION = 0.15  # of an average input to the network. An embedding is then about as long as a text's TF-IDF.
SHRINKAGE = 0.1  # of each variance towards their mean: a few values of an embedding are constant
FITTED_ROWS = 20_000
PROJECTIONS = 8  # of an embedding, in which drift is measured


@dataclass(slots=True)
class EmbeddedColumn(Column):
    vectors: Array = field(kw_only=True)  # for each level, and then NaN for a missing value


class Embeddings(Codec, frozen=True):
    """Each value of an embedding is standardised."""

    encoder: PretrainedEncoder
    names: list[str]
    means: Array  # (names, width)
    scales: Array  # likewise
    counts: list[int]  # of the rows in each mean

    def __post_init__(self) -> None:
        count, spec = len(self.names), self.encoder.spec
        is_shaped = self.means.shape == self.scales.shape == (count, spec.width) and len(self.counts) == count
        if not (is_shaped and type(self) is CODEC_OF_MODALITY[spec.modality]):
            raise ValueError("the embeddings do not match their encoder")

    @classmethod
    def fit(cls, encoder: PretrainedEncoder, schema: Schema, embedded: Inputs, rows: Array) -> "Embeddings":
        names, means, scales, counts = embedded_names(schema), [], [], []
        for name in names:
            vectors = _vectors(embedded, name, rows[:: 1 + len(rows) // FITTED_ROWS])
            vectors = vectors[~np.isnan(vectors[:, 0])]
            means.append(vectors.sum(axis=0, dtype=np.float64) / max(1, len(vectors)))
            variances = np.square(vectors - means[-1]).sum(axis=0) / max(1, len(vectors))
            variances += SHRINKAGE * (variances.mean() - variances)
            scales.append(DEVIATION / variances**0.5 if variances.mean() > 1e-9 else 0 * variances)
            counts.append(len(vectors))
        return cls(encoder, names, np.array(means, np.float32), np.array(scales, np.float32), counts)

    @property
    def sources(self) -> list[str]:
        return [name for name in self.names for _ in range(self.encoder.spec.width)]

    def scaled(self, name: str, vectors: Array) -> Array:
        """As the network takes them. A missing value is the mean."""
        place = self.names.index(name)
        return np.asarray(np.nan_to_num((vectors - self.means[place]) * self.scales[place], copy=False))

    def bind(self, inputs: Inputs, schema: Schema, notices: Notices) -> Fill:
        def fill(rows: Array | slice, out: Array) -> None:
            for name, part in zip(self.names, np.split(out, len(self.names), axis=1), strict=True):
                part[...] = self.scaled(name, _vectors(inputs, name, rows))

        return fill

    def drift_features(self, schema: Schema) -> list[DriftFeature]:
        return [
            feature
            for name in self.names
            for feature in (DriftFeature(name, "similarity"), *[DriftFeature(name, "embedding")] * PROJECTIONS)
        ]

    def measure(self, inputs: Inputs, rows: Array | slice, as_new: bool) -> Array:
        """The cosine with the mean, and fixed projections. Fitted ones would tell new rows from the training rows."""
        values = []
        for name, mean, count in zip(self.names, self.means, self.counts, strict=True):
            vectors = _vectors(inputs, name, rows)
            centre = mean - vectors / count if as_new and count > 1 else mean
            lengths = np.linalg.norm(vectors, axis=1) * np.linalg.norm(centre, axis=-1)
            values.append(np.vecdot(vectors, centre) / np.maximum(lengths, 1e-12))
            values += list(vectors.reshape(len(vectors), PROJECTIONS, len(mean) // PROJECTIONS).sum(axis=2).T)
        return np.array(values, np.float64)

    def to_onnx(self, graph: Graph, inputs: Mapping[str, str], schema: Schema) -> list[str]:
        raise InvalidInput(
            f"ONNX export does not cover the pretrained encoder {self.encoder.spec.name}: export the model as "
            f".safetensors, which holds it, or train with {option('settings.encoder', 'none')}"
        )


class ImageEmbeddings(Embeddings, frozen=True, tag="image embedding"):
    """In place of the pixels."""


class TextEmbeddings(Embeddings, frozen=True, tag="text embedding"):
    """Of every text column, beside its TF-IDF."""


CODEC_OF_MODALITY: dict[str, type[Embeddings]] = {"image": ImageEmbeddings, "text": TextEmbeddings}


def text_columns(column_types: Mapping[str, str]) -> list[str]:
    return [name for name, type_name in column_types.items() if type_name == Texts.TYPE_NAME]


def embedded_names(schema: Schema) -> list[str]:
    return [PICTURES] if schema.image else text_columns(schema.columns)


def items_in(schema: Schema, inputs: Inputs) -> list[Items]:
    """What an encoder is given, for each of `embedded_names`."""
    if not isinstance(inputs, np.ndarray):
        return [inputs[name].compacted().levels for name in embedded_names(schema)]
    assert schema.image
    images = inputs.reshape(len(inputs), *schema.image.shape, schema.image.channels)
    if images.dtype == np.uint8 and schema.image.white == 255:
        return [images]
    levels = np.empty(images.shape, np.uint8)
    for rows in blocks(len(images), schema.features):
        levels[rows] = np.rint(images[rows] * (255 / schema.image.white)).clip(0, 255)
    return [levels]


def embed(
    encoder: PretrainedEncoder, schema: Schema, inputs: Inputs, reporter: Reporter, cache: EmbeddingCache | None = None
) -> Inputs:
    """Images become their embeddings, (rows, width). A table's text columns gain theirs."""
    found = [encoder.embed(items, reporter, cache) for items in items_in(schema, inputs)]
    if isinstance(inputs, np.ndarray):
        return found[0]
    table = dict(inputs)
    for name, vectors in zip(embedded_names(schema), found, strict=True):
        column, with_missing = table[name].compacted(), np.pad(vectors, [(0, 1), (0, 0)], constant_values=np.nan)
        table[name] = EmbeddedColumn(TEXT, column.values, column.levels, vectors=with_missing)
    return table


def _vectors(embedded: Inputs, name: str, rows: Array | slice) -> Array:
    if isinstance(embedded, np.ndarray):
        return embedded[rows]
    column = embedded[name]
    assert isinstance(column, EmbeddedColumn)
    return np.asarray(column.vectors[column.values[rows]])
