"""The REST form of the Open Inference Protocol, with its extension for binary tensors."""

import asyncio
import sys
from functools import partial
from typing import Any

from google.protobuf.message import Message
from google.protobuf.message_factory import GetMessageClass

from dnn.errors import InvalidInput
from dnn_api.errors import NotFound, Unavailable
from dnn_api.oip import open_inference_pb2 as oip
from dnn_api.oip.rest import InferRequest, InferResponse, count_listed, read_request, write_response
from dnn_server.execution.budget import reserve
from dnn_server.operations.documents import INLINE_BYTES, in_memory, read_json
from dnn_server.operations.open_inference import SERVICE
from dnn_server.transports.http.call import BINARY, JSON, Call, Response
from dnn_server.transports.http.route import BYTES, Route, write_message

JSON_LENGTH = "Inference-Header-Content-Length"
BYTES_PER_NUMBER, INLINE_VALUES = 24, 4096  # in JSON


async def _read_infer(call: Call) -> oip.ModelInferRequest:
    declared = call.whole_number(JSON_LENGTH, "a number of bytes")
    await asyncio.sleep(0)  # as in predicting.py
    content = await in_memory(call.upload(), json_bytes=(length := sys.maxsize if declared is None else declared))
    if declared and length > len(content):
        raise InvalidInput(f"{JSON_LENGTH} is more than the {len(content):,} bytes that came")
    await reserve(len(content))  # as a message
    read = partial(read_request, binary=memoryview(content)[length:])
    request = await call.service.predictor.threads.unless_light(
        len(content) <= INLINE_BYTES, lambda: read_json(content[:length], read)
    )
    request.model_name, request.model_version = _name_and_version(call)
    call.options["request"] = oip.ModelInferRequest(outputs=request.outputs, parameters=request.parameters)
    return request


async def _write_infer(call: Call, response: oip.ModelInferResponse) -> Response:
    asked = call.options["request"]
    values = count_listed(asked, response)
    call.service.settings.check("max_message_mib", BYTES_PER_NUMBER * values, "the size of the answer in JSON")
    await reserve(2 * BYTES_PER_NUMBER * values)
    encode = partial(write_response, asked, response)
    parts, binary = await call.service.predictor.threads.unless_light(values < INLINE_VALUES, encode)
    if binary:
        call.headers[JSON_LENGTH] = str(sum(map(len, parts)))
    return await call.send([*parts, *binary], BINARY if binary else JSON)


async def _write_ready(call: Call, response: Any) -> Response:
    if response.ready:
        return await write_message(call, response)
    raise NotFound("the model is not ready") if "name" in call.options else Unavailable("the server is not serving")


async def _write_server(call: Call, response: oip.ServerMetadataResponse) -> Response:
    response.extensions.append("binary_tensor_data")
    return await write_message(call, response)


def _name_and_version(call: Call) -> tuple[str, str]:
    name, version = (call.options.get(key, "").encode(errors="replace").decode() for key in ("name", "version"))
    return name, version


def _asking(path: str, method: str, summary: str, write: Any = write_message) -> Route:
    contract = SERVICE.methods_by_name[method]

    async def read(call: Call) -> Message:
        named = dict(zip(("name", "version"), _name_and_version(call), strict=True)) if call.options else {}
        return GetMessageClass(contract.input_type)(**named)

    return Route(
        verb="GET",
        path=path,
        summary=summary,
        operation=method,
        read=read,
        write=write,
        gives={200: {JSON: contract.output_type}},
    )


def _of_model(path: str) -> list[Route]:
    infer = Route(
        verb="POST",
        path=f"{path}/infer",
        summary="Predict tensors, in JSON or in binary.",
        operation="ModelInfer",
        read=_read_infer,
        write=_write_infer,
        takes={JSON: InferRequest, BINARY: BYTES},
        gives={200: {JSON: InferResponse, BINARY: BYTES}},
    )
    return [
        infer,
        _asking(path, "ModelMetadata", "A model's tensors."),
        _asking(f"{path}/ready", "ModelReady", "Whether a model can answer.", _write_ready),
    ]


ROUTES = [
    *_of_model("/v2/models/{name}"),
    *_of_model("/v2/models/{name}/versions/{version}"),
    _asking("/v2", "ServerMetadata", "The server's name and version.", _write_server),
    _asking("/v2/health/live", "ServerLive", "Whether the server is running."),
    _asking("/v2/health/ready", "ServerReady", "Whether it is serving.", _write_ready),
]
