"""The stated accuracies, on all of MNIST."""

import numpy as np
import pytest

from tests.e2e.support import main_job
from tests.support import mnist, public

pytestmark = pytest.mark.full


@pytest.fixture
def files():
    return public("mnist/mnist_train.csv.gz"), public("mnist/mnist_test.csv.gz")


def test_the_main_job(cli, name, files):
    assert main_job(cli, name, *files) >= 0.975


def test_one_classic_epoch(cli, name, files):
    cli("train", files[0], "--name", name, "--image", "28x28", "--preset", "classic", "--epochs", "1")
    assert cli.json("evaluate", name, files[1])["accuracy"] >= 0.94


@pytest.mark.alone
def test_the_digits_preset_on_all_rows(cli, name, files):
    cli("train", files[0], "--name", name, "--preset", "digits")
    assert cli.json("evaluate", name, files[1])["accuracy"] >= 0.99


def test_the_digits_preset_on_any_1000_rows(client, name, files):
    x, y = mnist(files[0])
    rows = np.random.default_rng(0).choice(len(x), 1000, replace=False)
    client.train(name, x[rows], y[rows], preset="digits", hidden=100).wait()
    assert client.evaluate(name, files[1]).metrics["accuracy"] >= 0.965
