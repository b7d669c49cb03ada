"""What the column types share in guessing from a column's name and cells."""

import re
from collections.abc import Callable

from dnn.data.sheet import CATEGORY
from dnn.data.table import Column
from dnn.data.words import SHEET_MISSING_WORDS, fold
from dnn.encoding.codec import Guess
from dnn.errors import quoted

INDEX_NAME = re.compile(r"unnamed: 0(\.\d)?|index|row ?names?|level 0|#|__index_level_\d__")
ID_NAME = re.compile(
    r"(.* )?(((customer|user|client|order|account|product|item|row)?id|uuid|guid)( str(ing)?)?|key)|id .*"
)
FEW_VALUES = 20  # whole numbers with more values than this are measurements, and not classes or codes
FEW_ROWS = 20  # in fewer, values that all differ say nothing
OFTEN = 5  # rows of one value
MOST_LEVELS_TRIED = 2000


def level_counts(column: Column) -> dict[str, int]:
    """Of the texts that are not missing."""
    counts = column.counts()[1:].tolist()
    pairs = zip(column.levels, counts, strict=True)
    return {level: count for level, count in pairs if count and level.lower() not in SHEET_MISSING_WORDS}


def sampled_counts(column: Column) -> dict[str, int]:
    counts = list(level_counts(column).items())
    return dict(counts[:: max(1, -(-len(counts) // MOST_LEVELS_TRIED))])


def guess_from_text(counts: dict[str, int], type_name: str, fits: Callable[[str], bool]) -> Guess | None:
    """Text with a few stray words is still of the type, and reading it will report them."""
    words = {level: count for level, count in counts.items() if not fits(level)}
    rows, values, stray = sum(counts.values()), len(counts) - len(words), sum(words.values())
    few_values = values <= FEW_VALUES
    if not values or (stray >= rows / 2 and (few_values or len(words) > 3)):
        return None
    # As in "1, 2, 3+" or ticket numbers with letters: too many words to be slips.
    if stray >= 5 and stray >= rows * (0.02 if few_values else 0.1) and (few_values or len(words) > values / 10):
        return Guess(CATEGORY, f"it mixes {type_name}s with words such as {quoted(next(iter(words)), 20)}")
    return Guess(type_name)


def words_of(name: str) -> str:
    """ "customerID" and "customer_id" are both "customer id"."""
    return fold(re.sub(r"(?<=[a-z])(?=[A-Z])|[_-]|(?<=[a-z])\.(?=[A-Za-z])", " ", name))
