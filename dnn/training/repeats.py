"""Rows with the same inputs: copies of one example, or a case that comes again by nature.

A copy in the validation rows would be scored by heart. But where there are only so many cases, as with two small
categories, new rows repeat the old ones too, and a case that is held out whole is never learned.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from dnn._system.arrays import Array, blocks
from dnn.data.table import Inputs, Table, row_count

FEW_CASES = 32  # so few that each is needed
BY_CHANCE = 0.02  # of a row's repeats: if independent columns would give this many, they are natural
COLUMNS_TO_JUDGE = 100
NEARLY_ALL = 0.8


class Repeats(NamedTuple):
    originals: Array  # for each row, the first of its copies
    cases: Array  # a number for each case that repeats by nature, and -1 for other rows


def find_repeats(inputs: Inputs, targets: Table) -> Repeats | None:
    rows = row_count(inputs)
    _, firsts, groups, counts = np.unique(_hashes(inputs), return_index=True, return_inverse=True, return_counts=True)
    if len(counts) == rows:
        return None
    answers = _hashes(targets)
    disagree = np.bincount(groups, answers != answers[firsts][groups]) > 0
    is_usual = _expected_counts(inputs, firsts, counts) >= BY_CHANCE * counts
    is_natural = (counts > 1) & (disagree | is_usual | (len(counts) <= FEW_CASES))
    if counts[is_natural].sum() >= NEARLY_ALL * rows:  # then a lone row is a case, too
        is_natural |= counts == 1
    natural, first = is_natural[groups], firsts[groups]
    return Repeats(np.where(natural, np.arange(rows), first), np.where(natural, first, -1))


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


def _expected_counts(inputs: Inputs, firsts: Array, counts: Array) -> Array:
    """How often each distinct row would come, if its columns were independent."""
    rows = row_count(inputs)
    expected = np.full(len(firsts), float(rows))
    for values in _some_columns(inputs):
        distinct, codes, frequencies = np.unique(values, return_inverse=True, return_counts=True)
        is_measured = len(distinct) > FEW_CASES and np.nan_to_num(distinct % 1).any()
        # A measurement that only this row's repeats have is no sign that it is a usual one.
        expected *= (frequencies[codes[firsts]] - counts * is_measured) / rows
    return expected


def _some_columns(inputs: Inputs) -> Iterator[Array]:
    columns = list(inputs.T) if isinstance(inputs, np.ndarray) else [column.values for column in inputs.values()]
    yield from columns[:: -(-len(columns) // COLUMNS_TO_JUDGE)]
