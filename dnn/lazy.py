"""Imports that wait until they are needed: package exports and optional extras."""

from collections.abc import Callable, Mapping
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType
from typing import Any

from dnn.errors import MissingExtra


def exports(package: str, modules: Mapping[str, list[str]]) -> Callable[[str], Any]:
    """A package's `__getattr__`, so that `dnn --help` and workers load only what they use."""
    homes = {name: module for module, names in modules.items() for name in names}

    def find(name: str) -> Any:
        if name not in homes:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return getattr(import_module(homes[name]), name)

    return find


def check_extra(package: str, name: str, purpose: str) -> None:
    """Without importing it."""
    if find_spec(package) is None:
        raise MissingExtra(f'{purpose} needs the "{name}" extra: run pip install ".[{name}]" in a clone of dnn')


def extra(module: str, name: str, purpose: str) -> ModuleType:
    check_extra(module.partition(".")[0], name, purpose)
    return import_module(module)
