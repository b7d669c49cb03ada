"""Outliers and leaks in a dataset that is already typed."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any

import numpy as np

from dnn.data.dataset import Dataset
from dnn.data.joining import join_datasets
from dnn.data.parts import with_rare_values
from dnn.data.reporting import Reporter
from dnn.data.sheet import CATEGORY, Sheet, numbered
from dnn.schema import CLASSIFICATION, Schema
from dnn.training.cleaning import OutlierFilter
from dnn.training.leakage import report_leaks
from dnn.training.tasks import implied_task, infer_task


def screen_upload(
    data: Dataset,
    parent: Schema | None,
    replaced: Schema | None,
    settings: Mapping[str, Any],
    column_types: Mapping[str, str],
    reporter: Reporter,
) -> tuple[Dataset, dict[str, Any]]:
    """Does for a dataset that its owner wrote what reading does for a file. Targets named in `kinds` keep outliers."""
    data.check()
    known = parent or replaced
    task = parent.task if parent else settings.get("task") or implied_task(settings)
    if not task:
        are_images = isinstance(data.inputs, np.ndarray) and bool(data.inputs.ndim > 2 or settings.get("image"))
        task, reason = infer_task(data.targets, known, are_images)
        settings = {**settings, "task": task}
        if reason:
            reporter.report(reason)
    elif task == CLASSIFICATION:  # whose classes the user means
        column_types = dict.fromkeys(data.targets, CATEGORY)
    data = without_outliers(data, task, known, column_types, reporter)
    if not parent:
        report_leaks(data, task, reporter)
    return data, dict(settings)


def without_outliers(
    data: Dataset, task: str, known: Schema | None, kept: Collection[str], reporter: Reporter
) -> Dataset:
    def screened(part: Dataset) -> Sheet:
        return Sheet.of("the data", dict(part.targets))

    def inlying_parts() -> Iterator[Dataset]:
        for part, sheet in zip(data.parts(), numbered(map(screened, data.parts())), strict=True):
            yield part.take(outliers.inliers(sheet, part.targets))
        outliers.report(reporter)

    if not (targets := {name: column for name, column in data.targets.items() if name not in kept}):
        return data
    alone = Dataset(inputs=targets, targets=targets)  # whose parts take less reading
    sample = screened(alone.sample)
    if len(sample) < len(alone):
        sample = with_rare_values(sample, map(screened, alone.parts()))
    outliers = OutlierFilter(sample.columns, task, known.classes if known else ())
    return join_datasets(inlying_parts()) if outliers.outliers else data
