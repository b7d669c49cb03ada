"""Encoders' files in a folder, each once, under its SHA-256."""

import hashlib
import os
import shutil
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np
import platformdirs

from dnn._system.arrays import Array
from dnn._system.files import replacing
from dnn.data.reporting import Reporter
from dnn.encoding.pretrained.catalogue import ENCODERS, EncoderFile, EncoderSpec
from dnn.errors import EncoderUnavailable, quoted

# Gives the bytes of one of an encoder's files, which nobody has checked yet.
ReadFile = Callable[[EncoderSpec, EncoderFile], Array]
SOURCE_VARIABLE = "DNN_ENCODERS_DIR"
DOWNLOADS = "download-"  # starts the name of a temporary folder


class EncoderStore:
    """Threads may share it. With a `source` folder, files are copied from within that, and never downloaded."""

    def __init__(self, folder: Path, source: Path | None = None, folder_mode: int = 0o777) -> None:
        self.folder, self.source, self.folder_mode = folder, source, folder_mode
        self._locks = {name: threading.Lock() for name in ENCODERS}

    @classmethod
    def of_user(cls) -> "EncoderStore":
        """For training and scoring without a server."""
        source = os.environ.get(SOURCE_VARIABLE)
        return cls(platformdirs.user_cache_path("dnn") / "encoders", Path(source).expanduser() if source else None)

    def has(self, spec: EncoderSpec) -> bool:
        """Without reading its files."""
        return all(_has_size(self.path(file), file) for file in spec.files)

    def path(self, file: EncoderFile) -> Path:
        return self.folder / file.sha256

    def read(self, spec: EncoderSpec, file: EncoderFile) -> Array:
        """Not mapped: a restore that overwrote the file would then end the process."""
        try:
            return np.fromfile(self.path(file), np.uint8)
        except FileNotFoundError:
            raise EncoderUnavailable(
                f"the encoder {spec.name} is missing: restore it, or run `dnn encoders pull {spec.name}`"
            ) from None

    def pull_and_read(self, spec: EncoderSpec, file: EncoderFile) -> Array:
        self.pull(spec, Reporter())
        return self.read(spec, file)

    def add(self, spec: EncoderSpec, read: ReadFile) -> None:
        for file in spec.files:
            if not _is_intact(self.path(file), file):
                content = read(spec, file)
                with replacing(self._new_path(file), self.folder_mode & ~0o111) as stored:
                    stored.write(content.data)

    def pull(self, spec: EncoderSpec, reporter: Reporter) -> None:
        """Fetches whichever of its files are missing or damaged."""
        with self._locks[spec.name]:
            done = 0
            for file in spec.files:
                if not _is_intact(self.path(file), file):
                    self._fetch(spec, file, done, reporter)
                done += file.size

    def delete_leftovers(self) -> None:
        for folder in self.folder.glob(f"{DOWNLOADS}*"):
            shutil.rmtree(folder, ignore_errors=True)

    def _fetch(self, spec: EncoderSpec, file: EncoderFile, done: int, reporter: Reporter) -> None:
        def progress(received: int) -> None:
            reporter.progress(f"downloading {spec.name}", done + received, spec.size)

        path = self._new_path(file)
        with tempfile.TemporaryDirectory(prefix=DOWNLOADS, dir=self.folder) as scratch:
            candidates = self.source.rglob("*") if self.source else _from_hub(spec, file, Path(scratch), progress)
            if not (found := next((each for each in candidates if _is_intact(each, file)), None)):
                why = "is not in the folder of encoders" if self.source else "came with the wrong checksum"
                raise _unavailable(spec, f"its {file.name} at revision {spec.revision[:7]} {why}")
            with found.open("rb") as content, replacing(path, self.folder_mode & ~0o111) as stored:
                shutil.copyfileobj(content, stored)

    def _new_path(self, file: EncoderFile) -> Path:
        self.folder.mkdir(self.folder_mode, parents=True, exist_ok=True)
        return self.path(file)


def _from_hub(spec: EncoderSpec, file: EncoderFile, scratch: Path, progress: Callable[[int], None]) -> Iterator[Path]:
    from dnn.encoding.pretrained import hub  # whose client takes 0.3 s to import

    if cached := hub.cached(spec, file):
        yield cached
    try:
        yield hub.download(spec, file, scratch, progress)
    except Exception as error:  # the client, its HTTP library and its Xet transport share no base class
        if isinstance(error, OSError) and error.filename:  # our own disk
            raise
        reason = quoted(str(error).partition("\n")[0] or type(error).__name__, 120)
        raise _unavailable(spec, f"it cannot be downloaded from the Hugging Face Hub ({reason})") from error


def _unavailable(spec: EncoderSpec, why: str) -> EncoderUnavailable:
    return EncoderUnavailable(
        f"the encoder {spec.name} is not available: {why}. Allow the download and run `dnn encoders pull {spec.name}`, "
        f"or put the files of {spec.repository} in the folder of `dnn serve --encoders-dir` or {SOURCE_VARIABLE}"
    )


def _has_size(path: Path, file: EncoderFile) -> bool:
    with suppress(FileNotFoundError):
        return path.is_file() and path.stat().st_size == file.size
    return False


def _is_intact(path: Path, file: EncoderFile) -> bool:
    if not _has_size(path, file):
        return False
    with path.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest() == file.sha256
