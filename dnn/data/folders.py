"""What a folder holds: pictures, or the parts of one table. It may be on a disk, or in a ZIP archive."""

import os
import re
from collections.abc import Iterable, Mapping
from pathlib import PurePath
from urllib.parse import unquote

from dnn.data.pictures import Pictures
from dnn.data.reporting import Reporter
from dnn.data.streams import File, Parts
from dnn.errors import InvalidInput, counted, listed, quoted

SUFFIXES = {".png", ".jpg", ".jpeg", ".jfif", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".avif", ".heic"}
SUFFIXES |= {".pbm", ".pgm", ".ppm"}
CLUTTER = {"thumbs.db", "desktop.ini", "__macosx"}
HIVE_GAP = "__HIVE_DEFAULT_PARTITION__"

Listing = Mapping[PurePath, File]  # by their paths within the folder


def is_picture(path: PurePath) -> bool:
    return path.suffix.lower() in SUFFIXES


def is_clutter(name: str) -> bool:
    return name.startswith(".") or name.lower() in CLUTTER


def labels_name(images: str) -> str | None:
    """For train-images-idx3-ubyte.gz it is train-labels-idx1-ubyte.gz."""
    name, found = re.subn(r"images([-._])idx[2-4]", r"labels\1idx1", images)
    return name if found else None


def parquet_parts(folder: str, files: Iterable[tuple[PurePath, File]]) -> Parts | None:
    """As Spark and Arrow write a table: numbered files, in folders such as year=2024. None for any other folder."""
    found = {}
    for path, file in files:
        if is_picture(path):
            return None
        if path.suffix.lower() in (".parquet", ".pq") and not any(part.startswith("_") for part in path.parts):
            found[path] = file
    parts = []
    for path in sorted(found, key=lambda path: re.sub(r"[0-9]+", lambda number: number[0].zfill(20), str(path))):
        pairs = (unquote(name).partition("=") for name in path.parent.parts if "=" in name)
        parts.append((found[path], {key: value.replace(HIVE_GAP, "") for key, _, value in pairs}))
    return Parts(folder, parts) if parts else None


def pictures_in(files: Listing, reporter: Reporter) -> Listing:
    paths = sorted(files)
    if others := [path for path in paths if not is_picture(path)]:
        reporter.report(f"passed over {counted(len(others), 'file')} with no picture's ending: {listed(others, 3)}")
    return {path: files[path] for path in paths if is_picture(path)}


def labelled_pictures(folder: str, files: Listing, reporter: Reporter) -> Pictures:
    found = pictures_in(files, reporter)
    pictures = [path for path in found if len(path.parts) > 1]
    if not pictures:
        raise InvalidInput(f"{folder} needs a subfolder of pictures for each label, such as cat/1.png")
    if loose := [path for path in found if len(path.parts) == 1]:
        reporter.report(f"passed over {counted(len(loose), 'picture')} in no label's subfolder: {listed(loose, 3)}")
    if deep := [path for path in pictures if len(path.parts) > 2]:
        reporter.report(
            f"{quoted(deep[0])} has the label {quoted(deep[0].parts[0])}: if that is wrong, name a folder further down"
        )
    labels = [os.fsencode(path.parts[0]).decode(errors="replace") for path in pictures]
    return Pictures(folder, [found[path] for path in pictures], labels)
