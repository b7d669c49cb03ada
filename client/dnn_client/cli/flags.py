"""The flags that several commands share."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields
from inspect import Parameter
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from dnn.config import TrainConfig
from dnn.data.reading import COLUMNS, DATABASES, FILES, Reading
from dnn.encoding.encoder import COLUMN_TYPES
from dnn.options import flag
from dnn_api.names import DEFAULT_ADDRESS
from dnn_client.cli.groups import flag_of, group, parameter
from dnn_client.cli.terminal import Terminal
from dnn_client.client import Client
from dnn_client.connection import Tls

Model = Annotated[str, Argument(metavar="MODEL", help="NAME, NAME:3, NAME@alias or NAME@latest.")]
Plot = Annotated[Path | None, Option(metavar="FILE", help="Draw a picture: .png, .svg or .pdf.")]
Name = Annotated[str, Option("--name", metavar="NAME", help="The name to publish under.")]
NewSchema = Annotated[bool, Option("--new-schema", help="Allow other inputs, targets or classes than NAME has now.")]
Weight = Annotated[str | None, Option(metavar="COLUMN", help="How much each row counts.")]
LabelledFile = Annotated[
    str | None, Argument(metavar="[FILE]", help="Rows with their true targets, in place of its validation rows.")
]
Target = Annotated[
    list[str] | None,
    Option(metavar="COLUMN", help="The column to predict: its name, or its position from 1. May be repeated."),
]


def _connecting(name: str, text: str, metavar: str = "FILE") -> Any:
    return Option(flag(name), envvar=f"DNN_{name.upper()}", metavar=metavar, help=text, rich_help_panel="The server")


@contextmanager
def connection(
    server: Annotated[str, _connecting("server", "Its address.", "HOST:PORT")] = DEFAULT_ADDRESS,
    token: Annotated[str | None, _connecting("token", "Its token.", "TOKEN")] = None,
    client_ca: Annotated[Path | None, _connecting("client_ca", "The authority to trust for TLS.")] = None,
    client_cert: Annotated[Path | None, _connecting("client_cert", "Our certificate, for mutual TLS.")] = None,
    client_key: Annotated[Path | None, _connecting("client_key", "Its private key.")] = None,
) -> Iterator[Client]:
    with (
        Terminal(server) as terminal,
        Client(server, token, tls=Tls(client_ca, client_cert, client_key), reporter=terminal) as client,
    ):
        yield client


def _reading_flags(heading: str) -> list[Parameter]:
    options = (each for each in fields(Reading) if each.metadata and each.metadata["help"].group == heading)
    return [flag_of(each, each.default or None) for each in options]


def _type_flags() -> list[Parameter]:
    options = {
        type_name: Option(metavar="COLUMN", help=codec.HELP, rich_help_panel=COLUMNS)
        for type_name, codec in COLUMN_TYPES.items()
    }
    return [parameter(type_name, list[str], details, None) for type_name, details in options.items()]


def _training_reading(**given: Any) -> Reading:
    column_types = {column: type_name for type_name in COLUMN_TYPES for column in given.pop(type_name, ())}
    return Reading(kinds=column_types, **given)


_source_flags = [*_reading_flags(FILES), *_reading_flags(DATABASES)]
file_format = group(Reading, _source_flags)
training_data = group(_training_reading, [*_reading_flags(COLUMNS), *_type_flags(), *_source_flags])
training_settings = group(dict, [flag_of(setting, None) for setting in fields(TrainConfig)])
# A sweep's --time is also its length.
sweep_settings = group(dict, [flag_of(setting, None) for setting in fields(TrainConfig) if setting.name != "time"])


def for_file(file: str | None, target: list[str] | None, weight: str | None, reading: Reading) -> dict[str, Any]:
    """The options of a labelled file that may have been left out."""
    options = {"target": target, "weight": weight, "reading": None if file is None else reading}
    return {name: value for name, value in options.items() if value is not None}
