"""Dynamic batching of small, concurrent calls. Each is still read and checked alone."""

import asyncio
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from time import perf_counter
from typing import Any, NamedTuple

from dnn.data.reading import Reading
from dnn.model import Checked
from dnn.prediction import Prediction
from dnn_server.execution.loaded import Loaded
from dnn_server.faults import public

MOST_CALLS = 32
# gRPC hands over queued calls one at a time. The queue has ended when none comes in this time and these iterations.
QUIET_SECONDS, QUIET_ITERATIONS = 0.00015, 10
LONGEST_SECONDS = 0.01  # that a batch is open, and that a queue is expected to go on after one


Batched = asyncio.Future[Prediction | None]  # None for a call that must be answered alone, which gives it its error


class _Call(NamedTuple):
    data: Any
    reading: Reading
    answer: Batched


class Arrivals:
    def __init__(self) -> None:
        self.begun = 0
        self.unread: list[float] = []  # when the calls began whose message has not been read

    def begin(self, moment: float) -> None:
        self.begun += 1
        self.unread.append(moment)


class Batcher:
    """Used from the event loop alone."""

    def __init__(self, most_products: float) -> None:
        self.most_products = most_products
        self.arrivals = Arrivals()
        self._waiting = defaultdict[Loaded, list[_Call]](list)
        self._calls, self._products = 0, 0.0
        self._next_look: asyncio.Handle | None = None
        self._open_until = self._queue_until = 0.0

    @property
    def has_company(self) -> bool:
        """Whether another call is waiting, or on its way. If not, a call has no reason to come here."""
        return self._calls > 0 or self._has_queue()

    def add(self, loaded: Loaded, data: Any, reading: Reading, products: float) -> Batched:
        self._waiting[loaded].append(call := _Call(data, reading, asyncio.get_running_loop().create_future()))
        self._calls, self._products = self._calls + 1, self._products + products
        if not self._next_look:
            self._open_until = perf_counter() + LONGEST_SECONDS if self._has_queue() else 0.0
            self._look_again(-1, 0.0, 0)
        if self._calls >= MOST_CALLS or self._products >= self.most_products:
            self._answer_all()
        return call.answer

    def _has_queue(self) -> bool:
        now, unread = perf_counter(), self.arrivals.unread
        return now < self._queue_until or (bool(unread) and now < unread[-1] + LONGEST_SECONDS)  # else it is just slow

    def _look_again(self, events: int, since: float, iterations: int) -> None:
        """On the loop's next iteration, because its timers are too coarse."""
        self._next_look = asyncio.get_running_loop().call_soon(self._look, events, since, iterations)

    def _look(self, events: int, since: float, iterations: int) -> None:
        """There have been `events` since that time, and for that many iterations."""
        now, latest = perf_counter(), self.arrivals.begun + self._calls
        if latest != events:
            since, iterations = now, 0
        if now > self._open_until or (iterations >= QUIET_ITERATIONS and now > since + QUIET_SECONDS):
            self._answer_all()
        else:
            self._look_again(latest, since, iterations + 1)

    def _answer_all(self) -> None:
        assert self._next_look
        self._next_look.cancel()
        had_queue = self._open_until and self._calls > 1
        waiting, self._waiting = self._waiting, defaultdict(list)
        self._calls, self._products, self._next_look = 0, 0.0, None
        for loaded, calls in waiting.items():
            _answer(loaded, [call for call in calls if not call.answer.cancelled()])
        self._queue_until = perf_counter() + LONGEST_SECONDS if had_queue else 0.0


def _answer(loaded: Loaded, calls: list[_Call]) -> None:
    sound: dict[Batched, Checked] = {}
    for data, reading, answer in calls:
        with _falling_back():
            sound[answer] = loaded.model.check(data, reading)
    predictions, watcher = {}, loaded.recent.count if loaded.recent else None
    with _falling_back():
        answers = loaded.model.answer_together(list(sound.values()), watcher) if sound else []
        predictions = dict(zip(sound, answers, strict=True))
    for call in calls:
        call.answer.set_result(predictions.get(call.answer))


@contextmanager
def _falling_back() -> Iterator[None]:
    """After an error the calls are answered alone. That may hide a fault of batching, so one is logged here."""
    try:
        yield
    except Exception as error:
        public(error, "a batch of predictions")
