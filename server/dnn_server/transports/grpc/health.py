"""The standard health service. Unlike the library's, its streams end when the server stops."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Collection
from contextlib import suppress
from typing import Any

from grpc_health.v1 import health_pb2

from dnn.errors import quoted
from dnn_api.errors import NotFound
from dnn_server.operations.access import Role, allow

SERVICE = health_pb2.DESCRIPTOR.services_by_name["Health"]
Answer: Any = health_pb2.HealthCheckResponse
WATCH_SECONDS = 1


class HealthHandlers:
    def __init__(
        self, services: Collection[str], is_serving: Callable[[], Awaitable[bool]], stopping: asyncio.Event
    ) -> None:
        self.is_serving = is_serving
        self.services = {"", *services}
        self.stopping = stopping

    @allow(Role.ANYONE)
    async def Check(self, request: Any, role: Role) -> Any:
        if request.service not in self.services:
            raise NotFound(f"there is no service {quoted(request.service)}")
        return await self._status()

    async def List(self, request: Any, role: Role) -> Any:
        """Only newer versions of the library have this method."""
        return health_pb2.HealthListResponse(statuses=dict.fromkeys(self.services, await self._status()))

    @allow(Role.ANYONE)
    async def Watch(self, request: Any, role: Role) -> AsyncIterator[Any]:
        told = None
        while True:
            is_last = self.stopping.is_set()
            is_known = request.service in self.services
            status = await self._status() if is_known else Answer(status=Answer.SERVICE_UNKNOWN)
            if status != told:
                yield (told := status)
            if is_last:
                return
            with suppress(TimeoutError):
                await asyncio.wait_for(self.stopping.wait(), WATCH_SECONDS)

    async def _status(self) -> Any:
        return Answer(status=Answer.SERVING if await self.is_serving() else Answer.NOT_SERVING)
