"""Fetching a pretrained encoder, off the event loop."""

import asyncio
from collections.abc import AsyncGenerator
from concurrent.futures import CancelledError

from dnn.data.reporting import Reporter
from dnn.encoding.pretrained.catalogue import EncoderSpec
from dnn_api.v1 import dnn_pb2 as pb
from dnn_server.execution.training.reports import PROGRESS_SECONDS
from dnn_server.storage.registry import Registry, check_present


class _Latest(Reporter):
    def __init__(self) -> None:
        self.message: pb.Progress | None = None
        self.is_abandoned = False

    def progress(self, stage: str, done: int, total: int) -> None:
        if self.is_abandoned:
            raise CancelledError
        self.message = pb.Progress(stage=stage, done=done, total=total)


async def pull(registry: Registry, spec: EncoderSpec) -> AsyncGenerator[pb.Progress]:
    """Closing it ends the download."""

    def fetch() -> None:
        check_present(registry)
        registry.encoders.pull(spec, latest)

    latest, told = _Latest(), None
    fetching = asyncio.create_task(asyncio.to_thread(fetch))
    try:
        while not fetching.done():
            await asyncio.wait([fetching], timeout=PROGRESS_SECONDS)
            if latest.message and latest.message != told:
                yield (told := latest.message)
        fetching.result()
    finally:
        latest.is_abandoned = True
        fetching.cancel()
