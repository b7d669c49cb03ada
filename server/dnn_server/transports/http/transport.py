"""Serves the routes over aiohttp."""

import asyncio
import re
from collections.abc import Mapping
from contextlib import aclosing, closing, suppress
from functools import partial
from http import HTTPStatus
from typing import Any

from aiohttp import web

from dnn.errors import InvalidInput, InvalidSetting, quoted
from dnn_api.errors import NotFound
from dnn_server.execution.budget import Lease
from dnn_server.execution.workspace import Workspace
from dnn_server.faults import public
from dnn_server.operations.access import Role
from dnn_server.operations.service import Service
from dnn_server.transports.http import parameters
from dnn_server.transports.http.body import awaits_continue, discard
from dnn_server.transports.http.call import Call, Response
from dnn_server.transports.http.guard import Guard
from dnn_server.transports.http.route import Route
from dnn_server.transports.http.routes import ROUTES


class HttpTransport:
    def __init__(self, service: Service) -> None:
        self.service, self.guard = service, Guard(service.settings)
        by_path: dict[str, dict[str, Route]] = {}
        for route in ROUTES:
            by_path.setdefault(route.path, {})[route.verb] = route
        self.receiving: dict[asyncio.Task[Any], web.RequestHandler] = {}  # the calls that began before their body ended
        self.is_stopping = False
        self.paths = [(_pattern(path), routes) for path, routes in by_path.items()]

    async def __call__(self, request: web.BaseRequest) -> Response:
        if request.content.is_eof():
            return await self._respond(request)
        task = asyncio.current_task()
        assert task
        self.receiving[task] = request.protocol
        try:
            response = await self._respond(request)
        finally:
            del self.receiving[task]
        if self.is_stopping:
            response.force_close()
        if not request.content.is_eof():
            await _answer_early(request, response)
        return response

    async def _respond(self, request: web.BaseRequest) -> Response:
        role = self.service.tokens.role(request.headers.items())
        call = Call(request, self.service, role)
        call.lease = Lease(self.service.budgets[Role.ANYONE])
        call.headers |= self.guard.cors_headers(request)
        try:
            return await self._answer(call)
        except Exception as error:
            if not call.begun:
                return await call.refuse(public(error, quoted(request.path)))
            if not isinstance(error, ConnectionError | TimeoutError):
                public(error, quoted(request.path))
            call.cut()
            return call.begun
        finally:
            call.lease.release()

    async def _answer(self, call: Call) -> Response:
        request = call.request
        self.guard.check(request, call.role)
        routes = self._find(call)
        if "Access-Control-Allow-Methods" in call.headers:
            return web.Response(status=HTTPStatus.NO_CONTENT, headers=call.headers)
        if not (route := routes.get("GET" if request.method == "HEAD" else request.method)):
            call.headers["Allow"] = allowed = ", ".join([*routes, *(["HEAD"] if "GET" in routes else [])])
            error = InvalidInput(f"this path takes {allowed}, and not {request.method}")
            return await call.refuse(error, HTTPStatus.METHOD_NOT_ALLOWED)
        if route.operation is None:
            return await route.write(call, await route.read(call))
        operation, receive = self.service.operations[route.operation], partial(_receive, call, route)
        call.lease, call.workspace = Lease(operation.budget), Workspace(operation.workspaces)
        with closing(call.workspace):
            if not route.streams:
                return await route.write(call, await operation.answer(receive, call.role))
            async with aclosing(operation.stream(receive, call.role)) as results:
                return await route.write(call, results)

    def _find(self, call: Call) -> Mapping[str, Route]:
        path = call.request.path
        for pattern, routes in self.paths:
            if match := pattern.fullmatch(path):
                call.options = match.groupdict()
                return routes
        raise NotFound(f"there is no path {quoted(path)}: /openapi.json lists them all")


async def _receive(call: Call, route: Route) -> Any:
    """Within the operation, so that it comes after the token's check, and its errors are counted."""
    request = call.request
    if request.query_string:
        call.options |= parameters.parse(request.query.items(), route.parameters)
    if not route.takes and request.can_read_body and await anext(call.upload().chunks, b"") not in (b"", b"{}"):
        raise InvalidSetting("this route takes its options in the query, and no body")
    return await route.read(call)


async def _answer_early(request: web.BaseRequest, response: Response) -> None:
    """Many clients read nothing until they have sent the whole body."""
    is_too_slow = response.status == HTTPStatus.REQUEST_TIMEOUT
    if is_too_slow or awaits_continue(request):
        response.force_close()
    if is_too_slow:
        return
    with suppress(ConnectionError):
        await response.prepare(request)
        await response.write_eof()
        await discard(request)


def _pattern(path: str) -> re.Pattern[str]:
    return re.compile(re.sub(r"\{(\w+)\}", r"(?P<\1>[^/]+)", path.replace(".", r"\.")))
