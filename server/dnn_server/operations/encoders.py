"""Listing and fetching the pretrained encoders."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import aclosing

from dnn.encoding.pretrained.catalogue import ENCODERS, EncoderSpec, encoder_named
from dnn_api.v1 import dnn_pb2 as pb
from dnn_server.execution.downloads import Downloads
from dnn_server.operations.access import Role
from dnn_server.storage.registry import Registry


class EncoderReaders:
    def __init__(self, registry: Registry) -> None:
        self.registry = registry

    async def ListEncoders(self, request: pb.ListEncodersRequest, role: Role) -> pb.ListEncodersResponse:
        stored = await asyncio.to_thread(list, map(self.registry.encoders.has, ENCODERS.values()))
        return pb.ListEncodersResponse(encoders=map(_describe, ENCODERS.values(), stored))


class EncoderWriters:
    def __init__(self, downloads: Downloads) -> None:
        self.downloads = downloads

    async def PullEncoder(self, request: pb.PullEncoderRequest, role: Role) -> AsyncIterator[pb.PullEncoderResponse]:
        async with aclosing(self.downloads.pull(spec := encoder_named(request.encoder))) as steps:
            async for progress in steps:
                if progress:
                    yield pb.PullEncoderResponse(progress=progress)
        yield pb.PullEncoderResponse(encoder=_describe(spec, is_stored=True))


def _describe(spec: EncoderSpec, is_stored: bool) -> pb.Encoder:
    about = ("name", "modality", "repository", "revision", "licence", "size")
    return pb.Encoder(**{name: getattr(spec, name) for name in about}, stored=is_stored)
