import sys
from typing import Annotated

from typer import Argument, Option

from dnn.answers.kept import Kept
from dnn.answers.writer import AnswerWriter
from dnn.data.reading import Reading
from dnn.data.table import Column
from dnn_client.cli import flags
from dnn_client.cli.groups import AsJson, with_flags
from dnn_client.cli.output import printable, show, to_json
from dnn_client.cli.terminal import tell_notices
from dnn_client.client import Client
from dnn_client.plots import check_plot
from dnn_client.plots.forecasts import plot_forecast


@with_flags(reading=flags.file_format, client=flags.connection)
def forecast(
    client: Client,
    reading: Reading,
    model: flags.Model,
    history: Annotated[
        str | None, Argument(metavar="[HISTORY]", help="Newer rows. Only their series are then forecast.")
    ] = None,
    interval: Annotated[
        float | None, Option(metavar="SHARE", help="Add bounds that hold this share of the true values, such as 0.9.")
    ] = None,
    plot: flags.Plot = None,
    as_json: AsJson = False,
) -> None:
    """It prints CSV, with a row for each series and period."""
    if plot:
        check_plot(plot)
    found = client.forecast(model, history, interval=interval, reading=reading)
    tell_notices(client.reporter, found.notices)
    if plot:
        plot_forecast(found, plot)
    if as_json:
        show(to_json(found))
        return
    keys = {name: Column.of_texts(cells) for name, cells in found.key_columns().items()}
    with AnswerWriter(sys.stdout.buffer, "csv", printable if sys.stdout.isatty() else str) as writer:
        writer.write(found.as_prediction(), Kept(keys, is_all=True))
