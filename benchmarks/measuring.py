"""Times move from run to run, so contenders take turns within one run and only their ratios count."""

import os
import statistics
import subprocess
import time
from functools import cache

import numpy as np

from dnn_client import Reporter
from tests.support import PUBLIC_DATA, ROOT

CORES = sorted(os.sched_getaffinity(0))
ONE_THREAD = dict.fromkeys(("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS"), "1")


class Quiet(Reporter):
    def notice(self, text):
        pass


def on_core(index):
    return ["taskset", "-c", str(CORES[index])]


def peer_program(peer, name="python"):
    return str(ROOT / f".venv-{peer}" / "bin" / name)


@cache
def mnist(part):
    rows = np.loadtxt(PUBLIC_DATA / "mnist" / f"mnist_{part}.csv.gz", np.uint8, delimiter=",")
    return np.ascontiguousarray(rows[:, 1:]), rows[:, 0].astype(np.int64)


def timed(work):
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def run_time(command, **options):
    return timed(lambda: subprocess.run(command, check=True, stdout=subprocess.DEVNULL, **options))


def take_turns(contenders, rounds=5):
    """Each contender returns one measurement. Gives the medians, after a round to warm up."""
    results = {name: [] for name in contenders}
    for _ in range(rounds + 1):
        for name, measure in contenders.items():
            results[name].append(measure())
    return {name: statistics.median(values[1:]) for name, values in results.items()}


def show(title, values, unit):
    print(f"\n{title} ({unit}): " + ", ".join(f"{name} {value:.4g}" for name, value in values.items()), flush=True)


def judge(what, value, least=None, most=None):
    bar = f"at least {least}" if least else f"at most {most}" if most else ""
    missed = (least and value < least) or (most and value > most)
    print(f"  {what:<58}{value:8.2f}  {bar}{'  MISSED' * bool(missed)}", flush=True)
