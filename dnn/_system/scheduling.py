"""Lets a server's predictions overtake its workers."""

import os
import sys
import time

EVERY_SECONDS = 0.0003
_due = 0.0


def yield_cpu() -> None:
    """For loops to call between products. It does nothing unless the process has idle priority.

    Linux may leave even such a process on its CPU until the next tick, 4 ms on, while a caller waits.
    """
    global _due
    if (now := time.monotonic()) > _due:
        _due = now + EVERY_SECONDS
        if sys.platform == "linux" and os.sched_getscheduler(0) == os.SCHED_IDLE:
            os.sched_yield()
