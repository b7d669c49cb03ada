"""Models, their aliases and their files."""

from collections.abc import AsyncIterator

import msgspec
import numpy as np

from dnn.errors import quoted
from dnn_api.errors import NotFound
from dnn_api.names import Reference
from dnn_api.v1 import dnn_pb2 as pb
from dnn_server.execution.workspace import Content
from dnn_server.transports.http.call import BINARY, JSON, Call, Response
from dnn_server.transports.http.parameters import Parameter, of_fields
from dnn_server.transports.http.route import (
    BYTES,
    NUMBER,
    Route,
    list_of,
    map_of,
    object_of,
    of_method,
    reader_of,
    write_message,
)

MODEL, PAGE = "/v1/models/{model}", ("page_size", "page_token")


async def _write_weights(call: Call, chunks: AsyncIterator[pb.GetWeightsResponse]) -> Response:
    chosen = (chunk async for chunk in chunks if call.options.get("array") in (None, chunk.name))
    if not (first := await anext(chosen, None)):
        raise NotFound(f"the model has no array {quoted(call.options['array'])}: without `array`, you get them all")

    async def pieces(chunk: pb.GetWeightsResponse | None) -> AsyncIterator[bytes]:
        name = ""
        while chunk:
            opening = b'%s:{"shape":%s,"values":[' % (
                msgspec.json.encode(chunk.name),
                msgspec.json.encode(chunk.shape[:]),
            )
            yield b"," if chunk.name == name else (b"]}," if name else b"{") + opening
            yield msgspec.json.encode(np.frombuffer(chunk.chunk, "<f4").tolist())[1:-1]
            name, chunk = chunk.name, await anext(chosen, None)
        yield b"]}}\n"

    return await call.stream(pieces(first), JSON)


async def _write_export(call: Call, chunks: AsyncIterator[pb.ExportModelResponse]) -> Response:
    first = await anext(chunks)

    async def pieces() -> AsyncIterator[bytes]:
        yield first.chunk
        async for piece in chunks:
            yield piece.chunk

    call.offer_as_file(f"{Reference.parse(call.options['model']).name}.safetensors")
    return await call.stream(pieces(), BINARY)


async def _write_onnx(call: Call, file: Content) -> Response:
    call.offer_as_file(f"{Reference.parse(call.options['model']).name}.onnx")
    return await call.send([file], BINARY)


ROUTES = [
    of_method("GET", "/v1/models", "ListModels", "Models, by name.", *PAGE),
    of_method("GET", MODEL, "GetModel", "One version.", unwrap="model"),
    of_method("DELETE", MODEL, "DeleteModel", "Delete NAME:3, or every version of NAME.", "all_versions", "if_newest"),
    of_method("GET", f"{MODEL}/versions", "ListVersions", "A name's versions, newest first.", *PAGE),
    of_method("PUT", f"{MODEL}/aliases/{{alias}}", "SetAlias", "Point an alias at this version.", "if_version"),
    of_method("DELETE", f"{MODEL}/aliases/{{alias}}", "DeleteAlias", "Remove one of a name's aliases.", "if_version"),
    of_method("POST", f"{MODEL}/rollback", "RollBackAlias", "Undo the latest move of NAME@alias.", "if_version"),
    of_method("GET", f"{MODEL}/history", "ListAliasMoves", "The moves of a name's aliases, newest first.", *PAGE),
    Route(
        verb="GET",
        path=f"{MODEL}/weights",
        summary="The weights by name, row after row.",
        operation="GetWeights",
        read=reader_of("GetWeights"),
        write=_write_weights,
        streams=True,
        parameters={"array": Parameter(str, "Only this one, such as layers.0.weight.")},
        gives={200: {JSON: map_of(object_of(shape=list_of({"type": "integer"}), values=list_of(NUMBER)))}},
    ),
    Route(
        verb="GET",
        path=f"{MODEL}/export",
        summary="The model's own file.",
        operation="ExportModel",
        read=reader_of("ExportModel"),
        write=_write_export,
        streams=True,
        gives={200: {BINARY: BYTES}},
    ),
    Route(
        verb="GET",
        path=f"{MODEL}/onnx",
        summary="The model in ONNX.",
        operation="ExportOnnx",
        read=reader_of("ExportModel", with_upload=True),
        write=_write_onnx,
        gives={200: {BINARY: BYTES}},
    ),
    Route(
        verb="POST",
        path=f"{MODEL}/import",
        summary="Publish an exported file as the next version of a name.",
        operation="ImportModel",
        read=reader_of("ImportModel", with_upload=True),
        write=write_message,
        parameters=of_fields(pb.ImportModelRequest, "new_schema"),
        takes={BINARY: BYTES},
        gives={200: {JSON: pb.ImportModelResponse.DESCRIPTOR}},
    ),
]
