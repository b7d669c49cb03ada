"""The task that some targets call for. Whole numbers may be classes, ratings or counts."""

import math
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from dnn._system.arrays import Array
from dnn.data.outliers import scale_outliers
from dnn.data.table import BOOLEAN, TEXT, Table
from dnn.encoding.guessing import FEW_VALUES, words_of
from dnn.errors import InvalidInput, counted, listed, quoted
from dnn.options import option
from dnn.schema import CLASSIFICATION, MULTILABEL, REGRESSION, Schema

COUNT_NAME = re.compile(
    r"(n|num|nr|no\.? of|number of) .+|(number|total) .+s|(.* )?(counts?|cnt|qty|quantity|anzahl)( .*)?"
)
PLURAL_NAME = re.compile(r"(.* )?(\w+[^isu]s|children|people)( .*)?")  # such as visits: a hint, and no proof
CLASS_NAME = re.compile(
    r"(.* )?(class|label|digit|category|type|kind|code|id|group|cluster|segment|status|stage|level|grade|rating"
    r"|stars?|score|quality|rank|severity|priority|tier|species|categories|classes)s?"
)
FEWEST_ROWS = 30  # to judge the shape of a distribution
LARGEST_COUNT = 1000
# A count has no ceiling, so few rows have its largest value: this share, or up to this many in a small table.
RARE_SHARE, RARE_ROWS = 0.015, 3
LARGEST_RATING, LOW_MEAN = 10, 0.38  # of the largest value. Ratings lie around the middle of their scale, or above.
CLOSE_FIT = 0.04  # the Kullback-Leibler divergence from a count distribution, in nats, beyond sampling error


class TaskChoice(NamedTuple):
    task: str
    reason: str = ""  # where the other task would be possible too; it mentions the option for that


def implied_task(settings: Mapping[str, Any]) -> str | None:
    """Some settings are for a regression alone."""
    is_implied = any(settings.get(name) for name in ("horizon", "series", "loss", "quantile"))
    return REGRESSION if is_implied else None


def infer_task(targets: Table, replaced: Schema | None = None, are_images: bool = False) -> TaskChoice:
    """Where the targets could be either classes or numbers, a name keeps the task of the model that is `replaced`."""
    if len(targets) > 1:
        if words := [name for name, column in targets.items() if column.type is TEXT]:
            raise InvalidInput(
                f"several targets must all be numbers or all be 0/1, and {listed(words)} is text: "
                "train one model for each"
            )
        are_flags = all(np.isin(column.values[~column.is_missing()], (0, 1)).all() for column in targets.values())
        is_kept = replaced and replaced.task == REGRESSION
        return TaskChoice(MULTILABEL if are_flags and not is_kept else REGRESSION)
    ((name, column),) = targets.items()
    if column.type in (TEXT, BOOLEAN):
        return TaskChoice(CLASSIFICATION)
    values = column.values[~column.is_missing()].astype(np.float64)
    if not np.array_equal(values, np.floor(values)):
        return TaskChoice(REGRESSION)
    values = values[~scale_outliers(values)]
    distinct = len(np.unique(values))
    if distinct > FEW_VALUES:
        choice = TaskChoice(REGRESSION)
    elif distinct <= 2 or are_images:
        choice = TaskChoice(CLASSIFICATION)
    elif is_count(name, values):
        choice = _with_reason(REGRESSION, f"{quoted(name)} looks like a count, so it is a regression")
    else:
        has = f"{quoted(name)} has {counted(distinct, 'whole value')}"
        choice = _with_reason(CLASSIFICATION, f"{has}, which are taken as classes")
    if replaced and choice.task != replaced.task and _can_keep(replaced, distinct):
        return _with_reason(replaced.task, f"the task is {replaced.task}, as in {replaced.title}")
    return choice


def _with_reason(task: str, why: str) -> TaskChoice:
    other, does = (CLASSIFICATION, "classes") if task == REGRESSION else (REGRESSION, "a number")
    return TaskChoice(task, f"{why}; for {does}, give {option('settings.task', other)}")


def _can_keep(replaced: Schema, distinct: int) -> bool:
    if replaced.task == CLASSIFICATION:
        return distinct <= 2 * max(FEW_VALUES, len(replaced.classes))
    return replaced.task == REGRESSION


def is_count(name: str, values: Array) -> bool:
    words = words_of(name)
    if values.min() < 0 or (values % 1).any() or CLASS_NAME.fullmatch(words):
        return False
    if COUNT_NAME.fullmatch(words):
        return True
    if len(values) < FEWEST_ROWS or values.max() > LARGEST_COUNT:
        return False
    rows = np.bincount(values.astype(np.intp))
    if PLURAL_NAME.fullmatch(words):
        return _fits_count_distribution(rows) or (not rows[0] and _fits_count_distribution(rows[1:]))
    is_rating = values.max() <= LARGEST_RATING and values.mean() > LOW_MEAN * values.max()
    if is_rating or rows[-1] > _rare_rows(len(values)):
        return False
    starts_at_one = not rows[0] and values.max() > LARGEST_RATING  # as nights in a hospital do
    return _fits_count_distribution(rows) or (starts_at_one and _fits_count_distribution(rows[1:]))


def _rare_rows(total: int) -> float:
    return max(RARE_SHARE * total, min(RARE_ROWS, total / FEWEST_ROWS))


def _fits_count_distribution(rows: Array) -> bool:
    """Whether a histogram is that of a negative binomial distribution, perhaps with extra zeros.

    Ratings vary less than such a count does, class codes rise and fall at will, and both stop at a common value.
    """
    total, seen = rows.sum(), rows > 0
    shares = rows / total
    fits = (_zero_inflated(shares, extra_zeros) for extra_zeros in np.linspace(0, 0.95 * shares[0], 8))
    fit = max(fits, key=lambda each: shares[seen] @ np.log(each[seen]))
    divergence = shares[seen] @ np.log(shares[seen] / fit[seen])
    from_uniform = shares[seen] @ np.log(shares[seen] * (np.ptp(np.flatnonzero(seen)) + 1))
    is_close = divergence < CLOSE_FIT + len(rows) / total
    is_unbounded = (1 - fit.sum()) * total < 2 * _rare_rows(total)
    beats_uniform = (from_uniform - divergence) * total > 3  # in log likelihood: by more than its three parameters
    return bool(is_close and is_unbounded and beats_uniform)


def _zero_inflated(shares: Array, extra_zeros: float) -> Array:
    """The probabilities of 0, 1, 2... by the method of moments. A variance below the mean gives Poisson's."""
    counts = np.arange(len(shares))
    mean = shares @ counts / (1 - extra_zeros)
    variance = max(shares @ counts**2 / (1 - extra_zeros) - mean**2, 1.0001 * mean)
    size, success = mean**2 / (variance - mean), mean / variance
    ratios = (counts[:-1] + size) / counts[1:] * (1 - success)  # of each probability to the one before
    probabilities = (1 - extra_zeros) * np.exp(size * math.log(success) + np.r_[0, np.log(ratios).cumsum()])
    probabilities[0] += extra_zeros
    return np.asarray(np.maximum(probabilities, 1e-300))
