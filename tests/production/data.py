"""Made-up loans with every kind of column, and models of them that the tests share."""

from functools import cache

import numpy as np
import pandas as pd

import dnn


def loans(count, seed):
    rng = np.random.default_rng(seed)
    words = np.array(["late", "paid", "called", "moved", "house", "twice", "never", "again"])
    table = {
        "rate": (5 + rng.gamma(3, 2.7, count)).round(1),
        "income": rng.lognormal(11, 0.5, count).round(-2),
        "gains": np.where(rng.random(count) < 0.9, 0, rng.uniform(1000, 9000, count).round()),
        "years": np.where(rng.random(count) < 0.2, np.nan, rng.integers(0, 11, count)),
        "owner": rng.random(count) < 0.4,
        "purpose": rng.choice(["car", "home", "debt"], count, p=[0.5, 0.3, 0.2]),
        "town": [f"town{code}" for code in rng.zipf(1.3, count) % 5000],
        "opened": np.datetime64("2020-01-01") + rng.integers(0, 900, count),
        "note": [" ".join(rng.choice(words, rng.integers(4, 9))) for _ in range(count)],
    }
    table["outcome"] = np.where(rng.logistic(size=count) < 0.4 * table["rate"] - 6.5, "bad", "good")
    return pd.DataFrame(table)


@cache
def lender(**settings):
    return dnn.fit(loans(2000, 0), target="outcome", **{"hidden": [16], "members": 2, "epochs": 10, **settings})


def novice():
    return lender(epochs=1, learning_rate=1e-5)
