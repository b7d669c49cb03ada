import socket
from pathlib import Path
from typing import Annotated

from typer import Option

from dnn_api.errors import Unavailable
from dnn_client.cli import flags
from dnn_client.cli.groups import AsJson, with_flags
from dnn_client.cli.output import show_result
from dnn_client.client import Client

SOCKET_SECONDS = 5


@with_flags(client=flags.connection)
def health(
    client: Client,
    path: Annotated[
        Path | None, Option("--socket", help="Ask at this --health-socket, on the server's own machine.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """It uses the standard gRPC health check, and exits with 1 if the answer is anything else."""
    if path:
        _check_socket(path)
    else:
        client.check_health()
    show_result(as_json, {"status": "SERVING"}, "SERVING")


def _check_socket(path: Path) -> None:
    with socket.socket(socket.AF_UNIX) as server:
        server.settimeout(SOCKET_SECONDS)
        try:
            server.connect(str(path))
            status = server.recv(100)
        except OSError as error:
            raise Unavailable(f"no dnn server answers at {path} ({error.strerror or error})") from None
    if status != b"SERVING":
        raise Unavailable(f"the server at {path} is shutting down, or has lost its models folder")
