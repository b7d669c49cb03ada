"""Mending training targets: one class in several spellings, and values that cannot be meant."""

import re
from collections import defaultdict

import numpy as np

from dnn._system.arrays import Array
from dnn.data.reporting import Reporter
from dnn.data.table import TEXT, Column, Table
from dnn.data.words import GAP_WORDS, TRUTH_WORDS, fold
from dnn.errors import counted, listed, quoted
from dnn.options import option

WHOLE = re.compile(r"\+?(-?(?:0|[1-9][0-9]*))(?:[.,]0{1,2})?")
NINES = re.compile(r"-?9{3,}(\.9+)?")
# A value is wild if it is this many times as far from the median as the farthest of the rest.
WILD_GAP, WILD_GAP_FOR_NINES = 12, 3
MOST_WILD_VALUES, MOST_WILD_SHARE, MOST_SHARE_OF_NINES = 5, 0.01, 0.3
FEWEST_TAME_VALUES = 10


def merge_spellings(name: str, column: Column, reporter: Reporter) -> Column:
    """1 and 1.0 are one class, and so are Yes and yes. 007 and 7 are two, and so are AA and Aa."""
    if column.type is not TEXT:
        return column
    counts, labels = np.bincount(column.values + 1), column.used_levels()
    are_truths = all(label.lower() in TRUTH_WORDS for label in labels.values())
    alike = defaultdict(list)
    for code in sorted(labels, key=lambda code: -counts[code + 1]):
        alike[_meaning(labels[code], are_truths)].append(labels[code])
    merged: dict[str, str] = {}
    for meaning, spellings in alike.items():
        if len(spellings) > 1:
            merged |= dict.fromkeys(spellings, kept := meaning if WHOLE.fullmatch(meaning) else spellings[0])
            reporter.report(
                f"{listed(spellings)} in {quoted(name)} are taken as one class, {quoted(kept)}: "
                f"{option('reading.kinds', {name: 'category'})} keeps them apart"
            )
    return column.relabel(merged.get(level, level) for level in column.levels)


def report_gap_labels(targets: Table, reporter: Reporter) -> None:
    for name, column in targets.items():
        for code, label in column.used_levels().items() if column.type is TEXT else ():
            if label.lower() in GAP_WORDS:
                rows = counted(int((column.values == code).sum()), "row")
                reporter.report(
                    f"{quoted(label)} in {quoted(name)} ({rows}) is taken as a class: "
                    f"give {option('reading.missing', [label])} to leave those rows out"
                )


def wild_rows(values: Array) -> Array:
    """A few values that a wide gap parts from all the rest, such as 999999. A heavy tail has no such gap."""
    distances = np.abs(values - np.median(values.astype(np.float64)))
    farthest, firsts, counts = (part[::-1] for part in np.unique(distances, return_index=True, return_counts=True))
    limit = np.inf
    for wild in range(1, min(MOST_WILD_VALUES, len(farthest) - FEWEST_TAME_VALUES) + 1):
        are_nines = all(NINES.fullmatch(f"{value:.15g}") for value in values[firsts[:wild]].tolist())
        most_rows = max(2, (MOST_SHARE_OF_NINES if are_nines else MOST_WILD_SHARE) * len(values))
        gap = WILD_GAP_FOR_NINES if are_nines else WILD_GAP
        if counts[:wild].sum() <= most_rows and farthest[wild - 1] > gap * farthest[wild]:
            limit = farthest[wild]
    return np.asarray(distances > limit)


def _meaning(label: str, is_truth: bool) -> str:
    if whole := WHOLE.fullmatch(label):
        return whole[1]
    is_plain_case = label in (label.lower(), label.upper(), label.title(), label.capitalize())
    is_a_word = len(set(filter(str.isalpha, label.casefold()))) > 1
    return fold(label) if is_truth or (is_plain_case and is_a_word) else label
