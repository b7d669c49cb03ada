"""Finds a model's inputs and targets in any data. Column types come from the schema, and are never guessed again."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import starmap
from typing import Any, NamedTuple

import numpy as np

from dnn._system.arrays import Array, blocks
from dnn.data.archives import unzipped
from dnn.data.dataset import Dataset, check_finite, check_same_rows, unlabelled_rows
from dnn.data.frames import to_targets
from dnn.data.images import Pictures
from dnn.data.joining import join_datasets
from dnn.data.reading import GUESS, Reading
from dnn.data.records import RecordReader
from dnn.data.reporting import Reporter
from dnn.data.sheet import Expected, Sheet, join
from dnn.data.sources import read_parts, read_whole
from dnn.data.table import NUMBER, TEXT, Column, Inputs, Records, Table, find_column, row_count, take_part, take_table
from dnn.data.targets import drop_unlabelled, read_targets, report_unlabelled
from dnn.data.weights import EQUAL, SampleWeights, check_count, check_some, given_weights, read_weights
from dnn.encoding.encoder import codec_of_type
from dnn.encoding.targets import TASKS, match_targets
from dnn.errors import InvalidInput, counted, listed
from dnn.options import option
from dnn.schema import Schema

# Of one part that is answered at a time.
PART_ROWS, PART_VALUES, ANSWER_VALUES = 2**13, 2**20, 2**18
CHARACTERS_PER_VALUE = 30  # JSON repeats every label in every row
EXPLAINED_ROWS, EMBEDDED_ROWS = 32, 64  # so that a call ends within its timeout


class Labelled(NamedTuple):
    inputs: Inputs
    targets: Table
    weights: Array | None


class Matcher:
    """`target` names the data's own target columns, and `keep` others that are wanted as they are written."""

    def __init__(
        self, schema: Schema, reading: Reading = GUESS, target: Sequence[str] = (), keep: Sequence[str] = ()
    ) -> None:
        self.schema = schema
        self.reading = reading
        self.target = list(target)
        self.keep = list(keep)
        self.missing = [*schema.missing, *reading.missing]
        self.types = {name: codec_of_type(type_name).CELLS for name, type_name in schema.columns.items()}
        self.without_targets = [name for name in schema.layout if name not in schema.targets]
        self.names = list(schema.columns) or self.without_targets
        # What data with no header may hold, by its number of columns.
        self.orders = {len(order): order for order in (self.names, self.without_targets, schema.layout) if order}
        places = enumerate(schema.layout or self.names, 1)
        self.is_positional = all(name == str(place) for place, name in places if name not in schema.targets)
        self.records = RecordReader(self.types, self.missing) if self.types and not self.is_positional else None
        labels = [name for name, cells in self.types.items() if cells is TEXT]
        if schema.classes:
            labels += schema.targets
        texts = {*labels, *schema.targets}
        text_places = [
            str(place) for order in self.orders.values() for place, name in enumerate(order, 1) if name in texts
        ]
        self.expected = Expected(
            reader=schema.title,
            names=[*self.names, *schema.targets, *target, *keep],
            as_text=[*texts, *text_places, *target, *keep, *(["1"] if not schema.layout else [])],
            numeric=[name for name in (*self.names, *schema.targets) if name not in labels],
            labels=labels,
            orders=self.orders,
            widths=list(self.orders) or [schema.features, schema.features + len(schema.targets)],
            notation=schema.notation,
            keeps_empty_rows=bool(schema.columns),
            image=schema.image,
        )

    def sheets(self, data: Any, reporter: Reporter) -> Iterator[Sheet]:
        return read_parts(data, self.reading, self.expected, reporter)

    def parts(self, data: Any, reporter: Reporter) -> Iterator[Inputs]:
        """In the schema's form: its columns by name and in their types, or (rows, features)."""
        if type(data) is np.ndarray and data.ndim == 2 and data.dtype.kind in "fiu" and not self.types:
            return iter([self._as_rows(data)])  # the commonest call needs no reading
        if type(data) is Records:
            return iter([data])
        if self.records and (records := self.records.read(data)) is not None:
            return iter([records])
        return map(self.inputs, self.sheets(data, reporter))

    def labelled_parts(
        self, data: Any, y: Any, reporter: Reporter, weighing: SampleWeights = EQUAL
    ) -> Iterator[Labelled]:
        """Inputs with their true targets, less the rows that have none, or no weight."""
        for sheet, targets, weights in self._labelled_sheets(data, y, reporter, weighing):
            yield Labelled(self.inputs(sheet), targets, weights)

    def _labelled_sheets(
        self, data: Any, y: Any, reporter: Reporter, weighing: SampleWeights
    ) -> Iterator[tuple[Sheet, Table, Array | None]]:
        data = unzipped(data, self.reading, reporter, labelled=y is None)
        if isinstance(data, Pictures):
            data = data.for_scoring(reporter)
        sheets = self.sheets(data, reporter) if y is None else [read_whole(data, self.reading, self.expected, reporter)]
        given = None if weighing.values is None else given_weights(weighing.values, weighing.column)
        rows, labelled, kept, source = 0, 0, 0, "the data"
        for whole in sheets:
            if self.target and y is None:
                whole = whole.with_tensor_as_columns()
            targets = self._targets_in(whole) if y is None else self._targets_of(y, whole)
            own = None if given is None else given[rows : rows + len(whole)]
            rows, source = rows + len(whole), whole.source
            if own is not None and len(own) < len(whole):
                continue  # to count the rows
            has_label = ~unlabelled_rows(targets)
            sheet, targets = drop_unlabelled(whole, targets)
            weights = None if own is None else own[has_label]
            if weighing.column:
                weights = read_weights(sheet, sheet.find(weighing.column), self.missing)
            labelled += len(sheet)
            if weights is not None and not (counts := weights > 0).all():
                sheet, targets, weights = sheet.take(counts), take_table(targets, counts), weights[counts]
            kept += len(sheet)
            if len(sheet):
                yield sheet, targets, weights
        if given is not None:
            check_count(given, rows)
        report_unlabelled(source, self.schema.targets, rows, labelled, reporter)
        check_some(kept > 0)

    def dataset(self, data: Any, y: Any, reporter: Reporter, weighing: SampleWeights = EQUAL) -> Dataset:
        """Read as the model's own training data was. Its extras are the columns in `keep`, and any weights."""

        def part(sheet: Sheet, targets: Table, weights: Array | None) -> Dataset:
            extras = {name: sheet.columns[sheet.find(name)] for name in self.keep}
            extras |= {} if weights is None else {weighing.name: Column(NUMBER, weights)}
            return Dataset(inputs=self.inputs(sheet), targets=targets, column_types=self.schema.columns, extras=extras)

        return join_datasets(starmap(part, self._labelled_sheets(data, y, reporter, weighing)))

    def inputs_of(self, data: Dataset) -> Inputs:
        """An uploaded dataset may hold anything."""
        inputs, source = data.inputs, "the dataset"
        sheet = Sheet.of(source, {}, inputs) if isinstance(inputs, np.ndarray) else Sheet.of(source, dict(inputs))
        return self.inputs(next(self.sheets(sheet, Reporter())))

    def inputs(self, sheet: Sheet) -> Inputs:
        if sheet.tensor is not None:
            if not self.types:
                return self._as_rows(sheet.tensor)
            sheet = self._as_columns(sheet, sheet.tensor)
        sheet, names = self._aligned(sheet)
        if not self.types:
            return sheet.matrix(names)
        pairs = zip(self.types.items(), names, strict=True)
        return {name: sheet.typed(own, cells, self.missing) for (name, cells), own in pairs}

    def _as_rows(self, tensor: Array) -> Array:
        schema, shape = self.schema, tensor.shape
        image = schema.image and schema.image.array_shape
        if tensor.ndim == 1 or (shape == image and shape[1] != schema.features):
            shape = (1, *shape)
        if len(shape) > 2 and image and shape[1:] != image:
            wanted, given = ("x".join(map(str, sizes)) for sizes in (image, shape[1:]))
            raise InvalidInput(f"{schema.title} takes {wanted} images, got {given}")
        if math.prod(shape[1:]) != schema.features:
            raise InvalidInput(
                f"{schema.title} takes {counted(schema.features, 'feature')}, got {math.prod(shape[1:])}"
            )
        return tensor.reshape(shape[0], schema.features)

    def _as_columns(self, sheet: Sheet, tensor: Array) -> Sheet:
        """Numbers alone would not show that a target among them had shifted the rest, so they may hold none."""
        x = np.atleast_2d(tensor)
        order = next((each for each in (self.names, self.without_targets) if x.shape[1:] == (len(each),)), None)
        if not order:
            wanted = counted(len(self.names), "feature")
            raise InvalidInput(f"{self.schema.title} takes {wanted}, got {x.shape[-1]}: {listed(self.names)}")
        return replace(Sheet.of(sheet.source, dict(zip(order, map(Column.of, x.T), strict=True))), parser=sheet.parser)

    def _targets_of(self, y: Any, sheet: Sheet) -> Table:
        targets = match_targets(to_targets(y), self.schema.targets)
        check_same_rows(len(sheet), targets)
        return self._read_targets(next(self.sheets(Sheet.of("the targets", dict(targets)), Reporter())), list(targets))

    def _targets_in(self, sheet: Sheet) -> Table:
        wanted = self.schema.targets
        if self.target:
            names = [sheet.find(name) for name in self.target]
        elif sheet.tensor is not None:
            names = list(sheet.columns)
        else:
            sheet, inputs = self._aligned(sheet)
            names = [match for name in wanted if (match := find_column(sheet.columns, name)) and match not in inputs]
            if not names and not self.types:
                names = [name for name in sheet.columns if name not in set(inputs)]
        if len(names) != len(wanted):
            raise InvalidInput(
                f"{sheet.source} lacks the true {listed(wanted)}: name its column with {option('target')}"
            )
        return self._read_targets(sheet, list(match_targets({name: sheet.columns[name] for name in names}, wanted)))

    def _read_targets(self, sheet: Sheet, names: list[str]) -> Table:
        """Under the model's names."""
        columns = read_targets(sheet, names, TASKS[self.schema.task].CELLS, self.missing)
        return dict(zip(self.schema.targets, columns.values(), strict=True))

    def _aligned(self, sheet: Sheet) -> tuple[Sheet, list[str]]:
        """The sheet, with the model's names if it had none, and its column for each of the model's inputs."""
        schema = self.schema
        # pandas counts unnamed columns from 0, and a model from a file with no header counts from 1.
        is_shifted = self.is_positional and sheet.ordered and "0" in sheet.columns and "0" not in schema.layout
        if sheet.named and self.names and not is_shifted:
            if all(map(sheet.columns.__contains__, self.names)):
                return sheet, self.names
            found = [find_column(sheet.columns, name) for name in self.names]
            absent = [name for name, match in zip(self.names, found, strict=True) if match is None]
            if not absent:
                return sheet, list(map(str, found))
            # Names that are numbers, and a pixel's name, stand for positions.
            has_own_names = self.types and not all(map(str.isdecimal, self.names))
            if has_own_names or (any(found) and not self.is_positional) or not sheet.ordered:
                raise InvalidInput(
                    f"{schema.title} needs {counted(len(absent), 'column')} that {sheet.source} lacks: {listed(absent)}"
                )
        if not sheet.ordered:
            raise InvalidInput(f"{schema.title} takes rows of {counted(schema.features, 'number')}, not named columns")
        return self._by_position(sheet)

    def _by_position(self, sheet: Sheet) -> tuple[Sheet, list[str]]:
        width, schema = len(sheet.columns), self.schema
        given = {sheet.find(name) for name in self.target}
        if sheet.named and not given:
            named_targets = (name for name in schema.targets if not name.isdecimal())
            given = {match for name in named_targets if (match := find_column(sheet.columns, name))}
        if given and width - len(given) == schema.features:
            return sheet, [name for name in sheet.columns if name not in given]
        if order := self.orders.get(width):
            return replace(sheet, columns=dict(zip(order, sheet.columns.values(), strict=True))), self.names
        if not self.names and (width == schema.features or (schema.image and width == schema.features + 1)):
            return sheet, list(sheet.columns)[-schema.features :]
        hint = f": {listed(self.names)}" if self.types else ""
        if width > schema.features and sheet.unit == "line":
            hint += f"; name any target column with {option('target')}"
        raise InvalidInput(
            f"{schema.title} takes {counted(schema.features, 'feature')}, got {width} in {sheet.source}{hint}"
        )


def join_tables(tables: Sequence[Table]) -> Table:
    return join([Sheet.of("", dict(table)) for table in tables]).columns


def part_rows(rows: int, schema: Schema, explain: bool) -> list[slice]:
    """So few at a time that threads can share them, and that even their answers as text take little memory."""
    answer_width = schema.outputs + sum(map(len, schema.classes)) // CHARACTERS_PER_VALUE
    most = EXPLAINED_ROWS if explain else min(PART_ROWS, PART_VALUES // schema.features, ANSWER_VALUES // answer_width)
    if schema.encoder:
        most = 1 if explain else min(most, EMBEDDED_ROWS)
    return list(blocks(rows, 1, most)) or [slice(0)]


def split_parts(parts: Iterable[Inputs], schema: Schema, explain: bool, reporter: Reporter) -> Iterator[Inputs]:
    """As `part_rows` cuts them."""
    for inputs in parts:
        if (rows := row_count(inputs)) == 1 or len(slices := part_rows(rows, schema, explain)) == 1:
            yield inputs
            continue
        if isinstance(inputs, np.ndarray):
            check_finite(inputs)  # here, where a row's number is still its number in the whole
        for each in slices:
            reporter.progress("explaining" if explain else "predicting", each.start, rows)
            yield take_part(inputs, each)
