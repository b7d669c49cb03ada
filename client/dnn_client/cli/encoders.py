from typing import Annotated

import typer
from typer import Argument

from dnn_client.cli import flags
from dnn_client.cli.groups import AsJson, with_flags
from dnn_client.cli.output import show, show_result, show_table, to_json
from dnn_client.cli.terminal import terminal_of
from dnn_client.client import Client

encoders = typer.Typer()


@encoders.command("list")
@with_flags(client=flags.connection)
def list_encoders(client: Client, as_json: AsJson = False) -> None:
    """List the encoders, and whether the server has stored each."""
    found = client.list_encoders()
    if as_json:
        show(to_json(found))
        return
    rows = [
        (each.name, each.modality, f"{each.size / 1e6:.0f} MB", each.licence, "yes" if each.stored else "no")
        for each in found
    ]
    show_table([("encoder", "for", "size", "licence", "stored"), *rows])


@encoders.command("pull")
@with_flags(client=flags.connection)
def pull_encoder(
    client: Client,
    name: Annotated[str, Argument(metavar="NAME", help="One from `dnn encoders list`.")],
    as_json: AsJson = False,
) -> None:
    """Have the server fetch an encoder now, so that training needs no network. It also replaces a damaged one."""
    pulled = client.pull_encoder(name)
    terminal_of(client.reporter).clear()
    show_result(as_json, pulled, f"{pulled.name} is stored")
