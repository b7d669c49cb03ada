"""The pretrained encoders."""

from collections.abc import AsyncIterator

from dnn_api.v1 import dnn_pb2 as pb
from dnn_server.transports.http.call import JSON, Call, Response
from dnn_server.transports.http.route import Route, of_method, reader_of, write_message


async def _write_pulled(call: Call, responses: AsyncIterator[pb.PullEncoderResponse]) -> Response:
    *_, last = [response async for response in responses]
    return await write_message(call, last.encoder)


ROUTES = [
    of_method("GET", "/v1/encoders", "ListEncoders", "The pretrained encoders, and whether each is stored."),
    Route(
        verb="POST",
        path="/v1/encoders/{encoder}/pull",
        summary="Fetch a pretrained encoder, unless it is stored and intact.",
        operation="PullEncoder",
        read=reader_of("PullEncoder"),
        write=_write_pulled,
        streams=True,
        gives={200: {JSON: pb.Encoder.DESCRIPTOR}},
    ),
]
