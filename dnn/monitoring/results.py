"""A drift report, as a caller gets it."""

from dataclasses import dataclass
from datetime import datetime

from dnn._system.markup import html_table

FEWEST_DRIFT_ROWS = 50


@dataclass(frozen=True, kw_only=True)
class Shift:
    """One column, or one of the model's answers, in training and now."""

    name: str
    changes: list[str]  # in words. Empty unless it has moved.
    distance: float  # Cohen's h of the largest change, from 0 to pi
    cells: list[str]
    before: list[float]  # the share of the rows in each cell
    now: list[float]


@dataclass(frozen=True, kw_only=True)
class Drift:
    model: str  # NAME:3, if a server has it
    rows: int  # that were counted
    columns: list[Shift]  # the largest move first
    answers: list[Shift]
    notices: list[str]
    since: datetime | None = None  # of served calls: when the first that counts here came

    @property
    def can_tell(self) -> bool:
        return self.rows >= FEWEST_DRIFT_ROWS

    @property
    def drifted(self) -> list[str]:
        return [column.name for column in self.columns if column.changes]

    @property
    def changes(self) -> list[tuple[str, str]]:
        """Each column or answer that moved, and how."""
        named = [(each.name, each) for each in self.columns] + [(f"answer: {each.name}", each) for each in self.answers]
        return [(name, "; ".join(each.changes)) for name, each in named if each.changes]

    def _repr_html_(self) -> str:
        moved = f"{len(self.drifted)} of {len(self.columns)} columns moved in {self.rows:,} rows"
        return html_table("; ".join([moved, *self.notices]), [], self.changes)
