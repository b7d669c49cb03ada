"""Inputs with their targets, in memory and as a file."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from dnn import archive
from dnn.archive import text, texts
from dnn.arrays import Array, blocks
from dnn.errors import InvalidInput, counted, quoted
from dnn.table import BOOLEAN, CATEGORY, DATE, KINDS, Column, Inputs, Table, row_count, unmasked

FORMAT = 1
# Squares and sums of anything larger overflow float64.
LARGEST_NUMBER = 1e150
LAST_DATE = 253402300800  # the year 10000


def as_inputs(data: Any) -> Inputs:
    """A mapping becomes a table, and anything else an array of numbers."""
    if isinstance(data, Mapping):
        return {str(name): Column.of(values) for name, values in data.items()}
    try:
        array = np.asarray(unmasked(data))
    except ValueError as error:
        raise InvalidInput("the rows differ in length: give every row the same number of values") from error
    if array.dtype.kind not in "biuf":
        raise InvalidInput("an array must hold numbers only: give text and gaps as named columns")
    return array[..., 0] if array.ndim == 4 and array.shape[-1] == 1 else array  # images with one channel


def as_targets(data: Any) -> dict[str, Column]:
    if isinstance(data, Mapping):
        return {str(name): Column.of(values) for name, values in data.items()}
    array = data if isinstance(data, np.ndarray) else np.array(data, dtype=object)
    if array.ndim not in (1, 2) or (array.dtype == object and any(map(np.ndim, array.flat))):
        raise InvalidInput("the targets must be one value, or one list of equal length, for each row")
    if array.ndim == 1 or array.shape[1] == 1:
        return {"target": Column.of(array.reshape(-1))}
    return {f"target_{index + 1}": Column.of(column) for index, column in enumerate(array.T)}


def compact(array: Array) -> Array:
    """The same numbers in the smallest type that holds them exactly."""
    if array.dtype == np.uint8:
        return array
    for dtype in (np.uint8, np.int16, np.float32):
        with np.errstate(invalid="ignore", over="ignore"):
            parts = (array[rows] for rows in blocks(len(array), math.prod(array.shape[1:])))
            if all(np.array_equal(part.astype(dtype), part, equal_nan=dtype is np.float32) for part in parts):
                return array.astype(dtype, copy=False)
    return array.astype(np.float64, copy=False)


def check_finite(tensor: Array) -> float:
    """Returns the largest magnitude."""
    if not tensor.size:
        return 0.0
    largest = max(-float(np.minimum.reduce(tensor, None)), float(np.maximum.reduce(tensor, None)))
    if largest <= LARGEST_NUMBER:
        return largest
    for rows in blocks(len(tensor), tensor[0].size):
        part = tensor[rows].reshape(rows.stop - rows.start, -1).astype(np.float64)
        for row, feature in np.argwhere(~(np.abs(part) <= LARGEST_NUMBER))[:1]:
            value = part[row, feature]
            what = "NaN" if np.isnan(value) else "infinity" if np.isinf(value) else f"too large ({value:g})"
            raise InvalidInput(
                f"row {rows.start + row + 1}, feature {feature + 1} is {what}: a tensor takes finite "
                "numbers only, so replace the value or leave the row out (named columns may have gaps)"
            )
    return largest


def check_column(name: str, column: Column) -> None:
    values = column.values
    if column.kind not in KINDS or values.ndim != 1:
        raise InvalidInput(f"column {quoted(name)} must have one dimension and a kind out of {KINDS}")
    if column.kind == CATEGORY:
        if values.dtype.kind not in "iu" or ((values < -1) | (values >= len(column.levels))).any():
            raise InvalidInput(f"column {quoted(name)} has a code that is neither -1 nor one of its texts")
        return
    if column.kind == BOOLEAN:
        wrong = (values != 0) & (values != 1) & ~np.isnan(values)
    else:
        wrong = np.abs(values) > np.float64(LAST_DATE if column.kind == DATE else LARGEST_NUMBER)
    if wrong.any():
        raise InvalidInput(
            f"row {wrong.argmax() + 1}, column {quoted(name)}: {values[wrong][0]} is out of range for a "
            f"{column.kind}; replace it, or leave the cell empty"
        )


@dataclass(frozen=True)
class Dataset:
    """`inputs` is a table, or an array shaped (rows, features) or (rows, height, width)."""

    inputs: Inputs
    targets: Table
    layout: Sequence[str] = ()  # the columns of the file that it came from, in order
    missing: Sequence[str] = ()  # the user's own markers for a missing cell

    def __len__(self) -> int:
        return row_count(self.inputs)

    @property
    def features(self) -> int:
        return math.prod(self.inputs.shape[1:]) if isinstance(self.inputs, np.ndarray) else len(self.inputs)

    def check_shape(self) -> None:
        if isinstance(self.inputs, np.ndarray) and self.inputs.ndim not in (2, 3):
            raise InvalidInput(
                f"the inputs must be shaped (rows, features) or (rows, height, width), got {self.inputs.shape}"
            )
        if not self.features or not len(self):
            raise InvalidInput("there is nothing to train on: the inputs have no rows or no columns")
        if not self.targets:
            raise InvalidInput("there are no targets: say what the model should predict")
        if row_count(self.targets) != len(self):
            raise InvalidInput(
                f"there are {counted(len(self), 'row')} of inputs and {row_count(self.targets):,} of targets"
            )

    def check(self) -> None:
        self.check_shape()
        if isinstance(self.inputs, np.ndarray):
            check_finite(self.inputs)
        else:
            for name, column in self.inputs.items():
                check_column(name, column)
        for name, column in self.targets.items():
            check_column(name, column)
            if (gaps := column.gaps()).any():
                raise InvalidInput(f"row {gaps.argmax() + 1} has no {quoted(name)} (it is empty or NaN): leave it out")

    def to_bytes(self) -> bytes:
        header: dict[str, Any] = {"layout": list(self.layout), "missing": list(self.missing)}
        arrays = {}
        for part, data in (("inputs", self.inputs), ("targets", self.targets)):
            if isinstance(data, np.ndarray):
                arrays[part] = compact(data)
                continue
            header[part] = [{"name": n, "kind": c.kind, "levels": list(c.levels)} for n, c in data.items()]
            for index, column in enumerate(data.values()):
                values = column.values.astype(np.int32) if column.kind == CATEGORY else compact(column.values)
                arrays[f"{part}.{index}"] = values
        return archive.pack("dataset", FORMAT, header, arrays)

    @classmethod
    def open(cls, path: Path) -> "Dataset":
        """Maps a dataset file into memory."""
        header, arrays = archive.unpack(path, "dataset", FORMAT, "the dataset")

        def table(part: str) -> Table:
            return {
                text(spec["name"]): Column(spec["kind"], arrays[f"{part}.{index}"], texts(spec.get("levels", [])))
                for index, spec in enumerate(header[part])
            }

        with archive.reading("the dataset"):
            inputs = arrays["inputs"] if "inputs" in arrays else table("inputs")
            data = cls(inputs, table("targets"), texts(header.get("layout", [])), texts(header.get("missing", [])))
            data.check_shape()
            return data
