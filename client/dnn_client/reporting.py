"""How the library tells its user about progress, guesses and things worth knowing."""

import warnings
from dataclasses import dataclass, field

AS_ASKED = "as asked"  # why a column that the user named is left out


class DnnWarning(UserWarning):
    """Something was skipped or assumed."""


@dataclass
class Summary:
    """What was understood of some training data."""

    rows: int
    task: str
    targets: list[str]
    inputs: str  # in words, such as "28x28 images"
    kinds: dict[str, str] = field(default_factory=dict)  # by column, with any remark
    left_out: dict[str, str] = field(default_factory=dict)  # column -> why


class Reporter:
    """Warns of notices and shows nothing else. Subclass it for progress bars, as the CLI does."""

    def progress(self, stage: str, done: int, total: int) -> None:
        """`total` is 0 when it is unknown."""

    def notice(self, text: str) -> None:
        warnings.warn(text, DnnWarning, stacklevel=2)

    def summary(self, summary: Summary) -> None:
        if reasons := ", ".join(f"{name!r} ({why})" for name, why in summary.left_out.items() if why != AS_ASKED):
            self.notice(f"left out {reasons}; name a column in Reading(kinds=...) to keep it")
