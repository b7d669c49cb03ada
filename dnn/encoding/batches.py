"""Hands out a dataset's rows in encoded form. The data itself stays compact, and may be a mapped file."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from dnn._system.arrays import Array, blocks
from dnn.data.table import Inputs, Table, row_count
from dnn.encoding.encoder import Encoder
from dnn.encoding.targets import Target
from dnn.nn.network import Network
from dnn.nn.piecewise_linear import PiecewiseLinearEncoding
from dnn.nn.sparse import SparseRows
from dnn.prediction import Notices

CACHE_BYTES = 96 * 2**20
FETCHED_VALUES = 2**19  # in one take: rows x (inputs + outputs)


class Rows(NamedTuple):
    x: Array  # (rows, dense inputs), folded where `Batches.piecewise` is set
    y: Array  # (outputs, rows)
    sparse: SparseRows | None
    weights: Array | None  # (rows,), with a mean of 1 over the dataset


class Batches:
    """Threads may share it."""

    def __init__(
        self,
        inputs: Inputs,
        targets: Table,
        encoder: Encoder,
        target: Target,
        fast: bool = False,
        weights: Array | None = None,
    ) -> None:
        self.inputs = inputs
        self.weights = None if weights is None else (weights / weights.mean()).astype(np.float32)
        self.rows = row_count(inputs)
        self.fast = fast
        self.fill = encoder.bind_folded(inputs, fast)
        folded = [layout for codec in encoder.codecs for layout in codec.bin_layouts]
        piecewise = PiecewiseLinearEncoding(folded) if len(folded) < encoder.dense_width else None
        self.piecewise = piecewise if fast else None
        self._folding = piecewise
        self._folded_width = len(folded)
        self.width = len(folded) if fast else encoder.dense_width
        self.target = target
        self.units = encoder.windows.context_of(inputs).scale if encoder.windows else None  # of each row's target
        self.targets = target.read(targets)
        # Encoding is repeated every epoch where it costs little, or its result would take much memory.
        self.cache: Array | None = None
        is_cheap = all(codec.is_cheap for codec in encoder.codecs)
        if not is_cheap and 4 * self.rows * len(folded) <= CACHE_BYTES:
            self.cache = np.empty((self.rows, len(folded)), np.float32)
            for block in blocks(self.rows, len(folded)):
                self.fill(block, self.cache[block])
        find = encoder.bind_sparse(inputs, Notices())
        self.sparse = SparseRows.join(list(map(find, encoder.blocks(self.rows, 1)))) if find else None
        self.nonzeros = len(self.sparse.values) // self.rows if self.sparse else 0  # in an average row

    def take(self, rows: Array, unfolded: bool = False) -> Rows:
        rows = np.ascontiguousarray(rows, np.intp)
        if self.cache is None:
            self.fill(rows, x := np.empty((len(rows), self._folded_width), np.float32))
        else:
            x = self.cache.take(rows, axis=0)
        return Rows(
            self._folding.unfold(x) if self._folding and (unfolded or not self.fast) else x,
            self.target.expand(self.targets[rows]),
            self.sparse.take(rows, self.fast) if self.sparse else None,
            None if self.weights is None else self.weights[rows],
        )

    def target_moments(self, rows: Array) -> tuple[Array, Array]:
        """The weighted mean and variance of each output's target as the loss takes it, over the rows that have it."""
        sums = np.zeros((3, self.target.width))
        for block in blocks(len(rows), self.target.width):
            y = self.target.expand(self.targets[rows[block]]).astype(np.float64)
            weights = np.ones(y.shape[1]) if self.weights is None else self.weights[rows[block]]
            sums += np.array([~np.isnan(y), np.nan_to_num(y), np.nan_to_num(y) ** 2]) @ weights
        mean, mean_square = sums[1:] / np.where(sums[0], sums[0], 1)
        return mean, np.maximum(0, mean_square - np.square(mean))

    def best_constant(self, rows: Array) -> Array:
        """The outputs with the least loss on these rows: their mean, or a quantile."""
        if (level := self.target.scaling.objective.quantile) is None:
            return self.target_moments(rows)[0]
        y = self.targets[rows]
        weights = ~np.isnan(y) * (1.0 if self.weights is None else self.weights[rows, None]) + 1e-30
        return np.asarray(np.quantile(np.nan_to_num(y), level, axis=0, weights=weights, method="inverted_cdf"))

    def in_blocks(self, rows: Array, network: Network, unfolded: bool = False) -> Iterator[Rows]:
        for block in blocks(len(rows), max(self.width, *network.sizes[1:]) + self.nonzeros):
            yield self.take(rows[block], unfolded)
