"""Python's own tables as sheets: frames, dicts of columns, lists of records and arrays."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from dnn._system.arrays import Array
from dnn.data.numbers import number_text
from dnn.data.sheet import CATEGORY, Sheet, header_names, positions
from dnn.data.table import TEXT, Column, is_missing_value, unmasked
from dnn.data.words import unnamed_targets
from dnn.errors import InvalidInput, counted, quoted

PLAIN = (np.ndarray, list, tuple, Column)
NESTED = {list, tuple, dict, np.ndarray}
LONGEST_PREFIX = 256
MANY_ROWS = 2000  # from which Arrow reads a column of text faster than a list does


def is_table(data: Any) -> bool:
    """As opposed to an array, or a list of rows."""
    if isinstance(data, np.ndarray):
        return data.dtype.names is not None
    if isinstance(data, list | tuple):
        return bool(data) and isinstance(data[0], Mapping)
    return isinstance(data, Mapping) or hasattr(type(data), "columns")


def to_sheet(data: Any, source: str = "the data") -> Sheet:
    if isinstance(data, Sheet):
        return data
    if not is_table(data):
        return _from_rows(data, source)
    if isinstance(data, np.ndarray):
        return from_columns({name: data[name] for name in data.dtype.names or ()}, source)
    if not isinstance(data, Mapping | list | tuple):
        return from_columns(_columns_of_frame(data, source), source)
    if isinstance(data, Mapping) and (columns := as_columns(data, source)) is not None:
        return from_columns(columns, source)
    records = [data] if isinstance(data, Mapping) else data
    if not all(isinstance(record, Mapping) for record in records):
        raise InvalidInput(f"{source} mixes records with other values")
    flat = [dict(flatten(record)) for record in records]
    keys = dict.fromkeys(key for record in flat for key in record)
    return from_columns({key: [record.get(key) for record in flat] for key in keys}, source)


def as_columns(data: Mapping[Any, Any], source: str) -> Mapping[Any, Any] | None:
    """None if it is one record."""
    if data and all(map(_is_indexed, data.values())):  # pandas' to_dict and to_json
        index = dict.fromkeys(key for column in data.values() for key in column)
        return {name: [column.get(key) for key in index] for name, column in data.items()}
    if not any(map(_is_sequence, data.values())):
        return None
    if not all(map(_is_sequence, data.values())):
        raise InvalidInput(f"{source} mixes columns with single values: put one record in a list")
    return data


def from_columns(columns: Mapping[Any, Any], source: str, named: bool = True, names: Sequence[str] = ()) -> Sheet:
    typed, categorical, numbers = {}, set(), set()
    for name, values in zip(names or header_names(list(map(str, columns)), source), columns.values(), strict=True):
        cells, is_categorical = (values, False) if isinstance(values, PLAIN) else _cells_of_series(values)
        if is_categorical:
            categorical.add(name)
        for part, own in _spread(name, cells).items():
            if part in typed:
                raise InvalidInput(f"{source} has two columns called {quoted(part)}: rename one")
            typed[part] = Column.of(own)
            if typed[part].type is TEXT and not isinstance(own, Column):
                numbers |= numbers_among(own)
    sheet = Sheet.of(source, typed, named=named)
    sheet.declared, sheet.categorical = dict.fromkeys(categorical, CATEGORY), categorical
    sheet.parser.typed = numbers
    return sheet


def _spread(name: str, cells: Any) -> dict[str, Any]:
    """A column of lists or structs as several columns, named as a record's would be."""
    if isinstance(cells, Column) or (isinstance(cells, np.ndarray) and cells.dtype != object and cells.ndim < 2):
        return {name: cells}
    if not NESTED.intersection(map(type, cells)):
        return {name: cells}
    records = [{} if is_missing_value(cell) else dict(flatten({name: cell})) for cell in cells]
    keys = dict.fromkeys(key for record in records for key in record)
    return {key: [record.get(key) for record in records] for key in keys} or {name: [None] * len(records)}


def numbers_among(cells: Iterable[Any]) -> set[str]:
    """The real numbers in a column that also holds text, to which no decimal mark applies."""
    return {number_text(cell) for cell in cells if isinstance(cell, float)}


def to_targets(y: Any) -> dict[str, Column]:
    if isinstance(y, Sheet) or is_table(y):
        return to_sheet(y, "the targets").columns
    if hasattr(y, "to_list"):  # a series
        name = getattr(y, "name", None)
        return from_columns({"target" if name in (None, "") else name: y}, "the targets").columns
    array = y if isinstance(y, np.ndarray) else np.array(y, dtype=object)
    if array.dtype == object and set(map(type, array.flat)) == {int}:
        array = np.array(array.tolist()) if max(map(abs, array.flat)) < 2**63 else array  # exact, as floats are not
    if array.ndim not in (1, 2) or 0 in array.shape[1:] or (array.dtype == object and any(map(_is_nested, array.flat))):
        raise InvalidInput("the targets must be one value, or one list of equal length, for each row")
    columns = [array] if array.ndim == 1 else list(array.T)
    return dict(zip(unnamed_targets(len(columns)), map(Column.of, columns), strict=True))


def to_tensor(data: Any) -> Array | None:
    """None unless it is an array of numbers, or lists that make one."""
    if _has_text(data):  # NumPy would give every cell the room of the longest
        return None
    try:
        array = np.asarray(unmasked(data))
    except ValueError:
        return None
    if array.dtype.kind not in "biuf":
        return None
    return array[..., 0] if array.ndim == 4 and array.shape[-1] == 1 else np.atleast_1d(array)  # of one channel


def flatten(record: Mapping[Any, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """{"a": {"b": 1}, "c": [2, 3]} has the columns a.b, c.1 and c.2."""
    if len(prefix) > LONGEST_PREFIX:  # it is repeated for every cell within
        raise InvalidInput(f"{quoted(prefix)} is nested too deeply, or is too long a name for a list or an object")
    for key, value in record.items():
        if isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.ndim):
            yield from flatten(dict(enumerate(value, 1)), f"{prefix}{key}.")
        elif isinstance(value, Mapping):
            yield from flatten(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def _from_rows(data: Any, source: str) -> Sheet:
    if hasattr(data, "index") and hasattr(data, "to_dict") and not isinstance(next(iter(data.index), 0), int):
        return to_sheet(data.to_dict(), source)  # one row of a pandas frame
    if (tensor := to_tensor(data)) is not None:
        return Sheet.of(source, {}, tensor, named=False)
    if isinstance(data, list | tuple) and isinstance(data[0], list | tuple):
        _check_widths(data, source)
    cells = np.atleast_2d(np.array(data, dtype=object))
    if cells.ndim != 2 or any(map(_is_nested, cells.flat)):
        raise InvalidInput(
            f"{source} must be rows of equal length, whose cells are numbers, texts, booleans or missing values"
        )
    return from_columns(dict(zip(positions(cells.shape[1]), cells.T, strict=True)), source, named=False)


def _has_text(cells: Any) -> bool:
    types = set(map(type, cells)) if isinstance(cells, list | tuple) else set()
    return str in types or bool(types & {list, tuple} and any(map(_has_text, cells)))


def _check_widths(rows: Sequence[Any], source: str) -> None:
    for number, row in enumerate(rows, 1):
        if (width := len(row) if _is_sequence(row) else 1) != len(rows[0]):
            raise InvalidInput(
                f"the rows of {source} differ in length: row {number} has {counted(width, 'value')}, "
                f"and row 1 has {len(rows[0]):,}"
            )


def _columns_of_frame(data: Any, source: str) -> dict[Any, Any]:
    import narwhals

    try:
        frame = narwhals.from_native(data)
    except (TypeError, narwhals.exceptions.DuplicateError) as error:
        raise InvalidInput(f"{source} cannot be read as a frame: {quoted(error, 200)}") from None
    if not isinstance(frame, narwhals.DataFrame):
        raise InvalidInput(f"{source} is a lazy frame: call its .collect() first")
    return {name: frame.get_column(name) for name in frame.columns}


def _cells_of_series(values: Any) -> tuple[Any, bool]:
    """An array or a list, and whether the series is typed as categories."""
    import narwhals

    series = narwhals.from_native(values, series_only=True, pass_through=True)
    if not isinstance(series, narwhals.Series):
        return list(values), False
    dtype = series.dtype
    is_plain = dtype.is_numeric() or dtype.is_temporal() or dtype == narwhals.Boolean
    if (
        is_plain
        and dtype not in (narwhals.Int128, narwhals.UInt128)
        and (array := series.to_numpy()).dtype.kind in "biufMm"
        and not (
            dtype.is_integer() and array.dtype.kind == "f" and (np.abs(array) >= 2**53).any()
        )  # rounded, for missing values
    ):
        return array, False
    is_categorical = dtype in (narwhals.Categorical, narwhals.Enum)
    if len(series) >= MANY_ROWS and (is_categorical or dtype == narwhals.String) and (texts := _texts_of(series)):
        return texts, is_categorical
    return series.to_list(), is_categorical


def _texts_of(series: Any) -> Column | None:
    """None unless every value is a string or missing: pandas may hold anything among strings, or as a category."""
    import pyarrow as pa

    from dnn.data.arrow import text_column

    try:
        array = series.to_arrow()
    except (pa.ArrowException, UnicodeError):
        return None
    value_type = array.type.value_type if pa.types.is_dictionary(array.type) else array.type
    if value_type not in (pa.string(), pa.large_string(), pa.string_view()) or array.null_count == len(array):
        return None
    return text_column(array)


def _is_sequence(value: Any) -> bool:
    return hasattr(value, "__len__") and not isinstance(value, str | bytes | Mapping)


def _is_nested(value: Any) -> bool:
    return hasattr(value, "__len__") and not isinstance(value, str | bytes)


def _is_indexed(value: Any) -> bool:
    return isinstance(value, Mapping) and all(str(key).isdecimal() for key in value)
