from dataclasses import fields
from typing import Annotated, Any, Literal

from typer import Option

from dnn._system.lazy import importing
from dnn_api.errors import NotFound
from dnn_client.cli.groups import AsJson, flag_of, group, with_flags
from dnn_client.cli.output import show_result
from dnn_server.settings import ServerSettings


def _server_flags(*only: str) -> Any:
    """A flag and a variable for each setting."""
    chosen = (setting for setting in fields(ServerSettings) if setting.name in only or not only)
    return group(ServerSettings, [flag_of(each, each.default, f"DNN_{each.name.upper()}") for each in chosen])


@with_flags(settings=_server_flags())
def serve(settings: ServerSettings) -> None:
    """It runs until Ctrl-C or SIGTERM. Unfinished jobs go on at the next start."""
    with importing():
        from dnn_server.runtime import process, replicas

    if settings.workers > 1:
        replicas.supervise(settings)
    else:
        process.serve(settings)


@with_flags(settings=_server_flags("data_dir", "admin_token", "predict_token"))
def token(
    settings: ServerSettings,
    role: Annotated[Literal["admin", "predict"], Option(help="Whose token.")] = "admin",
    as_json: AsJson = False,
) -> None:
    """Run it on the server's machine, as the server's user."""
    from dnn_server.operations.access import Role, find_token

    if (found := find_token(settings, Role[role.upper()])) is None:
        raise NotFound(
            f"there is no {role} token in {settings.data_dir}: a server makes its tokens when it first listens on "
            "an address that is not loopback. For another folder, give --data-dir"
        )
    show_result(as_json, {"role": role, "token": found}, found)
