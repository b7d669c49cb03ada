"""A job on the server, as its user holds it."""

import time
from collections import deque
from collections.abc import Iterator
from itertools import islice

from dnn.training.progress import Epoch
from dnn_api.errors import Unavailable
from dnn_api.v1 import dnn_pb2 as pb
from dnn_client.calls import Calls
from dnn_client.results import Event, JobInfo, Published, Trial, ranked

RETRY_SECONDS = 0.2


class Outage:
    """Decides how long to go on trying a server that was there a moment ago."""

    def __init__(self, calls: Calls, job: str) -> None:
        self.calls, self.job = calls, job
        self.began: float | None = None

    def endure(self, error: Unavailable) -> float:
        """The seconds to wait before the next try. Raises once it has lasted too long."""
        if self.began is None:
            self.began = time.monotonic()
            self.calls.reporter.notice(f"lost the server; trying again for {self.calls.reconnect_seconds:g} seconds")
        if time.monotonic() - self.began >= self.calls.reconnect_seconds:
            later = f". Job {self.job} goes on when the server is back: `dnn jobs watch {self.job}`" if self.job else ""
            raise Unavailable(f"{error.template}{later}") from None
        return RETRY_SECONDS

    def end(self) -> None:
        self.began = None


class Job:
    """Iterate over it for its epochs, from the first. Leaving does not stop the job."""

    def __init__(self, calls: Calls, job_id: str) -> None:
        self._calls = calls
        self.id = job_id
        self.has_told_notices = False

    def __repr__(self) -> str:
        return f"Job({self.id!r})"

    def __iter__(self) -> Iterator[Epoch]:
        """Raises JobFailed or JobCancelled if the job ends without a model."""
        for event in self.events():
            if event.is_last:
                self._outcome(event)
            elif event.epoch:
                yield event.epoch

    def events(self, after: int = 0) -> Iterator[Event]:
        """Every event, once and in order, through restarts of the server.

        Args:
            after: The sequence number of the last event to skip.
        """
        outage = Outage(self._calls, self.id)
        while True:
            try:
                for message in self._calls.many(
                    self._calls.stub.WatchJob, pb.WatchJobRequest(job=self.id, after_sequence=after)
                ):
                    outage.end()
                    after = message.sequence
                    yield Event.of(message)
                return
            except Unavailable as error:
                time.sleep(outage.endure(error))

    def wait(self) -> Published:
        """Raises JobFailed or JobCancelled if the job ends without a model."""
        return self._outcome(deque(self.events(self._before_latest()), maxlen=1)[0])

    def epochs_so_far(self) -> list[Epoch]:
        """Without waiting for more."""
        return [event.epoch for event in self._so_far() if event.epoch]

    def trials(self) -> dict[int, Trial]:
        """A sweep's trials so far, by their numbers. The winner comes first, and then the rest by their rank."""
        events = list(self._so_far())
        ranking = next((event.ranking for event in reversed(events) if event.ranking), [])
        return ranked({event.trial.number: event.trial for event in events if event.trial}, ranking)

    def info(self) -> JobInfo:
        """The job's current state."""
        return JobInfo.of(self._state())

    def cancel(self) -> JobInfo:
        """Returns when the job has stopped. One that had already ended stays as it is."""
        return JobInfo.of(self._calls.one(self._calls.stub.CancelJob, pb.CancelJobRequest(job=self.id)).job)

    def _outcome(self, last: Event) -> Published:
        """Its notices are given once, however often it is waited for."""
        published = last.outcome()
        for text in () if self.has_told_notices else published.notices:
            self._calls.reporter.notice(text)
        self.has_told_notices = True
        return published

    def _so_far(self) -> Iterator[Event]:
        return islice(self.events(), self._state().sequence)

    def _before_latest(self) -> int:
        """Where to watch from, for the outcome alone."""
        try:
            return self._state().sequence - 1
        except Unavailable:
            return 0  # watching waits for the server

    def _state(self) -> pb.Job:
        return self._calls.one(self._calls.stub.GetJob, pb.GetJobRequest(job=self.id)).job
