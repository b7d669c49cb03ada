"""Accuracy on the MNIST test rows, and the swarm against gradient descent: python -m benchmarks.digits"""

import time

import numpy as np
from sklearn.datasets import load_iris

import dnn
from benchmarks.measuring import mnist
from tests.support import XOR


def fit_and_score(train, test, **settings):
    began = time.perf_counter()
    model = dnn.fit(*train, threads=1, **settings)
    return (model.predict(test[0]).labels == test[1]).mean(), time.perf_counter() - began


def report(title, results):
    accuracy, seconds = np.array(results).T
    print(
        f"{title:<44}{accuracy.mean():8.2%} ({accuracy.min():.2%} to {accuracy.max():.2%}) {seconds.mean():7.2f} s",
        flush=True,
    )


if __name__ == "__main__":
    (x, y), test, (flowers, species) = mnist("train"), mnist("test"), load_iris(return_X_y=True)
    samples = [np.random.default_rng(seed).choice(len(x), 1000, replace=False) for seed in range(5)]
    for settings in ({"preset": "classic", "epochs": 50}, {"preset": "digits", "hidden": 100}):
        report(
            f"1,000 rows, {settings['preset']}",
            [fit_and_score((x[rows], y[rows]), test, image="28x28", **settings) for rows in samples],
        )
    for title, settings in {
        "classic, one epoch": {"preset": "classic", "epochs": 1},
        "digits": {"preset": "digits"},
    }.items():
        report(f"60,000 rows, {title}", [fit_and_score((x, y), test, image="28x28", **settings)])
    small = x.reshape(-1, 7, 4, 7, 4).mean(axis=(2, 4)).reshape(-1, 49)
    tasks = {
        "XOR, 2-8-2": (XOR, XOR),
        "iris, 4-8-3": ((flowers[::2], species[::2]), (flowers[1::2], species[1::2])),
        "7x7 digits, 49-8-10": ((small[:1000], y[:1000]), (small[1000:6000], y[1000:6000])),
    }
    same = {"hidden": 8, "activation": "tanh", "epochs": 300, "validation": 0}
    for title, task in tasks.items():
        for optimizer, rate in (("pso", None), ("adam", 0.03)):
            report(
                f"{title}, {optimizer}",
                [
                    fit_and_score(*task, optimizer=optimizer, learning_rate=rate, seed=seed, **same)
                    for seed in range(10)
                ],
            )
