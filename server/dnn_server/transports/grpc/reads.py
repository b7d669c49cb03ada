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
SLOT_GROWTH = 1.25
LARGE_BYTES = 2 * MIB  # of a message; our own clients send less at a time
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
            self._end_idle_reads_if_grown()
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
            self._last_memory = self._least_memory = private_memory()
            asyncio.get_running_loop().call_later(POLL_SECONDS, self._poll)

    def _poll(self) -> None:
        memory = private_memory()
        is_quiet = memory < self._last_memory + ARRIVING_BYTES
        self._last_memory, self._least_memory = memory, min(memory, self._least_memory)
        self._replace_silent_reads(is_quiet)
        self._end_idle_reads_if_grown(memory)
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
        for read in self._in_slots:
            read.was_polled = True
        self._fill_slots()

    def _end_idle_reads_if_grown(self, memory: int = 0) -> None:
        """All of them, because which are the cause cannot be told. A reservation may be unused, so this can be late."""
        if not (self._is_polling and self._has_many_open()):
            return
        limit = self._least_memory + self.accounted_memory() + 2 * self.memory
        if (memory or private_memory()) <= limit:
            return
        return_free_memory()  # what the allocator has merely kept is no sign
        if private_memory() > limit:
            for read in self._idle:
                read.ending = asyncio.create_task(_abort(read.context))
            self._idle.clear()


async def _abort(context: Context) -> None:
    """From outside the handler, which must still collect its read: that is what frees gRPC's buffer."""
    with suppress(grpc.aio.BaseError):
        await context.abort(*to_status(too_busy()))
