"""A stream of requests as its first request and an upload: a file's chunks, or labelled rows."""

import asyncio
import math
from collections.abc import AsyncIterator
from typing import Any

from google.protobuf.descriptor import MethodDescriptor

from dnn.errors import InvalidInput
from dnn_api.data import claimed_rows
from dnn_api.delimited import delimited
from dnn_api.errors import TimedOut
from dnn_api.names import check_sha256
from dnn_server.execution.workspace import Workspace
from dnn_server.operations.uploads import Upload, WithUpload

STALL_SECONDS = 300


def takes_upload(method: MethodDescriptor) -> bool:
    return bool(method.client_streaming and {"chunk", "data"} & set(method.input_type.fields_by_name))


async def receive_upload(requests: AsyncIterator[Any], workspace: Workspace) -> WithUpload[Any]:
    if (first := await _next(requests)) is None:
        raise InvalidInput("the call ended before its request")
    upload = _of_file(first, requests, workspace) if hasattr(first, "chunk") else _of_rows(first, requests, workspace)
    return WithUpload(first, upload)


def _of_file(first: Any, rest: AsyncIterator[Any], workspace: Workspace) -> Upload:
    if first.header.size <= 0:
        raise InvalidInput("an upload starts with a header that has the file's size and SHA-256")
    chunks = (request.chunk async for request in _all(first, rest))
    return Upload(chunks=chunks, workspace=workspace, size=first.header.size, sha256=check_sha256(first.header.sha256))


def _of_rows(first: Any, rest: AsyncIterator[Any], workspace: Workspace) -> Upload:
    async def chunks() -> AsyncIterator[bytes]:
        count = 0
        async for request in _all(first, rest):
            count += 1
            if request.HasField("data"):
                upload.rows += math.inf if request.data.inputs.pictures else max(0, claimed_rows(request.data.inputs))
                yield delimited(request.data)
        # gRPC ends a cancelled stream as it ends a complete one.
        if first.messages not in (0, count):
            raise InvalidInput(
                f"the stream had {count:,} messages, and {first.messages:,} were declared: send it again"
            )

    upload = Upload(chunks=chunks(), workspace=workspace, holds_messages=True)
    return upload


async def _all(request: Any, rest: AsyncIterator[Any]) -> AsyncIterator[Any]:
    while request is not None:
        yield request
        request = await _next(rest)


async def _next(requests: AsyncIterator[Any]) -> Any:
    try:
        async with asyncio.timeout(STALL_SECONDS):
            return await anext(requests, None)
    except TimeoutError:
        raise TimedOut(f"the upload sent nothing for {STALL_SECONDS} seconds: send it again") from None
