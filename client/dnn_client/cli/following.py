"""Shows a job's events as they come."""

from collections.abc import Iterator
from contextlib import contextmanager

import typer

from dnn._system.kernels import NUMBA
from dnn.errors import counted, listed
from dnn.options import spell
from dnn.training.progress import Epoch
from dnn_client.cli.leaderboard import leaderboard, trial_line
from dnn_client.cli.output import backtest_rows, format_metrics, scores, show, table_lines, to_json
from dnn_client.cli.terminal import Terminal
from dnn_client.cli.thresholds import threshold_rows
from dnn_client.job import Job
from dnn_client.results import Event, Published, Trial, ranked


def follow(job: Job, terminal: Terminal, as_json: bool, after: int = 0) -> list[Epoch]:
    """Until the job ends. Raises if it ends without a model."""
    epochs, trials = [], dict[int, Trial]()
    with leaving(job, terminal):
        for event in job.events(after):
            if event.epoch:
                epochs.append(event.epoch)
            if event.trial:
                trials[event.trial.number] = event.trial
            trials = ranked(trials, event.ranking)
            if as_json:
                show(event_json(event))
            elif event.trial:
                _show_trials(trials, event.trial, terminal)
            else:
                if event.is_last and trials:
                    for line in table_lines(leaderboard(trials.values())):
                        terminal.say(line)
                show_event(event, terminal)
            event.raise_for_failure()
    job.has_told_notices = True  # as events
    return epochs


@contextmanager
def leaving(job: Job, terminal: Terminal) -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        terminal.say(f"job {job.id} goes on without you")
        tell_how_to_return(job, terminal)
        raise typer.Exit(130) from None


def tell_how_to_return(job: Job, terminal: Terminal) -> None:
    terminal.say(f"  watch it:   dnn jobs watch {job.id}{terminal.server_flag}")
    terminal.say(f"  cancel it:  dnn jobs cancel {job.id}{terminal.server_flag}")


def event_json(event: Event) -> str:
    about = {"type": event.type, "job": event.job, "sequence": event.sequence, "time": event.time}
    return to_json(about | event.details | ({"ranking": event.ranking} if event.ranking else {}))


def epoch_metrics(epoch: Epoch) -> dict[str, float]:
    return {name: value for name, value in vars(epoch).items() if isinstance(value, float)}


def _show_trials(trials: dict[int, Trial], latest: Trial, terminal: Terminal) -> None:
    if terminal.is_live:
        ended = sum(trial.state != "running" for trial in trials.values())
        terminal.board([f"{counted(ended, 'trial')} ended", *table_lines(leaderboard(trials.values()))])
    elif latest.state != "running":
        terminal.say(trial_line(latest))


def show_event(event: Event, terminal: Terminal) -> None:
    details = event.details
    if epoch := event.epoch:
        count, values = f"{epoch.number}/{epoch.epochs}", epoch_metrics(epoch)
        if not terminal.is_live:
            terminal.say(f"epoch {count}: {format_metrics(values)}")
            return
        values.pop("validation_loss", None)  # the line must fit in 80 columns
        terminal.bar("epoch", epoch.number, epoch.epochs, count, format_metrics(values))
    elif event.type == "progress":
        _show_progress(terminal, **details)
    elif event.type == "encoder":
        terminal.say(spell(event.reason, terminal.spelling))
    elif event.type == "queued":
        terminal.say(f"job {event.job} queued" + (f": {details['reason']}" if "reason" in details else ""))
    elif event.type == "started":
        networks = f"{details['members']} networks of" if details["members"] > 1 else "a network of"
        resumed = f", resuming after epoch {details['resumed_after']}" if "resumed_after" in details else ""
        layers = "-".join(map(str, details["layers"]))
        fast = " with Numba" if details.get("kernels") == NUMBA else ""
        terminal.say(f"training {networks} {layers} on {counted(details['rows'], 'row')}{fast}{resumed}")
    elif published := event.published:
        if published.trial == 1:
            terminal.say("the defaults win: no trial beat their score by more than its standard error")
        elif published.trial:
            terminal.say(f"trial {published.trial} wins")
        _show_kept(published, terminal)
        show(published.reference)


def _show_progress(terminal: Terminal, stage: str, done: int, total: int) -> None:
    if terminal.is_live:
        terminal.progress(stage, done, total)
    else:
        terminal.say(f"{stage}: {done / total:.0%}")


def _show_kept(published: Published, terminal: Terminal) -> None:
    kept = f"kept epoch {published.kept_epoch}" if published.kept_epoch else "kept the weights that it started from"
    metrics = published.metrics
    validated = [row for row in scores(metrics, published.positive) if row[2]]
    rows = [("", "model", "constant guess"), *validated] if validated else backtest_rows(metrics)
    terminal.say(f"{kept}: {format_metrics({'loss': metrics['loss']} if rows else metrics)}")
    for line in table_lines(rows):
        terminal.say(f"  {line}")
    if "cross_validation_loss" in metrics:
        usual = f"cross-validation's loss of {metrics['cross_validation_loss']:.4g}"
        terminal.say(f"these scores and any intervals are of the latest rows, which are clearly worse than {usual}")
    for line in table_lines(threshold_rows(published.thresholds)) if published.thresholds else ():
        terminal.say(f"  {line}")
    if any(each.recall is None for each in published.thresholds):
        terminal.notice("there are no validation rows to derive the threshold from, so the earlier one stays")
    if published.neglected:
        fix = f"run `dnn models threshold {published.reference} --recall 0.8`, or train with --metric f1"
        fix = fix if published.can_have_thresholds else "give those rows more weight, with --weight"
        terminal.say(f"it hardly ever answers {listed(published.neglected)}: to change that, {fix}")
