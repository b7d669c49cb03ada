"""A thread pool with time slicing, so that a short call does not wait for long ones to end."""

import asyncio
import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import CancelledError, ThreadPoolExecutor
from typing import TypeVar

from dnn._system.resources import usable_cpus
from dnn.data.reporting import Reporter

SLICE_SECONDS = 0.02
STUCK_SECONDS = 0.1  # a slice this long is in a step that cannot pause, such as reading a million records
MOST_PER_CPU = 4  # running at once, when all the others are stuck
MOST_THREADS = 128  # all but a few wait for a time slice
T = TypeVar("T")


class Threads:
    """A pool of its own, or large predictions could hold up checkpoints and publishing."""

    def __init__(self) -> None:
        self.slicer = TimeSlicer(max(2, usable_cpus()))
        self.pool = ThreadPoolExecutor(MOST_THREADS, "dnn-predict")

    async def run(self, work: Callable[[Reporter], T], decodes: bool = False) -> T:
        """`work` may be paused or ended whenever it reports progress. `decodes` says that it decodes pictures."""
        task = SlicedTask(self.slicer, decodes)

        def in_slices() -> T:
            with task:
                return work(task)

        try:
            return await asyncio.wrap_future(self.pool.submit(in_slices))
        finally:
            task.is_abandoned = True

    async def unless_light(self, is_light: bool, work: Callable[[], T]) -> T:
        """Light work runs on the event loop."""
        return work() if is_light else await self.run(lambda _: work())


class TimeSlicer:
    def __init__(self, cpus: int) -> None:
        self.cpus = cpus
        self._began: dict[SlicedTask, float] = {}
        self._queue = deque[SlicedTask]()
        self._changed = threading.Condition()

    def take(self, task: "SlicedTask") -> float:
        """Gives up any time slice that it has, and waits at the end of the queue. Returns when the new one began."""
        with self._changed:
            self.leave(task)
            self._queue.append(task)
            while not task.is_abandoned and task is not next(filter(self._may_start, self._queue), None):
                self._changed.wait(STUCK_SECONDS)
            self._queue.remove(task)
            self._began[task] = began = time.monotonic()
            self._changed.notify_all()
            return began

    def leave(self, task: "SlicedTask") -> None:
        with self._changed:
            self._began.pop(task, None)
            self._changed.notify_all()

    @property
    def decoding(self) -> int:
        """How many tasks are decoding pictures."""
        return sum(task.decodes for task in list(self._began))

    def _may_start(self, task: "SlicedTask") -> bool:
        lately = time.monotonic() - STUCK_SECONDS
        if task.decodes and self.decoding >= self.cpus:  # each may take much memory
            return False
        moving = sum(began > lately for began in self._began.values())
        return moving < self.cpus and len(self._began) < MOST_PER_CPU * self.cpus


class SlicedTask(Reporter):
    """One prediction's. At each step it lets others go first, or ends the work if its caller has left."""

    def __init__(self, slicer: TimeSlicer, decodes: bool) -> None:
        self.slicer = slicer
        self.decodes = decodes  # pictures
        self.is_abandoned = False
        self._ends = 0.0

    def __enter__(self) -> None:
        self.progress("waiting", 0, 0)

    def __exit__(self, *_: object) -> None:
        self.slicer.leave(self)

    def notice(self, text: str) -> None:
        """Not for the server's log."""

    def progress(self, stage: str, done: int, total: int) -> None:
        if time.monotonic() > self._ends:
            self._ends = self.slicer.take(self) + SLICE_SECONDS
        if self.is_abandoned:
            self.slicer.leave(self)
            raise CancelledError
