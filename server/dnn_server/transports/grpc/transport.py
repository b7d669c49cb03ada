"""Serves the service's methods over grpc.aio."""

from contextlib import ExitStack, aclosing, closing
from functools import partial
from typing import Any

import grpc
from google.protobuf.descriptor import MethodDescriptor
from google.protobuf.message import Message

from dnn.errors import DnnError, InvalidInput
from dnn_api.status import to_status
from dnn_server.execution.budget import Lease
from dnn_server.execution.workspace import Workspace
from dnn_server.operations.access import Role
from dnn_server.operations.service import Operation, Service
from dnn_server.settings import MIB
from dnn_server.transports.grpc.delivery import Delivery
from dnn_server.transports.grpc.message_size import Parser
from dnn_server.transports.grpc.reads import Context, ReadLimiter
from dnn_server.transports.grpc.streams import Messages
from dnn_server.transports.grpc.uploads import receive_upload, takes_upload

# Of --max-calls-mib, for the messages that are arriving, by the role that their method needs.
READ_SHARES = {Role.ANYONE: 1 / 16, Role.PREDICT: 1 / 8, Role.ADMIN: 1 / 8}


class GrpcTransport(grpc.GenericRpcHandler):
    """gRPC asks it for a handler before it reads the message, so a caller who is refused costs nothing."""

    def __init__(self, service: Service, is_embedded: bool) -> None:
        self.tokens, settings = service.tokens, service.settings
        accounted_memory = None if is_embedded else service.accounted_memory  # its host program may use any amount
        limiters = {
            role: ReadLimiter(int(share * settings.calls_memory), settings.max_message_mib * MIB, accounted_memory)
            for role, share in READ_SHARES.items()
        }
        self.handlers = {
            (path, role): _Handler(method, operation, role, limiters[operation.least_role]).for_grpc()
            for path, (method, operation) in service.methods.items()
            for role in Role
        }

    def service(self, details: grpc.HandlerCallDetails) -> Any:
        return self.handlers.get((details.method, self.tokens.role(details.invocation_metadata or ())))


class _Handler:
    def __init__(self, method: MethodDescriptor, operation: Operation, role: Role, limiter: ReadLimiter) -> None:
        self.method, self.operation, self.role, self.limiter = method, operation, role, limiter
        self.parser = Parser(method, needs_token=operation.least_role is not Role.ANYONE)
        self.writing: dict[Lease, Delivery] = {}  # of the streams that wait for a caller to take an answer

    def for_grpc(self) -> Any:
        """Always as if the caller streamed, which is the same on the wire. gRPC then leaves the reading to us."""
        if self.method.server_streaming:
            return grpc.stream_stream_rpc_method_handler(self._stream)
        return grpc.stream_unary_rpc_method_handler(self._stream if self.method.client_streaming else self._answer)

    async def _answer(self, _: object, context: Context) -> Any:
        lease = Lease(self.operation.budget)
        try:
            response = await self.operation.answer(partial(self._request, context, lease), self.role)
        except DnnError as error:
            lease.release()
            status = to_status(error)
        else:
            content = response.SerializeToString()
            if lease.held:
                lease.send(len(content), Delivery(context.peer(), len(content)).close_if_overdue)
            return content
        finally:
            if lease.held:  # until the caller has taken its answer, or left
                context.add_done_callback(lease.release)  # type: ignore[arg-type]
        return await context.abort(*status)  # out here, where no traceback keeps the request alive

    async def _stream(self, _: object, context: Context) -> Any:
        lease, stack, peer = Lease(self.operation.budget), ExitStack(), context.peer()
        receive = partial(self._requests, stack=stack) if self.method.client_streaming else self._request
        try:
            async with aclosing(self.operation.stream(partial(receive, context, lease), self.role)) as responses:
                async for response in responses:
                    response = response.SerializeToString()
                    if not self.method.server_streaming:
                        return response
                    self.writing[lease] = delivery = Delivery(peer, len(response))
                    if lease.held:
                        lease.send(len(response), delivery.close_if_overdue)
                    try:
                        await context.write(response)
                    finally:
                        del self.writing[lease]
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
        if (content := await self.limiter.read(context)) is None:
            raise InvalidInput("the call ended before its request")
        return await self.parser.parse(content, lease)

    async def _requests(self, context: Context, lease: Lease, stack: ExitStack) -> Any:
        def end_if_stalled() -> None:
            if delivery := self.writing.get(lease):
                delivery.close_if_overdue()

        read = partial(self.limiter.read, context)
        messages = stack.enter_context(
            closing(Messages(read=read, parser=self.parser, lease=lease, end_if_stalled=end_if_stalled))
        )
        if not takes_upload(self.method):
            return messages
        return await receive_upload(messages, stack.enter_context(closing(Workspace(self.operation.workspaces))))
