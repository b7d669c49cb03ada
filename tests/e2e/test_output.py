"""The command line's files, pipes and signals."""

import os
import stat
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

import dnn
from tests.support import AS_AT_A_TERMINAL, DNN, QUICK, blobs, environment, until


@pytest.fixture
def rows(cli):
    np.savetxt(cli.folder / "a.csv", blobs()[0][:3], delimiter=",")
    return cli.folder / "a.csv"


def shell(cli, command):
    program = " ".join(DNN)
    return subprocess.run(f"{program} {command}", shell=True, cwd=cli.folder, env=cli.environment, capture_output=True)


def test_standard_output_by_name_is_appended_to(cli, model, rows):
    (cli.folder / "all.csv").write_text("earlier\n")
    assert shell(cli, f"predict {model} a.csv -o /dev/stdout >> all.csv").returncode == 0
    assert (cli.folder / "all.csv").read_text().startswith("earlier\nprediction,")


def test_a_private_file_stays_private(cli, model, rows):
    (out := cli.folder / "out.csv").touch(0o600)
    cli("predict", model, rows, "-o", out)
    assert (stat.S_IMODE(out.stat().st_mode), out.read_text().count("\n")) == (0o600, 4)


@pytest.mark.parametrize("ending", ["- -o a.csv < a.csv", "a.csv >> a.csv"])
def test_an_input_is_never_written_over(cli, model, rows, ending):
    before = rows.read_bytes()
    assert b"is also an input" in shell(cli, f"predict {model} {ending}").stderr
    assert rows.read_bytes() == before


def test_sigterm_leaves_no_draft(cli, model):
    command = [*DNN, "predict", model, "-", "-o", "out.csv"]
    with subprocess.Popen(command, cwd=cli.folder, env=cli.environment, stdin=subprocess.PIPE) as waiting:
        until(lambda: os.listdir(cli.folder))
        waiting.terminate()
        assert waiting.wait(10) == 143
    assert os.listdir(cli.folder) == []


def test_a_pipe_gets_utf_8_whatever_the_locale(cli, client, name):
    dnn.fit({"x": [1.5, 2.5]}, ["東京", "大阪"], epochs=60).save(cli.folder / "m")
    client.import_model(name, cli.folder / "m")
    cli.environment["PYTHONIOENCODING"] = "cp1252"
    assert "\n東京," in cli("predict", name, "-", input="x\n1.5\n", encoding="utf-8")


def test_a_kept_position_is_the_first_files_column_by_name(cli, client, name):
    client.train(name, {"x": [1.5, 2.5]}, [0, 1], **QUICK).wait()
    (cli.folder / "a.csv").write_text("id,x\nA1,10\n")
    (cli.folder / "b.csv").write_text("x,ID\n30,1.50\n")
    assert [row["id"] for row in cli.lines("predict", name, "a.csv", "b.csv", "--keep", "1")] == ["A1", "1.50"]


@pytest.mark.parametrize("module", ["typer", "dnn.errors", "numpy", "grpc"])
def test_ctrl_c_while_it_starts_prints_nothing(module):
    program = f"""
import os, sys
{AS_AT_A_TERMINAL}
sys.addaudithook(lambda event, details: event == "import" and details[0] == {module!r} and os.kill(os.getpid(), 2))
sys.argv[1:] = ["train", "--help"]
from dnn_client.__main__ import main
main()"""
    done = subprocess.run([sys.executable, "-c", program], env=environment(), capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (130, "")


def test_train_prints_each_score_beside_a_constant_guess(cli, name):
    (cli.folder / "d.csv").write_text(
        "x,y\n" + "".join(f"{row * 0.37 % 1:.3f},{int(row % 20 == 0)}\n" for row in range(400))
    )
    said = cli.run("train", "d.csv", "--name", name, "--target", "y", "--epochs", "5").stderr
    *lines, advice = said.splitlines()
    table = {" ".join(line.split()[:-2]): line.split()[-2:] for line in lines[-5:]}
    assert f"hardly ever answers '1': to change that, run `dnn models threshold {name}:1 --recall" in advice
    assert table["validation accuracy"] == ["95.00%", "95.00%"]
    assert table["validation recall of '1'"] == ["0.00%", "0.00%"]
    assert table["validation AUC"][1] == "0.5000"


@pytest.mark.full
def test_weights_as_a_picture(cli, client, name, model):
    assert "takes no images" in cli.error("weights", model, "-o", "w.png")
    assert "end its name in .npz" in cli.error("weights", model, "-o", "w.csv")
    client.train(name + "i", np.arange(240).reshape(12, 4, 5), np.arange(12) % 2, **QUICK).wait()
    cli("weights", name + "i", "-o", "w.png")
    assert Image.open(cli.folder / "w.png").format == "PNG"


FORKING = """
import os, signal, sys, threading
import numpy as np
from dnn_client import Client

client, x, done = Client(timeout=5), np.zeros((1, 4)), threading.Event()
def call():
    while not done.is_set():
        client.predict(sys.argv[1], x)
        called.set()
called = threading.Event()
(caller := threading.Thread(target=call)).start()
statuses = []
for _ in range(6):
    called.clear()
    called.wait()
    if not (pid := os.fork()):
        signal.alarm(10)
        os._exit(len(client.predict(sys.argv[1], x).labels) + 40)
    statuses.append(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
done.set()
caller.join()
print(statuses)
"""


def test_a_forked_child_is_answered_while_its_parent_is_calling(cli, model):
    done = subprocess.run([sys.executable, "-c", FORKING, model], env=cli.environment, capture_output=True, text=True)
    assert (done.stdout, "Traceback" in done.stderr) == (f"{[41] * 6}\n", False)
