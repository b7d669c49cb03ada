"""All that is needed to read a model's inputs and to understand its answers."""

from dataclasses import dataclass, field, replace

from dnn._system.markup import html_table
from dnn.data.images import ImageInfo
from dnn.data.notation import OPEN, Notation
from dnn.data.sheet import positions
from dnn.data.words import fold, loosely, unnamed_targets
from dnn.errors import counted, listed, quoted

CLASSIFICATION, MULTILABEL, REGRESSION = "classification", "multilabel", "regression"
REGIONS = 6  # down and across a photograph, in an explanation


@dataclass(frozen=True, kw_only=True)
class ForecastInfo:
    time: str  # the column
    series: tuple[str, ...] = ()  # the columns that tell them apart
    horizon: int  # in periods
    period: str  # in words, such as "month" or "15 minutes"
    season: int  # in periods. 1 is none.

    def __str__(self) -> str:
        by = f" for each {listed(self.series)}" if self.series else ""
        return f"{counted(self.horizon, 'period')} ahead by {quoted(self.time)}{by}"


@dataclass(frozen=True, kw_only=True)
class Schema:
    name: str = ""  # with the version, where a server has published the model
    version: int = 0
    task: str
    features: int  # the values in a row
    columns: dict[str, str] = field(default_factory=dict)  # name -> type; empty unless the model takes a table
    image: ImageInfo | None = None
    encoder: str = ""  # the pretrained one that embeds its images or its text columns, if any
    forecast: ForecastInfo | None = None
    targets: list[str]
    classes: list[str] = field(default_factory=list)
    label_type: str = "text"  # what the classes were in training
    positive: str = ""  # of two classes. A version of 0.1.0 has none.
    # The least probability at which the positive class, or each target, is chosen. Without any, the likelier one is.
    thresholds: list[float] = field(default_factory=list)
    layout: list[str] = field(default_factory=list, repr=False)  # the training file's columns, for one with no header
    missing: list[str] = field(default_factory=list)  # the user's own markers for a missing cell
    notation: Notation = OPEN  # of the training data

    @property
    def reference(self) -> str:
        return f"{self.name}:{self.version}"

    @property
    def title(self) -> str:
        return f"model {self.reference}" if self.version else "the model"

    @property
    def outputs(self) -> int:
        return len(self.classes or self.targets)

    @property
    def decided(self) -> dict[str, int]:
        """The outputs that can have a threshold, by their class or target."""
        if self.task == MULTILABEL:
            return {name: index for index, name in enumerate(self.targets)}
        return {self.positive: self.classes.index(self.positive)} if self.positive else {}

    @property
    def input_names(self) -> list[str]:
        """Of the columns, or of an array's features."""
        named = list(self.columns) or [name for name in self.layout if name not in self.targets]
        return named if len(named) == self.features else positions(self.features)

    @property
    def embeds_images(self) -> bool:
        return bool(self.image and self.encoder)

    @property
    def explained_names(self) -> list[str]:
        """What an answer is split among: the inputs, or the regions of an embedded image by row and column."""
        sides = range(1, REGIONS + 1)
        return [f"r{row}c{column}" for row in sides for column in sides] if self.embeds_images else self.input_names

    def to_html(self, more: dict[str, object]) -> str:
        facts = {
            "task": f"{self.task} of {listed(self.targets)}",
            "inputs": self._inputs(),
            "encoder": self.encoder,
            "forecasts": str(self.forecast or ""),
            "classes": listed(self.classes),
        }
        facts |= {f"threshold of {name}": f"{at:.4g}" for name, at in zip(self.decided, self.thresholds, strict=False)}
        page = html_table(self.title, [], [fact for fact in (facts | more).items() if fact[1] != ""])
        return page + (html_table("", ["column", "type"], self.columns.items()) if self.columns else "")

    def change_to(self, new: "Schema") -> str | None:
        """In words, what would break this schema's callers. None if nothing would."""
        if new.task != self.task:
            return f"its task is {self.task}, not {new.task}"
        old_form, new_form = (each.forecast and replace(each.forecast, horizon=1, season=1) for each in (self, new))
        if fold(repr(old_form)) != fold(repr(new_form)):
            return (
                f"it forecasts each {self.forecast.period}, {self.forecast}" if self.forecast else "it is no forecaster"
            )
        if len(new.targets) != len(self.targets):
            return f"it has {counted(len(self.targets), 'target')}, not {len(new.targets)}"
        places = {fold(name): place for place, name in enumerate(self.targets)}
        if any(places.get(fold(name), place) != place for place, name in enumerate(new.targets)):
            return f"it answers its targets in the order {listed(self.targets)}"
        if pair := self.other_target(new):
            return f"it predicts {quoted(pair[0])}, not {quoted(pair[1])}"
        kept = set(map(loosely, new.classes))
        if kept and (lost := [label for label in self.classes if loosely(label) not in kept]):
            return f"it can also answer {listed(lost)}"
        if not (self.columns and new.columns):
            return None if new._inputs() == self._inputs() else f"it takes {self._inputs()}, not {new._inputs()}"
        old_types, new_types = (
            {fold(name): type_name for name, type_name in each.columns.items()} for each in (self, new)
        )
        if added := [name for name in new.columns if fold(name) not in old_types]:
            return f"it does not take {listed(added)}"
        if dropped := [name for name in self.columns if fold(name) not in new_types]:
            return f"it also takes {listed(dropped)}"
        for name, type_name in self.columns.items():
            if new_types[fold(name)] != type_name:
                return f"its column {listed([name])} is a {type_name}, not a {new_types[fold(name)]}"
        # Callers may send a table's rows without names, in the model's order.
        if list(old_types) != list(new_types):
            return f"it takes its columns in the order {listed(self.columns)}"
        return None

    def other_target(self, new: "Schema") -> tuple[str, str] | None:
        """The first of its targets that `new` has another one in place of, and that one."""
        for old, name in zip(self.targets, new.targets, strict=False):
            if fold(old) != fold(name) and not (self._may_be(old, name) or new._may_be(name, old)):
                return old, name
        return None

    def _may_be(self, target: str, other: str) -> bool:
        """Whether we named it, for an array, a file with no header or pictures, and `other` was no column beside it."""
        is_position = target.isdecimal() and int(target) <= len(self.layout) + self.features
        is_of_array = target.rstrip("_") == unnamed_targets(len(self.targets))[self.targets.index(target)]
        is_of_pictures = target == "label" and not (self.layout or self.columns)
        return is_position or is_of_pictures or (is_of_array and other not in self.layout)

    def _inputs(self) -> str:
        if self.image:
            return str(self.image)
        return counted(self.features, "named column" if self.columns else "feature")
