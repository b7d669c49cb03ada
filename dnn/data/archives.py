"""A ZIP archive is read as the folder or the file in it. Nothing is unpacked to a disk."""

import io
import weakref
import zipfile
from collections import Counter
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import PurePath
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
    without_wrapper,
)
from dnn.data.images import Pictures
from dnn.data.reading import Reading
from dnn.data.reporting import Collector, Reporter
from dnn.data.streams import GZIP_START, SAMPLE_BYTES, ZIP_START, File, decoding, open_stream
from dnn.errors import InvalidInput, listed, plain, quoted
from dnn.options import option

OF_DOCUMENTS = {PurePath("[Content_Types].xml"), PurePath("mimetype")}  # in Office's formats, and in OpenDocument
IS_UTF_8 = 0x800  # among an entry's flags


def unzipped(data: Any, reading: Reading, reporter: Reporter, labelled: bool = False) -> Any:
    """Anything else comes back as it is: a workbook, a NumPy archive, a pipe or data in memory."""
    if not (isinstance(data, File) and data.size and (files := _listing(data, reading, reporter, labelled))):
        return data
    pictures = [path for path in files if is_picture(path)]
    if len(pictures) > min(1, len(files) - len(pictures)):  # a table may come with a figure
        if labelled:
            return labelled_pictures(data.name, without_wrapper(files), reporter)
        return Pictures(data.name, list(pictures_in(files, reporter).values()))
    if pictures:
        reporter.report(f"passed over {listed(pictures, 3)} in {data.name}, which is read as a table")
        files = {path: file for path, file in files.items() if not is_picture(path)}
    if parts := parquet_parts(data.name, files.items()):
        return parts
    first, *others = files = dict(sorted(files.items()))
    if len(others) == 1 and labels_name(first.name) == others[0].name:
        return replace(files[first], labels=files[others[0]] if labelled else None)
    if others:
        raise InvalidInput(f"{data.name} has several files ({listed(files, 3)}): give one table, or pictures")
    return files[first]


def check_packing(file: File, reading: Reading) -> None:
    """Finds a gzip bomb in a moment. Reading would first spend seconds on its start."""
    if not isinstance(inner := unzipped(file, reading, Collector()), File):
        return
    with inner.open() as opened:
        if opened.read(len(GZIP_START)) != GZIP_START:
            return
    with open_stream(inner, reading, Reporter()) as stream:
        while stream.content.read(SAMPLE_BYTES):
            pass


def _listing(file: File, reading: Reading, reporter: Reporter, labelled: bool) -> Listing:
    with ExitStack() as stack, decoding(file.name, "a workbook, a NumPy archive or a ZIP archive"):
        if (stream := stack.enter_context(file.open())).read(len(ZIP_START)) != ZIP_START:
            return {}
        archive = zipfile.ZipFile(stream)
        files = [entry for entry in archive.infolist() if not entry.filename.endswith(("/", "\\"))]
        entries = _by_path(files, file.name, reading, labelled)
        if entries.keys() & OF_DOCUMENTS or all(path.suffix == ".npy" for path in entries):
            return {}
        reading.check_expansion(
            file.name, file.size / file.expansion, sum(entry.file_size for entry in entries.values())
        )
        weakref.finalize(archive, stack.pop_all().close)
    own = [path for path in entries if path.parts and not any(map(is_clutter, path.parts))]
    report_hidden(entries.keys() - set(own), reporter)
    return {path: _entry(archive, entries[path], plain(str(path)), file) for path in own}


def _entry(archive: zipfile.ZipFile, entry: zipfile.ZipInfo, name: str, outer: File) -> File:
    expansion = outer.expansion * max(1, entry.file_size / max(1, entry.compress_size))
    return File(name, partial(_open, archive, entry, outer.name), expansion=expansion)


def _by_path(
    entries: list[zipfile.ZipInfo], source: str, reading: Reading, labelled: bool
) -> dict[PurePath, zipfile.ZipInfo]:
    """An archive may hold one name several times: 4.png is then followed by 4 (2).png."""
    found, copies = {}, Counter[PurePath]()
    for entry in entries:
        path = first = _path_of(entry, source, reading, labelled)
        while path in found and first.name:
            copies[first] += 1
            path = first.with_stem(f"{first.stem} ({copies[first] + 1})")
        found[path] = entry
    return found


def _path_of(entry: zipfile.ZipInfo, source: str, reading: Reading, labelled: bool) -> PurePath:
    """Without the flag for UTF-8, macOS writes that all the same, and Windows a code page that it does not name."""
    name = entry.orig_filename
    if entry.flag_bits & IS_UTF_8 or name.isascii():
        name = entry.filename
    else:
        name = name.encode("cp437").decode(reading.encoding or "utf-8", "replace")
    path = PurePath(name.replace("\\", "/").lstrip("/"))
    if labelled and is_picture(path) and "\N{REPLACEMENT CHARACTER}" in path.parent.name:
        encoding = (reading.encoding or "utf-8").removesuffix("-sig")
        raise InvalidInput(
            f"{source}: the label of {quoted(entry.filename)} is not {encoding} text. Name the code page of the "
            f"computer that zipped it, such as {option('reading.encoding', 'gbk')}, cp932, cp866 or cp850"
        )
    return path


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
