"""The asyncio client.

Predicting and watching, which a service does many of at once, are native. Everything else reads files
or is rare, and is the blocking client's own code on a thread.
"""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator
from functools import cached_property, wraps
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, Self, TypeVar

import grpc

from dnn.data.reading import GUESS, Reading
from dnn.errors import InvalidInput
from dnn.matching import Matcher, split_parts
from dnn.paths import can_read_again, resolve
from dnn.prediction import Extras, Prediction, extras_of
from dnn.training.progress import Epoch
from dnn_api.errors import NotFound, Unavailable
from dnn_api.models import read_prediction
from dnn_api.v1 import dnn_pb2 as pb
from dnn_client.calls import Request, Response
from dnn_client.client import Client
from dnn_client.job import Job, Outage
from dnn_client.predicting import IN_FLIGHT, Chain, requests
from dnn_client.results import Event, JobInfo, ModelInfo, Published, Trial
from dnn_client.servers import Servers

if TYPE_CHECKING:
    from dnn_api.v1.dnn_pb2_grpc import DnnServiceAsyncStub

P = ParamSpec("P")
T = TypeVar("T")


def _threaded(
    method: Callable[Concatenate[Client, P], T],
) -> Callable[Concatenate["AsyncClient", P], Coroutine[Any, Any, T]]:
    @wraps(method)
    async def call(client: "AsyncClient", /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await asyncio.to_thread(method, client._blocking, *args, **kwargs)

    return call


def _threaded_job(
    method: Callable[Concatenate[Client, P], Job],
) -> Callable[Concatenate["AsyncClient", P], Coroutine[Any, Any, "AsyncJob"]]:
    @wraps(method)
    async def call(client: "AsyncClient", /, *args: P.args, **kwargs: P.kwargs) -> "AsyncJob":
        return AsyncJob(client, await _threaded(method)(client, *args, **kwargs))

    return call


class AsyncClient:
    """`Client`'s arguments, methods, results and errors. Use it within one event loop."""

    def __init__(self, server: str | list[str] | None = None, token: str | None = None, **options: Any) -> None:
        self._blocking = Client(server, token, **options)
        self._calls = self._blocking._calls

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        """As `Client.close`."""
        for channel in self._servers.channels:
            await channel.close()
        self._blocking.close()

    train = _threaded_job(Client.train)
    sweep = _threaded_job(Client.sweep)
    job = _threaded_job(Client.job)
    check_health = _threaded(Client.check_health)
    list_jobs = _threaded(Client.list_jobs)
    evaluate = _threaded(Client.evaluate)
    compare = _threaded(Client.compare)
    forecast = _threaded(Client.forecast)
    drift = _threaded(Client.drift)
    explain = _threaded(Client.explain)
    set_threshold = _threaded(Client.set_threshold)
    validate_model = _threaded(Client.validate_model)
    get_weights = _threaded(Client.get_weights)
    list_models = _threaded(Client.list_models)
    list_versions = _threaded(Client.list_versions)
    set_alias = _threaded(Client.set_alias)
    promote = _threaded(Client.promote)
    rollback = _threaded(Client.rollback)
    history = _threaded(Client.history)
    delete_alias = _threaded(Client.delete_alias)
    delete_model = _threaded(Client.delete_model)
    export_model = _threaded(Client.export_model)
    import_model = _threaded(Client.import_model)
    list_encoders = _threaded(Client.list_encoders)
    pull_encoder = _threaded(Client.pull_encoder)

    async def get_model(self, model: str) -> ModelInfo:
        """As `Client.get_model`."""
        return await self._get_model(pb.GetModelRequest(model=model))

    async def _get_model(self, request: pb.GetModelRequest) -> ModelInfo:
        return ModelInfo.of((await self._one(self._stub.GetModel, request)).model)

    async def predict(
        self, model: str, x: Any, *, interval: float | None = None, explain: bool = False, reading: Reading = GUESS
    ) -> Prediction:
        """As `Client.predict`."""
        extras, shortcuts = extras_of(interval, explain), self._blocking._shortcuts
        if request := shortcuts.request(model, x, reading, extras):
            try:
                return shortcuts.answered(model, await self._one(self._stub.Predict, request))
            except InvalidInput:
                if not shortcuts.forget(model):
                    raise
        if not can_read_again(x):  # which the blocking client can still carry over to a new version
            return await asyncio.to_thread(self._blocking.predict, model, x, reading=reading, **vars(extras))
        serving = pb.GetModelRequest(model=model, serving=True)
        info = await self._get_model(serving)
        while True:
            try:
                shortcuts.remember(model, matcher := Matcher(info, reading))
                return await self._predict_parts(matcher, x, extras)
            except NotFound:  # an alias may have moved, and its old version gone
                gone, info = info, await self._get_model(serving)
                if info.version == gone.version:
                    raise

    async def _predict_parts(self, matcher: Matcher, x: Any, extras: Extras) -> Prediction:
        reporter, schema = self._calls.reporter, matcher.schema
        answers, pending = list[Prediction](), deque[asyncio.Task[pb.PredictResponse]]()

        def read() -> Iterator[pb.PredictRequest]:
            for inputs in split_parts(matcher.parts(resolve(x, reporter), reporter), schema, extras.explain, reporter):
                yield from requests(schema, inputs, extras)

        unsent = map(Chain(), read())
        try:
            while request := await asyncio.to_thread(next, unsent, None):  # which may read a file
                pending.append(asyncio.create_task(self._one(self._stub.Predict, request)))
                if len(pending) >= IN_FLIGHT or not answers:  # the others go on from the first
                    answers.append(read_prediction(await pending.popleft()))
            answers += map(read_prediction, await asyncio.gather(*pending))
        finally:
            for task in pending:
                task.cancel()
            await asyncio.gather(*pending, return_exceptions=True)
        return Prediction.join(answers)

    @cached_property
    def _servers(self) -> Servers:
        """Opened at first use, because channels belong to the loop that is running then."""
        return Servers(self._calls.connection, grpc.aio)

    @cached_property
    def _stub(self) -> "DnnServiceAsyncStub":
        stub: DnnServiceAsyncStub = self._servers.stubs[0]
        return stub

    async def _one(self, method: "grpc.aio.UnaryUnaryMultiCallable[Request, Response]", request: Request) -> Response:
        with self._calls.connection.explaining():
            for attempt in self._servers.attempts(method):
                with attempt as send:
                    return await send(request, timeout=self._calls.timeout, metadata=self._calls.connection.metadata)
        raise AssertionError("the last attempt raises")


class AsyncJob:
    """As `Job`, with `async for` and `await`."""

    def __init__(self, client: AsyncClient, job: Job) -> None:
        self._client, self._job, self.id = client, job, job.id

    async def __aiter__(self) -> AsyncIterator[Epoch]:
        async for event in self.events():
            if event.is_last:
                self._job._outcome(event)
            elif event.epoch:
                yield event.epoch

    async def events(self, after: int = 0) -> AsyncIterator[Event]:
        """As `Job.events`."""
        calls = self._client._calls
        outage = Outage(calls, self.id)
        while True:
            request = pb.WatchJobRequest(job=self.id, after_sequence=after)
            watch = next(self._client._servers.attempts(self._client._stub.WatchJob)).method
            call = watch(request, metadata=calls.connection.metadata)
            try:
                with calls.connection.explaining():
                    async for message in call:
                        outage.end()
                        after = message.sequence
                        yield Event.of(message)
                return
            except Unavailable as error:
                await asyncio.sleep(outage.endure(error))
            finally:
                call.cancel()

    async def wait(self) -> Published:
        """As `Job.wait`."""
        async for event in self.events(await asyncio.to_thread(self._job._before_latest)):
            last = event
        return self._job._outcome(last)

    async def epochs_so_far(self) -> list[Epoch]:
        """As `Job.epochs_so_far`."""
        return await asyncio.to_thread(self._job.epochs_so_far)

    async def trials(self) -> dict[int, Trial]:
        """As `Job.trials`."""
        return await asyncio.to_thread(self._job.trials)

    async def info(self) -> JobInfo:
        """As `Job.info`."""
        return await asyncio.to_thread(self._job.info)

    async def cancel(self) -> JobInfo:
        """As `Job.cancel`."""
        return await asyncio.to_thread(self._job.cancel)
