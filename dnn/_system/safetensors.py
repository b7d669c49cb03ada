"""A safetensors file as arrays over its own bytes, which the library would copy."""

import json

import numpy as np

from dnn._system.arrays import Array
from dnn.errors import DamagedFile, quoted

DTYPES = {"BOOL": "?", "F16": "<f2", "F32": "<f4", "F64": "<f8"}
DTYPES |= {f"{kind}{8 * size}": f"<{kind.lower()}{size}" for kind in "IU" for size in (1, 2, 4, 8)}
DTYPE_NAMES = {np.dtype(code): name for name, code in DTYPES.items()}


def tensors_in(content: Array) -> dict[str, Array]:
    """Of a file whose offsets have been checked."""
    start = 8 + int.from_bytes(content[:8].tobytes(), "little")
    entries = json.loads(content[8:start].tobytes())
    entries.pop("__metadata__", None)
    for name, entry in entries.items():
        if entry["dtype"] not in DTYPES:
            raise DamagedFile(
                f"the tensor {quoted(name)} has the type {entry['dtype']}: save it as one of {', '.join(DTYPES)}"
            )
    return {
        name: content[start:][slice(*entry["data_offsets"])].view(DTYPES[entry["dtype"]]).reshape(entry["shape"])
        for name, entry in entries.items()
    }
