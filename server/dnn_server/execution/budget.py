"""The memory of all calls in flight together. A call reserves what it is about to use, or waits for it."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass, field

from dnn.errors import LimitExceeded
from dnn.options import flag
from dnn_server.settings import MIB

UNCOUNTED_BYTES = 2**17
SMALL_BYTES = 16 * MIB  # calls up to this have a pool of their own, which large ones cannot use up
SMALL_SHARE = 0.25
WAIT_SECONDS = 20
LOOK_SECONDS = 1
STALL_SECONDS = 3  # after which a caller who takes none of an answer makes way for those who wait


def too_busy(limit: str = "max_calls_mib", what: str = "memory") -> LimitExceeded:
    error = LimitExceeded(
        f"other calls hold the server's {what}: try again, or send fewer rows at a time (dnn serve {flag(limit)})"
    )
    error.is_passing = True
    return error


class Room:
    """Lets tasks wait until something has been given back."""

    def __init__(self) -> None:
        self._freed = asyncio.Event()

    def announce(self) -> None:
        self._freed.set()

    async def wait_for(self, has_room: Callable[[], bool]) -> bool:
        """False if it took too long."""
        with suppress(TimeoutError):
            async with asyncio.timeout(WAIT_SECONDS):
                while not has_room():
                    self._freed.clear()
                    with suppress(TimeoutError):
                        await asyncio.wait_for(self._freed.wait(), LOOK_SECONDS)
                return True
        return False


@dataclass(slots=True)
class Pool:
    size: float
    held: int = 0
    held_by_waiters: int = 0
    senders: dict["Lease", Callable[[], None]] = field(default_factory=dict)  # each ends its call if that has stalled

    def make_room(self, more: int) -> bool:
        """If all who hold any are waiting, one goes ahead whatever it needs, or none ever would."""
        if self.held + more <= self.size or self.held == self.held_by_waiters:
            return True
        for end_if_stalled in self.senders.values():
            end_if_stalled()
        return False


class Budget:
    def __init__(self, size: int) -> None:
        self.small, self.large = Pool(SMALL_SHARE * size), Pool((1 - SMALL_SHARE) * size)
        self.room = Room()


class Lease:
    """One call's share. A transport makes it, and releases it once the answer has left."""

    __slots__ = ("budget", "held", "pool")

    def __init__(self, budget: Budget) -> None:
        self.budget, self.pool, self.held = budget, budget.small, 0
        _CURRENT.set(self)

    def hold(self, size: int) -> None:
        """For bytes that have already come, and so cannot wait."""
        pool = self.budget.large if size > SMALL_BYTES else self.budget.small
        others = pool.held - self.held if pool is self.pool else pool.held
        if others and others + size > (1 + SMALL_SHARE) * pool.size:
            pool.make_room(size)
            raise too_busy()
        self._move(pool, size)

    async def grow(self, more: int) -> None:
        total, before = self.held + more, self.pool
        pool = self.budget.large if total > SMALL_BYTES else before
        wanted, waiting = more if pool is before else total, self.held
        if pool.held + wanted > pool.size:
            before.held_by_waiters += waiting
            self.budget.room.announce()
            try:
                if not await self.budget.room.wait_for(lambda: pool.make_room(wanted)):
                    raise too_busy()
            finally:
                before.held_by_waiters -= waiting
        self._move(pool, total)

    def send(self, size: int, end_if_stalled: Callable[[], None]) -> None:
        """The call now holds only its answer of `size` bytes: as a message, serialised, and in the transport."""
        held = min(self.held, 3 * size)
        self._move(self.budget.large if held > SMALL_BYTES else self.budget.small, held)
        if held:
            self.pool.senders[self] = end_if_stalled

    def release(self, *_: object) -> None:
        if self.held:
            self._move(self.budget.small, 0)

    def _move(self, pool: Pool, size: int) -> None:
        self.pool.held -= self.held
        self.pool.senders.pop(self, None)
        self.pool, self.held = pool, size
        pool.held += size
        self.budget.room.announce()


_CURRENT = ContextVar[Lease]("lease")


def hold(size: int) -> None:
    """For the call that is running, all of whose bytes so far these are."""
    if size > UNCOUNTED_BYTES:
        _CURRENT.get().hold(size)


async def reserve(size: int) -> None:
    """For the call that is running."""
    if size > UNCOUNTED_BYTES:
        await _CURRENT.get().grow(size)
