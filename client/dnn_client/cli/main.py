"""The entry point. It loads only the command that is asked for, so that `dnn --help` is instant."""

import io
import os
import signal
import sys
import warnings
from importlib import import_module
from inspect import cleandoc
from typing import Annotated

import typer

from dnn._system.lazy import importing
from dnn.errors import DnnError
from dnn.options import spell
from dnn_client.cli.groups import GroupedCommand
from dnn_client.cli.output import tell

# name -> (its module, its line in the help)
COMMANDS = {
    "demo": ("demo", "Train, evaluate and predict real digits on a temporary server."),
    "serve": ("serve", "Run a server."),
    "token": ("serve", "Print one of this server's tokens."),
    "health": ("health", "Check that a server is serving."),
    "train": ("train", "Train a model from a table or a folder of pictures."),
    "sweep": ("sweep", "Try many settings, and publish the best model."),
    "predict": ("predict", "Predict the rows of a table, or pictures."),
    "forecast": ("forecast", "Forecast the next periods of a model's time series."),
    "evaluate": ("evaluate", "Score a model on data with known answers."),
    "compare": ("compare", "Score several versions on one file, and say which is better."),
    "drift": ("drift", "Show how new rows differ from those that a model was trained on."),
    "explain": ("explain", "Rank a model's columns by how much they matter."),
    "weights": ("models", "Save a model's weights for NumPy."),
    "export": ("models", "Save a whole model as a file."),
    "models": ("models", "Manage models, their aliases and their thresholds."),
    "encoders": ("encoders", "List and fetch the pretrained encoders of photographs and text."),
    "jobs": ("jobs", "List, show, watch and cancel jobs."),
}


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"dnn {version('dnn-service')}")
        raise typer.Exit


def _top(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Train and serve dense neural networks over gRPC and HTTP.

    A MODEL is NAME, NAME:3, NAME@alias or NAME@latest. NAME is the newest version, but once there
    is NAME@prod, predictions and live drift get that.
    """


def build(asked: str) -> typer.Typer:
    app = typer.Typer(
        callback=_top,
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    )
    for name, (module, summary) in COMMANDS.items():
        command = getattr(import_module(f"dnn_client.cli.{module}"), name) if name == asked else lambda: None
        if isinstance(command, typer.Typer):
            for each in command.registered_commands:
                each.cls = GroupedCommand
            app.add_typer(command, name=name, help=summary, no_args_is_help=True)
        else:
            app.command(name, cls=GroupedCommand, help=f"{summary}\n\n{cleandoc(command.__doc__ or '')}")(command)
    return app


def run() -> None:
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")  # its own log would repeat our message, less clearly
    warnings.filterwarnings("ignore", module="PIL")  # about a picture's odd metadata
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding=None if stream.isatty() else "utf-8", errors="backslashreplace")
    for name in ("SIGTERM", "SIGHUP"):  # as Ctrl-C does, they let half-written files be removed
        if hasattr(signal, name) and signal.getsignal(getattr(signal, name)) is signal.SIG_DFL:
            signal.signal(getattr(signal, name), lambda number, _: sys.exit(128 + number))
    try:
        with importing():
            app = build(next((word for word in sys.argv[1:] if not word.startswith("-")), ""))
        app(prog_name="dnn")
    except DnnError as error:
        from dnn_client.cli.spelling import as_flag

        _fail(spell(error.template, as_flag))
    except OSError as error:
        _fail(f"{error.filename}: {str(error.strerror).lower()}" if error.filename else str(error))
    except MemoryError:
        _fail("this machine ran out of memory: use less data")


def _fail(message: str) -> None:
    tell(f"error: {message}")
    sys.exit(1)
