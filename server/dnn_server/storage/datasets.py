"""Uploaded datasets, each a file named after its SHA-256."""

import hashlib
import os
import time
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from dnn._system.files import sync, write_atomically
from dnn.data.dataset import Dataset
from dnn.formats import dataset_file
from dnn_api.errors import NotFound
from dnn_api.names import check_sha256
from dnn_server.settings import ServerSettings
from dnn_server.storage.folder import PRIVATE_FILE, make_folder, named, remove

SHORTEST_KEEP = 60  # seconds: from an upload to the job that uses it
UPLOAD_OR_DRAFT = r"\.?[0-9a-f]{16}\.upload(\.\w+\.draft)?"
DATASET_OR_DRAFT = r"\.?[0-9a-f]{64}\.safetensors(\.\w+\.draft)?"


class Datasets:
    def __init__(self, settings: ServerSettings) -> None:
        self.settings = settings
        self.root = make_folder(settings.data_dir / "datasets")
        self.incoming = make_folder(settings.incoming)
        for path in named(self.incoming, UPLOAD_OR_DRAFT):
            remove(path)

    def path(self, dataset: str) -> Path:
        return self.root / f"{check_sha256(dataset)}.safetensors"

    def use(self, dataset: str) -> Path:
        """The file, with its time until clean-up started anew."""
        path = self.path(dataset)
        try:
            os.utime(path)
        except FileNotFoundError:
            raise NotFound(f"there is no dataset {dataset}: upload it (again)") from None
        return path

    def verified_size(self, dataset: str) -> int:
        """A damaged file is dropped, so that its owner uploads it again."""
        with self.use(dataset).open("rb") as file:
            if dataset_file.id_of(file) == dataset:
                return file.tell()
        remove(self.path(dataset))
        raise NotFound(f"dataset {dataset} was damaged: upload it again")

    def adopt(self, upload: Path, dataset: str) -> None:
        self.check_columns(dataset_file.load(upload))
        make_folder(self.root)
        upload.replace(self.path(dataset))
        sync(self.root)

    def add(self, data: Dataset) -> str:
        content = dataset_file.to_bytes(data)
        self.check_size(len(content))
        dataset = hashlib.sha256(content).hexdigest()
        make_folder(self.root)
        write_atomically(self.path(dataset), content, PRIVATE_FILE)
        return dataset

    def check_size(self, size: int) -> None:
        self.settings.check("max_dataset_mib", size, "the dataset's size")

    def check_columns(self, data: Dataset) -> None:
        self.settings.check("max_columns", data.features, "the number of columns")
        self.settings.check("max_classes", len(data.targets), "the number of targets")

    def clean(self, needed: Collection[str]) -> None:
        """Removes what no job needs and nobody has used lately, with any draft that a crash left."""
        oldest = time.time() - max(SHORTEST_KEEP, 3600 * self.settings.keep_datasets_hours)
        for path in named(self.root, DATASET_OR_DRAFT) if self.root.is_dir() else ():
            with suppress(FileNotFoundError):
                if path.stem not in needed and path.stat().st_mtime < oldest:
                    remove(path)
