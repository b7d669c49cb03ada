"""Test error with default settings against scikit-learn's boosted trees: python -m benchmarks.tables

With --trials 30 it measures what a sweep gains over the defaults.
"""

import argparse
import time

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from threadpoolctl import threadpool_limits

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
}


def files(table):
    return [PUBLIC_DATA / "tables" / f"{table}_{part}.csv.gz" for part in ("train", "test")]


def trees_error(table, seed):
    train, test = map(pd.read_csv, files(table))
    x = pd.concat([train, test])
    y = x.pop(TARGETS[table]).to_numpy()
    x = x.astype({name: "category" for name in x if x[name].dtype.kind not in "if"})
    numeric, split = y.dtype.kind in "if", len(train)
    trees = (HistGradientBoostingRegressor if numeric else HistGradientBoostingClassifier)(random_state=seed)
    with threadpool_limits(1):
        predicted = trees.fit(x[:split], y[:split]).predict(x[split:])
    return np.sqrt(np.mean((predicted - y[split:]) ** 2)) if numeric else np.mean(predicted != y[split:])


def our_error(client, start, table, **options):
    """And the seconds from the file to the model."""
    (train, test), began = files(table), time.perf_counter()
    model = start(table, train, target=TARGETS[table], threads=1, **options).wait().reference
    seconds, metrics = time.perf_counter() - began, client.evaluate(model, test).metrics
    return metrics.get("rmse") or 1 - metrics["accuracy"], seconds


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=0)
    parser.add_argument("tables", nargs="*", default=list(TARGETS), help="some of the six")
    arguments = parser.parse_args()
    trials, ratios = arguments.trials, []
    first, second = ("sweep", "defaults") if trials else ("dnn", "trees")
    print(f"{'table':<10}{first:>10}{second:>10}{'ratio':>8}{'seconds':>9}")
    with Server() as server, Client(server.address) as client:
        for table in arguments.tables:
            if trials:
                (ours, seconds), (other, _) = (
                    our_error(client, client.sweep, table, trials=trials),
                    our_error(client, client.train, table),
                )
            else:
                errors, times = np.array([our_error(client, client.train, table, seed=seed) for seed in range(3)]).T
                ours, seconds, other = (
                    errors.mean(),
                    times.max(),
                    np.mean([trees_error(table, seed) for seed in range(3)]),
                )
            ratios.append(ours / other)
            print(f"{table:<10}{ours:10.4g}{other:10.4g}{ratios[-1]:8.3f}{seconds:9.1f}", flush=True)
    print(f"{'geometric mean':<30}{np.exp(np.mean(np.log(ratios))):8.3f}")
