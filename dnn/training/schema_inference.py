"""Schema inference, from any data to a dataset: the targets, the task, each column's type, and what is left out."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from dnn.data.archives import unzipped
from dnn.data.dataset import Dataset
from dnn.data.images import ImageInfo, Pictures
from dnn.data.reading import Reading
from dnn.data.reporting import AS_ASKED, AS_WEIGHTS, Reporter, Summary
from dnn.data.sheet import CATEGORY, Expected, Sheet
from dnn.data.sources import read_whole
from dnn.data.table import NUMBER, TEXT, Column, Inputs, find_column, take_table
from dnn.data.targets import attach_targets, drop_unlabelled, read_targets, report_unlabelled
from dnn.data.weights import SAMPLE_WEIGHT, SampleWeights, check_count, given_weights, read_weights
from dnn.encoding.encoder import codec_of_type
from dnn.encoding.targets import TASKS
from dnn.errors import InvalidInput, InvalidSetting, counted, quoted
from dnn.matching import Matcher
from dnn.options import option
from dnn.schema import CLASSIFICATION, REGRESSION, Schema
from dnn.training.cleaning import (
    inlier_rows,
    merge_spellings,
    report_missing_like_labels,
    without_total,
    without_weightless,
)
from dnn.training.columns import choose_columns
from dnn.training.defaults import rows_to_hold_out
from dnn.training.guessing import default_targets, guess_preparation, guess_task, image_hint, preset_image
from dnn.training.leakage import report_leaks
from dnn.training.ordering import later_rows, named_columns, read_extras
from dnn.training.screening import without_outliers


@dataclass(frozen=True, kw_only=True)
class Purpose:
    """What the data is read for."""

    parent: Schema | None = None  # of the model to continue, which leaves nothing to guess
    replaced: Schema | None = None  # of the model whose callers the new one must serve
    has_validation_data: bool = False


def read_dataset(
    data: Any,
    y: Any,
    target: Sequence[str],
    purpose: Purpose,
    settings: Mapping[str, Any],
    reading: Reading,
    reporter: Reporter,
    sample_weight: Any = None,
) -> tuple[Dataset, dict[str, Any]]:
    """The dataset, and the settings with the task, any image size and the columns' own names filled in."""
    weighing = SampleWeights(settings.get("weight", ""), sample_weight)
    if isinstance(data := unzipped(data, reading, reporter, labelled=y is None), Pictures):
        data = data.for_training(reporter)
    if purpose.parent:
        settings = {**settings, "weight": weighing.name} if weighing.name else settings
        dataset, summary = _for_parent(data, y, target, purpose.parent, settings, reading, reporter, weighing)
    else:
        image = guess_preparation(data, settings, reading, reporter) if isinstance(data, Pictures) else None
        sheet, target, settings = _read_sheet(data, y, target, purpose.replaced, image, settings, reading, reporter)
        if sample_weight is not None:
            sheet, settings = _with_weights(sheet, weighing), {**settings, "weight": SAMPLE_WEIGHT}
        sheet = without_total(sheet, reporter)
        dataset, summary, settings = _from_sheet(sheet, target, purpose.replaced, settings, reading, reporter)
        dataset = replace(dataset, full_scale=image.full_scale) if image else dataset
        if sample_weight is not None:
            dataset = replace(dataset, layout=[name for name in dataset.layout if name != SAMPLE_WEIGHT])
    summary.validation = _describe_validation(dataset, purpose, settings)
    reporter.summary(summary)
    dataset.check()
    if not purpose.parent:
        report_leaks(dataset, summary.task, reporter)
    return replace(dataset, is_screened=True), dict(settings)


def _for_parent(
    data: Any,
    y: Any,
    target: Sequence[str],
    parent: Schema,
    settings: Mapping[str, Any],
    reading: Reading,
    reporter: Reporter,
    weighing: SampleWeights,
) -> tuple[Dataset, Summary]:
    if reading.ignore or reading.kinds.keys() - set(parent.targets):
        raise InvalidSetting(
            f"a continued model keeps its columns: leave out {option('reading.ignore')} and the columns' types"
        )
    named = {key: name for key, name in named_columns(settings).items() if not find_column(parent.columns, name)}
    _check_not_targets(named | {"weight": weighing.name}, parent.targets)
    dataset = Matcher(parent, reading, target, keep=list(named.values())).dataset(data, y, reporter, weighing)
    if named:
        kept = read_whole(dict(dataset.extras), reading, Expected(notation=parent.notation), reporter)
        extras = read_extras(kept, named, [*parent.missing, *reading.missing])
        dataset = replace(dataset, extras={**dataset.extras, **extras})
    if parent.task == REGRESSION and not reading.kinds:
        dataset = without_outliers(dataset, parent.task, parent, (), reporter)
    return dataset, Summary(len(dataset), parent.task, parent.targets, f"the inputs of {parent.title}")


def _describe_validation(data: Dataset, purpose: Purpose, settings: Mapping[str, Any]) -> str:
    if purpose.has_validation_data or not len(data):
        return ""
    chosen = rows_to_hold_out(data, settings, is_continued=bool(purpose.parent))
    if not chosen.get("time") or not chosen["validation"]:
        return ""
    share = later_rows(data, chosen["time"], settings.get("group", ""), chosen["validation"]).mean()
    how = f"the score is that of predicting the latest {share:.0%} of the rows from the earlier ones"
    if "time" in settings:
        return f"by {quoted(chosen['time'])}, {how}"
    return (
        f"the rows are in the time order of {quoted(chosen['time'])}, so {how}; "
        f"{option('settings.time', '')} holds out rows at random"
    )


def _check_not_targets(named: Mapping[str, str], targets: Collection[str]) -> None:
    for setting, name in named.items():
        if find_column(targets, name):
            raise InvalidSetting(f"{quoted(name)} is the target: give {option(f'settings.{setting}')} another column")


def _read_sheet(
    data: Any,
    y: Any,
    target: Sequence[str],
    replaced: Schema | None,
    image: ImageInfo | None,
    settings: Mapping[str, Any],
    reading: Reading,
    reporter: Reporter,
) -> tuple[Sheet, Sequence[str], Mapping[str, Any]]:
    column_types = {**(replaced.columns if replaced else {}), **reading.kinds}
    texts = [name for name, type_name in column_types.items() if codec_of_type(type_name).CELLS is TEXT]
    texts += [settings["group"]] if settings.get("group") else []
    names = [*target, *reading.kinds, *reading.ignore, *named_columns(settings).values()]
    names += filter(None, [settings.get("weight")])
    expected = Expected(
        names=names, as_text=[*(target or ["1"]), *texts], labels=[*texts, *reading.ignore], image=image
    )
    sheet = read_whole(data, reading, expected, reporter)
    if image and image.channels == 3 and sheet.tensor is not None:
        from dnn.data.images.preparing import without_unused_colour

        sheet.tensor = without_unused_colour(sheet.tensor)
    if image:
        settings = {**settings, "image": image.shape, "prepare": "ink" if image.ink_box else "plain"}
    if y is not None:
        sheet, target = attach_targets(sheet, y)
    elif target:
        sheet = sheet.with_tensor_as_columns()
    return sheet, target, settings


def _with_weights(sheet: Sheet, weighing: SampleWeights) -> Sheet:
    check_count(weights := given_weights(weighing.values, weighing.column), len(sheet))
    if SAMPLE_WEIGHT in sheet.columns:
        raise InvalidInput(
            f"{sheet.source} has a column {SAMPLE_WEIGHT}: give {option('settings.weight', SAMPLE_WEIGHT)}"
        )
    return replace(sheet, columns=sheet.columns | {SAMPLE_WEIGHT: Column(NUMBER, weights)})


def _from_sheet(
    whole: Sheet,
    target: Sequence[str],
    replaced: Schema | None,
    settings: Mapping[str, Any],
    reading: Reading,
    reporter: Reporter,
) -> tuple[Dataset, Summary, dict[str, Any]]:
    weight = {"weight": whole.find(settings["weight"])} if settings.get("weight") else {}
    image = settings.get("image") or preset_image(whole, settings)
    ignored = [whole.find(name) for name in reading.ignore]
    for setting in named_columns(settings) if whole.tensor is not None else ():
        raise InvalidSetting(
            f"{option(f'settings.{setting}')} names a column, and these inputs are an array or pictures"
        )
    named = {setting: whole.find(name) for setting, name in named_columns(settings).items()}
    ignored += named.values() if image else ()
    ignored += [name for name in weight.values() if image or name not in map(whole.find, reading.kinds)]
    names = list(dict.fromkeys(map(whole.find, target))) or default_targets(whole, ignored, image)
    _check_not_targets(named | weight, names)
    chosen = {whole.find(name): type_name for name, type_name in reading.kinds.items()}
    whole.declared = {**whole.declared, **chosen}
    for name in weight.values():
        whole = without_weightless(whole, name, reading)
    are_images = bool(image) or (whole.tensor is not None and whole.tensor.ndim > 2)
    if "task" in settings:
        task, task_reason = settings["task"], ""
    else:
        task, task_reason = guess_task(whole, names, reading.missing, replaced, are_images)
    if task == CLASSIFICATION:
        whole.columns |= {
            name: merge_spellings(name, whole.columns[name].without(reading.missing), reporter)
            for name in names
            if name not in chosen
        }
    sheet, targets = drop_unlabelled(whole, read_targets(whole, names, TASKS[task].CELLS, reading.missing))
    report_unlabelled(sheet.source, names, len(whole), len(sheet), reporter)
    report_missing_like_labels(targets, reporter)
    are_meant = task == CLASSIFICATION and ("task" in settings or whole.declared.get(names[0]) == CATEGORY)
    screened = {name: targets[name] for name in names if name not in chosen and not are_meant}
    if not (inliers := inlier_rows(sheet, screened, task, replaced.classes if replaced else (), reporter)).all():
        sheet, targets = sheet.take(inliers), take_table(targets, inliers)

    others = [name for name in sheet.columns if name not in names and name not in ignored]
    summary = Summary(len(sheet), task, names, "", left_out=dict.fromkeys(ignored, AS_ASKED), task_reason=task_reason)
    summary.left_out |= {name: AS_WEIGHTS for name in weight.values() if name in ignored}
    if image and not sheet.ordered:
        raise InvalidInput("pixels need an order, which records lack: give the images as rows or as a tensor")
    inputs: Inputs
    column_types: dict[str, str] = {}
    if sheet.tensor is not None or image:
        inputs = sheet.matrix(others) if sheet.tensor is None else sheet.tensor
        shape = image or inputs.shape[1:]
        size = "x".join(map(str, shape[:2]))
        sort = " colour" if inputs[0].size == 3 * math.prod(shape[:2]) else ""
        summary.inputs = f"{size}{sort} images" if len(shape) > 1 else counted(inputs[0].size, "feature")
    else:
        inputs, column_types = choose_columns(sheet, others, reading, replaced, named.get("group"), summary)
        summary.inputs = counted(len(inputs), "column")
        if hint := image_hint(sheet, [*names, *others]):
            reporter.report(hint)
    layout = [name for name in sheet.columns if sheet.tensor is None and not (image and name in ignored)]
    data = Dataset(
        inputs=inputs,
        targets=targets,
        column_types=column_types,
        extras={
            **read_extras(sheet, named, list(reading.missing)),
            **{name: Column(NUMBER, read_weights(sheet, name, reading.missing)) for name in weight.values()},
        },
        layout=layout if sheet.ordered else [],
        missing=reading.missing,
        notation=sheet.parser.as_read(),
    )
    return data, summary, {**settings, **named, **weight, "task": task, **({"image": image} if image else {})}
