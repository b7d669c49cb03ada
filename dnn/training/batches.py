"""Hands out a dataset's rows in encoded form. The data itself stays compact, and may be a mapped file."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from dnn._system.arrays import Array, blocks
from dnn.data.table import Inputs, Table, row_count
from dnn.encoding.encoder import Encoder
from dnn.encoding.targets import Target
from dnn.nn.sparse import SparseRows
from dnn.prediction import Notices

CACHE_BYTES = 96 * 2**20
FETCHED_VALUES = 2**19  # in one take: rows x (inputs + outputs)


class Rows(NamedTuple):
    x: Array  # (rows, dense inputs + 1), ending in a column of ones
    y: Array  # (outputs, rows)
    sparse: SparseRows | None


class Batches:
    def __init__(self, inputs: Inputs, targets: Table, encoder: Encoder, target: Target) -> None:
        self.rows = row_count(inputs)
        self.fill = encoder.bind(inputs, Notices())
        self.width = encoder.dense_width
        self.target = target
        self.targets = target.read(targets)
        # Encoding is repeated every epoch where it costs little, or its result would take much memory.
        self.cache: Array | None = None
        is_cheap = all(codec.is_cheap for codec in encoder.codecs)
        if not is_cheap and 4 * self.rows * (self.width + 1) <= CACHE_BYTES:
            self.cache = np.ones((self.rows, self.width + 1), np.float32)
            for block in blocks(self.rows, self.width):
                self.fill(block, self.cache[block, :-1])
        self.buffer = np.ones((0, self.width + 1), np.float32)
        find = encoder.bind_sparse(inputs, Notices())
        self.sparse = SparseRows.join(list(map(find, encoder.blocks(self.rows, 1)))) if find else None
        self.nonzeros = len(self.sparse.values) // self.rows if self.sparse else 0  # in an average row

    def take(self, rows: Array) -> Rows:
        """The next call reuses x."""
        if len(rows) > len(self.buffer):
            self.buffer = np.ones((len(rows), self.width + 1), np.float32)
        x = self.buffer[: len(rows)]
        if self.cache is None:
            self.fill(rows, x[:, :-1])
        else:
            self.cache.take(rows, axis=0, out=x, mode="clip")
        return Rows(x, self.target.expand(self.targets[rows]), self.sparse.take(rows) if self.sparse else None)

    def in_blocks(self, rows: Array, widest_layer: int) -> Iterator[Rows]:
        for block in blocks(len(rows), widest_layer + self.nonzeros, 2**18):
            yield self.take(rows[block])
