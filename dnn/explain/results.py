"""Permutation importance and partial dependence, as a caller gets them."""

import msgspec

from dnn._system.markup import html_table


class Effect(msgspec.Struct, frozen=True):
    """The mean answer if every row had one value in a column."""

    column: str
    values: list[str]
    positions: list[float]  # of those values on an axis; empty for categories. A date's is in seconds.
    answers: dict[str, list[float]]  # by class or target

    def __post_init__(self) -> None:
        if {len(each) for each in (self.positions or self.values, *self.answers.values())} != {len(self.values)}:
            raise ValueError("an effect is malformed")


class Importance(msgspec.Struct, frozen=True):
    """Permutation importance: how much the loss rises when a column is shuffled. `effects` are partial dependence."""

    importance: dict[str, float]  # by column, the largest first
    standard_errors: dict[str, float]
    loss: float  # with nothing shuffled
    rows: int
    effects: list[Effect]

    def _repr_html_(self) -> str:
        rows = [(name, rise, self.standard_errors.get(name, "")) for name, rise in self.importance.items()]
        return html_table(
            f"A loss of {self.loss:.4g} on {self.rows:,} rows", ["column", "rise", "standard error"], rows
        )
