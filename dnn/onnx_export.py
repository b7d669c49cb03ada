"""A model as an ONNX graph, with its preprocessing. It needs the `onnx` extra."""

from typing import Any

import numpy as np

from dnn.errors import InvalidInput, LimitExceeded, listed
from dnn.lazy import extra
from dnn.model import Model
from dnn.network import Network
from dnn.ports import TEXT, Port, input_ports, output_ports, properties
from dnn.schema.columns import FARTHEST_SCALED, SOFT_LIMIT, UNSEEN, Field, TableEncoder
from dnn.schema.targets import MULTILABEL, REGRESSION
from dnn.schema.tensors import FARTHEST, TensorEncoder
from dnn.table import CATEGORY, DATE, GAP_WORDS, Column, marker_numbers

# Pinned, or the newest `onnx` would write files that a slightly older runtime refuses.
IR_VERSION = 8
OPSETS = {"": 17, "ai.onnx.ml": 3}
MOST_BYTES = 2**31 - 2**24  # of one protobuf message


class _Graph:
    def __init__(self) -> None:
        self.onnx = extra("onnx", "onnx", "exporting to ONNX")
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def op(self, kind: str, *inputs: Any, output: str = "", **attributes: Any) -> str:
        """Adds a node and returns its output's name. An input that is not a name becomes a constant."""
        names = [item if isinstance(item, str) else self._constant(item) for item in inputs]
        output = output or f"dnn/{len(self.nodes)}"
        self.nodes.append(self.onnx.helper.make_node(kind, names, [output], **attributes))
        return output

    def cast(self, name: str, dtype: str, output: str = "") -> str:
        return self.op("Cast", name, to=self._type(dtype), output=output)

    def declare(self, port: Port) -> Any:
        shape = ["rows" if size < 0 else size for size in port.shape]
        return self.onnx.helper.make_tensor_value_info(port.name, self._type(port.dtype), shape)

    def _constant(self, value: Any) -> str:
        name = f"dnn/constant/{len(self.constants)}"
        self.constants.append(self.onnx.numpy_helper.from_array(np.asarray(value), name))
        return name

    def _type(self, dtype: str) -> int:
        return int(self.onnx.helper.np_dtype_to_tensor_dtype(np.dtype(object if dtype == TEXT else dtype)))


def to_onnx(model: Model) -> bytes:
    if dates := [name for name, kind in model.signature.columns if kind == DATE]:
        raise InvalidInput(
            f"ONNX cannot parse dates: train without {listed(dates)} (--ignore), or give them as numbers"
        )
    if 4 * model.parameter_count > MOST_BYTES:
        raise LimitExceeded("one ONNX file holds at most 2 GB: export this model as .safetensors")
    graph, outputs = _Graph(), output_ports(model)
    # In a graph, an input cannot share an output's name.
    taken = {port.name for port in outputs} | {""}
    inputs = [port._replace(name=f"{port.name}_input") if port.name in taken else port for port in input_ports(model)]
    if isinstance(model.encoder, TensorEncoder):
        x = _tensor(graph, model.encoder, inputs[0].name)
    else:
        x = _table(graph, model.encoder, [port.name for port in inputs])
    _decode(graph, model, graph.op("Mean", *(_network(graph, model, network, x) for network in model.networks)))

    helper = graph.onnx.helper
    body = helper.make_graph(
        graph.nodes, "dnn", list(map(graph.declare, inputs)), list(map(graph.declare, outputs)), graph.constants
    )
    opsets = [helper.make_opsetid(domain, version) for domain, version in OPSETS.items()]
    proto = helper.make_model(body, ir_version=IR_VERSION, opset_imports=opsets, producer_name="dnn")
    helper.set_model_props(proto, properties(model))
    return bytes(proto.SerializeToString())


def _tensor(graph: _Graph, encoder: TensorEncoder, name: str) -> str:
    scaled = graph.op("Mul", graph.op("Sub", graph.cast(name, "float64"), encoder.offset), encoder.scale)
    return graph.cast(graph.op("Clip", scaled, -FARTHEST, FARTHEST), "float32")


def _table(graph: _Graph, encoder: TableEncoder, names: list[str]) -> str:
    named = list(zip(encoder.fields, names, strict=True))
    numbers = [name for item, name in named if item.kind != CATEGORY]
    parts = _numbers(graph, encoder, graph.op("Concat", *numbers, axis=1)) if numbers else []
    first = encoder.numbers_width
    for item, name in named:
        if item.slots:
            keys, slots = _spellings(encoder, item)
            slot = graph.op(
                "LabelEncoder", name, domain="ai.onnx.ml", keys_strings=keys, values_int64s=slots, default_int64=UNSEEN
            )
            parts.append(graph.op("Equal", slot, np.arange(first, first + item.slots)))
            first += item.slots
    return graph.op("Concat", *(graph.cast(part, "float32") for part in parts), axis=1)


def _numbers(graph: _Graph, encoder: TableEncoder, x: str) -> list[str]:
    """Step for step as `TableEncoder` does."""
    op = graph.op
    gaps = op("Not", op("Equal", x, x))
    for marker in marker_numbers(encoder.missing):
        gaps = op("Or", gaps, op("Equal", x, marker))
    x = op("Where", gaps, encoder.medians, x)
    z = op("Clip", op("Div", op("Sub", x, encoder.medians), encoder.spreads), -FARTHEST_SCALED, FARTHEST_SCALED)
    softened = op("Div", z, SOFT_LIMIT)
    parts = [op("Div", z, op("Sqrt", op("Add", op("Mul", softened, softened), 1.0)))]
    if len(encoder.bin_sources):
        above = op("Sub", op("Gather", x, encoder.bin_sources, axis=1), encoder.bin_starts)
        parts.append(op("Sub", op("Clip", op("Div", above, encoder.bin_widths), 0.0, 1.0), encoder.bin_shifts))
    if len(encoder.gap_sources):
        parts.append(op("Gather", gaps, encoder.gap_sources, axis=1))
    return parts


def _spellings(encoder: TableEncoder, item: Field) -> tuple[list[str], list[int]]:
    """ONNX cannot fold a text's case, so the usual spellings are listed, each with the service's own answer."""
    words = [*item.levels[: item.slots], *(key for key, slot in encoder.slots[item.name].items() if slot >= 0)]
    cases = (str, str.lower, str.upper, str.title, str.capitalize)
    spelled = {case(word) for word in (*words, *GAP_WORDS, "NaN", *encoder.missing) for case in cases}
    keys = sorted({before + word + after for word in spelled for before in ("", " ") for after in ("", " ")})
    column = Column.of_texts(keys).without(encoder.missing)
    return keys, np.array(encoder.look_up(item.name, column.levels))[column.values].tolist()


def _network(graph: _Graph, model: Model, network: Network, a: str) -> str:
    for index, weights in enumerate(network.weights):
        if index:
            a = graph.op(network.activation.capitalize(), a)
        a = graph.op("Gemm", a, weights, *network.biases[index : index + 1], transB=1)
    if model.target.classic:
        # The runtime's own Sigmoid rounds tiny outputs too coarsely for dividing by their sum.
        return graph.op(
            "Reciprocal",
            graph.op("Add", graph.op("Exp", graph.op("Min", graph.op("Neg", a), np.float32(80))), np.float32(1)),
        )
    if model.target.task == REGRESSION:
        return a
    return graph.op("Sigmoid" if model.target.task == MULTILABEL else "Softmax", a)


def _decode(graph: _Graph, model: Model, outputs: str) -> None:
    target = model.target
    if not target.classes:
        graph.op("Add", graph.op("Mul", graph.cast(outputs, "float64"), target.scale), target.offset, output="values")
        return
    graph.op("Div", outputs, graph.op("ReduceSum", outputs, [1]), output="probabilities")
    graph.op(
        "Gather", np.array(target.classes, object), graph.op("ArgMax", outputs, axis=1, keepdims=0), output="label"
    )
