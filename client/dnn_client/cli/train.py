from typing import Annotated, Any

from typer import Argument, Option

from dnn.data.reading import Reading
from dnn.errors import InvalidSetting
from dnn_client.cli import flags
from dnn_client.cli.following import event_json, follow, tell_how_to_return
from dnn_client.cli.groups import AsJson, with_flags
from dnn_client.cli.output import show
from dnn_client.cli.terminal import terminal_of
from dnn_client.client import Client
from dnn_client.job import Job
from dnn_client.plots import check_plot, plot_epochs

File = Annotated[
    str,
    Argument(
        metavar="SOURCE", help="A table, a folder of pictures by label, a database, or - for stdin. A path or a URL."
    ),
]
ValidationFile = Annotated[str | None, Option(metavar="FILE", help="Validate on this, and not on a share of the rows.")]
Detach = Annotated[bool, Option("--detach", help="Print the job's id and return at once.")]
RequestId = Annotated[
    str | None,
    Option(help="Repeating a command with the same id gives the same job. Other data or settings are refused."),
]


@with_flags(settings=flags.training_settings, reading=flags.training_data, client=flags.connection)
def train(
    client: Client,
    settings: dict[str, Any],
    reading: Reading,
    file: File,
    name: flags.Name,
    target: flags.Target = None,
    validation_file: ValidationFile = None,
    from_model: Annotated[str | None, Option("--from", metavar="MODEL", help="Continue from a stored version.")] = None,
    new_schema: flags.NewSchema = False,
    request_id: RequestId = None,
    detach: Detach = False,
    plot: flags.Plot = None,
    as_json: AsJson = False,
) -> None:
    """Settings that are left out are chosen from the data. Ctrl-C leaves the job running."""
    if plot:
        if detach:
            raise InvalidSetting(
                "--plot needs the finished job: leave out --detach, or use `dnn jobs show --plot` later"
            )
        check_plot(plot)
    job = client.train(
        name,
        file,
        target=target,
        validation_data=validation_file,
        from_model=from_model,
        new_schema=new_schema,
        request_id=request_id,
        reading=reading,
        **settings,
    )
    if detach:
        leave(job, client, as_json)
        return
    epochs = follow(job, terminal_of(client.reporter), as_json)
    if plot:
        published = job.wait()
        plot_epochs(epochs, published.reference, plot, published.kept_epoch)


def leave(job: Job, client: Client, as_json: bool) -> None:
    terminal = terminal_of(client.reporter)
    terminal.say(f"job {job.id} queued")
    tell_how_to_return(job, terminal)
    show(event_json(next(job.events())) if as_json else job.id)
