import os
import stat
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from typer import Argument, Option

from dnn._system.arrays import Array, blocks
from dnn._system.files import replacing
from dnn.data.dataset import check_finite
from dnn.data.pictures import ImageInfo
from dnn.data.reading import Reading
from dnn.data.reporting import Reporter
from dnn.data.table import Inputs, take_rows
from dnn.errors import InvalidInput, InvalidSetting
from dnn.matching import Matcher
from dnn.paths import are_pictures, can_read_again, resolve
from dnn.prediction import Extras, Notices
from dnn_client.cli import flags
from dnn_client.cli.groups import AsJson, with_flags
from dnn_client.cli.rows import Kept, csv_text, json_text
from dnn_client.cli.terminal import terminal_of
from dnn_client.client import Client
from dnn_client.plots import check_plot
from dnn_client.plots.reasons import MOST_EXPLAINED, Explained, explained, plot_reasons
from dnn_client.predicting import EXPLAINED_ROWS

ANSWER_VALUES = 2**18
CHARACTERS_PER_VALUE = 30  # JSON repeats every label in every row


@with_flags(reading=flags.file_format, client=flags.connection)
def predict(
    client: Client,
    reading: Reading,
    model: flags.Model,
    inputs: Annotated[
        list[str], Argument(metavar="INPUT", help="Tables (- for stdin), or pictures and folders of them.")
    ],
    output: Annotated[Path | None, Option("--output", "-o", help="Write here, and not to stdout.")] = None,
    keep: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="Copy a column, such as an id. May be repeated.")
    ] = None,
    target: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="A target column to pass over, where names do not tell.")
    ] = None,
    interval: Annotated[
        float | None, Option(metavar="SHARE", help="Add bounds that hold this share of the true values, such as 0.9.")
    ] = None,
    explain: Annotated[bool, Option("--explain", help="Split each answer among the columns.")] = False,
    plot: Annotated[Path | None, Option(metavar="FILE", help="With --explain, draw the first few answers.")] = None,
    save_seen: Annotated[
        Path | None, Option(help="Save what the model saw: to a .png, or for several pictures a folder.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Prints CSV with a `prediction` column: one row for each input row, in order. --json prints a line for each."""
    terminal, notices, has_written = terminal_of(client.reporter), Notices(), False
    extras, drawn = Extras(interval=interval, explain=explain), list[Explained]()
    if plot:
        if not explain:
            raise InvalidSetting("--plot draws the reasons of answers: add --explain")
        check_plot(plot)
    version = client.pin(model, lambda: not has_written and all(map(can_read_again, inputs)), extras)
    kinds = {are_pictures(item) for item in inputs}
    if len(kinds) > 1:
        raise InvalidInput("give either tables or pictures, not both")
    if save_seen and kinds != {True}:
        raise InvalidSetting("--save-seen is for pictures")
    _check_apart(inputs, output)
    sources: list[Any] = [list(map(Path, inputs))] if kinds == {True} else list(inputs)
    on_screen = not output and sys.stdout.isatty()

    def answer() -> None:
        nonlocal has_written
        for rows, kept in _parts(
            sources, Matcher(version.info, reading, target or [], keep or []), keep or [], terminal, explain
        ):
            prediction = version.predict(rows)
            notices.add(prediction.noticed)
            if save_seen and (image := version.info.image) and isinstance(rows, np.ndarray):
                _save_seen(rows.reshape(-1, *image.array_shape), kept["file"], image, save_seen)
            if plot:
                drawn.extend(explained(prediction, rows)[: MOST_EXPLAINED - len(drawn)])
            if on_screen:
                terminal.clear()
            write(json_text(prediction, kept) if as_json else csv_text(prediction, kept, not has_written, on_screen))
            has_written = True

    with _writer(output) as write:
        version.run(answer)
    if plot:
        plot_reasons(drawn, version.info, plot)
    for text in notices.texts():
        terminal.notice(text)


def _parts(
    sources: list[Any], matcher: Matcher, keep: list[str], reporter: Reporter, explain: bool
) -> Iterator[tuple[Inputs, Kept]]:
    """Inputs with their kept cells, so few at a time that even their answers as text take little memory."""
    names: list[str] = []
    for source in sources:
        for sheet in matcher.sheets(resolve(source, reporter), reporter):
            inputs = matcher.inputs(sheet)
            if isinstance(inputs, np.ndarray):
                check_finite(inputs)  # here, where a row's number is still its number in the sheet
            kept: Kept = {"file": sheet.files}
            if not sheet.files:
                names = names or list(map(sheet.find, keep))  # a position means the first file's column
                kept = {name: sheet.columns[sheet.find(name)].texts() for name in names}
            width = matcher.schema.outputs + sum(map(len, matcher.schema.classes)) // CHARACTERS_PER_VALUE
            width = ANSWER_VALUES // EXPLAINED_ROWS if explain else width
            for rows in list(blocks(len(sheet), width, ANSWER_VALUES)) or [slice(0)]:
                yield take_rows(inputs, rows), {name: cells[rows] for name, cells in kept.items()}
        matcher = Matcher(matcher.schema, matcher.reading, matcher.target, names)


def _check_apart(inputs: list[str], output: Path | None) -> None:
    with suppress(OSError):  # an output that is new, or an input that will be reported
        written = output.stat() if output else os.fstat(sys.stdout.fileno())
        read = (os.fstat(sys.stdin.fileno()) if item == "-" else Path(item).stat() for item in inputs)
        if stat.S_ISREG(written.st_mode) and any(os.path.samestat(written, each) for each in read):
            raise InvalidSetting(
                f"{output or 'standard output'} is also an input: write to another file, and copy columns with --keep"
            )


@contextmanager
def _writer(path: Path | None) -> Iterator[Callable[[str], object]]:
    if path is None:
        yield lambda text: print(text, end="", flush=True)
        return
    with replacing(path) as file:
        yield lambda text: file.write(text.encode(errors="backslashreplace"))


def _save_seen(pictures: Array, names: Sequence[str], image: ImageInfo, where: Path) -> None:
    from PIL import Image

    if where.suffix.lower() == ".png":
        if len(names) > 1 or where.resolve() == Path(names[0]).resolve():
            raise InvalidSetting("--save-seen takes a new .png for one picture, and a folder for several")
        paths = [where]
    else:
        where.mkdir(parents=True, exist_ok=True)
        # With its folder's name, because each label's folder may have a 1.png.
        paths = [where / f"{'_'.join(Path(name).parts[-2:]).lstrip('./_')}.seen.png" for name in names]
    for pixels, path in zip(pictures, paths, strict=True):
        with replacing(path) as file:
            Image.fromarray(np.rint(pixels * (255 / image.white)).astype(np.uint8)).save(file, "PNG")
