"""Bounds the memory of messages that are still arriving.

grpcio tells us a message's size only once all of it has come, so each read takes one of a few slots, and counts as
the largest message allowed. But a read cannot be withdrawn, and an idle stream always has one open. So a read that
gets nothing gives up its slot. Such reads are ended if the process grows by more than anything else explains.
"""

import asyncio
import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TypeAlias

import grpc

from dnn._system.resources import private_memory, return_free_memory
from dnn_api.status import to_status
from dnn_server.execution.budget import SMALL_BYTES, too_busy
from dnn_server.settings import MIB

POLL_SECONDS = 0.02
ARRIVING_BYTES = MIB  # of growth between two polls, which shows that the reads in the slots are getting something
WINDOW_BYTES = MIB  # HTTP/2 flow control: what a call may send before it is read
SLOT_GROWTH = 1.25
LARGE_BYTES = 2 * MIB  # of a message; our own clients send less at a time
Context: TypeAlias = "grpc.aio.ServicerContext[Any, Any]"


@dataclass(slots=True, eq=False)
class _Read:
    context: Context
    memory_before: int = 0  # the process's, when it stopped counting as a slot
    was_polled: bool = False
    ending: asyncio.Task[None] | None = None


class ReadLimiter:
    """The reads in slots have `memory` bytes, and the others as much again. Without `accounted_memory`, none ends."""

    def __init__(self, memory: int, message_bytes: int, accounted_memory: Callable[[], int] | None) -> None:
        self.memory, self.accounted_memory = memory, accounted_memory
        self._slots = self._usual_slots = max(2, memory // message_bytes)
        self._waiting: dict[_Read, asyncio.Future[None]] = {}  # oldest first
        self._in_slots, self._idle = set[_Read](), set[_Read]()
        self._is_polling = False
        self._last_memory = self._least_memory = 0

    async def read(self, context: Context, is_idle: bool = False) -> bytes | None:
        """None at the end of the caller's messages. `is_idle` is for a stream that may now stay quiet."""
        read = _Read(context)
        try:
            if is_idle:
                self._idle.add(read)
                self._start_polling()
                read.memory_before = self._last_memory
            elif len(self._in_slots) < self._slots:
                self._in_slots.add(read)
            else:
                self._waiting[read] = slot = asyncio.get_running_loop().create_future()
                self._start_polling()
                await slot
            content = await context.read()
        except grpc.aio.BaseError:  # the caller has left, which is no fault of the service's
            raise asyncio.CancelledError from None
        finally:
            self._waiting.pop(read, None)
            self._idle.discard(read)
            self._in_slots.discard(read)
            self._fill_slots()
        if read.ending:
            await read.ending
            raise asyncio.CancelledError
        if not isinstance(content, bytes):
            return None
        if len(content) > LARGE_BYTES:  # copying it has kept the event loop from polling
            self._end_reads_if_grown()
        if len(content) > SMALL_BYTES:  # gRPC's copies, which the allocator would keep and so hide the next growth
            return_free_memory()
        return content

    def _fill_slots(self) -> None:
        while self._waiting and len(self._in_slots) < self._slots:
            read = next(iter(self._waiting))
            if not (slot := self._waiting.pop(read)).cancelled():
                self._in_slots.add(read)
                slot.set_result(None)

    def _has_many_open(self) -> bool:
        return len(self._idle) + len(self._in_slots) > self._usual_slots

    def _start_polling(self) -> None:
        if not self._is_polling and (self._waiting or self._has_many_open()):
            self._is_polling = True
            self._last_memory = self._least_memory = self._measure()
            for read in self._idle:
                read.memory_before = self._last_memory
            asyncio.get_running_loop().call_later(POLL_SECONDS, self._poll)

    def _poll(self) -> None:
        memory = self._measure()
        is_quiet = memory < self._last_memory + ARRIVING_BYTES
        self._last_memory, self._least_memory = memory, min(memory, self._least_memory)
        self._replace_silent_reads(is_quiet)
        self._end_reads_if_grown(memory)
        self._is_polling = bool(self._waiting) or self._has_many_open()
        if self._is_polling:
            asyncio.get_running_loop().call_later(POLL_SECONDS, self._poll)

    def _replace_silent_reads(self, is_quiet: bool) -> None:
        """As in TCP's slow start, the slots grow while nothing arrives, so that silent callers hold up nobody."""
        silent = {read for read in self._in_slots if read.was_polled}
        if not (is_quiet and self._waiting):
            self._slots = self._usual_slots
        elif silent:
            self._slots = max(self._usual_slots, math.ceil(SLOT_GROWTH * len(silent)))
            self._in_slots -= silent
            self._idle |= silent
            for read in silent:
                read.memory_before = self._last_memory
        for read in self._in_slots:
            read.was_polled = True
        self._fill_slots()

    def _end_reads_if_grown(self, memory: int = 0) -> None:
        """Which are the cause cannot be told, so innocent ones may end too. An unused reservation delays this."""
        if not (self._is_polling and self.accounted_memory):
            return
        allowed = self.accounted_memory() + 2 * self.memory
        if (memory or self._measure()) - allowed <= self._least_memory:
            return
        return_free_memory()  # what the allocator has merely kept is no sign
        if (unexplained := self._measure() - allowed) <= self._least_memory:
            return
        unexplained -= WINDOW_BYTES * len(self._waiting)
        for slot in self._waiting.values():
            if not slot.cancelled():
                slot.set_exception(too_busy())
        self._waiting.clear()
        # Only a read that was open through all of that growth can have caused it.
        for read in [read for read in self._idle if read.memory_before < unexplained]:
            read.ending = asyncio.create_task(_abort(read.context))
            self._idle.remove(read)
        self._least_memory = min((read.memory_before for read in self._idle), default=self._last_memory)

    def _measure(self) -> int:
        try:
            return private_memory()
        except OSError:  # out of file descriptors, which must not stop the polling
            return self._last_memory


async def _abort(context: Context) -> None:
    """From outside the handler, which must still collect its read: that is what frees gRPC's buffer."""
    with suppress(grpc.aio.BaseError):
        await context.abort(*to_status(too_busy()))
