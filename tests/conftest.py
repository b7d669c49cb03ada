import secrets
import subprocess
import sys

import platformdirs
import pytest
from hypothesis import HealthCheck, settings

import dnn
from dnn_client import Client
from dnn_server import Server
from tests.support import HUB_ENVIRONMENT, QUICK, ROOT, Cli, Recorder, blobs, stub_of, web_of

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=100, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def no_user_settings(monkeypatch):
    for variable in ("DNN_SERVER", "DNN_TOKEN", "DNN_CLIENT_CA", "DNN_CLIENT_CERT", "DNN_CLIENT_KEY"):
        monkeypatch.delenv(variable, raising=False)


@pytest.fixture(scope="session", autouse=True)
def offline(tmp_path_factory):
    """No test downloads or finds a pretrained encoder, unless it asks for `encoder_files`."""
    with pytest.MonkeyPatch.context() as patch:
        cache = tmp_path_factory.mktemp("cache")
        patch.setenv("HF_HUB_OFFLINE", "1")
        patch.setenv("HF_HUB_CACHE", str(cache))
        patch.delenv("DNN_ENCODERS_DIR", raising=False)
        patch.setattr(platformdirs, "user_cache_path", lambda name: cache / name)
        yield


@pytest.fixture(scope="session")
def encoder_files():
    """A folder that has them all: the Hub's own cache."""
    command = [sys.executable, ROOT / "tests" / "encoders" / "download.py"]
    return subprocess.check_output(command, env=HUB_ENVIRONMENT, text=True).strip()


@pytest.fixture(scope="session")
def server():
    with Server(job_slots=2) as running:
        yield running


@pytest.fixture
def client(server):
    with Client(server.address, reporter=Recorder()) as connected:
        yield connected


@pytest.fixture
def stub(server):
    return stub_of(server.address)


@pytest.fixture
def web(server):
    with web_of(server.url) as connected:
        yield connected


@pytest.fixture
def cli(server, tmp_path):
    return Cli(server.address, tmp_path)


@pytest.fixture
def name():
    return f"m{secrets.token_hex(4)}"


@pytest.fixture(scope="session")
def model_files(tmp_path_factory):
    """Two classifiers of four features that differ in their weights."""
    folder = tmp_path_factory.mktemp("models")
    for seed in (0, 1):
        dnn.fit(*blobs(), seed=seed, **QUICK).save(folder / f"{seed}.safetensors")
    return sorted(folder.iterdir())


@pytest.fixture
def model(client, name, model_files):
    client.import_model(name, model_files[0])
    return name
