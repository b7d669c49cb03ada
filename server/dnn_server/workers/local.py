"""Training in worker processes on this machine."""

import asyncio
import os
import signal
import socket
import subprocess
import sys
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress

import msgspec

from dnn_api.errors import WorkerDied
from dnn_server.settings import NICEST
from dnn_server.workers.reports import LONGEST_LINE, Report, to_line
from dnn_server.workers.runner import Slots
from dnn_server.workers.work import Work

REPORTS: msgspec.json.Decoder[Report] = msgspec.json.Decoder(Report)
THREAD_VARIABLES = ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "OMP_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")


class LocalRunner:
    def __init__(self, slots: int, nice: int) -> None:
        self.nice = nice
        self.slots = Slots(slots)
        self.parallel = slots

    async def run(self, work: Work, stopping: asyncio.Event) -> AsyncGenerator[Report]:
        ours, theirs = socket.socketpair()
        with ours:
            with theirs:
                process = spawn(
                    theirs, ["dnn_server.workers.worker"], dict.fromkeys(THREAD_VARIABLES, str(work.recipe.threads))
                )
            _lower_priority(process.pid, self.nice)
            try:
                async with aclosing(_converse(ours, work, stopping)) as reports:
                    async for report in reports:
                        yield report
            finally:
                process.kill()  # no effect on one that has already ended, which keeps its exit status
                status = await asyncio.to_thread(process.wait)
        if status >= 0:
            raise WorkerDied(f"its worker exited with status {status}")
        hint = ", as when memory runs out" if -status == signal.SIGKILL else ""
        raise WorkerDied(f"its worker was killed by signal {-status} ({signal.strsignal(-status)}){hint}")


def _lower_priority(pid: int, nice: int) -> None:
    with suppress(OSError):  # only root may go below the server's own niceness
        os.setpriority(os.PRIO_PROCESS, pid, nice)
        if nice == NICEST and sys.platform == "linux":
            os.sched_setscheduler(pid, os.SCHED_IDLE, os.sched_param(0))  # see dnn._system.scheduling


def spawn(
    connection: socket.socket, module: list[str], variables: dict[str, str], quiet: bool = False
) -> subprocess.Popen[bytes]:
    """Runs one of our modules, with the connection as its standard input and without the server's tokens."""
    # Not multiprocessing, which would run an embedding script again. -P keeps the current folder off the path.
    return subprocess.Popen(
        [sys.executable, "-P", "-m", *module],
        stdin=connection.fileno(),
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL if quiet else None,
        env={name: value for name, value in os.environ.items() if not name.startswith("DNN_")} | variables,
    )


async def _converse(connection: socket.socket, work: Work, stopping: asyncio.Event) -> AsyncGenerator[Report]:
    reader, writer = await asyncio.open_unix_connection(sock=connection.dup(), limit=LONGEST_LINE)

    async def relay_stop() -> None:
        await stopping.wait()
        if not writer.is_closing():
            writer.write(b"stop\n")

    writer.write(to_line(work))
    relay = asyncio.create_task(relay_stop())
    try:
        with suppress(ConnectionError):
            while (line := await reader.readline()).endswith(b"\n"):
                yield REPORTS.decode(line)
    finally:
        relay.cancel()
        writer.close()
