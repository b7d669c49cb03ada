"""Lets a process fork while other threads make calls, as multiprocessing and pre-forking servers do."""

import os
import threading

LONGEST_WAIT = 5  # seconds, for the calls in flight


class ForkGate:
    """gRPC can repair itself in a child only if no thread was inside it. So a fork waits for calls, and they for it."""

    def __init__(self) -> None:
        self._reset()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(before=self._close, after_in_parent=self._open, after_in_child=self._reset)

    def __enter__(self) -> None:
        with self._changed:
            self._changed.wait_for(lambda: not self._forks)
            self._calls += 1

    def __exit__(self, *_: object) -> None:
        with self._changed:
            self._calls -= 1
            self._changed.notify_all()

    def _reset(self) -> None:
        self._changed = threading.Condition()
        self._calls = self._forks = 0

    def _close(self) -> None:
        with self._changed:
            self._forks += 1
            self._changed.wait_for(lambda: not self._calls, LONGEST_WAIT)

    def _open(self) -> None:
        with self._changed:
            self._forks -= 1
            self._changed.notify_all()


FORK_GATE = ForkGate()
