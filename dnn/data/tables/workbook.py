"""Excel workbooks, read a part at a time."""

import zipfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice
from typing import Any

import numpy as np

from dnn.data.frames import from_columns
from dnn.data.reading import Reading
from dnn.data.reporting import Reporter
from dnn.data.sheet import Expected, Sheet, indices_of
from dnn.data.tables.layout import MOST_NOTES, find_layout, is_footnote, report_footnotes
from dnn.data.tables.worksheet import Row, Uncomputed, Worksheet, cell_text, choose_worksheet, opened_book, put
from dnn.errors import InvalidInput

LAYOUT_ROWS = 1000
PART_CELLS = 2**18

Rows = dict[int, list[Any]]  # by their numbers


def read_workbook(
    archive: zipfile.ZipFile, source: str, reading: Reading, expected: Expected, reporter: Reporter
) -> Iterator[Sheet]:
    with opened_book(archive) as book:
        worksheet = choose_worksheet(book, source, reading)
    used, rows = sorted(worksheet.used), worksheet.rows()
    head = list(islice(rows, LAYOUT_ROWS))
    texts = [list(map(cell_text, _pick(row, used))) for _, row in head]
    layout = find_layout(texts, source, reading, expected, reporter)
    _check_computed([row for _, row in head[layout.first - 1 : layout.first]], source)
    body = _with_merges_filled(chain(head[layout.first :], rows), worksheet)
    needed, last = _needed(layout.names, reading, expected), 0
    for part in _parts(((number, _pick(row, used)) for number, row in body), len(used), source, reporter):
        numbers = list(part)
        if expected.keeps_empty_rows and numbers:
            numbers, last = list(range(last + 1 if last else numbers[0], numbers[-1] + 1)), numbers[-1]
        empty = [None] * len(used)
        grid = list(zip(*(part.get(number, empty) for number in numbers), strict=True)) or [()] * len(used)
        if worksheet.has_uncomputed:
            _check_computed([grid[index] for index in needed], source)
        sheet = from_columns(dict(zip(layout.names, grid, strict=False)), source, layout.named)
        yield replace(sheet, lines=np.array(numbers, np.int64), file_format="xlsx")


def _with_merges_filled(rows: Iterable[Row], worksheet: Worksheet) -> Iterator[Row]:
    """Each cell of a merged range gets its value. A heading or a note across the whole table stays one cell."""
    by_top, last_column = defaultdict(list), max(worksheet.used) + 1
    for left, top, right, bottom in worksheet.merges:
        if right - left + 1 < max(2, len(worksheet.used)):
            by_top[top].append((range(left - 1, min(right, last_column)), min(bottom, top + worksheet.count)))
    open_ranges: list[tuple[range, int, Any]] = []  # the columns, the last row and the value

    def filled(number: int, row: list[Any]) -> Row:
        for columns, _, value in open_ranges:
            for index in columns:
                put(row, index, value)
        open_ranges[:] = [each for each in open_ranges if each[1] > number]
        return number, row

    following = 0
    for number, row in rows:
        while open_ranges and following < number:  # rows that have no cell of their own
            yield filled(following, [])
            following += 1
        for columns, bottom in by_top.get(number, ()):
            open_ranges.append((columns, bottom, _pick(row, [columns.start])[0]))
        yield filled(number, row)
        following = number + 1
    while open_ranges:
        yield filled(following, [])
        following += 1


def _parts(rows: Iterator[Row], width: int, source: str, reporter: Reporter) -> Iterator[Rows]:
    """The last has enough rows to hold all the notes below the table."""
    size = max(PART_CELLS // width, 1)
    pending = list(islice(rows, size + MOST_NOTES + 1))
    while more := list(islice(rows, size)):
        yield dict(pending[: len(more)])
        pending = pending[len(more) :] + more
    yield dict(_without_notes(pending, source, reporter))


def _without_notes(rows: list[Row], source: str, reporter: Reporter) -> list[Row]:
    """Less any notes that a blank row parts from the table's end."""
    end, notes = len(rows), list[list[str]]()
    for place in reversed(range(max(1, len(rows) - MOST_NOTES), len(rows))):
        number, cells = rows[place]
        texts = list(map(cell_text, cells))
        if not (any(texts) and is_footnote(texts, len(texts))):
            break
        notes.insert(0, texts)
        if number > rows[place - 1][0] + 1:
            end = place
    report_footnotes(source, notes[len(notes) - (len(rows) - end) :], reporter)
    return rows[:end]


def _needed(names: list[str], reading: Reading, expected: Expected) -> list[int]:
    wanted = indices_of(expected.names, names) if expected.reader else set()
    return sorted(wanted or set(range(len(names))) - indices_of(reading.ignore, names))


def _check_computed(lines: list[Any], source: str) -> None:
    if cells := [cell for line in lines for cell in line if isinstance(cell, Uncomputed)]:
        raise InvalidInput(
            f"{source}, cell {cells[0]} is a formula with no stored value: open the workbook in a spreadsheet "
            "program and save it again, or write the values themselves"
        )


def _pick(row: list[Any], indices: list[int]) -> list[Any]:
    return [row[index] if index < len(row) else None for index in indices]
