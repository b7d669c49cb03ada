"""The server about itself."""

from collections.abc import Sequence
from weakref import WeakKeyDictionary

import msgspec

from dnn_api.errors import Unavailable
from dnn_api.oip import open_inference_pb2 as oip
from dnn_server.operations.service import Service
from dnn_server.transports.http.call import JSON, Call, Response
from dnn_server.transports.http.openapi import describe
from dnn_server.transports.http.route import TEXT, WHOLE, Route, nothing, object_of

TRUTH = {"type": "boolean"}


async def _ask_ready(call: Call) -> oip.ServerReadyRequest:
    return oip.ServerReadyRequest()


async def _write_health(call: Call, response: oip.ServerReadyResponse) -> Response:
    if not response.ready:
        raise Unavailable("the server is stopping, or has lost its models folder")
    return await call.json({"status": "SERVING", "needs_token": call.service.settings.needs_tokens})


async def _ask_metadata(call: Call) -> oip.ServerMetadataRequest:
    return oip.ServerMetadataRequest()


async def _write_server(call: Call, response: oip.ServerMetadataResponse) -> Response:
    service = call.service
    about = {"version": response.version, "role": str(call.role), "read_only": service.settings.read_only}
    return await call.json(about | {"grpc_port": service.grpc_port})


def describing(routes: Sequence[Route]) -> Route:
    made = WeakKeyDictionary[Service, bytes]()

    async def write(call: Call, _: None) -> Response:
        if (service := call.service) not in made:
            made[service] = msgspec.json.encode(describe(routes, service))
        return await call.send([made[service]], JSON)

    return Route(
        verb="GET",
        path="/openapi.json",
        summary="This description.",
        operation=None,
        read=nothing,
        write=write,
        gives={200: {JSON: object_of(openapi=TEXT)}},
    )


ROUTES = [
    Route(
        verb="GET",
        path="/health",
        summary="Whether the server is serving.",
        operation="ServerReady",
        read=_ask_ready,
        write=_write_health,
        gives={200: {JSON: object_of(status=TEXT, needs_token=TRUTH)}},
    ),
    Route(
        verb="GET",
        path="/v1/server",
        summary="The server's version, and what the caller may do there.",
        operation="ServerMetadata",
        read=_ask_metadata,
        write=_write_server,
        gives={
            200: {JSON: object_of(version=TEXT, role={"enum": ["predict", "admin"]}, read_only=TRUTH, grpc_port=WHOLE)}
        },
    ),
]
