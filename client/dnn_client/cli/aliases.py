"""The commands that move an alias, and show its moves."""

from typing import Annotated

import typer
from typer import Argument, Option

from dnn.data.reading import Reading
from dnn.errors import InvalidSetting, counted
from dnn_api.evaluation import Promotion
from dnn_api.moves import Move
from dnn_api.names import Reference
from dnn_client.cli import flags
from dnn_client.cli.compare import show_comparison
from dnn_client.cli.groups import AsJson, with_flags
from dnn_client.cli.output import format_metric, label, show, show_result, show_table, tell, to_json, when
from dnn_client.cli.terminal import tell_notices
from dnn_client.client import Client

NOT_MOVED = 3  # an exit status, by which a script tells a refusal from an error


@with_flags(reading=flags.file_format, client=flags.connection)
def alias_model(
    client: Client,
    reading: Reading,
    model: flags.Model,
    alias: Annotated[str, Argument(metavar="ALIAS", help="Such as prod.")],
    if_better: Annotated[
        str | None, Option(metavar="FILE", help="Only if this file shows that it is better. Else exit with 3.")
    ] = None,
    if_not_worse: Annotated[
        str | None, Option(metavar="FILE", help="Only if this file rules out a material loss. Else exit with 3.")
    ] = None,
    target: flags.Target = None,
    weight: flags.Weight = None,
    remove: Annotated[bool, Option("--remove", help="Remove the alias.")] = False,
    as_json: AsJson = False,
) -> None:
    """Point NAME@ALIAS at a version. Callers switch at once."""
    file = if_not_worse if if_better is None else if_better
    if remove and file is not None:
        raise InvalidSetting("--remove takes no file to compare on")
    if remove:
        client.delete_alias(name := Reference.parse(model).name, alias)
        show_result(as_json, {"name": name, "alias": alias, "version": None}, f"removed {name}@{alias}")
        return
    done = client.promote(
        model, alias, if_better, if_not_worse=if_not_worse, **flags.for_file(file, target, weight, reading)
    )
    tell_notices(client.reporter, [] if file is None else done.notices)  # without a file, the client has reported them
    if done.comparison and not as_json:
        show_comparison(done.comparison)
        show()
    _show(done, as_json)
    if done.refusal:
        tell(f"the alias was not moved: {done.refusal}")
        raise typer.Exit(NOT_MOVED)


@with_flags(client=flags.connection)
def rollback(
    client: Client,
    model: Annotated[str, Argument(metavar="NAME@ALIAS", help="Such as risk@prod.")],
    as_json: AsJson = False,
) -> None:
    """Undo an alias's latest move, and next time the one before."""
    _show(client.rollback(model), as_json)


@with_flags(client=flags.connection)
def history(
    client: Client,
    model: Annotated[str, Argument(metavar="NAME", help="Or NAME@ALIAS, for one alias.")],
    as_json: AsJson = False,
) -> None:
    """List every move of a name's aliases, with its evidence."""
    moves = client.history(model)
    if as_json:
        show(to_json(moves))
    elif not moves:
        tell(f"no move of {model} is on record")
    else:
        rows = [(when(move.time), move.alias, move.previous or "", move.version or "", _why(move)) for move in moves]
        show_table([("time", "alias", "from", "to", "why"), *rows])


def _show(done: Promotion, as_json: bool) -> None:
    verb = "is" if done.moved else "is still"
    now = f"{done.name}@{done.alias} {verb} {done.name}:{done.version}"
    now = now if done.version else f"{done.name}@{done.alias} does not exist"
    show_result(
        as_json, done.to_dict(), now + (f", was {done.name}:{done.previous}" if done.moved and done.previous else "")
    )


def _why(move: Move) -> str:
    if not (evidence := move.evidence):
        return "rollback" if move.is_rollback else "set" if move.version else "removed"
    text = f"{label(evidence.metric)} {format_metric(evidence.metric, evidence.loss)}"
    if evidence.previous_loss is not None:
        text += f", was {format_metric(evidence.metric, evidence.previous_loss)} ({evidence.verdict})"
    return f"{text}, on {counted(evidence.rows, 'row')}" + (f" of {evidence.data}" if evidence.data else "")
