"""The Open Inference Protocol's tensors, to and from arrays and tables."""

import math

import numpy as np

from dnn._system.arrays import Array
from dnn.data.sheet import Sheet
from dnn.data.table import Column, find_column
from dnn.errors import InvalidInput, counted, listed, quoted
from dnn.formats.tensor_specs import STRING
from dnn.schema import Schema
from dnn_api.data import Data, check_counts, read_pictures, read_raw
from dnn_api.oip import open_inference_pb2 as oip

DATATYPES = {"float32": "FP32", "float64": "FP64", "int64": "INT64", STRING: "BYTES"}
# datatype -> (its NumPy type, its field in InferTensorContents)
NUMBERS = {
    "BOOL": ("?", "bool_contents"),
    "INT8": ("i1", "int_contents"),
    "INT16": ("<i2", "int_contents"),
    "INT32": ("<i4", "int_contents"),
    "INT64": ("<i8", "int64_contents"),
    "UINT8": ("u1", "uint_contents"),
    "UINT16": ("<u2", "uint_contents"),
    "UINT32": ("<u4", "uint_contents"),
    "UINT64": ("<u8", "uint64_contents"),
    "FP16": ("<f2", ""),
    "FP32": ("<f4", "fp32_contents"),
    "FP64": ("<f8", "fp64_contents"),
}


def read_inputs(request: oip.ModelInferRequest, schema: Schema) -> Data:
    """A table model also takes all its columns as one tensor of numbers, and an image model takes files as BYTES."""
    tensors, raws, columns = request.inputs, request.raw_input_contents, schema.columns
    if raws and len(raws) != len(tensors):
        raise InvalidInput(f"there are {counted(len(tensors), 'input')} and {len(raws):,} raw contents")
    if not columns and len(tensors) != 1:
        raise InvalidInput(f"this model takes one input, got {len(tensors):,}")
    table = {}
    for index, tensor in enumerate(tensors):
        array = _read(tensor, raws[index] if raws else None)
        holds_bytes = array.dtype == object
        if len(tensors) == 1 and holds_bytes and schema.image:
            return read_pictures(array.tolist())
        if len(tensors) == 1 and not holds_bytes and not any(find_column([tensor.name], name) for name in columns):
            return array
        if tensor.name in table or array.shape[1:] not in ((), (1,)):
            raise InvalidInput(f"input {quoted(tensor.name)} must be given once, shaped [rows] or [rows, 1]")
        try:
            table[tensor.name] = Column.of_texts(map(bytes.decode, array)) if holds_bytes else Column.of(array.ravel())
        except UnicodeDecodeError:
            raise InvalidInput(f"input {quoted(tensor.name)} is not UTF-8 text") from None
    sheet = Sheet.of("the inputs", table)
    sheet.ordered = False  # the protocol knows inputs by their names
    return sheet


def write_texts(texts: list[str], indices: Array) -> bytes:
    """`texts[indices]`, each after its length."""
    chosen = indices.tolist()
    packed = {index: len(content := texts[index].encode()).to_bytes(4, "little") + content for index in set(chosen)}
    return b"".join([packed[index] for index in chosen])


def _read(tensor: oip.ModelInferRequest.InferInputTensor, raw: bytes | None) -> Array:
    name, datatype, shape = quoted(tensor.name), tensor.datatype, tensor.shape[:]
    if datatype != "BYTES" and datatype not in NUMBERS:
        raise InvalidInput(
            f"input {name} has the datatype {quoted(datatype)}, which is none of BYTES, {listed(NUMBERS, 12)}"
        )
    if raw is not None and tensor.HasField("contents"):
        raise InvalidInput(f"input {name} has both raw and typed contents")
    if datatype == "BYTES":
        check_counts(len(tensor.contents.bytes_contents))
        texts = tensor.contents.bytes_contents[:] if raw is None else split_texts(raw, name)
        if shape not in ([len(texts)], [len(texts), 1]):
            raise InvalidInput(
                f"input {name} has {counted(len(texts), 'text')}, so its shape must be [{len(texts)}, 1]"
            )
        return np.array(texts, object)
    dtype, field = NUMBERS[datatype]
    if raw is None:
        values = getattr(tensor.contents, field) if field else []
        check_counts(0, len(values))
        if len(values) != math.prod(shape[:4]):
            raise InvalidInput(
                f"input {name} has {counted(len(values), 'value')} in {field or 'its contents'}, which is not its shape"
            )
        try:
            raw = np.array(values[:], dtype).tobytes()
        except OverflowError:
            raise InvalidInput(f"input {name} has a value that does not fit {datatype}") from None
    return read_raw(raw, np.dtype(dtype), shape)


def split_texts(raw: bytes, name: str) -> list[bytes]:
    items, end = [], 0
    while end < len(raw):
        start = end + 4
        end = start + int.from_bytes(raw[end:start], "little")
        items.append(raw[start:end])
        check_counts(len(items))
    if end > len(raw):
        raise InvalidInput(f"input {name} ends in the middle of a text")
    return items
