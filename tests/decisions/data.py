"""Made-up rows whose truth is known, and models of them that the tests share."""

from functools import cache

import numpy as np

import dnn

SMALL = {"hidden": [32], "epochs": 15}


def rows(count, seed=0):
    """`a` matters most, then `kind`, then `b`. The amount is noisier where `wild` is high. `noise` tells nothing."""
    rng = np.random.default_rng(seed)
    table = {name: rng.normal(size=count) for name in ("a", "b", "wild", "noise")}
    table["kind"] = rng.choice(["x", "y", "z"], count).astype(object)
    signal = 2 * table["a"] + 0.7 * table["b"] + 2.5 * (table["kind"] == "y")
    outcome = np.where(rng.logistic(size=count) < signal - 4.5, "bad", "good")
    return table, outcome, signal + rng.normal(size=count) * np.where(table["wild"] > 0, 2, 0.4)


@cache
def classifier():
    table, outcome, _ = rows(4000)
    return dnn.fit(table, outcome, **SMALL)


@cache
def regressor():
    table, _, amount = rows(4000)
    return dnn.fit(table, amount, **SMALL)


def first(table, count):
    return {name: cells[:count] for name, cells in table.items()}
