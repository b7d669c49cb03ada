"""Small data, and real `dnn` processes."""

import io
import json
import os
import re
import signal
import socket
import subprocess
import sys
import threading
import time
import urllib.request
import zipfile
from pathlib import Path

import grpc
import httpx
import numpy as np
import pytest
from prometheus_client.parser import text_string_to_metric_families

from dnn.data.dataset import Dataset
from dnn.data.frames import to_targets
from dnn.formats.dataset_file import content_of
from dnn.training.fitting import read_training_data
from dnn_api.v1 import dnn_pb2 as pb
from dnn_api.v1.dnn_pb2_grpc import DnnServiceStub
from dnn_client import Client, Reading, Reporter

ROOT = Path(__file__).parent.parent
PUBLIC_DATA = Path(os.environ.get("DNN_TEST_DATA", ROOT.parent / "shared" / "data"))
SAMPLES = ROOT / "client" / "dnn_client" / "sample_data"
PENGUINS = ROOT / "examples" / "penguins.csv"
XOR = np.array([[0, 0], [0, 1], [1, 0], [1, 1]]), np.array([0, 1, 1, 0])
QUICK = {"hidden": [8], "epochs": 2}
ENDLESS = {"hidden": [8], "epochs": 10_000_000, "batch_size": 1}
HUB_ENVIRONMENT = dict(os.environ)  # as it was before the tests went offline
DNN = [sys.executable, "-m", "dnn_client"]
# A runner in the background ignores Ctrl-C, and its children inherit that.
AS_AT_A_TERMINAL = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
INTERRUPTIBLE = [sys.executable, "-c", f"{AS_AT_A_TERMINAL}; from dnn_client.__main__ import main; main()"]


def limited(resource, most):
    """The `dnn` command, under a resource limit such as NOFILE."""
    limit = f"import resource; resource.setrlimit(resource.RLIMIT_{resource}, ({most},) * 2)"
    return [sys.executable, "-c", f"{limit}; from dnn_client.__main__ import main; main()"]


def capped(mib):
    """The `dnn` command, with a cap on its memory."""
    return limited("DATA", mib * 2**20)


def require(present, what):
    """Skips without it, except in CI, which must run everything."""
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


def public(name):
    require(PUBLIC_DATA.is_dir(), "the public data sets (set DNN_TEST_DATA)")
    return PUBLIC_DATA / name


def blobs(rows=120, features=4, classes=3, seed=0):
    rng = np.random.default_rng(seed)
    y = np.arange(rows) % classes
    return (rng.normal(0, 4, (classes, features))[y] + rng.normal(size=(rows, features))).astype(np.float32), y


def dataset(x, y):
    return Dataset(inputs=np.asarray(x), targets=to_targets(y))


def read_dataset(x, y=None, target=None, reporter=None, settings=None, **options):
    reading = {"reading": Reading(**options), "reporter": reporter or Reporter(), "settings": settings or {}}
    return read_training_data(x, y, target=target, validation_data=None, parent=None, **reading)[0]


def mnist(path):
    rows = np.loadtxt(path, np.uint8, delimiter=",")
    return rows[:, 1:].reshape(-1, 28, 28), rows[:, 0]


def same_weights(first, second):
    return first.keys() == second.keys() and all(first[name].tobytes() == second[name].tobytes() for name in first)


def until(condition, seconds=30):
    """For what gives no event to wait on, such as another process's exit."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)
    return result


def environment(**extra):
    return {name: value for name, value in os.environ.items() if not name.startswith("DNN_")} | extra


def stub_of(address):
    """gRPC with its own defaults, as a caller in another language has it."""
    return DnnServiceStub(grpc.insecure_channel(address, [("grpc.enable_http_proxy", 0)]))


def web_of(url, token=None, **options):
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    return httpx.Client(base_url=url, headers=headers, trust_env=False, timeout=120, **options)


def zipped(files, compression=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", compression) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def refusal(call):
    with pytest.raises(grpc.RpcError) as caught:
        answer = call()
        if hasattr(answer, "__next__"):
            list(answer)
    return caught.value.code().name, caught.value.details()


def is_alive(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout.strip()
    return bool(state) and not state.startswith("Z")


def memory_mb(pid, kind="RssAnon"):
    status = Path(f"/proc/{pid}/status")
    require(status.exists(), "Linux")
    return int(re.search(rf"{kind}:\s+(\d+)", status.read_text())[1]) / 1024


class Cli:
    def __init__(self, server, folder, **variables):
        self.folder = folder
        self.environment = environment(DNN_SERVER=server, **variables)

    def run(self, *arguments, **options):
        command = [*DNN, *map(str, arguments)]
        return subprocess.run(command, cwd=self.folder, env=self.environment, capture_output=True, text=True, **options)

    def __call__(self, *arguments, **options):
        done = self.run(*arguments, **options)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def json(self, *arguments):
        return json.loads(self(*arguments, "--json"))

    def lines(self, *arguments):
        return [json.loads(line) for line in self(*arguments, "--json").splitlines()]

    def error(self, *arguments, **options):
        done = self.run(*arguments, **options)
        assert done.returncode != 0
        assert "Traceback" not in done.stderr
        (message,) = [line for line in done.stderr.splitlines() if line.startswith("error: ")]
        return message


class ServerProcess:
    """`dnn serve`, which keeps its port when it is started again."""

    def __init__(self, data_dir, *flags, host="127.0.0.1", command=DNN, **variables):
        self.data_dir, self.host, self.port = Path(data_dir), host, 0
        self.command = [*command, "serve", "--data-dir", str(data_dir), *map(str, flags)]
        self.environment = environment(**{"DNN_HTTP": f"{host}:0", **variables})
        self.log, self.url = [], ""

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.kill()

    def start(self):
        command = [*self.command, "--listen", f"{self.host}:{self.port}"]
        self.process = subprocess.Popen(command, env=self.environment, stderr=subprocess.PIPE, text=True)
        for line in self.process.stderr:
            self.log.append(line)
            if web := re.search(r"page are at (\w+)://\S+:(\d+)", line):
                self.url = f"{web[1]}://127.0.0.1:{web[2]}"
            if ready := re.search(r"listening on \S+:(\d+)", line):
                self.port = int(ready[1])
                threading.Thread(target=self.log.extend, args=(self.process.stderr,), daemon=True).start()
                return self
        self.process.wait()
        raise RuntimeError("".join(self.log))

    @property
    def address(self):
        return f"127.0.0.1:{self.port}"

    def client(self, **options):
        return Client(self.address, **options)

    def web(self, token=None):
        return web_of(self.url, token)

    def children(self):
        listing = subprocess.run(["ps", "-A", "-o", "pid=,ppid=,stat="], capture_output=True, text=True).stdout
        rows = map(str.split, listing.splitlines())
        return [int(pid) for pid, parent, state in rows if int(parent) == self.process.pid and state[0] != "Z"]

    def kill(self):
        self.process.kill()
        self.process.wait()

    def stop(self):
        self.process.send_signal(signal.SIGTERM)
        return self.process.wait(10)


class Recorder(Reporter):
    def __init__(self):
        self.notices, self.stages, self.understood = [], set(), None

    def progress(self, stage, done, total):
        self.stages.add(stage)

    def notice(self, text):
        self.notices.append(text)

    def summary(self, summary):
        self.understood = summary


def tensor(array):
    return pb.Data(tensor=pb.Tensor(dtype=array.dtype.name, shape=array.shape, data=array.tobytes()))


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def scrape(port):
    text = urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"http://127.0.0.1:{port}/metrics").read()
    families = text_string_to_metric_families(text.decode())
    return {
        (sample.name, *sorted(sample.labels.values())): sample.value for family in families for sample in family.samples
    }


def with_peak(*arguments):
    """The `dnn` command, which then prints its peak resident MiB. A child's peak starts at its parent's size."""
    program = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL); "
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)"
    )
    return [sys.executable, "-c", program, *DNN, *map(str, arguments)]


def peak_mib(cli, *arguments):
    require(sys.platform == "linux", "Linux")
    return float(subprocess.check_output(with_peak(*arguments), cwd=cli.folder, env=cli.environment))


def dataset_bytes(data):
    return b"".join(content_of(data)())
