"""Training in worker processes on this machine."""

import asyncio
import signal
import socket
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress

import msgspec

from dnn._system.resources import usable_cpus
from dnn_api.errors import WorkerDied
from dnn_server.execution.processes import ONE_THREAD, lower_priority, spawn, stalled
from dnn_server.execution.training.reports import LONGEST_LINE, STOP, Report, to_line
from dnn_server.execution.training.runner import CpuAllocator, Slots
from dnn_server.execution.training.work import Work
from dnn_server.settings import ServerSettings

REPORTS: msgspec.json.Decoder[Report] = msgspec.json.Decoder(Report)


class LocalRunner:
    def __init__(self, settings: ServerSettings) -> None:
        self.settings = settings
        self.parallel = settings.job_slots or usable_cpus()
        self.slots = Slots(self.parallel, settings.training_memory)
        self.cpu_allocator = CpuAllocator(self.parallel)

    async def run(self, work: Work, stopping: asyncio.Event) -> AsyncGenerator[Report]:
        ours, theirs = socket.socketpair()
        with ours:
            with theirs:
                process = spawn(theirs, ["dnn_server.execution.training.worker"], ONE_THREAD | {"TMPDIR": work.folder})
            lower_priority(process.pid, self.settings.worker_nice)
            watchdog = asyncio.create_task(stalled(process.pid, self.settings.stall_seconds))
            watchdog.add_done_callback(lambda _: process.kill())
            try:
                async with aclosing(_converse(ours, work, stopping, self.cpu_allocator)) as reports:
                    async for report in reports:
                        yield report
            finally:
                has_stalled = not watchdog.cancel()
                process.kill()  # no effect on one that has already ended, which keeps its exit status
                status = await asyncio.to_thread(process.wait)
        if has_stalled:
            raise WorkerDied(f"its worker made no progress for {self.settings.stall_seconds:g} seconds")
        if status >= 0:
            raise WorkerDied(f"its worker exited with status {status}")
        hint = ", as when memory runs out" if -status == signal.SIGKILL else ""
        raise WorkerDied(f"its worker was killed by signal {-status} ({signal.strsignal(-status)}){hint}")


async def _converse(
    connection: socket.socket, work: Work, stopping: asyncio.Event, cpu_allocator: CpuAllocator
) -> AsyncGenerator[Report]:
    reader, writer = await asyncio.open_unix_connection(sock=connection.dup(), limit=LONGEST_LINE)

    def tell(line: bytes) -> None:
        if not writer.is_closing():
            writer.write(line)

    async def relay_stop() -> None:
        await stopping.wait()
        tell(STOP)

    writer.write(to_line(work))
    relay = asyncio.create_task(relay_stop())
    try:
        with suppress(ConnectionError), cpu_allocator.joined(work.config.threads, lambda cpus: tell(to_line(cpus))):
            while (line := await reader.readline()).endswith(b"\n"):
                yield REPORTS.decode(line)
    finally:
        relay.cancel()
        writer.close()
