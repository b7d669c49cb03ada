"""A table of a million rows, beside CatBoost. Each runs in a process of its own, so that its memory can be told."""

import subprocess
import sys
import time
from contextlib import suppress

import numpy as np
import psutil

from benchmarks.measuring import Quiet, show, timed
from dnn_client import Client
from dnn_server import Server


def mixed_rows(count, seed):
    """Twenty numbers, some skewed or with gaps, and ten categories of 2 to 5,000 values. The class depends on some."""
    import pandas as pd  # which must not count as dnn's memory

    rng, fixed = np.random.default_rng(seed), np.random.default_rng(0)
    x = rng.normal(size=(20, count))
    logits = np.sin(2 * x[0]) + x[1] * x[2] + (x[3] > 0.5) - np.abs(x[4]) + 0.2 * x[5:10].sum(axis=0)
    x[::4] = np.exp(x[::4])
    x[1::5][rng.random((4, count)) < 0.05] = np.nan
    table = {f"n{index}": values.round(3) for index, values in enumerate(x)}
    for index, levels in enumerate((2, 3, 4, 5, 8, 12, 20, 50, 300, 5000)):
        codes = (levels * rng.random(count) ** 2).astype(int)
        logits += fixed.normal(0, 0.4, levels)[codes] * (1 if index % 3 else x[6])
        table[f"c{index}"] = np.array([f"v{level}" for level in range(levels)])[codes]
    return pd.DataFrame(table | {"y": np.where(rng.logistic(size=count) < logits, "yes", "no")})


def peak_mib(process):
    """Of it and its children together, until it ends."""
    peak = 0
    while process.poll() is None:
        with suppress(psutil.Error):
            own = psutil.Process(process.pid)
            peak = max(peak, sum(each.memory_info().rss for each in (own, *own.children(recursive=True))))
        time.sleep(0.05)
    return peak / 2**20


def million(scratch):
    files = [str(scratch / name) for name in ("train.csv", "test.csv")]
    for seed, (file, count) in enumerate(zip(files, (1_000_000, 100_000), strict=True), 1):
        mixed_rows(count, seed).to_csv(file, index=False)
    programs = {
        "dnn": f"from benchmarks.million import served_run; print(*served_run({files}))",
        "CatBoost": f"from benchmarks.peers.tables import peer_run; print(*peer_run({files}, 'y', 0))",
    }
    for name, program in programs.items():
        with subprocess.Popen([sys.executable, "-c", program], stdout=subprocess.PIPE, text=True) as process:
            memory, (loss, seconds) = peak_mib(process), map(float, process.stdout.read().split())
        show("1,000,000 rows of 30 columns", {"log loss": loss, "seconds": seconds, "peak MiB": memory}, name)


def served_run(files):
    with Server() as server, Client(server.address, reporter=Quiet()) as client:
        seconds = timed(lambda: client.train("m", files[0], target="y").wait())
        return client.evaluate("m", files[1]).metrics["log_loss"], seconds
