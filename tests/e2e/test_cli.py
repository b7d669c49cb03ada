import json
import os
import pty
import signal
import socket
import subprocess
from contextlib import suppress

import numpy as np
import pytest

from tests.e2e.support import main_job
from tests.support import DNN, SAMPLES, Cli, ServerProcess, blobs, is_alive

TRAIN, TEST = (SAMPLES / f"mnist_{part}_1000.csv.gz" for part in ("train", "test"))
ENDLESS = ("train", TRAIN, "--image", "28x28", "--hidden", "50", "--epochs", "1000000")


def test_the_main_job(cli, name):
    assert main_job(cli, name, TRAIN, TEST) > 0.83


@pytest.mark.full
def test_models_commands(cli, model):
    cli("export", model, "-o", "m.safetensors")
    assert cli("models", "import", "m.safetensors", "--name", model) == f"{model}:2\n"
    assert cli.json("models", "alias", f"{model}:1", "prod")["version"] == 1
    listed = next(each for each in cli.json("models", "list") if each["name"] == model)
    assert (listed["versions"], listed["aliases"], listed["newest"]["version"]) == ([1, 2], {"prod": 1}, 2)
    assert "4-8-3" in cli("models", "show", f"{model}@prod")
    assert "alias prod" in cli.error("models", "delete", f"{model}:1")
    assert cli.json("models", "delete", f"{model}:2")["versions"] == [2]


@pytest.mark.full
def test_detach_watch_and_show(cli, name):
    np.savetxt(cli.folder / "d.csv", np.column_stack(blobs()), delimiter=",")
    (queued,) = cli.lines("train", "d.csv", "--name", name, "--target", "5", "--epochs", "2", "--detach")
    events = cli.lines("jobs", "watch", queued["job"])
    assert events[0] == queued
    assert [(event["type"], event["sequence"]) for event in events] == [
        ("queued", 1), ("started", 2), ("epoch", 3), ("epoch", 4), ("succeeded", 5),
    ]  # fmt: skip
    assert (events[2]["epoch"], events[2]["loss"] > 0) == (1, True)
    assert cli.json("jobs", "show", queued["job"])["state"] == "succeeded"
    assert f"{name}:1" in cli("jobs", "list")


@pytest.mark.full
def test_ctrl_c_leaves_the_job_running_and_cancel_ends_its_worker(tmp_path):
    with ServerProcess(tmp_path / "data") as server:
        cli = Cli(server.address, tmp_path)
        command = [*DNN, *map(str, ENDLESS), "--name", "m", "--json"]
        with subprocess.Popen(
            command, env=cli.environment, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
        ) as train:
            job = next(event["job"] for event in map(json.loads, train.stdout) if event["type"] == "epoch")
            train.send_signal(signal.SIGINT)
            advice = train.communicate()[1]
        assert train.returncode == 130
        assert f"dnn jobs watch {job}" in advice
        assert f"dnn jobs cancel {job}" in advice
        assert cli.json("jobs", "show", job)["state"] == "running"
        (worker,) = server.children()
        assert cli.json("jobs", "cancel", job)["state"] == "cancelled"
        assert not is_alive(worker)
        assert "was cancelled" in cli.error("jobs", "watch", job)


def test_a_terminal_gets_live_bars(cli, name):
    ours, theirs = pty.openpty()
    command = [
        *DNN,
        "train",
        TRAIN,
        "--name",
        name,
        "--image",
        "28x28",
        "--epochs",
        "4",
        "--seed",
        "3",
        "--hidden",
        "20",
    ]
    environment = cli.environment | {"TERM": "xterm", "COLUMNS": "80"}
    with subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL, stderr=theirs):
        os.close(theirs)
        screen = b""
        with suppress(OSError):
            while text := os.read(ours, 4096):
                screen += text
    os.close(ours)
    for expected in (b"reading", b"4/4", b"left  loss", b"validation accuracy"):
        assert expected in screen
    assert b"epoch 1/4" not in screen


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["predict", "MODEL", "five.csv"], "takes 4 features, got 5"),
        (["predict", "MODEL", "nan.csv"], "line 2, column 3 is empty or NaN"),
        (["predict", "MODEL", "inf.csv"], "line 1, column 1: 'inf' is not a finite number"),
        (["predict", "MODEL", "absent.csv"], "cannot read absent.csv"),
        (["predict", "absent", "five.csv"], "there is no model absent"),
        (["train", "five.csv", "--name", "x", "--target", "5", "--dropout", "2"], "dropout must be"),
        (["train", "five.csv", "--name", "x"], "with --target"),
        (["weights", "MODEL", "-o", "absent/w.npz"], "absent/w.npz: no such file"),
    ],
)
def test_a_failure_is_one_message(cli, model, arguments, message):
    for file, content in {
        "five": "1,2,3,4,5\n6,7,8,9,0\n",
        "nan": "1,2,3,4\n1,2,nan,4\n",
        "inf": "inf,2,3,4\n",
    }.items():
        (cli.folder / f"{file}.csv").write_text(content)
    assert message in cli.error(*(model if word == "MODEL" else word for word in arguments))


def test_no_server(tmp_path):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        done = Cli(f"127.0.0.1:{unused.getsockname()[1]}", tmp_path).run("train", TRAIN, "--name", "m")
    assert done.returncode == 1
    assert len(done.stderr.splitlines()) == 1
    assert "start one with `dnn serve`" in done.stderr


def test_a_proxy_variable_does_not_capture_loopback(server, model, tmp_path):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        cli = Cli(server.address, tmp_path, http_proxy=f"http://127.0.0.1:{unused.getsockname()[1]}", no_proxy="")
        assert cli.json("models", "show", model)["version"] == 1


def test_a_used_port_or_folder_is_refused(server, cli):
    assert "already in use" in cli.error("serve", "--listen", server.address, "--data-dir", "other")
    assert "in use by another dnn server" in cli.error(
        "serve", "--listen", "127.0.0.1:0", "--data-dir", server.data_dir
    )


def test_help_has_each_flag_under_its_heading(cli):
    sections = {part.partition(":")[0]: part for part in cli("train", "--help").split("\n\n")}
    assert "--hidden SIZES" in sections["The network"]
    assert "--keep-best / --keep-last" in sections["Validation"]
    assert "--category COLUMN" in sections["Columns"]
    assert "--server" in sections["The server"]
