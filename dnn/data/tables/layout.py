"""Where the table is among a file's first rows: its titles, its header and its width."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from dnn.data.dates import is_date
from dnn.data.numbers import is_number
from dnn.data.reading import Reading
from dnn.data.reporting import Reporter
from dnn.data.sheet import Expected, header_names, positions
from dnn.data.words import SHEET_MISSING_WORDS, UNKNOWN_WORDS, fold
from dnn.errors import InvalidInput, counted, listed
from dnn.options import option

Row = Sequence[str]
MOST_TITLES = MOST_NOTES = 30
ROWS_TO_COMPARE = 40
MOST_HEADER_ROWS = 3
FEWEST_CATEGORY_ROWS = 10  # to show which values a column has
RULE = re.compile(r"[-=:\u2013\u2014]{3,}")  # under a header
QUESTION_MARKS = ("?", "\N{FULLWIDTH QUESTION MARK}", "\N{ARABIC QUESTION MARK}")
SURVEY_WORDS = {"response", "open-ended response"}
TYPE_WORDS = {"text", "string", "str", "class", "category", "categorical", "nominal", "discrete", "bool", "boolean"}
NAME_COLUMN = re.compile(r"(?i:name|(\b|_)id)$|[a-z]I[dD]$")
RESAMPLED_ROW = re.compile(r"[0-9]+(\.[0-9]+)?")  # R calls the repeats of row 7 "7.1", "7.2"...


@dataclass(frozen=True)
class Layout:
    first: int  # the index of the first row of data
    names: list[str]
    named: bool


def find_layout(
    rows: Sequence[Row], source: str, reading: Reading, expected: Expected, reporter: Reporter, like_r: bool = False
) -> Layout:
    """`rows` are stripped, and none is blank. `like_r` says that they were quoted or spaced as R writes them."""
    if not rows:
        raise InvalidInput(f"{source} is empty")
    width = usual_width(rows)
    if rows[0][0] == "#" and len(rows[0]) == width + 1:  # as NumPy writes a header
        rows = [rows[0][1:], *rows[1:]]
    last = max([width, *expected.widths])  # a number up to this is a position, and not a name
    known = {fold(name) for name in expected.names if not (name.isdecimal() and int(name) <= last)}
    start = 0 if reading.skip_lines is not None else _count_titles(rows, width, known)
    if start:
        titles = [" ".join(filter(None, row)) for row in rows[:start]]
        reporter.report(
            f"{source}: skipped {counted(start, 'title line')} ({listed(titles, 2)}); "
            f"{option('reading.skip_lines')} overrides that"
        )
    top, body = list(rows[start]), rows[start + 1 :]
    named = reading.header if reading.header is not None else bool(reading.header_rows) or _is_header(top, body, known)
    by_position = expected.names and not known and not expected.widths
    if named and reading.header is None and by_position and not any(is_value(cell) for row in body[:5] for cell in row):
        named = None  # words above words, in a file whose user counts its columns
    if named is None:
        raise InvalidInput(
            f"{source}: the first row ({listed(top)}) may be a header or data: give {option('reading.header', True)}, "
            f"{option('reading.header', False)} or {option('reading.skip_lines')}"
        )
    if not named:
        width = len(top) if len(top) in expected.widths else _filled_width(rows[start:], len(top))
        return Layout(start, positions(width), False)
    if _lacks_index_name(top, body, like_r):
        reporter.report(f"{source}: each row has one cell more than the header, so the first is taken as its name")
        top.insert(0, "")
    first = start + (reading.header_rows or 1)
    if first > len(rows):
        raise InvalidInput(f"{source} has fewer rows than {option('reading.header_rows', reading.header_rows)} takes")
    while not reading.header_rows and first < start + MOST_HEADER_ROWS and _is_more_header(rows[first:], expected):
        reporter.report(
            f"{source}: skipped {listed(filter(None, rows[first]), 3)} as a second row of the header; "
            f"{option('reading.header_rows', 1)} keeps it"
        )
        first += 1
    return Layout(first, header_names(top[: _filled_width([top, *body], len(top))], source, known), True)


def usual_width(rows: Sequence[Row]) -> int:
    counts = Counter(map(len, rows))
    return max(counts, key=lambda width: (counts[width] * min(width, 3), width))


def _filled_width(rows: Sequence[Row], width: int) -> int:
    """Less the empty columns that trailing separators leave."""
    while width > 1 and not any(len(row) >= width and row[width - 1] for row in rows):
        width -= 1
    return width


def _count_titles(rows: Sequence[Row], width: int, known: set[str]) -> int:
    filled = _filled_width(rows[-ROWS_TO_COMPARE:], width)
    for index, row in enumerate(rows[:MOST_TITLES]):
        cells = list(filter(None, row))
        if len(cells) >= max(2, filled - 1) and len(known.intersection(map(fold, cells))) > len(known) / 2:
            return index
    for index, row in enumerate(rows[: min(MOST_TITLES, len(rows) - 1)]):
        cells = list(filter(None, row))
        if len(row) >= width - 1 and sum(fold(cell) in known for cell in cells) > (len(cells) < filled - 1):
            return index
        if _are_survey_questions(row, rows[index + 1]):
            return index
        sparse = len(cells) <= filled / 2 and not all(map(is_number, cells))
        comment = cells[0].startswith("#") and len(row) != width
        short = len(row) < width - 1 and not any(map(is_number, cells))
        if not (sparse or comment or short):
            break
    else:
        index = min(MOST_TITLES, len(rows) - 1)
    # Above data with no header, a sparse row of the right length is data with missing values.
    if index and not _is_header(rows[index], rows[index + 1 :], known):
        return next((number for number in range(index) if len(rows[number]) == width), index)
    return index


def _are_survey_questions(row: Row, below: Row) -> bool:
    """A question with several choices has one heading over several columns, so this row is mostly empty."""
    under_headings = [fold(under) for cell, under in zip(row, below, strict=False) if cell]
    return len(under_headings) > 1 and bool(SURVEY_WORDS.intersection(under_headings))


def is_footnote(row: Row, width: int) -> bool:
    """Whether a row below a blank one, at the end, is a note: a few cells with words, or a sentence with commas."""
    cells = [cell for cell in map(str.strip, row) if cell]
    is_sentence = len(cells) > 1 and " " in cells[0] and len(cells) < width and not any(map(is_value, cells))
    return is_sentence or (width > 1 and len(cells) <= max(1, width // 2) and not is_value(cells[0]))


def report_footnotes(source: str, notes: Sequence[Row], reporter: Reporter) -> None:
    if notes:
        texts = (" ".join(filter(None, row)) for row in notes)
        reporter.report(f"{source}: skipped {counted(len(notes), 'note')} below the table ({listed(texts, 2)})")


def _is_header(top: Row, body: Sequence[Row], known: set[str]) -> bool | None:
    if any(fold(cell) in known for cell in top):
        return True
    counting = [cell for cell in top if cell] == [str(index) for index in range(len(top) - (not top[0]))]
    if counting and len(top) > 4:  # pandas' names for unnamed columns
        return True
    body = body[:: max(1, len(body) // ROWS_TO_COMPARE)]
    words = values = recurring = 0
    for index, cell in enumerate(top[:200]):
        below = [row[index] for row in body if index < len(row) and row[index].lower() not in SHEET_MISSING_WORDS]
        if cell.lower() in SHEET_MISSING_WORDS:
            continue
        if is_value(cell):
            values += 1
        elif sum(map(is_value, below)) > len(below) / 2:
            words += 1
        else:
            recurring += fold(cell) in map(fold, below)
    if not words:
        return not (values or recurring)
    return True if not values or (words > values and not recurring) else None


def is_value(cell: str) -> bool:
    return is_number(cell) or is_date(cell)


def _is_more_header(rows: Sequence[Row], expected: Expected) -> bool:
    """Whether the first row holds units, types, questions or a survey's "Response": words unlike their columns' own."""
    if len(rows) < 3 or any(is_value(cell) and cell != "1" for cell in rows[0]):  # 1 is the unit of a ratio
        return False
    top, body = [fold(cell) for cell in rows[0][:200]], rows[MOST_HEADER_ROWS - 1 : 1000]
    # In new data, such a row could be just unseen categories.
    is_one_word = len(set(top) - {""}) == 1 < len(list(filter(None, top))) and not expected.reader
    odd = -2 if "1" in top else 0
    usual, recurs = 0, False
    for index, cell in enumerate(top):
        below = [fold(row[index]) for row in body if index < len(row) and row[index]]
        some = below[:ROWS_TO_COMPARE]
        if cell in SHEET_MISSING_WORDS or cell in UNKNOWN_WORDS or cell == "1":
            continue
        if cell in below:
            recurs = True
        elif cell in SURVEY_WORDS:
            return True  # beside it, a question with several answers has one that recurs
        elif RULE.fullmatch(cell) or sum(map(is_value, some)) > len(some) / 2:
            odd += 2
        elif is_one_word or cell in TYPE_WORDS:
            odd += 1
        elif len(set(below)) > len(below) / 4:
            usual += 0 if cell.endswith(QUESTION_MARKS) else 2
        elif _all_repeat(below):
            most_words = max(len(value.split()) for value in set(below))
            if cell.endswith(QUESTION_MARKS) or len(cell.split()) > most_words + 1:
                odd += 2
            elif " " in cell and not expected.reader:
                odd += 1
    return not recurs and odd >= 2 and odd > usual


def _all_repeat(categories: Sequence[str]) -> bool:
    """Nearly all, so that a value which comes once is out of place."""
    counts = Counter(categories)
    return len(categories) >= FEWEST_CATEGORY_ROWS and sum(count == 1 for count in counts.values()) <= len(counts) / 4


def _lacks_index_name(header: Row, body: Sequence[Row], like_r: bool) -> bool:
    """R writes no header cell above its row names, which all differ. So may a stray comma in every row."""
    if len(body) < 2 or any(len(row) != len(header) + 1 for row in body) or not any(row[-1] for row in body):
        return False
    names = [row[0] for row in body]
    are_numbered = all(map(RESAMPLED_ROW.fullmatch, names)) and sum(map(str.isdecimal, names)) > len(names) / 3
    are_words = not any(map(is_number, names))
    are_names = (are_words or are_numbered) if like_r else (are_words and not NAME_COLUMN.search(header[0]))
    return names == positions(len(body)) or (are_names and len(set(names)) == len(names))
