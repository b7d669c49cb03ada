"""A route: an operation of the service, how its request is read and its result written, and what describes it."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from google.protobuf.message import Message
from google.protobuf.message_factory import GetMessageClass

from dnn_api.v1 import dnn_pb2 as pb
from dnn_server.operations.uploads import WithUpload
from dnn_server.transports.http.call import BINARY, CSV, JSON, Call, Response
from dnn_server.transports.http.messages import to_plain
from dnn_server.transports.http.parameters import Parameters, fill, of_fields

Content = Mapping[str, Any]  # schemas by media type. A descriptor or a dataclass stands for its own schema.

TEXT, NUMBER, WHOLE = {"type": "string"}, {"type": ["number", "null"]}, {"type": "integer"}
BYTES = {"type": "string", "format": "binary"}
ANY_FILE: Content = {BINARY: BYTES, CSV: TEXT}
METHODS = pb.DESCRIPTOR.services_by_name["DnnService"].methods_by_name


@dataclass(frozen=True, kw_only=True)
class Route:
    verb: str
    path: str
    summary: str  # empty for one that is no part of the API
    operation: str | None  # None for what anyone may have, and that the service has no part in
    read: Callable[[Call], Awaitable[Any]]
    write: Callable[[Call, Any], Awaitable[Response]]  # of the operation's result, or of the stream of them
    streams: bool = False
    parameters: Parameters = field(default_factory=dict)
    takes: Content = field(default_factory=dict)
    needs_body: bool = True  # if it takes any
    gives: Mapping[int, Content]


def list_of(item: Any) -> dict[str, Any]:
    return {"type": "array", "items": item}


def map_of(value: Any) -> dict[str, Any]:
    return {"type": "object", "additionalProperties": value}


def object_of(optional: Mapping[str, Any] | None = None, /, **required: Any) -> dict[str, Any]:
    return {"type": "object", "properties": {**required, **(optional or {})}, "required": list(required)}


def request_for(method: str, call: Call) -> Any:
    """A path's `model` is also a request's `name`."""
    options = call.options
    request = fill(GetMessageClass(METHODS[method].input_type)(), {"name": options.get("model"), **options})
    if hasattr(request, "data") and options.keys() & {"target", "weight"}:  # of a labelled file
        request.data.MergeFrom(pb.LabelledData(target_columns=options.get("target"), weight=options.get("weight")))
    return request


def reader_of(method: str, with_upload: bool = False) -> Callable[[Call], Awaitable[Any]]:
    async def read(call: Call) -> Any:
        request = request_for(method, call)
        return WithUpload(request, call.upload()) if with_upload else request

    return read


async def write_message(call: Call, message: Message) -> Response:
    return await call.json(to_plain(message))


def of_method(verb: str, path: str, method: str, summary: str, *fields: str, unwrap: str = "") -> Route:
    """Its path and the `fields` in its query make the request. `unwrap` is a response's only field, if it has one."""

    async def write(call: Call, response: Message) -> Response:
        return await write_message(call, getattr(response, unwrap) if unwrap else response)

    request, response = METHODS[method].input_type, METHODS[method].output_type
    return Route(
        verb=verb,
        path=path,
        summary=summary,
        operation=method,
        read=reader_of(method),
        write=write,
        parameters=of_fields(GetMessageClass(request), *fields),
        gives={200: {JSON: response.fields_by_name[unwrap].message_type if unwrap else response}},
    )


async def nothing(call: Call) -> None:
    pass
