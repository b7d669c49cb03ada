"""Hands out a dataset's rows in encoded form. The data itself stays compact, and may be a mapped file."""

from collections.abc import Iterator

import numpy as np

from dnn._system.arrays import Array, blocks
from dnn.data.table import Inputs, Table, row_count
from dnn.encoding.encoder import Encoder
from dnn.encoding.targets import Target
from dnn.prediction import Notices

CACHE_BYTES = 96 * 2**20
FETCHED_VALUES = 2**19  # in one take: rows x (inputs + outputs)


class Batches:
    def __init__(self, inputs: Inputs, targets: Table, encoder: Encoder, target: Target) -> None:
        self.rows = row_count(inputs)
        self.fill = encoder.bind(inputs, Notices())
        self.width = encoder.width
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

    def take(self, rows: Array) -> tuple[Array, Array]:
        """x (rows, width + 1), ending in a column of ones, and y (outputs, rows). The next call reuses x."""
        if len(rows) > len(self.buffer):
            self.buffer = np.ones((len(rows), self.width + 1), np.float32)
        x = self.buffer[: len(rows)]
        if self.cache is None:
            self.fill(rows, x[:, :-1])
        else:
            self.cache.take(rows, axis=0, out=x, mode="clip")
        return x, self.target.expand(self.targets[rows])

    def in_blocks(self, rows: Array, widest_layer: int) -> Iterator[tuple[Array, Array]]:
        """As `take`, a block at a time and without the ones."""
        for block in blocks(len(rows), widest_layer, 2**18):
            x, y = self.take(rows[block])
            yield x[:, :-1], y
