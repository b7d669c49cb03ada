"""What a Python caller gives, as a source for `dnn.data`. Only here is a string a path, so a server stays away."""

import os
import re
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import IO, Any
from urllib.parse import unquote

from dnn.data.pictures import Picture, Pictures
from dnn.data.reporting import Reporter
from dnn.data.streams import File, Parts
from dnn.errors import InvalidInput, counted, listed, quoted

SUFFIXES = {".png", ".jpg", ".jpeg", ".jfif", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".avif", ".heic"}
SUFFIXES |= {".pbm", ".pgm", ".ppm"}
CLUTTER = {"thumbs.db", "desktop.ini", "__macosx"}
HIVE_GAP = "__HIVE_DEFAULT_PARTITION__"


def resolve(x: Any, reporter: Reporter, labelled: bool = False) -> Any:
    """Files and pictures for what names or holds them, and anything else as it is.

    If `labelled`, a folder has a subfolder of pictures for each label.
    """
    if _is_path(x) and (parts := _parquet_parts(Path(x))):
        return Parts(os.fspath(x), parts)
    if labelled and _is_path(x) and Path(x).is_dir():
        return _labelled_folder(Path(x), reporter)
    if are_pictures(x):
        items = x if isinstance(x, list | tuple) else [x]
        pictures = [picture for number, item in enumerate(items, 1) for picture in _pictures(item, number, reporter)]
        return Pictures("the pictures", pictures)
    if _is_path(x):
        if x == "-":
            return File.of(sys.stdin.buffer, "standard input")
        return replace(file_at(x), labels=_labels_beside(Path(x)) if labelled else None)
    return File.of(x, "the file") if _is_content(x) else x


def are_pictures(x: Any) -> bool:
    """A path of a picture or a folder, or a Pillow image; or a list of those, or of files' contents."""
    first = x[0] if isinstance(x, list | tuple) and x else x
    if _is_path(first):
        may_be_folder = first is x or isinstance(first, Path)  # a list of strings may be a row of cells
        return Path(first).suffix.lower() in SUFFIXES or (
            may_be_folder and Path(first).is_dir() and not _parquet_parts(Path(first))
        )
    return hasattr(type(first), "getexif") or (first is not x and _is_content(first))


def can_read_again(x: Any) -> bool:
    """False for what reading uses up: a pipe, an open file or an iterator."""
    if _is_path(x):
        return x != "-" and (Path(x).is_file() or Path(x).is_dir())
    if are_pictures(x) and isinstance(x, list | tuple):
        return all(map(can_read_again, x))
    return not (isinstance(x, Iterator) or hasattr(type(x), "read"))


def rereadable(x: Any, reporter: Reporter) -> Any:
    """What reading would use up, in memory."""
    if can_read_again(x):
        return x
    if isinstance(source := resolve(x, reporter), File):
        with source.open() as stream:
            return stream.read()
    return list(source) if isinstance(source, Iterator) else source


def file_at(path: str | os.PathLike[str]) -> File:
    def open_it() -> IO[bytes]:
        try:
            return Path(path).open("rb")
        except OSError as error:
            raise InvalidInput(f"cannot read {os.fspath(path)}: {str(error.strerror).lower()}") from None

    return File(os.fspath(path), open_it, Path(path).stat().st_size if os.path.isfile(path) else 0)  # noqa: PTH113


def _labels_beside(path: Path) -> File | None:
    """For train-images-idx3-ubyte.gz it is train-labels-idx1-ubyte, packed or not. It is opened only for IDX."""
    name, found = re.subn(r"images([-._])idx[2-4]", r"labels\1idx1", path.name)
    if not found or not path.is_file():
        return None
    named = path.with_name(name)
    other = named.with_suffix("") if named.suffix == ".gz" else named.with_name(f"{name}.gz")

    def refuse() -> IO[bytes]:
        raise InvalidInput(f"{path} holds images, and their labels are missing: put {name} beside it")

    return next((file_at(each) for each in (named, other) if each.is_file()), File(name, refuse))


def _parquet_parts(folder: Path) -> list[tuple[File, dict[str, str]]]:
    """As Spark and Arrow write a table: numbered files, in folders such as year=2024. Empty for any other folder."""
    if not folder.is_dir():
        return []
    paths = []
    for path in _files_in(folder, set()):
        if path.suffix.lower() in SUFFIXES:
            return []
        is_own = not any(part.startswith("_") for part in path.relative_to(folder).parts)
        paths += [path] * (is_own and path.suffix.lower() in (".parquet", ".pq"))
    parts = []
    for path in sorted(paths, key=lambda path: re.sub(r"[0-9]+", lambda number: number[0].zfill(20), str(path))):
        pairs = (unquote(name).partition("=") for name in path.relative_to(folder).parent.parts if "=" in name)
        parts.append((file_at(path), {key: value.replace(HIVE_GAP, "") for key, _, value in pairs}))
    return parts


def _is_path(x: Any) -> bool:
    return isinstance(x, str | os.PathLike)


def _is_content(x: Any) -> bool:
    return isinstance(x, bytes) or hasattr(type(x), "read")


def _pictures(item: Any, number: int, reporter: Reporter) -> list[Picture]:
    if not _is_path(item):
        return [
            File.of(item if isinstance(item, bytes) else item.read(), f"picture {number}")
            if _is_content(item)
            else item
        ]
    found = _pictures_in(Path(item), reporter) if Path(item).is_dir() else [Path(item)]
    if not found:
        raise InvalidInput(f"there are no pictures in {item}")
    return list(map(file_at, found))


def _labelled_folder(folder: Path, reporter: Reporter) -> Pictures:
    found = _pictures_in(folder, reporter)
    pictures = [path for path in found if path.parent != folder]
    if not pictures:
        raise InvalidInput(f"{folder} needs a subfolder of pictures for each label, such as {folder / 'cat' / '1.png'}")
    if loose := [path.name for path in found if path.parent == folder]:
        reporter.report(f"passed over {counted(len(loose), 'picture')} in no label's subfolder: {listed(loose, 3)}")
    if deep := [path.relative_to(folder) for path in pictures if path.parent.parent != folder]:
        reporter.report(
            f"{quoted(deep[0])} has the label {quoted(deep[0].parts[0])}: if that is wrong, name a folder further down"
        )
    labels = [os.fsencode(path.relative_to(folder).parts[0]).decode(errors="replace") for path in pictures]
    return Pictures(str(folder), list(map(file_at, pictures)), labels)


def _pictures_in(folder: Path, reporter: Reporter) -> list[Path]:
    files = sorted(_files_in(folder, set()))
    if others := [path.relative_to(folder) for path in files if path.suffix.lower() not in SUFFIXES]:
        reporter.report(f"passed over {counted(len(others), 'file')} with no picture's ending: {listed(others, 3)}")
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
