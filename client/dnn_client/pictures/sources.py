"""Finding pictures among a user's arguments and folders. Pillow is loaded only once there are some."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from dnn.arrays import Array
from dnn.errors import InvalidInput, counted, listed, quoted
from dnn.schema.ink import MNIST_BOX
from dnn.table import Column
from dnn_client.reading import Reading
from dnn_client.reporting import Reporter
from dnn_client.results import ImageInfo, ModelInfo
from dnn_client.tables.sheet import Sheet

SUFFIXES = {".png", ".jpg", ".jpeg", ".jfif", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".avif", ".heic"}
SUFFIXES |= {".pbm", ".pgm", ".ppm"}
CLUTTER = {"thumbs.db", "desktop.ini", "__macosx"}
DEFAULT_SHAPE = (28, 28)
PICTURES_PER_PART = 256
PICTURES_TO_JUDGE = 60


def are_pictures(x: Any) -> bool:
    """A path of a picture or a folder, a Pillow image, or a list of those."""
    first = x[0] if isinstance(x, list | tuple) and x else x
    if isinstance(first, str | os.PathLike):
        may_be_folder = first is x or isinstance(first, Path)  # a list of strings may be a row of cells
        return Path(first).suffix.lower() in SUFFIXES or (may_be_folder and Path(first).is_dir())
    return hasattr(first, "getexif")


def for_model(x: Any, model: ModelInfo, reading: Reading, reporter: Reporter) -> Iterator[tuple[Array, list[str]]]:
    """(pictures, height, width) a part at a time, with the files' names."""
    image, pictures = _image_of(model), []
    for item in x if isinstance(x, list | tuple) else [x]:
        if not isinstance(item, str | os.PathLike):
            pictures.append(item)
        elif not Path(item).is_dir():
            pictures.append(Path(item))
        elif not (found := _pictures_in(Path(item), reporter)):
            raise InvalidInput(f"there are no pictures in {item}")
        else:
            pictures += found
    for start in range(0, len(pictures), PICTURES_PER_PART):
        part = pictures[start : start + PICTURES_PER_PART]
        yield (
            _prepare_all(part, image, reading, Reporter()),
            [str(item) if isinstance(item, Path) else "" for item in part],
        )


def training_folder(
    folder: Path, settings: Mapping[str, Any], reading: Reading, reporter: Reporter
) -> tuple[Sheet, ImageInfo]:
    from dnn_client.pictures.preparing import are_writing

    pictures, labels = _labelled(folder, reporter)
    prepare = settings.get("prepare", "auto")
    if prepare == "auto":
        some = pictures[:: -(-len(pictures) // PICTURES_TO_JUDGE)]
        prepare = "ink" if settings.get("preset") == "digits" or are_writing(some, reading) else "plain"
        if prepare == "ink" and "preset" not in settings:
            reporter.notice(
                "the pictures look like writing, so their ink is cropped and centred; --prepare plain only resizes"
            )
    image = ImageInfo(settings.get("image") or DEFAULT_SHAPE, ink_box=MNIST_BOX if prepare == "ink" else 0)
    return _sheet(folder, _prepare_all(pictures, image, reading, reporter), labels, "label"), image


def labelled_folder(folder: Path, model: ModelInfo, reading: Reading, reporter: Reporter) -> Sheet:
    pictures, labels = _labelled(folder, reporter)
    return _sheet(folder, _prepare_all(pictures, _image_of(model), reading, reporter), labels, model.targets[0])


def _sheet(folder: Path, pixels: Array, labels: list[str], target: str) -> Sheet:
    return replace(Sheet.of(str(folder), {target: Column.of_texts(labels)}, pixels), declared=[target])


def _image_of(model: ModelInfo) -> ImageInfo:
    if model.image is None:
        raise InvalidInput(f"{model.title} does not take pictures: it was trained without --image")
    return model.image


def _prepare_all(pictures: Sequence[Any], image: ImageInfo, reading: Reading, reporter: Reporter) -> Array:
    from dnn_client.pictures.preparing import prepare

    prepared = []
    for number, picture in enumerate(pictures, 1):
        prepared.append(prepare(picture, image, reading))
        reporter.progress("reading", number, len(pictures))
    return np.array(prepared)


def _labelled(folder: Path, reporter: Reporter) -> tuple[list[Path], list[str]]:
    found = _pictures_in(folder, reporter)
    pictures = [path for path in found if path.parent != folder]
    if not pictures:
        raise InvalidInput(f"{folder} needs a subfolder of pictures for each label, such as {folder / 'cat' / '1.png'}")
    if loose := [path.name for path in found if path.parent == folder]:
        reporter.notice(f"passed over {counted(len(loose), 'picture')} in no label's subfolder: {listed(loose, 3)}")
    if deep := [path.relative_to(folder) for path in pictures if path.parent.parent != folder]:
        reporter.notice(
            f"{quoted(deep[0])} has the label {quoted(deep[0].parts[0])}: if that is wrong, name a folder further down"
        )
    return pictures, [os.fsencode(path.relative_to(folder).parts[0]).decode(errors="replace") for path in pictures]


def _pictures_in(folder: Path, reporter: Reporter) -> list[Path]:
    files = sorted(_files_in(folder, set()))
    if others := [path.relative_to(folder) for path in files if path.suffix.lower() not in SUFFIXES]:
        reporter.notice(f"passed over {counted(len(others), 'file')} with no picture's ending: {listed(others, 3)}")
    return [path for path in files if path.suffix.lower() in SUFFIXES]


def _files_in(folder: Path, above: set[Path]) -> Iterator[Path]:
    """Follows links, but not in circles."""
    for path in folder.iterdir():
        if path.name.startswith(".") or path.name.lower() in CLUTTER:
            continue
        if not path.is_dir():
            yield path
        elif path.resolve() not in above:
            yield from _files_in(path, above | {folder.resolve()})
