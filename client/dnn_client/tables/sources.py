"""Any file or Python table as sheets. A file's content tells its kind."""

import io
import os
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from dnn.errors import InvalidInput
from dnn_client.reading import Reading
from dnn_client.reporting import Reporter
from dnn_client.tables.binary import read_parquet, read_zip
from dnn_client.tables.delimited import read_delimited
from dnn_client.tables.documents import read_json
from dnn_client.tables.frames import to_sheet
from dnn_client.tables.notation import Notation
from dnn_client.tables.sheet import Expected, Sheet, join
from dnn_client.tables.streams import Stream, open_stream

JSON_START = re.compile(rb'\s*(\{\s*["}]|\[\s*[\[{\]])')
UNREADABLE = {
    b"\xd0\xcf\x11\xe0": "an old or password-protected Excel file: save it as .xlsx or CSV",
    b"\x89PNG": "a picture, not a table",
    b"\xff\xd8\xff": "a picture, not a table",
    b"\x93NUMPY": "a single NumPy array: save it with np.savez(file, x=inputs, y=targets)",
    b"%PDF": "a PDF, not a table",
}


def read_parts(data: Any, reading: Reading, expected: Expected, reporter: Reporter) -> Iterator[Sheet]:
    """A part at a time where the format allows, so that memory does not grow with the file."""
    if not isinstance(data, str | os.PathLike):
        yield from _with_notation(iter([to_sheet(data)]), reading)
        return
    path = os.fspath(data)
    with open_stream(path, reading, reporter) as stream:
        for start, what in UNREADABLE.items():
            if stream.sample.startswith(start):
                raise InvalidInput(f"{stream.source} is {what}")
        if stream.sample.startswith(b"PK\x03\x04"):
            sheet = read_zip(stream.content.read(), stream.source, reading, expected, reporter)
            yield from _with_notation(iter([sheet]), reading)
        elif stream.sample.startswith(b"PAR1\x15"):
            yield from _with_notation(_parquet(path, stream, reading), reading)
        elif _is_json(path, stream):
            yield from _with_notation(read_json(stream, reading), reading)
        else:
            yield from read_delimited(stream, reading, expected, reporter)


def read_whole(data: Any, reading: Reading, expected: Expected, reporter: Reporter) -> Sheet:
    parts = list(read_parts(data, reading, expected, reporter))
    if not any(map(len, parts)):
        raise InvalidInput(f"{parts[0].source if parts else data} has no rows of data")
    sheet = join(parts)
    # All of a column may show the order of its dates where the first megabyte did not.
    dates = replace(sheet.notation, decimal=".")
    dates.settle(column.levels for column in sheet.columns.values())
    return replace(sheet, notation=replace(dates, decimal=sheet.notation.decimal))


def _is_json(path: str, stream: Stream) -> bool:
    start = stream.sample[:1000].replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe")
    return bool(JSON_START.match(start) or (start and path.lower().endswith((".json", ".jsonl", ".ndjson"))))


def _parquet(path: str, stream: Stream, reading: Reading) -> Iterator[Sheet]:
    if path.endswith(".gz") or not Path(path).is_file():
        content = stream.content.read()
        yield from read_parquet(io.BytesIO(content), len(content), stream.source, reading)
    else:
        with Path(path).open("rb") as file:
            yield from read_parquet(file, Path(path).stat().st_size, stream.source, reading)


def _with_notation(sheets: Iterator[Sheet], reading: Reading) -> Iterator[Sheet]:
    """Typed formats can hold numbers and dates as text, too."""
    notation = Notation(reading.decimal, reading.date_order, reading.date_order)
    for index, sheet in enumerate(sheets):
        notation.typed |= sheet.notation.typed
        if not index:
            notation.settle(column.levels for column in sheet.columns.values())
        yield replace(sheet, notation=notation)
