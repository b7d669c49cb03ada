"""What a model predicts: classes, independent 0/1 outputs, or regression targets. Labels are decided here alone."""

from collections.abc import Sequence
from functools import cached_property
from typing import ClassVar, Self

import msgspec
import numpy as np

from dnn._system.arrays import Array
from dnn.data.numbers import PLAIN_NUMBER
from dnn.data.sheet import Sheet
from dnn.data.table import BOOLEAN, DATE, NUMBER, TEXT, CellType, Column, Table, find_column
from dnn.data.words import loosely
from dnn.encoding.codec import Graph
from dnn.encoding.objectives import OBJECTIVES, SQUARED, Objective
from dnn.errors import InvalidInput, InvalidSetting, counted, listed, quoted
from dnn.nn.losses import LARGEST_LOG, Loss, MaskedLoss, SigmoidCrossEntropy, SigmoidSquaredError, SoftmaxCrossEntropy
from dnn.options import option
from dnn.prediction import LABEL_TYPES, typed_labels
from dnn.schema import CLASSIFICATION, MULTILABEL, REGRESSION, Schema

LOWEST, HIGHEST = 0.01, 0.99  # what a sigmoid is asked to reach


class Scaling(msgspec.Struct, frozen=True):
    """What the model file stores of a target: original = output * scale + offset."""

    sigmoid: bool = False  # the outputs are sigmoids, under squared error
    offset: list[float] = []
    scale: list[float] = []
    never_negative: list[int] = []  # the targets, by index, whose answers stop at 0
    loss: str = SQUARED  # of a regression
    quantile: float = 0.5

    @property
    def objective(self) -> Objective:
        return OBJECTIVES[self.loss](self.quantile)


class Target:
    CELLS: ClassVar[CellType]
    LOSS: ClassVar[Loss | None] = None  # the objective's, unless the task has its own
    ONNX_ACTIVATION: ClassVar[str]

    def __init__(self, schema: Schema, scaling: Scaling) -> None:
        self.schema = schema
        self.scaling = scaling
        self.width = schema.outputs
        loss = SigmoidSquaredError() if scaling.sigmoid else self.LOSS or scaling.objective.loss
        self.loss = MaskedLoss(loss) if len(schema.targets) > 1 else loss
        if not (self._is_whole() and self._has_valid_thresholds()):
            raise ValueError("the target is malformed")

    @classmethod
    def classes_of(cls, columns: Table) -> tuple[list[str], str]:
        """Checks the training targets. Returns any classes, and the type of their labels."""
        if dates := [name for name, column in columns.items() if column.type is DATE]:
            raise InvalidInput(f"the target {listed(dates)} is a date: turn it into a number, such as days from now")
        return cls._classes_of(columns)

    @classmethod
    def fit(cls, schema: Schema, columns: Table, rows: Array, form: Scaling) -> Self:
        """`form` has the loss, and no statistics yet."""
        return cls(schema, Scaling(form.sigmoid))

    def read(self, columns: Table) -> Array:
        """The compact form: class indices (rows,), or scaled float32 values (rows, targets)."""
        return self.matrix(match_targets(columns, self.schema.targets)).astype(np.float32)

    def expand(self, compact: Array) -> Array:
        """From the compact form to what the loss takes: (outputs, rows)."""
        return np.ascontiguousarray(compact.T)

    def decode(self, outputs: Array) -> Array:
        """From the loss's outputs (outputs, rows) to probabilities or original units (rows, outputs)."""
        return outputs.T

    def unscale(self, y: Array) -> Array:
        """From (outputs, rows) as the loss has them to (rows, outputs) in the original units."""
        return y.T

    def widened_by(self, columns: Table) -> Self:
        """The same, but able to answer what these targets hold."""
        return self

    def score_of_constant(self, guess: Array, mean: Array, variance: Array) -> dict[str, float]:
        """Of always answering `guess`, given the moments of what the loss takes."""
        raise NotImplementedError

    def choose(self, decoded: Array) -> Array | None:
        """Each row's decision, as `Prediction.choices` has it."""
        return None

    def derivatives(self, z: Array, output: int) -> Array:
        """d(one decoded output) / dz, for z of (..., outputs, rows)."""
        raise NotImplementedError

    def of_stack(self, z: Array) -> Array:
        """From the logits of several networks (networks, outputs, rows) to their decoded answer (rows, outputs)."""
        return self.decode(self.loss.outputs(z).mean(axis=0))

    def with_schema(self, schema: Schema) -> Self:
        return type(self)(schema, self.scaling)

    def _only(self, output: int) -> Array:
        return np.eye(self.width, 1, -output, np.float32)

    def to_onnx(self, graph: Graph, logits: Sequence[str]) -> None:
        """From the members' logits to the graph's outputs."""
        self._decode_in_onnx(graph, graph.op("Mean", *(self._activate_in_onnx(graph, z) for z in logits)))

    @classmethod
    def matrix(cls, columns: Table) -> Array:
        """(rows, targets) in float64. NaN is a target that a row lacks."""
        matrix = np.column_stack([column.values for column in cls.typed(columns).values()])
        return matrix.astype(np.float64, copy=False)

    @classmethod
    def typed(cls, columns: Table) -> Table:
        sheet = Sheet.of("the targets", dict(columns))
        return {name: sheet.typed(name, cls.CELLS) for name in columns}

    @classmethod
    def _classes_of(cls, columns: Table) -> tuple[list[str], str]:
        for name, column in columns.items():  # one at a time, to hold little
            cls.matrix({name: column})
        return [], "text"

    def _is_whole(self) -> bool:
        return bool(self.schema.targets) and not self.schema.classes and self.schema.label_type in LABEL_TYPES

    def _has_valid_thresholds(self) -> bool:
        schema = self.schema
        if schema.positive and (len(schema.classes) != 2 or schema.positive not in schema.classes):
            return False
        return len(schema.thresholds) in (0, len(schema.decided)) and all(0 <= at <= 1 for at in schema.thresholds)

    @cached_property
    def _thresholds(self) -> Array:
        return np.array(self.schema.thresholds, np.float32)

    def _activate_in_onnx(self, graph: Graph, z: str) -> str:
        if not self.scaling.sigmoid:
            return graph.op(self.ONNX_ACTIVATION, z)
        # The runtime's own Sigmoid rounds tiny outputs too coarsely for dividing by their sum.
        exponential = graph.op("Exp", graph.op("Min", graph.op("Neg", z), np.float32(80)))
        return graph.op("Reciprocal", graph.op("Add", exponential, np.float32(1)))

    def _decode_in_onnx(self, graph: Graph, outputs: str) -> None:
        graph.op("Identity", graph.cast(outputs, "float64"), output="values")


class MultilabelTarget(Target):
    CELLS, LOSS, ONNX_ACTIVATION = BOOLEAN, SigmoidCrossEntropy(), "Sigmoid"

    def choose(self, decoded: Array) -> Array:
        return (decoded >= self._thresholds if self.schema.thresholds else decoded > 0.5).astype(np.int64)

    def derivatives(self, z: Array, output: int) -> Array:
        p = self.loss.outputs(z)
        return np.asarray(p * (1 - p) * self._only(output))

    def _decode_in_onnx(self, graph: Graph, outputs: str) -> None:
        super()._decode_in_onnx(graph, outputs)
        if self.schema.thresholds:
            decisions = graph.cast(graph.op("GreaterOrEqual", outputs, self._thresholds), "int64")
            graph.op("Identity", decisions, output="decisions")

    def score_of_constant(self, guess: Array, mean: Array, variance: Array) -> dict[str, float]:
        return {"accuracy": float(np.where(guess > 0.5, mean, 1 - mean).mean())}


class RegressionTarget(Target):
    CELLS, ONNX_ACTIVATION = NUMBER, "Identity"

    @classmethod
    def fit(cls, schema: Schema, columns: Table, rows: Array, form: Scaling) -> Self:
        y = cls.matrix(columns)[rows]
        offset, scale = np.zeros(len(columns)), np.ones(len(columns))
        y[0, np.isnan(y).all(axis=0)] = 0  # a target that only held-out rows have
        low, high = np.nanmin(y, axis=0), np.nanmax(y, axis=0)
        if form.objective.has_log_link:
            scale = np.nanmean(y, axis=0)
        elif not form.sigmoid:
            first = np.where(np.isnan(y[0]), low, y[0])  # keeps a large offset out of the sums
            offset = first + np.nanmean(y - first, axis=0)
            scale = np.nanstd(y - offset, axis=0)
        elif low.min() < 0 or high.max() > 1:
            scale = (high - low) / (HIGHEST - LOWEST)
            offset = low - LOWEST * scale
        fitted = {"offset": offset.tolist(), "scale": scale.tolist(), "never_negative": list(range(len(columns)))}
        return cls(schema, msgspec.structs.replace(form, **fitted))

    def read(self, columns: Table) -> Array:
        y = self.matrix(match_targets(columns, self.schema.targets))
        if self.scaling.objective.has_log_link and (y < 0).any():
            fix = f"correct it, or train a new model with {option('settings.loss', SQUARED)}"
            raise InvalidInput(f"the loss {self.scaling.loss} takes no target below 0, such as {np.nanmin(y):g}: {fix}")
        scaled = (y - self.scaling.offset) / [scale or 1.0 for scale in self.scaling.scale]
        return np.asarray(scaled.clip(-1e15, 1e15), np.float32)

    def decode(self, outputs: Array) -> Array:
        return np.asarray(np.maximum(self.unscale(outputs), self.floors))

    def derivatives(self, z: Array, output: int) -> Array:
        a = self.loss.outputs(z)
        bends = a * (1 - a) if self.scaling.sigmoid else a if self.scaling.objective.has_log_link else np.ones_like(z)
        return np.asarray(bends * self._only(output) * self.scaling.scale[output])

    def unscale(self, y: Array) -> Array:
        return np.asarray(y.T * np.array(self.scaling.scale) + self.scaling.offset)

    def widened_by(self, columns: Table) -> Self:
        lowest = np.fmin.reduce(self.matrix(match_targets(columns, self.schema.targets)))
        never_negative = [index for index in self.scaling.never_negative if not lowest[index] < 0]
        return type(self)(self.schema, msgspec.structs.replace(self.scaling, never_negative=never_negative))

    def score_of_constant(self, guess: Array, mean: Array, variance: Array) -> dict[str, float]:
        squared_errors = (variance + np.square(mean - guess)) * np.square(self.scaling.scale)
        return {"rmse": float(squared_errors.mean()) ** 0.5}

    @cached_property
    def floors(self) -> Array:
        return np.where(np.isin(np.arange(self.width), self.scaling.never_negative), 0, -np.inf)

    def _is_whole(self) -> bool:
        is_whole = super()._is_whole() and set(self.scaling.never_negative) <= set(range(self.width))
        is_whole = is_whole and 0 < self.scaling.quantile < 1
        return is_whole and len(self.scaling.offset) == len(self.scaling.scale) == self.width

    def _activate_in_onnx(self, graph: Graph, z: str) -> str:
        if self.scaling.objective.has_log_link:
            return graph.op("Exp", graph.op("Min", z, np.float32(LARGEST_LOG)))
        return super()._activate_in_onnx(graph, z)

    def _decode_in_onnx(self, graph: Graph, outputs: str) -> None:
        scaled = graph.op("Mul", graph.cast(outputs, "float64"), self.scaling.scale)
        graph.op("Max", graph.op("Add", scaled, self.scaling.offset), self.floors, output="values")


class ClassificationTarget(Target):
    CELLS, LOSS, ONNX_ACTIVATION = TEXT, SoftmaxCrossEntropy(), "Softmax"

    def read(self, columns: Table) -> Array:
        (column,), classes = match_targets(columns, self.schema.targets).values(), self.schema.classes
        indices, unknown = class_indices(column, classes)
        if unknown:
            raise InvalidInput(f"{listed(unknown)} is not among the model's classes ({listed(classes)})")
        return indices

    def expand(self, compact: Array) -> Array:
        off, on = (LOWEST, HIGHEST) if self.scaling.sigmoid else (0, 1)
        y = np.full((self.width, len(compact)), off, np.float32)
        y[compact, np.arange(len(compact))] = on
        return y

    def decode(self, outputs: Array) -> Array:
        return (outputs / outputs.sum(axis=0)).T if self.scaling.sigmoid else outputs.T

    def choose(self, decoded: Array) -> Array:
        if not self.schema.thresholds:
            return np.asarray(decoded.argmax(axis=1))
        (positive,) = self.schema.decided.values()
        return np.where(decoded[:, positive] >= self._thresholds[0], positive, 1 - positive)

    def derivatives(self, z: Array, output: int) -> Array:
        a = self.loss.outputs(z)
        p = a / a.sum(axis=-2, keepdims=True)
        return np.asarray(p[..., [output], :] * (self._only(output) - p) * (1 - a if self.scaling.sigmoid else 1))

    def score_of_constant(self, guess: Array, mean: Array, variance: Array) -> dict[str, float]:
        shares = (mean - LOWEST) / (HIGHEST - LOWEST) if self.scaling.sigmoid else mean
        return {"accuracy": float(shares[guess.argmax()])}

    @classmethod
    def _classes_of(cls, columns: Table) -> tuple[list[str], str]:
        if len(columns) > 1:
            raise InvalidInput(f"classification takes one target, got {len(columns)}: use the task multilabel")
        ((name, column),) = columns.items()
        classes = sorted(set(column.as_text().used_levels().values()))
        if len(classes) < 2:
            raise InvalidInput(
                f"every row has the same {quoted(name)} ({listed(classes)}): with one class there is nothing to learn"
            )
        if all(PLAIN_NUMBER.fullmatch(label) for label in classes):
            classes.sort(key=lambda label: (float(label), label))
        is_integer = column.type is NUMBER and all(label.lstrip("-").isdigit() for label in classes)
        return classes, "integer" if is_integer else column.type.name

    def _is_whole(self) -> bool:
        schema = self.schema
        is_distinct = len(set(schema.classes)) == len(schema.classes)
        return len(schema.targets) == 1 and is_distinct and len(typed_labels(schema.classes, schema.label_type)) > 1

    def _decode_in_onnx(self, graph: Graph, outputs: str) -> None:
        shares = graph.op("Div", outputs, graph.op("ReduceSum", outputs, [1]), output="probabilities")
        if self.schema.thresholds:
            (positive,) = self.schema.decided.values()
            is_chosen = graph.op("GreaterOrEqual", graph.op("Gather", shares, positive, axis=1), self._thresholds)
            chosen = graph.op("Where", is_chosen, positive, 1 - positive)
        else:
            chosen = graph.op("ArgMax", outputs, axis=1, keepdims=0)
        graph.op("Gather", np.array(self.schema.classes, object), chosen, output="label")


TASKS: dict[str, type[Target]] = {
    CLASSIFICATION: ClassificationTarget,
    MULTILABEL: MultilabelTarget,
    REGRESSION: RegressionTarget,
}


def find_class(label: str, schema: Schema) -> str:
    """The positive class that a user named."""
    if len(schema.classes) != 2:
        raise InvalidSetting(f"{option('settings.positive')} is for a model of two classes")
    if (index := int(class_indices(Column.of_texts([label]), schema.classes)[0][0])) < 0:
        raise InvalidSetting(
            f"{option('settings.positive')} must be one of {listed(schema.classes)}, got {quoted(label)}"
        )
    return schema.classes[index]


def rarer_class(indices: Array) -> int:
    """Of two, by their rows: weights are often there to make up for its rarity. The second, if they are equal."""
    counts = np.bincount(indices + 1, minlength=3)
    return int(counts[2] <= counts[1])


def class_indices(column: Column, classes: Sequence[str]) -> tuple[Array, list[str]]:
    """Each row's class, -1 where there is none; and the labels that are no class.

    A label that is not spelled as a class may still match one: by letter case, or as a number.
    """
    column = column.as_text()
    exact = {label: index for index, label in enumerate(classes)}
    loose: dict[object, int] = {}
    for index, label in enumerate(classes):
        loose[loosely(label)] = -1 if loosely(label) in loose else index
    found = np.array([*(exact.get(label, loose.get(loosely(label), -1)) for label in column.levels), -1], np.int32)
    indices = found[column.values]
    return indices, list(column.take(indices < 0).used_levels().values())


def match_targets(table: Table, names: Sequence[str]) -> Table:
    """The table's columns in the order of `names`: by name where all are there, else by position."""
    if len(table) != len(names):
        raise InvalidInput(f"the model has {counted(len(names), 'target')}, and the data has {len(table)}")
    found = [find_column(table, name) for name in names]
    return table if None in found else {name: table[name] for name in found if name is not None}
