import os
import stat
import sys
from collections.abc import Sequence
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from typer import Argument, Option

from dnn._system.arrays import Array
from dnn._system.files import replacing, write_atomically
from dnn._system.parallel import ordered_map
from dnn.answers.kept import Kept, parts_to_answer
from dnn.answers.objects import json_rows
from dnn.answers.writer import BINARY_FORMATS, AnswerFormat, AnswerWriter, format_for
from dnn.data.images import ImageInfo
from dnn.data.reading import Reading
from dnn.data.table import Inputs
from dnn.errors import InvalidInput, InvalidSetting
from dnn.matching import Matcher
from dnn.paths import are_pictures, can_read_again, resolve
from dnn.prediction import Extras, Notices, Prediction
from dnn.remote.urls import is_url
from dnn_api.names import PROD
from dnn_client.cli import flags
from dnn_client.cli.groups import AsJson, with_flags
from dnn_client.cli.output import printable, to_json
from dnn_client.cli.terminal import terminal_of
from dnn_client.client import Client
from dnn_client.plots import check_plot
from dnn_client.plots.explanations import MOST_EXPLAINED, Explained, explained, plot_explanations
from dnn_client.predicting import IN_FLIGHT


@with_flags(reading=flags.file_format, client=flags.connection)
def predict(
    client: Client,
    reading: Reading,
    model: flags.Model,
    inputs: Annotated[
        list[str], Argument(metavar="INPUT", help="Tables (- for stdin), pictures, or folders: paths or URLs.")
    ],
    output: Annotated[Path | None, Option("--output", "-o", help="Write here: CSV, .parquet or .xlsx.")] = None,
    keep: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="Copy a column, such as an id, or * for all. May be repeated.")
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
    like_input: Annotated[
        bool, Option("--like-input", help="Write the input's own format, separator and decimal mark.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Prints CSV with a `prediction` column: one row for each input row, in order. --json prints a line for each."""
    terminal, notices, has_written = terminal_of(client.reporter), Notices(), False
    extras, drawn = Extras(interval=interval, explain=explain), list[Explained]()
    form = _format(output, like_input, as_json)
    if plot:
        if not explain:
            raise InvalidSetting("--plot draws explanations: add --explain")
        check_plot(plot)
    version = client.pin(model, lambda: not has_written and all(map(can_read_again, inputs)), extras)
    are_images = {are_pictures(item) for item in inputs}
    if len(are_images) > 1:
        raise InvalidInput("give either tables or pictures, not both")
    if save_seen and are_images != {True}:
        raise InvalidSetting("--save-seen is for pictures")
    _check_apart(inputs, output)
    sources: list[Any] = (
        [[each if is_url(each) else Path(each) for each in inputs]] if are_images == {True} else list(inputs)
    )
    on_screen = not output and sys.stdout.isatty()

    def ask(part: tuple[Inputs, Kept]) -> tuple[Inputs, Kept, Prediction]:
        return *part, version.predict(part[0])

    def answer() -> None:
        nonlocal has_written
        matcher = Matcher(version.info, reading, target or [], keep or [])
        resolved = (resolve(source, terminal) for source in sources)
        parts = parts_to_answer(resolved, matcher, terminal, explain)
        for rows, kept, prediction in ordered_map(ask, parts, IN_FLIGHT):
            notices.add(prediction.noticed)
            if save_seen and (image := version.info.image) and isinstance(rows, np.ndarray):
                _save_seen(rows.reshape(-1, *image.array_shape), kept.columns["file"].texts(), image, save_seen)
            if plot:
                drawn.extend(explained(prediction, rows)[: MOST_EXPLAINED - len(drawn)])
            if on_screen:
                terminal.clear()
                if format_for(form, kept) in BINARY_FORMATS:
                    raise InvalidSetting(f"a terminal cannot show {kept.file_format}: give -o FILE")
            if as_json:
                file.write("".join(f"{to_json(row)}\n" for row in json_rows(prediction, kept)).encode())
            else:
                writer.write(prediction, kept)
            file.flush()
            has_written = True

    with (
        replacing(output) if output else nullcontext(sys.stdout.buffer) as file,
        AnswerWriter(file, form, printable if on_screen else str) as writer,
    ):
        version.run(answer)
    if plot:
        plot_explanations(drawn, version.info, plot)
    if version.newer_version:
        name, answered = version.info.name, version.info.reference
        terminal.notice(f"{answered} answered, as {name}@{PROD}; the newest version is {name}:{version.newer_version}")
    for text in notices.texts():
        terminal.notice(text)


def _check_apart(inputs: list[str], output: Path | None) -> None:
    for item in inputs:
        with suppress(OSError):  # an output that is new, a URL, or an input that will be reported
            written = output.stat() if output else os.fstat(sys.stdout.fileno())
            read = os.fstat(sys.stdin.fileno()) if item == "-" else Path(item).stat()
            if stat.S_ISREG(written.st_mode) and os.path.samestat(written, read):
                name = output or "standard output"
                raise InvalidSetting(f"{name} is also an input: write to another file, and copy columns with --keep")


def _format(output: Path | None, like_input: bool, as_json: bool) -> AnswerFormat:
    """An output's ending comes before the input's own format."""
    named = next((each for each in BINARY_FORMATS if output and output.suffix.lower() == f".{each}"), None)
    if as_json and (like_input or named):
        raise InvalidSetting(f"give --json or {f'an output in {named}' if named else '--like-input'}, not both")
    return named or ("input" if like_input else "csv")


def _save_seen(pictures: Array, names: Sequence[str], image: ImageInfo, where: Path) -> None:
    from dnn.data.images.preparing import as_png

    if where.suffix.lower() == ".png":
        if len(names) > 1 or where.resolve() == Path(names[0]).resolve():
            raise InvalidSetting("--save-seen takes a new .png for one picture, and a folder for several")
        paths = [where]
    else:
        where.mkdir(parents=True, exist_ok=True)
        # With its folder's name, because each label's folder may have a 1.png.
        paths = [where / f"{'_'.join(Path(name).parts[-2:]).lstrip('./_')}.seen.png" for name in names]
    for pixels, path in zip(pictures, paths, strict=True):
        write_atomically(path, as_png(pixels, image.white))
