"""Child processes: starting them, their priority, and noticing one that has stalled."""

import asyncio
import os
import socket
import subprocess
import sys
from contextlib import suppress

from dnn_server.execution.orphans import PARENT_VARIABLE

ONE_THREAD = dict.fromkeys(
    ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "OMP_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)
LOOKS = 10  # at a process, before it counts as stalled
IDLE_SHARE = 0.05  # of a CPU, which timers alone may use


def spawn(
    connection: socket.socket, module: list[str], variables: dict[str, str], quiet: bool = False
) -> subprocess.Popen[bytes]:
    """Runs one of our modules, with the connection as its standard input and without the server's tokens."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("DNN_")}
    # Not multiprocessing, which would run an embedding script again. -P keeps the current folder off the path.
    return subprocess.Popen(
        [sys.executable, "-P", "-m", *module],
        stdin=connection.fileno(),
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL if quiet else None,
        env=inherited | variables | {PARENT_VARIABLE: str(os.getpid())},
        # Ctrl-C is for the server alone. And the kernel ends a stopped group whose parent has died.
        process_group=0,
    )


def lower_priority(pid: int, nice: int) -> None:
    with suppress(OSError):  # only root may go below the server's own niceness
        if sys.platform == "linux":  # a batch process interrupts no other when it wakes
            os.sched_setscheduler(pid, os.SCHED_BATCH, os.sched_param(0))
        os.setpriority(os.PRIO_PROCESS, pid, nice)


async def stalled(pid: int, seconds: float) -> None:
    """Returns once the process has neither worked nor waited for a CPU or a disk for that long."""
    idle_looks, used = 0, 0.0
    while idle_looks < LOOKS:  # counted, so that a server which was itself suspended judges nothing by the clock
        await asyncio.sleep(seconds / LOOKS)
        import psutil  # most jobs end before they need it

        with suppress(psutil.Error):
            process, before = psutil.Process(pid), used
            used = sum(process.cpu_times()[:2])
            has_worked = used - before > IDLE_SHARE * seconds / LOOKS
            is_active = has_worked or process.status() in (psutil.STATUS_RUNNING, psutil.STATUS_DISK_SLEEP)
            idle_looks = 0 if is_active else idle_looks + 1
