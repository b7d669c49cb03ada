"""How the library tells its user about progress, guesses and things worth knowing."""

import warnings
from dataclasses import dataclass, field
from typing import Any

from dnn.errors import quoted
from dnn.options import as_python, option, spell

AS_ASKED = "as asked"  # why a column that the user named is left out
AS_WEIGHTS = "it holds the weights"
MOST_REASONS, MOST_NOTICES = 20, 50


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
    validation: str = ""  # how rows are held out, unless at random; it may mention options
    task_reason: str = ""  # where whole numbers could be classes or a count; it may mention options
    encoder_reason: str = ""  # why photographs or text get a pretrained encoder, or none; it may mention options


class Reporter:
    """Warns of notices and shows nothing else. Subclass it for progress bars, as the CLI does."""

    def progress(self, stage: str, done: int, total: int) -> None:
        """Called as a long step goes on.

        Args:
            stage: What is being done.
            done: How much of it is done.
            total: How much there is, or 0 when that is unknown.
        """

    def notice(self, text: str) -> None:
        """Called with something that the user should know.

        Args:
            text: A sentence for the user.
        """
        warnings.warn(text, DnnWarning, stacklevel=2)

    def summary(self, summary: Summary) -> None:
        """Called once the training data has been read.

        Args:
            summary: The task and column types that were inferred, and the columns that were left out.
        """
        unasked = {name: why for name, why in summary.left_out.items() if why not in (AS_ASKED, AS_WEIGHTS)}
        reasons = [f"{quoted(name)} ({why})" for name, why in unasked.items()]
        if reasons:
            shown = ", ".join(reasons[:MOST_REASONS]) + (", and more" if len(reasons) > MOST_REASONS else "")
            self.report(f"left out {shown}; name a column in {option('reading.kinds')} to keep it")
        if summary.task_reason and summary.task == "regression":  # whole numbers as classes surprise nobody
            self.report(summary.task_reason)
        if summary.validation:
            self.report(summary.validation)

    def report(self, template: str) -> None:
        """Gives `notice` a text whose options are spelled for this reporter's interface."""
        self.notice(spell(template, self.spelling))

    def spelling(self, name: str, value: Any) -> str:
        return as_python(name, value)


class Collector(Reporter):
    """Keeps the first notices as templates, and any summary, for whoever passes them on. Progress goes to `outer`."""

    def __init__(self, outer: Reporter | None = None) -> None:
        self.outer = outer
        self.notices: list[str] = []
        self.understood: Summary | None = None

    def progress(self, stage: str, done: int, total: int) -> None:
        if self.outer:
            self.outer.progress(stage, done, total)

    def summary(self, summary: Summary) -> None:
        self.understood = summary
        super().summary(summary)

    def notice(self, text: str) -> None:
        if len(self.notices) < MOST_NOTICES:
            self.notices.append(text)

    def spelling(self, name: str, value: Any) -> str:
        return option(name, value)
