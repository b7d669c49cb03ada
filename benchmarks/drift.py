"""What drift raises on the test files, and what it finds in 500 spoilt rows: python -m benchmarks.drift"""

import numpy as np
import pandas as pd

import dnn
from benchmarks.measuring import Quiet
from benchmarks.tables import TARGETS, files

RANDOMLY_SPLIT = [table for table in TARGETS if table != "chicago"]
ROWS, DRAWS = 500, 20


def spoilt(rows, kinds):
    """Each column empty, each number in two other units, and each column swapped with the next of its kind."""
    for name, kind in kinds.items():
        yield f"{name} empty", {name: np.nan}
        if kind == "number":
            yield f"{name} / 100", {name: rows[name] / 100}
            yield f"{name} x 2.2", {name: rows[name] * 2.2}
        later = list(kinds)[list(kinds).index(name) + 1 :]
        if other := next((each for each in later if kinds[each] == kind), None):
            yield f"{name} for {other}", {name: rows[other], other: rows[name]}


def measure(table):
    train, test = files(table)
    model, rows = dnn.fit(train, target=TARGETS[table], reporter=Quiet()), pd.read_csv(test)
    draws = [rows.sample(min(len(rows), ROWS), random_state=seed) for seed in range(DRAWS)]
    alarms = [change for x in (test, *draws) for change in model.drift(x, reporter=Quiet()).changes]
    cases = dict(spoilt(draws[0], model.schema.columns))
    reports = {case: model.drift(draws[0].assign(**changed), reporter=Quiet()) for case, changed in cases.items()}
    missed = [case for case, report in reports.items() if not cases[case].keys() & set(report.drifted)]
    far = sum(model.predict(test, reporter=Quiet()).noticed.outside.values())
    counts = {"rows": len(rows), "far cells": far, "spoilt": len(cases), "found": len(cases) - len(missed)}
    return counts | {"false alarms": alarms, "missed": missed}


if __name__ == "__main__":
    for table in RANDOMLY_SPLIT:
        print(f"{table:<12}" + ", ".join(f"{name} {value}" for name, value in measure(table).items()), flush=True)
