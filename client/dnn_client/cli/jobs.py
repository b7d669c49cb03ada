from typing import Annotated

import typer
from typer import Argument, Option

from dnn.errors import InvalidInput, counted
from dnn_client.cli import flags
from dnn_client.cli.following import epoch_metrics, follow
from dnn_client.cli.groups import AsJson, with_flags
from dnn_client.cli.leaderboard import leaderboard
from dnn_client.cli.output import format_metrics, settings_text, show, show_result, show_table, tell, to_json, when
from dnn_client.cli.terminal import terminal_of
from dnn_client.client import Client
from dnn_client.plots import check_plot, plot_epochs
from dnn_client.results import JobInfo

jobs = typer.Typer()
JobId = Annotated[str, Argument(metavar="JOB", help="The job's id.")]


@jobs.command("list")
@with_flags(client=flags.connection)
def list_jobs(
    client: Client,
    limit: Annotated[int, Option(min=0, help="The most to list. 0 for all.")] = 50,
    as_json: AsJson = False,
) -> None:
    """List jobs, newest first."""
    found = client.list_jobs(limit + 1 if limit else None)
    shown = found[: limit or None]
    if as_json:
        show(to_json(shown))
    elif not found:
        tell("there are no jobs yet: `dnn train` starts one")
    else:
        rows = [(job.id, _model(job), job.state, _progress(job), when(job.created)) for job in shown]
        show_table([("job", "model", "state", "progress", "submitted"), *rows])
    if len(found) > len(shown):
        tell("there are older jobs too: --limit 0 lists all")


@jobs.command("show")
@with_flags(client=flags.connection)
def show_job(client: Client, job_id: JobId, plot: flags.Plot = None, as_json: AsJson = False) -> None:
    """Show a job's state and settings. --plot draws its loss so far."""
    if plot:
        check_plot(plot)
    job = client.job(job_id)
    info = job.info()
    if as_json:
        show(to_json(info))
    else:
        facts = {
            "job": info.id,
            "model": _model(info),
            "state": f"{info.state}: {info.message}" if info.message else info.state,
            "epoch": info.latest_epoch and f"{_progress(info)}: {format_metrics(epoch_metrics(info.latest_epoch))}",
            "kept": info.published and f"epoch {info.published.kept_epoch}: {format_metrics(info.published.metrics)}",
            "submitted": when(info.created),
            "updated": when(info.updated),
            "settings": settings_text(info.settings),
        }
        show_table((name, text) for name, text in facts.items() if text)
        if info.ended_trials:
            show()
            show_table(leaderboard(job.trials().values()))
    if plot:
        if not (epochs := job.epochs_so_far()):
            raise InvalidInput(f"job {job.id} has no epoch to draw")
        plot_epochs(epochs, _model(info), plot, info.published.kept_epoch if info.published else None)


@jobs.command("watch")
@with_flags(client=flags.connection)
def watch_job(
    client: Client,
    job_id: JobId,
    after: Annotated[int, Option(min=0, help="Start after this event's sequence number.")] = 0,
    as_json: AsJson = False,
) -> None:
    """Replay a job's events, and follow it until it ends."""
    follow(client.job(job_id), terminal_of(client.reporter), as_json, after)


@jobs.command("cancel")
@with_flags(client=flags.connection)
def cancel_job(client: Client, job_id: JobId, as_json: AsJson = False) -> None:
    """Stop a job. It publishes nothing."""
    info = client.job(job_id).cancel()
    show_result(as_json, info, f"job {info.id} {'is' if info.state == 'cancelled' else 'had already'} {info.state}")


def _model(job: JobInfo) -> str:
    return job.published.reference if job.published else job.name


def _progress(job: JobInfo) -> str:
    if job.ended_trials:
        return counted(job.ended_trials, "trial")
    return f"{job.latest_epoch.number}/{job.latest_epoch.epochs}" if job.latest_epoch else ""
