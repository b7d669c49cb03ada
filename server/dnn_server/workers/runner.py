"""What jobs need of a place to train."""

import asyncio
import math
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import asynccontextmanager
from typing import Protocol

from dnn_server.workers.reports import Report
from dnn_server.workers.work import Work


class Slots:
    """CPUs and memory for training, handed out first come, first served."""

    def __init__(self, count: int, memory: float = math.inf) -> None:
        self.count = count
        self.memory = memory
        self._held: list[tuple[int, int]] = []  # CPUs and bytes, for each run
        self._freed = asyncio.Event()
        self._turn = asyncio.Lock()  # only the first in line may take, or small runs could starve a large one

    @asynccontextmanager
    async def take(self, cpus: int, memory: int) -> AsyncIterator[None]:
        async with self._turn:
            while self._held and not self._has_room(cpus, memory):
                self._freed.clear()
                await self._freed.wait()
            self._held.append((cpus, memory))
        try:
            yield
        finally:
            self._held.remove((cpus, memory))
            self._freed.set()

    def _has_room(self, cpus: int, memory: int) -> bool:
        held_cpus, held_memory = map(sum, zip(*self._held, strict=True))
        return bool(held_cpus + cpus <= self.count and held_memory + memory <= self.memory)


class Runner(Protocol):
    slots: Slots

    @property
    def parallel(self) -> int:
        """How many one-thread runs can make progress at once."""

    def run(self, work: Work, stopping: asyncio.Event) -> AsyncGenerator[Report]:
        """The reports of `perform`, with the files that they name in `work.folder`.

        Raises WorkerDied if the reports end while they are still being read. Closing the generator
        frees the CPU. Once `stopping` is set, the reports soon end.
        """
