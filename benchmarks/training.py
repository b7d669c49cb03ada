"""Training speed."""

import os
import subprocess
import sys
from contextlib import ExitStack
from functools import partial
from itertools import pairwise

import numpy as np
from threadpoolctl import threadpool_limits

import dnn
from benchmarks.measuring import (
    CORES,
    ONE_THREAD,
    Quiet,
    judge,
    mnist,
    on_core,
    peer_program,
    run_time,
    show,
    take_turns,
    timed,
)
from tests.dnn.support import trainer
from tests.support import DNN, PUBLIC_DATA, ROOT, ServerProcess, environment

PEERS = ("sklearn", "torch", "jax")
RELEASE = "7fd576a"


def small_task():
    rng = np.random.default_rng(0)
    x = rng.standard_normal((60_000, 32), np.float32)
    y = (np.tanh(x @ rng.normal(size=(32, 8)) / 4) @ rng.normal(size=(8, 4))).argmax(axis=1)
    return x[:50_000], y[:50_000], x[50_000:], y[50_000:]


def one_epoch(process):
    print(file=process.stdin, flush=True)
    return float(process.stdout.readline())


def epochs(scratch):
    pixels = (*mnist("train"), *mnist("test"))
    for sizes, batch, data, over_peers, over_jax in [
        ((784, 100, 10), 128, pixels, 2.3, 0.9),
        ((784, 512, 256, 10), 256, pixels, 1.7, 0.9),
        ((32, 64, 64, 4), 32, small_task(), 5, 1.0),
    ]:
        np.savez(scratch / "data.npz", *data)
        with ExitStack() as stack:
            running = {}
            for name in ("dnn", "numpy", *PEERS, "products"):
                python = peer_program(name) if name in PEERS else sys.executable
                command = [
                    *on_core(0),
                    python,
                    ROOT / "benchmarks/peers/trainer.py",
                    name,
                    scratch / "data.npz",
                    batch,
                    *sizes,
                ]
                pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
                running[name] = stack.enter_context(
                    subprocess.Popen(map(str, command), env=os.environ | ONE_THREAD, **pipes)
                )
            seconds = take_turns({name: partial(one_epoch, process) for name, process in running.items()})
            accuracy = {name: float(process.communicate()[0]) for name, process in running.items()}
            del accuracy["products"]
        show(f"An epoch of {'-'.join(map(str, sizes))}", seconds, "seconds")
        print("  test accuracy: " + ", ".join(f"{name} {value:.2%}" for name, value in accuracy.items()))
        assert np.ptp(list(accuracy.values())) < 0.03, "the contenders did not do the same work"
        for peer in ("sklearn", "torch"):
            judge(f"speed over {peer}", seconds[peer] / seconds["dnn"], least=over_peers)
        judge("time over JAX's", seconds["dnn"] / seconds["jax"], most=over_jax)
        judge("the same in NumPy alone", seconds["numpy"] / seconds["jax"])
        judge("time over the products alone", seconds["dnn"] / seconds["products"])


def job_overhead(scratch):
    """Server and worker share one core, so all of the server's work counts."""
    x, y = mnist("train")
    settings = {"image": "28x28", "hidden": 100, "epochs": 21, "validation": 0, "threads": 1}

    def job():
        times = [event.time for event in client.train("m", x, y, **settings).events() if event.epoch]
        return (times[-1] - times[0]).total_seconds()

    def bare():
        os.sched_setaffinity(0, CORES[:1])
        run = iter(trainer(x, y, **settings))
        next(run)
        seconds = timed(lambda: list(run))
        os.sched_setaffinity(0, CORES)
        return seconds

    with ServerProcess(scratch / "overhead", command=[*on_core(0), *DNN]) as server, server.client() as client:
        seconds = take_turns({"job": job, "bare loop": bare}, 9)
    show("20 epochs of 784-100-10", seconds, "seconds")
    judge("a job's time over the bare loop's", seconds["job"] / seconds["bare loop"], most=1.05)


def classic(scratch):
    x, y = (part[:10_000] for part in mnist("train"))
    inputs, targets = x / 255 * 0.99 + 0.01, np.eye(10)[y] * 0.98 + 0.01
    w0, w1 = (np.random.default_rng(0).normal(0, n**-0.5, (m, n)) for n, m in pairwise((784, 100, 10)))

    def plain(w0=w0, w1=w1):
        for row, target in zip(inputs[:, :, None], targets[:, :, None], strict=True):
            hidden = 1 / (1 + np.exp(-np.dot(w0, row)))
            output = 1 / (1 + np.exp(-np.dot(w1, hidden)))
            error = target - output
            hidden_error = np.dot(w1.T, error)
            w1 += 0.1 * np.dot(error * output * (1 - output), hidden.T)
            w0 += 0.1 * np.dot(hidden_error * hidden * (1 - hidden), row.T)

    run = iter(trainer(x, y, image="28x28", preset="classic", epochs=100))
    with threadpool_limits(1):
        seconds = take_turns({"dnn": lambda: timed(lambda: next(run)), "plain float64": lambda: timed(plain)}, 3)
    show("10,000 classic steps", seconds, "seconds")
    judge("speed over the plain version", seconds["plain float64"] / seconds["dnn"], least=3)


def late_epochs(scratch):
    x, y = (part[:5000].copy() for part in mnist("train"))
    x[:, :200] = 0
    early, late = (iter(trainer(x, y, image="28x28", hidden=100, epochs=300, validation=0)) for _ in range(2))
    for _ in range(197):
        next(late)
    seconds = take_turns(
        {"epochs 2-6": lambda: timed(lambda: next(early)), "epochs 199-203": lambda: timed(lambda: next(late))}
    )
    show("With all-zero columns", seconds, "seconds")
    judge("a late epoch's time over an early one's", seconds["epochs 199-203"] / seconds["epochs 2-6"], most=1.2)


def threads(scratch):
    x, y = (part[:20_000] for part in mnist("train"))
    for hidden, batch in (([100], 128), ([512, 256], 128), ([1024, 1024], 256)):
        settings = {"image": "28x28", "hidden": hidden, "batch_size": batch, "epochs": 4, "fast": True}
        fits = {f"{count}": partial(timed, partial(dnn.fit, x, y, threads=count, **settings)) for count in (1, 2)}
        seconds = take_turns(fits, 3)
        show(
            f"Hidden {hidden}, by threads; the default is {trainer(x, y, **settings).config.threads}",
            seconds,
            "seconds",
        )
        judge("speed of two threads over one", seconds["1"] / seconds["2"])


def digits(scratch):
    """The preset on every core, from the CSV to the model, beside release 0.1.0."""
    release, test = scratch / "0.1.0", mnist("test")
    release.mkdir()
    subprocess.run(f"git archive {RELEASE} | tar -xC {release}", shell=True, check=True, cwd=ROOT)
    old = os.pathsep.join(str(release / folder) for folder in ("", "proto", "server", "client"))
    train, seconds = ["train", PUBLIC_DATA / "mnist/mnist_train.csv.gz", "--name", "m", "--preset", "digits"], {}
    for name, variables in {"dnn": {}, "0.1.0": {"PYTHONPATH": old}}.items():
        command = [sys.executable, "-P", "-m", "dnn_client"]
        with ServerProcess(scratch / f"data {name}", command=command, **variables) as server:
            options = {"env": environment(DNN_SERVER=server.address, **variables), "stderr": subprocess.DEVNULL}
            run_time([*command, *train, "--epochs", "1"], **options)  # the first job compiles
            seconds[name] = run_time([*command, *train], **options)
            model = dnn.load(server.data_dir / "models/m/2.safetensors")
        accuracy = (model.predict(test[0], reporter=Quiet()).labels == test[1]).mean()
        judge(f"{name}: test accuracy in percent", 100 * accuracy, least=99.3)
    show("All of MNIST with the digits preset", seconds, "seconds")
    judge("time over that of 0.1.0", seconds["dnn"] / seconds["0.1.0"], most=0.5)
