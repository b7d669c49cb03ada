"""Threads for one training run. Unlike those of BLAS they sleep when idle, and none waits for one that is late."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from typing import Any, TypeVar

T = TypeVar("T")

_ENDED = object()


class ThreadPool:
    """The calling thread and its helpers. What they compute never depends on how many they are."""

    def __init__(self, most: int = 1) -> None:
        self.most = most
        self.size = most  # may be changed between calls
        self._helpers = ThreadPoolExecutor(max(1, most - 1), "dnn-train")

    def run(self, tasks: Iterable[Iterator[object]]) -> None:
        """To their ends. Round-robin, an item at a time, so that five tasks keep two threads equally busy."""
        line = deque(tasks)
        wanted = range(min(self.size, self.most, len(line)) - 1)
        helping = [self._helpers.submit(copy_context().run, _work, line) for _ in wanted]
        try:
            _work(line)
        except BaseException:
            line.clear()
            raise
        finally:
            begun = [helper for helper in helping if not helper.cancel()]
            errors = [helper.exception() for helper in begun]
        for error in filter(None, errors):
            raise error

    def map(self, function: Callable[..., T], *arguments: Iterable[Any]) -> list[T]:
        results: dict[int, T] = {}

        def task(place: int, given: tuple[Any, ...]) -> Iterator[None]:
            results[place] = function(*given)
            yield from ()

        self.run(task(place, given) for place, given in enumerate(zip(*arguments, strict=True)))
        return [results[place] for place in range(len(results))]


def _work(line: deque[Iterator[object]]) -> None:
    while True:
        try:
            task = line.popleft()
        except IndexError:
            return
        if next(task, _ENDED) is not _ENDED:
            line.append(task)
