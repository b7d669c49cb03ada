"""Temporary storage for more than memory should hold. The files have no name, so they end with the process."""

import math
import mmap
import os
import pickle
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import suppress
from typing import IO, Generic, TypeVar

import numpy as np
from numpy.typing import DTypeLike

from dnn._system.arrays import Array, blocks

T = TypeVar("T")

MEMORY_BYTES = 2**25  # of one array, beyond which it goes to a file
BLOCK_BYTES = 2**22


class Spool(Generic[T]):
    """Holds values in order, pickled. Several spools may share a file."""

    def __init__(self, beside: "Spool[T] | None" = None) -> None:
        self._file: IO[bytes] = beside._file if beside else tempfile.SpooledTemporaryFile(BLOCK_BYTES)  # noqa: SIM115
        self._owner, self._offsets = beside, list[int]()
        if not beside:
            weakref.finalize(self, self._file.close)

    def append(self, value: T) -> None:
        self._offsets.append(self._file.seek(0, 2))
        pickle.dump(value, self._file, pickle.HIGHEST_PROTOCOL)

    def __iter__(self) -> Iterator[T]:
        for offset in self._offsets:
            self._file.seek(offset)
            yield pickle.load(self._file)


class _SharedMap(mmap.mmap):
    """Of a temporary file, which holds whatever is written."""


def scratch_array(shape: tuple[int, ...], dtype: DTypeLike, is_mapped: bool = False) -> Array:
    """As `np.empty`. A large one is mapped from a temporary file, so that the system can page it out."""
    if (size := math.prod(shape) * np.dtype(dtype).itemsize) <= MEMORY_BYTES and not is_mapped:
        return np.empty(shape, dtype)
    with tempfile.TemporaryFile() as file:
        file.truncate(size)
        if hasattr(os, "posix_fallocate"):  # a full disk is an error here, but would be SIGBUS in a sparse file
            os.posix_fallocate(file.fileno(), 0, size)
        return np.frombuffer(_SharedMap(file.fileno(), size), dtype).reshape(shape)


def page_out(array: Array) -> None:
    """If it is part of a mapped file, that file's pages stop counting as this process's memory until they are used."""
    owner: object = array
    while isinstance(owner, np.ndarray | memoryview):
        owner = owner.base if isinstance(owner, np.ndarray) else owner.obj
    # A caller's own writable map may be private, and would lose its changes.
    if isinstance(owner, _SharedMap) or (isinstance(owner, mmap.mmap) and memoryview(owner).readonly):
        with suppress(AttributeError):  # Windows has no such advice
            owner.madvise(mmap.MADV_DONTNEED)


def take_streamed(array: Array, rows: Array) -> Array:
    """As `array[rows]`, for rising rows."""
    parts, start = [array[:0]], 0
    for block in streamed(array):
        first, end = rows.searchsorted([start, start + len(block)])
        parts.append(block[rows[first:end] - start])
        start += len(block)
    return np.concatenate(parts)


def streamed(array: Array) -> Iterator[Array]:
    """Its rows, a few megabytes at a time, and with no more than that in memory if it is mapped."""
    for rows in blocks(len(array), array[:1].nbytes, BLOCK_BYTES):
        try:
            yield array[rows]
        finally:
            page_out(array)
