"""What jobs need of a place to train."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import asynccontextmanager
from typing import Protocol

from dnn_server.workers.reports import Report
from dnn_server.workers.work import Work


class Slots:
    """CPUs for training, handed out first come, first served."""

    def __init__(self, count: int) -> None:
        self.count = count
        self._free = asyncio.Semaphore(count)
        self._turn = asyncio.Lock()  # one taker at a time gathers slots, or two could starve each other

    @asynccontextmanager
    async def take(self, wanted: int) -> AsyncIterator[None]:
        held = 0
        try:
            async with self._turn:
                while held < min(wanted, self.count):
                    await self._free.acquire()
                    held += 1
            yield
        finally:
            for _ in range(held):
                self._free.release()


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
