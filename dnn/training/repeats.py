"""Rows with the same inputs: copies of one example, or a case that comes again by nature.

A copy in the validation rows would be leakage. But where there are only so many cases, as with two small
categories, new rows repeat the old ones too, and a case that is held out whole is never learned.
"""

from typing import NamedTuple

import numpy as np

from dnn._system.arrays import Array, blocks, factorize
from dnn.data.table import TEXT, Inputs, Table, row_count, take_table

FEW_CASES = 32  # so few that each is needed
MANY_REPEATS = 20  # more than anyone copies a whole table
# Of a row's repeats, the share that independent columns would give:
BY_CHANCE = 0.02  # enough where the rest of its class has not been copied
SURELY_BY_CHANCE = 0.5
COLUMNS_TO_JUDGE = 100
NEARLY_ALL = 0.8
FEW_ROWS = 10


class Repeats(NamedTuple):
    originals: Array  # for each row, the first of its copies
    cases: Array  # a number for each case that repeats by nature, and -1 for other rows


def find_repeats(inputs: Inputs, targets: Table, strata: Array) -> Repeats | None:
    """`strata` has each row's class, or one value for regression."""
    rows = row_count(inputs)
    groups, firsts, counts = factorize(_hashes(inputs))
    if len(counts) == rows:
        return None
    classes, _, class_rows = factorize(strata)
    is_repeat = (counts > 1)[groups]
    lone_rows = class_rows - np.bincount(classes[is_repeat], minlength=len(class_rows))
    is_multiplied = lone_rows <= (1 - NEARLY_ALL) * class_rows  # by class
    all_repeat = lone_rows.sum() <= (1 - NEARLY_ALL) * rows and (is_multiplied | (lone_rows < FEW_ROWS)).all()
    judged = np.arange(len(counts)) if all_repeat else np.flatnonzero(counts > 1)  # the groups
    chance = _expected_counts(inputs, firsts[judged], counts[judged], len(counts)) / counts[judged]
    is_natural = np.zeros(len(counts), bool)
    if all_repeat and _are_cases(inputs, firsts, counts, chance):
        is_natural[:] = True
    else:
        disagree, was_multiplied = np.zeros((2, len(counts)), bool)
        for block in blocks(rows, len(targets)):
            own = block.start + np.flatnonzero(is_repeat[block])
            answers, first_answers = (_hashes(take_table(targets, each)) for each in (own, firsts[groups[own]]))
            disagree[groups[own[answers != first_answers]]] = True
            was_multiplied[groups[own[is_multiplied[classes[own]]]]] = True
        is_usual = disagree[judged] | (chance >= BY_CHANCE) | (counts[judged] >= MANY_REPEATS)
        is_surely_usual = (chance >= SURELY_BY_CHANCE) & (not all_repeat)
        is_natural[judged] = (counts[judged] > 1) & np.where(was_multiplied[judged], is_surely_usual, is_usual)
    natural, first = is_natural[groups], firsts[groups]
    return Repeats(np.where(natural, np.arange(rows, dtype=first.dtype), first), np.where(natural, first, -1))


def _are_cases(inputs: Inputs, firsts: Array, counts: Array, chance: Array) -> bool:
    """Where nearly every row repeats: whether these are all the cases that there are, or a table that was copied."""
    if counts.mean() >= MANY_REPEATS:
        return True
    has_names = not isinstance(inputs, np.ndarray) and any(column.type is TEXT for column in inputs.values())
    if not has_names and sum(_is_measured(values, len(firsts)) for values in _some_columns(inputs)) > 1:
        return False
    are_even = np.bincount(counts).max() > len(counts) / 2  # as copying leaves them, and drawing at random does not
    return bool(not are_even or len(counts) <= FEW_CASES or np.median(chance) >= SURELY_BY_CHANCE)


def _is_measured(values: Array, cases: int) -> bool:
    """Whether most cases have a value of their own, and these are not the even steps of a plan or a count."""
    distinct = np.unique(values[~np.isnan(values)]).astype(np.float64)
    if len(distinct) <= max(FEW_ROWS, min(cases / 2, FEW_CASES)):
        return False
    steps = np.diff(distinct)
    return bool(np.quantile(steps, NEARLY_ALL) > 1.01 * steps.min())


def _hashes(data: Inputs) -> Array:
    """Equal for equal rows. They differ between processes, so only their equality may count."""
    hashes = np.empty(row_count(data), np.int64)
    for rows in blocks(len(hashes), data.shape[1] if isinstance(data, np.ndarray) else len(data)):
        if isinstance(data, np.ndarray):
            block = data[rows]
        else:
            block = np.nan_to_num(np.column_stack([column.values[rows] for column in data.values()]), nan=np.inf)
        hashes[rows] = [hash(row.tobytes()) for row in block]
    return hashes


def _expected_counts(inputs: Inputs, firsts: Array, counts: Array, cases: int) -> Array:
    """How often each of these distinct rows would come, if its columns were independent."""
    rows = row_count(inputs)
    expected = np.full(len(firsts), float(rows))
    for values in _some_columns(inputs):
        ordered = np.sort(values)
        frequencies = ordered.searchsorted(values[firsts], "right") - ordered.searchsorted(values[firsts])
        del ordered
        # A measurement that only this row's repeats have is no sign that it is a usual one.
        expected *= (frequencies - counts * _is_measured(values, cases)) / rows
    return expected


def _some_columns(inputs: Inputs) -> list[Array]:
    columns = list(inputs.T) if isinstance(inputs, np.ndarray) else [column.values for column in inputs.values()]
    return columns[:: -(-len(columns) // COLUMNS_TO_JUDGE)]
