"""The commands that publish a version with an older one's weights."""

from collections.abc import Sequence
from typing import Annotated, Any

from typer import Argument, Option

from dnn.data.reading import Reading
from dnn.evaluation.curves import DECISION_METRICS
from dnn.evaluation.results import Threshold
from dnn_client.cli import flags
from dnn_client.cli.groups import AsJson, with_flags
from dnn_client.cli.output import format_metric, label, show, show_table, to_json
from dnn_client.cli.terminal import terminal_of
from dnn_client.client import Client
from dnn_client.results import Revision

EXPECTED = ("precision", "recall", "f1", "chosen")


def _share(text: str) -> Any:
    return Option(metavar="X", help=text)


@with_flags(reading=flags.file_format, client=flags.connection)
def threshold(
    client: Client,
    reading: Reading,
    model: flags.Model,
    file: flags.LabelledFile = None,
    at: Annotated[float | None, _share("Choose the positive class from this probability on.")] = None,
    recall: Annotated[float | None, _share("Find at least this share of its rows.")] = None,
    precision: Annotated[float | None, _share("Be right in at least this share of the rows that are chosen.")] = None,
    metric: Annotated[str | None, Option(metavar="|".join(DECISION_METRICS), help="Make the most of this.")] = None,
    positive: Annotated[str | None, Option(metavar="LABEL", help="Another positive class.")] = None,
    only: Annotated[str | None, Option(metavar="TARGET", help="Of several targets, the one to change.")] = None,
    target: flags.Target = None,
    weight: flags.Weight = None,
    new_schema: flags.NewSchema = False,
    as_json: AsJson = False,
) -> None:
    """Publish the next version, with the same weights and another threshold."""
    revision = client.set_threshold(
        model,
        file,
        at=at,
        recall=recall,
        precision=precision,
        metric=metric,
        positive=positive,
        only=only,
        new_schema=new_schema,
        **flags.for_file(file, target, weight, reading),
    )
    _show(revision, client, as_json)


@with_flags(reading=flags.file_format, client=flags.connection)
def validate(
    client: Client,
    reading: Reading,
    model: flags.Model,
    file: Annotated[str, Argument(metavar="FILE", help="Rows that it has not trained on, with their true targets.")],
    target: flags.Target = None,
    weight: flags.Weight = None,
    new_schema: flags.NewSchema = False,
    as_json: AsJson = False,
) -> None:
    """Publish the next version, whose scores, intervals and explanations go by this file. Its thresholds stay."""
    options = flags.for_file(file, target, weight, reading)
    _show(client.validate_model(model, file, new_schema=new_schema, **options), client, as_json)


def threshold_rows(thresholds: Sequence[Threshold]) -> list[list[str]]:
    names = [name for name in EXPECTED if getattr(thresholds[0], name) is not None]
    rows = [
        [each.of, f"{each.at:.4g}", *(format_metric(name, getattr(each, name)) for name in names)]
        for each in thresholds
    ]
    header = ["answers", "from", *(label(name).replace("chosen", "of all rows") for name in names)]
    if not any(each.rule for each in thresholds):
        return [header, *rows]
    return [[*header, "rule"], *([*row, each.rule] for row, each in zip(rows, thresholds, strict=True))]


def _show(revision: Revision, client: Client, as_json: bool) -> None:
    terminal_of(client.reporter).clear()
    if as_json:
        # One threshold, the usual case, is also given without the list.
        lone = [
            {"threshold": each.at, "precision": each.precision, "recall": each.recall}
            for each in revision.thresholds
            if len(revision.thresholds) == 1
        ]
        show(to_json({"model": revision.reference, **vars(revision), **(lone[0] if lone else {})}))
        return
    if revision.thresholds:
        show_table(threshold_rows(revision.thresholds))
    show(revision.reference)
