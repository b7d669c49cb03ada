import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager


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
