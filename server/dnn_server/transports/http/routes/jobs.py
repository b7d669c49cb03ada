"""Jobs, and their events as server-sent events."""

import asyncio
from collections.abc import AsyncIterator
from http import HTTPStatus
from typing import Any

import msgspec
from aiohttp import web

from dnn.options import spell
from dnn_api.errors import Unavailable, to_template
from dnn_api.v1 import dnn_pb2 as pb
from dnn_server.transports.http.call import EVENTS, JSON, Call, Response
from dnn_server.transports.http.messages import to_plain
from dnn_server.transports.http.parameters import of_fields
from dnn_server.transports.http.problems import as_parameter
from dnn_server.transports.http.route import TEXT, Route, object_of, of_method, request_for

HEARTBEAT_SECONDS = 10  # a proxy ends a quiet stream, and a page must be able to tell a dead one
FIRST_SECONDS = 1


async def _read_watch(call: Call) -> Any:
    if (last := call.whole_number("Last-Event-ID", "the number of an event")) is not None:
        call.options["after_sequence"] = last
    return request_for("WatchJob", call)


async def _write_events(call: Call, events: AsyncIterator[pb.JobEvent]) -> Response:
    """It begins with the first event or a moment's silence, so that a refusal can still have its own status."""
    coming = asyncio.ensure_future(anext(events, None))

    async def pieces() -> AsyncIterator[bytes]:
        nonlocal coming
        while True:
            while not (await asyncio.wait([coming], timeout=HEARTBEAT_SECONDS))[0]:
                yield b":\n\n"
            if isinstance(coming.exception(), Unavailable) or not (event := coming.result()):
                return
            coming = asyncio.ensure_future(anext(events, None))
            yield _as_text(event)

    try:
        if (await asyncio.wait([coming], timeout=FIRST_SECONDS))[0] and not coming.result():
            return web.Response(status=HTTPStatus.NO_CONTENT, headers=call.headers)  # which tells a browser to stop
        call.headers["X-Accel-Buffering"] = "no"
        return await call.stream(pieces(), EVENTS)
    finally:
        coming.cancel()
        await asyncio.gather(coming, return_exceptions=True)


def _as_text(event: pb.JobEvent) -> bytes:
    event_type = str(event.WhichOneof("event"))
    plain = to_plain(event)
    if event_type == "encoder":
        plain["encoder"]["reason"] = spell(to_template(event.encoder.reason, event.encoder.metadata), as_parameter)
    data = msgspec.json.encode({"type": event_type, **plain})
    return b"id: %d\nevent: %s\ndata: %s\n\n" % (event.sequence, event_type.encode(), data)


EVENT = TEXT | {"contentMediaType": JSON, "contentSchema": pb.JobEvent.DESCRIPTOR}
ROUTES = [
    of_method("GET", "/v1/jobs", "ListJobs", "Jobs, newest first.", "page_size", "page_token"),
    of_method("GET", "/v1/jobs/{job}", "GetJob", "Where a job stands.", unwrap="job"),
    of_method("POST", "/v1/jobs/{job}/cancel", "CancelJob", "Stop a job.", unwrap="job"),
    Route(
        verb="GET",
        path="/v1/jobs/{job}/events",
        summary="A job's events until it ends, after any Last-Event-ID. Each one's data is a JobEvent with its `type`.",
        operation="WatchJob",
        read=_read_watch,
        write=_write_events,
        streams=True,
        parameters=of_fields(pb.WatchJobRequest, "after_sequence"),
        gives={200: {EVENTS: object_of(id=TEXT, event=TEXT, data=EVENT)}, 204: {}},
    ),
]
