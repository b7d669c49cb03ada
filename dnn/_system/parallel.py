"""A pipeline over the parts of a large input: the caller reads and writes while a thread pool computes."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from contextvars import copy_context
from itertools import chain, islice
from typing import TypeVar

from dnn._system.resources import reuse_freed_memory, usable_cpus

T = TypeVar("T")
R = TypeVar("R")

MOST_THREADS = 8  # each holds a part in memory, and all share the GIL


class _OneBlasThread:
    """BLAS threads would spin against ours. The limit is the process's, so it lasts until its last user leaves."""

    def __init__(self) -> None:
        self._lock, self._limit, self._users = threading.Lock(), ExitStack(), 0

    def __enter__(self) -> None:
        from threadpoolctl import threadpool_limits

        with self._lock:
            if not self._users:
                self._limit.enter_context(threadpool_limits(1, "blas"))
            self._users += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._limit.close()


ONE_BLAS_THREAD = _OneBlasThread()


def ordered_map(function: Callable[[T], R], items: Iterable[T], threads: int = 0) -> Iterator[R]:
    """As `map`, with a few items under way at once. By default there is a thread for each CPU.

    The first item is done on the calling thread before another is read, so a small input starts no thread.
    """
    items = iter(items)
    yield from map(function, islice(items, 1))
    if second := list(islice(items, 1)):
        reuse_freed_memory()
        with ONE_BLAS_THREAD:
            yield from _on_threads(function, chain(second, items), threads or min(usable_cpus(), MOST_THREADS))


def _on_threads(function: Callable[[T], R], items: Iterator[T], threads: int) -> Iterator[R]:
    pool, pending = ThreadPoolExecutor(threads, "dnn-part"), deque[Future[R]]()
    try:
        for future in _submitted(pool, function, items):
            pending.append(future)
            while pending and (len(pending) > threads + 1 or pending[0].done()):
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def _submitted(pool: ThreadPoolExecutor, function: Callable[[T], R], items: Iterator[T]) -> Iterator[Future[R]]:
    """An error in reading an item takes that item's place, so the results before it are not lost."""
    try:
        for item in items:
            yield pool.submit(copy_context().run, function, item)
    except Exception as error:
        (failed := Future[R]()).set_exception(error)
        yield failed
