"""IDX, in which MNIST and its kin are published: a file of images, and beside it one of their labels."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from dnn._system.arrays import Array, blocks
from dnn.data.frames import to_tensor
from dnn.data.reading import Reading
from dnn.data.reporting import Reporter
from dnn.data.sheet import CATEGORY, Sheet
from dnn.data.streams import SAMPLE_BYTES, File, Stream, open_stream
from dnn.data.table import Column, take_table
from dnn.errors import InvalidInput

DTYPES = {8: ">u1", 9: ">i1", 11: ">i2", 12: ">i4", 13: ">f4", 14: ">f8"}  # by the third byte
PART_VALUES = 2**22


def is_idx(start: bytes) -> bool:
    return len(start) >= 8 and start[:2] == b"\0\0" and start[2] in DTYPES and 1 <= start[3] <= 4


def read_idx(stream: Stream, labels_file: File | None, reading: Reading) -> Iterator[Sheet]:
    dtype, shape = _read_header(stream)
    if len(shape) == 1:
        raise InvalidInput(f"{stream.source} holds labels alone: name the file of images, and its labels are found")
    labels = _read_labels(labels_file, shape[0], reading) if labels_file else {}
    for rows in blocks(shape[0], math.prod(shape[1:]), PART_VALUES):
        tensor = to_tensor(_read_array(stream, dtype, [rows.stop - rows.start, *shape[1:]]))
        sheet = Sheet.of(stream.source, take_table(labels, rows), tensor)
        yield replace(sheet, lines=sheet.lines + rows.start, declared=dict.fromkeys(labels, CATEGORY))
    if stream.content.read(1):
        raise InvalidInput(f"{stream.source} is longer than its IDX header says")


def _read_labels(file: File, rows: int, reading: Reading) -> dict[str, Column]:
    with open_stream(file, reading, Reporter()) as stream:
        dtype, shape = _read_header(stream)
        if shape != [rows]:
            raise InvalidInput(f"{file.name} does not hold one label for each of the {rows:,} images")
        return {"label": Column.of(_read_array(stream, dtype, shape))}


def _read_header(stream: Stream) -> tuple[str, list[int]]:
    if not is_idx(stream.sample):
        raise InvalidInput(f"{stream.source} is not an IDX file")
    _, _, code, dimensions = stream.content.read(4)
    shape = _read_array(stream, ">u4", [dimensions]).tolist()
    if not all(shape):
        raise InvalidInput(f"{stream.source} has no rows of data")
    return DTYPES[code], shape


def _read_array(stream: Stream, dtype: str, shape: list[int]) -> Array:
    size, content = math.prod(shape) * np.dtype(dtype).itemsize, bytearray()
    while len(content) < size:  # in pieces, so that a header alone cannot claim the memory
        if not (piece := stream.content.read(min(SAMPLE_BYTES, size - len(content)))):
            raise InvalidInput(f"{stream.source} is shorter than its IDX header says: download it again")
        content += piece
    return np.frombuffer(content, dtype).reshape(shape).astype(dtype[1:], copy=False)
