"""The dataset file, which docs/grpc.md describes. Its name is its SHA-256, so it needs no checksum."""

import hashlib
import io
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated

import msgspec
import numpy as np

from dnn._system.arrays import Array
from dnn.data.dataset import Dataset, compact
from dnn.data.notation import OPEN, Notation
from dnn.data.sheet import CATEGORY
from dnn.data.table import TEXT, Column, Table
from dnn.encoding.encoder import codec_of_type
from dnn.formats.archive import Arrays, Format, from_header, reading, to_header

DATASET = Format("dataset", 1, has_checksum=False)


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


def to_bytes(data: Dataset) -> bytes:
    arrays: Arrays = {}

    def store(part: str, table: Table, column_types: Mapping[str, str]) -> list[ColumnHeader]:
        for index, column in enumerate(table.values()):
            arrays[f"{part}.{index}"] = (
                column.values.astype(np.int32) if column.type is TEXT else compact(column.values)
            )
        return [ColumnHeader(name, column_types[name], list(column.levels)) for name, column in table.items()]

    header = DatasetHeader(
        targets=store("targets", data.targets, _plain_types(data.targets)),
        extras=store("extras", data.extras, _plain_types(data.extras)),
        layout=list(data.layout),
        missing=list(data.missing),
        notation=data.notation,
        full_scale=data.full_scale,
        is_screened=data.is_screened,
    )
    if isinstance(data.inputs, np.ndarray):
        arrays["inputs"] = compact(data.inputs)
    else:
        header.inputs = store("inputs", data.inputs, data.column_types)
    return DATASET.pack(to_header(header, arrays), arrays)


def save(data: Dataset, path: Path) -> str:
    """Returns its id."""
    path.write_bytes(content := to_bytes(data))
    return hashlib.sha256(content).hexdigest()


def id_of(file: io.BufferedReader) -> str:
    file.seek(0)
    return hashlib.file_digest(file, "sha256").hexdigest()


def load(path: Path) -> Dataset:
    """Maps the file into memory."""
    stored, arrays = DATASET.unpack(path, "the dataset")

    def table(part: str, columns: list[ColumnHeader]) -> Table:
        return {
            column.name: Column(codec_of_type(column.kind).CELLS, _usual(arrays[f"{part}.{index}"]), column.levels)
            for index, column in enumerate(columns)
        }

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
