from collections.abc import Iterator
from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]

# Rows are handled in blocks of about this many values, which stay in the CPU's cache.
BLOCK_VALUES = 2**17


def blocks(rows: int, width: int, values: int = BLOCK_VALUES) -> Iterator[slice]:
    """Slices that cover `rows` rows of `width` values each, about `values` values at a time."""
    step = max(1, values // max(1, width))
    return (slice(start, min(start + step, rows)) for start in range(0, rows, step))
