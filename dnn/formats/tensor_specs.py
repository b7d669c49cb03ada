"""A model's inputs and outputs as named tensors: what the Open Inference Protocol and ONNX both show."""

import json
from typing import NamedTuple

from dnn.encoding.encoder import COLUMN_TYPES, Encoder
from dnn.schema import Schema

STRING = "string"


class TensorSpec(NamedTuple):
    name: str
    dtype: str  # "float32", "float64", "int64" or STRING
    shape: tuple[int, ...]  # -1 is the rows


def input_specs(encoder: Encoder) -> list[TensorSpec]:
    """A table's numbers are float64, so that 1e9 + 0.01 arrives whole. Its missing values are NaN and ""."""
    schema, needs_float64 = encoder.schema, any(codec.needs_float64 for codec in encoder.codecs)
    dtypes = {
        name: STRING if COLUMN_TYPES[type_name].SENT_AS_TEXT else "float64"
        for name, type_name in schema.columns.items()
    }
    columns = [TensorSpec(name, dtype, (-1, 1)) for name, dtype in dtypes.items()]
    return columns or [TensorSpec("input", "float64" if needs_float64 else "float32", (-1, schema.features))]


def output_specs(schema: Schema) -> list[TensorSpec]:
    if schema.classes:
        return [TensorSpec("label", STRING, (-1,)), TensorSpec("probabilities", "float32", (-1, schema.outputs))]
    decisions = [TensorSpec("decisions", "int64", (-1, schema.outputs))] if schema.thresholds else []
    return [TensorSpec("values", "float64", (-1, schema.outputs)), *decisions]


def properties(schema: Schema) -> dict[str, str]:
    thresholds = {"thresholds": json.dumps(dict(zip(schema.decided, schema.thresholds, strict=False)))}
    about = {"task": schema.task, "targets": json.dumps(schema.targets), "classes": json.dumps(schema.classes)}
    return about | (thresholds if schema.thresholds else {})
