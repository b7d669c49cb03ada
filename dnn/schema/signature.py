"""What a model's callers depend on. Versions under one name share it."""

from dataclasses import dataclass, replace
from typing import Any

from dnn.errors import counted, listed
from dnn.table import fold


@dataclass(frozen=True)
class Signature:
    task: str
    targets: tuple[str, ...]
    features: int
    image: tuple[int, ...] = ()
    white: float = 0  # an image's brightest possible pixel
    columns: tuple[tuple[str, str], ...] = ()  # (name, kind); empty for a tensor

    @classmethod
    def from_json(cls, spec: dict[str, Any]) -> "Signature":
        lists: dict[str, Any] = {name: tuple(spec[name]) for name in ("targets", "image")}
        return replace(cls(**spec | lists), columns=tuple(map(tuple, spec["columns"])))

    def change_to(self, new: "Signature") -> str | None:
        """In words, what would break this signature's callers. None if nothing would."""
        if new.task != self.task:
            return f"its task is {self.task}, not {new.task}"
        if len(new.targets) != len(self.targets):
            return f"it has {counted(len(self.targets), 'target')}, not {len(new.targets)}"
        places = {fold(name): place for place, name in enumerate(self.targets)}
        if any(places.get(fold(name), place) != place for place, name in enumerate(new.targets)):
            return f"it answers its targets in the order {listed(self.targets)}"
        if not (self.columns and new.columns):
            return None if new._inputs() == self._inputs() else f"it takes {self._inputs()}, not {new._inputs()}"
        old_kinds, new_kinds = ({fold(name): kind for name, kind in s.columns} for s in (self, new))
        if added := [name for name, _ in new.columns if fold(name) not in old_kinds]:
            return f"it does not take {listed(added)}"
        if dropped := [name for name, _ in self.columns if fold(name) not in new_kinds]:
            return f"it also takes {listed(dropped)}"
        for name, kind in self.columns:
            if new_kinds[fold(name)] != kind:
                return f"its column {listed([name])} is a {kind}, not a {new_kinds[fold(name)]}"
        # Callers may send a table's rows without names, in the model's order.
        if list(old_kinds) != list(new_kinds):
            return f"it takes its columns in the order {listed(name for name, _ in self.columns)}"
        return None

    def _inputs(self) -> str:
        if self.image:
            return f"{self.image[0]}x{self.image[1]} images with pixels from 0 to {self.white:g}"
        return counted(self.features, "named column" if self.columns else "feature")
