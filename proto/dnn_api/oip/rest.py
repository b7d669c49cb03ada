"""The Open Inference Protocol's JSON, with any binary tensors after it, to and from its messages."""

import math
import struct
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import msgspec
import numpy as np

from dnn._system.arrays import Array, blocks
from dnn.errors import InvalidInput, counted, quoted
from dnn_api.oip import open_inference_pb2 as oip
from dnn_api.oip.tensors import NUMBERS, split_texts, write_texts

AS_BINARY, ALL_AS_BINARY, BINARY_SIZE = "binary_data", "binary_data_output", "binary_data_size"
VALUES_AT_A_TIME = 2**15
FLOATS = {"FP32": "f", "FP64": "d"}


class InputTensor(msgspec.Struct):
    name: str
    shape: list[int]
    datatype: str
    data: list[Any] | None = None
    parameters: dict[str, Any] | None = None


class WantedOutput(msgspec.Struct):
    name: str
    parameters: dict[str, Any] | None = None


class InferRequest(msgspec.Struct):
    inputs: list[InputTensor]
    id: str | None = None
    outputs: list[WantedOutput] | None = None
    parameters: dict[str, Any] | None = None


class OutputTensor(msgspec.Struct, omit_defaults=True):
    name: str
    shape: list[int]
    datatype: str
    parameters: dict[str, int] = {}
    data: list[Any] = []


class InferResponse(msgspec.Struct, omit_defaults=True):
    model_name: str
    model_version: str
    id: str = ""
    parameters: dict[str, str] = {}
    outputs: list[OutputTensor] = []


def read_request(parsed: Any, binary: memoryview) -> oip.ModelInferRequest:
    """Each output that is named says whether it is wanted in binary, and the request says so for the rest."""
    try:
        given = msgspec.convert(parsed, InferRequest)
        request, all_as_binary = oip.ModelInferRequest(id=given.id), bool((given.parameters or {}).get(ALL_AS_BINARY))
        request.parameters[ALL_AS_BINARY].bool_param = all_as_binary
        for output in given.outputs or ():
            as_binary = bool((output.parameters or {}).get(AS_BINARY, all_as_binary))
            request.outputs.add(name=output.name).parameters[AS_BINARY].bool_param = as_binary
        for tensor in given.inputs:
            request.inputs.add(name=tensor.name, datatype=tensor.datatype, shape=tensor.shape)
            raw, binary = _raw(tensor, binary)
            request.raw_input_contents.append(raw)
    except InvalidInput:
        raise
    except (msgspec.ValidationError, ValueError) as error:
        raise InvalidInput(f"the request is not one of the Open Inference Protocol: {quoted(error, 200)}") from None
    if binary:
        raise InvalidInput(f"the request ends with {counted(len(binary), 'byte')} that no input has")
    return request


def count_listed(request: oip.ModelInferRequest, response: oip.ModelInferResponse) -> int:
    """The values that JSON will hold."""
    return sum(math.prod(output.shape) for output in response.outputs if not _is_binary(request, output.name))


def write_response(request: oip.ModelInferRequest, response: oip.ModelInferResponse) -> tuple[list[bytes], list[bytes]]:
    """The JSON in pieces, and the binary tensors."""
    notices = {name: parameter.string_param for name, parameter in response.parameters.items()}
    about = InferResponse(response.model_name, response.model_version, response.id, notices)
    parts, binary = [msgspec.json.encode(about)[:-1], b',"outputs":['], []
    for place, (output, raw) in enumerate(zip(response.outputs, response.raw_output_contents, strict=True)):
        tensor = OutputTensor(output.name, output.shape[:], output.datatype)
        if place:
            parts.append(b",")
        if _is_binary(request, output.name):
            parts.append(msgspec.json.encode(msgspec.structs.replace(tensor, parameters={BINARY_SIZE: len(raw)})))
            binary.append(raw)
        else:
            parts += [msgspec.json.encode(tensor)[:-1], b',"data":[', *_listed(raw, output.datatype), b"]}"]
    return [*parts, b"]}"], binary


def _is_binary(request: oip.ModelInferRequest, name: str) -> bool:
    own = (output.parameters[AS_BINARY] for output in request.outputs if output.name == name)
    return next(own, request.parameters[ALL_AS_BINARY]).bool_param


def _listed(raw: bytes, datatype: str) -> Iterator[bytes]:
    if datatype == "BYTES":
        values = np.array(list(map(bytes.decode, split_texts(raw, "an output"))), object)
    else:
        values = np.frombuffer(raw, NUMBERS[datatype][0])
    for part in blocks(len(values), 1, VALUES_AT_A_TIME):
        yield (b"," if part.start else b"") + msgspec.json.encode(values[part].tolist())[1:-1]


def _raw(tensor: InputTensor, binary: memoryview) -> tuple[bytes, memoryview]:
    """Its bytes, and what is left of the binary ones."""
    name, size = quoted(tensor.name), (tensor.parameters or {}).get(BINARY_SIZE)
    if (size is None) == (tensor.data is None):
        raise InvalidInput(f"input {name} must have either data or a {BINARY_SIZE}")
    if tensor.data is None:
        if not isinstance(size, int) or not 0 <= size <= len(binary):
            raise InvalidInput(
                f"input {name} has a {BINARY_SIZE} of {quoted(size)}, and {len(binary):,} bytes are left"
            )
        return bytes(binary[:size]), binary[size:]
    if code := FLOATS.get(tensor.datatype):
        with suppress(struct.error, OverflowError):  # a flat list of numbers, many times as fast as below
            return struct.pack(f"<{len(tensor.data)}{code}", *tensor.data), binary
    cells = np.array(tensor.data, object).ravel()
    if tensor.datatype == "BYTES":
        if not set(map(type, cells)) <= {str}:
            raise InvalidInput(f"input {name} is BYTES, so its data must be strings")
        return write_texts(cells.tolist(), np.arange(len(cells))), binary
    return _numbers(cells, tensor).tobytes() if tensor.datatype in NUMBERS else b"", binary


def _numbers(cells: Array, tensor: InputTensor) -> Array:
    """NumPy alone would read text, and cut 1.5 down to 1."""
    dtype, types = np.dtype(NUMBERS[tensor.datatype][0]), set(map(type, cells))
    try:
        with np.errstate(all="ignore"):
            if types <= {int, float, bool, type(None)}:
                numbers = cells.astype(dtype)
                if dtype.kind == "f" or (numbers == cells).all():
                    return numbers
    except (OverflowError, TypeError, ValueError):
        pass
    raise InvalidInput(f"input {quoted(tensor.name)} has a value that does not fit {tensor.datatype}")
