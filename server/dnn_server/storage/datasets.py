"""Datasets in the blob store, each under its SHA-256."""

import re
import time
from collections.abc import Collection
from pathlib import Path

from dnn.formats import dataset_file
from dnn_api.errors import NotFound
from dnn_api.names import check_sha256
from dnn_server.storage.blobs import BlobStore

SHORTEST_KEEP = 60  # seconds: from an upload to the job that uses it
DATASET_OR_DRAFT = re.compile(r"datasets/\.?[0-9a-f]{64}\.safetensors(\.\w+\.draft)?")


class Datasets:
    def __init__(self, blobs: BlobStore) -> None:
        self.blobs = blobs

    def put(self, dataset: str, file: Path) -> None:
        self.blobs.put(_key(dataset), file)

    def local_path(self, dataset: str) -> Path:
        return self.blobs.local_path(_key(dataset))

    def touch(self, dataset: str) -> bool:
        """Postpones its clean-up. False if there is no such dataset."""
        return self.blobs.touch(_key(dataset))

    def use(self, dataset: str) -> Path:
        if not self.touch(dataset):
            raise NotFound(f"there is no dataset {dataset}: upload it (again)")
        return self.local_path(dataset)

    def verified_size(self, dataset: str) -> int:
        """A damaged file is dropped, so that its owner uploads it again."""
        with self.use(dataset).open("rb") as file:
            if dataset_file.id_of(file) == dataset:
                return file.tell()
        self.blobs.delete(_key(dataset))
        raise NotFound(f"dataset {dataset} was damaged: upload it again")

    def clean(self, needed: Collection[str], keep_seconds: float) -> None:
        """Removes what no job needs and nobody has used lately, with any draft that a crash left."""
        oldest, kept = time.time() - max(SHORTEST_KEEP, keep_seconds), set(map(_key, needed))
        for key, modified in self.blobs.list("datasets"):
            if DATASET_OR_DRAFT.fullmatch(key) and key not in kept and modified < oldest:
                self.blobs.delete(key)


def _key(dataset: str) -> str:
    return f"datasets/{check_sha256(dataset)}.safetensors"
