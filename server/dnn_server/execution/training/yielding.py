"""Lets predictions overtake a worker, which still keeps its share of a busy CPU.

Whatever its priority, Linux may leave a worker on its CPU until the next tick, 4 ms on, while a caller waits. So while
the server has callers, a timer makes the worker offer its CPU far more often, even in the middle of a product.
"""

import ctypes
import os
import platform
import signal
import struct
import sys
import threading

EVERY_SECONDS = 0.0005
LINGER_SECONDS = 3  # after the server last said that it has callers
SLICE_NANOSECONDS = 100_000  # the shortest; newer kernels take the rest of its slice from a process that yields
SCHED_SETATTR = {"x86_64": 314, "aarch64": 274}  # a system call that Python does not wrap


class Yielding:
    def __init__(self) -> None:
        self._ending: threading.Timer | None = None

    def go_on(self) -> None:
        if sys.platform != "linux":
            return
        if self._ending:
            self._ending.cancel()
        else:
            _prepare()
        signal.setitimer(signal.ITIMER_REAL, EVERY_SECONDS, EVERY_SECONDS)
        self._ending = threading.Timer(LINGER_SECONDS, signal.setitimer, (signal.ITIMER_REAL, 0))
        self._ending.daemon = True
        self._ending.start()


def _prepare() -> None:
    libc = ctypes.CDLL(None)
    libc.signal(int(signal.SIGALRM), libc.sched_yield)  # a handler in Python would wait for NumPy to return
    if call := SCHED_SETATTR.get(platform.machine()):
        nice = os.getpriority(os.PRIO_PROCESS, os.getpid())
        attributes = struct.pack("=IIQiIQQQ", 48, os.SCHED_BATCH, 0, nice, 0, SLICE_NANOSECONDS, 0, 0)
        libc.syscall(call, os.getpid(), attributes, 0)
