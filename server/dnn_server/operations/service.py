"""What every call passes through, at any transport: access, the limits, the error table and the metrics."""

import inspect
from collections import Counter, deque
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Iterable, Iterator, Mapping
from contextlib import aclosing
from time import perf_counter
from typing import TYPE_CHECKING, Any, NoReturn, TypeVar

from google.protobuf.descriptor import MethodDescriptor, ServiceDescriptor
from google.protobuf.message import DecodeError, Message
from google.protobuf.message_factory import GetMessageClass

from dnn.errors import DnnError, InvalidInput, LimitExceeded
from dnn_api.errors import CODES, NotFound, PermissionDenied, ReadOnly, Unauthenticated
from dnn_api.names import VERSION, check_name
from dnn_server.execution.batching import Arrivals
from dnn_server.execution.budget import Budget, Lease, reserve
from dnn_server.faults import public
from dnn_server.operations.access import BEHIND_PROXY, Role, Tokens, least_role
from dnn_server.operations.files import UploadSpool
from dnn_server.settings import ServerSettings
from dnn_server.transports.grpc.message_size import weigh

if TYPE_CHECKING:
    from dnn_server.operations.metrics import Metrics

# A transport's own way to the request, or to an iterator of requests. What it raises counts as the call's error.
Receive = Callable[[], Awaitable[Any]]
TINY_BYTES = 8192  # of a request that needs no reckoning; one with no token may be no larger
DEFAULT_PAGE, LARGEST_PAGE = 100, 1000
QUESTIONS = ("GetDataset",)  # to which NOT_FOUND is an answer, and no failure


T = TypeVar("T")


class Requests(AsyncIterator[T]):
    """A stream's messages. A handler may also take the next ones from `waiting`."""

    waiting: deque[T]

    def read_ahead(self, is_light: Callable[[T], bool]) -> None:
        """Lets light messages gather in `waiting` while answers are written, up to the first that is not light.

        That one's memory is held before its turn, so the answers to those before it must need none.
        """
        raise NotImplementedError


class Service:
    def __init__(self, settings: ServerSettings, tokens: Tokens, metrics: "Metrics | None", arrivals: Arrivals) -> None:
        self.arrivals = arrivals
        self.settings = settings
        self.tokens = tokens
        self.metrics = metrics
        self.methods: dict[str, Method] = {}  # by /SERVICE/METHOD
        self.operations: dict[str, Operation] = {}  # by name: those methods, and what no contract has
        # By the role that a method needs, so that none can use up another's.
        self.streams = Counter(dict.fromkeys(Role, 0))
        self.budgets = {role: Budget(settings.calls_memory) for role in Role}
        self.spools = {role: UploadSpool(settings, role) for role in (Role.PREDICT, Role.ADMIN)}
        self.grpc_port = settings.address.port
        if metrics:
            metrics.open_streams.set_function(self.streams.total)

    def add(self, contract: ServiceDescriptor, *handlers: object, name: str = "") -> None:
        """Each of the contract's methods is served by the handler of its name. A replica lacks those that write."""
        for method in contract.methods:
            added = self.operations[method.name] = Method(self, method, self._handler(method.name, handlers))
            self.methods[f"/{name or contract.full_name}/{method.name}"] = added

    def add_operations(self, names: Mapping[str, str], *handlers: object) -> None:
        """Whose requests are no messages. `names` has the method that each counts as in the metrics."""
        for name, counted_as in names.items():
            self.operations[name] = Operation(self, counted_as, self._handler(name, handlers))

    def _handler(self, name: str, handlers: Iterable[object]) -> Callable[..., Any]:
        found: Iterator[Callable[..., Any]] = (getattr(each, name) for each in handlers if hasattr(each, name))
        return next(found, _refuse_to_write) if self.settings.read_only else next(found)


class Operation:
    """It raises nothing but DnnError."""

    def __init__(self, service: Service, name: str, handler: Callable[..., Any]) -> None:
        self.service = service
        self.name = name
        self.handler = handler
        self.least_role = least_role(handler)
        self.budget = service.budgets[self.least_role]
        self.metrics = service.metrics and service.metrics.of_method(name)

    def _deny(self, role: Role) -> NoReturn:
        if self.metrics:
            self.metrics.denied.inc()
        if not self.service.settings.needs_tokens:
            raise PermissionDenied(BEHIND_PROXY)
        if role is Role.PREDICT:
            raise PermissionDenied("this token may only predict: use the admin token")
        raise Unauthenticated("the token is missing or wrong: `dnn token` on the server prints one, for DNN_TOKEN")

    async def answer(self, receive: Receive, role: Role) -> Any:
        """For one request and one response."""
        began = self._begin(role)
        try:
            self.service.arrivals.begin(began)
            try:
                request = await receive()
            finally:
                self.service.arrivals.unread.remove(began)
            return await self.handler(request, role)
        except Exception as error:
            raise self._failed(error) from None
        finally:
            self._end(began)

    async def stream(self, receive: Receive, role: Role) -> AsyncGenerator[Any]:
        """For a method that streams either way."""
        began, streams = self._begin(role), self.service.streams
        streams[self.least_role] += 1
        try:
            self.service.settings.check("max_streams", streams[self.least_role], "the number of open streams")
            if not inspect.isasyncgen(result := self.handler(await receive(), role)):
                yield await result
                return
            async with aclosing(result):
                async for response in result:
                    yield response
                    del response
        except Exception as error:
            raise self._failed(error) from None
        finally:
            streams[self.least_role] -= 1
            self._end(began)

    def _begin(self, role: Role) -> float:
        if role < self.least_role:
            self._deny(role)
        return perf_counter()

    def _end(self, began: float) -> None:
        if self.metrics:
            self.metrics.calls.inc()
            self.metrics.seconds.observe(perf_counter() - began)

    def _failed(self, error: Exception) -> DnnError:
        told = public(error, self.name)
        if self.metrics and not (isinstance(told, NotFound) and self.name in QUESTIONS):
            self.metrics.errors(CODES[type(told)]).inc()
        return told


class Method(Operation):
    """One of a contract's."""

    def __init__(self, service: Service, contract: MethodDescriptor, handler: Callable[..., Any]) -> None:
        super().__init__(service, contract.name, handler)
        self.contract = contract
        self._from_string = GetMessageClass(contract.input_type).FromString

    async def parse(self, content: bytes, lease: Lease) -> Message:
        """A request in protobuf, once there is room for what it will become."""
        try:
            if len(content) > TINY_BYTES:
                if self.least_role is Role.ANYONE:
                    raise LimitExceeded(f"a request for {self.contract.name} has at most {TINY_BYTES:,} bytes")
                lease.hold(len(content))
                await reserve(await weigh(content, self.contract.input_type))
            return self._from_string(content)
        except DecodeError:
            raise InvalidInput(f"the request is not a valid {self.contract.input_type.name} message") from None


async def _refuse_to_write(request: object, role: Role) -> NoReturn:
    raise ReadOnly("this server is a read-only replica, with no jobs: use the server that writes its registry")


def page(size: int, token: str) -> tuple[int, str]:
    """How many to list, and after which."""
    if size < 0:
        raise InvalidInput("page_size cannot be negative")
    return min(size or DEFAULT_PAGE, LARGEST_PAGE), token and check_name(token, "page token")


def page_of_numbers(numbers: Iterable[int], size: int, token: str) -> tuple[list[int], str]:
    """The highest first, and the next page's token."""
    size, _ = page(size, token)
    if token and not VERSION.fullmatch(token):
        raise InvalidInput("page_token is not one that this call gave")
    left = sorted((number for number in numbers if not token or number < int(token)), reverse=True)
    return left[:size], str(left[size - 1]) if len(left) > size else ""
