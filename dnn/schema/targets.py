"""What a model predicts: classes, independent 0/1 outputs, or quantities."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from dnn.archive import texts
from dnn.arrays import Array
from dnn.errors import InvalidInput, counted, listed, quoted
from dnn.losses import Loss, SigmoidCrossEntropy, SigmoidSquaredError, SoftmaxCrossEntropy, SquaredError
from dnn.table import BOOLEAN, CATEGORY, DATE, NUMBER, PLAIN_NUMBER, Column, Table, find_column, fold

CLASSIFICATION, MULTILABEL, REGRESSION = "classification", "multilabel", "regression"
MOST_WHOLE_CLASSES = 20  # a whole-number target with more values than this is a quantity
# How labels, which are stored as text, return to the type that they came in.
LABEL_TYPES: dict[str, Callable[[str], Any]] = {
    "text": str,
    "integer": int,
    "number": float,
    "boolean": lambda label: label == "true",
}


def infer_task(targets: Table) -> str:
    columns = list(targets.values())
    if len(columns) > 1:
        if words := [name for name, column in targets.items() if column.kind == CATEGORY]:
            raise InvalidInput(
                f"several targets must all be numbers or all be 0/1, and {listed(words)} is text: "
                "train one model for each"
            )
        return MULTILABEL if all(np.isin(column.values, (0, 1)).all() for column in columns) else REGRESSION
    if columns[0].kind in (CATEGORY, BOOLEAN):
        return CLASSIFICATION
    distinct = np.unique(columns[0].values)
    return CLASSIFICATION if len(distinct) <= MOST_WHOLE_CLASSES and not (distinct % 1).any() else REGRESSION


def typed_labels(classes: Sequence[str], label_type: str) -> Array:
    # Objects, not fixed-width strings: one long label must not widen every row of an answer.
    return np.array([LABEL_TYPES[label_type](label) for label in classes], object if label_type == "text" else None)


def class_indices(column: Column, classes: Sequence[str]) -> tuple[Array, list[str]]:
    """Each row's class, -1 where there is none; and the labels that are no class.

    A label that is not spelled as a class may still match one: by letter case, or as a number.
    """
    column = column.convert(CATEGORY, "")
    exact = {label: index for index, label in enumerate(classes)}
    loose: dict[object, int] = {}
    for index, label in enumerate(classes):
        loose[_loosely(label)] = -1 if _loosely(label) in loose else index
    found = np.array([*(exact.get(label, loose.get(_loosely(label), -1)) for label in column.levels), -1])
    indices = found[column.values]
    return indices, [column.levels[code] for code in np.unique(column.values[indices < 0]) if code >= 0]


def target_matrix(columns: Table, task: str) -> Array:
    """(rows, targets) in float64, for a task that is not classification."""
    kind = BOOLEAN if task == MULTILABEL else NUMBER
    try:
        matrix = np.column_stack([column.convert(kind, name).values for name, column in columns.items()])
    except InvalidInput as error:
        raise InvalidInput(f"{error}, which a {task} target must be") from None
    if (gaps := np.isnan(matrix).any(axis=1)).any():
        raise InvalidInput(f"row {gaps.argmax() + 1} has a missing target: leave it out")
    return matrix.astype(np.float64, copy=False)


def match_targets(table: Table, names: Sequence[str]) -> Table:
    """The table's columns in the order of `names`: by name where all are there, else by position."""
    if len(table) != len(names):
        raise InvalidInput(f"the model has {counted(len(names), 'target')}, and the data has {len(table)}")
    found = [find_column(table, name) for name in names]
    return table if None in found else {name: table[name] for name in found if name is not None}


@dataclass(frozen=True)
class Target:
    task: str
    names: list[str]
    classic: bool  # sigmoid outputs under squared error
    classes: list[str]
    label_type: str
    offset: list[float]  # original = output * scale + offset
    scale: list[float]

    @classmethod
    def fit(cls, columns: Table, rows: Array | slice, task: str, classic: bool) -> "Target":
        names = list(columns)
        if dates := [name for name, column in columns.items() if column.kind == DATE]:
            raise InvalidInput(f"the target {listed(dates)} is a date: turn it into a number, such as days from now")
        if task == CLASSIFICATION:
            if len(names) > 1:
                raise InvalidInput(f"classification takes one target, got {len(names)}: use the task multilabel")
            return cls(task, names, classic, *_classes(names[0], columns[names[0]]), [], [])
        y = target_matrix(columns, task)[rows]
        offset, scale = np.zeros(len(names)), np.ones(len(names))
        if task == REGRESSION and not classic:
            offset = y[0] + (y - y[0]).mean(axis=0)
            scale = (y - offset).std(axis=0)
        elif task == REGRESSION and (y.min() < 0 or y.max() > 1):  # into 0.01-0.99, which a sigmoid reaches
            scale = np.ptp(y, axis=0) / 0.98
            offset = y.min(axis=0) - 0.01 * scale
        return cls(task, names, classic, [], "text", offset.tolist(), scale.tolist())

    @property
    def width(self) -> int:
        return len(self.classes or self.names)

    @cached_property
    def labels(self) -> Array:
        return typed_labels(self.classes, self.label_type)

    @cached_property
    def loss(self) -> Loss:
        if self.classic:
            return SigmoidSquaredError()
        losses: dict[str, Loss] = {
            CLASSIFICATION: SoftmaxCrossEntropy(),
            MULTILABEL: SigmoidCrossEntropy(),
            REGRESSION: SquaredError(),
        }
        return losses[self.task]

    def read(self, columns: Table) -> Array:
        """The compact form: class indices (rows,), or scaled float32 values (rows, targets)."""
        columns = match_targets(columns, self.names)
        if self.task == CLASSIFICATION:
            indices, unknown = class_indices(next(iter(columns.values())), self.classes)
            if unknown:
                raise InvalidInput(f"{listed(unknown)} is not among the model's classes ({listed(self.classes)})")
            return indices
        scaled = (target_matrix(columns, self.task) - self.offset) / [scale or 1.0 for scale in self.scale]
        return np.asarray(scaled.clip(-1e15, 1e15), np.float32)

    def expand(self, compact: Array) -> Array:
        """From the compact form to what the loss takes: (outputs, rows)."""
        if self.task != CLASSIFICATION:
            return np.ascontiguousarray(compact.T)
        off, on = (0.01, 0.99) if self.classic else (0, 1)
        y = np.full((self.width, len(compact)), off, np.float32)
        y[compact, np.arange(len(compact))] = on
        return y

    def decode(self, outputs: Array) -> Array:
        """From the loss's outputs (outputs, rows) to probabilities or original units (rows, outputs)."""
        if self.task == REGRESSION:
            return np.asarray(outputs.T * np.array(self.scale) + self.offset)
        return (outputs / outputs.sum(axis=0)).T if self.classic and self.classes else outputs.T

    def to_json(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.__dataclass_fields__}

    @classmethod
    def from_json(cls, spec: dict[str, Any]) -> "Target":
        offset, scale = (list(map(float, spec[name])) for name in ("offset", "scale"))
        names, classes = texts(spec["names"]), texts(spec["classes"])
        target = cls(spec["task"], names, bool(spec["classic"]), classes, spec["label_type"], offset, scale)
        if target.task == CLASSIFICATION:
            whole = len(names) == 1 and len(target.labels) > 1
        else:
            whole = target.task in (MULTILABEL, REGRESSION) and len(offset) == len(scale) == len(names) and not classes
        if not whole or target.label_type not in LABEL_TYPES:
            raise ValueError("the target is malformed")
        return target


def _classes(name: str, column: Column) -> tuple[list[str], str]:
    written = column.convert(CATEGORY, name)
    classes = sorted({written.levels[code] for code in np.unique(written.values)})
    if len(classes) < 2:
        raise InvalidInput(f"every row has the same {quoted(name)} ({listed(classes)}): there is nothing to learn")
    if all(PLAIN_NUMBER.fullmatch(label) for label in classes):
        classes.sort(key=float)
    if column.kind == NUMBER:
        return classes, "integer" if all(label.lstrip("-").isdigit() for label in classes) else "number"
    return classes, "boolean" if column.kind == BOOLEAN else "text"


def _loosely(label: str) -> object:
    return float(label) if PLAIN_NUMBER.fullmatch(label) else fold(label)
