"""What a folder holds: pictures, or the parts of one table. It may be on a disk, or in a ZIP archive."""

import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import chain
from pathlib import PurePath
from urllib.parse import unquote

from dnn.data.images import Pictures
from dnn.data.reporting import Reporter
from dnn.data.streams import File, PartitionedTable
from dnn.errors import InvalidInput, counted, listed, plain, quoted

SUFFIXES = {".png", ".jpg", ".jpeg", ".jfif", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".avif", ".heic"}
SUFFIXES |= {".pbm", ".pgm", ".ppm"}
CLUTTER = re.compile(r"thumbs\.db|desktop\.ini|__macosx|\.(?![0-9]).*", re.IGNORECASE | re.DOTALL)  # .22 is a label
TOOL_FOLDER = re.compile(r"__macosx|\.(git|ipynb_checkpoints|thumbnails|trash.*|venv|appledouble)", re.IGNORECASE)
# The folders of a data set that comes divided, as "train" or "seg_test". Scoring takes the first of the others.
SPLITS = {
    split: re.compile(rf"(.*[ _-])?({words})([ _-]?(set|data|images|[0-9]))?", re.IGNORECASE)
    for split, words in {
        "train": "train|training",
        "test": "test|testing|holdout",
        "validation": "val|valid|validation|dev|eval|evaluation",
    }.items()
}
HIVE_MISSING = "__HIVE_DEFAULT_PARTITION__"

Listing = Mapping[PurePath, File]  # by their paths within the folder


def is_picture(path: PurePath) -> bool:
    return path.suffix.lower() in SUFFIXES


def is_clutter(name: str) -> bool:
    return bool(CLUTTER.fullmatch(name))


def report_hidden(paths: Iterable[PurePath], reporter: Reporter) -> None:
    """Of paths that are passed over as clutter. A label such as .NET looks like a hidden folder."""
    pictures = (path for path in paths if is_picture(path) and not is_clutter(path.name))
    if lost := [path for path in pictures if not any(map(TOOL_FOLDER.fullmatch, path.parts))]:
        reporter.report(
            f"passed over {counted(len(lost), 'picture')} in the hidden folder "
            f"{listed(sorted({path.parent for path in lost}), 3)}: if that is a label, remove the dot from its name"
        )


def labels_name(images: str) -> str | None:
    """For train-images-idx3-ubyte.gz it is train-labels-idx1-ubyte.gz."""
    name, found = re.subn(r"images([-._])idx[2-4]", r"labels\1idx1", images)
    return name if found else None


def parquet_parts(folder: str, files: Iterable[tuple[PurePath, File]]) -> PartitionedTable | None:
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
        parts.append((found[path], {key: value.replace(HIVE_MISSING, "") for key, _, value in pairs}))
    return PartitionedTable(folder, parts) if parts else None


def pictures_in(files: Listing, reporter: Reporter) -> Listing:
    paths = sorted(files)
    if others := [path for path in paths if not is_picture(path)]:
        reporter.report(f"passed over {counted(len(others), 'file')} with no picture's ending: {listed(others, 3)}")
    return {path: files[path] for path in paths if is_picture(path)}


def without_wrapper(files: Listing) -> Listing:
    """Zipping a folder puts its own name before every path."""
    pictures = [path.parts for path in files if is_picture(path)]
    if len({parts[0] for parts in pictures}) != 1 or max(map(len, pictures)) <= 2:
        return files
    return without_wrapper(_within(files, pictures[0][0]))


def labelled_pictures(folder: str, files: Listing, reporter: Reporter) -> Pictures:
    """Each subfolder is a label, unless the subfolders are a training set and a test set."""
    found = pictures_in(files, reporter)
    if not (splits := _splits(inner := without_wrapper(found))):
        return _by_label(folder, found, reporter)
    training, *others = (
        _by_label(f"{folder}/{plain(name)}", without_wrapper(_within(inner, name)), reporter) for name in splits
    )
    return replace(training, test_set=others[0] if others else None, is_split=True)


def _splits(pictures: Listing) -> list[str]:
    """The names of the labelled folders of a divided data set, in the order of SPLITS. Empty for any other."""
    paths = [path for path in pictures if len(path.parts) > 1]
    names = sorted({path.parts[0] for path in paths})
    labelled = {path.parts[0] for path in paths if len(path.parts) > 2}
    train, *others = (
        [name for name in names if name in labelled and split.fullmatch(name)] for split in SPLITS.values()
    )
    # With no labelled test set, "train" may be a label beside "car". Only unlabelled test pictures then show a split.
    has_tests_alone = labelled == {*train} and all(SPLITS["test"].fullmatch(name) for name in set(names) - labelled)
    return [*train, *chain(*others)] if len(train) == 1 and (any(others) or has_tests_alone) else []


def _within(files: Listing, folder: str) -> Listing:
    return {PurePath(*path.parts[1:]): files[path] for path in files if path.parts[0] == folder and len(path.parts) > 1}


def _by_label(folder: str, found: Listing, reporter: Reporter) -> Pictures:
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
