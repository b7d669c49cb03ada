"""The cells of a workbook's one table, as they are stored: values, merged ranges and formulas with no value."""

import re
import shutil
import tempfile
import zipfile
from array import array
from collections.abc import Iterator
from contextlib import contextmanager
from heapq import merge
from itertools import chain, groupby, islice
from operator import itemgetter
from typing import IO, Any
from xml.etree.ElementTree import iterparse

from dnn._system.spool import Spool
from dnn.data.reading import Reading
from dnn.errors import InvalidInput, counted, listed, quoted
from dnn.options import option

MERGE_OR_FORMULA = re.compile(rb"<(\w+:)?(mergeCell|f)[ >/]")
# Strict Open XML differs from the usual, transitional form in its namespaces.
STRICT = b"http://purl.oclc.org/ooxml/"
TRANSITIONAL = {
    STRICT + b"spreadsheetml/main": b"http://schemas.openxmlformats.org/spreadsheetml/2006/main",
    STRICT + b"officeDocument/relationships": b"http://schemas.openxmlformats.org/officeDocument/2006/relationships",
}
XML_BYTES = 2**20  # at a time
BATCH_ROWS = 100
MOST_COLUMNS = 2**14

Row = tuple[int, list[Any]]  # its number, and its cells


class Uncomputed(str):
    """In place of a formula that has no stored value: its cell's name."""


def cell_text(cell: Any) -> str:
    return "" if cell is None else "0" if isinstance(cell, Uncomputed) else str(cell).strip()


def put(row: list[Any], index: int, value: Any) -> None:
    row += [None] * (index + 1 - len(row))
    row[index] = value


class Worksheet:
    """Its rows that are not blank wait in a spool, because merged ranges are listed below them."""

    def __init__(self, page: Any, skipped: int) -> None:
        self.page, self.skipped = page, skipped
        self.count = 0
        self.used: set[int] = set()  # the columns that have any cell, from 0
        self.merges: list[tuple[int, int, int, int]] = []  # left, top, right and bottom, from 1
        self._batches = Spool[list[Row]]()
        self._uncomputed = array("q")  # each as row * MOST_COLUMNS + index
        page.reset_dimensions()  # which some programs write wrong
        numbered = enumerate(page.iter_rows(values_only=True), 1)
        filled = ((number, list(row)) for number, row in numbered if number > skipped and any(map(cell_text, row)))
        while batch := list(islice(filled, BATCH_ROWS)):
            self._batches.append(batch)
            self.count += len(batch)
            self.used.update(index for _, row in batch for index, cell in enumerate(row) if cell is not None)

    @property
    def has_uncomputed(self) -> bool:
        return bool(self._uncomputed)

    def rows(self) -> Iterator[Row]:
        from openpyxl.utils import get_column_letter

        formulas = (divmod(place, MOST_COLUMNS) for place in self._uncomputed)
        both: Iterator[tuple[int, Any]] = merge(chain.from_iterable(self._batches), formulas, key=itemgetter(0))
        for number, entries in groupby(both, itemgetter(0)):
            row: list[Any] = []
            for _, entry in entries:
                if isinstance(entry, list):
                    row = entry
                else:
                    put(row, entry, Uncomputed(f"{get_column_letter(entry + 1)}{number}"))
            yield number, row

    def scan(self, may_hold_placeholders: bool) -> None:
        """For the merged ranges, and the formulas with no value. openpyxl tells neither while it streams."""
        from openpyxl.utils import range_boundaries

        formulas, are_all_zero = array("q"), True
        for number, element in self._rows_and_merges():
            if element.tag.endswith("}mergeCell"):
                self.merges.append(range_boundaries(element.attrib["ref"]))
            for index, value in _formulas_in(element) if number > self.skipped else ():
                formulas.append(number * MOST_COLUMNS + index)
                are_all_zero &= value == "0"
                if value is None:
                    self._uncomputed.append(formulas[-1])
        # Some libraries store 0 for every formula, and ask Excel to compute them when it opens the file.
        if may_hold_placeholders and are_all_zero:
            self._uncomputed = formulas
        self.used.update(place % MOST_COLUMNS for place in self._uncomputed)

    def _rows_and_merges(self) -> Iterator[tuple[int, Any]]:
        """Each with the number of the latest row. A row or a cell that gives no place follows the one before."""
        with self.page._get_source() as file:
            if not _has_merge_or_formula(file):
                return
        number = 0
        with self.page._get_source() as file:
            for _, element in iterparse(file):
                if is_row := element.tag.endswith("}row"):
                    number = int(float(element.get("r", number + 1)))
                if is_row or element.tag.endswith("}mergeCell"):
                    yield number, element
                    element.clear()


def choose_worksheet(book: Any, source: str, reading: Reading) -> Worksheet:
    pages = {page.title: page for page in book.worksheets if page.sheet_state == "visible" or reading.sheet}
    if reading.sheet and reading.sheet not in pages:
        raise InvalidInput(f"{source} has no sheet {quoted(reading.sheet)}; it has {listed(pages)}")
    titles = [reading.sheet] if reading.sheet else pages
    filled = {title: each for title in titles if (each := Worksheet(pages[title], reading.skip_lines or 0)).count}
    tables = [title for title, each in filled.items() if each.count > 1 and max(each.used) > 0]
    if len(tables := tables or list(filled)) > 1:
        raise InvalidInput(
            f"{source} has {counted(len(tables), 'sheet')} with data ({listed(tables)}): "
            f"choose one with {option('reading.sheet')}"
        )
    if not tables:
        raise InvalidInput(f"{source} is empty")
    filled[tables[0]].scan(may_hold_placeholders=bool(book.calculation and book.calculation.fullCalcOnLoad))
    return filled[tables[0]]


@contextmanager
def opened_book(archive: zipfile.ZipFile) -> Iterator[Any]:
    """openpyxl reads neither Strict Open XML nor paths with backslashes, so such a workbook is copied without them."""
    import openpyxl  # only once there is a workbook

    names = archive.namelist()
    if not (any("\\" in name for name in names) or ("_rels/.rels" in names and STRICT in archive.read("_rels/.rels"))):
        yield openpyxl.load_workbook(archive.fp, read_only=True, data_only=True)
        return
    with tempfile.TemporaryFile() as file:
        with zipfile.ZipFile(file, "w") as copy:
            for name in names:
                with archive.open(name) as part, copy.open(name.replace("\\", "/"), "w", force_zip64=True) as target:
                    start = part.read(XML_BYTES)  # which declares the namespaces
                    for strict, transitional in TRANSITIONAL.items():
                        start = start.replace(strict, transitional)
                    target.write(start)
                    shutil.copyfileobj(part, target)
        yield openpyxl.load_workbook(file, read_only=True, data_only=True)


def _has_merge_or_formula(file: IO[bytes]) -> bool:
    overlap = b""
    while xml := file.read(XML_BYTES):
        if MERGE_OR_FORMULA.search(overlap + xml):
            return True
        overlap = xml[-100:]
    return False


def _formulas_in(row: Any) -> Iterator[tuple[int, str | None]]:
    """Each one's column from 0, and its stored value."""
    from openpyxl.utils import coordinate_to_tuple

    index = -1
    for cell in row:
        index = coordinate_to_tuple(name)[1] - 1 if (name := cell.get("r")) else index + 1
        if cell.find("{*}f") is not None:
            yield index, cell.findtext("{*}v") or ("" if cell.get("t") == "str" else None)
