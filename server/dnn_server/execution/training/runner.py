"""What jobs need of a place to train."""

import asyncio
import math
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from typing import Protocol

from dnn_server.execution.training.reports import Report
from dnn_server.execution.training.work import Work


class Slots:
    """A slot for each run, and its memory, handed out first come, first served."""

    def __init__(self, count: int, memory: float = math.inf) -> None:
        self.count = count
        self.memory = memory
        self._held: list[int] = []  # bytes, for each run
        self._freed = asyncio.Event()
        self._first_in_line = asyncio.Lock()  # only the first in line may take, or small runs could starve a large one

    @asynccontextmanager
    async def take(self, memory: int) -> AsyncIterator[None]:
        async with self._first_in_line:
            while self._held and (len(self._held) >= self.count or sum(self._held) + memory > self.memory):
                self._freed.clear()
                await self._freed.wait()
            self._held.append(memory)
        try:
            yield
        finally:
            self._held.remove(memory)
            self._freed.set()


class CpuAllocator:
    """Slots that no run holds are lent to those that can use more CPUs, until another run needs one."""

    def __init__(self, count: int) -> None:
        self.count = count
        self._most: dict[Callable[[int], None], int] = {}

    @contextmanager
    def joined(self, most: int, tell: Callable[[int], None]) -> Iterator[None]:
        """`tell` gets the run's number of CPUs, now and whenever a run comes or goes."""
        self._most[tell] = most
        try:
            self._share()
            yield
        finally:
            del self._most[tell]
            self._share()

    def _share(self) -> None:
        left = self.count
        for place, (tell, most) in enumerate(sorted(self._most.items(), key=lambda run: run[1])):
            cpus = max(1, min(most, left // (len(self._most) - place)))
            left -= cpus
            tell(cpus)


class Runner(Protocol):
    slots: Slots

    @property
    def parallel(self) -> int:
        """How many runs can make progress at once."""

    def run(self, work: Work, stopping: asyncio.Event) -> AsyncGenerator[Report]:
        """The reports of `perform`, with the files that they name in `work.folder`.

        Raises WorkerDied if the reports end while they are still being read. Closing the generator
        frees the CPU. Once `stopping` is set, the reports soon end.
        """
