"""Any data as sheets: a file, pictures, or a table in memory. A string is a cell here, and never a path."""

import math
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import Any

import numpy as np

from dnn._system.arrays import blocks
from dnn._system.parallel import ordered_map
from dnn.data.archives import unzipped
from dnn.data.frames import to_sheet
from dnn.data.images import PICTURE_START, Pictures
from dnn.data.joining import join_any_size
from dnn.data.notation import CellParser
from dnn.data.parts import Parts
from dnn.data.reading import Reading
from dnn.data.reporting import Reporter
from dnn.data.sheet import CATEGORY, Expected, Sheet, numbered
from dnn.data.streams import GZIP_START, ZIP_START, File, PartitionedTable, Stream, open_stream
from dnn.data.table import Column
from dnn.errors import InvalidInput, InvalidSetting, listed
from dnn.options import option

PICTURES_PER_PART, PIXELS_PER_PART = 256, 2**22  # at most
JSON_START = re.compile(rb'\s*(\{\s*["}]|\[\s*[\[{\]])')
ARFF_START = re.compile(rb"(\s|%[^\r\n]*+)*+@relation\b", re.IGNORECASE)
PARQUET_START = b"PAR1\x15"
UNREADABLE = {
    b"\xd0\xcf\x11\xe0": "an old or password-protected Excel file: save it as .xlsx or CSV",
    b"\x93NUMPY": "a single NumPy array: save it with np.savez(file, x=inputs, y=targets)",
    b"SQLite format 3\0": "a SQLite database: on the command line, give sqlite:///FILE --query 'SELECT * FROM a_table'",
    b"%PDF": "a PDF, not a table",
}


@dataclass(frozen=True)
class Database:
    name: str  # without any password
    read: Callable[[Reading], Iterator[Sheet]]  # the rows of the reading's query


def read_parts(data: Any, reading: Reading, expected: Expected, reporter: Reporter) -> Iterator[Sheet]:
    """A part at a time where the format allows, so that memory does not grow with the file."""
    if isinstance(data, File):
        data = unzipped(data, reading, reporter)
    if reading.query and isinstance(data, File | Pictures | PartitionedTable):
        raise InvalidSetting(
            f"{option('reading.query')} is for a database's URL, such as sqlite:///FILE, and {data.name} is not one"
        )
    if isinstance(data, Database):
        yield from _with_notation(numbered(data.read(reading)), reading, expected)
    elif isinstance(data, Pictures):
        yield from _read_pictures(data, reading, expected, reporter)
    elif isinstance(data, File):
        with open_stream(data, reading, reporter) as stream:
            yield from _read_file(stream, data.labels, reading, expected, reporter)
    elif isinstance(data, PartitionedTable):
        yield from _read_files(data, reading, expected, reporter)
    else:
        yield from _with_notation([to_sheet(data)], reading, expected)


def read_all(data: Any, reading: Reading, expected: Expected, reporter: Reporter) -> Parts:
    """To its end, so that guesses go by all of it, or by a uniform sample."""
    sheets = read_parts(data, reading, expected, reporter)
    if (first := next(sheets, None)) is None:
        raise InvalidInput(f"{data.name} has no rows of data")
    source, first_rows, sheets = first.source, len(first), chain([first], sheets)
    sample = (parts := Parts.of(sheets)).sample
    if not len(sample):
        raise InvalidInput(f"{source} has no rows of data")
    if len(sample) != first_rows or sample.unit == "line":  # all of a column may show an order that its start did not
        sample.show_notation(expected, only_dates=True)
    return parts


def read_whole(data: Any, reading: Reading, expected: Expected, reporter: Reporter) -> Sheet:
    return join_any_size(read_all(data, reading, expected, reporter))


def can_expand(start: bytes, name: str) -> bool:
    """Whether a file that starts so may hold far more cells than it has bytes."""
    is_packed = start.startswith((GZIP_START, ZIP_START, PARQUET_START))
    return is_packed or _is_json(start, name) or bool(ARFF_START.match(_as_ascii(start)))


def _read_files(parts: PartitionedTable, reading: Reading, expected: Expected, reporter: Reporter) -> Iterator[Sheet]:
    first = parts.files[0][0].name
    names: set[str] = set()
    for file, constants in parts.files:
        for sheet in read_parts(file, reading, expected, reporter):
            added = {name: Column.of_texts([text], np.zeros(len(sheet), int)) for name, text in constants.items()}
            sheet.columns = sheet.columns | {
                name: column for name, column in added.items() if name not in sheet.columns
            }
            own = {name.partition(".")[0] for name in sheet.columns}  # a list's length may vary
            if (names := names or own) != own:
                raise InvalidInput(
                    f"{file.name} and {first} are not parts of one table: they differ in {listed(names ^ own)}"
                )
            yield replace(sheet, source=parts.name)


def _read_file(
    stream: Stream, labels: File | None, reading: Reading, expected: Expected, reporter: Reporter
) -> Iterator[Sheet]:
    """Its content tells its format."""
    from dnn.data.tables import arff, binary, delimited, documents, idx  # which a server and a worker do not need

    for start, what in UNREADABLE.items():
        if stream.sample.startswith(start):
            raise InvalidInput(f"{stream.source} is {what}")
    if PICTURE_START.match(stream.sample):
        if not expected.reader:
            raise InvalidInput(f"{stream.source} is a picture, not a table")
        picture = File.of(stream.content.read(), stream.source)
        return _read_pictures(Pictures(stream.source, [picture]), reading, expected, reporter)
    if stream.sample.startswith(ZIP_START):
        return _with_notation(binary.read_zip(stream, reading, expected, reporter), reading, expected)
    if stream.sample.startswith(PARQUET_START):
        return _with_notation(binary.read_parquet(stream, reading), reading, expected)
    if idx.is_idx(stream.sample):
        return idx.read_idx(stream, labels, reading)
    if ARFF_START.match(_as_ascii(stream.sample)):
        return _with_notation(arff.read_arff(stream, reading, reporter), replace(reading, decimal="."), expected)
    if _is_json(stream.sample, stream.source):
        return _with_notation(documents.read_json(stream, reading, reporter), reading, expected)
    return delimited.read_delimited(stream, reading, expected, reporter)


def _as_ascii(sample: bytes) -> bytes:
    """Its start, whatever the encoding."""
    return sample[: 2**16].replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe")


def _is_json(sample: bytes, name: str) -> bool:
    start = _as_ascii(sample)
    return bool(JSON_START.match(start) or (start and name.lower().endswith((".json", ".jsonl", ".ndjson"))))


def _with_notation(sheets: Iterable[Sheet], reading: Reading, expected: Expected) -> Iterator[Sheet]:
    """Typed formats can hold numbers and dates as text, too."""
    parser = CellParser(reading, expected.notation)
    for index, sheet in enumerate(sheets):
        parser.typed |= sheet.parser.typed
        sheet.parser = parser
        if not index:
            sheet.show_notation(expected)
        yield sheet


def _read_pictures(pictures: Pictures, reading: Reading, expected: Expected, reporter: Reporter) -> Iterator[Sheet]:
    from dnn.data.images.preparing import prepare  # and with it Pillow

    if (image := expected.image) is None:
        raise InvalidInput(
            f"{expected.reader} does not take pictures: it was trained without {option('settings.image')}"
        )
    # Not those of a request, for which a server has room to decode one at a time.
    each = ordered_map if image.bicubic and pictures.labels else map
    prepared = each(partial(prepare, image=image, reading=reading), pictures.items)
    for part in blocks(len(pictures), 1, min(PICTURES_PER_PART, PIXELS_PER_PART // math.prod(image.array_shape))):
        pixels = []
        for number in range(part.start, part.stop):
            pixels.append(next(prepared))
            reporter.progress("reading", number + 1, len(pictures))
        labels = {"label": Column.of_texts(pictures.labels[part])} if pictures.labels else {}
        files = [picture.name if isinstance(picture, File) else "" for picture in pictures.items[part]]
        sheet = Sheet.of(pictures.name, labels, np.array(pixels))
        yield replace(sheet, declared=dict.fromkeys(labels, CATEGORY), files=files)
