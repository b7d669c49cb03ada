"""A real Ray cluster: a head with no CPUs, and two worker nodes that cannot see the server's data folder.

Run it with `make test-cluster`, which gives it a network of its own.
"""

import os
import secrets
import signal
import socket
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import pytest

import dnn
from dnn.encoding.pretrained.catalogue import MINILM
from dnn.encoding.pretrained.store import EncoderStore
from tests.encoders.data import remarks
from tests.support import ENDLESS, QUICK, Recorder, ServerProcess, blobs, environment, require, same_weights, until

pytestmark = pytest.mark.timeout(600)
ADDRESS = "127.0.0.1:6379"
RAY = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_AUTH_MODE": "token",
    "RAY_AUTH_TOKEN": secrets.token_hex(32),
}
DATA = blobs(4000, 20)
LONG = {"hidden": [64], "epochs": 400, "batch_size": 6, "dropout": 0.1}


class Node:
    def __init__(self, hidden, *flags):
        ray = [
            Path(sys.executable).with_name("ray"),
            "start",
            "--block",
            "--node-ip-address=127.0.0.1",
            "--object-store-memory=200000000",
        ]
        hiding = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs tmpfs "$0" && exec "$@"', hidden]
        self.process = subprocess.Popen(
            [*hiding, *ray, *flags], env=environment(**RAY), stdout=subprocess.PIPE, text=True
        )
        assert any("block forever" in line for line in self.process.stdout)

    def processes(self):
        """{pid: command line} of everything that this node has started."""
        found, parents = {}, {}
        for folder in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                parents[int(folder.name)] = int((folder / "stat").read_text().rpartition(")")[2].split()[1])
                found[int(folder.name)] = (folder / "cmdline").read_text()
        ours = [self.process.pid]
        for pid in ours:
            ours += [child for child, parent in parents.items() if parent == pid]
        return {pid: found[pid] for pid in ours if pid in found}

    def runs(self, job):
        return any(job.id in command for command in self.processes().values())

    def kill(self):
        if self.process.poll() is None:
            for pid in self.processes():
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
            self.process.wait()


class Cluster:
    def __init__(self, hidden):
        self.hidden, self.nodes = hidden, []

    def start(self):
        head = ["--head", "--port=6379", "--num-cpus=0", "--include-dashboard=false", "--disable-usage-stats"]
        self.nodes = [Node(self.hidden, *head, f"--temp-dir={tempfile.mkdtemp()}")]
        self.add_worker()
        self.add_worker()

    def add_worker(self):
        self.nodes.append(Node(self.hidden, f"--address={ADDRESS}", "--num-cpus=1"))

    def node_of(self, job):
        return until(
            lambda: next((node for node in self.nodes if node.process.poll() is None and node.runs(job)), None), 90
        )

    def kill(self):
        for node in self.nodes:
            node.kill()


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    require(
        [name for _, name in socket.if_nameindex() if name.startswith(("eth", "en", "wl"))] == [],
        "a private network namespace",
    )
    cluster = Cluster(tmp_path_factory.mktemp("server"))
    try:
        cluster.start()
        yield cluster
    finally:
        cluster.kill()


@pytest.fixture(scope="module")
def served(cluster):
    with ServerProcess(cluster.hidden, "--ray", ADDRESS, "--checkpoint-seconds", 0.5, **RAY) as server:
        yield server


@pytest.fixture
def client(served):
    with served.client(reporter=Recorder()) as connected:
        yield connected


@pytest.fixture(scope="module")
def undisturbed():
    return dnn.fit(*DATA, **LONG).weights


def wait_for_checkpoint(served, job):
    until((served.data_dir / "jobs" / job.id / "checkpoint.safetensors").exists, 90)


def check_resumed(client, job, undisturbed):
    assert [epoch.number for epoch in job] == list(range(1, 401))
    assert [event.details for event in job.events() if event.type == "started"][-1]["resumed_after"] > 0
    assert job.wait().version == client.get_model(job.info().name).version == 1
    assert same_weights(client.get_weights(job.wait().reference), undisturbed)


def test_jobs_run_on_both_nodes_and_cancel_frees_one(cluster, client):
    first, second = (client.train(name, *DATA, **ENDLESS) for name in "ab")
    assert {cluster.node_of(first), cluster.node_of(second)} == set(cluster.nodes[1:])
    third = client.train("c", *DATA, validation_data=blobs(50, 20), **QUICK)
    until(lambda: "free CPU" in third.info().message)
    first.cancel()
    assert third.wait().version == 1
    second.cancel()
    assert client.train("c", *DATA, from_model="c", epochs=1).wait().version == 2


def test_a_sweep(client):
    job = client.sweep("swept", *DATA, trials=5, hidden=[8], epochs=5)
    assert job.wait().version == 1
    assert sorted(job.trials()) == [1, 2, 3, 4, 5]


def test_a_job_whose_node_is_killed_resumes_on_the_other(cluster, served, client, undisturbed):
    job = client.train("moved", *DATA, **LONG)
    node = cluster.node_of(job)
    wait_for_checkpoint(served, job)
    node.kill()
    assert cluster.node_of(job) is not node
    check_resumed(client, job, undisturbed)


def test_a_job_survives_a_kill_of_the_server(served, client, undisturbed):
    job = client.train("restarted", *DATA, **LONG)
    wait_for_checkpoint(served, job)
    served.kill()
    served.start()
    check_resumed(client, job, undisturbed)


def test_without_the_cluster_jobs_wait_and_predict_goes_on(cluster, served, client, undisturbed):
    client.train("serving", *DATA, **QUICK).wait()
    job = client.train("stranded", *DATA, **LONG)
    wait_for_checkpoint(served, job)
    cluster.kill()
    until(lambda: client.predict("serving", DATA[0][:1]) and "cannot be reached" in job.info().message, 90)
    later = client.train("later", *DATA, **QUICK)
    until(lambda: "cannot be reached" in later.info().message)
    assert (job.info().state, later.info().state) == ("queued", "queued")
    cluster.start()
    check_resumed(client, job, undisturbed)
    assert later.wait().version == 1


def test_nodes_get_the_encoder_from_the_server(client, served, encoder_files):
    EncoderStore(served.data_dir / "models" / ".encoders", Path(encoder_files)).pull(MINILM, Recorder())
    job = client.train("texts", remarks(), target="label", encoder=MINILM.name, **QUICK)
    assert client.get_model(job.wait().reference).encoder == MINILM.name
