"""A model's answers. The model makes them, and every interface only serialises them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from dnn._system.arrays import Array
from dnn._system.lazy import extra
from dnn._system.markup import MOST_ROWS, html_table
from dnn.errors import InvalidSetting, counted, listed, quoted
from dnn.options import option

# How labels, which are stored as text, return to the type that they came in.
LABEL_TYPES: dict[str, Callable[[str], Any]] = {
    "text": str,
    "integer": int,
    "number": float,
    "boolean": lambda label: label == "true",
}
COUNTED = ("unseen", "outside", "empty", "unknown_words")  # the notices that are counts by column


@dataclass(slots=True)
class Notices:
    """What a caller should know that is not an error. Counts let the parts of a large input add up to one notice."""

    notes: list[str] = field(default_factory=list)
    # Counts of cells, by column.
    unseen: dict[str, int] = field(default_factory=dict)  # with an unknown category
    outside: dict[str, int] = field(default_factory=dict)  # with a number or a date far from any in training
    empty: dict[str, int] = field(default_factory=dict)  # in a row that has only missing values
    unknown_words: dict[str, int] = field(default_factory=dict)  # with a text that has no known word

    def add(self, other: "Notices") -> None:
        self.notes += [note for note in other.notes if note not in self.notes]
        for own, more in ((getattr(self, name), getattr(other, name)) for name in COUNTED):
            own |= {column: own.get(column, 0) + cells for column, cells in more.items()}

    def texts(self) -> list[str]:
        """The notes, and then one for each kind of count."""
        texts = list(self.notes)
        if self.unknown_words:
            texts.append(f"{_cells(self.unknown_words)} had no word that the model knows: check the language")
        if self.empty:
            rows, columns = counted(max(self.empty.values()), "row"), listed(sorted(self.empty))
            texts.append(f"{rows} had only missing values in {columns}, which leaves the answer a guess")
        if self.outside:
            texts.append(f"{_cells(self.outside)} lay far outside what training saw: check the unit or the date")
        if self.unseen:
            texts.append(f"{_cells(self.unseen)} had an unseen category, which counts as unknown")
        return texts


def _cells(counts: dict[str, int]) -> str:
    return f"{counted(sum(counts.values()), 'cell')} in {listed(sorted(counts))}"


@dataclass(frozen=True, kw_only=True)
class Extras:
    """What is wanted beside the answers."""

    interval: float | None = None  # the share of true values that the bounds are to hold
    explain: bool = False

    def __post_init__(self) -> None:
        if self.interval is not None and not (isinstance(self.interval, float | np.floating) and 0 < self.interval < 1):
            raise InvalidSetting(f"{option('interval')} is a share such as 0.9, got {quoted(self.interval)}")


NO_EXTRAS = Extras()


def extras_of(interval: float | None, explain: bool) -> Extras:
    """NO_EXTRAS itself where nothing is wanted, which is quick to recognise."""
    return Extras(interval=interval, explain=explain) if explain or interval is not None else NO_EXTRAS


@dataclass(frozen=True, kw_only=True)
class Explanation:
    """`baseline` and all the `contributions` add up to a class's probability, or to a target's value."""

    of: str  # that class or target
    baseline: float  # the answer for an average row
    contributions: dict[str, float]  # by column or feature
    words: dict[str, dict[str, float]]  # a text column's contribution, by word


@dataclass(kw_only=True, eq=False)
class Prediction:
    """The answers for some rows. What a task does not have is None.

    classification: `labels` (rows,), and `probabilities` (rows, classes) in the order of `classes`.
    multilabel: `values` (rows, targets), each the probability of a 1, and 0/1 `labels` of that shape.
    regression: `values` in the original units, (rows,) for one target and else (rows, targets).
    If they were asked for: `lower` and `upper`, shaped as `values`, and `explanations`, one for each value or label.
    """

    task: str
    targets: list[str]
    class_names: list[str]
    label_type: str
    outputs: Array  # the probabilities or the values, always as (rows, outputs)
    choices: Array | None  # what the model decided: class indices (rows,), or 0 and 1 (rows, targets)
    noticed: Notices
    model: str = ""  # the name and version that answered, if a server did
    version: int = 0
    bounds: Array | None = None  # (rows, 2, outputs)
    row_explanations: list[list[Explanation]] | None = None  # by row, and then by target

    def __len__(self) -> int:
        return len(self.outputs)

    @classmethod
    def join(cls, parts: Sequence["Prediction"]) -> "Prediction":
        if len(parts) == 1:
            return parts[0]
        noticed = Notices()
        for part in parts:
            noticed.add(part.noticed)
        choices = [part.choices for part in parts if part.choices is not None]
        outputs = np.concatenate([part.outputs for part in parts])
        bounds = [part.bounds for part in parts if part.bounds is not None]
        return replace(
            parts[0],
            outputs=outputs,
            choices=np.concatenate(choices) if choices else None,
            noticed=noticed,
            bounds=np.concatenate(bounds) if bounds else None,
            row_explanations=None
            if parts[0].row_explanations is None
            else [row for part in parts for row in part.row_explanations or ()],
        )

    def part(self, rows: slice | Array, noticed: Notices) -> "Prediction":
        return Prediction(
            task=self.task,
            targets=self.targets,
            class_names=self.class_names,
            label_type=self.label_type,
            outputs=self.outputs[rows],
            choices=None if self.choices is None else self.choices[rows],
            noticed=noticed,
            model=self.model,
            version=self.version,
            bounds=None if self.bounds is None else self.bounds[rows],
            row_explanations=None
            if self.row_explanations is None
            else [self.row_explanations[row] for row in np.arange(len(self))[rows]],
        )

    @cached_property
    def classes(self) -> Array | None:
        return typed_labels(self.class_names, self.label_type) if self.class_names else None

    @cached_property
    def labels(self) -> Array | None:
        if self.choices is None:
            return None
        return self._by_target(self.choices) if self.classes is None else self.classes[self.choices]

    @property
    def label_texts(self) -> list[str]:
        """Of a classification."""
        return [] if self.choices is None else [self.class_names[index] for index in self.choices.tolist()]

    @property
    def probabilities(self) -> Array | None:
        return self.outputs if self.class_names else None

    @property
    def values(self) -> Array | None:
        return None if self.class_names else self._by_target(self.outputs)

    @property
    def lower(self) -> Array | None:
        return None if self.bounds is None else self._by_target(self.bounds[:, 0])

    @property
    def upper(self) -> Array | None:
        return None if self.bounds is None else self._by_target(self.bounds[:, 1])

    @property
    def explanations(self) -> list[Any] | None:
        return (
            [row[0] for row in self.row_explanations]
            if self.row_explanations and len(self.targets) == 1
            else self.row_explanations
        )

    def columns(self) -> dict[str, Array]:
        """As a table. With several targets, each name ends in its target's."""
        suffixes = [f"_{name}" for name in self.targets] if len(self.targets) > 1 else [""]

        def named(prefix: str, matrix: Array, endings: list[str] = suffixes) -> dict[str, Array]:
            return {prefix + ending: column for ending, column in zip(endings, matrix.T, strict=True)}

        if self.classes is not None:
            table = {"prediction": self.classes[self.choices]}
            table |= named("probability", self.outputs, [f"_{label}" for label in self.class_names])
        elif self.choices is not None:
            table = named("prediction", self.choices) | named("probability", self.outputs)
        else:
            table = named("prediction", self.outputs)
        if self.bounds is not None:
            table |= named("lower", self.bounds[:, 0]) | named("upper", self.bounds[:, 1])
        for suffix, own in zip(suffixes, zip(*self.row_explanations or (), strict=True), strict=False):
            table |= {"explained": np.array([each.of for each in own], object)} if self.class_names else {}
            table[f"baseline{suffix}"] = np.array([each.baseline for each in own])
            shares = np.array([list(each.contributions.values()) for each in own])
            table |= named(f"contribution{suffix}", shares, [f"_{name}" for name in own[0].contributions])
        return table

    def to_frame(self) -> Any:
        """A pandas frame, with the columns of `dnn predict`."""
        return extra("pandas", "sklearn", "to_frame()").DataFrame(self.columns())

    def _repr_html_(self) -> str:
        table = self.columns()
        rows = zip(*(column[: MOST_ROWS + 1].tolist() for column in table.values()), strict=True)
        by = f" by {self.model}:{self.version}" if self.version else ""
        return html_table("; ".join([f"{counted(len(self), 'answer')}{by}", *self.notices]), list(table), rows)

    @property
    def notices(self) -> list[str]:
        return self.noticed.texts()

    @property
    def unseen(self) -> dict[str, int]:
        return self.noticed.unseen

    def __repr__(self) -> str:
        names = (
            "task",
            "labels",
            "probabilities",
            "classes",
            "values",
            "lower",
            "upper",
            "notices",
            "model",
            "version",
        )
        shown = (f"{name}={value!r}" for name in names if (value := getattr(self, name)) is not None)
        return f"Prediction({', '.join(shown)})"

    def _by_target(self, matrix: Array) -> Array:
        return matrix[:, 0] if len(self.targets) == 1 else matrix


def typed_labels(classes: Sequence[str], label_type: str) -> Array:
    # Objects, not fixed-width strings: one long label must not widen every row of an answer.
    return np.array([LABEL_TYPES[label_type](label) for label in classes], object if label_type == "text" else None)
