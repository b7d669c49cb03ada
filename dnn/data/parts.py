"""A source that may be larger than memory: its parts wait in a spool, and a sample stands in for them in guesses."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from zlib import crc32

import numpy as np

from dnn._system.arrays import Array
from dnn._system.resources import return_free_memory
from dnn._system.spool import Spool
from dnn.data.sheet import Sheet, join
from dnn.data.table import TEXT, Column, Table

WHOLE_BYTES = 2**25  # up to which the rows are held as one sheet
SAMPLE_ROWS, SAMPLE_BYTES = 200_000, 2**25  # at most
SAMPLED_VALUES, MOST_ROWS_OF_VALUE = 10_000, 200
PART_ROWS, PART_BYTES = 4000, 2**23  # either is enough
BYTES_PER_LEVEL, BYTES_PER_COLUMN = 70, 250  # of the objects, beside the characters and the values
# Of the values that a sample lacks: the lowest and the highest numbers, the texts, and the rows of each.
EXTREME_NUMBERS, RARE_TEXTS, RARE_ROWS = 16, 100_000, 3


@dataclass(frozen=True)
class Parts:
    """They can be gone through several times, and all have the same columns."""

    sample: Sheet  # a uniform one, in the source's order, and with the last row
    read: Callable[[], Iterator[Sheet]] | None = None  # None if the sample is all the rows

    @classmethod
    def of(cls, sheets: Iterable[Sheet]) -> "Parts":
        held, rest = hold_first(sheets)
        if rest is None:
            return cls(join(held))
        first, names, spool = _emptied(held[0]), dict[str, None](), Spool[tuple[Table, Array, Array | None]]()

        def spooled() -> Iterator[Sheet]:
            for sheet in rest:
                names.update(dict.fromkeys(sheet.columns))
                spool.append((sheet.columns, sheet.lines, sheet.tensor))
                yield sheet

        def read() -> Iterator[Sheet]:
            for columns, lines, tensor in spool:
                sheet = replace(first, columns=dict(columns), lines=lines, tensor=tensor)
                yield replace(sheet, columns={name: sheet.column_or_missing(name) for name in names})

        sample = _uniform_sample(spooled())
        return cls(replace(sample, columns={name: sample.column_or_missing(name) for name in names}), read)

    @property
    def is_whole(self) -> bool:
        return self.read is None

    def __iter__(self) -> Iterator[Sheet]:
        return self.read() if self.read else iter([self.sample])

    def map(self, change: Callable[[Sheet], Sheet]) -> "Parts":
        """`change` is applied again each time that they are gone through."""
        return Parts(change(self.sample), None if self.is_whole else lambda: map(change, self))

    def where(self, is_kept: Callable[[Sheet], Array]) -> "Parts":
        """If few rows are left, they get a new sample."""
        kept = self.map(partial(_where, is_kept))
        if self.is_whole or 2 * len(kept.sample) >= len(self.sample):
            return kept
        return replace(kept, sample=_uniform_sample(kept))

    def sample_of(self, select: Callable[[Sheet], Sheet]) -> Sheet:
        """A few columns of the sample, and rows with the values that it lacks, such as a rare class or an outlier."""
        return select(self.sample) if self.is_whole else with_rare_values(select(self.sample), map(select, self))


def hold_first(sheets: Iterable[Sheet]) -> tuple[list[Sheet], Iterator[Sheet] | None]:
    """All of them and None, if they fit in memory. Otherwise the first few, and an iterator that starts with those."""
    held, size, sheets = list[Sheet](), 0, _coalesced(_then_freeing(sheets))
    for sheet in sheets:
        if size > WHOLE_BYTES:
            return held, chain(_drained(held), [sheet], sheets)
        size += sheet_bytes(sheet)
        held.append(sheet)
    return held, None


def _then_freeing(sheets: Iterable[Sheet]) -> Iterator[Sheet]:
    """What reading a large source took goes back to the system, before the next step needs as much."""
    size = 0
    for sheet in sheets:
        size += sheet_bytes(sheet)
        yield sheet
    if size > PART_BYTES:
        return_free_memory()


def _coalesced(sheets: Iterable[Sheet]) -> Iterator[Sheet]:
    """Each column of each part has a cost of its own, which the short parts of a wide table would pay too often."""
    pending, rows, size = list[Sheet](), 0, 0
    for sheet in sheets:
        pending.append(sheet)
        rows, size = rows + len(sheet), size + sheet_bytes(sheet)
        if rows >= PART_ROWS or size >= PART_BYTES:
            yield join(pending)
            pending, rows, size = [], 0, 0
    if pending:
        yield join(pending)


def sheet_bytes(sheet: Sheet) -> int:
    tensor_bytes = 0 if sheet.tensor is None else sheet.tensor.nbytes
    return sheet.lines.nbytes + tensor_bytes + sum(map(_column_bytes, sheet.columns.values()))


def with_rare_values(sample: Sheet, parts: Iterable[Sheet]) -> Sheet:
    """Of the columns alone."""
    finders = {name: _RareValues(column) for name, column in sample.columns.items()}
    found = [replace(sample, tensor=None)]
    for part in parts:
        rows = np.unique(np.concatenate([finders[name].rows_in(column) for name, column in part.columns.items()]))
        if len(rows):
            found.append(_take(part, rows))
    return join(found)


def distinct_sample(parts: Iterable[Column]) -> Column:
    """Of text: the rows of some of its values, which their hashes choose (Gibbons 2001). Large counts are capped."""
    counts, bound = Counter[str](), 2**32
    for part in parts:
        pairs = zip(["", *part.levels], part.counts().tolist(), strict=True)
        counts.update({level: rows for level, rows in pairs if rows and _hash(level) < bound})
        while len(counts) > SAMPLED_VALUES:
            bound //= 2
            counts = Counter({level: rows for level, rows in counts.items() if _hash(level) < bound})
    rows = np.minimum(list(counts.values()), MOST_ROWS_OF_VALUE)
    return Column.of_texts(counts, np.arange(len(counts)).repeat(rows))


def _hash(level: str) -> int:
    return crc32(level.encode(errors="replace")) * 0x9E3779B1 % 2**32


class _RareValues:
    """Finds those of one column that have not been seen."""

    def __init__(self, sample: Column) -> None:
        self.texts = set(sample.used_levels().values()) if sample.type is TEXT else set()
        self.extremes = np.empty(0) if sample.type is TEXT else _extremes(sample.values)

    def rows_in(self, column: Column) -> Array:
        if column.type is not TEXT:
            seen, self.extremes = self.extremes, _extremes(np.r_[self.extremes, column.values])
            values = np.setdiff1d(self.extremes, seen).tolist()
        elif len(self.texts) < RARE_TEXTS:
            new = {code: level for code, level in column.used_levels().items() if level not in self.texts}
            self.texts.update(new.values())
            values = list(new)
        else:
            values = []
        rows = np.flatnonzero(np.isin(column.values, values))
        rows = rows[np.argsort(column.values[rows], kind="stable")]
        ordered = column.values[rows]
        return np.asarray(rows[np.arange(len(rows)) - ordered.searchsorted(ordered) < RARE_ROWS])


def _extremes(values: Array) -> Array:
    distinct = np.unique(values[~np.isnan(values)])
    return np.union1d(distinct[:EXTREME_NUMBERS], distinct[-EXTREME_NUMBERS:])


def _uniform_sample(sheets: Iterable[Sheet]) -> Sheet:
    """Bernoulli sampling, at a rate that is halved whenever the sample is too large."""
    rng, rate, size, count = np.random.default_rng(0), 1.0, 0, 0
    kept: list[Sheet] = []
    for sheet in sheets:
        if not kept:
            kept.append(last := _emptied(sheet))
        if len(sheet):  # its last row waits, to be the last of all or to take its chance
            kept.append(_take(last, rng.random(len(last)) < rate))
            kept.append(_take(sheet, np.flatnonzero(rng.random(len(sheet) - 1) < rate)))
            last = _take(sheet, np.array([-1]))
            size, count = size + sheet_bytes(kept[-1]), count + len(kept[-1])
        while size > SAMPLE_BYTES or count > SAMPLE_ROWS:
            kept[1:] = [_take(each, rng.random(len(each)) < 0.5) for each in kept[1:]]
            rate, size, count = rate / 2, sum(map(sheet_bytes, kept)), sum(map(len, kept))
        kept[1:] = filter(len, kept[1:])
    return join([*kept, last])


def _take(sheet: Sheet, rows: Array) -> Sheet:
    columns = {name: column.take(rows).compacted() for name, column in sheet.columns.items()}
    tensor = None if sheet.tensor is None else sheet.tensor[rows]
    return replace(sheet, columns=columns, lines=sheet.lines[rows], tensor=tensor, files=())


def _emptied(sheet: Sheet) -> Sheet:
    return _take(sheet, np.arange(0))


def _where(is_kept: Callable[[Sheet], Array], sheet: Sheet) -> Sheet:
    return sheet if (rows := is_kept(sheet)).all() else sheet.take(rows)


def _drained(sheets: list[Sheet]) -> Iterator[Sheet]:
    while sheets:
        yield sheets.pop(0)


def _column_bytes(column: Column) -> int:
    levels = BYTES_PER_LEVEL * len(column.levels) + sum(map(len, column.levels)) if column.levels else 0
    return BYTES_PER_COLUMN + column.values.nbytes + levels
