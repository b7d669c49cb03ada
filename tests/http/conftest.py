import pytest

import dnn
from dnn_client import Client
from tests.http.support import FILE
from tests.support import PENGUINS, QUICK, SAMPLES, Recorder, mnist


@pytest.fixture(scope="session")
def fitted():
    digits, options = mnist(SAMPLES / "mnist_train_1000.csv.gz"), {"reporter": Recorder(), "members": 2}
    sexed = b"".join(line for line in FILE.splitlines(True) if b"NA" not in line)
    return {
        "species": dnn.fit(PENGUINS, target="species", hidden=[16], epochs=20, **options),
        "mass": dnn.fit(PENGUINS, target="body_mass_g", **QUICK, **options),
        "sex": dnn.fit(sexed, target="sex", hidden=[16], epochs=20, **options),
        "digits": dnn.fit(*digits, hidden=[32], epochs=10, fast=False),
    }


@pytest.fixture
def publish(server, fitted, name):
    def published(which):
        with Client(server.address) as client:
            client.import_model(name, fitted[which])
        return f"/v1/models/{name}"

    return published
