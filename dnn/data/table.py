"""Typed columns. A cell type says how values are held. A column type, in `dnn.encoding`, says how they are encoded."""

import math
import numbers
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, timedelta
from decimal import Decimal
from itertools import chain, pairwise
from types import NoneType
from typing import Any

import numpy as np

from dnn._system.arrays import Array, blocks
from dnn._system.spool import page_out, streamed
from dnn.data.dates import date_text, seconds
from dnn.data.notation import CellParser
from dnn.data.numbers import PLAIN_NUMBER, number_text
from dnn.data.words import fold, read_boolean
from dnn.errors import InvalidInput, quoted

LARGEST_NUMBER = 1e150  # squares and sums of anything larger overflow float64
LAST_DATE = 253402300800  # the year 10000
MANY_TEXTS = 100


@dataclass(frozen=True, eq=False)
class CellType:
    name: str
    expected: str = field(default="", repr=False)  # in words, for an error
    read: Callable[[CellParser, str], float | None] = field(default=lambda *_: None, repr=False)
    write: Callable[[float], str] = field(default=str, repr=False)
    outside: Callable[[Array], Array | None] = field(default=lambda _: None, repr=False)  # marks impossible values

    def __reduce__(self) -> str:
        return self.name.upper()  # a copy or a pickle is the same object


def _beyond(largest: float) -> Callable[[Array], Array | None]:
    def outside(values: Array) -> Array | None:
        is_one_usual_value = values.size == 1 and not abs(values.item()) > largest  # which needs no NumPy
        return None if is_one_usual_value else np.abs(values) > np.float64(largest)

    return outside


def _not_0_or_1(values: Array) -> Array | None:
    return np.asarray((values != 0) & (values != 1) & ~np.isnan(values))


def _truth_text(value: float) -> str:
    return "true" if value else "false"


NUMBER = CellType("number", "a finite number", CellParser.number, number_text, _beyond(LARGEST_NUMBER))
BOOLEAN = CellType("boolean", "true or false", lambda _, text: read_boolean(text), _truth_text, _not_0_or_1)
DATE = CellType("date", "a date such as 2025-04-03", CellParser.date, date_text, _beyond(LAST_DATE))
TEXT = CellType("text")


@dataclass(slots=True)
class Column:
    """Numbers, booleans (0 or 1) and dates (seconds since 1970) are NaN where missing.

    The values of text are indices into `levels`, and -1 where missing.
    """

    type: CellType
    values: Array
    levels: Sequence[str] = ()
    _counts: Array | None = field(default=None, init=False, repr=False, compare=False)

    def __len__(self) -> int:
        return len(self.values)

    @classmethod
    def of_texts(cls, texts: Iterable[str], picks: Array | Sequence[int] | None = None) -> "Column":
        """A cell for each text or, given `picks`, for each index into the texts. The pick -1 is missing."""
        codes = {"": -1}
        if len(texts := list(texts)) < MANY_TEXTS:
            values = [codes.setdefault(text.strip(), len(codes) - 1) for text in texts]
        else:  # most of them repeat
            known = {text: codes.setdefault(text.strip(), len(codes) - 1) for text in dict.fromkeys(texts)}
            values = list(map(known.__getitem__, texts))
        cells = np.array(values, np.int32) if picks is None else np.array([*values, -1], np.int32).take(picks)
        return cls(TEXT, cells, list(codes)[1:])

    @classmethod
    def of(cls, values: Any) -> "Column":
        """From an array or a list. None and NaN are missing; a duration is seconds; a mix of types is text."""
        if isinstance(values, Column):
            return values
        if isinstance(values := unmasked(values), np.ndarray):
            if values.ndim != 1:
                raise InvalidInput(f"a column must have one dimension, got shape {values.shape}")
            if values.dtype.kind in "biuf":
                return cls(BOOLEAN, values.view(np.uint8)) if values.dtype == bool else cls(NUMBER, values)
            if values.dtype.kind == "M":
                since = values.astype("datetime64[us]") - np.datetime64(0, "us")
                return cls(DATE, since / np.timedelta64(1, "s"))
            if values.dtype.kind == "m":
                return cls(NUMBER, values / np.timedelta64(1, "s"))
            values = values.tolist()
        if (plain := set(map(type, values))) <= {float, NoneType}:  # as JSON mostly is, and many times faster
            return cls(NUMBER, np.array(values, np.float64))
        if plain == {str}:
            return cls.of_texts(values)
        cells = list(map(_as_python, values))
        types = {_type_of(cell) for cell in cells if cell is not None} or {NUMBER}
        if len(types) > 1 or types == {TEXT}:
            return cls.of_texts(map(_text_of, cells))
        cell_type = types.pop()
        if cell_type is NUMBER and any(isinstance(cell, int) and abs(cell) > 2**53 for cell in cells):
            return cls.of_texts(map(_text_of, cells))  # a float would round these
        convert: Callable[[Any], float] = seconds if cell_type is DATE else float
        return cls(cell_type, np.array([np.nan if cell is None else convert(cell) for cell in cells], np.float64))

    def take(self, rows: Array | slice) -> "Column":
        return Column(self.type, self.values[rows], self.levels)

    def is_missing(self) -> Array:
        is_missing: Array = self.values < 0 if self.type is TEXT else np.isnan(self.values)
        return is_missing

    def missing_count(self) -> int:
        return sum(int(Column(self.type, block).is_missing().sum()) for block in streamed(self.values))

    def counts(self) -> Array:
        """Of text: the missing values, and then the rows of each level."""
        if self._counts is None:
            self._counts = np.bincount(self.values + np.int64(1), minlength=len(self.levels) + 1)
            self._counts.flags.writeable = False
        return self._counts

    def used_levels(self) -> dict[int, str]:
        """Those that occur, by their codes."""
        return {code: self.levels[code] for code in np.flatnonzero(self.counts()[1:]).tolist()}

    def compacted(self) -> "Column":
        """Without the levels that no row has, as after taking a few rows. The others keep their order."""
        if self.type is TEXT and len(self.levels) > MANY_TEXTS * len(self):
            used, codes = np.unique(np.r_[-1, self.values], return_inverse=True)
            return Column(TEXT, codes[1:].astype(np.int32) - 1, [self.levels[code] for code in used[1:].tolist()])
        if self.type is not TEXT or (is_used := self.counts()[1:] > 0).all():
            return self
        codes = np.r_[is_used.cumsum(dtype=np.int32) - 1, np.int32(-1)]
        return Column(TEXT, codes[self.values], [self.levels[code] for code in np.flatnonzero(is_used).tolist()])

    def without_unused_levels(self) -> "Column":
        """Of text. The others are in the order of their first rows."""
        firsts = np.full(len(self.levels) + 1, len(self))
        np.minimum.at(firsts, self.values, np.arange(len(self)))
        order = np.argsort(firsts[:-1])[: np.count_nonzero(firsts[:-1] < len(self))]
        codes = np.full(len(firsts), -1, np.int32)
        codes[order] = np.arange(len(order))
        return Column(TEXT, codes[self.values], [self.levels[code] for code in order.tolist()])

    def as_text(self) -> "Column":
        if self.type is TEXT:
            return self
        distinct, codes = np.unique(self.values, return_inverse=True)
        return Column.of_texts(("" if math.isnan(value) else self.type.write(value) for value in distinct), codes)

    def texts(self) -> list[str]:
        """Each cell as text, "" where missing."""
        column = self.as_text()
        levels = [*column.levels, ""]
        return [levels[code] for code in column.values.tolist()]

    def without(self, markers: Collection[str]) -> "Column":
        """With the user's own markers, such as "-999" or "unknown", made missing."""
        if not markers:
            return self
        if self.type is TEXT:
            folded = {fold(marker) for marker in markers}
            return self.relabel(["" if fold(level) in folded else level for level in self.levels])
        hit = np.isin(self.values, marker_numbers(markers))
        return Column(self.type, np.where(hit, np.nan, self.values)) if hit.any() else self

    def relabel(self, levels: Iterable[str]) -> "Column":
        """Text with each level renamed. Equal names merge, and "" is missing."""
        return Column.of_texts(levels, self.values)


class PackedTexts(Sequence[str]):
    """Levels too many for a list, as `pack_texts` gives them. They may be mapped from a file, and may repeat."""

    def __init__(self, content: Array, offsets: Array) -> None:
        if content.dtype != np.uint8 or offsets.dtype != np.int64 or not content.ndim == offsets.ndim == 1:
            raise ValueError("packed texts are bytes, and offsets of 64 bits")
        if not len(offsets) or any((np.diff(block) < 0).any() or block[0] < 0 for block in streamed(offsets)):
            raise ValueError("the offsets of packed texts do not rise from 0")
        self.content, self.offsets = content, offsets

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, index: Any) -> Any:
        if isinstance(places := range(len(self))[index], range):
            return list(map(self.__getitem__, places))
        text = self.content[self.offsets[places] : self.offsets[places + 1]].tobytes().decode(errors="replace")
        page_out(self.content)
        page_out(self.offsets)
        return text

    def __iter__(self) -> Iterator[str]:
        for block in blocks(len(self), 1, 2**12):
            offsets = self.offsets[block.start : block.stop + 1]
            content = self.content[offsets[0] : offsets[-1]].tobytes()
            yield from (content[a:b].decode(errors="replace") for a, b in pairwise((offsets - offsets[0]).tolist()))


Table = Mapping[str, Column]
Inputs = Array | Table


class Records(Table):
    """A table of a few rows, held by row: a float for each number, boolean or date, and a string for each text.

    A NumPy call costs as much as a whole row, so a column is made only for a caller that asks for it.
    """

    __slots__ = ("places", "rows", "types")

    def __init__(self, types: Mapping[str, CellType], places: Mapping[str, int], rows: list[list[Any]]) -> None:
        self.types, self.places, self.rows = types, places, rows

    def __len__(self) -> int:
        return len(self.types)

    def __iter__(self) -> Iterator[str]:
        return iter(self.types)

    def __getitem__(self, name: str) -> Column:
        cells = self.cells(name)
        return Column.of_texts(cells) if self.types[name] is TEXT else Column(self.types[name], np.array(cells))

    def cells(self, name: str) -> list[Any]:
        place = self.places[name]
        return [row[place] for row in self.rows]


def number_matrix(table: Table, names: Sequence[str], rows: Array | slice) -> Array:
    """A new float64 array, (rows, names)."""
    if type(table) is Records:
        places = [table.places[name] for name in names]
        return np.array([[row[place] for place in places] for row in table.rows])[rows]
    return np.array([table[name].values[rows] for name in names], np.float64).T


def count_empty_rows(table: Table) -> int:
    """Those that have only missing values."""
    if type(table) is Records:
        return sum(all(cell == "" or cell != cell for cell in row) for row in table.rows)  # NaN differs from itself
    masks = (column.is_missing() for column in table.values())
    is_empty = next(masks)
    while is_empty.any() and (more := next(masks, None)) is not None:
        is_empty &= more
    return int(np.count_nonzero(is_empty))


def pack_texts(texts: Sequence[str]) -> tuple[Array, Array]:
    """As Arrow holds them: all their UTF-8 bytes, and the offsets (texts + 1,) into those."""
    if (joined := "".join(texts)).isascii():
        content, lengths = joined.encode(), map(len, texts)
    else:
        encoded = [text.encode(errors="backslashreplace") for text in texts]
        content, lengths = b"".join(encoded), map(len, encoded)
    return np.frombuffer(content, np.uint8), np.fromiter(chain([0], lengths), np.int64, len(texts) + 1).cumsum()


def unmasked(values: Any) -> Any:
    """A masked array of numbers, with NaN where it was masked. Anything else as it is."""
    is_masked = isinstance(values, np.ndarray) and hasattr(values, "filled") and values.dtype.kind in "biuf"
    return values.astype(np.float64).filled(np.nan) if is_masked else values


def marker_numbers(markers: Iterable[str]) -> list[float]:
    return [float(marker) for marker in markers if PLAIN_NUMBER.fullmatch(marker)]


def row_count(data: Inputs) -> int:
    if isinstance(data, np.ndarray):
        return len(data)
    if type(data) is Records:
        return len(data.rows)
    lengths = {len(column.values) for column in data.values()}
    if len(lengths) > 1:
        raise InvalidInput(f"the columns differ in length, from {min(lengths):,} to {max(lengths):,} rows")
    return lengths.pop() if lengths else 0


def take_rows(data: Inputs, rows: Array | slice) -> Inputs:
    return data[rows] if isinstance(data, np.ndarray) else take_table(data, rows)


def take_part(data: Inputs, rows: Array | slice) -> Inputs:
    """As `take_rows`, but no column has more levels than rows, so the work on a part does not grow with the whole."""
    if isinstance(data, np.ndarray):
        return data[rows]
    part = take_table(data, rows)
    return {name: column.compacted() if len(column.levels) > len(column) else column for name, column in part.items()}


def take_table(table: Table, rows: Array | slice) -> dict[str, Column]:
    return {name: column.take(rows) for name, column in table.items()}


def row_bytes(inputs: Inputs) -> Array:
    """About what each row takes in a message, with its texts written out."""
    if isinstance(inputs, np.ndarray):
        return np.full(len(inputs), inputs[:1].nbytes)
    sizes = np.full(row_count(inputs), 8 * len(inputs))
    for column in inputs.values():
        if column.type is TEXT:
            lengths = [len(level.encode(errors="replace")) for level in column.levels]
            sizes += np.array([*lengths, 0])[column.values]
    return sizes


def find_column(names: Collection[str], wanted: str) -> str | None:
    """The name that matches exactly or, failing that, but for letter case and spaces."""
    if wanted in names:
        return wanted
    folded = fold(wanted)
    matches = [name for name in names if fold(name) == folded]
    if len(matches) > 1:
        raise InvalidInput(f"several columns could be {quoted(wanted)}: rename all but one")
    return matches[0] if matches else None


def is_missing_value(value: Any) -> bool:
    # pandas' NA and NaT go by name, so that pandas need not be imported.
    return (
        value is None
        or type(value).__name__ in ("NAType", "NaTType")
        or (isinstance(value, float | np.floating | Decimal) and math.isnan(value))
    )


def _as_python(value: Any) -> Any:
    """None for a missing value, seconds for a duration, and a datetime for NumPy's own."""
    if isinstance(value, np.timedelta64):
        value = value / np.timedelta64(1, "s")
    elif isinstance(value, np.datetime64):
        value = value.astype("datetime64[us]").item()
    if is_missing_value(value):
        return None
    return value.total_seconds() if isinstance(value, timedelta) else value


def _type_of(value: Any) -> CellType:
    if isinstance(value, bool | np.bool_):
        return BOOLEAN
    if isinstance(value, numbers.Real | Decimal):
        return NUMBER
    return DATE if isinstance(value, date) else TEXT


def _text_of(value: Any) -> str:
    if value is None:
        return ""
    if isinstance(value, bytes):  # as Impala, Hive and NumPy store text
        return value.decode(errors="backslashreplace")
    cell_type = _type_of(value)
    return cell_type.write(value) if cell_type in (NUMBER, BOOLEAN) else str(value)


def stacked(parts: Sequence[Any]) -> Inputs:
    """Of arrays, or of tables whose columns have the same names and types. For a few rows each."""
    if isinstance(parts[0], np.ndarray):
        return np.concatenate(parts)
    if all(type(part) is Records for part in parts):
        return Records(parts[0].types, parts[0].places, [row for part in parts for row in part.rows])
    table = {}
    for name, first in parts[0].items():
        columns = [part[name] for part in parts]
        if first.type is TEXT:
            table[name] = Column.of_texts(chain.from_iterable(map(Column.texts, columns)))
        else:
            table[name] = Column(first.type, np.concatenate([column.values for column in columns]))
    return table
