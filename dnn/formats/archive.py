"""The container of every file that the engine stores: safetensors, with one JSON header.

The header is the metadata entry "dnn". It says what the file is, and its format version.
"""

import hashlib
import json
import mmap
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import numpy as np
import safetensors

from dnn._system.arrays import Array
from dnn._system.safetensors import DTYPE_NAMES, tensors_in
from dnn._system.spool import streamed
from dnn.errors import DamagedFile, check_format, quoted

Buffer = bytes | memoryview
Dtypes = Mapping[str, np.dtype[Any]]
Header = dict[str, Any]
Arrays = dict[str, Array]
Upgrade = Callable[[Header, Arrays], None]  # to the next version, in place
T = TypeVar("T", bound=msgspec.Struct)


@dataclass(frozen=True)
class Format:
    kind: str
    version: int
    has_checksum: bool = True  # over the header and the tensors
    upgrades: Mapping[int, Upgrade] = field(default_factory=dict)  # by the version that each starts from

    def pack(self, header: Header, arrays: Mapping[str, Array]) -> bytes:
        return b"".join(self.pieces(header, arrays))

    def pieces(self, header: Header, arrays: Mapping[str, Array], dtypes: Dtypes | None = None) -> Iterator[Buffer]:
        """The file, a few megabytes at a time: the library would need all of it in memory twice.

        `dtypes` are the types to store some of the arrays in.
        """
        checksum = {"checksum": _checksum(header, arrays)} if self.has_checksum else {}
        text = json.dumps({"file": self.kind, "format": self.version, **header, **checksum}, allow_nan=False)
        stored = {name: array.dtype.newbyteorder("<") for name, array in arrays.items()} | dict(dtypes or {})
        names = sorted(arrays, key=lambda name: (-stored[name].itemsize, name))  # so that each is aligned
        entries, end = dict[str, Any](__metadata__={"dnn": text}), 0
        for name in names:
            offsets = [end, end := end + arrays[name].size * stored[name].itemsize]
            entries[name] = {"dtype": DTYPE_NAMES[stored[name]], "shape": arrays[name].shape, "data_offsets": offsets}
        index = msgspec.json.encode(entries)
        index += b" " * (-len(index) % 8)
        yield len(index).to_bytes(8, "little") + index
        for name in names:
            for block in streamed(np.atleast_1d(arrays[name])):
                yield np.ascontiguousarray(block, stored[name]).reshape(-1).view(np.uint8).data

    def unpack(self, path: Path, what: str, verifies: bool = True) -> tuple[Header, Arrays]:
        """In the newest version. The arrays are read-only, and mapped from the file."""
        with path.open("rb") as file, reading(what):
            # The library checks every shape and offset against the file's size, but it cannot map.
            with safetensors.safe_open(path, "np") as checked:
                header = msgspec.json.decode(checked.metadata()["dnn"], type=Header)
            if header.pop("file") != self.kind:
                raise DamagedFile(f"{what} is not a {self.kind} file")
            check_format(what, version := header.pop("format"), self.version)
            arrays = tensors_in(np.frombuffer(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ), np.uint8))
            if self.has_checksum and verifies and header.pop("checksum") != _checksum(header, arrays):
                raise DamagedFile(f"{what} is damaged: its checksum does not match its content")
            for older in range(version, self.version):
                self.upgrades[older](header, arrays)
            return header, arrays


@contextmanager
def reading(what: str) -> Iterator[None]:
    """Turns whatever a malformed file provokes into DamagedFile."""
    try:
        yield
    except (
        safetensors.SafetensorError,
        msgspec.MsgspecError,
        LookupError,
        TypeError,
        ValueError,
        AttributeError,
        ArithmeticError,
        RecursionError,
    ) as error:
        raise DamagedFile(f"{what} is damaged or not a dnn file: {quoted(error, 200)}") from error


def to_header(typed: msgspec.Struct, arrays: Arrays) -> Header:
    """Each field is a section. An array within one is added to `arrays` as SECTION/N, and the header names it.

    Any other object that JSON lacks is stored as its string.
    """
    header = {}
    for section, value in msgspec.structs.asdict(typed).items():

        def store(array: object, section: str = section) -> str:
            if not isinstance(array, np.ndarray):
                return str(array)
            name = f"{section}/{sum(name.startswith(f'{section}/') for name in arrays)}"
            arrays[name] = array
            return name

        header[section] = msgspec.to_builtins(value, enc_hook=store)
    return header


def from_header(
    header: Header, arrays: Arrays, header_type: type[T], parsers: Mapping[Any, Callable[[str], Any]] | None = None
) -> T:
    """Checks every type. An absent field has its default, and an unknown one is passed over.

    `parsers` turn a string back into an object of their type.
    """

    def fetch(field_type: type, name: str) -> Any:
        if parsers and field_type in parsers:
            return parsers[field_type](name)
        if not np.isfinite(arrays[name]).all():
            raise ValueError(f"{name} is not finite")
        return arrays[name].copy()

    return msgspec.convert(header, header_type, dec_hook=fetch)


def _checksum(header: Header, arrays: Mapping[str, Array]) -> str:
    shapes = {name: [array.dtype.str, *array.shape] for name, array in arrays.items()}
    digest = hashlib.sha256(json.dumps([header, shapes], sort_keys=True, allow_nan=False).encode())
    for name in sorted(arrays):
        digest.update(np.ascontiguousarray(arrays[name]).reshape(-1).data)
    return digest.hexdigest()
