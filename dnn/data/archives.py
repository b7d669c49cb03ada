"""A ZIP archive is read as the folder or the file in it. Nothing is unpacked to a disk."""

import io
import weakref
import zipfile
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial
from pathlib import PurePath
from typing import IO, Any

from dnn.data.folders import Listing, is_clutter, is_picture, labelled_pictures, labels_name, parquet_parts, pictures_in
from dnn.data.pictures import Pictures
from dnn.data.reading import Reading
from dnn.data.reporting import Reporter
from dnn.data.streams import ZIP_START, File, decoding
from dnn.errors import InvalidInput, listed, plain

IS_UTF_8 = 0x800  # among an entry's flags


def unzipped(data: Any, reading: Reading, reporter: Reporter, labelled: bool = False) -> Any:
    """Anything else comes back as it is: a workbook, a NumPy archive, a pipe or data in memory."""
    if not (isinstance(data, File) and data.size and (files := _listing(data, reading))):
        return data
    if any(map(is_picture, files)):
        if labelled:
            return labelled_pictures(data.name, _without_wrapper(files), reporter)
        return Pictures(data.name, list(pictures_in(files, reporter).values()))
    if parts := parquet_parts(data.name, files.items()):
        return parts
    first, *others = files = dict(sorted(files.items()))
    if len(others) == 1 and labels_name(first.name) == others[0].name:
        return replace(files[first], labels=files[others[0]] if labelled else None)
    if others:
        raise InvalidInput(f"{data.name} has several files and no pictures ({listed(files, 3)}): give one table")
    return files[first]


def _listing(file: File, reading: Reading) -> Listing:
    with ExitStack() as stack, decoding(file.name, "a workbook, a NumPy archive or a ZIP archive"):
        if (stream := stack.enter_context(file.open())).read(len(ZIP_START)) != ZIP_START:
            return {}
        archive = zipfile.ZipFile(stream)
        entries = {_path_of(entry): entry for entry in archive.infolist() if not entry.is_dir()}
        if any(path.parts[:1] == ("xl",) for path in entries) or all(path.suffix == ".npy" for path in entries):
            return {}
        reading.check_expansion(file.name, file.size, sum(entry.file_size for entry in entries.values()))
        weakref.finalize(archive, stack.pop_all().close)
    own = (path for path in entries if path.parts and not any(map(is_clutter, path.parts)))
    return {path: File(plain(str(path)), partial(_open, archive, entries[path], file.name)) for path in own}


def _path_of(entry: zipfile.ZipInfo) -> PurePath:
    name = entry.filename
    if not entry.flag_bits & IS_UTF_8:  # macOS writes UTF-8 and does not say so
        with suppress(UnicodeError):
            name = name.encode("cp437").decode()
    return PurePath(name.replace("\\", "/").lstrip("/"))


def _open(archive: zipfile.ZipFile, entry: zipfile.ZipInfo, source: str) -> IO[bytes]:
    with decoding(source, "a ZIP archive"):
        return io.BufferedReader(_Checked(archive.open(entry), source))


class _Checked(io.RawIOBase):
    """Damage shows only as an entry is read."""

    def __init__(self, entry: IO[bytes], source: str) -> None:
        self.entry, self.source = entry, source

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        with decoding(self.source, "a ZIP archive"):
            content = self.entry.read(len(buffer))
        buffer[: len(content)] = content
        return len(content)


def _without_wrapper(files: Listing) -> Listing:
    """Zipping a folder puts its own name before every path."""
    pictures = [path.parts for path in files if is_picture(path)]
    if len({parts[0] for parts in pictures}) > 1 or max(map(len, pictures)) <= 2:
        return files
    inside = (path for path in files if path.parts[0] == pictures[0][0] and len(path.parts) > 1)
    return _without_wrapper({PurePath(*path.parts[1:]): files[path] for path in inside})
