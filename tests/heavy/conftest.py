"""Models that are small, deep and wide, and a server that has them."""

import numpy as np
import pytest

import dnn
from tests.heavy.support import serving
from tests.support import QUICK, blobs


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    dnn.fit(*blobs(), **QUICK).save(folder / "small")
    dnn.fit(*blobs(), hidden=[2000, 2000], epochs=1).save(folder / "deep")
    dnn.fit(np.arange(5000)[:, None] % 7, np.arange(5000), task="classification", hidden=[2], epochs=1).save(
        folder / "wide"
    )
    return folder


@pytest.fixture
def server(files, tmp_path):
    with serving(files, tmp_path) as running:
        yield running
