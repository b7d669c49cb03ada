"""How 90% intervals do on the test rows of the regression tables: python -m benchmarks.intervals"""

import numpy as np

import dnn
from benchmarks.measuring import Quiet
from benchmarks.tables import TARGETS, files

RANDOMLY_SPLIT = ("concrete", "diamonds", "deliveries", "checks", "ratings")
LEVEL = 0.9


def measure(table):
    """The constant width is the least that would cover as many of the same test rows."""
    train, test = files(table)
    model = dnn.fit(train, target=TARGETS[table], reporter=Quiet())
    truth, answer = model.evaluate(test).truth[:, 0], model.predict(test, interval=LEVEL)
    covered = (answer.lower <= truth) & (truth <= answer.upper)
    fifths = np.array_split(np.argsort(answer.values), 5)
    half = np.quantile(errors := np.abs(answer.values - truth), covered.mean())
    lowest = np.maximum(answer.values - half, model.target.floors)
    return {
        "covered": covered.mean(),
        "sampling error": (LEVEL * (1 - LEVEL) / len(truth)) ** 0.5,
        "worst fifth": min(covered[rows].mean() for rows in fifths),
        "mean width": (answer.upper - answer.lower).mean(),
        "constant width": (answer.values + half - lowest).mean(),
        "its worst fifth": min((errors[rows] <= half).mean() for rows in fifths),
    }


if __name__ == "__main__":
    for table in RANDOMLY_SPLIT:
        print(f"{table:<12}" + ", ".join(f"{name} {value:.4g}" for name, value in measure(table).items()), flush=True)
