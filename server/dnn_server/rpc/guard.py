"""What every call passes through: parsing, the limit on streams, the error table and the tally."""

import inspect
from collections.abc import AsyncIterator, Callable
from contextlib import aclosing
from time import perf_counter
from typing import Any, NoReturn

import grpc
from google.protobuf.descriptor import MethodDescriptor, ServiceDescriptor
from google.protobuf.message import DecodeError, Message
from google.protobuf.message_factory import GetMessageClass

from dnn.errors import InvalidInput
from dnn_api.status import to_status
from dnn_server.access import OPEN
from dnn_server.faults import public
from dnn_server.rpc import Context
from dnn_server.settings import ServerSettings
from dnn_server.tally import Tally

# By (the client streams, the server streams).
SHAPES: dict[tuple[bool, bool], Any] = {
    (False, False): grpc.unary_unary_rpc_method_handler,
    (False, True): grpc.unary_stream_rpc_method_handler,
    (True, False): grpc.stream_unary_rpc_method_handler,
    (True, True): grpc.stream_stream_rpc_method_handler,
}


class Guard:
    def __init__(self, server: grpc.aio.Server, settings: ServerSettings) -> None:
        self.server = server
        self.settings = settings
        self.methods: list[str] = []  # every path that is served
        self.tallies: dict[str, Tally] = {}  # by method name
        # Counted apart, so that callers with no token cannot use up the others' streams.
        self.streams = {"guarded": 0, "open": 0}

    def add(self, service: ServiceDescriptor, *servicers: object, name: str = "") -> None:
        """Serves each of the service's methods from the first servicer that has it."""
        name = name or service.full_name
        handlers = {}
        for method in service.methods:
            handler = next(getattr(servicer, method.name) for servicer in servicers if hasattr(servicer, method.name))
            streams = (method.client_streaming, method.server_streaming)
            guarded = (self._streaming if any(streams) else self._unary)(
                method, handler, self.tallies.setdefault(method.name, Tally())
            )
            serialize = GetMessageClass(method.output_type).SerializeToString
            handlers[method.name] = SHAPES[streams](guarded, response_serializer=serialize)
            self.methods.append(f"/{name}/{method.name}")
        self.server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(name, handlers)])

    def _unary(self, method: MethodDescriptor, handler: Any, tally: Tally) -> Any:
        parse = _parser(method)

        async def call(content: bytes, context: Context) -> Any:
            began = perf_counter()
            try:
                return await handler(parse(content), context)
            except Exception as error:
                await _abort(method, error, context, tally)
            finally:
                tally.add(perf_counter() - began)

        return call

    def _streaming(self, method: MethodDescriptor, handler: Any, tally: Tally) -> Any:
        parse, yields = _parser(method), inspect.isasyncgenfunction(handler)
        pool = "open" if f"/{method.containing_service.full_name}/{method.name}" in OPEN else "guarded"

        async def parse_each(context: Context) -> AsyncIterator[Message]:
            while isinstance(content := await context.read(), bytes):
                yield parse(content)

        async def call(content: Any, context: Context) -> Any:
            began = perf_counter()
            self.streams[pool] += 1
            try:
                self.settings.check("max_streams", self.streams[pool], "the number of open streams")
                request = parse_each(context) if method.client_streaming else parse(content)
                if not yields:
                    return await handler(request, context)
                async with aclosing(handler(request, context)) as responses:
                    async for response in responses:
                        await context.write(response)
            except Exception as error:
                await _abort(method, error, context, tally)
            finally:
                self.streams[pool] -= 1
                tally.add(perf_counter() - began)

        return call


def _parser(method: MethodDescriptor) -> Callable[[bytes], Message]:
    # Left to gRPC, bytes that do not parse would be answered with UNKNOWN.
    from_string = GetMessageClass(method.input_type).FromString

    def parse(content: bytes) -> Message:
        try:
            return from_string(content)
        except DecodeError:
            raise InvalidInput(f"the request is not a valid {method.input_type.name} message") from None

    return parse


async def _abort(method: MethodDescriptor, error: Exception, context: Context, tally: Tally) -> NoReturn:
    if isinstance(error, grpc.aio.BaseError):  # the call has been aborted already, or its caller has left
        raise error
    code, message, trailers = to_status(public(error, method.name))
    tally.errors[code.name] += 1
    await context.abort(code, message, trailers)
