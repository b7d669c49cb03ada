"""Columns to and from Arrow. Import it only where it is used: pyarrow takes 0.1 s and 30 MiB.

Arrays cross as buffers, because `pyarrow.array`, `scalar` and `to_numpy` import pandas wherever it is installed.
"""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dnn._system.arrays import Array
from dnn.data.table import TEXT, Column, pack_texts
from dnn.data.words import MISSING_WORDS

Arrow = Any  # an array; pyarrow has no type annotations
ISO_MOMENT = r"^[0-9]{4}-[0-9]{2}-[0-9]{2}([T ][0-9]{2}:[0-9]{2}(:[0-9]{2}(\.[0-9]{1,6})?)?Z?)?$"


def from_numpy(values: Array, is_missing: Array | None = None) -> Arrow:
    """Of numbers or booleans."""
    data = np.packbits(values, bitorder="little") if values.dtype == bool else np.ascontiguousarray(values)
    validity = None if is_missing is None else _bitmap(~is_missing)
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [validity, pa.py_buffer(data)])


def to_numpy(array: Arrow, dtype: Any) -> Array:
    """A read-only view, in which a null has no particular value."""
    return np.frombuffer(array.buffers()[1] or b"", dtype, len(array), array.offset * np.dtype(dtype).itemsize)


def to_mask(booleans: Arrow) -> Array:
    return to_numpy(booleans.cast(pa.uint8()), np.bool_)


def strings(texts: Sequence[str]) -> Arrow:
    content, offsets = pack_texts(texts)
    return pa.Array.from_buffers(pa.large_string(), len(texts), [None, pa.py_buffer(offsets), pa.py_buffer(content)])


def buffers(texts: Arrow) -> tuple[Array, Array]:
    """Of large strings: all their bytes, and the offsets (texts + 1,) into those."""
    _, offsets, content = texts.buffers()
    offsets = np.frombuffer(offsets, np.int64, len(texts) + 1, 8 * texts.offset)
    return np.frombuffer(content or b"", np.uint8)[offsets[0] : offsets[-1]], offsets - offsets[0]


def text_column(texts: Arrow) -> Column:
    """As `Column.of_texts`, for strings that may be dictionary-encoded. A null is missing."""
    if isinstance(texts, pa.ChunkedArray):
        texts = texts.combine_chunks()
    encoded = texts.dictionary_encode()
    picks = encoded.indices.cast(pa.int32())
    codes = to_numpy(picks, np.int32)
    if picks.null_count:
        codes = np.where(to_mask(picks.is_null()), np.int32(-1), codes)
    levels = encoded.dictionary.cast(pa.large_string())
    trimmed = pc.utf8_trim_whitespace(levels)
    if encoded is not texts and trimmed.equals(levels) and np.diff(buffers(levels)[1]).all():
        return Column(TEXT, codes, levels.to_pylist())
    return Column.of_texts([level or "" for level in levels.to_pylist()], codes)


def plain_numbers(texts: Arrow, mark: str) -> Array | None:
    """None unless each is missing or needs no interpreting. `mark` is the decimal mark, or "" for whole numbers."""
    if mark != ".":
        content, offsets = buffers(texts)
        if (content == ord(".")).any():
            return None
        if mark:
            pointed = np.where(content == ord(mark), np.uint8(ord(".")), content)
            texts = pa.Array.from_buffers(texts.type, len(texts), [None, pa.py_buffer(offsets), pa.py_buffer(pointed)])
    with suppress(pa.ArrowInvalid):
        return _numbers(texts, None)
    texts = pc.ascii_trim_whitespace(texts)
    with suppress(pa.ArrowInvalid):
        return _numbers(texts, to_mask(pc.is_in(pc.ascii_lower(texts), strings(sorted(MISSING_WORDS)))))
    return None


def iso_dates(texts: Arrow) -> Array | None:
    """Seconds since 1970. None unless each is in the commonest forms of ISO 8601, in UTC."""
    if not pc.all(pc.match_substring_regex(texts, ISO_MOMENT)).as_py():
        return None
    with suppress(pa.ArrowInvalid):
        moments = pc.ascii_rtrim(texts, "Z").cast(pa.timestamp("us"))
        return to_numpy(moments, np.int64) / 1e6
    return None


def _numbers(texts: Arrow, is_missing: Array | None) -> Array | None:
    content, offsets = buffers(texts)
    lengths = np.diff(offsets)
    is_missing = lengths == 0 if is_missing is None else is_missing
    parts = [_bitmap(~is_missing), pa.py_buffer(offsets), pa.py_buffer(content)]
    values = to_numpy(pa.Array.from_buffers(texts.type, len(texts), parts).cast(pa.float64()), np.float64)
    if is_missing.any():
        values = np.where(is_missing, np.nan, values)
    starts = offsets[:-1][lengths > 1]
    after_zero = content[starts[content[starts] == ord("0")] + 1]
    has_codes = ((after_zero >= ord("0")) & (after_zero <= ord("9"))).any()  # such as 007
    return None if has_codes or np.fmax.reduce(np.abs(values), initial=0) >= 2**53 else values


def _bitmap(mask: Array) -> Any:
    return pa.py_buffer(np.packbits(mask, bitorder="little"))
