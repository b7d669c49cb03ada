"""Imports that wait until they are needed: package exports and optional extras."""

import ast
import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Any

from dnn.errors import MissingExtra


def exports(package: str) -> tuple[Callable[[str], Any], Callable[[], list[str]]]:
    """A package's `__getattr__` and `__dir__`, from the imports in its `_exports.pyi`. Each runs at first use."""

    @cache
    def homes() -> dict[str, str]:
        listing = Path(import_module(package).__path__[0], "_exports.pyi").read_text()
        imports = (node for node in ast.parse(listing).body if isinstance(node, ast.ImportFrom))
        return {alias.name: str(node.module) for node in imports for alias in node.names}

    def find(name: str) -> Any:
        if name == "__all__":
            return list(homes())
        if name not in homes():
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return getattr(import_module(homes()[name]), name)

    return find, lambda: list(homes())


def check_extra(package: str, name: str, purpose: str) -> None:
    """Without importing it."""
    if find_spec(package) is None:
        raise MissingExtra(f'{purpose} needs the "{name}" extra: run pip install ".[{name}]" in a clone of dnn')


def extra(module: str, name: str, purpose: str) -> ModuleType:
    check_extra(module.partition(".")[0], name, purpose)
    return import_module(module)


@contextmanager
def importing() -> Iterator[None]:
    """For a process's first imports. They make no garbage, and looking for it would take a tenth of their time."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
