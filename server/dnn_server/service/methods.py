"""What every call passes through, at any door: access, the limit on streams, the error table and the metrics."""

import inspect
from collections import Counter
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from time import perf_counter
from typing import TYPE_CHECKING, Any, NoReturn

from google.protobuf.descriptor import MethodDescriptor, ServiceDescriptor

from dnn.errors import DnnError, InvalidInput
from dnn_api.errors import CODES, PermissionDenied, ReadOnly, Unauthenticated
from dnn_api.names import check_name
from dnn_server.faults import public
from dnn_server.service.access import Role, Tokens, least_role
from dnn_server.settings import ServerSettings

if TYPE_CHECKING:
    from dnn_server.service.metrics import Metrics

# A door's own way to the request, or to an iterator of requests. What it raises counts as the call's error.
Parse = Callable[[], Any]
DEFAULT_PAGE, LARGEST_PAGE = 100, 1000


class Service:
    def __init__(self, settings: ServerSettings, tokens: Tokens, metrics: "Metrics | None") -> None:
        self.settings = settings
        self.tokens = tokens
        self.metrics = metrics
        self.methods: dict[str, Method] = {}  # by /SERVICE/METHOD
        # By whether they need a token, so that callers with none cannot use up the others' streams.
        self.streams = Counter[bool]({False: 0, True: 0})
        if metrics:
            metrics.open_streams.set_function(self.streams.total)

    def add(self, contract: ServiceDescriptor, *handlers: object, name: str = "") -> None:
        """Each of the contract's methods is served by the handler of its name. A replica lacks those that write."""
        for method in contract.methods:
            found = (getattr(each, method.name) for each in handlers if hasattr(each, method.name))
            handler = next(found, _refuse_to_write) if self.settings.read_only else next(found)
            self.methods[f"/{name or contract.full_name}/{method.name}"] = Method(self, method, handler)


class Method:
    """It raises nothing but DnnError."""

    def __init__(self, service: Service, contract: MethodDescriptor, handler: Callable[..., Any]) -> None:
        self.service = service
        self.contract = contract
        self.handler = handler
        self.least_role = least_role(handler)
        self.metrics = service.metrics and service.metrics.of_method(contract.name)

    def deny(self, role: Role) -> NoReturn:
        """For a role below `least_role`. A door calls it before it reads the request."""
        if self.metrics:
            self.metrics.denied.inc()
        if role is Role.PREDICT:
            raise PermissionDenied("this token may only predict: use the admin token")
        raise Unauthenticated("the token is missing or wrong: `dnn token` on the server prints one, for DNN_TOKEN")

    async def answer(self, parse: Parse, role: Role) -> Any:
        """For one request and one response."""
        began = self._begin(role)
        try:
            return await self.handler(parse(), role)
        except Exception as error:
            raise self._failed(error) from None
        finally:
            self._end(began)

    async def stream(self, parse: Parse, role: Role) -> AsyncGenerator[Any]:
        """For a method that streams either way."""
        began, streams, needs_token = self._begin(role), self.service.streams, self.least_role > Role.ANYONE
        streams[needs_token] += 1
        try:
            self.service.settings.check("max_streams", streams[needs_token], "the number of open streams")
            if not inspect.isasyncgen(result := self.handler(parse(), role)):
                yield await result
                return
            async with aclosing(result):
                async for response in result:
                    yield response
        except Exception as error:
            raise self._failed(error) from None
        finally:
            streams[needs_token] -= 1
            self._end(began)

    def _begin(self, role: Role) -> float:
        if role < self.least_role:
            self.deny(role)
        return perf_counter()

    def _end(self, began: float) -> None:
        if self.metrics:
            self.metrics.calls.inc()
            self.metrics.seconds.observe(perf_counter() - began)

    def _failed(self, error: Exception) -> DnnError:
        told = public(error, self.contract.name)
        if self.metrics:
            self.metrics.errors(CODES[type(told)]).inc()
        return told


async def _refuse_to_write(request: object, role: Role) -> NoReturn:
    raise ReadOnly("this server is a read-only replica, with no jobs: use the server that writes its registry")


def page(size: int, token: str) -> tuple[int, str]:
    """How many to list, and after which."""
    if size < 0:
        raise InvalidInput("page_size cannot be negative")
    return min(size or DEFAULT_PAGE, LARGEST_PAGE), token and check_name(token, "page token")
