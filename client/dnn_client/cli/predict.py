import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from typer import Argument, Option

from dnn.errors import InvalidInput, InvalidSetting
from dnn.files import replacing
from dnn.notices import Notices
from dnn_client import examples
from dnn_client.cli import flags
from dnn_client.cli.groups import AsJson, with_flags
from dnn_client.cli.rows import csv_text, json_text
from dnn_client.cli.terminal import terminal_of
from dnn_client.client import Client
from dnn_client.pictures.sources import are_pictures
from dnn_client.reading import Reading
from dnn_client.results import ImageInfo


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
    if output and output.is_file() and any(Path(item).exists() and output.samefile(item) for item in inputs):
        raise InvalidSetting(f"{output} is also an input: write to another file, and copy columns with --keep")
    sources: list[Any] = [list(map(Path, inputs))] if kinds == {True} else list(inputs)
    on_screen, notices, first = not output and sys.stdout.isatty(), Notices(), True
    with _writer(output) as write:
        for source in sources:
            for part, kept in examples.input_parts(info, source, keep or (), reading, terminal, target or ()):
                prediction = client.predict_inputs(info, part)
                notices.add(prediction.notices, prediction.unseen)
                if save_seen and info.image and isinstance(part, np.ndarray):
                    _save_seen(part, kept["file"], info.image, save_seen)
                if on_screen:
                    terminal.clear()
                write(json_text(prediction, kept) if as_json else csv_text(prediction, kept, first, on_screen))
                first = False
    for text in notices.texts():
        terminal.notice(text)


@contextmanager
def _writer(path: Path | None) -> Iterator[Callable[[str], object]]:
    if path is None:
        yield lambda text: print(text, end="", flush=True)
        return
    with replacing(path) as file:
        yield lambda text: file.write(text.encode(errors="backslashreplace"))


def _save_seen(pictures: Any, names: list[str], image: ImageInfo, where: Path) -> None:
    from dnn_client.pictures.preparing import save_seen

    if where.suffix.lower() == ".png":
        if len(names) > 1 or where.resolve() == Path(names[0]).resolve():
            raise InvalidSetting("--save-seen takes a new .png for one picture, and a folder for several")
        save_seen(pictures[0], image, where)
        return
    where.mkdir(parents=True, exist_ok=True)
    for pixels, name in zip(pictures, names, strict=True):
        # With its folder's name, because each label's folder may have a 1.png.
        save_seen(pixels, image, where / f"{'_'.join(Path(name).parts[-2:]).lstrip('./_')}.seen.png")
