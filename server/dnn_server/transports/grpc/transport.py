"""Serves the service's methods over grpc.aio."""

from contextlib import ExitStack, aclosing
from functools import partial
from typing import Any

import grpc
from google.protobuf.message import Message

from dnn.errors import DnnError, InvalidInput
from dnn_api.status import to_status
from dnn_server.execution.budget import Lease
from dnn_server.operations.access import Role
from dnn_server.operations.service import Method, Service
from dnn_server.transports.grpc.intake import Context, Intake
from dnn_server.transports.grpc.sockets import Delivery
from dnn_server.transports.grpc.streams import Messages


class GrpcTransport(grpc.GenericRpcHandler):
    """gRPC asks it for a handler before it reads the message, so a caller who is refused costs nothing."""

    def __init__(self, service: Service) -> None:
        self.tokens, intake = service.tokens, Intake(service.settings)
        self.handlers = {
            (path, role): _Handler(method, role, intake).for_grpc()
            for path, method in service.methods.items()
            for role in Role
        }

    def service(self, details: grpc.HandlerCallDetails) -> Any:
        return self.handlers.get((details.method, self.tokens.role(details.invocation_metadata or ())))


class _Handler:
    def __init__(self, method: Method, role: Role, intake: Intake) -> None:
        self.method, self.role, self.intake = method, role, intake
        self.takes_stream, self.gives_stream = method.contract.client_streaming, method.contract.server_streaming
        self.writing = set[Lease]()  # of the streams that wait for a caller to take an answer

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
        lease, stack = Lease(self.method.budget), ExitStack()
        receive = partial(partial(self._requests, stack=stack) if self.takes_stream else self._request, context, lease)
        try:
            async with aclosing(self.method.stream(receive, self.role)) as responses:
                async for response in responses:
                    if not self.gives_stream:
                        return response.SerializeToString()
                    response = _serialize(response, context, lease, self.intake)
                    self.writing.add(lease)
                    try:
                        await context.write(response)
                    finally:
                        self.writing.remove(lease)
                    del response  # a stream may now be idle for hours
                    lease.release()
            return None
        except DnnError as error:
            status = to_status(error)
        finally:
            stack.close()
            lease.release()
        return await context.abort(*status)

    async def _request(self, context: Context, lease: Lease) -> Message:
        if (content := await self.intake.read(context, self.method.least_role, is_stream=False)) is None:
            raise InvalidInput("the call ended before its request")
        return await self.method.parse(content, lease)

    async def _requests(self, context: Context, lease: Lease, stack: ExitStack) -> Messages:
        delivery = Delivery(self.intake.sockets, context.peer())
        messages = Messages(
            read=partial(self.intake.read, context, self.method.least_role, is_stream=True),
            method=self.method,
            lease=lease,
            end_if_stalled=lambda: delivery.cut_if_stalled() if lease in self.writing else None,
        )
        stack.callback(messages.close)
        return messages


def _serialize(response: Message, context: Context, lease: Lease, intake: Intake) -> bytes:
    content = response.SerializeToString()
    if lease.held:
        lease.send(len(content), Delivery(intake.sockets, context.peer()).cut_if_stalled)
    return content
