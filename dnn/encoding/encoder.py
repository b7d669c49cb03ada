"""The column types, and a model's codecs side by side."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import accumulate, pairwise

import numpy as np

from dnn._system.arrays import Array, blocks
from dnn.data.dataset import Dataset
from dnn.data.reporting import Reporter
from dnn.data.table import Column, Inputs, Table
from dnn.encoding.categories import Categories
from dnn.encoding.codec import Codec, ColumnCodec, EncodingBudget, Extent, Fill, Guess, LinearTerms
from dnn.encoding.dates import Dates
from dnn.encoding.embeddings import CODEC_OF_MODALITY, Embeddings, embed, embedded_names, text_columns
from dnn.encoding.images import Images, check_pixels
from dnn.encoding.numbers import Booleans, Numbers
from dnn.encoding.pretrained.catalogue import EncoderSpec
from dnn.encoding.pretrained.encoder import PretrainedEncoder
from dnn.encoding.tensors import Tensors
from dnn.encoding.text import Texts
from dnn.encoding.windows import Windows
from dnn.errors import InvalidInput, InvalidSetting, listed, quoted
from dnn.nn.sparse import SparseRows
from dnn.prediction import Notices
from dnn.schema import Schema

# Each in turn is asked whether a column is its own.
COLUMN_TYPES: dict[str, type[ColumnCodec]] = {
    codec.TYPE_NAME: codec for codec in (Numbers, Booleans, Dates, Texts, Categories)
}
CODECS: list[type[Codec]] = [*COLUMN_TYPES.values(), Tensors, Images, *CODEC_OF_MODALITY.values(), Windows]


def codec_of_type(type_name: str) -> type[ColumnCodec]:
    if type_name not in COLUMN_TYPES:
        raise InvalidSetting(f"a column's type is one of {listed(COLUMN_TYPES)}, got {quoted(type_name)}")
    return COLUMN_TYPES[type_name]


def guess_column_type(name: str, column: Column) -> Guess:
    return next(guess for codec in COLUMN_TYPES.values() if (guess := codec.guess(name, column)))


def extent_of(data: Dataset, budget: EncodingBudget, pretrained: EncoderSpec | None = None) -> Extent:
    if isinstance(data.inputs, np.ndarray):
        return Extent(pretrained.width if pretrained else data.features)
    extents = [codec.extent(table, budget) for codec, table in _by_type(data.inputs, dict(data.column_types)).items()]
    if pretrained:
        extents.append(Extent(pretrained.width * len(text_columns(data.column_types))))
    return Extent(*map(sum, zip(*extents, strict=True)))


class Encoder:
    """From inputs in a schema's form to rows of the network's inputs: every codec's dense ones, and then the sparse."""

    def __init__(self, schema: Schema, codecs: Sequence[Codec]) -> None:
        _check_match(schema, codecs)
        self.schema = schema
        self.codecs = list(codecs)
        self.embeddings = next((codec for codec in codecs if isinstance(codec, Embeddings)), None)
        self.windows = next((codec for codec in codecs if isinstance(codec, Windows)), None)
        self.widths = [codec.width for codec in codecs]
        self.dense_width = sum(self.widths)
        self.sparse_widths = [width for codec in codecs for width in codec.sparse_widths.values()]
        self.width = self.dense_width + sum(self.sparse_widths)
        self.block_rows = min((codec.BLOCK_ROWS for codec in codecs if isinstance(codec, ColumnCodec)), default=2**31)
        self._sparse_codecs = [(codec, sum(codec.sparse_widths.values())) for codec in codecs if codec.sparse_widths]

    @classmethod
    def fit(
        cls,
        schema: Schema,
        inputs: Inputs,
        rows: Array,
        budget: EncodingBudget,
        *,
        unit_inputs: bool,
        pretrained: PretrainedEncoder | None = None,
    ) -> "Encoder":
        """With a `pretrained` encoder, the inputs have been embedded by it."""
        codecs: list[Codec] = []
        if not isinstance(inputs, np.ndarray):
            codecs += fit_columns(inputs, schema.columns, rows, budget)
        elif not schema.image:
            codecs.append(Tensors.fit(inputs, rows, unit_inputs))
        elif not pretrained:
            codecs.append(Images.fit_to(inputs, schema.image, unit_inputs))
        if pretrained:
            codecs.append(CODEC_OF_MODALITY[pretrained.spec.modality].fit(pretrained, schema, inputs, rows))
        encoder = cls(schema, codecs)
        if not encoder.width:
            raise InvalidInput("no column has a value that repeats, so there is nothing to learn from")
        return encoder

    @property
    def sources(self) -> list[str]:
        """For each of the network's inputs, the column or feature that it comes from."""
        sparse = [name for codec in self.codecs for name, width in codec.sparse_widths.items() for _ in range(width)]
        return [source for codec in self.codecs for source in codec.sources] + sparse

    def linear_terms(self) -> LinearTerms:
        sizes = np.array([layout.bins for codec in self.codecs for layout in codec.bin_layouts], np.intp)
        return LinearTerms(np.concatenate([codec.linear_factors for codec in self.codecs]), sizes)

    @property
    def pretrained(self) -> PretrainedEncoder | None:
        return self.embeddings.encoder if self.embeddings else None

    def embed(self, inputs: Inputs, notices: Notices, reporter: Reporter) -> Inputs:
        """The form in which the codecs take them. Without a pretrained encoder or windows, they stay as they are."""
        if self.windows and not isinstance(inputs, np.ndarray):
            return self.windows.embed(inputs, self.schema, notices)
        if not self.embeddings:
            return inputs
        if isinstance(inputs, np.ndarray):
            check_pixels(inputs, self.schema, notices)
        return embed(self.embeddings.encoder, self.schema, inputs, reporter)

    def bind(self, inputs: Inputs, notices: Notices) -> Fill:
        return _side_by_side([codec.bind(inputs, self.schema, notices) for codec in self.codecs], self.widths)

    def bind_folded(self, inputs: Inputs, fast: bool) -> Fill:
        fills = [codec.bind_folded(inputs, self.schema, fast) for codec in self.codecs]
        return _side_by_side(fills, [len(codec.bin_layouts) for codec in self.codecs])

    def bind_sparse(self, inputs: Inputs, notices: Notices) -> Callable[[slice], SparseRows] | None:
        """None if every input is dense."""
        if isinstance(inputs, np.ndarray) or not self._sparse_codecs:
            return None
        if self.embeddings:  # which know words that the training rows lack
            notices = replace(notices, unknown_words={})
        finds = [codec.bind_sparse(inputs, notices) for codec, _ in self._sparse_codecs]
        firsts = list(accumulate((width for _, width in self._sparse_codecs[:-1]), initial=0))

        def find(rows: slice) -> SparseRows:
            found = (each(rows) for each in finds)
            parts = [part._replace(inputs=part.inputs + first) for part, first in zip(found, firsts, strict=True)]
            return SparseRows.of(rows.stop - rows.start, parts)

        return find

    def blocks(self, rows: int, widest_layer: int) -> Iterator[slice]:
        """Few enough rows at a time to take little memory, and little time."""
        return blocks(rows, 1, min(self.block_rows, 2**18 // widest_layer))


def fit_columns(table: Table, column_types: dict[str, str], rows: Array, budget: EncodingBudget) -> list[Codec]:
    return [codec.fit(own, rows, budget) for codec, own in _by_type(table, column_types).items()]


def _side_by_side(fills: list[Fill], widths: list[int]) -> Fill:
    def fill(rows: Array | slice, out: Array) -> None:
        for each, (start, end) in zip(fills, pairwise(accumulate(widths, initial=0)), strict=True):
            each(rows, out[:, start:end])

    return fills[0] if len(fills) == 1 else fill


def _by_type(table: Table, column_types: dict[str, str]) -> dict[type[ColumnCodec], Table]:
    groups = {
        codec: {name: table[name] for name in table if column_types[name] == type_name}
        for type_name, codec in COLUMN_TYPES.items()
    }
    return {codec: group for codec, group in groups.items() if group}


def _check_match(schema: Schema, codecs: Sequence[Codec]) -> None:
    """A model file may have been written by anyone."""
    pretrained = [(each.encoder.spec.name, each.names) for each in codecs if isinstance(each, Embeddings)]
    if pretrained != ([(schema.encoder, embedded_names(schema))] if schema.encoder else []):
        raise ValueError("the encoder does not match the schema")
    if [each.matches(schema) for each in codecs if isinstance(each, Windows)] != ([True] if schema.forecast else []):
        raise ValueError("the windows do not match the schema")
    if schema.columns:
        windowed = [name for codec in codecs if isinstance(codec, Windows) for name in codec.own_columns]
        codecs = [codec for codec in codecs if not isinstance(codec, (CODEC_OF_MODALITY["text"], Windows))]
        column_types = [
            (name, codec.TYPE_NAME) for codec in codecs if isinstance(codec, ColumnCodec) for name in codec.names
        ]
        column_types += [(name, schema.columns[name]) for name in windowed]
        matches = (
            sorted(column_types) == sorted(schema.columns.items())
            and len(column_types) == schema.features
            and not schema.image
        )
        matches = matches and all(isinstance(codec, ColumnCodec) and codec.names for codec in codecs)
    else:
        found = [(type(codec), codec.width) for codec in codecs]
        matches = found == [(Images if schema.image else Tensors, schema.features)]
        if schema.encoder:
            matches = bool(schema.image) and list(map(type, codecs)) == [CODEC_OF_MODALITY["image"]]
        matches = matches and (not schema.image or math.prod(schema.image.array_shape) == schema.features)
    if not matches:
        raise ValueError("the codecs do not match the schema")
