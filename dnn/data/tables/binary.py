"""NumPy archives and Parquet."""

import io
import json
import math
import mmap
import shutil
import tempfile
import zipfile
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.lib import format as npy

from dnn._system.arrays import Array, blocks
from dnn._system.spool import MEMORY_BYTES, page_out
from dnn.data.frames import to_sheet
from dnn.data.reading import Reading
from dnn.data.reporting import Reporter
from dnn.data.sheet import Expected, Sheet, numbered
from dnn.data.streams import Stream, decoding
from dnn.data.table import BOOLEAN, TEXT
from dnn.data.tables.documents import INPUT_KEYS, paired_arrays
from dnn.data.tables.periods import period_starts
from dnn.data.tables.workbook import read_workbook
from dnn.errors import InvalidInput, listed

PART_ROWS, PART_BYTES = 2**15, 2**22


def read_zip(stream: Stream, reading: Reading, expected: Expected, reporter: Reporter) -> Iterator[Sheet]:
    source = stream.source
    with stream.random_access() as file, decoding(source, "a workbook or a NumPy archive"):
        size, archive = file.seek(0, io.SEEK_END), zipfile.ZipFile(file)
        entries = archive.infolist()
        reading.check_expansion(source, size / stream.expansion, sum(entry.file_size for entry in entries))
        if any(entry.filename.replace("\\", "/").startswith("xl/") for entry in entries):
            yield from read_workbook(archive, source, reading, expected, reporter)
        elif entries and all(entry.filename.endswith(".npy") for entry in entries):
            arrays = {entry.filename.removesuffix(".npy"): _load(archive, entry) for entry in entries}
            yield from numbered(_array_sheet(part, source) for part in _array_parts(arrays))
        else:
            raise InvalidInput(
                f"{source} is neither an .xlsx workbook nor an .npz archive: unpack it, or save it as CSV"
            )


def _load(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> Array:
    """A large one is unpacked to a temporary file, and mapped."""
    with archive.open(entry) as packed:
        if entry.file_size <= MEMORY_BYTES:
            return npy.read_array(packed, allow_pickle=False)
        read_header = npy.read_array_header_1_0 if npy.read_magic(packed) == (1, 0) else npy.read_array_header_2_0
        shape, is_fortran, dtype = read_header(packed)
        with tempfile.TemporaryFile() as file:
            shutil.copyfileobj(packed, file)
            file.flush()
            content = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    return np.frombuffer(content, dtype).reshape(shape, order="F" if is_fortran else "C")  # which refuses objects


def _array_parts(arrays: Mapping[str, Array]) -> Iterator[Mapping[str, Array]]:
    """Beside x and y, an archive may hold arrays that are not by row."""
    lengths = {name: len(array) if array.ndim else 0 for name, array in arrays.items()}
    rows = next((lengths[name] for name in INPUT_KEYS if name in arrays), max(lengths.values()))
    by_row = {name: array for name, array in arrays.items() if lengths[name] == rows}
    size = sum(array.nbytes for array in by_row.values())
    if not rows or size <= MEMORY_BYTES:
        yield arrays
        return
    for part in blocks(rows, math.ceil(size / rows), PART_BYTES):
        yield {**arrays, **{name: array[part].copy() for name, array in by_row.items()}}
        for array in by_row.values():
            page_out(array)


def _array_sheet(arrays: Mapping[str, Array], source: str) -> Sheet:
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
    from pyarrow import parquet

    source = stream.source
    with stream.random_access() as file, decoding(source, "Parquet"):
        size, table = file.seek(0, io.SEEK_END), parquet.ParquetFile(file, buffer_size=2**16, pre_buffer=False)
        metadata = table.metadata
        reading.check_expansion(source, size / stream.expansion, metadata.num_rows * metadata.num_columns)
        stored = sum(metadata.row_group(group).total_byte_size for group in range(metadata.num_row_groups))
        row_bytes = max(8 * metadata.num_columns, stored // max(1, metadata.num_rows), 1)
        batches = table.iter_batches(min(PART_ROWS, max(1, PART_BYTES // row_bytes)), use_threads=False)
        parts = (pa.Table.from_batches([batch]) for batch in batches) if metadata.num_rows else [table.read()]
        yield from numbered(_parquet_sheet(_plain(part), source) for part in parts)


def _parquet_sheet(table: Any, source: str) -> Sheet:
    """A column keeps its type in a part where it has no value."""
    sheet = to_sheet(table, source)
    for field, cells in zip(table.schema, table.columns, strict=True):
        if cells.null_count == len(cells) and field.name in sheet.columns and not pa.types.is_null(field.type):
            if pa.types.is_boolean(field.type):
                sheet.columns[field.name] = sheet.typed(field.name, BOOLEAN)
            elif not (pa.types.is_primitive(field.type) or pa.types.is_decimal(field.type)):
                sheet.columns[field.name] = sheet.typed(field.name, TEXT)
    return replace(sheet, file_format="parquet")


def _plain(table: Any) -> Any:
    """With no struct, no pandas Period and no nanoseconds."""
    while any(pa.types.is_struct(field.type) for field in table.schema):
        table = table.flatten()
    for index, field in enumerate(table.schema):
        if frequency := _period_frequency(field):
            table = table.set_column(index, field.name, period_starts(table.column(index), frequency, field.name))
    return table.cast(pa.schema([field.with_type(_in_microseconds(field.type)) for field in table.schema]), safe=False)


def _period_frequency(field: Any) -> str:
    """The type is an extension if pandas has registered it, and otherwise integers with a note."""
    if getattr(field.type, "extension_name", "") == "pandas.period":
        return str(field.type.freq)
    notes = field.metadata or {}
    if notes.get(b"ARROW:extension:name") == b"pandas.period":
        return str(json.loads(notes[b"ARROW:extension:metadata"])["freq"])
    return ""


def _in_microseconds(cell_type: Any) -> Any:
    """Python's own types hold no nanoseconds."""
    if pa.types.is_list(cell_type):
        return pa.list_(cell_type.value_field.with_type(_in_microseconds(cell_type.value_type)))
    if pa.types.is_timestamp(cell_type):
        return pa.timestamp("us")  # a moment with a zone is stored in UTC
    return pa.time64("us") if pa.types.is_time64(cell_type) else cell_type
