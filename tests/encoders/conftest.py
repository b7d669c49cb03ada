import pytest

from dnn_client import Client
from dnn_server import Server
from tests.encoders.data import photographs, texts
from tests.support import Recorder


@pytest.fixture(scope="session")
def online(encoder_files, tmp_path_factory):
    """A server that has the encoders, and the models `flowers` and `emotion`."""
    with Server(encoders_dir=encoder_files) as server, Client(server.address, reporter=Recorder()) as client:
        server.client, server.pictures = client, photographs(tmp_path_factory.mktemp("flowers"), count=20)
        jobs = [
            client.train("flowers", server.pictures, validation=0.2, members=5),
            client.train("emotion", texts("emotion_train"), target="label"),
        ]
        server.events = {job.wait().name: list(job.events()) for job in jobs}
        yield server
