"""docker-compose.yml on a real engine. It needs the ports 50051 and 8051, and has a project name of its own."""

import json
import shutil
import subprocess

import pytest
import trustme

from dnn_client import Client, Unauthenticated
from tests.support import ROOT, Recorder, blobs, require, same_weights, until, web_of

pytestmark = pytest.mark.timeout(900)
ADDRESS = "127.0.0.1:50051"
URL = "http://127.0.0.1:8051"
X, Y = blobs(4000, 20)
REPLICAS = ("--profile", "replicas", "up", "--build", "--wait", "--scale", "replica=2")


def docker(*arguments):
    return subprocess.check_output(["docker", *arguments], cwd=ROOT, stdin=subprocess.DEVNULL, text=True)


def compose(*arguments):
    return docker("compose", "--project-name", "dnn-test", *arguments)


def containers(service):
    return json.loads(docker("inspect", *compose("--profile", "replicas", "ps", "-q", service).split()))


# As a service of your own would: by the name that stands for every replica.
CALLER = """
import json, sys, urllib.request
from dnn_client import Client
token, rows = open("/data/tokens/predict/token").read().strip(), json.loads(sys.argv[1])
headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
request = urllib.request.Request("http://replica:8051/v1/models/m@prod/predict", sys.argv[1].encode(), headers)
with Client("grpc://replica:50051", token) as client:
    for line in sys.stdin:
        if line == "http\\n":
            answers = json.load(urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request))
            print([each["prediction"] for each in answers["predictions"]], flush=True)
        else:
            print(client.predict("m@prod", rows).labels.tolist(), flush=True)
"""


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
    assert container["HostConfig"]["PortBindings"] == {
        f"{port}/tcp": [{"HostIp": "127.0.0.1", "HostPort": port}] for port in ("50051", "8051")
    }
    assert web_of(URL).get("/v1/models").status_code == 401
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
    expected = client.predict("m", X[:3]).labels.tolist()
    first, second = containers("replica")
    assert {(mount["Destination"], mount["RW"]) for mount in first["Mounts"]} == {
        ("/data/models", False),
        ("/data/tokens/predict", False),
    }
    token = compose("exec", "-T", "dnn", "dnn", "token", "--role", "predict").strip()
    file = "\n".join(",".join(map(str, row)) for row in X[:2000])  # so large that it goes to the replica's disk
    with web_of(f"http://{compose('port', 'replica', '8051').strip()}", token) as web:
        answers = web.post("/v1/models/m@prod/predict", content=file).json()["predictions"]
    assert [each["prediction"] for each in answers] == client.predict("m", X[:2000]).labels.tolist()
    command = ["docker", "exec", "-i", containers("dnn")[0]["Id"], "python", "-c", CALLER, json.dumps(X[:3].tolist())]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as caller:

        def ask(interface, times):
            for _ in range(times):
                print(interface, file=caller.stdin, flush=True)
                assert json.loads(caller.stdout.readline()) == expected

        ask("http", 20)
        ask("grpc", 200)
        with subprocess.Popen(["docker", "stop", first["Id"]]) as stopping:
            while stopping.poll() is None:
                ask("grpc", 20)
        ask("grpc", 200)
        ask("http", 20)
    assert [container["Id"] for container in containers("replica") if container["State"]["Running"]] == [second["Id"]]
