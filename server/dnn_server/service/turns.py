"""Shares the CPUs among long predictions, a few blocks of work at a time."""

import threading
import time
from collections import deque
from concurrent.futures import CancelledError

from dnn.data.reporting import Reporter

TURN_SECONDS = 0.02
STUCK_SECONDS = 0.1  # a turn this long is in a step that cannot pause, such as reading a million records
MOST_PER_CPU = 4  # running at once, when all the others are stuck


class Turns:
    def __init__(self, cpus: int) -> None:
        self.cpus = cpus
        self._began: dict[Turn, float] = {}
        self._line = deque[Turn]()
        self._changed = threading.Condition()

    def take(self, turn: "Turn") -> float:
        """Gives up any turn that it has, and waits at the end of the line. Returns when the new one began."""
        with self._changed:
            self.leave(turn)
            self._line.append(turn)
            while not turn.is_abandoned and turn is not next(filter(self._may_start, self._line), None):
                self._changed.wait(STUCK_SECONDS)
            self._line.remove(turn)
            self._began[turn] = began = time.monotonic()
            self._changed.notify_all()
            return began

    def leave(self, turn: "Turn") -> None:
        with self._changed:
            self._began.pop(turn, None)
            self._changed.notify_all()

    def _may_start(self, turn: "Turn") -> bool:
        lately = time.monotonic() - STUCK_SECONDS
        if turn.decodes and sum(other.decodes for other in self._began) >= self.cpus:  # each may take much memory
            return False
        moving = sum(began > lately for began in self._began.values())
        return moving < self.cpus and len(self._began) < MOST_PER_CPU * self.cpus


class Turn(Reporter):
    """One prediction's. At each step it lets others go first, or ends the work if its caller has left."""

    def __init__(self, turns: Turns, decodes: bool) -> None:
        self.turns = turns
        self.decodes = decodes  # pictures
        self.is_abandoned = False
        self._ends = 0.0

    def __enter__(self) -> None:
        self.progress("waiting", 0, 0)

    def __exit__(self, *_: object) -> None:
        self.turns.leave(self)

    def notice(self, text: str) -> None:
        """Not for the server's log."""

    def progress(self, stage: str, done: int, total: int) -> None:
        if time.monotonic() > self._ends:
            self._ends = self.turns.take(self) + TURN_SECONDS
        if self.is_abandoned:
            self.turns.leave(self)
            raise CancelledError
