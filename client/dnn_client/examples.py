"""Whatever a user gives as data, turned into what training, predicting and evaluating send."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from dnn.arrays import blocks
from dnn.dataset import Dataset, as_inputs, check_finite
from dnn.errors import InvalidInput, counted
from dnn.table import CATEGORY, Column, Inputs, row_count, take_rows
from dnn_api import data as wire
from dnn_api.names import CHUNK_BYTES
from dnn_api.v1 import dnn_pb2 as pb
from dnn_client.pictures import sources as pictures
from dnn_client.reading import Reading
from dnn_client.reporting import Reporter
from dnn_client.results import ImageInfo, ModelInfo
from dnn_client.tables.frames import is_table, to_targets
from dnn_client.tables.matching import Matcher
from dnn_client.tables.sheet import Expected, Sheet, join
from dnn_client.tables.sources import read_parts, read_whole
from dnn_client.tables.targets import report_left_out, with_targets
from dnn_client.tables.understanding import understand

Targets = str | int | Sequence[str | int] | None
DIRECT_ROWS = 1024  # so few that their answers need no dividing


def target_names(target: Targets) -> list[str]:
    return [] if target is None else [str(target)] if isinstance(target, str | int) else list(map(str, target))


def for_training(
    x: Any, y: Any, target: list[str], settings: Mapping[str, Any], reading: Reading, reporter: Reporter
) -> tuple[Dataset, dict[str, Any], ModelInfo, Reading]:
    """The dataset, the settings with what was understood, and the schema and reading for validation data."""
    image = None
    if _is_path(x) and Path(x).is_dir():
        sheet, image = pictures.training_folder(Path(x), settings, reading, reporter)
        settings = {**settings, "image": image.shape, "prepare": "ink" if image.ink_box else "plain"}
    else:
        texts = [name for name, kind in reading.kinds.items() if kind == CATEGORY]
        expected = Expected([*target, *reading.kinds, *reading.ignore], [*(target or ["1"]), *texts])
        sheet = read_whole(x, reading, expected, reporter)
    if y is not None:
        sheet, target = _with_y(sheet, y)
    elif target and sheet.tensor is not None:
        sheet = sheet.with_tensor_as_columns()
    data, settings = understand(sheet, target, settings, reading, reporter)
    data.check()
    order = sheet.notation.date_order or sheet.notation.dotted_order
    return data, settings, _schema_of(data, settings, image), replace(reading, date_order=order)


def like(model: ModelInfo, x: Any, y: Any, target: list[str], reading: Reading, reporter: Reporter) -> Dataset:
    """Data with its targets, read as the model's own training data was."""
    parts = list(labelled_parts(model, x, y, target, reading, reporter))
    targets = join_tables([part for _, part in parts])
    if isinstance(parts[0][0], np.ndarray):
        return Dataset(np.concatenate([np.asarray(inputs) for inputs, _ in parts]), targets)
    return Dataset(join_tables([inputs for inputs, _ in parts]), targets)


def labelled_parts(
    model: ModelInfo, x: Any, y: Any, target: list[str], reading: Reading, reporter: Reporter
) -> Iterator[tuple[Inputs, dict[str, Column]]]:
    """Inputs with their true targets, less the rows that have none."""
    matcher, left_out, kept, source = Matcher(model, reading, target), 0, 0, "the data"
    if _is_path(x) and Path(x).is_dir():
        sheets: Any = [pictures.labelled_folder(Path(x), model, reading, reporter)]
    elif y is not None:
        sheets = [read_whole(x, reading, matcher.expected, reporter)]
    else:
        sheets = read_parts(x, reading, matcher.expected, reporter)
    for sheet in sheets:
        if y is None:
            targets = matcher.targets(sheet)
        else:
            labelled, names = _with_y(sheet, y)
            targets = Matcher(model, reading, names).targets(labelled)
        sheet, targets, without = with_targets(sheet, targets)
        left_out, kept, source = left_out + without, kept + len(sheet), sheet.source
        if len(sheet):
            yield matcher.inputs(sheet), targets
    report_left_out(source, model.targets, left_out, kept, reporter)


def input_parts(
    model: ModelInfo, x: Any, keep: Sequence[str], reading: Reading, reporter: Reporter, target: Sequence[str] = ()
) -> Iterator[tuple[Inputs, dict[str, list[str]]]]:
    """Inputs, each part with the cells of the columns to carry through."""
    if pictures.are_pictures(x):
        for pixels, names in pictures.for_model(x, model, reading, reporter):
            yield pixels, {"file": names}
        return
    matcher = Matcher(model, reading, target, keep)
    for sheet in read_parts(x, reading, matcher.expected, reporter):
        yield matcher.inputs(sheet), {name: sheet.columns[name].texts() for name in map(sheet.find, keep)}


def direct_request(model: str, x: Any) -> pb.PredictRequest | None:
    """For a small array, which can be sent without asking for the model's schema."""
    if isinstance(x, list) and x and isinstance(x[0], list | tuple | int | float):
        try:
            x = np.array(x)
        except ValueError:
            return None
    if not isinstance(x, np.ndarray) or x.dtype.kind not in "biuf" or not x.ndim or not x.size:
        return None
    if x.nbytes > CHUNK_BYTES or len(x) > DIRECT_ROWS:
        return None
    request = pb.PredictRequest(model=model)
    wire.write(as_inputs(x), request.inputs)
    return request


def requests(model: ModelInfo, inputs: Inputs) -> Iterator[pb.PredictRequest]:
    """Each small enough for any server, and all for the one version."""
    row_bytes = 10 * max(model.features, len(model.classes or model.targets))
    if isinstance(inputs, np.ndarray):
        if inputs.ndim == 1 or (model.image and inputs.shape == model.image.shape):
            inputs = inputs[None]
        check_finite(inputs)  # here, where a row's number is still its number in the whole
        row_bytes = max(inputs[:1].nbytes, 8 * len(model.classes or model.targets))
    for rows in list(blocks(row_count(inputs), row_bytes, CHUNK_BYTES)) or [slice(0)]:
        request = pb.PredictRequest(model=model.reference)
        wire.write(take_rows(inputs, rows), request.inputs)
        yield request


def join_tables(tables: Sequence[Any]) -> dict[str, Column]:
    return join([Sheet.of("", dict(table)) for table in tables]).columns


def _is_path(x: Any) -> bool:
    return isinstance(x, str | os.PathLike)


def _with_y(sheet: Sheet, y: Any) -> tuple[Sheet, list[str]]:
    """Text that a program passes as its targets is labels, even where it reads as numbers."""
    targets = to_targets(y)
    if row_count(targets) != len(sheet):
        raise InvalidInput(f"there are {counted(len(sheet), 'row')} of inputs and {row_count(targets):,} of targets")
    if not (is_table(y) or hasattr(y, "to_list")):  # the names are ours, and must not displace a column
        targets = {f"{name}_" if name in sheet.columns else name: column for name, column in targets.items()}
    labels = [name for name, column in targets.items() if column.kind == CATEGORY and len(targets) == 1]
    return replace(sheet, columns=sheet.columns | targets, declared=[*sheet.declared, *labels]), list(targets)


def _schema_of(data: Dataset, settings: Mapping[str, Any], image: ImageInfo | None) -> ModelInfo:
    columns = {} if isinstance(data.inputs, np.ndarray) else {name: column.kind for name, column in data.inputs.items()}
    image = image or (ImageInfo(settings["image"]) if settings.get("image") else None)
    return ModelInfo(
        "",
        0,
        settings["task"],
        data.features,
        columns,
        image,
        list(data.targets),
        [],
        list(data.layout),
        list(data.missing),
    )
