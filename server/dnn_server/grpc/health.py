"""The standard health service. Unlike the library's, its streams end when the server stops."""

import asyncio
from collections.abc import AsyncIterator, Collection
from typing import Any

from grpc_health.v1 import health_pb2

from dnn.errors import quoted
from dnn_api.errors import NotFound
from dnn_server.service.access import Role, allow

SERVICE = health_pb2.DESCRIPTOR.services_by_name["Health"]
Answer: Any = health_pb2.HealthCheckResponse


class HealthHandlers:
    def __init__(self, services: Collection[str], stopping: asyncio.Event) -> None:
        self.services = {"", *services}
        self.stopping = stopping

    @allow(Role.ANYONE)
    async def Check(self, request: Any, role: Role) -> Any:
        if request.service not in self.services:
            raise NotFound(f"there is no service {quoted(request.service)}")
        return self._status()

    async def List(self, request: Any, role: Role) -> Any:
        """Only newer versions of the library have this method."""
        return health_pb2.HealthListResponse(statuses=dict.fromkeys(self.services, self._status()))

    @allow(Role.ANYONE)
    async def Watch(self, request: Any, role: Role) -> AsyncIterator[Any]:
        is_known = request.service in self.services
        yield self._status() if is_known else Answer(status=Answer.SERVICE_UNKNOWN)
        await self.stopping.wait()
        if is_known:
            yield self._status()

    def _status(self) -> Any:
        return Answer(status=Answer.NOT_SERVING if self.stopping.is_set() else Answer.SERVING)
