"""Loops that Numba compiles, for the `fast` extra. Numba is imported only when a loop is first asked for.

A loop takes all that it needs as arguments or from its own file: Numba's cache notices changes to that file alone.
"""

from collections.abc import Callable
from functools import cache, cached_property
from importlib import import_module
from typing import Any, Generic, ParamSpec, TypeVar

from dnn._system.lazy import without_collecting

P = ParamSpec("P")
R = TypeVar("R")

NUMBA, NUMPY = "numba", "numpy"
NUMBA_BYTES = 120 * 2**20  # that it adds to a process
# Sums may be reordered, so that they are vectorised. NaN and infinity keep their meaning: they show divergence.
OPTIONS = {"nogil": True, "error_model": "numpy", "fastmath": {"reassoc", "contract", "nsz"}}
# The types in a signature.
VECTOR, MATRIX, STRIDED, WHOLES = "f4[::1]", "f4[:, ::1]", "f4[:, :]", "i8[::1]"


@cache
def has_numba() -> bool:
    try:
        with without_collecting():
            return not import_module(NUMBA).config.DISABLE_JIT
    except ImportError:  # also where it is older than the NumPy beside it
        return False


class Kernel(Generic[P, R]):
    def __init__(self, loop: Callable[P, R], signature: str) -> None:
        self.loop = loop
        self.signature = signature

    @cached_property
    def compiled(self) -> Callable[P, R]:
        try:
            return self._compile(is_cached=True)
        except Exception:  # no folder can be written, or what it holds is damaged
            return self._compile(is_cached=False)

    def _compile(self, is_cached: bool) -> Callable[P, R]:
        with without_collecting():  # the first load imports most of Numba
            numba: Any = import_module(NUMBA)
            compiled: Callable[P, R] = numba.njit(self.signature, cache=is_cached, **OPTIONS)(self.loop)
        return compiled


def kernel(*arguments: str) -> Callable[[Callable[P, R]], Kernel[P, R]]:
    """Takes the type of each argument, in Numba's notation."""
    return lambda loop: Kernel(loop, f"({', '.join(arguments)},)")
