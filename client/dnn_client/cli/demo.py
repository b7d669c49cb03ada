from importlib.resources import files

import numpy as np

from dnn_client.cli.evaluate import show_evaluation
from dnn_client.cli.following import show_event
from dnn_client.cli.groups import AsJson
from dnn_client.cli.output import show, to_json
from dnn_client.cli.terminal import Terminal
from dnn_client.client import Client
from dnn_server.embedded import Server

TRAIN, TEST = (str(files("dnn_client") / "sample_data" / f"mnist_{part}_1000.csv.gz") for part in ("train", "test"))
SHADES = " .:*#"


def demo(as_json: AsJson = False) -> None:
    """It learns from 1,000 MNIST digits, is scored on 1,000 others, and leaves nothing behind."""
    with Terminal() as terminal, Server() as server, Client(server.address, token="", reporter=terminal) as client:
        terminal.say(f"a temporary server is listening on {server.address}")
        terminal.say("$ dnn train mnist_train_1000.csv.gz --name digits --preset digits --hidden 100")
        job = client.train("digits", TRAIN, preset="digits", hidden=100)
        for event in job.events():
            epoch = event.epoch
            if not event.published and (not epoch or terminal.is_live or epoch.number % (epoch.epochs // 10) == 0):
                show_event(event, terminal)
        reference = job.wait().reference

        terminal.say("$ dnn evaluate digits mnist_test_1000.csv.gz")
        evaluation = client.evaluate(reference, TEST)
        terminal.clear()
        if as_json:
            show(to_json({"model": reference, "rows": evaluation.rows, **evaluation.metrics}))
            return
        show_evaluation(evaluation, reference)

        terminal.say("$ dnn predict digits (the first three test digits)")
        digits = np.loadtxt(TEST, np.uint8, delimiter=",", max_rows=3)[:, 1:].reshape(-1, 28, 28)
        answers = client.predict(reference, digits)
        for line in np.hstack(list(digits[:, 2:-2:2, 2:-2])):
            show("".join(SHADES[pixel // 52] for pixel in line).rstrip())
        pairs = zip(answers.label_texts, answers.outputs.max(axis=1), strict=True)
        show("".join(f"{label} ({chance:.1%})".center(24) for label, chance in pairs).rstrip())
        terminal.say("next: run `dnn serve`, then `dnn train FILE --name NAME --target COLUMN` with your own data")
