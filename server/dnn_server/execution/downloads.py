"""Fetching pretrained encoders, off the event loop."""

import asyncio
from collections.abc import AsyncGenerator
from concurrent.futures import CancelledError, ThreadPoolExecutor

from dnn.data.reporting import Reporter
from dnn.encoding.pretrained.catalogue import ENCODERS, EncoderSpec
from dnn_api.v1 import dnn_pb2 as pb
from dnn_server.execution.training.reports import PROGRESS_SECONDS
from dnn_server.storage.registry import Registry, check_present


class _Download(Reporter):
    """It ends when nobody waits for it."""

    def __init__(self, registry: Registry, spec: EncoderSpec, threads: ThreadPoolExecutor) -> None:
        self.latest: pb.Progress | None = None
        self.waiters, self.is_abandoned = 0, False
        self.future = asyncio.wrap_future(threads.submit(self._fetch, registry, spec))

    def progress(self, stage: str, done: int, total: int) -> None:
        if self.is_abandoned:
            raise CancelledError
        self.latest = pb.Progress(stage=stage, done=done, total=total)

    def leave(self) -> None:
        self.waiters -= 1
        if not self.waiters:
            self.is_abandoned = True
            self.future.cancel()

    def _fetch(self, registry: Registry, spec: EncoderSpec) -> None:
        check_present(registry)
        registry.encoders.pull(spec, self)


class Downloads:
    """Callers who want the same encoder share one download, and its failure."""

    def __init__(self, registry: Registry) -> None:
        self.registry = registry
        self._threads = ThreadPoolExecutor(len(ENCODERS), "download")  # which would hold the loop's own for minutes
        self._newest: dict[str, _Download] = {}

    async def pull(self, spec: EncoderSpec) -> AsyncGenerator[pb.Progress | None]:
        """Yields at short intervals: None where there is no news."""
        download, told = self._newest.get(spec.name), None
        if download is None or download.future.done():
            download = self._newest[spec.name] = _Download(self.registry, spec, self._threads)
        download.waiters += 1
        try:
            while not download.future.done():
                await asyncio.wait([download.future], timeout=PROGRESS_SECONDS)
                yield None if download.latest == told else (told := download.latest)
            download.future.result()
        finally:
            download.leave()
