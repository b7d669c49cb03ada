"""Blocking calls, with the token attached and gRPC's errors turned into ours."""

import hashlib
from collections.abc import Generator, Iterator
from typing import Any

import grpc

from dnn_api.errors import Unavailable
from dnn_api.names import CHUNK_BYTES
from dnn_api.v1 import dnn_pb2 as pb
from dnn_api.v1.dnn_pb2_grpc import DnnServiceStub
from dnn_client.connection import Connection
from dnn_client.reporting import Reporter

Stub: Any = DnnServiceStub  # generated without types


class Calls:
    def __init__(self, connection: Connection, timeout: float, reconnect_seconds: float, reporter: Reporter) -> None:
        self.connection = connection
        self.timeout = timeout
        self.reconnect_seconds = reconnect_seconds
        self.reporter = reporter
        self.channel = connection.open(grpc)
        self.stub = Stub(self.channel)

    def one(self, method: str, request: Any) -> Any:
        """A request that is an iterator is an upload, which may take as long as it needs."""
        timeout = None if isinstance(request, Iterator) else self.timeout
        with self.connection.explaining():
            return getattr(self.stub, method)(request, timeout=timeout, metadata=self.connection.metadata)

    def many(self, method: str, request: Any) -> Generator[Any]:
        call = getattr(self.stub, method)(request, metadata=self.connection.metadata)
        try:
            with self.connection.explaining():
                yield from call
        finally:
            call.cancel()

    def check_health(self) -> None:
        from grpc_health.v1 import health_pb2, health_pb2_grpc

        with self.connection.explaining():
            answer = health_pb2_grpc.HealthStub(self.channel).Check(
                health_pb2.HealthCheckRequest(), timeout=self.timeout
            )
        if answer.status != answer.SERVING:
            raise Unavailable(f"the server at {self.connection.server} is shutting down")

    def pages(self, method: str, request: Any) -> Iterator[Any]:
        while True:
            yield (page := self.one(method, request))
            if not page.next_page_token:
                return
            request.page_token = page.next_page_token

    def upload(self, method: str, first: Any, content: bytes) -> Any:
        """`first` is the opening message, with its header."""

        def pieces() -> Iterator[Any]:
            yield first
            for start in range(0, len(content), CHUNK_BYTES):
                yield type(first)(chunk=content[start : start + CHUNK_BYTES])
                self.reporter.progress("uploading", min(start + CHUNK_BYTES, len(content)), len(content))

        return self.one(method, pieces())


def file_header(content: bytes) -> pb.FileHeader:
    return pb.FileHeader(size=len(content), sha256=hashlib.sha256(content).hexdigest())
