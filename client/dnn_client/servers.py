"""A list of servers: calls go to each in turn, and on to the next where that is safe.

Each has a channel of its own, because gRPC checks every certificate on a channel against one name.
"""

from collections.abc import Iterator
from itertools import count
from typing import Any, Generic, TypeVar

import grpc

from dnn_api.v1.dnn_pb2_grpc import DnnServiceStub
from dnn_client.connection import REPEATABLE, RETRIED_CODES, Connection

Method = TypeVar("Method")
NEVER_SENT = ("failed to connect", "resolving", "dns resolution")  # in gRPC's own words


class Attempt(Generic[Method]):
    """`with attempt as method:` lets a failure pass if the next server should be tried."""

    def __init__(self, method: Method, is_repeatable: bool, is_last: bool) -> None:
        self.method, self.is_repeatable, self.is_last = method, is_repeatable, is_last

    def __enter__(self) -> Method:
        return self.method

    def __exit__(self, _: object, error: Any, *__: object) -> bool:
        if self.is_last or not isinstance(error, grpc.RpcError) or error.code().name not in RETRIED_CODES:
            return False
        return self.is_repeatable or any(words in (error.details() or "").lower() for words in NEVER_SENT)


class Servers:
    """`library` is `grpc` or `grpc.aio`."""

    def __init__(self, connection: Connection, library: Any) -> None:
        self.count = len(connection.addresses)
        # A first round gives up soon on a silent server. A slow link looks silent too, so the last round waits.
        rounds = [False, True] if connection.has_spare_servers else [True]
        self.channels = [connection.open(library, each, patient) for patient in rounds for each in connection.addresses]
        self.stubs: list[Any] = list(map(DnnServiceStub, self.channels))
        self._names = {id(method): name for name, method in vars(self.stubs[0]).items()}
        self._turns = count()

    def attempts(self, method: Method) -> Iterator[Attempt[Method]]:
        """`method` is the first stub's."""
        name, first, tries = self._names[id(method)], next(self._turns), len(self.stubs)
        is_repeatable = name in REPEATABLE
        for number in range(0 if is_repeatable else tries - self.count, tries):
            stub = self.stubs[number - number % self.count + (first + number) % self.count]
            yield Attempt(getattr(stub, name), is_repeatable, number == tries - 1)
