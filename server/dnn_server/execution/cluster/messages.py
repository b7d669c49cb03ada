"""What the server and its Ray driver tell each other, as JSON lines."""

import msgspec

from dnn_server.execution.training.reports import Report
from dnn_server.execution.training.work import Work


class Order(msgspec.Struct):
    run: int
    work: Work | None  # None cancels the run


class Heartbeat(msgspec.Struct, tag=True):
    cpus: int


class Lost(msgspec.Struct, tag=True):
    why: str


class Relayed(msgspec.Struct, tag=True):
    run: int
    report: Report


class Died(msgspec.Struct, tag=True):
    run: int
    why: str


News = Heartbeat | Lost | Relayed | Died
