"""Imports that wait until they are needed."""

import gc
import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType

from dnn.errors import MissingExtra


def check_extra(package: str, name: str, purpose: str) -> None:
    """Without importing it."""
    if find_spec(package) is None:
        raise MissingExtra(f'{purpose} needs the "{name}" extra: run pip install ".[{name}]" in a clone of dnn')


def extra(module: str, name: str, purpose: str) -> ModuleType:
    check_extra(module.partition(".")[0], name, purpose)
    return import_module(module)


@contextmanager
def without_collecting() -> Iterator[None]:
    """Imports make no garbage, and looking for it would take a tenth of their time or more."""
    if was_enabled := gc.isenabled():  # else another thread may be about to turn it on again
        gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@contextmanager
def importing() -> Iterator[None]:
    """For a process's first imports."""
    # Within a compiled module, Ctrl-C would become an ImportError with a traceback.
    interrupt = signal.getsignal(signal.SIGINT)
    if interrupt is signal.default_int_handler:
        signal.signal(signal.SIGINT, lambda number, _: os._exit(128 + number))
    with without_collecting():
        try:
            yield
        finally:
            signal.signal(signal.SIGINT, interrupt)
            gc.freeze()
