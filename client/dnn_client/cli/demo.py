import signal
from contextlib import ExitStack, suppress
from importlib.resources import files
from typing import Annotated, Any

import numpy as np
from typer import Option

from dnn_api.names import DEFAULT_ADDRESS
from dnn_client.cli.evaluate import show_evaluation
from dnn_client.cli.following import show_event
from dnn_client.cli.groups import AsJson
from dnn_client.cli.output import show, to_json
from dnn_client.cli.terminal import Terminal
from dnn_client.client import Client
from dnn_server.embedded import Server
from dnn_server.settings import CannotStart

TRAIN, TEST, PENGUINS = (
    str(files("dnn_client") / "sample_data" / f"{name}.csv.gz")
    for name in ("mnist_train_1000", "mnist_test_1000", "penguins")
)
SHADES = " .:*#"
SHOWN_EPOCHS = 10  # in a log


def demo(
    serve: Annotated[bool, Option("--serve", help="Add a table's model, and serve the web page until Ctrl-C.")] = False,
    as_json: AsJson = False,
) -> None:
    """It learns from 1,000 MNIST digits, is scored on 1,000 others, and leaves nothing behind."""
    with ExitStack() as stack:
        terminal, server = stack.enter_context(Terminal()), _start(stack, at_usual_ports=serve)
        client = stack.enter_context(Client(server.address, token="", reporter=terminal))
        terminal.say(f"a temporary server is listening on {server.address}")
        terminal.say("$ dnn train mnist_train_1000.csv.gz --name digits --preset digits --hidden 100")
        digits = _train(client, terminal, "digits", TRAIN, preset="digits", hidden=100)
        terminal.say("$ dnn evaluate digits mnist_test_1000.csv.gz")
        evaluation = client.evaluate(digits, TEST)
        terminal.clear()
        if not as_json:
            show_evaluation(evaluation, digits)
            terminal.say("$ dnn predict digits (the first three test digits)")
            _show_digits(client, digits)
        if serve:
            client.validate_model(digits, TEST)  # so that the page has a score for it
            terminal.say("$ dnn train penguins.csv.gz --name penguins --target species")
            client.set_alias(_train(client, terminal, "penguins", PENGUINS, target="species"), "prod")
        if as_json:
            where = {"url": server.url, "server": server.address} if serve else {}
            show(to_json({"model": digits, "rows": evaluation.rows, **evaluation.metrics, **where}))
        if serve:
            with suppress(KeyboardInterrupt):
                terminal.say(f"open {server.url} to draw a digit, or to train on your own file")
                terminal.say("Ctrl-C stops this server and removes its models: `dnn serve` keeps them")
                while True:
                    signal.pause()
        elif not as_json:
            terminal.say("next: `dnn demo --serve` shows this in a browser, and `dnn serve` is for your own data")


def _start(stack: ExitStack, at_usual_ports: bool) -> Server:
    """At the usual ports, if they are free, every example in the manual works as it is written."""
    if at_usual_ports:
        with suppress(CannotStart):
            return stack.enter_context(Server(listen=DEFAULT_ADDRESS))
    return stack.enter_context(Server())


def _train(client: Client, terminal: Terminal, name: str, file: str, **options: Any) -> str:
    job = client.train(name, file, **options)
    for event in job.events():
        epoch = event.epoch
        is_shown = not epoch or terminal.is_live or epoch.number % max(1, epoch.epochs // SHOWN_EPOCHS) == 0
        if is_shown and not event.published:
            show_event(event, terminal)
    terminal.clear()
    return job.wait().reference


def _show_digits(client: Client, model: str) -> None:
    digits = np.loadtxt(TEST, np.uint8, delimiter=",", max_rows=3)[:, 1:].reshape(-1, 28, 28)
    answers = client.predict(model, digits)
    for line in np.hstack(list(digits[:, 2:-2:2, 2:-2])):
        show("".join(SHADES[pixel // 52] for pixel in line).rstrip())
    pairs = zip(answers.label_texts, answers.outputs.max(axis=1), strict=True)
    show("".join(f"{label} ({chance:.1%})".center(24) for label, chance in pairs).rstrip())
