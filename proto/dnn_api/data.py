"""The Data message, to and from arrays and tables."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from google.protobuf.struct_pb2 import Value

from dnn.arrays import Array
from dnn.errors import InvalidInput, LimitExceeded, counted, listed, quoted
from dnn.table import CATEGORY, KINDS, NUMBER, Column, Inputs, Table, fold
from dnn_api.v1 import dnn_pb2 as pb

DTYPES = {name: np.dtype(name).newbyteorder("<") for name in ("float32", "float64", "uint8", "int16", "int32", "int64")}
DTYPE_NAMES = {dtype: name for name, dtype in DTYPES.items()}
# In one message. Each becomes a Python object while it is read.
MOST_VALUES, MOST_NUMBERS = 2_000_000, 20_000_000


def read_raw(content: bytes, dtype: np.dtype[Any], shape: Sequence[int]) -> Array:
    """An array over `content`. The shape is checked against the bytes, so it cannot cause an allocation."""
    if not 1 <= len(shape) <= 3 or not 0 <= min(shape) <= max(shape) < 2**31:
        raise InvalidInput(f"a tensor's shape is one to three sizes, none negative, got {quoted(list(shape[:8]))}")
    if len(content) != (size := math.prod(shape) * dtype.itemsize) or 0 in shape[1:]:
        raise InvalidInput(
            f"a {dtype.name} tensor of shape {list(shape)} takes {size:,} bytes and at least one feature, "
            f"got {len(content):,} bytes"
        )
    try:
        return np.frombuffer(content, dtype).reshape(shape)
    except ValueError:  # no rows, but of an impossible width
        raise InvalidInput(f"a tensor cannot have the shape {list(shape)}") from None


def read_tensor(tensor: pb.Tensor) -> Array:
    if (dtype := DTYPES.get(tensor.dtype or "float32")) is None:
        raise InvalidInput(f"a tensor's dtype is one of {listed(DTYPES)}, got {quoted(tensor.dtype)}")
    return read_raw(tensor.data, dtype, tensor.shape[:])


def write_tensor(array: Array, tensor: pb.Tensor) -> None:
    if array.dtype not in DTYPE_NAMES:
        array = array.astype(DTYPES["float64"])
    tensor.dtype = DTYPE_NAMES[array.dtype]
    tensor.shape.extend(array.shape)
    tensor.data = array.tobytes()


def write(inputs: Inputs, data: pb.Data) -> None:
    if isinstance(inputs, np.ndarray):
        write_tensor(inputs, data.tensor)
        return
    for name, column in inputs.items():
        if column.kind == CATEGORY:
            used, codes = np.unique(column.values, return_inverse=True)
            texts = [column.levels[code] if code >= 0 else "" for code in used.tolist()]
            data.columns.add(name=name, texts=texts, codes=codes.tolist())
        else:
            data.columns.add(name=name, kind=column.kind, numbers=column.values.tolist())


def form(data: pb.Data, what: str) -> str:
    """Which of the fields is set."""
    present = data.ListFields()
    if len(present) != 1:
        raise InvalidInput(f"{what} must have exactly one of rows, records, values, tensor and columns, not empty")
    return str(present[0][0].name)


def read(data: pb.Data, what: str, names: Sequence[str] = ()) -> Inputs:
    """`names` are a table model's columns: unnamed rows take them, and other columns are passed over."""
    kind = form(data, what)
    if kind == "tensor":
        return read_tensor(data.tensor)
    if kind == "columns":
        return _read_columns(data.columns)
    check_counts(len(getattr(data, kind)))
    if kind == "records":
        keys = sorted({key for record in data.records for key in record.fields})
        if names:
            wanted = set(map(fold, names))
            keys = [key for key in keys if fold(key) in wanted]
        check_counts(len(data.records) * len(keys))
        cells = [record.fields for record in data.records]
        return {key: Column.of([_cell(row[key]) if key in row else None for row in cells]) for key in keys}
    rows = [[value] for value in data.values] if kind == "values" else [row.values for row in data.rows]
    return _read_rows(rows, what, names)


def read_targets(data: pb.Data) -> Any:
    """What `dnn.dataset.as_targets` takes. Unnamed targets stay unnamed, whatever they hold."""
    targets = read(data, "targets")
    if isinstance(targets, np.ndarray) or not (data.rows or data.values):
        return targets
    return {"target" if len(targets) == 1 else f"target_{name}": column for name, column in targets.items()}


def _read_rows(rows: Sequence[Sequence[Value]], what: str, names: Sequence[str]) -> Inputs:
    width = len(names or rows[0])
    check_counts(len(rows) * width)
    for number, row in enumerate(rows, 1):
        if len(row) != width:
            like = f"the model's columns are {listed(names)}" if names else f"row 1 has {width}"
            raise InvalidInput(f"row {number} of {what} has {counted(len(row), 'value')}, and {like}")
    cells = [[_cell(value) for value in row] for row in rows]
    if not names and all(
        type(cell) is float or (type(cell) is bool and what == "inputs") for row in cells for cell in row
    ):
        return np.array(cells, np.float64)
    names = names or [str(position + 1) for position in range(width)]
    return {name: Column.of(column) for name, column in zip(names, zip(*cells, strict=True), strict=True)}


def _read_columns(columns: Sequence[pb.Column]) -> Table:
    table, all_texts, all_numbers = {}, 0, 0
    for column in columns:
        name, kind, numbers, texts, codes = column.name, column.kind, column.numbers, column.texts, column.codes
        all_texts, all_numbers = all_texts + len(texts) + 1, all_numbers + len(numbers) + len(codes)
        check_counts(all_texts, all_numbers)
        if name in table:
            raise InvalidInput(f"column {quoted(name)} is given twice")
        if (kind and kind not in KINDS) or (numbers and (texts or codes or kind == CATEGORY)):
            raise InvalidInput(f"column {quoted(name)} must hold either texts, or numbers of a known kind")
        if not (texts or codes):
            table[name] = Column(kind if kind and kind != CATEGORY else NUMBER, np.array(numbers[:], np.float64))
            continue
        picks = codes[:]
        if picks and not -1 <= min(picks) <= max(picks) < len(texts):
            raise InvalidInput(f"column {quoted(name)} has a code that is neither -1 nor one of its texts")
        table[name] = Column.of_texts(texts[:], picks or None)
    return table


def _cell(value: Value) -> Any:
    kind = value.WhichOneof("kind")
    if kind in ("struct_value", "list_value"):
        raise InvalidInput("a cell must be a number, a text, true, false or null, not a list or an object")
    return None if kind in (None, "null_value") else getattr(value, kind)


def check_counts(values: int, numbers: int = 0) -> None:
    if values > MOST_VALUES or numbers > MOST_NUMBERS:
        raise LimitExceeded(
            f"a message takes at most {MOST_VALUES:,} cells of rows, records or text, and {MOST_NUMBERS:,} numbers "
            "outside a raw tensor: send fewer rows at a time"
        )
