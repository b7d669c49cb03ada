"""The flags that several commands share."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from dnn.table import BOOLEAN, CATEGORY, DATE, NUMBER
from dnn_api.names import DEFAULT_ADDRESS
from dnn_client.cli.terminal import Terminal
from dnn_client.client import Client
from dnn_client.connection import Tls
from dnn_client.reading import Reading

Model = Annotated[str, Argument(metavar="MODEL", help="NAME (its newest version), NAME:3 or NAME@alias.")]
Plot = Annotated[Path | None, Option(metavar="FILE", help="Draw a picture: .png, .svg or .pdf.")]
Name = Annotated[str, Option("--name", metavar="NAME", help="The name to publish under.")]
NewSchema = Annotated[bool, Option("--new-schema", help="Allow other inputs or another task than NAME has now.")]


def _columns(help_text: str) -> Any:
    return Option(metavar="COLUMN", help=help_text)


Target = Annotated[
    list[str] | None, _columns("The column to predict: its name, or its position from 1. May be repeated.")
]


@contextmanager
def connection(
    server: Annotated[str, Option(envvar="DNN_SERVER", metavar="HOST:PORT", help="The server.")] = DEFAULT_ADDRESS,
    token: Annotated[str | None, Option("--token", envvar="DNN_TOKEN", help="Its token.")] = None,
    client_ca: Annotated[Path | None, Option(envvar="DNN_CLIENT_CA", help="The authority to trust for TLS.")] = None,
    client_cert: Annotated[
        Path | None, Option(envvar="DNN_CLIENT_CERT", help="Our certificate, for mutual TLS.")
    ] = None,
    client_key: Annotated[Path | None, Option(envvar="DNN_CLIENT_KEY", help="Its private key.")] = None,
) -> Iterator[Client]:
    with (
        Terminal(server) as terminal,
        Client(server, token, tls=Tls(client_ca, client_cert, client_key), reporter=terminal) as client,
    ):
        yield client


def file_format(
    encoding: Annotated[str | None, Option(help="The file's encoding, such as cp1251.")] = None,
    separator: Annotated[str | None, Option(help="The character between cells, or the word tab.")] = None,
    header: Annotated[bool | None, Option("--header/--no-header", help="Whether the first row has names.")] = None,
    skip_lines: Annotated[int | None, Option(help="The number of title lines above the table.")] = None,
    decimal: Annotated[str | None, Option(metavar=".|,", help="The decimal mark.")] = None,
    date_order: Annotated[str | None, Option(metavar="dmy|mdy|ymd", help="How to read 03/04/2025.")] = None,
    sheet: Annotated[str | None, Option(help="The workbook's sheet.")] = None,
    missing: Annotated[
        list[str] | None, Option(metavar="TEXT", help="Another marker for a missing cell. May be repeated.")
    ] = None,
    max_expansion: Annotated[
        int, Option(help="Limit on a file's unpacked size over its packed size.")
    ] = Reading.max_expansion,
    max_megapixels: Annotated[int, Option(help="Limit on one picture.")] = Reading.max_megapixels,
) -> Reading:
    return Reading(
        encoding, separator, header, skip_lines, decimal, date_order, sheet, missing or (),
        max_expansion=max_expansion, max_megapixels=max_megapixels,
    )  # fmt: skip


def column_choices(
    ignore: Annotated[list[str] | None, _columns("Leave a column out. This and the next four may be repeated.")] = None,
    number: Annotated[list[str] | None, _columns("Use a column, as numbers.")] = None,
    category: Annotated[list[str] | None, _columns("Use a column, as categories.")] = None,
    boolean: Annotated[list[str] | None, _columns("Use a column, as true and false.")] = None,
    date: Annotated[list[str] | None, _columns("Use a column, as dates.")] = None,
) -> dict[str, Any]:
    chosen = {NUMBER: number, CATEGORY: category, BOOLEAN: boolean, DATE: date}
    return {"ignore": ignore or (), "kinds": {name: kind for kind, names in chosen.items() for name in names or ()}}


def training_settings(
    preset: Annotated[
        str | None, Option(metavar="classic|digits", help="A set of defaults. Flags override it.")
    ] = None,
    task: Annotated[str | None, Option(metavar="KIND", help="classification, multilabel or regression.")] = None,
    image: Annotated[
        str | None, Option(metavar="HxW", help="Each row is an image of this size, such as 28x28.")
    ] = None,
    prepare: Annotated[
        str | None, Option(metavar="ink|plain", help="Crop and centre pictures' ink, or only resize.")
    ] = None,
    hidden: Annotated[str | None, Option(metavar="SIZES", help="Hidden layers, such as 256,128. 0 for none.")] = None,
    activation: Annotated[str | None, Option(metavar="relu|sigmoid|tanh", help="Of the hidden layers.")] = None,
    bias: Annotated[bool | None, Option("--bias/--no-bias", help="Whether layers have biases.")] = None,
    members: Annotated[int | None, Option(help="How many networks to average.")] = None,
    bins: Annotated[int | None, Option(help="Quantile bins for each number in a table. 0 for none.")] = None,
    optimizer: Annotated[str | None, Option(metavar="adam|sgd|pso", help="AdamW, SGD or particle swarm.")] = None,
    epochs: Annotated[int | None, Option(help="Passes over the data.")] = None,
    batch_size: Annotated[int | None, Option(help="Rows in one step.")] = None,
    learning_rate: Annotated[float | None, Option(help="Its peak, under the schedule.")] = None,
    schedule: Annotated[str | None, Option(metavar="cosine|constant", help="Of the learning rate.")] = None,
    momentum: Annotated[float | None, Option(help="SGD's momentum, or Adam's beta1.")] = None,
    weight_decay: Annotated[float | None, Option(help="Decoupled, as in AdamW.")] = None,
    dropout: Annotated[float | None, Option(help="The share of hidden units dropped in each step.")] = None,
    sparsity: Annotated[float | None, Option(help="How hard weak inputs are turned off. 0 for not at all.")] = None,
    distortion: Annotated[float | None, Option(help="Strength of random image distortions. 1 suits digits.")] = None,
    validation: Annotated[
        float | None, Option(metavar="FRACTION", help="The share of rows held out. 0 for none.")
    ] = None,
    patience: Annotated[int | None, Option(help="Stop after this many epochs with no gain. 0 for never.")] = None,
    keep_best: Annotated[bool | None, Option("--keep-best/--keep-last", help="Which epoch's weights to keep.")] = None,
    seed: Annotated[int | None, Option(help="Of all randomness.  [default: 0]")] = None,
    threads: Annotated[int | None, Option(help="BLAS threads.")] = None,
) -> dict[str, Any]:
    return locals()
