from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from dnn.data.reading import Reading
from dnn.errors import InvalidSetting, counted
from dnn.evaluation.metrics import Evaluation
from dnn.schema import CLASSIFICATION, REGRESSION
from dnn_client.cli import flags
from dnn_client.cli.groups import AsJson, with_flags
from dnn_client.cli.output import format_metric, label, show, show_table, to_json
from dnn_client.cli.terminal import tell_notices
from dnn_client.client import Client
from dnn_client.plots import check_plot
from dnn_client.plots.evaluation import plot_evaluation, plot_mistakes


@with_flags(reading=flags.file_format, client=flags.connection)
def evaluate(
    client: Client,
    reading: Reading,
    model: flags.Model,
    file: Annotated[str, Argument(metavar="FILE", help="A table with the true targets, or a folder as for training.")],
    target: flags.Target = None,
    weight: flags.Weight = None,
    plot: flags.Plot = None,
    mistakes: Annotated[Path | None, Option(metavar="FILE", help="Draw the pictures that it got most wrong.")] = None,
    as_json: AsJson = False,
) -> None:
    """Beside each metric stands that of always guessing the commonest class or the mean, or of naive forecasts."""
    for path in filter(None, (plot, mistakes)):
        check_plot(path)
    if mistakes and not ((info := client.get_model(model)).image and info.classes):
        raise InvalidSetting(f"--mistakes is for a model that tells pictures apart, and {info.title} does not")
    evaluation = client.evaluate(model, file, target=target, weight=weight or "", reading=reading)
    tell_notices(client.reporter, evaluation.notices)
    reference = f"{evaluation.prediction.model}:{evaluation.prediction.version}"
    if plot:
        plot_evaluation(evaluation, reference, plot)
    if mistakes:
        plot_mistakes(evaluation, reference, mistakes)
    if as_json:
        show(to_json(evaluation.to_dict()))
    else:
        show_evaluation(evaluation, reference)


def show_evaluation(evaluation: Evaluation, reference: str) -> None:
    guess = "always the mean" if evaluation.task == REGRESSION else "always the commonest"
    others = {label(name): own for name, own in evaluation.naive.items()} or {guess: evaluation.baseline}
    columns = [evaluation.metrics, *others.values()]
    scores = [
        [label(name), *(format_metric(name, own[name]) if name in own else "" for own in columns)]
        for name in evaluation.metrics
    ]
    show_table([[counted(evaluation.rows, "row"), reference, *others], *scores])
    if evaluation.details:
        names = list(dict.fromkeys(name for each in evaluation.details.values() for name in each))
        rows = [
            [part, *(format_metric(n, each[n]) if n in each else "" for n in names)]
            for part, each in evaluation.details.items()
        ]
        show()
        show_table([["class" if evaluation.task == CLASSIFICATION else "target", *map(label, names)], *rows])
