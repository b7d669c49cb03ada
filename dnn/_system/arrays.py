import math
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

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
