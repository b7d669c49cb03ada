"""The dataset file, which docs/grpc.md describes. Its name is its SHA-256, so it needs no checksum."""

import hashlib
import io
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import msgspec
import numpy as np

from dnn._system.arrays import Array
from dnn.data.dataset import Dataset, compact_dtype
from dnn.data.notation import OPEN, Notation
from dnn.data.sheet import CATEGORY
from dnn.data.table import TEXT, Column, PackedTexts, Table, pack_texts
from dnn.encoding.encoder import codec_of_type
from dnn.formats.archive import Arrays, Buffer, Format, from_header, reading, to_header

DATASET = Format("dataset", 2, has_checksum=False, upgrades={1: lambda header, arrays: None})  # 2 may pack levels
LISTED_CHARACTERS = 2**20  # of a column's levels, beyond which they are tensors: a header holds at most 100 MB


class ColumnHeader(msgspec.Struct):
    name: str
    kind: str
    levels: list[str] = []


class DatasetHeader(msgspec.Struct, kw_only=True):
    inputs: list[ColumnHeader] = []  # empty for a tensor
    targets: list[ColumnHeader]
    extras: list[ColumnHeader] = []
    layout: list[str] = []
    missing: list[str] = []
    notation: Notation = OPEN
    full_scale: Annotated[int, msgspec.Meta(ge=0, lt=2**32)] = 0
    is_screened: bool = False


def content_of(data: Dataset) -> Callable[[], Iterator[Buffer]]:
    """Gives the file in pieces, as often as it is called."""
    arrays: Arrays = {}
    dtypes: dict[str, np.dtype[Any]] = {}

    def store(key: str, name: str, column: Column, type_name: str) -> ColumnHeader:
        arrays[key], levels = column.values, column.levels
        dtypes[key] = np.dtype(np.int32) if column.type is TEXT else compact_dtype(column.values)
        if not isinstance(levels, PackedTexts):
            if sum(map(len, levels)) <= LISTED_CHARACTERS:
                return ColumnHeader(name, type_name, list(levels))
            levels = PackedTexts(*pack_texts(levels))
        arrays[f"{key}.texts"], arrays[f"{key}.offsets"] = levels.content, levels.offsets
        return ColumnHeader(name, type_name)

    def store_all(part: str, table: Table, column_types: Mapping[str, str]) -> list[ColumnHeader]:
        return [store(f"{part}.{index}", name, table[name], column_types[name]) for index, name in enumerate(table)]

    header = DatasetHeader(
        targets=store_all("targets", data.targets, _plain_types(data.targets)),
        extras=store_all("extras", data.extras, _plain_types(data.extras)),
        layout=list(data.layout),
        missing=list(data.missing),
        notation=data.notation,
        full_scale=data.full_scale,
        is_screened=data.is_screened,
    )
    if isinstance(data.inputs, np.ndarray):
        arrays["inputs"], dtypes["inputs"] = data.inputs, compact_dtype(data.inputs)
    else:
        header.inputs = store_all("inputs", data.inputs, data.column_types)
    return partial(DATASET.pieces, to_header(header, arrays), arrays, dtypes)


def save(data: Dataset, path: Path) -> str:
    """Returns its id."""
    digest = hashlib.sha256()
    with path.open("wb") as file:
        for piece in content_of(data)():
            digest.update(piece)
            file.write(piece)
    return digest.hexdigest()


def id_of(file: io.BufferedReader) -> str:
    file.seek(0)
    return hashlib.file_digest(file, "sha256").hexdigest()


def load(path: Path) -> Dataset:
    """Maps the file into memory."""
    stored, arrays = DATASET.unpack(path, "the dataset")

    def column(key: str, header: ColumnHeader) -> Column:
        is_packed = f"{key}.texts" in arrays
        levels = PackedTexts(arrays[f"{key}.texts"], arrays[f"{key}.offsets"]) if is_packed else header.levels
        return Column(codec_of_type(header.kind).CELLS, _usual(arrays[key]), levels)

    def table(part: str, columns: list[ColumnHeader]) -> Table:
        return {header.name: column(f"{part}.{index}", header) for index, header in enumerate(columns)}

    with reading("the dataset"):
        header = from_header(stored, arrays, DatasetHeader)
        data = Dataset(
            inputs=_usual(arrays["inputs"]) if "inputs" in arrays else table("inputs", header.inputs),
            targets=table("targets", header.targets),
            extras=table("extras", header.extras),
            column_types={} if "inputs" in arrays else {column.name: column.kind for column in header.inputs},
            layout=header.layout,
            missing=header.missing,
            notation=header.notation,
            full_scale=header.full_scale,
            is_screened=header.is_screened,
        )
        data.check_shape()
        return data


def _plain_types(table: Table) -> dict[str, str]:
    return {name: CATEGORY if column.type is TEXT else column.type.name for name, column in table.items()}


def _usual(array: Array) -> Array:
    """NumPy cannot subtract booleans, and overflows as it sums half floats."""
    if array.dtype == bool:
        return array.view(np.uint8)
    return array.astype(np.float32) if array.dtype == np.float16 else array
