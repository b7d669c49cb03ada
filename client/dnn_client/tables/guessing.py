"""Guesses about one column: its kind, and whether it is worth learning from."""

import re

import numpy as np

from dnn.errors import quoted
from dnn.schema.targets import MOST_WHOLE_CLASSES
from dnn.table import BOOLEAN, CATEGORY, DATE, NUMBER, Column, fold
from dnn_client.tables.dates import is_date
from dnn_client.tables.numbers import is_number
from dnn_client.tables.sheet import SHEET_GAPS

TRUTH_PAIRS = ({"true", "false"}, {"yes", "no"}, {"y", "n"}, {"t", "f"})
ZERO_PADDED = re.compile(r"0[0-9]+")
INDEX_NAME = re.compile(r"unnamed: 0(\.\d)?|index|row ?names?|level 0|#|__index_level_\d__")
ID_NAME = re.compile(r"(.* )?((customer|user|client|order|account|product|row)?id|uuid|guid|key)|id .*")
COUNTER_NAME = re.compile(r"(.* )?(number|no\.?|nr\.?|num|row|phone|\w*nummer)")
TIME_NAME = re.compile(r"(.* )?(year|month|week|day|hour|time|timestamp|age|t|x)s?( .*)?")
TEXT_NAME = re.compile(r"(.* )?(comment|note|remark|description)s?")
FEW_ROWS = 20  # in fewer, values that all differ say nothing
MOST_LEVELS_TRIED = 2000


def level_counts(column: Column) -> dict[str, int]:
    """Of a category's cells that are not gaps."""
    counts = np.bincount(column.values + 1, minlength=len(column.levels) + 1)[1:].tolist()
    pairs = zip(column.levels, counts, strict=True)
    return {level: count for level, count in pairs if count and level.lower() not in SHEET_GAPS}


def guess_kind(name: str, column: Column) -> tuple[str, str]:
    """The kind, and any remark. Text with a few stray words is still numbers, and reading it will report them."""
    if column.kind != CATEGORY:
        is_code = column.kind == NUMBER and ID_NAME.fullmatch(_words(name)) and _are_whole(column)
        return CATEGORY if is_code else column.kind, ""
    counts = level_counts(column)
    if not counts:
        return NUMBER, ""
    if any({level.lower() for level in counts} <= pair for pair in TRUTH_PAIRS):
        return BOOLEAN, ""
    tried = dict(list(counts.items())[:: -(-len(counts) // MOST_LEVELS_TRIED)])
    rows = sum(tried.values())
    for kind, fits in ((NUMBER, is_number), (DATE, is_date)):
        words = {level: count for level, count in tried.items() if not fits(level)}
        values, stray = len(tried) - len(words), sum(words.values())
        few_values = values <= MOST_WHOLE_CLASSES
        if not values or (stray >= rows / 2 and (few_values or len(words) > 3)):
            continue
        # As in "1, 2, 3+" or ticket numbers with letters: too many words to be slips.
        if stray >= 5 and stray >= rows * (0.02 if few_values else 0.1) and (few_values or len(words) > values / 10):
            return CATEGORY, f"it mixes {kind}s with words such as {quoted(next(iter(words)), 20)}"
        digits = kind == NUMBER and all(level.isdecimal() or (few_values and level in words) for level in tried)
        if digits and (any(map(ZERO_PADDED.fullmatch, tried)) or ID_NAME.fullmatch(_words(name))):
            return CATEGORY, "its digits look like codes"
        return kind, ""
    return CATEGORY, ""


def reason_to_leave_out(name: str, column: Column) -> str | None:
    """`column` has its guessed kind."""
    present, words = column.values[~column.gaps()], _words(name)
    if not len(present):
        return "it is empty"
    if column.kind == CATEGORY:
        return _reason_for_text(words, column, len(present))
    if column.kind != NUMBER or not _are_whole(column):
        return None
    rows, steps = len(present), np.diff(np.unique(present).astype(np.float64))
    distinct = len(steps) + 1
    if distinct == rows and (INDEX_NAME.fullmatch(words) or INDEX_NAME.fullmatch(name)):
        return "an exported index"
    if rows >= FEW_ROWS and not TIME_NAME.fullmatch(words):
        # Measurements this dense would repeat: about rows^2 / (2 range) pairs of them.
        too_distinct = distinct == rows and rows**2 >= 20 * steps.sum()
        too_distinct = too_distinct and not steps.min() == steps.max() > 1  # 0, 5, 10... is an experiment's grid
        if too_distinct or (COUNTER_NAME.fullmatch(words) and distinct >= max(FEW_ROWS, 0.4 * rows)):
            return "a row id"
    return None


def _reason_for_text(words: str, column: Column, rows: int) -> str | None:
    levels = list(level_counts(column))
    distinct = len(set(map(fold, levels)))
    if not levels:
        return "it is empty"
    if distinct == 1 and len(np.unique(column.values)) == 1 and rows >= FEW_ROWS:
        return "it has one value"
    some = levels[:MOST_LEVELS_TRIED]
    length = sum(len(level.split()) for level in some) / len(some)
    varied = rows >= FEW_ROWS and distinct > 0.5 * rows
    if length >= 3 and (TEXT_NAME.fullmatch(words) or varied or (length >= 6 and distinct > 50)):
        return "free text"
    if INDEX_NAME.fullmatch(words) and distinct == rows:
        return "an exported index"
    if ID_NAME.fullmatch(words) and (distinct == rows or distinct >= max(FEW_ROWS, 0.4 * rows)):
        return "a row id"
    return "a row id or name: nearly every value differs" if rows >= FEW_ROWS and distinct > 0.9 * rows else None


def _are_whole(column: Column) -> bool:
    return not np.nan_to_num(column.values % 1).any()


def _words(name: str) -> str:
    """ "customerID" and "customer_id" are both "customer id"."""
    return fold(re.sub(r"(?<=[a-z])(?=[A-Z])|[_-]", " ", name))
