"""Test loss with default settings, beside the peers': python -m benchmarks.tables

With --trials 30 it measures what a sweep gains over the defaults.
"""

import argparse
import time

import numpy as np

from benchmarks.peers.tables import peer_loss
from dnn_client import Client
from dnn_server import Server
from tests.support import PUBLIC_DATA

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


def files(table):
    return [PUBLIC_DATA / "tables" / f"{table}_{part}.csv.gz" for part in ("train", "test")]


def our_run(client, start, table, **options):
    """The log loss or RMSE, the seconds from the file to the model, and the weights' megabytes."""
    (train, test), began = files(table), time.perf_counter()
    model = start(table, train, target=TARGETS[table], threads=1, **options).wait().reference
    seconds, metrics = time.perf_counter() - began, client.evaluate(model, test).metrics
    return metrics.get("rmse") or metrics["log_loss"], seconds, 4e-6 * client.get_model(model).parameters


def against_peer(client, table, seeds, peer_seeds):
    runs = np.array([our_run(client, client.train, table, seed=seed) for seed in range(seeds)])
    began = time.perf_counter()
    peer = np.mean([peer_loss(files(table), TARGETS[table], seed) for seed in range(peer_seeds)])
    peer_seconds = (time.perf_counter() - began) / peer_seeds
    return runs[:, 0].mean(), peer, f"{runs[:, 1].max():9.0f}{peer_seconds:8.0f}{runs[0, 2]:6.0f}"


def against_defaults(client, table, trials):
    loss, seconds, _ = our_run(client, client.sweep, table, trials=trials)
    return loss, our_run(client, client.train, table)[0], f"{seconds:9.0f}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=0)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--peer-seeds", type=int, default=1)
    parser.add_argument("tables", nargs="*", default=list(TARGETS), help="some of the thirteen")
    given, ratios = parser.parse_args(), []
    first, second, rest = ("sweep", "defaults", "") if given.trials else ("dnn", "peer", "  peer's    MB")
    print(f"{'table':<10}{first:>10}{second:>10}{'ratio':>8}{'seconds':>9}{rest}")
    with Server() as server, Client(server.address) as client:
        for table in given.tables:
            if given.trials:
                ours, other, costs = against_defaults(client, table, given.trials)
            else:
                ours, other, costs = against_peer(client, table, given.seeds, given.peer_seeds)
            ratios.append(ours / other)
            print(f"{table:<10}{ours:10.5g}{other:10.5g}{ratios[-1]:8.3f}{costs}", flush=True)
    print(f"{'geometric mean':<30}{np.exp(np.mean(np.log(ratios))):8.3f}")
