"""Serves the service's methods over grpc.aio."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import aclosing
from functools import partial
from typing import Any, TypeAlias

import grpc
from google.protobuf.message import DecodeError, Message
from google.protobuf.message_factory import GetMessageClass

from dnn.errors import DnnError, InvalidInput
from dnn_api.status import to_status
from dnn_server.service.access import Role
from dnn_server.service.methods import Method, Service

Context: TypeAlias = "grpc.aio.ServicerContext[object, object]"

# By (the client streams, the server streams).
SHAPES: dict[tuple[bool, bool], Any] = {
    (False, False): grpc.unary_unary_rpc_method_handler,
    (False, True): grpc.unary_stream_rpc_method_handler,
    (True, False): grpc.stream_unary_rpc_method_handler,
    (True, True): grpc.stream_stream_rpc_method_handler,
}


class Door(grpc.GenericRpcHandler):
    """gRPC asks it for a handler before it reads the message, so a caller who is refused costs nothing."""

    def __init__(self, service: Service) -> None:
        self.tokens = service.tokens
        self.handlers = {
            (path, role): _handler(method, role) for path, method in service.methods.items() for role in Role
        }

    def service(self, details: grpc.HandlerCallDetails) -> Any:
        headers = (str(value) for key, value in details.invocation_metadata or () if key == "authorization")
        return self.handlers.get((details.method, self.tokens.role(headers)))


def _handler(method: Method, role: Role) -> Any:
    contract, parse = method.contract, _parser(method)

    async def deny(_: object, context: Context) -> None:
        try:
            method.deny(role)
        except DnnError as error:
            await context.abort(*to_status(error))

    async def answer(content: bytes, context: Context) -> Any:
        try:
            return await method.answer(partial(parse, content), role)
        except DnnError as error:
            await context.abort(*to_status(error))

    async def stream(content: Any, context: Context) -> Any:
        request = partial(_requests, context, parse) if contract.client_streaming else partial(parse, content)
        try:
            async with aclosing(method.stream(request, role)) as responses:
                async for response in responses:
                    if not contract.server_streaming:
                        return response
                    await context.write(response)
        except DnnError as error:
            await context.abort(*to_status(error))

    if role < method.least_role:
        return SHAPES[True, True](deny)  # the one shape that is called before its message has come
    streams = (contract.client_streaming, contract.server_streaming)
    serialize = GetMessageClass(contract.output_type).SerializeToString
    return SHAPES[streams](stream if any(streams) else answer, response_serializer=serialize)


def _parser(method: Method) -> Callable[[bytes], Message]:
    # Left to gRPC, bytes that do not parse would be answered with UNKNOWN.
    request_type = method.contract.input_type
    from_string = GetMessageClass(request_type).FromString

    def parse(content: bytes) -> Message:
        try:
            return from_string(content)
        except DecodeError:
            raise InvalidInput(f"the request is not a valid {request_type.name} message") from None

    return parse


async def _requests(context: Context, parse: Callable[[bytes], Message]) -> AsyncIterator[Message]:
    try:
        while isinstance(content := await context.read(), bytes):
            yield parse(content)
    except grpc.aio.BaseError:  # the caller has left, which is no fault of the service's
        raise asyncio.CancelledError from None
