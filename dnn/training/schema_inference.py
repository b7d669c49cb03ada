"""Schema inference, from any data to a dataset: the targets, the task, each column's type, and what is left out."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import starmap
from typing import Any

import numpy as np

from dnn.config import ALWAYS
from dnn.data.archives import unzipped
from dnn.data.dataset import Dataset
from dnn.data.images import ImageInfo, Pictures
from dnn.data.joining import join_any_size, join_datasets
from dnn.data.parts import Parts
from dnn.data.reading import Reading
from dnn.data.reporting import AS_ASKED, AS_WEIGHTS, Reporter, Summary
from dnn.data.sheet import Expected, Sheet, numbered
from dnn.data.sources import read_all, read_whole
from dnn.data.table import NUMBER, TEXT, Column, Inputs, Table, find_column
from dnn.data.targets import attach_targets
from dnn.data.weights import SAMPLE_WEIGHT, SampleWeights, check_count, given_weights, read_weights
from dnn.encoding.codec import Guess
from dnn.encoding.encoder import codec_of_type
from dnn.encoding.pretrained.catalogue import NONE
from dnn.errors import InvalidInput, InvalidSetting, counted, quoted
from dnn.matching import Matcher
from dnn.options import option
from dnn.schema import REGRESSION, Schema
from dnn.training.cleaning import without_total, without_weightless
from dnn.training.columns import choose_columns, describe_column, read_column
from dnn.training.defaults import rows_to_hold_out
from dnn.training.encoders import choose_encoder
from dnn.training.examples import find_examples
from dnn.training.guessing import default_targets, guess_preparation, image_hint, preset_image
from dnn.training.leakage import report_leaks
from dnn.training.ordering import ExtrasReader, later_rows, named_columns
from dnn.training.screening import without_outliers
from dnn.training.series import choose_forecaster
from dnn.training.tasks import implied_task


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
        image = None
        if isinstance(data, Pictures):
            image, implied = guess_preparation(data, settings, purpose.replaced, reading, reporter)
            settings = {**settings, **implied}
        parts = _read_parts(data, target, purpose.replaced, image, settings, reading, reporter)
        if y is not None:
            sheet, target = attach_targets(join_any_size(parts), y)
            parts = Parts(sheet)
        elif target:
            parts = parts.map(Sheet.with_tensor_as_columns)
        if sample_weight is not None:
            parts, settings = (
                Parts(_with_weights(join_any_size(parts), weighing)),
                {**settings, "weight": SAMPLE_WEIGHT},
            )
        parts = without_total(parts, reporter)
        dataset, summary, settings = _from_parts(parts, target, purpose.replaced, settings, reading, reporter)
        dataset = replace(dataset, full_scale=image.full_scale) if image else dataset
        if sample_weight is not None:
            dataset = replace(dataset, layout=[name for name in dataset.layout if name != SAMPLE_WEIGHT])
        encoder, summary.encoder_reason = choose_encoder(dataset, settings, purpose.replaced)
        if image and encoder == NONE and "encoder" in settings:  # by which validation pictures are prepared
            settings = {**settings, "encoder": NONE}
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
        kept = read_whole(dict(dataset.sample.extras), reading, Expected(notation=parent.notation), reporter)
        extras = ExtrasReader(kept, named, [*parent.missing, *reading.missing])
        sheets = numbered(
            replace(Sheet.of(kept.source, dict(part.extras)), parser=kept.parser) for part in dataset.parts()
        )
        pairs = zip(dataset.parts(), map(extras.read, sheets), strict=True)
        dataset = join_datasets(replace(part, extras={**part.extras, **read}) for part, read in pairs)
    if parent.task == REGRESSION and not reading.kinds:
        dataset = without_outliers(dataset, parent.task, parent, (), reporter)
    return dataset, Summary(len(dataset), parent.task, parent.targets, f"the inputs of {parent.title}")


def _describe_validation(data: Dataset, purpose: Purpose, settings: Mapping[str, Any]) -> str:
    if not len(data):
        return ""
    if not purpose.parent:
        choice = choose_forecaster(data, settings, purpose.replaced, purpose.has_validation_data)
        if choice.reason:
            return choice.reason
    if purpose.has_validation_data:
        return ""
    chosen = rows_to_hold_out(data, settings, is_continued=bool(purpose.parent))
    if not chosen.get("time") or not chosen["validation"]:
        return ""
    share = later_rows(data.sample, chosen["time"], settings.get("group", ""), chosen["validation"]).mean()
    how = f"the score is that of predicting the latest {share:.0%} of the rows from the earlier ones"
    if chosen["backtest"] == ALWAYS:
        return f"by {quoted(chosen['time'])}, {how}"
    return (
        f"by {quoted(chosen['time'])}, {how}, if that is clearly worse than cross-validation; "
        f"{option('settings.time', '')} holds out rows at random"
    )


def _check_not_targets(named: Mapping[str, str], targets: Collection[str]) -> None:
    for setting, name in named.items():
        if find_column(targets, name):
            raise InvalidSetting(f"{quoted(name)} is the target: give {option(f'settings.{setting}')} another column")


def _read_parts(
    data: Any,
    target: Sequence[str],
    replaced: Schema | None,
    image: ImageInfo | None,
    settings: Mapping[str, Any],
    reading: Reading,
    reporter: Reporter,
) -> Parts:
    column_types = {**(replaced.columns if replaced else {}), **reading.kinds}
    texts = [name for name, type_name in column_types.items() if codec_of_type(type_name).CELLS is TEXT]
    texts += [settings["group"]] if settings.get("group") else []
    names = [*target, *reading.kinds, *reading.ignore, *named_columns(settings).values(), *settings.get("series", ())]
    names += filter(None, [settings.get("weight")])
    expected = Expected(
        names=names, as_text=[*(target or ["1"]), *texts], labels=[*texts, *reading.ignore], image=image
    )
    parts = read_all(data, reading, expected, reporter)
    if image and image.channels == 3 and parts.sample.tensor is not None:
        from dnn.data.images.preparing import have_colour, in_grey

        if not have_colour(parts.sample.tensor):
            parts = parts.map(lambda part: replace(part, tensor=in_grey(np.asarray(part.tensor))))
    return parts


def _with_weights(sheet: Sheet, weighing: SampleWeights) -> Sheet:
    check_count(weights := given_weights(weighing.values, weighing.column), len(sheet))
    if SAMPLE_WEIGHT in sheet.columns:
        raise InvalidInput(
            f"{sheet.source} has a column {SAMPLE_WEIGHT}: give {option('settings.weight', SAMPLE_WEIGHT)}"
        )
    return replace(sheet, columns=sheet.columns | {SAMPLE_WEIGHT: Column(NUMBER, weights)})


def _from_parts(
    parts: Parts,
    target: Sequence[str],
    replaced: Schema | None,
    settings: Mapping[str, Any],
    reading: Reading,
    reporter: Reporter,
) -> tuple[Dataset, Summary, dict[str, Any]]:
    head = parts.sample
    weight = {"weight": head.find(settings["weight"])} if settings.get("weight") else {}
    image = settings.get("image") or preset_image(head, settings)
    ignored = [head.find(name) for name in reading.ignore]
    for setting in named_columns(settings) if head.tensor is not None else ():
        raise InvalidSetting(
            f"{option(f'settings.{setting}')} names a column, and these inputs are an array or pictures"
        )
    named = {setting: head.find(name) for setting, name in named_columns(settings).items()}
    series = {"series": tuple(map(head.find, settings["series"]))} if settings.get("series") else {}
    needed = [*series.get("series", ()), named.get("time", "")] if series or settings.get("horizon") else []
    if replaced and replaced.forecast:
        needed += filter(None, (find_column(head.columns, name) for name in replaced.forecast.series))
    ignored += named.values() if image else ()
    ignored += [name for name in weight.values() if image or name not in map(head.find, reading.kinds)]
    names = list(dict.fromkeys(map(head.find, target))) or default_targets(head, ignored, image)
    _check_not_targets(named | weight, names)
    chosen = {head.find(name): type_name for name, type_name in reading.kinds.items()}
    parts = parts.map(lambda part: replace(part, declared={**part.declared, **chosen}))
    for name in weight.values():
        parts = without_weightless(parts, name, reading)
    are_images = bool(image) or (head.tensor is not None and head.tensor.ndim > 2)
    choice, examples = find_examples(
        parts, names, chosen, settings.get("task") or implied_task(settings), replaced, are_images, reading, reporter
    )
    sample, sample_targets = examples.sample(reporter)

    others = [name for name in sample.columns if name not in names and name not in ignored]
    summary = Summary(0, choice.task, names, "", left_out=dict.fromkeys(ignored, AS_ASKED), task_reason=choice.reason)
    summary.left_out |= {name: AS_WEIGHTS for name in weight.values() if name in ignored}
    if image and not sample.ordered:
        raise InvalidInput("pixels need an order, which records lack: give the images as rows or as a tensor")
    columns: Table = {}
    guesses: dict[str, Guess] = {}
    if sample.tensor is None and not image:
        columns, guesses = choose_columns(sample, parts, others, reading, replaced, named.get("group"), needed, summary)
        if hint := image_hint(sample, [*names, *others]):
            reporter.report(hint)
    extras = ExtrasReader(sample, named, reading.missing)

    def dataset(part: Sheet, targets: Table) -> Dataset:
        inputs: Inputs
        if not guesses:
            inputs = part.matrix(others) if part.tensor is None else part.tensor
        elif part is sample:
            inputs = columns
        else:
            inputs = {name: read_column(part, name, guess.type_name, reading) for name, guess in guesses.items()}
        weights = {name: Column(NUMBER, read_weights(part, name, reading.missing)) for name in weight.values()}
        return Dataset(inputs=inputs, targets=targets, extras={**extras.read(part), **weights})

    data = (
        dataset(sample, sample_targets) if parts.is_whole else join_datasets(starmap(dataset, examples.all(reporter)))
    )
    layout = [name for name in sample.columns if sample.tensor is None and not (image and name in ignored)]
    data = replace(
        data,
        column_types={name: guess.type_name for name, guess in guesses.items()},
        layout=layout if sample.ordered else [],
        missing=reading.missing,
        notation=sample.parser.as_read(),
    )
    _describe_inputs(data, guesses, image, summary)
    return (
        data,
        summary,
        {**settings, **named, **series, **weight, "task": choice.task, **({"image": image} if image else {})},
    )


def _describe_inputs(data: Dataset, guesses: Mapping[str, Guess], image: Sequence[int], summary: Summary) -> None:
    summary.rows = len(data)
    if not isinstance(data.inputs, np.ndarray):
        summary.inputs = counted(data.features, "column")
        summary.kinds = {name: describe_column(data.inputs[name], guess) for name, guess in guesses.items()}
        return
    shape = image or data.inputs.shape[1:]
    size = "x".join(map(str, shape[:2]))
    sort = " colour" if data.features == 3 * math.prod(shape[:2]) else ""
    summary.inputs = f"{size}{sort} images" if len(shape) > 1 else counted(data.features, "feature")
