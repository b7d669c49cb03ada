"""Every operation gives the same result and has the same effect through every interface."""

import asyncio
import inspect
import os
import secrets
import sys
import threading
from collections.abc import Mapping, Sequence

import pytest

from dnn_api.v1 import dnn_pb2 as pb
from dnn_client import AsyncClient, Client
from dnn_server import Server
from tests.e2e.operations import CASES, CSV, JOBS, RECORDS, SETTINGS, Stub, Web
from tests.production.data import lender, novice
from tests.support import Cli, Recorder, stub_of, until, web_of

# test_interfaces.py compares predictions, tests/forecasting forecasts, and tests/encoders pulls.
# The other two are steps of a client's Train.
ELSEWHERE = {"Predict", "PredictStream", "Forecast", "PullEncoder", "UploadDataset", "GetDataset"}
QUICK_CASES = ("Evaluate", "Compare", "Promote")


class Blocking:
    """An asyncio object with the blocking one's interface, so that one case serves both."""

    def __init__(self, inner, runner):
        self.inner, self.runner = inner, runner

    def __getattr__(self, name):
        async def call(*arguments, **options):
            result = getattr(self.inner, name)(*arguments, **options)
            return [item async for item in result] if inspect.isasyncgen(result) else await result

        def blocking(*arguments, **options):
            result = self.runner.run(call(*arguments, **options))
            return Blocking(result, self.runner) if hasattr(result, "__aiter__") else result

        return blocking


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "rows.csv").write_text(CSV)
    (tmp_path / "space.toml").write_text("dropout = [0.3]")
    lender().save(tmp_path / "model.safetensors")
    return tmp_path


def stocked(client, operation):
    name = f"m{secrets.token_hex(4)}"
    for model in (novice(), lender(), novice()):
        client.import_model(name, model)
    for version in (3, 1):
        client.set_alias(f"{name}:{version}", "prod")
    if "Job" in operation:
        epochs = 10**7 if operation == "CancelJob" else 2
        job = client.train(name, "rows.csv", target="outcome", **SETTINGS | {"epochs": epochs})
        JOBS[name] = job.id
        if operation != "CancelJob":
            job.wait()
    return name


def state_of(client, name):
    versions = [[each.version, each.aliases, each.metrics, each.thresholds] for each in client.list_versions(name)]
    return versions, [[move.version, move.evidence and vars(move.evidence)] for move in client.history(name)]


def comparable(value, name):
    """Plain, with the name taken out and numbers to within rounding."""
    if isinstance(value, str):
        return value.replace(name, "NAME")
    if isinstance(value, Mapping):
        return {key: comparable(value[key], name) for key in value}
    if isinstance(value, Sequence):
        return [comparable(item, name) for item in value]
    return value


def approximately(value):
    if isinstance(value, dict):
        return {key: approximately(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(approximately, value))
    return pytest.approx(value, rel=1e-5, abs=1e-7) if isinstance(value, float) else value


def test_every_method_has_a_case():
    assert set(pb.DESCRIPTOR.services_by_name["DnnService"].methods_by_name) == CASES.keys() | ELSEWHERE


@pytest.mark.parametrize(
    "operation", [pytest.param(name, marks=() if name in QUICK_CASES else pytest.mark.full) for name in CASES]
)
def test_all_interfaces_agree(operation, server, client, stub, web, folder):
    case, found = CASES[operation], {}
    with asyncio.Runner() as runner:
        aio = Blocking(AsyncClient(server.address, reporter=Recorder()), runner)
        interfaces = {
            "blocking": lambda name: case.python(client, name),
            "asyncio": lambda name: case.python(aio, name),
            "command line": lambda name: case.cli(Cli(server.address, folder), name),
            "HTTP": lambda name: case.http(Web(web, name), name),
            "gRPC": lambda name: case.grpc(Stub(stub), name),
        }
        for interface, call in interfaces.items():
            name = stocked(client, operation)
            found[interface] = comparable([call(name), state_of(client, name)], name)
        aio.close()
    assert found["blocking"][0] or operation == "DeleteAlias"
    assert found == dict.fromkeys(interfaces, approximately(found["blocking"]))


WATCHED = {}  # a data folder, and what the event loop did in it


def note_io(event, arguments):
    if WATCHED and threading.current_thread().name == "dnn-server" and arguments:
        for folder, found in WATCHED.items():
            if isinstance(path := arguments[0], str | os.PathLike) and str(path).startswith((folder, "/dev/fd")):
                found.append((event, str(path)))


@pytest.mark.full
def test_no_request_does_storage_io_on_the_event_loop(folder, monkeypatch):
    def stat(path, *arguments, real=os.stat, **options):  # which has no audit event
        note_io("os.stat", [path])
        return real(path, *arguments, **options)

    sys.addaudithook(note_io)
    monkeypatch.setattr(os, "stat", stat)
    with Server() as server, Client(server.address, reporter=Recorder()) as client, web_of(server.url) as web:
        with monkeypatch.context() as patch:
            patch.setitem(WATCHED, str(server.data_dir), found := [])
            for operation, case in CASES.items():
                case.python(client, stocked(client, operation))
                case.http(Web(web, name := stocked(client, operation)), name)
                case.grpc(Stub(stub_of(server.address)), stocked(client, operation))
            for body in ({"json": RECORDS[0]}, {"content": CSV}, {"content": CSV + CSV.partition("\n")[2] * 9}):
                web.post(f"/v1/models/{name}/predict", **body).raise_for_status()
            for path in ("/health", f"/v2/models/{name}", f"/v1/models/{name}/schema"):
                web.get(path).raise_for_status()
            client.check_health()
            until(lambda: not list((server.data_dir / "incoming").iterdir()))
        assert found == []
