"""Finds a model's inputs and targets in a sheet. Kinds come from the model and are never guessed again."""

import math
from collections.abc import Sequence
from dataclasses import replace

from dnn.errors import InvalidInput, counted, listed
from dnn.table import CATEGORY, Column, Inputs, find_column
from dnn_client.reading import Reading
from dnn_client.results import ModelInfo
from dnn_client.tables.sheet import Expected, Sheet
from dnn_client.tables.targets import read_targets


class Matcher:
    def __init__(
        self, model: ModelInfo, reading: Reading, target: Sequence[str] = (), keep: Sequence[str] = ()
    ) -> None:
        self.model = model
        self.target = list(target)
        self.missing = [*model.missing, *reading.missing]
        self.names = list(model.columns) or [name for name in model.layout if name not in model.targets]
        without_targets = [name for name in model.layout if name not in model.targets]
        # What a file with no header may hold, by its number of columns.
        self.orders = {len(order): order for order in (self.names, without_targets, model.layout) if order}
        texts = [name for name, kind in model.columns.items() if kind == CATEGORY] + model.targets
        places = [str(place) for order in self.orders.values() for place, name in enumerate(order, 1) if name in texts]
        self.expected = Expected(
            [*self.names, *model.targets, *target, *keep],
            [*texts, *places, *target, *keep, *["1"] * (not model.layout)],
            list(self.orders) or [model.features, model.features + len(model.targets)],
        )

    def inputs(self, sheet: Sheet) -> Inputs:
        if sheet.tensor is not None:
            return sheet.tensor
        sheet, names = self._aligned(sheet)
        if not self.model.columns:
            return sheet.matrix(names)
        pairs = zip(self.model.columns.items(), names, strict=True)
        return {name: sheet.typed(own, kind, self.missing) for (name, kind), own in pairs}

    def targets(self, sheet: Sheet) -> dict[str, Column]:
        """Under the model's names."""
        if self.target:
            names = [sheet.find(name) for name in self.target]
        elif sheet.tensor is not None:
            names = list(sheet.columns)
        else:
            sheet, inputs = self._aligned(sheet)
            names = [match for name in self.model.targets if (match := find_column(sheet.columns, name))]
            if not names and not self.model.columns:
                names = [name for name in sheet.columns if name not in set(inputs)]
        if len(names) != len(self.model.targets):
            raise InvalidInput(
                f"{sheet.source} lacks the true {listed(self.model.targets)}: name its column with --target"
            )
        found = [find_column(names, name) for name in self.model.targets]
        ordered = names if None in found else list(map(str, found))
        return dict(
            zip(self.model.targets, read_targets(sheet, ordered, self.model.task, self.missing).values(), strict=True)
        )

    def _aligned(self, sheet: Sheet) -> tuple[Sheet, list[str]]:
        """The sheet, with the model's names if it had none, and its column for each of the model's inputs."""
        width, model = len(sheet.columns), self.model
        if sheet.named and self.names:
            found = [find_column(sheet.columns, name) for name in self.names]
            if None not in found:
                return sheet, list(map(str, found))
            # A model from a file with no header knows positions only, and a pixel's name is its position.
            if not all(map(str.isdecimal, self.names)) and (model.columns or any(found)):
                absent = [name for name, match in zip(self.names, found, strict=True) if match is None]
                raise InvalidInput(
                    f"{model.title} needs {counted(len(absent), 'column')} that {sheet.source} lacks: {listed(absent)}"
                )
        given = {sheet.find(name) for name in self.target}
        if sheet.named:
            given = given or {
                match for name in model.targets if not name.isdecimal() and (match := find_column(sheet.columns, name))
            }
        if given and width - len(given) == model.features:
            return sheet, [name for name in sheet.columns if name not in given]
        if order := self.orders.get(width):
            return replace(sheet, columns=dict(zip(order, sheet.columns.values(), strict=True))), self.names
        if not self.names and (width == model.features or (model.image and width == math.prod(model.image.shape) + 1)):
            return sheet, list(sheet.columns)[-model.features :]
        hint = "; name any target column with --target" if width > model.features else ""
        raise InvalidInput(
            f"{model.title} takes {counted(model.features, 'feature')}, got {width} in {sheet.source}{hint}"
        )
