"""NumPy archives and Parquet."""

import io
import zipfile
from collections.abc import Iterator
from typing import Any

import numpy as np

from dnn._system.lazy import extra
from dnn.data.frames import to_sheet
from dnn.data.reading import Reading
from dnn.data.reporting import Reporter
from dnn.data.sheet import Expected, Sheet
from dnn.data.streams import Stream, decoding
from dnn.data.tables.documents import paired_arrays
from dnn.data.tables.workbook import read_workbook
from dnn.errors import InvalidInput, listed

PARQUET_ROWS = 2**15


def read_zip(stream: Stream, reading: Reading, expected: Expected, reporter: Reporter) -> Sheet:
    content, source = stream.content.read(), stream.source
    with decoding(source, "a workbook or a NumPy archive"):
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            entries = archive.infolist()
        reading.check_expansion(source, len(content) / stream.expansion, sum(entry.file_size for entry in entries))
        if any(entry.filename.startswith("xl/") for entry in entries):
            return read_workbook(content, source, reading, expected, reporter)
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
    with decoding(source, "Parquet"):
        size, table, before = file.seek(0, io.SEEK_END), parquet.ParquetFile(file), 0
        reading.check_expansion(source, size / stream.expansion, table.metadata.num_rows * table.metadata.num_columns)
        batches = (arrow.Table.from_batches([batch]) for batch in table.iter_batches(PARQUET_ROWS))
        for part in batches if table.metadata.num_rows else [table.read()]:
            while any(arrow.types.is_struct(field.type) for field in part.schema):
                part = part.flatten()
            schema = arrow.schema([field.with_type(_in_microseconds(field.type, arrow)) for field in part.schema])
            sheet = to_sheet(part.cast(schema, safe=False), source)
            sheet.lines += before
            yield sheet
            before += len(sheet)


def _in_microseconds(kind: Any, arrow: Any) -> Any:
    """Python's own types hold no nanoseconds."""
    if arrow.types.is_list(kind):
        return arrow.list_(kind.value_field.with_type(_in_microseconds(kind.value_type, arrow)))
    if arrow.types.is_timestamp(kind):
        return arrow.timestamp("us")  # a moment with a zone is stored in UTC
    return arrow.time64("us") if arrow.types.is_time64(kind) else kind
