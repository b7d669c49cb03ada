"""Inputs that are nearly all zero, such as words or one of many categories. They cost by those that are not."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dnn._system.arrays import Array, blocks
from dnn._system.kernels import MATRIX, VECTOR, WHOLES, kernel

# More rows share more inputs, but each row pays for all the inputs of its piece.
PIECE_ROWS = 64
SPARSE_COST = 20  # so a value that is not zero costs about as much as this many dense inputs

Listed = tuple[Array, Array, Array]  # the fields of SparseRows, as kernels take them
LISTED = (WHOLES, "i4[::1]", VECTOR)


def row_products(dense_weights: float, nonzeros: float, units: int) -> float:
    """The multiplications that one row costs a network whose first layer has `units`."""
    return dense_weights + nonzeros * SPARSE_COST * units


class Entries(NamedTuple):
    """The values that are not zero, in any order."""

    rows: Array
    inputs: Array
    values: Array

    @classmethod
    def of_ones(cls, inputs: Array) -> "Entries":
        """From (any, rows): the inputs that are 1 in each row. A negative one stands for none."""
        known = inputs >= 0
        rows = known.nonzero()[1]
        return cls(rows, inputs[known], np.ones(len(rows), np.float32))


class Piece(NamedTuple):
    """Some rows, as an ordinary matrix of the inputs that they touch."""

    rows: slice
    used: Array
    matrix: Array  # (rows, used)


class Pieces(NamedTuple):
    """Rows that are ready to be multiplied in NumPy."""

    pieces: Iterable[Piece]

    def add_product(self, table: Array, sums: Array) -> None:
        """table is (..., inputs, units), and sums (..., rows, units)."""
        for rows, used, matrix in self.pieces:
            sums[..., rows, :] += matrix @ table[..., used, :]  # `take` would first copy a whole stack

    def gradient(self, delta: Array) -> tuple[Array, Array]:
        """From d(loss)/d(sums) to the inputs that are used, and d(loss)/d(their weights)."""
        parts = [(used, matrix.T @ delta[rows]) for rows, used, matrix in self.pieces]
        if len(parts) == 1:
            return parts[0]
        all_used = np.unique(np.concatenate([used for used, _ in parts]))
        gradient = np.zeros((len(all_used), delta.shape[1]), parts[0][1].dtype)
        for used, part in parts:
            gradient[all_used.searchsorted(used)] += part
        return all_used, gradient


class ListedRows(NamedTuple):
    """The same for the kernels, which go through the values one by one."""

    starts: Array
    inputs: Array
    values: Array

    def add_product(self, table: Array, sums: Array) -> None:
        product_kernel.compiled(self.starts, self.inputs, self.values, table, sums)

    def gradient(self, delta: Array) -> tuple[Array, Array]:
        return gradient_kernel.compiled(self.starts, self.inputs, self.values, delta)


Ready = Pieces | ListedRows


@kernel(*LISTED, MATRIX, MATRIX)
def product_kernel(starts: Array, inputs: Array, values: Array, table: Array, sums: Array) -> None:
    for row in range(len(sums)):
        for entry in range(starts[row], starts[row + 1]):
            source, value = inputs[entry], values[entry]
            for unit in range(sums.shape[1]):
                sums[row, unit] += value * table[source, unit]


@kernel(*LISTED, MATRIX)
def gradient_kernel(starts: Array, inputs: Array, values: Array, delta: Array) -> tuple[Array, Array]:
    own, count = inputs[starts[0] : starts[-1]], 0
    used, places = np.empty(len(own), np.int64), np.empty(own.max() + 1 if len(own) else 0, np.int32)
    for source in own:
        places[source] = -1
    for source in own:
        if places[source] < 0:
            used[count], places[source] = source, count
            count += 1
    gradient = np.zeros((count, delta.shape[1]), np.float32)
    for row in range(len(delta)):
        for entry in range(starts[row], starts[row + 1]):
            place, value = places[inputs[entry]], values[entry]
            for unit in range(delta.shape[1]):
                gradient[place, unit] += value * delta[row, unit]
    return used[:count], gradient


@dataclass(frozen=True, slots=True)
class SparseRows:
    """Compressed sparse rows (CSR): row r has inputs[starts[r] : starts[r + 1]], with their values."""

    starts: Array
    inputs: Array
    values: Array

    @classmethod
    def of(cls, rows: int, parts: Sequence[Entries]) -> "SparseRows":
        row, inputs, values = map(np.concatenate, zip(*parts, strict=True))
        order = np.argsort(row, kind="stable")
        starts = _starts(np.bincount(row, minlength=rows))
        return cls(starts, inputs[order].astype(np.int32), values[order].astype(np.float32))

    @classmethod
    def join(cls, parts: Sequence["SparseRows"]) -> "SparseRows":
        starts = _starts(np.concatenate([np.diff(part.starts) for part in parts]))
        return cls(starts, np.concatenate([p.inputs for p in parts]), np.concatenate([p.values for p in parts]))

    def take(self, rows: Array, fast: bool = False) -> "SparseRows":
        take = take_kernel.compiled if fast else take_rows
        return SparseRows(*take(self.starts, self.inputs, self.values, rows))

    def part(self, rows: slice) -> "SparseRows":
        """A view."""
        return SparseRows(self.starts[rows.start : rows.stop + 1], self.inputs, self.values)

    def within(self, inputs: range) -> "SparseRows":
        """With the values of these inputs alone."""
        kept = (inputs.start <= self.inputs) & (self.inputs < inputs.stop)
        return SparseRows(_starts(kept)[self.starts], self.inputs[kept], self.values[kept])

    def thinned(self, share: float, rng: np.random.Generator, fast: bool = False) -> "SparseRows":
        """Dropout: without a share of the values, and with the rest raised to make up for them."""
        draws = rng.random(self.starts[-1] - self.starts[0], np.float32)
        thin = thin_kernel.compiled if fast else thin_rows
        return SparseRows(*thin(self.starts, self.inputs, self.values, draws, share))

    def ready(self, fast: bool = False, for_one_use: bool = False) -> Ready:
        if fast:
            return ListedRows(self.starts, self.inputs, self.values)
        pieces = map(self.piece, blocks(len(self.starts) - 1, 1, PIECE_ROWS))
        return Pieces(pieces if for_one_use else list(pieces))

    def piece(self, rows: slice) -> Piece:
        starts = self.starts[rows.start : rows.stop + 1]
        count, entries = len(starts) - 1, slice(starts[0], starts[-1])
        used, places = np.unique(self.inputs[entries], return_inverse=True)
        matrix = np.zeros((count, len(used)), self.values.dtype)
        matrix[np.arange(count).repeat(starts[1:] - starts[:-1]), places] = self.values[entries]
        return Piece(rows, used, matrix)


def take_rows(starts: Array, inputs: Array, values: Array, rows: Array) -> Listed:
    counts = starts[rows + 1] - starts[rows]
    own_starts = _starts(counts)
    places = np.arange(own_starts[-1]) + np.repeat(starts[rows] - own_starts[:-1], counts)
    return own_starts, inputs[places], values[places]


@kernel(*LISTED, "i8[:]")
def take_kernel(starts: Array, inputs: Array, values: Array, rows: Array) -> Listed:
    own_starts = np.zeros(len(rows) + 1, np.int64)
    for place, row in enumerate(rows):
        own_starts[place + 1] = own_starts[place] + starts[row + 1] - starts[row]
    own_inputs, own_values, count = np.empty(own_starts[-1], np.int32), np.empty(own_starts[-1], np.float32), 0
    for row in rows:
        for entry in range(starts[row], starts[row + 1]):
            own_inputs[count], own_values[count] = inputs[entry], values[entry]
            count += 1
    return own_starts, own_inputs, own_values


def thin_rows(starts: Array, inputs: Array, values: Array, draws: Array, share: float) -> Listed:
    entries, kept = slice(starts[0], starts[-1]), draws >= share
    return _starts(kept)[starts - starts[0]], inputs[entries][kept], values[entries][kept] / (1 - share)


@kernel(*LISTED, VECTOR, "f4")
def thin_kernel(starts: Array, inputs: Array, values: Array, draws: Array, share: float) -> Listed:
    own_starts, count = np.zeros(len(starts), np.int64), 0
    own_inputs, own_values = np.empty(len(draws), np.int32), np.empty(len(draws), np.float32)
    for row in range(len(starts) - 1):
        for entry in range(starts[row], starts[row + 1]):
            own_inputs[count], own_values[count] = inputs[entry], values[entry] / (1 - share)
            count += draws[entry - starts[0]] >= share  # a branch would be mispredicted
        own_starts[row + 1] = count
    return own_starts, own_inputs[:count], own_values[:count]


def _starts(counts: Array) -> Array:
    return np.concatenate([[0], np.cumsum(counts)])
