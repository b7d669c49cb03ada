"""The rows that a new model trains on, with their targets: those that have one, and not an outlying one."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace

from dnn.data.dataset import unlabelled_rows
from dnn.data.parts import Parts
from dnn.data.reading import Reading
from dnn.data.reporting import Collector, Reporter
from dnn.data.sheet import CATEGORY, Sheet
from dnn.data.table import Table, take_table
from dnn.data.targets import drop_unlabelled, read_targets, report_unlabelled
from dnn.encoding.targets import TASKS
from dnn.schema import CLASSIFICATION, Schema
from dnn.training.cleaning import OutlierFilter, merged_spellings, missing_like_labels, report_missing_like_labels
from dnn.training.guessing import guess_task
from dnn.training.tasks import TaskChoice


class Examples:
    """`spellings` has the class of each target's other spellings. Only the `screened` targets may have outliers."""

    def __init__(
        self,
        parts: Parts,
        names: Sequence[str],
        task: str,
        missing: Collection[str],
        spellings: dict[str, dict[str, str]],
        screened: Sequence[str],
        classes: Collection[str],
    ) -> None:
        self.parts, self.names, self.cells = parts, names, TASKS[task].CELLS
        self.missing, self.spellings = missing, spellings
        self._labelled = parts if parts.is_whole else parts.where(lambda part: ~unlabelled_rows(self._targets(part)))

        def known(part: Sheet) -> Sheet:
            sheet, targets = drop_unlabelled(replace(part, columns={}, tensor=None), self._targets(part))
            return replace(sheet, columns={name: targets[name] for name in screened})

        with_sample = replace(parts, sample=self._labelled.sample)
        self._outliers = OutlierFilter(with_sample.sample_of(known).columns if screened else {}, task, classes)

    def sample(self, reporter: Reporter) -> tuple[Sheet, Table]:
        """What is left out is reported only if the sample is all the rows."""
        (found,) = self._in([self._labelled.sample], reporter if self.parts.is_whole else Collector())
        return found

    def all(self, reporter: Reporter) -> Iterator[tuple[Sheet, Table]]:
        return self._in(self.parts, reporter)

    def _in(self, parts: Iterable[Sheet], reporter: Reporter) -> Iterator[tuple[Sheet, Table]]:
        rows, labelled, missing_like = 0, 0, Counter[tuple[str, str]]()
        for part in parts:
            sheet, targets = drop_unlabelled(part, self._targets(part))
            rows, labelled = rows + len(part), labelled + len(sheet)
            missing_like += missing_like_labels(targets)
            if not (inliers := self._outliers.inliers(sheet, targets)).all():
                sheet, targets = sheet.take(inliers), take_table(targets, inliers)
            if len(sheet):
                yield sheet, targets
        report_unlabelled(self.parts.sample.source, self.names, rows, labelled, reporter)
        report_missing_like_labels(missing_like, reporter)
        self._outliers.report(reporter)

    def _targets(self, part: Sheet) -> Table:
        columns = {name: part.columns[name] for name in self.names}
        for name, merged in self.spellings.items():
            if merged:
                labels = columns[name].as_text().without(self.missing)
                columns[name] = labels.relabel(merged.get(level, level) for level in labels.levels)
        return read_targets(replace(part, columns=columns), self.names, self.cells, self.missing)


def find_examples(
    parts: Parts,
    names: Sequence[str],
    typed: Collection[str],
    task: str | None,
    replaced: Schema | None,
    are_images: bool,
    reading: Reading,
    reporter: Reporter,
) -> tuple[TaskChoice, Examples]:
    """With the task, unless it is given. The targets whose types the user gave, `typed`, are taken as they are."""
    sample, missing = parts.sample, reading.missing
    sheet = parts.sample_of(lambda part: replace(part, columns={name: part.columns[name] for name in names}))
    targets = sheet.columns
    choice = TaskChoice(task) if task else guess_task(sheet, names, missing, replaced, are_images)
    open_names, has_classes = [name for name in names if name not in typed], choice.task == CLASSIFICATION
    spellings = {
        name: merged_spellings(name, targets[name].without(missing), reporter) for name in open_names if has_classes
    }
    are_meant = has_classes and (bool(task) or sample.declared.get(names[0]) == CATEGORY)
    screened, classes = [] if are_meant else open_names, replaced.classes if replaced else ()
    return choice, Examples(parts, names, choice.task, missing, spellings, screened, classes)
