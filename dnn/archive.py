"""The container of every file that the engine stores: safetensors, with one JSON header.

The header is the metadata entry "dnn". It says what the file is, and its format version.
"""

import hashlib
import json
import mmap
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from dnn.arrays import Array
from dnn.errors import DamagedFile, InvalidInput, InvalidSetting, check_format, quoted
from dnn.files import write_atomically

DTYPES = {"U8": "u1", "I8": "i1", "I16": "<i2", "I32": "<i4", "I64": "<i8", "F32": "<f4", "F64": "<f8"}


def pack(kind: str, version: int, header: Mapping[str, Any], arrays: Mapping[str, Array]) -> bytes:
    text = json.dumps({"file": kind, "format": version, **header}, allow_nan=False)
    # safetensors writes a strided array scrambled.
    contiguous = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
    return safetensors.numpy.save(contiguous, {"dnn": text})


@contextmanager
def reading(what: str) -> Iterator[None]:
    """Turns whatever a malformed file provokes into DamagedFile."""
    try:
        yield
    except (InvalidInput, InvalidSetting, safetensors.SafetensorError) as error:
        raise DamagedFile(f"{what} is damaged or not a dnn file: {str(error)[:300]}") from error
    except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError, RecursionError) as error:
        raise DamagedFile(f"{what} is damaged or not a dnn file: {quoted(error, 200)}") from error


def unpack(path: Path, kind: str, newest: int, what: str) -> tuple[dict[str, Any], dict[str, Array]]:
    """The header, and read-only arrays that are mapped from the file, not copied."""
    with path.open("rb") as file, reading(what):
        # The library checks every shape and offset against the file's size, but it cannot map.
        with safetensors.safe_open(path, "np") as checked:
            header = json.loads(checked.metadata()["dnn"])
        if header.pop("file") != kind:
            raise DamagedFile(f"{what} is not a {kind} file")
        check_format(what, header.pop("format"), newest)
        content = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        start = 8 + int.from_bytes(content[:8], "little")
        entries = json.loads(content[8:start])
        del entries["__metadata__"]
        data = np.frombuffer(content, np.uint8)[start:]
        return header, {
            name: data[slice(*entry["data_offsets"])].view(DTYPES[entry["dtype"]]).reshape(entry["shape"])
            for name, entry in entries.items()
        }


def save(path: Path, kind: str, version: int, header: dict[str, Any], arrays: Mapping[str, Array]) -> None:
    """Packs with a checksum, and writes all or nothing."""
    write_atomically(path, pack(kind, version, header | {"checksum": _checksum(header, arrays)}, arrays))


def load(path: Path, kind: str, newest: int, what: str) -> tuple[dict[str, Any], dict[str, Array]]:
    """Unpacks what `save` wrote."""
    header, arrays = unpack(path, kind, newest, what)
    with reading(what):
        if header.pop("checksum") != _checksum(header, arrays):
            raise DamagedFile(f"{what} is damaged: its checksum does not match its content")
    return header, arrays


def _checksum(header: Mapping[str, Any], arrays: Mapping[str, Array]) -> str:
    shapes = {name: [array.dtype.str, *array.shape] for name, array in arrays.items()}
    digest = hashlib.sha256(json.dumps([header, shapes], sort_keys=True, allow_nan=False).encode())
    for name in sorted(arrays):
        digest.update(np.ascontiguousarray(arrays[name]).reshape(-1).data)
    return digest.hexdigest()


def text(value: Any) -> str:
    """A header's string. JSON can also hold lone surrogates, which nothing downstream accepts."""
    return str.encode(value).decode()


def texts(values: Any) -> list[str]:
    return [text(value) for value in values]
