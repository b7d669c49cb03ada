"""Progress: live bars on a terminal, plain lines in a pipe."""

import os
import shlex
import sys
import time
from typing import TYPE_CHECKING, Any, Self

from dnn.data.reporting import Reporter, Summary
from dnn.errors import counted, listed
from dnn.options import spell
from dnn_api.names import DEFAULT_ADDRESS
from dnn_client.cli.output import printable, show_table, tell
from dnn_client.cli.spelling import as_flag

if TYPE_CHECKING:
    from rich.live import Live
    from rich.progress import Progress

MOST_COLUMNS_LISTED = 60


class Terminal(Reporter):
    def __init__(self, server: str = DEFAULT_ADDRESS) -> None:
        usual = os.environ.get("DNN_SERVER") or DEFAULT_ADDRESS
        self.server_flag = "" if server == usual else f" --server {shlex.quote(server)}"  # for commands that we suggest
        self.is_live = sys.stderr.isatty()
        self._bar: Progress | None = None
        self._board: Live | None = None
        self._stage = ""
        self._updated = 0.0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.clear()

    def progress(self, stage: str, done: int, total: int) -> None:
        self.bar(stage, done, total, f"{done / total:.0%}" if total else f"{done / 1e6:.0f} MB")

    def bar(self, stage: str, done: int, total: int, count: str, note: str = "") -> None:
        """Shows one bar at a time, until the next stage or `clear`."""
        now = time.monotonic()
        if not self.is_live or (stage == self._stage and done < total and now - self._updated < 0.05):
            return
        if self._bar is None or stage != self._stage:
            self.clear()
            self._bar, self._stage = _new_bar(), stage
            self._bar.add_task(stage, total=total or None, completed=done, count=count, note="")
            self._bar.start()
        self._updated = now
        self._bar.update(self._bar.task_ids[0], completed=done, count=count, note=printable(note))

    def board(self, lines: list[str]) -> None:
        """Shows the lines in place of the last ones, until `clear`."""
        from rich.console import Console
        from rich.live import Live
        from rich.text import Text

        if self._board is None:
            self.clear()
            self._board = Live(
                console=Console(stderr=True),
                auto_refresh=False,
                transient=True,
                redirect_stdout=False,
                redirect_stderr=False,
            )
            self._board.start()
        self._board.update(Text("\n".join(lines), no_wrap=True, overflow="ellipsis"), refresh=True)

    def clear(self) -> None:
        for shown in (self._bar, self._board):
            if shown:
                shown.stop()
        self._bar, self._board, self._stage = None, None, ""

    def say(self, line: str) -> None:
        self.clear()
        tell(line)

    def notice(self, text: str) -> None:
        self.say(f"note: {text}")

    def spelling(self, name: str, value: Any) -> str:
        return as_flag(name, value)

    def summary(self, summary: Summary) -> None:
        targets = ("column " if summary.targets[0].isdecimal() else "") + listed(summary.targets)
        self.say(f"{counted(summary.rows, 'row')}: {summary.task} of {targets} from {summary.inputs}")
        column_types = list(summary.kinds.items())
        if len(column_types) > MOST_COLUMNS_LISTED:
            by_type: dict[str, list[str]] = {}
            for name, type_name in column_types:
                by_type.setdefault(type_name.partition(",")[0], []).append(name)
            column_types = [(type_name, listed(names)) for type_name, names in by_type.items()]
        show_table(
            [*column_types, *((name, f"left out: {spell(why, as_flag)}") for name, why in summary.left_out.items())],
            sys.stderr,
            "  ",
        )
        for line in filter(None, (summary.task_reason, summary.validation, summary.encoder_reason)):
            self.say(spell(line, as_flag))


def terminal_of(reporter: Reporter) -> Terminal:
    assert isinstance(reporter, Terminal)
    return reporter


def tell_notices(reporter: Reporter, notices: list[str]) -> None:
    """Those of a result, in place of any progress bar."""
    terminal_of(reporter).clear()
    for text in notices:
        reporter.notice(text)


def _new_bar() -> "Progress":
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeRemainingColumn

    return Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(bar_width=12),
        TextColumn("{task.fields[count]}", markup=False),
        TimeRemainingColumn(compact=True),
        TextColumn("left  {task.fields[note]}", markup=False),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
        redirect_stderr=False,
    )
