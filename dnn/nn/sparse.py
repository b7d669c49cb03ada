"""Inputs that are nearly all zero, such as words or one of many categories. They cost by those that are not."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dnn._system.arrays import Array

# More rows share more inputs, but each row pays for all the inputs of its piece.
PIECE_ROWS = 64
SPARSE_COST = 20  # so a value that is not zero costs about as much as this many dense inputs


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

    def times(self, weights: Array) -> Array:
        """(..., inputs, units) -> (..., units, rows)"""
        product: Array = self.matrix @ weights[..., self.used, :]  # `take` would first copy a whole stack
        return product.mT

    def gradient(self, delta: Array) -> Array:
        """From d(loss)/d(product) (units, all rows) to d(loss)/d(weights) (used, units)."""
        gradient: Array = self.matrix.T @ delta[:, self.rows].T
        return gradient


@dataclass(frozen=True, slots=True)
class SparseRows:
    """Row r has inputs[starts[r] : starts[r + 1]], with their values."""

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

    def take(self, rows: Array) -> "SparseRows":
        counts = self.starts[rows + 1] - self.starts[rows]
        starts = _starts(counts)
        places = np.arange(starts[-1]) + np.repeat(self.starts[rows] - starts[:-1], counts)
        return SparseRows(starts, self.inputs[places], self.values[places])

    def part(self, rows: slice) -> "SparseRows":
        """A view."""
        return SparseRows(self.starts[rows.start : rows.stop + 1], self.inputs, self.values)

    def thinned(self, share: float, rng: np.random.Generator) -> "SparseRows":
        """Dropout: without a share of the values, and with the rest raised to make up for them."""
        entries = slice(self.starts[0], self.starts[-1])
        kept = rng.random(entries.stop - entries.start, np.float32) >= share
        starts = _starts(kept)[self.starts - entries.start]
        return SparseRows(starts, self.inputs[entries][kept], self.values[entries][kept] / (1 - share))

    def pieces(self, most_rows: int = PIECE_ROWS) -> Iterator[Piece]:
        for first in range(0, len(self.starts) - 1, most_rows):
            starts = self.starts[first : first + most_rows + 1]
            rows, entries = len(starts) - 1, slice(starts[0], starts[-1])
            used, places = np.unique(self.inputs[entries], return_inverse=True)
            matrix = np.zeros((rows, len(used)), self.values.dtype)
            matrix[np.arange(rows).repeat(starts[1:] - starts[:-1]), places] = self.values[entries]
            yield Piece(slice(first, first + rows), used, matrix)


def _starts(counts: Array) -> Array:
    return np.concatenate([[0], np.cumsum(counts)])
