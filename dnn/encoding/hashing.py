"""Hashes of whole rows, which the order of the columns, the file's format and a number's last digits do not change."""

import hashlib
import math
from collections.abc import Iterator
from itertools import product

import numpy as np

from dnn._system.arrays import Array, blocks
from dnn._system.spool import streamed
from dnn.data.table import DATE, NUMBER, TEXT, Column, Inputs, Table, row_count
from dnn.data.words import fold
from dnn.encoding.categories import other_spelling
from dnn.encoding.targets import TASKS, class_indices
from dnn.schema import Schema

# A fraction is quantised to 1 / 2^bits of its column's spread. The columns whose values differ share the bits that it
# takes to tell all rows apart, and SPARE_BITS more. Each has about BITS_IN_SPREAD at a step as wide as its spread.
SPARE_BITS, BITS_IN_SPREAD, MOST_BITS = 22, 1.5, 16
OFFSET = 0.381966  # puts the edges between the quantised values where no round number lies
# Multi-probe hashing: so many numbers of a row, if within this share of a step of an edge, are tried beyond it too.
PROBED_NUMBERS, PROBE_REACH = 3, 0.3
PROBES = 2**PROBED_NUMBERS
PHOTOGRAPH_STEP = 101  # between the hashed values of a photograph: a prime, so that they lie all over it
SAMPLE_ROWS, COLLISION_ROWS = 2000, 50_000


class RowHasher:
    """Multilinear hashing: the sum of each cell's integer times its column's odd multiplier, modulo 2^64.

    The inputs and the targets are in the schema's form. `steps` has the quantisation step of each.
    """

    def __init__(self, schema: Schema, inputs: Inputs, targets: Table) -> None:
        self.rows, self.width = row_count(inputs), hashed_width(schema)
        if isinstance(inputs, np.ndarray) and (step := _pixel_step(schema)) > 1:
            inputs = np.concatenate([block[:, ::step].copy() for block in streamed(inputs)])
        multipliers = _mixed(np.arange(1, self.width + 1, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)) | 1
        self.numbers = [inputs] if isinstance(inputs, np.ndarray) else []  # each (rows, columns)
        self.is_number = np.ones(self.width, bool)
        self.exact = np.zeros(self.rows, np.uint64)  # the sum over the texts and the dates
        columns = _columns(schema, inputs, targets)
        for place, column in enumerate(columns, self.width - len(columns)):
            if column.type is TEXT:
                cells = np.fromiter(_text_hashes(column), np.uint64)[column.values]
            elif column.type is DATE:
                cells = _integers(np.floor(column.values + OFFSET))
            else:
                self.numbers.append(column.values[:, None])
                continue
            self.is_number[place] = False
            self.exact += cells * multipliers[place]
        self.multipliers = multipliers[self.is_number]

    def hashes(self, steps: Array) -> Array:
        """uint32 (rows,)"""
        return np.concatenate([_shortened(self._sums(rows, self._positions(rows, steps))) for rows in self._blocks()])

    def probes(self, steps: Array) -> Iterator[Array]:
        """uint32 (rows, probes) for each block of rows: a row's hash, and those that it had if it was rounded since."""
        count = min(PROBED_NUMBERS, len(self.multipliers))
        choices = np.array(list(product((0, 1), repeat=count)), np.uint64).T  # (count, probes)
        for rows in self._blocks():
            positions = self._positions(rows, steps)
            with np.errstate(invalid="ignore"):
                beyond_edge = np.nan_to_num(positions - positions.round(), nan=0.5)
            nearest = np.argpartition(np.abs(beyond_edge), count - 1)[:, :count]
            beyond_edge = np.take_along_axis(beyond_edge, nearest, 1)
            moves = np.where(beyond_edge < 0, 1, -1) * (np.abs(beyond_edge) < PROBE_REACH)
            yield _shortened(
                self._sums(rows, positions)[:, None] + (_integers(moves) * self.multipliers[nearest]) @ choices
            )

    def fit_steps(self) -> Array:
        """As coarse as still tells these rows apart. Whole numbers are not rounded by saving, and stay exact."""
        sample = self._matrix(self._sample(SAMPLE_ROWS)).astype(np.float64).T
        sample = np.where(np.isfinite(sample), sample, np.nan)
        sample = np.sort(np.where(np.isnan(sample), np.nan_to_num(np.fmin.reduce(sample, axis=1))[:, None], sample))
        has_fractions = ((sample % 1 > 0) | (np.abs(sample) > 2**23)).any(axis=1)  # float32 loses them there
        continuous = (has_fractions & ((np.diff(sample) > 0).sum(axis=1) > sample.shape[1] / 2)).sum()
        quartile_range, full_range = (np.ptp(np.quantile(sample, [q, 1 - q], axis=1), axis=0) for q in (0.25, 0))
        exponents = np.floor(np.log2(np.where(quartile_range, quartile_range, np.where(full_range, full_range, 1))))

        def steps_of(bits: int) -> Array:
            steps = np.ones(self.width)
            steps[self.is_number] = np.where(has_fractions, 2 ** (exponents - bits), 1)
            return steps

        bits = math.ceil((math.log2(self.rows) + SPARE_BITS) / max(1, continuous) - BITS_IN_SPREAD)
        if bits < MOST_BITS:
            # Correlated or skewed columns tell less than their number suggests.
            bits, distinct = max(0, bits), self._distinct_rows(steps_of(MOST_BITS))
            while bits < MOST_BITS and self._distinct_rows(steps_of(bits - 1)) < distinct:
                bits += 2
        return steps_of(min(bits, MOST_BITS))

    def _distinct_rows(self, steps: Array) -> int:
        rows = self._sample(COLLISION_ROWS)
        return len(np.unique(self._sums(rows, self._positions(rows, steps))))

    def _sample(self, most: int) -> slice:
        return slice(None, None, 1 + self.rows // max(100, min(most, 2**21 // self.width)))

    def _blocks(self) -> Iterator[slice]:
        return blocks(self.rows, self.width + PROBES)

    def _matrix(self, rows: slice) -> Array:
        """In float32, in which a file may have been saved."""
        with np.errstate(over="ignore"):
            return np.hstack([each[rows] for each in self.numbers], dtype=np.float32)

    def _positions(self, rows: slice, steps: Array) -> Array:
        """(rows, numbers), in steps. The edges are at the integers."""
        return np.asarray(self._matrix(rows) / steps[self.is_number] + OFFSET)

    def _sums(self, rows: slice, positions: Array) -> Array:
        return np.asarray(self.exact[rows] + _integers(np.floor(positions)) @ self.multipliers)


def hashed_width(schema: Schema) -> int:
    """The inputs and targets that go into a row's hash."""
    return len(range(0, schema.features, _pixel_step(schema))) + len(schema.targets)


def _pixel_step(schema: Schema) -> int:
    return PHOTOGRAPH_STEP if schema.embeds_images and schema.features > PHOTOGRAPH_STEP**2 else 1


def _columns(schema: Schema, inputs: Inputs, targets: Table) -> list[Column]:
    """A table's inputs, and then the targets. A class is its index, however it is spelled."""
    columns = [] if isinstance(inputs, np.ndarray) else [inputs[name] for name in schema.columns]
    if schema.classes:
        return [*columns, Column(NUMBER, class_indices(next(iter(targets.values())), schema.classes)[0])]
    return [*columns, *(Column(NUMBER, values) for values in TASKS[schema.task].matrix(targets).T)]


def _integers(values: Array) -> Array:
    return np.asarray(np.fmin(values, 2.0**62).clip(-(2.0**62))).astype(np.int64).view(np.uint64)  # fmin takes NaN too


def _text_hashes(column: Column) -> Iterator[int]:
    """Of each level, and then of a missing value, whose code is -1."""
    for level in (*column.levels, ""):
        text = other_spelling(fold(level)).encode(errors="replace")
        yield int.from_bytes(hashlib.blake2b(text, digest_size=8).digest())


def _shortened(sums: Array) -> Array:
    return (_mixed(sums) >> np.uint64(32)).astype(np.uint32)


def _mixed(values: Array) -> Array:
    """The finaliser of SplitMix64. Stored hashes depend on it."""
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        values = (values ^ (values >> np.uint64(shift))) * np.uint64(factor)
    return np.asarray(values ^ (values >> np.uint64(31)))
