from dataclasses import fields
from inspect import Parameter
from typing import Annotated, Any, Literal

from typer import Option

from dnn_api.errors import NotFound
from dnn_client.cli.groups import AsJson, declare, with_flags
from dnn_client.cli.output import show_result
from dnn_server.settings import ServerSettings, flag


def _server_flags(*only: str) -> Any:
    """A flag and a variable for each setting."""

    def build(**given: Any) -> ServerSettings:
        return ServerSettings(**given)

    parameters = []
    for setting in fields(ServerSettings):
        if setting.name in only or not only:
            option = Option(
                flag(setting.name),
                envvar=f"DNN_{setting.name.upper()}",
                help=setting.metadata["help"],
                show_default=setting.default not in ("", None),
            )
            annotation = Annotated[setting.type, option]  # type: ignore[name-defined]
            parameters.append(
                Parameter(setting.name, Parameter.KEYWORD_ONLY, default=setting.default, annotation=annotation)
            )
    return declare(build, parameters)


@with_flags(settings=_server_flags())
def serve(settings: ServerSettings) -> None:
    """It runs until Ctrl-C or SIGTERM. Unfinished jobs go on at the next start."""
    from dnn_server import process, replicas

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
    from dnn_server.access import find_token

    if (found := find_token(settings, role)) is None:
        raise NotFound(
            f"there is no {role} token in {settings.data_dir}: a server makes its tokens when it first listens on "
            "an address that is not loopback. For another folder, give --data-dir"
        )
    show_result(as_json, {"role": role, "token": found}, found)
