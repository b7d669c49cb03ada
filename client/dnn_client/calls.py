"""Blocking calls, with the token attached and gRPC's errors turned into ours."""

import hashlib
from collections.abc import Callable, Generator, Iterable, Iterator
from typing import Any, TypeVar

import grpc

from dnn.data.reporting import Reporter
from dnn_api.errors import Unavailable
from dnn_api.names import CHUNK_BYTES
from dnn_api.v1 import dnn_pb2 as pb
from dnn_api.v1.dnn_pb2_grpc import DnnServiceStub
from dnn_client.connection import Connection
from dnn_client.forking import FORK_GATE
from dnn_client.servers import Attempt, Servers

Request = TypeVar("Request")
Response = TypeVar("Response")
Requests = Callable[[], Iterator[Request]]  # gives a stream's messages anew for each attempt
Content = Callable[[], Iterable[bytes | memoryview]]  # gives a file's pieces anew
Piece = TypeVar("Piece", pb.UploadDatasetRequest, pb.ImportModelRequest)
PageRequest = TypeVar(
    "PageRequest", pb.ListJobsRequest, pb.ListModelsRequest, pb.ListVersionsRequest, pb.ListAliasMovesRequest
)
Page = TypeVar("Page", pb.ListJobsResponse, pb.ListModelsResponse, pb.ListVersionsResponse, pb.ListAliasMovesResponse)


class Calls:
    """Each call takes one of the methods of `stub`."""

    def __init__(self, connection: Connection, timeout: float, reconnect_seconds: float, reporter: Reporter) -> None:
        self.connection = connection
        self.timeout = timeout
        self.reconnect_seconds = reconnect_seconds
        self.reporter = reporter
        self.servers = Servers(connection, grpc)
        self.stub: DnnServiceStub = self.servers.stubs[0]

    def close(self) -> None:
        for channel in self.servers.channels:
            channel.close()

    def one(self, method: "grpc.UnaryUnaryMultiCallable[Request, Response]", request: Request) -> Response:
        with FORK_GATE, self.connection.explaining():
            for attempt in self.servers.attempts(method):
                with attempt as send:
                    return send(request, timeout=self.timeout, metadata=self.connection.metadata)
        raise AssertionError("the last attempt raises")

    def many(self, method: "grpc.UnaryStreamMultiCallable[Request, Response]", request: Request) -> Generator[Response]:
        return self._responses(method, lambda: request)

    def exchange(
        self, method: "grpc.StreamStreamMultiCallable[Request, Response]", requests: Requests[Request]
    ) -> Generator[Response]:
        return self._responses(method, requests)

    def send(self, method: "grpc.StreamUnaryMultiCallable[Request, Response]", requests: Requests[Request]) -> Response:
        """It may take as long as it needs."""
        with self.connection.explaining():
            for attempt in self.servers.attempts(method):
                with attempt as send:
                    return send(requests(), metadata=self.connection.metadata)
        raise AssertionError("the last attempt raises")

    def pages(self, method: "grpc.UnaryUnaryMultiCallable[PageRequest, Page]", request: PageRequest) -> Iterator[Page]:
        while True:
            yield (page := self.one(method, request))
            if not page.next_page_token:
                return
            request.page_token = page.next_page_token

    def upload(
        self, method: "grpc.StreamUnaryMultiCallable[Piece, Response]", first: Piece, content: Content
    ) -> Response:
        """`first` is the opening message, with its header."""

        def pieces() -> Iterator[Piece]:
            yield first
            sent = 0
            for chunk in _chunks(content()):
                yield type(first)(chunk=chunk)
                self.reporter.progress("uploading", sent := sent + len(chunk), first.header.size)

        return self.send(method, pieces)

    def check_health(self) -> None:
        """Of a list, one that serves is enough."""
        from grpc_health.v1 import health_pb2, health_pb2_grpc

        for channel in self.servers.channels:
            check = health_pb2_grpc.HealthStub(channel).Check
            attempt = Attempt(check, is_repeatable=True, is_last=channel is self.servers.channels[-1])
            with FORK_GATE, self.connection.explaining(), attempt:
                answer = check(health_pb2.HealthCheckRequest(), timeout=self.timeout)
                if answer.status == answer.SERVING:
                    return
        raise Unavailable(f"the server at {self.connection.server} is shutting down, or has lost its models folder")

    def _responses(self, method: Any, request: Callable[[], Any]) -> Generator[Any]:
        with self.connection.explaining():
            for attempt in self.servers.attempts(method):
                with attempt as send:
                    call = send(request(), metadata=self.connection.metadata)
                    try:
                        for response in call:
                            attempt.is_last = True
                            yield response
                        return
                    finally:
                        call.cancel()


def file_header(content: Content) -> pb.FileHeader:
    size, digest = 0, hashlib.sha256()
    for piece in content():
        size += len(piece)
        digest.update(piece)
    return pb.FileHeader(size=size, sha256=digest.hexdigest())


def _chunks(pieces: Iterable[bytes | memoryview]) -> Iterator[bytes]:
    pending = bytearray()
    for piece in pieces:
        pending += piece
        while len(pending) >= CHUNK_BYTES:
            yield bytes(memoryview(pending)[:CHUNK_BYTES])
            del pending[:CHUNK_BYTES]
    if pending:
        yield bytes(pending)
