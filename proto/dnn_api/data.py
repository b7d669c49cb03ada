"""The Data message, to and from what `dnn.data` reads. Nothing is interpreted here."""

import math
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from google.protobuf.struct_pb2 import Struct, Value

from dnn._system.arrays import Array
from dnn.data.frames import flatten, from_columns, to_sheet
from dnn.data.images import Pictures
from dnn.data.reading import Reading
from dnn.data.records import MOST_RECORDS, RecordReader
from dnn.data.sheet import Sheet
from dnn.data.streams import File
from dnn.data.table import BOOLEAN, NUMBER, TEXT, Column, Inputs, Records
from dnn.data.words import fold
from dnn.encoding.encoder import COLUMN_TYPES
from dnn.errors import InvalidInput, LimitExceeded, listed, quoted
from dnn_api.v1 import dnn_pb2 as pb

Data = Array | Sheet | Pictures | Records

DTYPES = {name: np.dtype(name).newbyteorder("<") for name in ("float32", "float64", "uint8", "int16", "int32", "int64")}
DTYPE_NAMES = {dtype: name for name, dtype in DTYPES.items()}
CELLS = {"": NUMBER} | {kind: codec.CELLS for kind, codec in COLUMN_TYPES.items()}  # by a column's declared type
# In one message. Each becomes a Python object while it is read.
MOST_VALUES, MOST_NUMBERS = 2_000_000, 20_000_000
MARKER_CHARACTERS = 1000  # of all the markers for a missing cell


def read_raw(content: bytes, dtype: np.dtype[Any], shape: Sequence[int]) -> Array:
    """An array over `content`. The shape is checked against the bytes, so it cannot cause an allocation."""
    if not 1 <= len(shape) <= 4 or not 0 <= min(shape) <= max(shape) < 2**31:
        raise InvalidInput(f"a tensor's shape is one to four sizes, none negative, got {quoted(list(shape[:8]))}")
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
        if column.type is TEXT:
            column = column.compacted()
            data.columns.add(name=name, texts=column.levels, codes=column.values.tolist())
        elif column.values.dtype.kind in "iu" and np.abs(column.values.astype(float)).max(initial=0) >= 2**53:
            data.columns.add(name=name, texts=column.texts())  # such as ids as labels, which a double would round
        else:
            data.columns.add(name=name, kind=column.type.name, numbers=column.values.tolist())


def write_record(record: Mapping[str, Any], names: Iterable[str], data: pb.Data) -> None:
    """Those of its cells, as they are: the server interprets them. Each is a string, a number, a boolean or None."""
    add = data.columns.add
    for name in names:
        if type(cell := record[name]) is str:
            add(name=name, texts=(cell,))
        elif type(cell) is bool:
            add(name=name, kind=BOOLEAN.name, numbers=(float(cell),))
        else:
            add(name=name, numbers=(math.nan if cell is None else cell,))


def read_for(data: pb.Data, wanted: Collection[str], reader: RecordReader | None) -> Data:
    """As `read`, for a model. What its `reader` takes comes in the model's own form."""
    if reader and len(present := data.ListFields()) == 1:
        ((field, items),) = present
        plain: Any = None
        if field.name == "records" and len(items) <= MOST_RECORDS:
            plain = list(map(_Cells().of_struct, items))
        elif field.name == "columns":
            plain = _only_record(items)
        if (records := reader.read(plain)) is not None:
            return records
    return read(data, wanted=wanted)


def _only_record(columns: Sequence[pb.Column]) -> dict[str, Any] | None:
    """None unless they hold one row of texts, plain numbers and booleans."""
    record: dict[str, Any] = {}
    for column in columns:
        numbers, texts, codes, kind = column.numbers, column.texts, column.codes, column.kind
        if len(numbers) + len(texts) != 1 or (codes and (numbers or codes != [0])):
            return None
        if texts and kind in CELLS:
            record[column.name] = texts[0]
        elif kind in ("", NUMBER.name):
            record[column.name] = numbers[0]
        elif kind == BOOLEAN.name and numbers[0] in (0, 1):
            record[column.name] = bool(numbers[0])
        else:
            return None
    return record if len(record) == len(columns) else None


def read(data: pb.Data, what: str = "the inputs", wanted: Collection[str] = ()) -> Array | Sheet | Pictures:
    """`wanted` are a model's columns, folded. A record's other keys are passed over."""
    form = _form(data, what)
    if form == "tensor":
        return read_tensor(data.tensor)
    if form == "columns":
        return _read_columns(data.columns, what)
    if form == "pictures":
        return read_pictures(data.pictures)
    if form == "records":
        return _read_records(data.records, what, wanted)
    return to_sheet(_read_rows(data), what)


def claimed_rows(data: pb.Data) -> int:
    """Without reading them: `read` finds so many, or refuses the data. Pictures do not count."""
    if shape := data.tensor.shape:
        return shape[0] if len(shape) > 1 else 1
    if data.columns:
        first = data.columns[0]
        return len(first.numbers or first.codes or first.texts)
    return len(data.records or data.rows or data.values)


def read_truth(message: pb.TrainRequest | pb.LabelledData) -> tuple[Any, Any]:
    """The targets and the weights that stand apart from its inputs. Either may be None."""
    if message.target_columns and message.HasField("targets"):
        raise InvalidInput("give either targets or target_columns, not both")
    y = _read_targets(message.targets) if message.HasField("targets") else None
    return y, _read_targets(message.sample_weight) if message.HasField("sample_weight") else None


def _read_targets(data: pb.Data) -> Any:
    """As a Python caller's `y`."""
    form = _form(data, "the targets")
    if form == "pictures":
        raise InvalidInput("the targets cannot be pictures")
    return _read_rows(data) if form in ("rows", "values") else read(data, "the targets")


def read_pictures(contents: Sequence[bytes]) -> Pictures:
    check_counts(len(contents))
    if not contents:
        raise InvalidInput("there are no pictures")
    return Pictures("the pictures", [File.of(content, f"picture {n}") for n, content in enumerate(contents, 1)])


def read_options(message: pb.Reading) -> Reading:
    """Less those for training."""
    if len(message.missing) > MARKER_CHARACTERS or sum(map(len, message.missing)) > MARKER_CHARACTERS:
        raise LimitExceeded(f"a request's markers for a missing cell have at most {MARKER_CHARACTERS:,} characters")
    return Reading(decimal=message.decimal or None, date_order=message.date_order or None, missing=message.missing)


def _form(data: pb.Data, what: str) -> str:
    """Which of the fields is set."""
    present = data.ListFields()
    if len(present) != 1:
        raise InvalidInput(f"{what} must have exactly one of {', '.join(data.DESCRIPTOR.fields_by_name)}, not empty")
    return str(present[0][0].name)


class _Cells:
    """Turns Values into Python's own, and counts them first."""

    count = 0

    def of_list(self, values: Sequence[Value]) -> list[Any]:
        self._add(len(values))
        return list(map(self.of_value, values))

    def of_struct(self, struct: Struct) -> dict[str, Any]:
        self._add(len(fields := struct.fields))
        return {key: self.of_value(fields[key]) for key in fields}

    def of_value(self, value: Value) -> Any:
        if text := value.string_value:  # the commonest values, without asking for their kind
            return text
        if number := value.number_value:
            return number
        kind = value.WhichOneof("kind")
        if kind == "struct_value":
            return self.of_struct(value.struct_value)
        if kind == "list_value":
            return self.of_list(value.list_value.values)
        return None if kind in (None, "null_value") else getattr(value, kind)

    def _add(self, count: int) -> None:
        self.count += count
        check_counts(self.count)


def _read_rows(data: pb.Data) -> list[list[Any]]:
    check_counts(len(data.rows))
    cells = _Cells()
    return [cells.of_list(row.values) for row in data.rows] or [[cell] for cell in cells.of_list(data.values)]


def _read_records(structs: Sequence[Struct], what: str, wanted: Collection[str]) -> Sheet:
    check_counts(len(structs))
    cells = _Cells()
    return read_records(map(cells.of_struct, structs), what, wanted, sorted)  # a Struct has no order of its own


def read_records(
    nested: Iterable[Mapping[str, Any]], what: str, wanted: Collection[str], arrange: Callable[..., list[str]] = list
) -> Sheet:
    """Their keys never stand for positions."""
    records = [dict(flatten(record)) for record in nested]
    keys = arrange({key: None for record in records for key in record})
    keys = [key for key in keys if key in wanted or not wanted or fold(key) in wanted]
    check_counts(len(records) * len(keys))
    sheet = from_columns(
        {key: [record.get(key) for record in records] for key in keys}, what, names=keys if wanted else ()
    )
    sheet.ordered = False
    return sheet


def _read_columns(columns: Sequence[pb.Column], what: str) -> Sheet:
    table, declared, all_texts, all_numbers = {}, {}, len(columns), 0
    check_counts(all_texts)
    for column in columns:
        name, kind, numbers, texts, codes = column.name, column.kind, column.numbers, column.texts, column.codes
        text_count, number_count, code_count = len(texts), len(numbers), len(codes)
        all_texts, all_numbers = all_texts + text_count, all_numbers + number_count + code_count
        check_counts(all_texts, all_numbers)
        if name in table:
            raise InvalidInput(f"column {quoted(name)} is given twice")
        cells = CELLS.get(kind)
        is_text = text_count or code_count or cells is TEXT
        if not cells or (number_count and is_text):
            raise InvalidInput(f"column {quoted(name)} must hold either texts, or numbers of a known kind")
        if kind:
            declared[name] = kind
        if not is_text:
            table[name] = Column(cells, np.array(numbers, np.float64))
            continue
        picks = np.array(codes, np.int32) if code_count else None
        if picks is not None and not -1 <= picks.min() <= picks.max() < text_count:
            raise InvalidInput(f"column {quoted(name)} has a code that is neither -1 nor one of its texts")
        table[name] = Column.of_texts(texts[:], picks)
    sheet = Sheet.of(what, table)
    sheet.declared = declared
    return sheet


def check_counts(values: int, numbers: int = 0) -> None:
    if values > MOST_VALUES or numbers > MOST_NUMBERS:
        raise LimitExceeded(
            f"a message takes at most {MOST_VALUES:,} cells of rows, records or text, and {MOST_NUMBERS:,} numbers "
            "outside a raw tensor: send fewer rows at a time"
        )
