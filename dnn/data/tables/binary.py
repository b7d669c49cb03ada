"""NumPy archives, workbooks and Parquet."""

import io
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import zip_longest

import numpy as np

from dnn._system.lazy import extra
from dnn.data.frames import from_columns, to_sheet
from dnn.data.reading import Reading
from dnn.data.reporting import Reporter
from dnn.data.sheet import Expected, Sheet
from dnn.data.streams import Stream
from dnn.data.table import Column
from dnn.data.tables.documents import paired_arrays
from dnn.data.tables.layout import find_layout
from dnn.errors import DnnError, InvalidInput, counted, listed, quoted
from dnn.options import option

PARQUET_ROWS = 2**15
LAYOUT_ROWS = 1000


@contextmanager
def _decoding(source: str, form: str) -> Iterator[None]:
    try:
        yield
    except DnnError:
        raise
    except Exception as error:  # these libraries raise a dozen unrelated types for a broken file
        raise InvalidInput(f"{source} cannot be read as {form}: {quoted(error, 200)}") from None


def read_zip(stream: Stream, reading: Reading, expected: Expected, reporter: Reporter) -> Sheet:
    content, source = stream.content.read(), stream.source
    with _decoding(source, "a workbook or a NumPy archive"):
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            entries = archive.infolist()
        reading.check_expansion(source, len(content), sum(entry.file_size for entry in entries))
        if any(entry.filename.startswith("xl/") for entry in entries):
            return _read_workbook(content, source, reading, expected, reporter)
        if not entries or not all(entry.filename.endswith(".npy") for entry in entries):
            raise InvalidInput(
                f"{source} is neither an .xlsx workbook nor an .npz archive: unpack it, or save it as CSV"
            )
        with np.load(io.BytesIO(content), allow_pickle=False) as stored:
            arrays = dict(stored)
    if paired := paired_arrays(arrays, source):
        return paired
    if len(arrays) == 1 and (only := next(iter(arrays.values()))).ndim > 1:
        return Sheet.of(source, {}, to_sheet(only, source).tensor)
    if any(array.ndim != 1 for array in arrays.values()):
        raise InvalidInput(
            f"{source} must hold the arrays x and y, or one array for each column; it has {listed(arrays)}"
        )
    return to_sheet(arrays, source)


def read_parquet(stream: Stream, reading: Reading) -> Iterator[Sheet]:
    arrow, parquet = (extra(module, "parquet", "reading Parquet") for module in ("pyarrow", "pyarrow.parquet"))
    file, source = stream.seekable or io.BytesIO(stream.content.read()), stream.source
    with _decoding(source, "Parquet"):
        size, table, before = file.seek(0, io.SEEK_END), parquet.ParquetFile(file), 0
        reading.check_expansion(source, size, table.metadata.num_rows * table.metadata.num_columns)
        if not table.metadata.num_rows:
            yield to_sheet(table.read(), source)
        for batch in table.iter_batches(PARQUET_ROWS):
            sheet = to_sheet(arrow.Table.from_batches([batch]), source)
            sheet.lines += before
            yield sheet
            before += len(sheet)


def _read_workbook(content: bytes, source: str, reading: Reading, expected: Expected, reporter: Reporter) -> Sheet:
    book = extra("openpyxl", "xlsx", "reading a workbook").load_workbook(
        io.BytesIO(content), read_only=True, data_only=True
    )
    pages = {page.title: page for page in book.worksheets if page.sheet_state == "visible" or reading.sheet}
    if reading.sheet and reading.sheet not in pages:
        raise InvalidInput(f"{source} has no sheet {quoted(reading.sheet)}; it has {listed(pages)}")
    filled = {}
    for title in [reading.sheet] if reading.sheet else pages:
        pages[title].reset_dimensions()  # which some programs write wrong
        numbered = enumerate(pages[title].iter_rows(values_only=True), 1)
        skip = reading.skip_lines or 0
        if rows := {n: row for n, row in numbered if n > skip and any(str(c).strip() for c in row if c is not None)}:
            filled[title] = rows
    tables = [title for title, rows in filled.items() if len(rows) > 1 and max(map(len, rows.values())) > 1] or list(
        filled
    )
    if len(tables) > 1:
        raise InvalidInput(
            f"{source} has {counted(len(tables), 'sheet')} with data ({listed(tables)}): "
            f"choose one with {option('reading.sheet')}"
        )
    rows = filled[tables[0]] if tables else {}
    grid = [column for column in zip_longest(*rows.values()) if any(cell is not None for cell in column)]
    texts = [
        Column.of([cell if cell is None else str(cell) for cell in column[:LAYOUT_ROWS]]).texts() for column in grid
    ]
    layout = find_layout(list(zip(*texts, strict=True)), source, reading, expected, reporter)
    columns = {name: column[layout.first :] for name, column in zip(layout.names, grid, strict=False)}
    sheet = from_columns(columns, source, layout.named)
    sheet.lines = np.array(list(rows)[layout.first :])
    return sheet
