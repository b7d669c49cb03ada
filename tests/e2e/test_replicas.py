import asyncio
import json
import os
import shutil
import signal
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

import dnn
from dnn_client import AsyncClient, Client, NotFound, ReadOnly, Reporter, Unavailable
from dnn_server import Server
from tests.support import (
    ENDLESS,
    QUICK,
    ROOT,
    Cli,
    ServerProcess,
    blobs,
    environment,
    free_port,
    is_alive,
    require,
    scrape,
    until,
)

X = blobs()[0][:3]


def version_of(client, reference):
    with suppress(NotFound, Unavailable):
        return client.predict(reference, X).version


def test_a_replica_follows_the_registry_and_writes_nothing(server, client, model, model_files, tmp_path):
    (tmp_path / "models").symlink_to(server.data_dir / "models")
    with Server(tmp_path, read_only=True) as replica, Client(replica.address) as reader:
        assert version_of(reader, model) == 1
        client.import_model(model, model_files[1])
        until(lambda: version_of(reader, model) == 2)
        for version in (2, 1):
            client.set_alias(f"{model}:{version}", "prod")
            until(lambda v=version: version_of(reader, f"{model}@prod") == v)
        assert version_of(reader, f"{model}:2") == 2
        client.delete_model(f"{model}:2")
        until(lambda: version_of(reader, f"{model}:2") is None)
        for write in (
            lambda: reader.train("m", *blobs()),
            lambda: reader.set_alias(model, "a"),
            lambda: reader.import_model("m", model_files[0]),
        ):
            with pytest.raises(ReadOnly):
                write()
    assert os.listdir(tmp_path) == ["models"]


@pytest.mark.full
def test_what_a_replica_refuses_to_start_with(server, cli):
    replica = ("serve", "--read-only", "--data-dir", server.data_dir)
    for workers in (1, 2):
        assert "needs a token" in cli.error(*replica, "--listen", "0.0.0.0:0", "--workers", workers)
    assert "no registry" in cli.error("serve", "--read-only", "--data-dir", "empty", "--listen", "127.0.0.1:0")
    assert "needs --read-only" in cli.error("serve", "--workers", 2)


@pytest.mark.full
def test_workers_share_a_port_are_replaced_and_go_with_their_supervisor(server, model, tmp_path):
    with ServerProcess(server.data_dir, "--read-only", "--workers", 2) as replicas:
        second = ("serve", "--read-only", "--workers", 2, "--data-dir", server.data_dir, "--listen", replicas.address)
        assert "already in use" in Cli("", tmp_path).error(*second)
        client, original = replicas.client(), replicas.children()
        assert len(original) == 2
        for worker in original:
            os.kill(worker, signal.SIGKILL)
        until(lambda: len(set(replicas.children()) - set(original)) == 2 and version_of(client, model))
        workers = replicas.children()
        replicas.kill()
        until(lambda: not any(map(is_alive, workers)))


@pytest.mark.parametrize("ending", [ServerProcess.kill, ServerProcess.stop])
@pytest.mark.full
def test_calls_are_spread_over_a_list_and_none_fails_when_a_server_ends(server, model, ending):
    ports, done = [free_port(), free_port()], threading.Event()
    first, second = (ServerProcess(server.data_dir, "--read-only", "--metrics-port", port) for port in ports)

    def call():
        while not done.is_set():
            client.predict(model, X)

    def rows(port):
        return scrape(port)["dnn_predicted_rows_total",]

    with first, second, Client([first.address, second.address]) as client, ThreadPoolExecutor() as pool:
        callers = [pool.submit(call) for _ in range(4)]
        try:
            until(lambda: min(map(rows, ports)) > 300)
            ending(first)
            before = rows(ports[1])
            until(lambda: rows(ports[1]) > before + 900)
        finally:
            done.set()
    assert [caller.exception() for caller in callers] == [None] * 4


@pytest.mark.full
def test_a_frozen_replica_holds_up_no_call(server, model):
    first, second = (ServerProcess(server.data_dir, "--read-only") for _ in range(2))

    async def natively():
        async with AsyncClient(addresses, timeout=5) as client:
            return await asyncio.gather(*(client.predict(model, X) for _ in range(4)))

    with first, second, Client(addresses := [first.address, second.address], timeout=5) as client:
        assert [client.predict(model, X).version for _ in range(4)] == [1] * 4
        first.process.send_signal(signal.SIGSTOP)
        assert [client.predict(model, X).version for _ in range(20)] == [1] * 20
        assert all(client.get_weights(model) for _ in range(2))
        assert len(asyncio.run(natively())) == 4


class Mover(Reporter):
    """Moves the alias and deletes its old version while the first inputs are being read."""

    def __init__(self, client, name):
        self.client, self.name = client, name

    def progress(self, stage, done, total):
        if self.client.get_model(f"{self.name}@prod").version == 1:
            self.client.set_alias(f"{self.name}:2", "prod")
            self.client.delete_model(f"{self.name}:1")


@pytest.mark.parametrize("how", ["file", "stream", "other columns", "evaluate", "async"])
def test_a_call_with_no_answers_follows_its_alias(how, server, client, name, tmp_path):
    (file := tmp_path / "rows.csv").write_text("a,b,y\n" + "1.5,2.5,p\n3.5,0.5,q\n" * 3)
    for ignored in ([], ["b"] * (how == "other columns")):
        dnn.fit(file, target="y", reading=dnn.Reading(ignore=ignored), **QUICK).save(tmp_path / "m")
        client.import_model(name, tmp_path / "m", new_schema=True)
    client.set_alias(f"{name}:1", "prod")

    async def natively():
        async with AsyncClient(server.address, reporter=Mover(client, name)) as caller:
            return await caller.predict(f"{name}@prod", file)

    with Client(server.address, reporter=Mover(client, name)) as caller, file.open("rb") as stream:
        if how == "evaluate":
            answer = caller.evaluate(f"{name}@prod", file).prediction
        elif how == "async":
            answer = asyncio.run(natively())
        else:
            answer = caller.predict(f"{name}@prod", stream if how == "stream" else file)
    assert (answer.version, len(answer.labels)) == (2, 6)


@pytest.mark.full
def test_metrics_and_json_logs(tmp_path):
    port = free_port()
    with ServerProcess(tmp_path, DNN_METRICS_PORT=str(port), DNN_LOG_FORMAT="json", DNN_JOB_SLOTS="1") as server:
        client = server.client()
        client.train("m", *blobs(), **QUICK).wait()
        running, _ = (client.train("other", *blobs(), **ENDLESS) for _ in range(2))
        next(iter(running))
        client.predict("m", X)
        version_of(client, "absent")
        before = scrape(port)
        for index in range(20):
            version_of(client, f"absent{index}")
        client.list_models()  # a failed call is counted just after its answer has left
        after = scrape(port)
        assert server.stop() == 0
    assert before.keys() == after.keys()
    expected = {
        ("dnn_calls_total", "Predict"): 22,
        ("dnn_call_seconds_count", "Predict"): 22,
        ("dnn_errors_total", "NOT_FOUND", "Predict"): 21,
        ("dnn_predicted_rows_total",): 3,
        ("dnn_queued_jobs",): 1,
        ("dnn_running_jobs",): 1,
        ("dnn_ended_jobs_total", "succeeded"): 1,
        ("dnn_loaded_models",): 1,
    }
    assert {key: after[key] for key in expected} == expected
    assert any("succeeded" in entry["message"] for entry in map(json.loads, server.log))


@pytest.mark.full
def test_the_node_example(tmp_path):
    require(shutil.which("npm"), "Node.js")
    for folder in ("examples/node", "proto"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    subprocess.run(["npm", "install", "--no-audit", "--no-fund"], cwd=tmp_path / "examples/node", check=True)
    with Server(admin_token="secret") as server:
        variables = environment(DNN_SERVER=server.address, DNN_TOKEN="secret")
        output = subprocess.check_output(["node", tmp_path / "examples/node/xor.js"], env=variables, text=True)
    assert "epoch 200: loss" in output
    assert output.endswith("xor:1 answers 0 1 1 0\n")
