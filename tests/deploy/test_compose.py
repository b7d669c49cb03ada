"""docker-compose.yml on a real engine. It needs the ports 50051 and 8080, and has a project name of its own."""

import json
import shutil
import subprocess
import threading
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import pytest
import trustme

from dnn_client import Client, Unauthenticated
from tests.conftest import Recorder
from tests.support import ROOT, blobs, require, same_weights, until

pytestmark = pytest.mark.timeout(900)
ADDRESS = "127.0.0.1:50051"
X, Y = blobs(4000, 20)
REPLICAS = ("--profile", "replicas", "up", "--build", "--wait", "--scale", "replica=2")


def docker(*arguments):
    return subprocess.check_output(["docker", *arguments], cwd=ROOT, stdin=subprocess.DEVNULL, text=True)


def compose(*arguments):
    return docker("compose", "--project-name", "dnn-test", *arguments)


def containers(service):
    return json.loads(docker("inspect", *compose("--profile", "replicas", "ps", "-q", service).split()))


def call_the_example(rows):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    return json.load(opener.open("http://127.0.0.1:8080/m@prod", json.dumps(rows.tolist()).encode(), timeout=30))


@pytest.fixture(scope="module")
def client():
    require(
        shutil.which("docker") and not subprocess.run(["docker", "info"], capture_output=True).returncode,
        "a Docker engine",
    )
    try:
        compose("up", "--build", "--wait")
        with Client(ADDRESS, compose("exec", "-T", "dnn", "dnn", "token"), reporter=Recorder()) as connected:
            yield connected
    finally:
        compose("--profile", "replicas", "down", "--volumes")


def test_the_service_is_healthy_confined_and_closed_to_strangers(client):
    (container,) = containers("dnn")
    assert container["State"]["Health"]["Status"] == "healthy"
    assert container["HostConfig"]["ReadonlyRootfs"]
    assert container["HostConfig"]["PortBindings"] == {"50051/tcp": [{"HostIp": "127.0.0.1", "HostPort": "50051"}]}
    assert compose("exec", "-T", "dnn", "id", "-u") == "10001\n"
    with pytest.raises(Unauthenticated):
        Client(ADDRESS).list_models()


def test_the_health_check_follows_another_port_and_mutual_tls(client, tmp_path):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca")
    authority.issue_cert("dnn.test").private_key_and_cert_chain_pem.write_to_path(tmp_path / "server")
    variables = {"LISTEN": "0.0.0.0:7000", "TLS_CERT": "/server", "TLS_KEY": "/server", "TLS_CLIENT_CA": "/ca"}
    flags = [f"--env=DNN_{name}={value}" for name, value in variables.items()]
    container = docker("create", "--network=none", *flags, containers("dnn")[0]["Image"]).strip()
    try:
        for file in tmp_path.iterdir():
            file.chmod(0o644)
            docker("cp", str(file), f"{container}:/")
        docker("start", container)
        until(lambda: docker("inspect", "--format={{.State.Health.Status}}", container) == "healthy\n", 60)
    finally:
        docker("rm", "--force", container)


def test_a_job_finishes_across_down_and_up(client):
    settings = {"hidden": [64], "epochs": 600, "batch_size": 4}
    job = client.train("long", X, Y, **settings)
    next(iter(job))
    compose("down")
    compose("up", "--wait")
    assert [epoch.number for epoch in job] == list(range(1, 601))
    assert [event.type for event in job.events()].count("started") == 2
    client.train("long", X, Y, **settings).wait()
    assert same_weights(client.get_weights("long:1"), client.get_weights("long:2"))
    assert client.get_model("long:1").origin["kernels"] == "numba"
    assert "adam_kernel" in compose("exec", "-T", "dnn", "find", "/data/kernels", "-name", "*.nbc")


def test_another_container_predicts_through_replicas_while_one_is_stopped(client):
    compose(*REPLICAS)
    client.set_alias(client.train("m", X, Y, hidden=[8], epochs=2).wait().reference, "prod")
    expected = {"version": 1, "predictions": client.predict("m", X[:3]).labels.tolist()}
    first, second = containers("replica")
    assert {(mount["Destination"], mount["RW"]) for mount in first["Mounts"]} == {
        ("/data/models", False),
        ("/data/tokens/predict", False),
    }
    answers, done = [], threading.Event()

    def load():
        while not done.is_set():
            answers.append(call_the_example(X[:3]))

    def wait_for_more():
        goal = len(answers) + 200
        until(lambda: len(answers) > goal or any(caller.done() for caller in callers), 120)

    with ThreadPoolExecutor() as pool:
        callers = [pool.submit(load) for _ in range(3)]
        try:
            wait_for_more()
            docker("stop", first["Id"])
            wait_for_more()
        finally:
            done.set()
    assert [caller.exception() for caller in callers] == [None] * 3
    assert all(answer == expected for answer in answers)
    assert [container["Id"] for container in containers("replica") if container["State"]["Running"]] == [second["Id"]]
