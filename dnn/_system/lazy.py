"""Imports that wait until they are needed: package exports and optional extras."""

from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType
from typing import Any

from dnn.errors import MissingExtra


def exports(package: str) -> tuple[Callable[[str], Any], Callable[[], list[str]]]:
    """A package's `__getattr__` and `__dir__`. Its `_exports` module lists the names, and loads at first use."""

    def public() -> dict[str, Any]:
        return {name: value for name, value in vars(import_module(f"{package}._exports")).items() if name[0] != "_"}

    def find(name: str) -> Any:
        if name == "__all__":
            return list(public())
        if name[0] == "_" or name not in public():
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        vars(import_module(package)).update(public())
        return public()[name]

    return find, lambda: list(public())


def check_extra(package: str, name: str, purpose: str) -> None:
    """Without importing it."""
    if find_spec(package) is None:
        raise MissingExtra(f'{purpose} needs the "{name}" extra: run pip install ".[{name}]" in a clone of dnn')


def extra(module: str, name: str, purpose: str) -> ModuleType:
    check_extra(module.partition(".")[0], name, purpose)
    return import_module(module)
