"""A model's inputs and outputs as named tensors: what the Open Inference Protocol and ONNX both show."""

import json
from typing import NamedTuple

from dnn.model import Model
from dnn.table import CATEGORY, DATE

TEXT = "text"


class Port(NamedTuple):
    name: str
    dtype: str  # "float32", "float64" or TEXT
    shape: tuple[int, ...]  # -1 is the rows


def input_ports(model: Model) -> list[Port]:
    """A table's numbers are float64, so that 1e9 + 0.01 arrives whole. Its gaps are NaN and ""."""
    signature = model.signature
    columns = [Port(name, TEXT if kind in (CATEGORY, DATE) else "float64", (-1, 1)) for name, kind in signature.columns]
    return columns or [Port("input", "float32", (-1, signature.features))]


def output_ports(model: Model) -> list[Port]:
    if model.target.classes:
        return [Port("label", TEXT, (-1,)), Port("probabilities", "float32", (-1, model.target.width))]
    return [Port("values", "float64", (-1, model.target.width))]


def properties(model: Model) -> dict[str, str]:
    target = model.target
    return {"task": target.task, "targets": json.dumps(target.names), "classes": json.dumps(target.classes)}
