"""Joins parts into one sheet or dataset. What would not fit in memory is mapped from a temporary file."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any

import numpy as np

from dnn._system.arrays import Array
from dnn._system.spool import Spool, page_out, scratch_array
from dnn.data.dataset import Dataset, compact
from dnn.data.parts import BYTES_PER_LEVEL, hold_first
from dnn.data.sheet import Sheet, as_written, common_type, join
from dnn.data.table import TEXT, CellType, Column, PackedTexts, pack_texts

DICTIONARY_BYTES = 2**24  # of all the columns
FEW_LEVELS = 1000  # of a column, which always have room
LINES, TENSOR = 0, 1  # the keys of those arrays, beside the columns' names


def join_datasets(parts: Iterable[Dataset]) -> Dataset:
    """All but the rows are as in the first."""
    first = next(parts := iter(parts))
    sheet = join_any_size(map(_as_sheet, chain([first], parts)))
    tables = defaultdict[str, dict[str, Column]](dict)
    for key, column in sheet.columns.items():
        section, _, name = key.partition(".")
        tables[section][name] = column
    inputs = tables["inputs"] if sheet.tensor is None else sheet.tensor
    return replace(first, inputs=inputs, targets=tables["targets"], extras=tables["extras"])


def _as_sheet(data: Dataset) -> Sheet:
    tensor, inputs = (data.inputs, {}) if isinstance(data.inputs, np.ndarray) else (None, data.inputs)
    tables = {"inputs": inputs, "targets": data.targets, "extras": data.extras}
    columns = {f"{section}.{name}": column for section, table in tables.items() for name, column in table.items()}
    return Sheet.of("", columns, tensor)


def join_any_size(sheets: Iterable[Sheet]) -> Sheet:
    """As `join`, for parts that have the same columns."""
    held, rest = hold_first(sheets)
    if rest is None:
        return join(held)
    first, spool = held[0], Spool[tuple[dict[str, Column], dict[int, Array]]]()
    layouts, rows = defaultdict[Any, _Layout](_Layout), 0
    for sheet in rest:
        columns = {name: layouts[name].note_column(column) for name, column in sheet.columns.items()}
        arrays = {LINES: sheet.lines} | ({} if sheet.tensor is None else {TENSOR: sheet.tensor})
        spool.append((columns, {key: layouts[key].note(array) for key, array in arrays.items()}))
        rows += len(sheet)
    joined, levels = _allocate(layouts, rows), _Levels()
    start = 0
    for columns, arrays in spool:
        part = slice(start, start := start + len(arrays[LINES]))
        for key, array in arrays.items():
            joined[key][part] = array
            page_out(joined[key])
        for name, column in columns.items():
            is_text = layouts[name].type is TEXT
            values = levels.codes(name, as_written(column, first.parser.notation)) if is_text else column.values
            joined[name][part] = values
            page_out(joined[name])
    table = {name: Column(layouts[name].type, joined[name], levels.of(name)) for name in first.columns}
    return replace(first, columns=table, lines=joined[LINES], tensor=joined.get(TENSOR), files=())


@dataclass
class _Layout:
    """What the parts of one array have in common."""

    dtype: np.dtype[Any] = np.dtype(np.uint8)
    row_shape: tuple[int, ...] = ()
    types: set[CellType] = field(default_factory=set)
    filled_types: set[CellType] = field(default_factory=set)

    @property
    def type(self) -> CellType:
        return common_type(self.types, self.filled_types)

    def note(self, array: Array) -> Array:
        """Returns it in its smallest type."""
        array = compact(array)
        self.dtype, self.row_shape = np.result_type(self.dtype, array), array.shape[1:]
        return array

    def note_column(self, column: Column) -> Column:
        self.types.add(column.type)
        if not column.is_missing().all():
            self.filled_types.add(column.type)
        return column if column.type is TEXT else Column(column.type, self.note(column.values))


def _allocate(layouts: dict[Any, _Layout], rows: int) -> dict[Any, Array]:
    """In one file, however many they are."""
    dtypes = {key: np.dtype(np.int32) if each.type is TEXT else each.dtype for key, each in layouts.items()}
    sizes = {key: rows * math.prod(each.row_shape) * dtypes[key].itemsize for key, each in layouts.items()}
    content, start, arrays = scratch_array((sum(sizes.values()) + 8 * len(sizes),), np.uint8), 0, {}
    for key, size in sizes.items():
        arrays[key] = content[start : start + size].view(dtypes[key]).reshape(rows, *layouts[key].row_shape)
        start += size + -size % 8
    return arrays


class _Levels:
    """The dictionaries of the text columns. Once they are full, further levels go to a spool, where they may repeat."""

    def __init__(self) -> None:
        self.known = defaultdict[str, dict[str, int]](dict)
        self.counts = defaultdict[str, int](int)
        self.overflow: dict[str, Spool[tuple[Array, Array]]] = {}
        self.spool, self.size = Spool[tuple[Array, Array]](), 0

    def codes(self, name: str, column: Column) -> Array:
        known, count = self.known[name], self.counts[name]
        new = [level for level in column.levels if level not in known]
        added = dict(zip(new, range(count, count + len(new)), strict=True))
        self.counts[name] += len(new)
        self.size += 2 * BYTES_PER_LEVEL * len(new) + sum(map(len, new))
        if name not in self.overflow and (self.size <= DICTIONARY_BYTES or self.counts[name] <= FEW_LEVELS):
            known |= added
        elif new:
            self.overflow.setdefault(name, Spool(self.spool)).append(pack_texts(new))
        codes = [known[level] if level in known else added[level] for level in column.levels]
        return np.array([*codes, -1], np.int32).take(column.values)

    def of(self, name: str) -> Sequence[str]:
        if name not in self.overflow:
            return list(self.known[name])

        def batches() -> Iterator[tuple[Array, Array]]:
            return chain([pack_texts(list(self.known[name]))], self.overflow[name])

        content = scratch_array((sum(len(each) for each, _ in batches()),), np.uint8, is_mapped=True)
        offsets = scratch_array((self.counts[name] + 1,), np.int64, is_mapped=True)
        start = count = 0
        for own_content, own_offsets in batches():
            content[start : start + len(own_content)] = own_content
            offsets[count : count + len(own_offsets)] = own_offsets + start
            start, count = start + len(own_content), count + len(own_offsets) - 1
            page_out(content)
            page_out(offsets)
        return PackedTexts(content, offsets)
