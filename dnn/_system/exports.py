"""A package's public names, each imported at its first use.

It imports next to nothing itself, because the command line cannot catch Ctrl-C before it has loaded.
"""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable


def exports(package: str, file: str) -> tuple[Callable[[str], object], Callable[[], list[str]]]:
    """A package's `__getattr__` and `__dir__`, from the imports in its `_exports.pyi`."""
    homes: dict[str, str] = {}

    def names() -> list[str]:
        if not homes:
            import ast
            from pathlib import Path

            listing = ast.parse(Path(file).with_name("_exports.pyi").read_text()).body
            imports = [node for node in listing if isinstance(node, ast.ImportFrom)]
            homes.update({alias.name: str(node.module) for node in imports for alias in node.names})
        return list(homes)

    def find(name: str) -> object:
        if name == "__all__":
            return names()
        if name not in names():
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return getattr(__import__(homes[name], fromlist=[name]), name)

    return find, names
