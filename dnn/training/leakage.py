"""Target leakage: a column that gives the target away, as one that is filled in after the outcome does."""

import numpy as np

from dnn._system.arrays import Array
from dnn.data.dataset import Dataset
from dnn.data.reporting import Reporter
from dnn.data.table import BOOLEAN, DATE, NUMBER, TEXT, Column
from dnn.errors import listed
from dnn.options import option
from dnn.schema import REGRESSION

FEWEST_ROWS, MOST_ROWS, MOST_COLUMNS = 50, 5000, 1000
FEWEST_ERRORS = 5  # of a constant guess, for a class to be worth predicting
# A column is suspect if it alone leaves this share of a constant guess's wrong labels, or of its squared error.
CLASS_ERRORS, SQUARED_ERROR = 0.05, 0.005


def report_leaks(data: Dataset, task: str, reporter: Reporter) -> None:
    """Predicts each row's target from the row that is nearest in one column: leave-one-out 1-NN."""
    if isinstance(data.inputs, np.ndarray) or not 1 < len(data.inputs) <= MOST_COLUMNS:
        return
    data = data.sampled(2 * MOST_ROWS)
    assert not isinstance(data.inputs, np.ndarray)
    sample = np.random.default_rng(0).permutation(len(data))[:MOST_ROWS]
    for target, column in data.targets.items():
        rows = sample[~column.is_missing()[sample]]
        if len(rows) < FEWEST_ROWS or (task == REGRESSION and column.type not in (NUMBER, BOOLEAN)):
            continue
        ordered = np.sort(column.values[rows])
        y = ordered.searchsorted(column.values[rows]).astype(np.float64)  # ranks, so that a long tail does not decide
        if leaks := [name for name, own in data.inputs.items() if _gives_away(own.take(rows), y, task)]:
            reporter.report(
                f"{listed(leaks)} alone predicts {listed([target])} almost perfectly, so it is likely a leak: if it is "
                f"not known at the time of prediction, give {option('reading.ignore', leaks[:1])}"
            )


def _gives_away(column: Column, y: Array, task: str) -> bool:
    values = column.is_missing() if column.type is DATE and task == REGRESSION else column.values  # a trend is no leak
    order = np.argsort(values, kind="stable")  # missing values lie together
    values, y = np.nan_to_num(values[order].astype(np.float64), nan=np.inf), y[order]
    has_twin_above = np.r_[False, values[1:] == values[:-1]]
    has_twin_below = np.r_[has_twin_above[1:], False]
    neighbours = np.where(has_twin_above | ~has_twin_below, np.r_[y[1], y[:-1]], np.r_[y[1:], y[-2]])
    is_unseen = ~(has_twin_above | has_twin_below) & (column.type is TEXT)  # a category has no neighbours
    # A nearest neighbour has twice the error of the best rule.
    if task == REGRESSION:
        errors = np.where(is_unseen, 2 * y.var(), np.square(neighbours - y))
        return bool(errors.mean() / 2 < SQUARED_ERROR * y.var())
    constant_errors = len(y) - np.unique(y, return_counts=True)[1].max()
    return bool(
        constant_errors >= FEWEST_ERRORS and (is_unseen | (neighbours != y)).sum() / 2 <= CLASS_ERRORS * constant_errors
    )
