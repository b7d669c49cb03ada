"""What every call passes through, at any transport: access, the limits, the error table and the metrics."""

import inspect
from collections import Counter, deque
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Iterable, Iterator, Mapping
from contextlib import aclosing
from time import perf_counter
from typing import TYPE_CHECKING, Any, NoReturn, TypeVar

from google.protobuf.descriptor import MethodDescriptor, ServiceDescriptor

from dnn.errors import DnnError
from dnn_api.errors import CODES, NotFound, PermissionDenied, ReadOnly, Unauthenticated
from dnn_server.execution.budget import WAIT_SECONDS, Budget
from dnn_server.execution.predictor import Predictor
from dnn_server.execution.readers import Readers
from dnn_server.execution.workspace import WorkspacePool
from dnn_server.faults import public
from dnn_server.operations.access import BEHIND_PROXY, Role, Tokens, least_role
from dnn_server.storage.stores import Stores

if TYPE_CHECKING:
    from dnn_server.operations.metrics import Metrics

# A transport's own way to the request, or to an iterator of requests. What it raises counts as the call's error.
Receive = Callable[[], Awaitable[Any]]
BYTES_PER_PIXEL = 12  # while a picture is decoded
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
    def __init__(self, predictor: Predictor, stores: Stores, tokens: Tokens, metrics: "Metrics | None") -> None:
        self.predictor, self.tokens, self.metrics = predictor, tokens, metrics
        self.settings = settings = predictor.settings
        self.arrivals = predictor.batcher.arrivals
        self.operations: dict[str, Operation] = {}  # by name
        self.methods: dict[str, tuple[MethodDescriptor, Operation]] = {}  # those in a contract, by /SERVICE/METHOD
        # By the role that an operation needs, so that none can use up another's.
        self.streams = Counter(dict.fromkeys(Role, 0))
        self.budgets = {role: Budget(settings.calls_memory) for role in Role}
        for_predictions = Readers(settings, stores.spool, settings.calls_memory, "max_calls_mib", WAIT_SECONDS)
        for_admin = Readers(settings, stores.spool, settings.job_memory, "max_training_mib", wait_seconds=None)
        self.workspaces = {
            role: WorkspacePool(
                settings, stores, predictor.threads, for_admin if role is Role.ADMIN else for_predictions
            )
            for role in Role
        }
        self.grpc_port = settings.address.port
        if metrics:
            metrics.open_streams.set_function(self.streams.total)

    def accounted_memory(self) -> int:
        """In bytes: what calls have reserved, the loaded models, and the pictures that are being decoded."""
        pixels = self.predictor.threads.slicer.decoding * self.settings.max_megapixels * 10**6
        reserved = sum(budget.small.held + budget.large.held for budget in self.budgets.values())
        return reserved + self.predictor.models.size + BYTES_PER_PIXEL * pixels

    def add(self, contract: ServiceDescriptor, *handlers: object, name: str = "") -> None:
        """Each of the contract's methods is served by the handler of its name. A replica lacks those that write."""
        for method in contract.methods:
            self.add_operations({method.name: method.name}, *handlers)
            self.methods[f"/{name or contract.full_name}/{method.name}"] = (method, self.operations[method.name])

    def add_operations(self, names: Mapping[str, str], *handlers: object) -> None:
        """`names` has the method that each counts as in the metrics."""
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
        self.budget, self.workspaces = service.budgets[self.least_role], service.workspaces[self.least_role]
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


async def _refuse_to_write(request: object, role: Role) -> NoReturn:
    raise ReadOnly("this server is a read-only replica, with no jobs: use the server that writes its registry")
