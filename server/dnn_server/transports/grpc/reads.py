"""Bounds the memory of messages that are still arriving.

grpcio tells us a message's size only once all of it has come, so each read takes one of a few slots, and counts as
the largest message allowed. But a read cannot be withdrawn, and an idle stream always has one open. So a read that
gets nothing gives up its slot. Such reads are ended if the process grows by more than anything else explains.
"""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TypeAlias

import grpc

from dnn._system.resources import private_memory, return_free_memory
from dnn_api.status import to_status
from dnn_server.execution.budget import too_busy
from dnn_server.settings import MIB

POLL_SECONDS = 0.02
ARRIVING_BYTES = MIB  # of growth between two polls, which shows that the reads in the slots are getting something
Context: TypeAlias = "grpc.aio.ServicerContext[Any, Any]"


@dataclass(slots=True, eq=False)
class _Read:
    context: Context
    was_polled: bool = False
    ending: asyncio.Task[None] | None = None


class ReadLimiter:
    """The reads in slots have `memory` bytes, and the idle ones as much again."""

    def __init__(self, memory: int, message_bytes: int, accounted_memory: Callable[[], int]) -> None:
        self.memory, self.accounted_memory = memory, accounted_memory
        self.slot_count = max(2, memory // message_bytes)
        self._slots = asyncio.Semaphore(self.slot_count)
        self._in_slots, self._idle = set[_Read](), set[_Read]()
        self._is_polling = False
        self._last_memory = self._least_memory = 0

    async def read(self, context: Context, is_idle: bool = False) -> bytes | None:
        """None at the end of the caller's messages. `is_idle` is for a stream that may now stay quiet."""
        read = _Read(context)
        try:
            if is_idle:
                self._idle.add(read)
                self._poll_if_needed()
            else:
                if self._slots.locked():
                    self._poll_if_needed()
                await self._slots.acquire()
                self._in_slots.add(read)
            content = await context.read()
        except grpc.aio.BaseError:  # the caller has left, which is no fault of the service's
            raise asyncio.CancelledError from None
        finally:
            self._idle.discard(read)
            self._free_slot(read)
        if read.ending:
            await read.ending
            raise asyncio.CancelledError
        return content if isinstance(content, bytes) else None

    def _free_slot(self, read: _Read) -> None:
        if read in self._in_slots:
            self._in_slots.remove(read)
            self._slots.release()

    def _needs_polling(self) -> bool:
        return self._slots.locked() or len(self._idle) > self.slot_count

    def _poll_if_needed(self) -> None:
        if not self._is_polling and self._needs_polling():
            self._is_polling = True
            self._last_memory = self._least_memory = private_memory()
            asyncio.get_running_loop().call_later(POLL_SECONDS, self._poll)

    def _poll(self) -> None:
        if not self._needs_polling():
            self._is_polling = False
            return
        asyncio.get_running_loop().call_later(POLL_SECONDS, self._poll)
        memory = private_memory()
        if memory < self._last_memory + ARRIVING_BYTES and self._slots.locked():
            for read in [read for read in self._in_slots if read.was_polled]:
                self._idle.add(read)
                self._free_slot(read)
        for read in self._in_slots:
            read.was_polled = True
        self._last_memory, self._least_memory = memory, min(memory, self._least_memory)
        if len(self._idle) > self.slot_count and self._has_grown(memory):
            return_free_memory()  # what the allocator has merely kept is no sign
            if self._has_grown(private_memory()):
                self._end_idle_reads()

    def _has_grown(self, memory: int) -> bool:
        """Beyond the reads' own bounds. A reservation may be unused, so it only ever raises the limit."""
        return memory > self._least_memory + self.accounted_memory() + 2 * self.memory

    def _end_idle_reads(self) -> None:
        """Which of them are the cause cannot be told."""
        for read in self._idle:
            read.ending = asyncio.create_task(_abort(read.context))
        self._idle.clear()


async def _abort(context: Context) -> None:
    """From outside the handler, which must still collect its read: that is what frees gRPC's buffer."""
    with suppress(grpc.aio.BaseError):
        await context.abort(*to_status(too_busy()))
