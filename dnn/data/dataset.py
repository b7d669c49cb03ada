"""Inputs with their targets, ready to train on."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import chain
from typing import Any, cast

import numpy as np

from dnn._system.arrays import Array, blocks
from dnn._system.spool import BLOCK_BYTES, page_out, streamed, take_streamed
from dnn.data.notation import OPEN, Notation
from dnn.data.parts import SAMPLE_BYTES, SAMPLE_ROWS
from dnn.data.sheet import Sheet
from dnn.data.table import LARGEST_NUMBER, TEXT, Column, Inputs, PackedTexts, Table, row_count, take_rows, take_table
from dnn.data.weights import check_some, read_weights
from dnn.errors import InvalidInput, counted, listed, quoted

FEWEST_SAMPLED = 500  # rows, however wide
FIRST_TRIED = 16  # rows, which mostly show that a type is too small


@dataclass(frozen=True, kw_only=True)
class Dataset:
    """`inputs` is a table, or an array shaped (rows, features), (rows, height, width) or (rows, height, width, 3)."""

    inputs: Inputs
    targets: Table
    column_types: Mapping[str, str] = field(default_factory=dict)  # of a table's columns
    extras: Table = field(default_factory=dict)  # columns that a setting names, which need not be inputs
    layout: Sequence[str] = ()  # the columns of the file that it came from, in order
    missing: Sequence[str] = ()  # the user's own markers for a missing cell
    notation: Notation = OPEN
    full_scale: int = 0  # as in `ImageInfo`, if the inputs were picture files
    is_screened: bool = False  # for outliers and leaks, as it was read

    def __len__(self) -> int:
        return row_count(self.inputs)

    @property
    def features(self) -> int:
        return math.prod(self.inputs.shape[1:]) if isinstance(self.inputs, np.ndarray) else len(self.inputs)

    def take(self, rows: Array) -> "Dataset":
        targets, extras = take_table(self.targets, rows), take_table(self.extras, rows)
        return replace(self, inputs=take_rows(self.inputs, rows), targets=targets, extras=extras)

    @cached_property
    def sample(self) -> "Dataset":
        """Some rows at random, in their order; or all, if they are few. It always has the same."""
        return self.sampled(min(SAMPLE_ROWS, max(FEWEST_SAMPLED, SAMPLE_BYTES // (8 * self.features))))

    def sampled(self, rows: int) -> "Dataset":
        """Up to so many."""
        if len(self) <= rows:
            return self
        chosen = np.unique(np.random.default_rng(0).integers(len(self), size=rows))
        return self._with_arrays(lambda array: take_streamed(array, chosen))

    def parts(self) -> Iterator["Dataset"]:
        """Of a size that memory holds."""

        def copied(rows: slice, array: Array) -> Array:
            part = array[rows].copy()
            page_out(array)
            return part

        slices = list(blocks(len(self), 8 * self.features, SAMPLE_BYTES // 4))
        return iter([self]) if len(slices) == 1 else (self._with_arrays(partial(copied, rows)) for rows in slices)

    def with_distinct_levels(self) -> "Dataset":
        """In memory, where they were packed."""

        def distinct(column: Column) -> Column:
            return Column.of_texts(column.levels, column.values) if isinstance(column.levels, PackedTexts) else column

        return self._with_columns(distinct)

    def _with_arrays(self, change: Callable[[Array], Array]) -> "Dataset":
        data = self._with_columns(lambda column: Column(column.type, change(column.values), column.levels).compacted())
        return replace(data, inputs=change(self.inputs)) if isinstance(self.inputs, np.ndarray) else data

    def _with_columns(self, change: Callable[[Column], Column]) -> "Dataset":
        def changed(table: Table) -> Table:
            return {name: change(column) for name, column in table.items()}

        inputs = self.inputs if isinstance(self.inputs, np.ndarray) else changed(self.inputs)
        return replace(self, inputs=inputs, targets=changed(self.targets), extras=changed(self.extras))

    def weights(self, column: str) -> Array | None:
        """None where no column is named."""
        if not column:
            return None
        table = {**({} if isinstance(self.inputs, np.ndarray) else self.inputs), **self.extras}
        sheet = Sheet.of("the dataset", table or {"": next(iter(self.targets.values()))})
        weights = read_weights(sheet, sheet.find(column))
        check_some(bool(weights.any()))
        return weights

    def check_shape(self) -> None:
        if isinstance(self.inputs, np.ndarray) and not (self.inputs.ndim in (2, 3) or self.inputs.shape[3:] == (3,)):
            raise InvalidInput(
                f"the inputs must be shaped (rows, features), (rows, height, width) or (rows, height, width, 3), "
                f"got {self.inputs.shape}"
            )
        if not self.features or not len(self):
            raise InvalidInput("there is nothing to train on: the inputs have no rows or no columns")
        if not self.targets:
            raise InvalidInput("there are no targets: say what the model should predict")
        check_same_rows(len(self), self.targets)
        if self.extras and row_count(self.extras) != len(self):
            raise InvalidInput(
                f"the columns {listed(self.extras)} must have a value for each of the {len(self):,} rows"
            )

    def check(self) -> None:
        self.check_shape()
        if isinstance(self.inputs, np.ndarray):
            check_finite(self.inputs)
        else:
            _check_table(self.inputs)
        _check_table(self.extras)
        _check_table(self.targets)
        counts = {name: column.missing_count() for name, column in self.targets.items()}
        for rows in blocks(len(self), len(counts)) if all(counts.values()) else ():
            if (is_missing := unlabelled_rows(take_table(self.targets, rows))).any():
                row, names = rows.start + is_missing.argmax() + 1, listed(self.targets)
                raise InvalidInput(f"row {row} has no {names} (it is empty or NaN): leave it out")
        if empty := [name for name, count in counts.items() if count == len(self)]:
            raise InvalidInput(f"no row has a value for the target {listed(empty)}: leave it out")


def unlabelled_rows(targets: Table) -> Array:
    """Marks the rows that have none of the targets. One that has some still counts for those."""
    return np.asarray(np.all([column.is_missing() for column in targets.values()], axis=0))


def check_same_rows(rows: int, targets: Table) -> None:
    if row_count(targets) != rows:
        raise InvalidInput(f"there are {counted(rows, 'row')} of inputs and {row_count(targets):,} of targets")


def _check_table(table: Table) -> None:
    for name, column in table.items():
        if column.values.ndim != 1 or (column.type is TEXT and not _has_valid_codes(column)):
            raise InvalidInput(f"column {quoted(name)} must have one value for each row, and codes from -1 to its last")
        if any(np.any(column.type.outside(block)) for block in streamed(column.values)):
            Sheet.of("the dataset", {name: column}).typed(name, column.type)  # which names the cell


def _has_valid_codes(column: Column) -> bool:
    in_range = (-1 <= block.min() <= block.max() < len(column.levels) for block in streamed(column.values))
    return column.values.dtype.kind in "iu" and all(in_range)


def compact(array: Array) -> Array:
    """The same numbers in the smallest type that holds them exactly."""
    return array.astype(compact_dtype(array), copy=False)


def compact_dtype(array: Array) -> np.dtype[Any]:
    if array.dtype == np.uint8:
        return array.dtype
    if array.dtype.kind in "iu" and array.size and _largest_magnitude(array) > 2**53:
        return array.dtype  # a float would round these
    start = array[:FIRST_TRIED].copy()
    page_out(array)
    for dtype in (np.uint8, np.int16, np.float32):
        with np.errstate(invalid="ignore", over="ignore"):
            parts = chain([start], streamed(array))
            if all(np.array_equal(part.astype(dtype), part, equal_nan=dtype is np.float32) for part in parts):
                return np.dtype(dtype)
    return np.dtype(np.float64)


def _largest_magnitude(array: Array) -> float:
    """NaN if there is one."""
    if array.nbytes > BLOCK_BYTES and len(array) > 1:
        return max(map(_largest_magnitude, streamed(array)), key=lambda size: math.inf if size != size else size)
    low, high = np.minimum.reduce(array, None).item(), np.maximum.reduce(array, None).item()
    return cast(float, max(-low, high))


def check_finite(tensor: Array) -> float:
    """Returns the largest magnitude."""
    if not tensor.size:
        return 0.0
    largest = float(_largest_magnitude(tensor))
    if largest <= LARGEST_NUMBER:
        return largest
    for rows in blocks(len(tensor), tensor[0].size):
        part = tensor[rows].reshape(rows.stop - rows.start, -1).astype(np.float64)
        for row, feature in np.argwhere(~(np.abs(part) <= LARGEST_NUMBER))[:1]:
            value = part[row, feature]
            what = "NaN" if np.isnan(value) else "infinity" if np.isinf(value) else f"too large ({value:g})"
            raise InvalidInput(
                f"row {rows.start + row + 1}, feature {feature + 1} is {what}: a tensor takes finite "
                "numbers only, so replace the value or leave the row out (named columns may have missing values)"
            )
    return largest
