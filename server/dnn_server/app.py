"""Puts a server together, and takes it down in order."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import grpc
import uvloop

from dnn_api.names import Address
from dnn_api.v1 import dnn_pb2 as pb
from dnn_server.execution.cluster.runner import RayRunner
from dnn_server.execution.loaded import LoadedModels
from dnn_server.execution.predictor import Predictor
from dnn_server.execution.threads import Threads
from dnn_server.execution.training.local import LocalRunner
from dnn_server.execution.training.runner import Runner
from dnn_server.jobs.manager import Jobs
from dnn_server.operations import open_inference
from dnn_server.operations.access import Role, Tokens
from dnn_server.operations.aliases import AliasReaders, AliasWriters
from dnn_server.operations.encoders import EncoderReaders, EncoderWriters
from dnn_server.operations.evaluate import EvaluationOperations
from dnn_server.operations.explain import ExplainOperations, RevisionOperations
from dnn_server.operations.forecast import ForecastOperations
from dnn_server.operations.jobs import JobOperations
from dnn_server.operations.listings import Listings
from dnn_server.operations.models import ModelReaders, ModelWriters
from dnn_server.operations.predict import PredictOperations
from dnn_server.operations.predict_documents import DocumentOperations
from dnn_server.operations.promote import Promotions
from dnn_server.operations.service import Service
from dnn_server.operations.train import TrainingOperations
from dnn_server.settings import CannotStart, ServerSettings
from dnn_server.storage.stores import Stores, open_stores
from dnn_server.transports.grpc import health
from dnn_server.transports.grpc.listening import listen, server_options
from dnn_server.transports.grpc.reflection import add_reflection
from dnn_server.transports.grpc.transport import GrpcTransport
from dnn_server.transports.ports import bind_http, check_free, tls_context
from dnn_server.transports.probe import health_socket

if TYPE_CHECKING:
    from dnn_server.operations.metrics import Metrics
    from dnn_server.transports.http.listening import Listener

GRACE_SECONDS = 7  # for running calls, once the server is told to stop
SERVICE = pb.DESCRIPTOR.services_by_name["DnnService"]
# What takes or gives a caller's own document or file, and the method that each counts as in the metrics.
FILE_OPERATIONS = {
    "PredictDocument": "Predict",
    "TrainFile": "Train",
    "OutlineFile": "OutlineFile",
    "ExportOnnx": "ExportOnnx",
}


@dataclass(frozen=True)
class Running:
    address: Address
    http_address: Address | None
    methods: list[str]


@asynccontextmanager
async def serving(settings: ServerSettings, is_embedded: bool = False) -> AsyncIterator[Running]:
    async with AsyncExitStack() as stack:
        if settings.workers == 1:
            check_free(settings.address)
        tls = tls_context(settings)
        stores = stack.enter_context(open_stores(settings))
        models, jobs = LoadedModels(stores.registry, settings), await _open_jobs(settings, stores, stack)
        stopping = asyncio.Event()

        async def is_serving() -> bool:
            return not stopping.is_set() and await models.look_up(stores.registry.is_present)

        service = _service(Predictor(models, Threads()), stores, jobs, is_serving, stack)
        names = [SERVICE.full_name, open_inference.STANDARD_NAME]
        service.add(health.SERVICE, health.HealthHandlers(names, is_serving, stopping))
        add_reflection(service, SERVICE, health.SERVICE)
        server = grpc.aio.server(handlers=[GrpcTransport(service, is_embedded)], options=server_options(settings))
        address = listen(server, settings)
        service.grpc_port = address.port
        http_address, sockets = bind_http(settings, stack.enter_context(ExitStack()), is_shared=settings.workers > 1)
        transports: list[grpc.aio.Server | Listener] = [server]
        if sockets:
            from dnn_server.transports.http import listening, transport  # a fifth of the start

            transports.append(listening.Listener(transport.HttpTransport(service), sockets, tls))
        if settings.health_socket:
            await stack.enter_async_context(health_socket(settings.health_socket, is_serving))

        if jobs:
            await jobs.start()
        for each in transports:
            await each.start()
        try:
            yield Running(address, http_address, list(service.methods))
        finally:
            stopping.set()
            await asyncio.gather(*(each.stop(GRACE_SECONDS) for each in transports), *([jobs.stop()] if jobs else []))


def _service(
    predictor: Predictor,
    stores: Stores,
    jobs: Jobs | None,
    is_serving: Callable[[], Awaitable[bool]],
    stack: AsyncExitStack,
) -> Service:
    models, settings = predictor.models, predictor.settings
    metrics = _serve_metrics(predictor, jobs, stack) if settings.metrics_port else None
    service = Service(predictor, stores, Tokens(settings), metrics)
    for pool in service.workspaces.values():
        stack.push_async_callback(pool.readers.close)
    workspaces = service.workspaces[Role.ADMIN]
    handlers: list[object] = [
        PredictOperations(predictor),
        DocumentOperations(predictor),
        EvaluationOperations(),
        ExplainOperations(predictor),
        ForecastOperations(predictor),
        ModelReaders(models, workspaces),
        Listings(stores.registry),
        AliasReaders(stores.registry),
        EncoderReaders(stores.registry),
    ]
    if jobs:
        handlers += [
            TrainingOperations(jobs, models, workspaces),
            JobOperations(jobs),
            RevisionOperations(predictor, stores.spool),
            ModelWriters(models),
            aliases := AliasWriters(models),
            Promotions(aliases),
            EncoderWriters(jobs.downloads),
        ]
    service.add(SERVICE, *handlers)
    service.add_operations(FILE_OPERATIONS, *handlers)
    inference = open_inference.OpenInferenceOperations(predictor, is_ready=is_serving)
    service.add(open_inference.SERVICE, inference, name=open_inference.STANDARD_NAME)
    return service


def _serve_metrics(predictor: Predictor, jobs: Jobs | None, stack: AsyncExitStack) -> "Metrics":
    from prometheus_client import start_http_server  # a tenth of the start, so only where it is wanted

    from dnn_server.operations.metrics import Metrics

    metrics, host, port = Metrics(predictor, jobs), predictor.settings.metrics_host, predictor.settings.metrics_port
    try:
        server, _ = start_http_server(port, host, metrics.registry)
    except OSError as error:
        raise CannotStart(
            f"cannot serve metrics on {host}:{port} ({error.strerror}): choose another --metrics-port"
        ) from None
    stack.callback(server.server_close)
    stack.callback(server.shutdown)
    return metrics


async def _open_jobs(settings: ServerSettings, stores: Stores, stack: AsyncExitStack) -> Jobs | None:
    if not (stores.queue and stores.blobs):
        return None
    runner: Runner = LocalRunner(settings)
    if settings.ray:
        runner = await stack.enter_async_context(RayRunner(settings.ray, settings.job_slots))
    return Jobs(settings, stores.queue, stores.blobs, stores.registry, runner)


def run(main: Coroutine[Any, Any, None]) -> None:
    def report(loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
        # With several loops in one process, all are woken for each of gRPC's events, and the late ones fail to read.
        if not isinstance(context.get("exception"), BlockingIOError):
            loop.default_exception_handler(context)

    with asyncio.Runner(loop_factory=uvloop.new_event_loop) as runner:
        runner.get_loop().set_exception_handler(report)
        runner.run(main)
