"""Python's own tables as sheets: frames, dicts of columns, lists of records and arrays. No library is imported."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from dnn.dataset import as_inputs, as_targets
from dnn.errors import InvalidInput
from dnn.table import Column
from dnn_client.tables.sheet import Sheet, header_names, positions, typed_notation


def is_table(data: Any) -> bool:
    """As opposed to an array, or a list of rows of numbers."""
    if isinstance(data, list | tuple):
        return bool(data) and isinstance(data[0], Mapping)
    return isinstance(data, Mapping) or hasattr(data, "columns") or bool(getattr(getattr(data, "dtype", 0), "names", 0))


def to_sheet(data: Any, source: str = "the data") -> Sheet:
    if type(data).__name__ == "LazyFrame":
        raise InvalidInput(f"{source} is a lazy frame: call its .collect() first")
    if not is_table(data):
        return _from_rows(data, source)
    if isinstance(data, Mapping) and data and all(map(_is_indexed, data.values())):  # pandas' to_dict and to_json
        index = dict.fromkeys(key for column in data.values() for key in column)
        data = {name: [column.get(key) for key in index] for name, column in data.items()}
    if isinstance(data, Mapping) and not any(map(_is_sequence, data.values())):
        data = [data]  # one record
    if isinstance(data, list | tuple):
        if not all(isinstance(record, Mapping) for record in data):
            raise InvalidInput(f"{source} mixes records with other values")
        records = [dict(_flatten(record)) for record in data]
        keys = dict.fromkeys(key for record in records for key in record)
        data = {key: [record.get(key) for record in records] for key in keys}
    labels = list(data if isinstance(data, Mapping) else getattr(data, "column_names", None) or _labels(data))
    series = dict(zip(header_names(list(map(str, labels)), source), (data[label] for label in labels), strict=True))
    if not all(map(_is_sequence, series.values())):
        raise InvalidInput(f"{source} mixes columns with single values")
    declared = [name for name, values in series.items() if _is_categorical(values)]
    columns = {name: to_column(values) for name, values in series.items()}
    notation = typed_notation(series.values(), columns.values())
    return replace(Sheet.of(source, columns), declared=declared, notation=notation)


def to_targets(y: Any) -> dict[str, Column]:
    if is_table(y):
        return to_sheet(y, "the targets").columns
    if hasattr(y, "to_list"):  # a series
        return {str(getattr(y, "name", "") or "target"): to_column(y)}
    return as_targets(y)


def to_column(values: Any) -> Column:
    if isinstance(values, np.ndarray | list | tuple | Column):
        return Column.of(values)
    array = np.asarray(values) if hasattr(values, "dtype") and not _is_categorical(values) else None
    if array is not None and array.ndim == 1 and array.dtype.kind in "biufMm":
        return Column.of(array)
    return Column.of(values.to_pylist() if hasattr(values, "to_pylist") else list(values))


def _from_rows(data: Any, source: str) -> Sheet:
    if hasattr(data, "index") and hasattr(data, "to_dict") and not isinstance(next(iter(data.index), 0), int):
        return to_sheet(data.to_dict(), source)  # one row of a pandas frame
    try:
        tensor = as_inputs(data)
        assert isinstance(tensor, np.ndarray)
        return Sheet.of(source, {}, np.atleast_1d(tensor), named=False)
    except InvalidInput:
        cells = np.atleast_2d(np.array(data, dtype=object))
        if cells.ndim != 2 or any(map(_is_sequence, cells.flat)):
            raise
    columns = dict(zip(positions(cells.shape[1]), map(Column.of, cells.T), strict=True))
    return replace(Sheet.of(source, columns, named=False), notation=typed_notation(cells.T, columns.values()))


def _labels(data: Any) -> Sequence[Any]:
    return list(data.columns) if hasattr(data, "columns") else list(data.dtype.names)


def _is_sequence(value: Any) -> bool:
    return hasattr(value, "__len__") and not isinstance(value, str | bytes | Mapping)


def _is_indexed(value: Any) -> bool:
    return isinstance(value, Mapping) and all(str(key).isdecimal() for key in value)


def _is_categorical(values: Any) -> bool:
    return str(getattr(values, "dtype", "")).lower().startswith(("categor", "enum"))


def _flatten(record: Mapping[Any, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """{"a": {"b": 1}, "c": [2, 3]} has the columns a.b, c.1 and c.2."""
    for key, value in record.items():
        if isinstance(value, Mapping):
            yield from _flatten(value, f"{prefix}{key}.")
        elif isinstance(value, list):
            yield from _flatten(dict(enumerate(value, 1)), f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value
