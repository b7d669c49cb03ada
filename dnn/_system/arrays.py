import math
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

Array = NDArray[Any]

# Rows are handled in blocks of about this many values, which stay in the CPU's cache.
BLOCK_VALUES = 2**17


def blocks(rows: int, width: int, values: int = BLOCK_VALUES) -> Iterator[slice]:
    """Slices that cover `rows` rows of `width` values each, about `values` values at a time."""
    step = max(1, values // max(1, width))
    for start in range(0, rows, step):
        yield slice(start, min(start + step, rows))


def aligned(shape: tuple[int, ...], dtype: DTypeLike = np.float32) -> Array:
    """Zeros that start on a cache line, so that no vector load straddles two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    raw = np.zeros(size + 64, np.uint8)
    return raw[-raw.ctypes.data % 64 :][:size].view(dtype).reshape(shape)


@lru_cache(maxsize=32)
def ones(count: int, dtype: np.dtype[Any]) -> Array:
    """Shared, so not to be changed. A product with them is several times quicker than a small sum."""
    return np.ones(count, dtype)


def shares(count: int, parts: int) -> list[slice]:
    """At most `parts` slices of about equal length that cover `count`. In float32, each starts on a cache line."""
    return list(blocks(count, 1, -(-count // (16 * parts)) * 16))


def index_type(count: int) -> type[np.signedinteger[Any]]:
    """Row numbers are most of what a long table's training keeps in memory."""
    return np.int32 if count < 2**31 else np.int64


def marked_rows(mask: Array) -> Array:
    return np.flatnonzero(mask).astype(index_type(len(mask)))


def union_of_rows(row_sets: Iterable[Array], count: int) -> Array:
    """In order."""
    mask = np.zeros(count, bool)
    for rows in row_sets:
        for block in blocks(len(rows), 1):
            mask[rows[block]] = True
    return marked_rows(mask)


class Factors(NamedTuple):
    """The distinct values are numbered in rising order."""

    codes: Array  # for each row
    firsts: Array  # for each value, its first row
    counts: Array


def factorize(values: Array) -> Factors:
    """What `np.unique` gives, in a third of the memory. NaN is one value."""
    dtype, ordered = index_type(len(values)), np.sort(values)
    starts = marked_rows(np.r_[True, (ordered[1:] != ordered[:-1]) & ~np.isnan(ordered[:-1])][: len(values)])
    distinct = ordered[starts]
    del ordered
    codes, firsts = np.empty(len(values), dtype), np.full(len(distinct), len(values), dtype)
    for rows in blocks(len(values), 1):
        order = np.argsort(values[rows])  # a search for rising values stays in the cache
        codes[rows][order] = distinct.searchsorted(values[rows][order])
        np.minimum.at(firsts, codes[rows], np.arange(rows.start, rows.stop, dtype=dtype))
    return Factors(codes, firsts, np.diff(starts, append=dtype(len(values))))
