"""Puts a server together, and takes it down in order."""

import asyncio
from collections.abc import AsyncIterator, Coroutine
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from typing import Any

import grpc
import uvloop
from grpc_health.v1 import health, health_pb2
from grpc_reflection.v1alpha import reflection, reflection_pb2

from dnn.cpus import usable_cpus
from dnn_api.names import Address
from dnn_api.v1 import dnn_pb2 as pb
from dnn_server.access import Access, load_tokens
from dnn_server.datasets import Datasets
from dnn_server.folder import locked
from dnn_server.jobs.manager import Jobs
from dnn_server.jobs.runner import LocalRunner
from dnn_server.jobs.store import JobStore
from dnn_server.listening import check_free, listen, server_options
from dnn_server.loaded import LoadedModels
from dnn_server.registry import Registry
from dnn_server.rpc.guard import Guard
from dnn_server.rpc.jobs import JobHandlers
from dnn_server.rpc.models import ModelReaders, ModelWriters
from dnn_server.rpc.predict import PredictHandlers, Predictor
from dnn_server.settings import ServerSettings

GRACE_SECONDS = 7  # for running calls, once the server is told to stop
SERVICE = pb.DESCRIPTOR.services_by_name["DnnService"]
HEALTH = health_pb2.DESCRIPTOR.services_by_name["Health"]
REFLECTION = reflection_pb2.DESCRIPTOR.services_by_name["ServerReflection"]


@dataclass(frozen=True)
class Running:
    address: Address
    methods: list[str]
    needs_token: bool


@asynccontextmanager
async def serving(settings: ServerSettings) -> AsyncIterator[Running]:
    async with AsyncExitStack() as stack:
        check_free(settings.address)
        stack.enter_context(locked(settings.data_dir))
        tokens = load_tokens(settings)
        access = Access(tokens)
        models = LoadedModels(Registry(settings.data_dir / "models"), settings)
        models.registry.prepare()
        store = JobStore(settings.data_dir)
        stack.callback(store.close)
        jobs = Jobs(
            store, Datasets(settings), models, LocalRunner(settings.job_slots or usable_cpus(), settings.worker_nice)
        )
        writers = [JobHandlers(jobs), ModelWriters(models, jobs.datasets.incoming)]

        server = grpc.aio.server(interceptors=[access] if tokens else [], options=server_options(settings))
        guard, checks = Guard(server, settings), health.aio.HealthServicer()
        guard.add(SERVICE, PredictHandlers(Predictor(models)), ModelReaders(models, access), *writers)
        guard.add(HEALTH, checks)
        mirror = reflection.aio.ReflectionServicer([SERVICE.full_name, HEALTH.full_name, REFLECTION.full_name])
        for version in ("v1", "v1alpha"):  # the same messages
            guard.add(REFLECTION, mirror, name=f"grpc.reflection.{version}.ServerReflection")
        await checks.set(SERVICE.full_name, health_pb2.HealthCheckResponse.SERVING)
        address = listen(server, settings)

        await jobs.start()
        await server.start()
        try:
            yield Running(address, guard.methods, bool(tokens))
        finally:
            await checks.enter_graceful_shutdown()
            await asyncio.gather(jobs.stop(), server.stop(GRACE_SECONDS))


def run(main: Coroutine[Any, Any, None]) -> None:
    def report(loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
        # With several loops in one process, all are woken for each of gRPC's events, and the late ones fail to read.
        if not isinstance(context.get("exception"), BlockingIOError):
            loop.default_exception_handler(context)

    with asyncio.Runner(loop_factory=uvloop.new_event_loop) as runner:
        runner.get_loop().set_exception_handler(report)
        runner.run(main)
