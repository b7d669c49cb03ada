"""Test loss and time with default settings, beside the peers': python -m benchmarks.tables

With --trials 30 it measures what a sweep gains over the defaults.
"""

import argparse
import time
from contextlib import ExitStack
from functools import partial

import numpy as np

from benchmarks.measuring import CORES, Quiet, judge, on_core, show, take_turns, timed
from benchmarks.peers.tables import linear_loss, peer_run
from dnn_client import Client
from dnn_server import Server
from tests.support import DNN, PENGUINS, PUBLIC_DATA, ServerProcess

TARGETS = {
    "adult": "income",
    "churn": "churn",
    "credit": "Status",
    "hpc": "class",
    "concrete": "compressive_strength",
    "diamonds": "price",
    "deliveries": "time_to_delivery",
    "lending": "Class",
    "checks": "check_time",
    "chicago": "ridership",
    "ratings": "rating",
    "birds": "effect",
    "banking": "category",
}
SMALL = {
    "spectra": "fat",
    "permeability": "permeability",
    "hitters": "Salary",
    "alzheimer": "Class",
    "homes": "price",
    "juice": "Purchase",
    "balance": "Balance",
    "visits": "visits",
    "articles": "art",
}


def files(table):
    return [
        PUBLIC_DATA / ("small" if table in SMALL else "tables") / f"{table}_{part}.csv.gz" for part in ("train", "test")
    ]


def our_run(client, start, table, **options):
    """The log loss or RMSE, the seconds from the file to the model, and the weights' megabytes."""
    (train, test), began = files(table), time.perf_counter()
    model = start(table, train, target=(TARGETS | SMALL)[table], **options).wait().reference
    seconds, metrics = time.perf_counter() - began, client.evaluate(model, test).metrics
    return metrics.get("rmse") or metrics["log_loss"], seconds, 4e-6 * client.get_model(model).parameters


def against_peer(client, table, seeds, peer_seeds):
    ours = np.mean([our_run(client, client.train, table, seed=seed) for seed in range(seeds)], axis=0)
    theirs = np.mean([peer_run(files(table), (TARGETS | SMALL)[table], seed) for seed in range(peer_seeds)], axis=0)
    if table in SMALL:
        theirs[0] = min(theirs[0], linear_loss(files(table), SMALL[table]))
    return ours, theirs


def against_defaults(client, table, trials):
    return our_run(client, client.sweep, table, trials=trials), our_run(client, client.train, table)


def compare(tables, runs):
    """Prints a line for each table. Returns the geometric means of the ratios of the losses and of the times."""
    ratios = []
    print(f"\n{'':<13}{'loss':>10}{'other':>10}{'ratio':>8}{'seconds':>9}{'other':>8}{'ratio':>7}{'MB':>5}")
    with Server() as server, Client(server.address, reporter=Quiet()) as client:
        client.train("warm", PENGUINS, target="species").wait()  # the first job compiles
        for table in tables:
            (loss, seconds, size), (other_loss, other_seconds, *_) = runs(client, table)
            ratios.append([loss / other_loss, seconds / other_seconds])
            losses = f"{loss:10.5g}{other_loss:10.5g}{ratios[-1][0]:8.3f}"
            print(f"{table:<13}{losses}{seconds:9.1f}{other_seconds:8.1f}{ratios[-1][1]:7.2f}{size:5.0f}", flush=True)
    loss, time_taken = np.exp(np.log(ratios).mean(axis=0))
    print(f"{'geometric mean':<33}{loss:8.3f}{time_taken:24.2f}")
    return loss, time_taken


def tables(scratch):
    loss, time_taken = compare(TARGETS, partial(against_peer, seeds=1, peer_seeds=1))
    judge("test loss over the peers'", loss, most=0.93)
    judge("time from file to model over the peers'", time_taken, most=1.0)


def small_tables(scratch):
    loss, _ = compare(SMALL, partial(against_peer, seeds=3, peer_seeds=1))
    judge("test loss over the better of CatBoost's and a linear model's", loss, most=0.92)


def cores(scratch):
    with ExitStack() as stack:
        commands = {"one core": [*on_core(0), *DNN], "two": ["taskset", "-c", f"{CORES[0]},{CORES[1]}", *DNN]}
        servers = {name: stack.enter_context(ServerProcess(scratch / name, command=c)) for name, c in commands.items()}
        clients = {name: stack.enter_context(server.client(reporter=Quiet())) for name, server in servers.items()}
        for table in ("churn", "adult", "chicago"):
            jobs = {name: partial(timed, partial(_job, client, table)) for name, client in clients.items()}
            show(f"From {table}'s file to its model", seconds := take_turns(jobs, 3), "seconds")
            judge("speed on two cores over one", seconds["one core"] / seconds["two"], least=1.6)


def _job(client, table):
    client.train(table, files(table)[0], target=TARGETS[table]).wait()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=0)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--peer-seeds", type=int, default=1)
    parser.add_argument("tables", nargs="*", default=list(TARGETS), help="some of the thirteen, or of the small ones")
    given = parser.parse_args()
    if given.trials:
        compare(given.tables, partial(against_defaults, trials=given.trials))
    else:
        compare(given.tables, partial(against_peer, seeds=given.seeds, peer_seeds=given.peer_seeds))
