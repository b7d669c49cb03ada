"""Rows as a source holds them, before any column has been given a type."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, count
from typing import TypeVar

import numpy as np

from dnn._system.arrays import Array
from dnn.data.images import ImageInfo
from dnn.data.notation import OPEN, CellParser, Notation, Unreadable
from dnn.data.table import BOOLEAN, DATE, NUMBER, TEXT, CellType, Column, find_column, row_count, take_table
from dnn.data.words import SHEET_MISSING_WORDS, UNKNOWN_WORDS, fold
from dnn.errors import InvalidInput, listed, quoted
from dnn.options import option

T = TypeVar("T")

EVERY_COLUMN = "*"
MANY_LEVELS = 500  # which Arrow parses faster than Python does
CATEGORY = "category"  # the type of what a source itself marks as labels


@dataclass(frozen=True, kw_only=True)
class Expected:
    """What the caller knows of some data before it is read."""

    reader: str = ""  # the model that it is for, if any
    names: Collection[str] = ()  # that its header may hold
    as_text: Collection[str] = ()  # names or positions of the columns to keep as they are written
    numeric: Collection[str] = ()  # the columns that are known to hold numbers or dates
    labels: Collection[str] = ()  # and those whose text is known to tell nothing of the notation
    orders: Mapping[int, Sequence[str]] = field(default_factory=dict)  # its names if it has none, by their number
    widths: Collection[int] = ()  # its likely numbers of columns
    notation: Notation = OPEN
    keeps_empty_rows: bool = (
        False  # within the table, as rows of missing values, so that answers stay beside their rows
    )
    image: ImageInfo | None = None  # what pictures are to become

    def evidence(self, names: Sequence[str], columns: Sequence[T], own: bool) -> Iterator[T]:
        """Text that may show the notation: of the numeric columns (or all, if none is known), or else of the rest."""
        if list(names) == positions(len(names)) or not indices_of(self.names, names):
            names = self.orders.get(len(names), names)
        unlabelled = set(range(len(names))) - indices_of(self.labels, names)
        numeric = indices_of(self.numeric, names) or unlabelled
        yield from (columns[index] for index in sorted(numeric if own else unlabelled - numeric) if columns)


def _rows_by_text(column: Column) -> dict[str, int]:
    if column.type is not TEXT:
        return {}
    missing, *rows = column.counts().tolist()
    return {"": missing} | dict(zip(column.levels, rows, strict=True))


@dataclass(kw_only=True, slots=True)
class Sheet:
    source: str  # for messages
    columns: dict[str, Column]
    lines: Array  # each row's number in the source
    unit: str = "row"  # what those numbers count
    named: bool = True  # if not, the columns are called "1", "2"...
    ordered: bool = True  # false where the source has names only, as a protobuf Struct has
    parser: CellParser = field(default_factory=CellParser)
    tensor: Array | None = None  # the inputs, where the source has them as one array; the columns are then targets
    declared: Mapping[str, str] = field(default_factory=dict)  # the types that the source itself gives
    categorical: Collection[str] = ()  # those of them that only a dtype gives, which people also use to save memory
    file_format: str = ""  # "xlsx" or "parquet", in which answers can be given too
    files: Sequence[str] = ()  # the pictures' names, if the tensor was made of pictures

    @classmethod
    def of(cls, source: str, columns: dict[str, Column], tensor: Array | None = None, named: bool = True) -> "Sheet":
        lines = np.arange(1, row_count(columns if tensor is None else tensor) + 1)
        return cls(source=source, columns=columns, lines=lines, named=named, tensor=tensor)

    def __len__(self) -> int:
        return len(self.lines)

    def take(self, rows: Array) -> "Sheet":
        columns = take_table(self.columns, rows)
        tensor = None if self.tensor is None else self.tensor[rows]
        return replace(self, columns=columns, lines=self.lines[rows], tensor=tensor, files=())

    def column_or_missing(self, name: str) -> Column:
        """A part may lack a column that others have, as records do."""
        return self.columns[name] if name in self.columns else Column(NUMBER, np.full(len(self), np.nan))

    def with_tensor_as_columns(self) -> "Sheet":
        if self.tensor is None or self.tensor.ndim != 2 or self.columns:
            return self
        columns = dict(zip(positions(self.tensor.shape[1]), map(Column.of, self.tensor.T), strict=True))
        return replace(self, columns=columns, named=False, tensor=None)

    def show_notation(self, expected: Expected, only_dates: bool = False) -> None:
        """Gives the parser the text of its columns as evidence."""
        columns = expected.evidence(list(self.columns), list(self.columns.values()), own=True)
        self.parser.observe(map(_rows_by_text, columns), only_dates)

    def find(self, wanted: str) -> str:
        """A column by its name, or else by its position from 1."""
        if (name := find_column(self.columns, wanted)) is not None:
            return name
        if self.ordered and wanted in (places := positions(len(self.columns))):
            return list(self.columns)[places.index(wanted)]
        if self.named:
            raise InvalidInput(f"{self.source} has no column {quoted(wanted)}; it has {listed(self.columns, 20)}")
        header = f", or {option('reading.header', True)}" if self.unit == "line" else ""
        raise InvalidInput(
            f"{self.source} seems to have no header, so {quoted(wanted)} names no column: give a position "
            f"from 1 to {len(self.columns)}{header}"
        )

    def place(self, row: int | np.intp, name: str) -> str:
        return f"{self.source}, {self.unit} {self.lines[row]}, column {quoted(name) if self.named else name}"

    def typed(self, name: str, wanted: CellType, missing: Collection[str] = (), hint: str = "") -> Column:
        """The column in the given type. A cell that is not of it is an error that says where it is."""
        column = self.columns[name].without(missing) if missing else self.columns[name]
        if column.type is not wanted:
            self._check_range(name, column)
            if {column.type, wanted} == {BOOLEAN, NUMBER}:
                column = Column(wanted, column.values)
            elif wanted is TEXT:  # in a text file, this part's numbers may be the other parts' text
                column = as_written(column, self.parser.notation) if self.parser.separator else column.as_text()
            else:
                column = self._parse(name, column.as_text(), wanted, hint).without(missing)
        if wanted is not TEXT:
            self._check_range(name, column)
        return column

    def matrix(self, names: Sequence[str]) -> Array:
        """(rows, names), with a number in every cell."""
        columns = [self.typed(name, NUMBER).values for name in names]
        for name, values in zip(names, columns, strict=True):
            if values.dtype.kind == "f" and (is_missing := np.isnan(values)).any():
                raise InvalidInput(f"{self.place(is_missing.argmax(), name)} is empty or NaN, and must be a number")
        return np.ascontiguousarray(np.array(columns).T)

    def _check_range(self, name: str, column: Column) -> None:
        if (wrong := column.type.outside(column.values)) is not None and wrong.any():
            value = column.values[wrong][0]
            raise InvalidInput(
                f"{self.place(wrong.argmax(), name)}: {'infinity' if np.isinf(value) else f'{value:g}'} is out of "
                f"range for a {column.type.name}; replace it, or leave the cell empty"
            )

    def _parse(self, name: str, column: Column, wanted: CellType, hint: str) -> Column:
        if len(column.levels) > MANY_LEVELS and (plain := self._parse_plain(column.levels, wanted)) is not None:
            return Column(wanted, np.r_[plain, np.nan][column.values])
        values = np.full(len(column.levels) + 1, np.nan)
        for code, text in column.used_levels().items():
            if text.lower() in SHEET_MISSING_WORDS or text.lower() in UNKNOWN_WORDS:
                continue
            try:
                if (value := wanted.read(self.parser, text)) is None:
                    marker = option("reading.missing", [text] if len(text) <= 60 else None)
                    raise Unreadable(f"{quoted(text)} is not {wanted.expected}: correct it, or give {marker}{hint}")
            except Unreadable as error:
                raise InvalidInput(f"{self.place((column.values == code).argmax(), name)}: {error}") from None
            values[code] = value
        return Column(wanted, values[column.values])

    def _parse_plain(self, texts: Sequence[str], wanted: CellType) -> Array | None:
        """All at once, unless one needs interpreting."""
        from dnn.data.arrow import iso_dates, plain_numbers, strings

        if wanted is NUMBER:
            return plain_numbers(strings(texts), self.parser.plain_mark)
        return iso_dates(strings(texts)) if wanted is DATE else None


def header_names(cells: Sequence[str], source: str, needed: Collection[str] | None = None) -> list[str]:
    """As pandas has it, a blank cell is called by its position, and a second "x" is "x.1".

    A name may not come twice if it is `needed` (None means all), unless its second is needed too.
    """
    names: dict[str, None] = {}
    numbers = defaultdict[str, Iterator[int]](lambda: count(1))
    for index, cell in enumerate(cells):
        name = free = " ".join(cell.split()) or f"Unnamed: {index}"
        if name in names:
            free = next(each for number in numbers[name] if (each := f"{name}.{number}") not in names)
            if needed is None or (fold(name) in needed and fold(free) not in needed):
                raise InvalidInput(f"{source} has two columns called {quoted(name)}: rename one")
        names[free] = None
    return list(names)


def positions(width: int) -> list[str]:
    return [str(position) for position in range(1, width + 1)]


def indices_of(wanted: Collection[str], names: Sequence[str]) -> set[int]:
    folded = set(map(fold, wanted))
    return {index for index, name in enumerate(names) if fold(name) in folded}


def numbered(sheets: Iterable[Sheet]) -> Iterator[Sheet]:
    """Each part's rows count on from those of the parts before."""
    before = 0
    for sheet in sheets:
        yield replace(sheet, lines=sheet.lines + before)
        before += len(sheet)


def join(sheets: Sequence[Sheet]) -> Sheet:
    """The parts of one source, as one."""
    first = sheets[0]
    if len(sheets) == 1:
        return first
    columns = {}
    for name in dict.fromkeys(chain.from_iterable(sheet.columns for sheet in sheets)):
        columns[name] = _join_column([sheet.column_or_missing(name) for sheet in sheets], first.parser.notation)
    tensor = None if first.tensor is None else np.concatenate([np.asarray(sheet.tensor) for sheet in sheets])
    lines = np.concatenate([sheet.lines for sheet in sheets])
    return replace(first, columns=columns, lines=lines, tensor=tensor, files=())


def common_type(types: Collection[CellType], filled_types: Collection[CellType]) -> CellType:
    """Of a column's parts, from the types of them all and of those that have any value. A mix is text."""
    if TEXT in types or len(filled_types) > 1:
        return TEXT
    return next(iter(filled_types or (types if len(types) == 1 else [NUMBER])))


def as_written(part: Column, notation: Notation) -> Column:
    """As text that the notation reads back."""
    text = part.as_text()
    if part.type is NUMBER and notation.decimal == ",":
        return text.relabel(level.replace(".", ",") for level in text.levels)
    return text


def _join_column(parts: list[Column], notation: Notation) -> Column:
    types = {part.type for part in parts}
    filled_types = types if len(types) == 1 else {part.type for part in parts if not part.is_missing().all()}
    if (cell_type := common_type(types, filled_types)) is not TEXT:
        return Column(cell_type, np.concatenate([part.values for part in parts]))
    codes, levels = [], list[str]()
    for part in parts:
        text = as_written(part, notation)
        codes.append(np.where(text.values < 0, -1, text.values + len(levels)))
        levels += text.levels
    return Column.of_texts(levels, np.concatenate(codes))
