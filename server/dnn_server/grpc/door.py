"""Serves the service's methods over grpc.aio."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import aclosing
from functools import partial
from typing import Any

import grpc
from google.protobuf.message import Message

from dnn.errors import DnnError, InvalidInput
from dnn_api.status import to_status
from dnn_server.budget import Lease
from dnn_server.grpc.intake import Context, Intake
from dnn_server.grpc.sockets import Delivery
from dnn_server.service.access import Role
from dnn_server.service.methods import Method, Service


class Door(grpc.GenericRpcHandler):
    """gRPC asks it for a handler before it reads the message, so a caller who is refused costs nothing."""

    def __init__(self, service: Service) -> None:
        self.tokens, intake = service.tokens, Intake(service.settings)
        self.handlers = {
            (path, role): _Handler(method, role, intake).for_grpc()
            for path, method in service.methods.items()
            for role in Role
        }

    def service(self, details: grpc.HandlerCallDetails) -> Any:
        headers = (str(value) for key, value in details.invocation_metadata or () if key == "authorization")
        return self.handlers.get((details.method, self.tokens.role(headers)))


class _Handler:
    def __init__(self, method: Method, role: Role, intake: Intake) -> None:
        self.method, self.role, self.intake = method, role, intake
        self.takes_stream, self.gives_stream = method.contract.client_streaming, method.contract.server_streaming

    def for_grpc(self) -> Any:
        """Always as if the caller streamed, which is the same on the wire. gRPC then leaves the reading to us."""
        if self.gives_stream:
            return grpc.stream_stream_rpc_method_handler(self._stream)
        return grpc.stream_unary_rpc_method_handler(self._stream if self.takes_stream else self._answer)

    async def _answer(self, _: object, context: Context) -> Any:
        lease = Lease(self.method.budget)
        try:
            content = await self.method.answer(partial(self._request, context, lease), self.role)
        except DnnError as error:
            lease.release()
            status = to_status(error)
        else:
            return _serialize(content, context, lease, self.intake)
        finally:
            if lease.held:  # until the caller has taken its answer, or left
                context.add_done_callback(lease.release)  # type: ignore[arg-type]
        return await context.abort(*status)  # out here, where no traceback keeps the request alive

    async def _stream(self, _: object, context: Context) -> Any:
        lease = Lease(self.method.budget)
        receive = partial(self._requests if self.takes_stream else self._request, context, lease)
        try:
            async with aclosing(self.method.stream(receive, self.role)) as responses:
                async for response in responses:
                    if not self.gives_stream:
                        return response.SerializeToString()
                    response = _serialize(response, context, lease, self.intake)
                    await context.write(response)
                    del response  # a stream may now be idle for hours
                    lease.release()
            return None
        except DnnError as error:
            status = to_status(error)
        finally:
            lease.release()
        return await context.abort(*status)

    async def _request(self, context: Context, lease: Lease) -> Message:
        if (request := await self._next(context, lease)) is None:
            raise InvalidInput("the call ended before its request")
        return request

    async def _requests(self, context: Context, lease: Lease) -> AsyncIterator[Message]:
        return _Requests(partial(self._next, context, lease))

    async def _next(self, context: Context, lease: Lease) -> Message | None:
        lease.release()
        content = await self.intake.read(context, self.method.least_role, self.takes_stream)
        return None if content is None else await self.method.parse(content, lease)


def _serialize(response: Message, context: Context, lease: Lease, intake: Intake) -> bytes:
    content = response.SerializeToString()
    if lease.held:
        lease.send(len(content), Delivery(intake.sockets, context.peer()).cut_if_stalled)
    return content


class _Requests(AsyncIterator[Message]):
    """Unlike a generator, it keeps nothing of the last one."""

    def __init__(self, receive: Callable[[], Awaitable[Message | None]]) -> None:
        self.receive = receive

    async def __anext__(self) -> Message:
        request = await self.receive()
        if request is None:
            raise StopAsyncIteration
        return request
