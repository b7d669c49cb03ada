"""What several end-to-end tests do."""

import csv
import io

import numpy as np

from tests.support import blobs, mnist


def main_job(cli, name, train, test):
    """Returns the accuracy, once plain NumPy on the weights has given the service's answers."""
    done = cli.run("train", train, "--name", name, "--image", "28x28", "--hidden", "100", "--epochs", "15")
    assert done.stdout == f"{name}:1\n"
    assert done.stderr.count("\nepoch ") == 15
    assert "\x1b" not in done.stderr
    cli("weights", name, "-o", "w.npz")
    w, (x, y) = np.load(cli.folder / "w.npz"), mnist(test)
    hidden = np.maximum(x.reshape(len(x), -1) / 255 @ w["layers.0.weight"].T + w["layers.0.bias"], 0)
    labels = (hidden @ w["layers.1.weight"].T + w["layers.1.bias"]).argmax(axis=1)
    assert [
        int(row["prediction"]) for row in csv.DictReader(io.StringIO(cli("predict", name, test)))
    ] == labels.tolist()
    assert cli.json("evaluate", name, test)["accuracy"] == (labels == y).mean()
    return (labels == y).mean()


DATA = blobs(2000, 20)
