"""What a run computes with."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from dnn._system.arrays import Array, shares
from dnn._system.crew import Crew
from dnn.nn.ramps import Ramps

Product = Callable[[Array, Array, Array], object]  # out <- a @ b

SMALL_PRODUCT = 2**21  # multiplications. `dot` is quicker to call than `matmul`, but first fills `out` with zeros.
SMALLEST_PART = 2**22  # that is worth waking a thread for


@dataclass(frozen=True, kw_only=True)
class Means:
    fast: bool = False  # compiled kernels, in place of their NumPy twins
    ramps: Ramps | None = None  # where the dense inputs come folded
    crew: Crew = field(default_factory=Crew)
    parts: int = 1  # that one network's large products are cut into. Rounding depends on it.

    def product(self, multiplications: int) -> Product:
        """For one of that size, into a contiguous array."""
        if (parts := min(self.parts, multiplications // SMALLEST_PART)) > 1:
            return partial(self._in_parts, parts)
        return np.ndarray.dot if multiplications < SMALL_PRODUCT else np.matmul

    def _in_parts(self, parts: int, a: Array, b: Array, out: Array) -> None:
        """Along the longer side, since each part copies the whole of the other matrix."""
        if len(out) >= out.shape[1]:
            self.crew.map(lambda rows: np.matmul(a[rows], b, out[rows]), shares(len(out), parts))
        else:
            self.crew.map(lambda units: np.matmul(a, b[:, units], out[:, units]), shares(out.shape[1], parts))


PLAIN = Means()
