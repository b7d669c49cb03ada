"""Puts a server together, and takes it down in order."""

import asyncio
from collections.abc import AsyncIterator, Coroutine
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from typing import Any

import grpc
import uvloop

from dnn.cpus import usable_cpus
from dnn_api.names import Address
from dnn_api.v1 import dnn_pb2 as pb
from dnn_server.access import Access, load_tokens
from dnn_server.cluster.runner import RayRunner
from dnn_server.datasets import Datasets
from dnn_server.folder import locked
from dnn_server.jobs.manager import Jobs
from dnn_server.jobs.runner import LocalRunner, Runner
from dnn_server.jobs.store import JobStore
from dnn_server.listening import check_free, listen, server_options
from dnn_server.loaded import LoadedModels
from dnn_server.registry import Registry
from dnn_server.rpc import health, open_inference
from dnn_server.rpc.guard import Guard
from dnn_server.rpc.jobs import JobHandlers
from dnn_server.rpc.models import ModelReaders, ModelWriters
from dnn_server.rpc.predict import PredictHandlers, Predictor
from dnn_server.rpc.read_only import Refusals
from dnn_server.rpc.reflection import add_reflection
from dnn_server.settings import CannotStart, ServerSettings

GRACE_SECONDS = 7  # for running calls, once the server is told to stop
SERVICE = pb.DESCRIPTOR.services_by_name["DnnService"]


@dataclass(frozen=True)
class Running:
    address: Address
    methods: list[str]


@asynccontextmanager
async def serving(settings: ServerSettings) -> AsyncIterator[Running]:
    async with AsyncExitStack() as stack:
        if settings.workers == 1:
            check_free(settings.address)
        models = LoadedModels(Registry(settings.data_dir / "models"), settings)
        jobs = None if settings.read_only else await _open_for_writing(models, stack)
        if not models.registry.root.is_dir():
            raise CannotStart(
                f"there is no registry {models.registry.root}: give the --data-dir of the server that writes it"
            )
        access, predictor, stopping = Access(load_tokens(settings)), Predictor(models), asyncio.Event()

        server = grpc.aio.server(
            interceptors=[access] if settings.needs_tokens else [], options=server_options(settings)
        )
        guard = Guard(server, settings)
        writers = [JobHandlers(jobs), ModelWriters(models, jobs.datasets.incoming)] if jobs else [Refusals()]
        guard.add(SERVICE, PredictHandlers(predictor), ModelReaders(models, access), *writers)
        inference = open_inference.OpenInferenceHandlers(predictor, is_ready=lambda: not stopping.is_set())
        guard.add(open_inference.SERVICE, inference, name=open_inference.STANDARD_NAME)
        guard.add(health.SERVICE, health.HealthHandlers([SERVICE.full_name, open_inference.STANDARD_NAME], stopping))
        add_reflection(guard, SERVICE, health.SERVICE)
        if settings.metrics_port:
            from dnn_server.metrics import Metrics, published

            stack.enter_context(
                published(Metrics(guard, access, predictor, jobs), settings.metrics_host, settings.metrics_port)
            )
        address = listen(server, settings)

        if jobs:
            await jobs.start()
        await server.start()
        try:
            yield Running(address, guard.methods)
        finally:
            stopping.set()
            await asyncio.gather(server.stop(GRACE_SECONDS), *([jobs.stop()] if jobs else []))


async def _open_for_writing(models: LoadedModels, stack: AsyncExitStack) -> Jobs:
    settings = models.settings
    stack.enter_context(locked(settings.data_dir))
    models.registry.prepare()
    store = JobStore(settings.data_dir)
    stack.callback(store.close)
    runner: Runner = LocalRunner(settings.job_slots or usable_cpus(), settings.worker_nice)
    if settings.ray:
        runner = await stack.enter_async_context(RayRunner(settings.ray, settings.job_slots))
    return Jobs(store, Datasets(settings), models, runner)


def run(main: Coroutine[Any, Any, None]) -> None:
    def report(loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
        # With several loops in one process, all are woken for each of gRPC's events, and the late ones fail to read.
        if not isinstance(context.get("exception"), BlockingIOError):
            loop.default_exception_handler(context)

    with asyncio.Runner(loop_factory=uvloop.new_event_loop) as runner:
        runner.get_loop().set_exception_handler(report)
        runner.run(main)
