from typing import Annotated

from typer import Argument

from dnn.data.reading import Reading
from dnn.errors import counted
from dnn_client.cli import flags
from dnn_client.cli.groups import AsJson, with_flags
from dnn_client.cli.output import show, show_table, to_json, when
from dnn_client.cli.terminal import tell_notices
from dnn_client.client import Client
from dnn_client.plots import check_plot
from dnn_client.plots.production import plot_drift


@with_flags(reading=flags.file_format, client=flags.connection)
def drift(
    client: Client,
    reading: Reading,
    model: flags.Model,
    file: Annotated[
        str | None,
        Argument(metavar="[FILE]", help="New inputs. Without one, those that the server has lately answered."),
    ] = None,
    plot: flags.Plot = None,
    as_json: AsJson = False,
) -> None:
    """It names each column that moved, and how. No true targets are needed."""
    if plot:
        check_plot(plot)
    found = client.drift(model, file, reading=reading)
    tell_notices(client.reporter, found.notices)
    if plot and found.rows:
        plot_drift(found, plot)
    elif plot:
        client.reporter.notice("there are no rows, so nothing is drawn")
    if as_json:
        show(to_json({"drifted": found.drifted, **vars(found)}))
        return
    rows = counted(found.rows, "row") + (f" answered since {when(found.since)}" if found.since else "")
    moved = f"{len(found.drifted) or 'none'} of {counted(len(found.columns), 'column')} moved"
    show(f"{found.model}, {rows}: {moved if found.can_tell else 'too few to tell'}")
    show_table(found.changes, indent="  ")
