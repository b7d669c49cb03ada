"""Rows as a source holds them, before any column has been given a kind."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from dnn.arrays import Array
from dnn.errors import InvalidInput, listed, quoted
from dnn.table import (
    BOOLEAN,
    CATEGORY,
    DATE,
    EXPECTED,
    GAP_WORDS,
    NUMBER,
    Column,
    find_column,
    fold,
    number_text,
    parse_boolean,
    row_count,
)
from dnn_client.tables.notation import Notation, Unreadable

# What spreadsheets leave where a value is absent, beside what every reader takes for a gap.
SHEET_GAPS = GAP_WORDS | {"--", "\N{EN DASH}", "\N{EM DASH}", "n.a.", "#null!"}


@dataclass(frozen=True)
class Expected:
    """What the caller knows of a file before it is read."""

    names: Collection[str] = ()  # that its header may hold
    as_text: Collection[str] = ()  # names or positions of the columns to keep as they are written
    widths: Collection[int] = ()  # its likely numbers of columns


@dataclass(frozen=True)
class Sheet:
    source: str  # for messages
    columns: dict[str, Column]  # text is a category so far
    lines: Array  # each row's number in the source
    unit: str = "row"  # what those numbers count
    named: bool = True  # if not, the columns are called "1", "2"...
    notation: Notation = field(default_factory=Notation)
    tensor: Array | None = None  # the inputs, where the source has them as one array; the columns are then targets
    declared: Collection[str] = ()  # columns that the source itself types as categories

    @classmethod
    def of(cls, source: str, columns: dict[str, Column], tensor: Array | None = None, named: bool = True) -> "Sheet":
        rows = row_count(columns if tensor is None else tensor)
        return cls(source, columns, np.arange(1, rows + 1), named=named, tensor=tensor)

    def __len__(self) -> int:
        return len(self.lines)

    def take(self, rows: Array) -> "Sheet":
        columns = {name: column.take(rows) for name, column in self.columns.items()}
        return replace(
            self, columns=columns, lines=self.lines[rows], tensor=None if self.tensor is None else self.tensor[rows]
        )

    def with_tensor_as_columns(self) -> "Sheet":
        if self.tensor is None or self.tensor.ndim != 2 or self.columns:
            return self
        columns = dict(zip(positions(self.tensor.shape[1]), map(Column.of, self.tensor.T), strict=True))
        return replace(self, columns=columns, named=False, tensor=None)

    def find(self, wanted: str) -> str:
        """A column by its name, or else by its position from 1."""
        if (name := find_column(self.columns, wanted)) is not None:
            return name
        if wanted.isdecimal() and 1 <= int(wanted) <= len(self.columns):
            return list(self.columns)[int(wanted) - 1]
        if self.named:
            raise InvalidInput(f"{self.source} has no column {quoted(wanted)}; it has {listed(self.columns, 20)}")
        raise InvalidInput(
            f"{self.source} seems to have no header, so {quoted(wanted)} names no column: give a position "
            f"from 1 to {len(self.columns)}, or --header"
        )

    def place(self, row: int, name: str) -> str:
        return f"{self.source}, {self.unit} {self.lines[row]}, column {quoted(name) if self.named else name}"

    def typed(self, name: str, kind: str, missing: Collection[str] = (), hint: str = "") -> Column:
        """The column as the given kind. A cell that is not of it is an error that says where it is."""
        column = self.columns[name].without(missing)
        if column.kind == kind == NUMBER and column.values.dtype.kind == "f" and np.isinf(column.values).any():
            raise InvalidInput(
                f"{self.place(int(np.isinf(column.values).argmax()), name)}: infinity is not {EXPECTED[kind]}"
            )
        if kind in (column.kind, CATEGORY) or (column.kind, kind) == (BOOLEAN, NUMBER):
            return column.convert(kind, name)
        column = column.convert(CATEGORY, name)
        values = np.full(len(column.levels) + 1, np.nan)
        for code in used_levels(column):
            text = column.levels[code]
            try:
                values[code] = np.nan if text.lower() in SHEET_GAPS else self._read(text, kind, hint)
            except Unreadable as error:
                raise InvalidInput(f"{self.place(int((column.values == code).argmax()), name)}: {error}") from None
        return Column(kind, values[column.values]).without(missing)

    def matrix(self, names: Sequence[str]) -> Array:
        """(rows, names), with a number in every cell."""
        columns = [self.typed(name, NUMBER).values for name in names]
        for name, values in zip(names, columns, strict=True):
            if values.dtype.kind == "f" and (gaps := np.isnan(values)).any():
                raise InvalidInput(f"{self.place(int(gaps.argmax()), name)} is empty or NaN, and must be a number")
        return np.ascontiguousarray(np.array(columns).T)

    def _read(self, text: str, kind: str, hint: str) -> float:
        value: float | None
        if kind == BOOLEAN:
            try:
                value = parse_boolean(text)
            except ValueError:
                value = None
        else:
            value = self.notation.date(text) if kind == DATE else self.notation.number(text)
        if value is None:
            raise Unreadable(
                f"{quoted(text)} is not {EXPECTED[kind]}: correct it, or give --missing {quoted(text)}{hint}"
            )
        return value


def typed_notation(sources: Iterable[Any], columns: Iterable[Column]) -> Notation:
    """Notes the real numbers in columns that also hold text, so that no decimal mark is applied to them."""
    mixed = (cells for cells, column in zip(sources, columns, strict=False) if column.kind == CATEGORY)
    mixed = (cells for cells in mixed if not isinstance(cells, Column))
    return Notation(typed={number_text(cell) for cells in mixed for cell in cells if isinstance(cell, float)})


def used_levels(column: Column) -> list[int]:
    """The codes that occur in a category, in the order of its levels."""
    return [code for code in np.unique(column.values).tolist() if code >= 0]


def header_names(cells: Sequence[str], source: str, needed: Collection[str] | None = None) -> list[str]:
    """As pandas has it, a blank cell is called by its position, and a second "x" is "x.1".

    A name may not come twice if it is `needed` (None means all), unless its second is needed too.
    """
    names: dict[str, None] = {}
    for index, cell in enumerate(cells):
        name = " ".join(cell.split()) or f"Unnamed: {index}"
        free = next(each for count in range(len(cells)) if (each := f"{name}.{count}" if count else name) not in names)
        if free != name and (needed is None or (fold(name) in needed and fold(free) not in needed)):
            raise InvalidInput(f"{source} has two columns called {quoted(name)}: rename one")
        names[free] = None
    return list(names)


def positions(count: int) -> list[str]:
    return [str(position) for position in range(1, count + 1)]


def wanted_as_text(names: Sequence[str], expected: Expected) -> set[int]:
    wanted = set(map(fold, expected.as_text))
    return {index for index, name in enumerate(names) if fold(name) in wanted or str(index + 1) in wanted}


def join(sheets: Sequence[Sheet]) -> Sheet:
    """The parts of one source, as one."""
    first = sheets[0]
    if len(sheets) == 1:
        return first
    columns = {}
    for name in dict.fromkeys(name for sheet in sheets for name in sheet.columns):
        parts = [sheet.columns.get(name) or Column(NUMBER, np.full(len(sheet), np.nan)) for sheet in sheets]
        if len(kinds := {part.kind for part in parts}) > 1:
            kinds = {part.kind for part in parts if not part.gaps().all()} or {NUMBER}
        if len(kinds) == 1 and CATEGORY not in kinds and all(part.kind != CATEGORY for part in parts):
            columns[name] = Column(kinds.pop(), np.concatenate([part.values for part in parts]))
            continue
        codes, levels = [], list[str]()
        for part in parts:
            text = as_written(part, first.notation)
            codes.append(np.where(text.values < 0, -1, text.values + len(levels)))
            levels += text.levels
        columns[name] = Column(CATEGORY, np.concatenate(codes), levels).relabel(levels)
    tensor = None if first.tensor is None else np.concatenate([np.asarray(sheet.tensor) for sheet in sheets])
    return replace(first, columns=columns, lines=np.concatenate([sheet.lines for sheet in sheets]), tensor=tensor)


def as_written(column: Column, notation: Notation) -> Column:
    """A typed column as text that the notation reads back."""
    text = column.convert(CATEGORY, "")
    if column.kind == NUMBER and notation.decimal == ",":
        return text.relabel(level.replace(".", ",") for level in text.levels)
    return text
