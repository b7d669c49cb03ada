"""Piecewise-linear encoding of numbers (Gorishniy et al. 2022), held as one value: a number's position among its bins.

Bin k, counted from the median, is the input clip(position - k, 0, 1), less 1 if k is negative. So all of a number's
bins times their weights are the running sum of those weights, read between its two nearest entries. Any other input
is folded as itself: one bin, with no clipping.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dnn._system.arrays import Array
from dnn._system.kernels import MATRIX, kernel

LAYOUT = "i8[:, ::1]"  # for each column: its first input, its bins, and those below the median


class BinLayout(NamedTuple):
    bins: int = 1
    below: int = 0  # of them, under the median


class PiecewiseLinearEncoding:
    """Of all the dense inputs: folded (rows, columns) stands for unfolded (rows, bins).

    In NumPy, a product with the unfolded rows is faster than any look-up.
    """

    def __init__(self, bin_layouts: Sequence[BinLayout]) -> None:
        self._bins, below = np.array(bin_layouts, np.int64).T
        firsts = self._bins.cumsum() - self._bins
        self._layout = np.column_stack([firsts, self._bins, below])
        steps = np.arange(self._bins.sum()) - (firsts + below).repeat(self._bins)
        is_plain, is_below = self._bins.repeat(self._bins) == 1, steps < 0
        self._steps = (steps + is_below).astype(np.float32)
        self._lows = np.where(is_plain, -np.inf, 0.0 - is_below).astype(np.float32)
        self._highs = np.where(is_plain, np.inf, 1.0 - is_below).astype(np.float32)

    def unfold(self, folded: Array) -> Array:
        x = folded.repeat(self._bins, axis=1)
        x -= self._steps
        np.maximum(x, self._lows, out=x)
        return np.minimum(x, self._highs, out=x)

    def product(self, folded: Array, matrix: Array, out: Array) -> None:
        """out <- unfold(folded) @ matrix"""
        np.matmul(folded, plain_rows_kernel.compiled(self._layout, matrix), out)
        product_kernel.compiled(folded, self._layout, matrix, out)

    def gradient(self, folded: Array, delta: Array, out: Array) -> None:
        """out <- unfold(folded).T @ delta"""
        gradient_kernel.compiled(folded, self._layout, delta, folded.T @ delta, out)


@kernel(LAYOUT, MATRIX)
def plain_rows_kernel(layout: Array, matrix: Array) -> Array:
    """The weights of each column that has no bins, which BLAS is faster at, and zeros for the others."""
    rows = np.empty((len(layout), matrix.shape[1]), np.float32)
    for column in range(len(layout)):
        first, bins, _ = layout[column]
        for unit in range(matrix.shape[1]):
            rows[column, unit] = matrix[first, unit] if bins == 1 else 0
    return rows


@kernel(MATRIX, LAYOUT, MATRIX, MATRIX)
def product_kernel(folded: Array, layout: Array, matrix: Array, out: Array) -> None:
    """Adds the bins' part."""
    units = range(out.shape[1])
    sums = np.empty((layout[:, 1].max() + 1, out.shape[1]), np.float32)  # at each edge of one number's bins
    for column in range(len(layout)):
        first, bins, below = layout[column]
        if bins == 1:
            continue
        sums[below] = 0
        for edge in range(below, bins):
            for unit in units:
                sums[edge + 1, unit] = sums[edge, unit] + matrix[first + edge, unit]
        for edge in range(below - 1, -1, -1):
            for unit in units:
                sums[edge, unit] = sums[edge + 1, unit] - matrix[first + edge, unit]
        for row in range(len(out)):
            place = folded[row, column] + np.float32(below)
            low = np.uint32(min(max(int(place), 0), bins - 1))  # an unsigned index needs no test for being negative
            high, part = low + np.uint32(1), place - np.float32(low)
            for unit in units:
                out[row, unit] += sums[low, unit] + part * (sums[high, unit] - sums[low, unit])


@kernel(MATRIX, LAYOUT, MATRIX, MATRIX, MATRIX)
def gradient_kernel(folded: Array, layout: Array, delta: Array, plain_gradient: Array, out: Array) -> None:
    units = range(out.shape[1])
    derivatives = np.empty((layout[:, 1].max() + 1, out.shape[1]), np.float32)  # of the sums at each edge
    for column in range(len(layout)):
        first, bins, below = layout[column]
        if bins == 1:
            for unit in units:
                out[first, unit] = plain_gradient[column, unit]
            continue
        derivatives[:] = 0
        for row in range(len(delta)):
            place = folded[row, column] + np.float32(below)
            low = np.uint32(min(max(int(place), 0), bins - 1))
            high, part = low + np.uint32(1), place - np.float32(low)
            for unit in units:
                value = delta[row, unit]
                derivatives[low, unit] += value - part * value
                derivatives[high, unit] += part * value
        # A bin's weight is in every sum beyond it, as seen from the median.
        for edge in range(bins - 1, below - 1, -1):
            for unit in units:
                out[first + edge, unit] = derivatives[edge + 1, unit]
                derivatives[edge, unit] += derivatives[edge + 1, unit]
        for edge in range(below):
            for unit in units:
                out[first + edge, unit] = -derivatives[edge, unit]
                derivatives[edge + 1, unit] += derivatives[edge, unit]
