"""What is told of each prediction. Without metrics, nothing listens."""

from types import TracebackType

from dnn_server.execution.loaded import Loaded


class Meter:
    """Of one call, or one message of a stream, from its making to the end of its `with`."""

    def __enter__(self) -> "Meter":
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        pass

    def skip_timing(self) -> None:
        """For a whole file, whose time says nothing of latency."""

    def add_rows(self, rows: int) -> None:
        pass


IDLE = Meter()


def idle(loaded: Loaded) -> Meter:
    return IDLE
