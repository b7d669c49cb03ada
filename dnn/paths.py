"""What a Python caller gives, as a source for `dnn.data`. Only here is a string a path or a URL."""

import os
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path, PurePath
from typing import IO, Any

from dnn.data.folders import (
    Listing,
    is_clutter,
    is_picture,
    labelled_pictures,
    labels_name,
    parquet_parts,
    pictures_in,
    report_hidden,
)
from dnn.data.images import Picture, Pictures
from dnn.data.reporting import Reporter
from dnn.data.sources import Database
from dnn.data.streams import File, PartitionedTable
from dnn.errors import InvalidInput, listed
from dnn.remote.urls import BUCKET_SCHEMES, Url, is_url, shown_path


def resolve(x: Any, reporter: Reporter, labelled: bool = False) -> Any:
    """Files and pictures for what names or holds them, and anything else as it is.

    If `labelled`, a folder has a subfolder of pictures for each label.
    """
    if is_url(x):
        return _at_url(Url.of(x), reporter, labelled)
    if _is_path(x) and (parts := _parquet_parts(x)):
        return parts
    if labelled and _is_path(x) and Path(x).is_dir():
        return labelled_pictures(str(Path(x)), _files(Path(x), reporter), reporter)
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
    if is_url(first):
        return is_picture(PurePath(first.partition("?")[0]))
    if _is_path(first):
        may_be_folder = first is x or isinstance(first, Path)  # a list of strings may be a row of cells
        return is_picture(Path(first)) or (may_be_folder and Path(first).is_dir() and not _parquet_parts(first))
    return hasattr(type(first), "getexif") or (first is not x and _is_content(first))


def can_read_again(x: Any) -> bool:
    """False for what reading uses up: a pipe, an open file or an iterator."""
    if _is_path(x):
        return x != "-" and (is_url(x) or Path(x).is_file() or Path(x).is_dir())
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


def file_name(x: Any) -> str:
    """Without its folders, or a URL's secrets. Empty for data in memory."""
    path = Url.of(x).path if is_url(x) else x
    return os.fsencode(Path(path).name).decode(errors="replace") if _is_path(path) else ""


def is_database(x: Any) -> bool:
    return is_url(x) and Url.of(x).is_database


def _at_url(url: Url, reporter: Reporter, labelled: bool) -> File | PartitionedTable | Pictures | Database:
    from dnn.remote import buckets, databases, web

    if url.is_database:
        return databases.database_at(url, reporter)
    found = buckets.in_bucket(url) if url.scheme in BUCKET_SCHEMES else web.download(url, reporter)
    if isinstance(found, File):
        return replace(found, labels=_labels_at(url, reporter) if labelled else None)
    if parts := parquet_parts(url.name, found.items()):
        return parts
    if not any(map(is_picture, found)):
        raise InvalidInput(f"{url.name} holds neither Parquet nor pictures: name one file, such as {listed(found, 1)}")
    if labelled:
        return labelled_pictures(url.name, found, reporter)
    return Pictures(url.name, list(pictures_in(found, reporter).values()))


def _labels_at(url: Url, reporter: Reporter) -> File | None:
    """Of IDX images. It is opened only for IDX."""
    images = PurePath(url.path).name
    if not (name := labels_name(images)):
        return None
    return File(name, lambda: one_file(url.text.replace(f"/{images}", f"/{name}"), reporter).open())


def one_file(path: str | os.PathLike[str], reporter: Reporter) -> File:
    """At a path or a URL."""
    if not is_url(path):
        return file_at(path)
    if not isinstance(found := _at_url(Url.of(str(path)), reporter, labelled=False), File):
        raise InvalidInput(f"{found.name} is not one file")
    return found


def file_at(path: str | os.PathLike[str]) -> File:
    def open_it() -> IO[bytes]:
        try:
            return Path(path).open("rb")
        except OSError as error:
            raise InvalidInput(f"cannot read {name}: {str(error.strerror).lower()}") from None

    name = shown_path(os.fspath(path))
    return File(name, open_it, Path(path).stat().st_size if os.path.isfile(path) else 0)  # noqa: PTH113


def _labels_beside(path: Path) -> File | None:
    """Of IDX images, packed or not. It is opened only for IDX."""
    if not (name := labels_name(path.name)) or not path.is_file():
        return None
    named = path.with_name(name)
    other = named.with_suffix("") if named.suffix == ".gz" else named.with_name(f"{name}.gz")

    def refuse() -> IO[bytes]:
        raise InvalidInput(f"{path} holds images, and their labels are missing: put {name} beside it")

    return next((file_at(each) for each in (named, other) if each.is_file()), File(name, refuse))


def _parquet_parts(folder: str | os.PathLike[str]) -> PartitionedTable | None:
    return parquet_parts(os.fspath(folder), _listing(Path(folder))) if Path(folder).is_dir() else None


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
    if not Path(item).is_dir():
        return [one_file(item if is_url(item) else Path(item), reporter)]
    if not (found := pictures_in(_files(Path(item), reporter), reporter)):
        raise InvalidInput(f"there are no pictures in {item}")
    return list(found.values())


def _files(folder: Path, reporter: Reporter) -> Listing:
    hidden = (path for each in folder.glob(".*/") if is_clutter(each.name) for path in each.glob("*"))
    report_hidden((path.relative_to(folder) for path in hidden), reporter)
    return dict(_listing(folder))


def _listing(folder: Path) -> Iterator[tuple[PurePath, File]]:
    return ((path.relative_to(folder), file_at(path)) for path in _files_in(folder, set()))


def _files_in(folder: Path, above: set[Path]) -> Iterator[Path]:
    """Follows links, but not in circles."""
    for path in folder.iterdir():
        if is_clutter(path.name):
            continue
        if not path.is_dir():
            yield path
        elif path.resolve() not in above:
            yield from _files_in(path, above | {folder.resolve()})
