import os
import stat
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from typer import Argument, Option

from dnn._system.arrays import Array
from dnn._system.files import replacing
from dnn.data.pictures import ImageInfo
from dnn.data.reading import Reading
from dnn.errors import InvalidInput, InvalidSetting
from dnn.matching import Matcher
from dnn.paths import are_pictures, resolve
from dnn.prediction import Notices
from dnn_client.cli import flags
from dnn_client.cli.groups import AsJson, with_flags
from dnn_client.cli.rows import csv_text, json_text
from dnn_client.cli.terminal import terminal_of
from dnn_client.client import Client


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
    save_seen: Annotated[
        Path | None, Option(help="Save what the model saw: to a .png, or for several pictures a folder.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Prints CSV with a `prediction` column: one row for each input row, in order. --json prints a line for each."""
    info, terminal = client.get_model(model), terminal_of(client.reporter)
    kinds = {are_pictures(item) for item in inputs}
    if len(kinds) > 1:
        raise InvalidInput("give either tables or pictures, not both")
    if save_seen and kinds != {True}:
        raise InvalidSetting("--save-seen is for pictures")
    _check_apart(inputs, output)
    sources: list[Any] = [list(map(Path, inputs))] if kinds == {True} else list(inputs)
    on_screen, notices, first = not output and sys.stdout.isatty(), Notices(), True
    target, keep = target or [], keep or []
    with _writer(output) as write:
        for source in sources:
            matcher = Matcher(info, reading, target, keep)
            for sheet in matcher.sheets(resolve(source, terminal), terminal):
                prediction = client.predict_inputs(info, matcher.inputs(sheet))
                notices.add(prediction.noticed)
                if (
                    first and not sheet.files
                ):  # a position means the first file's column, which others may hold elsewhere
                    keep = list(map(sheet.find, keep))
                if sheet.files:
                    kept = {"file": sheet.files}
                else:
                    kept = {name: sheet.columns[sheet.find(name)].texts() for name in keep}
                if save_seen and info.image and sheet.tensor is not None:
                    _save_seen(sheet.tensor, sheet.files, info.image, save_seen)
                if on_screen:
                    terminal.clear()
                write(json_text(prediction, kept) if as_json else csv_text(prediction, kept, first, on_screen))
                first = False
    for text in notices.texts():
        terminal.notice(text)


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
