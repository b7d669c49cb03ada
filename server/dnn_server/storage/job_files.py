"""The files of unfinished jobs, in the blob store.

jobs/ID/checkpoint.safetensors     the latest checkpoint
jobs/ID/parent.safetensors         the model to continue from
jobs/ID/embeddings.safetensors     its rows as a pretrained encoder has embedded them so far
jobs/ID/3/checkpoint.safetensors   that of a sweep's trial
jobs/ID/3.safetensors              the model of a trial that can still win
"""

import re
import secrets
from collections.abc import Collection
from pathlib import Path

from dnn.formats import model_file
from dnn.model import Model
from dnn_server.storage.blobs import BlobStore
from dnn_server.storage.folder import make_folder, remove

ID_BYTES = 6
JOB_ID = re.compile(f"[0-9a-f]{{{2 * ID_BYTES}}}")
CHECKPOINT, PARENT, EMBEDDINGS = "checkpoint", "parent", "embeddings"


class JobFiles:
    """Of one job, or of one of its trials. A file's name is CHECKPOINT, PARENT, EMBEDDINGS or a trial's number."""

    def __init__(self, blobs: BlobStore, job: str) -> None:
        self.blobs, self.job = blobs, job
        self.folder = f"jobs/{job}"

    def of_trial(self, number: int) -> "JobFiles":
        return JobFiles(self.blobs, f"{self.job}/{number}")

    def make_scratch_folder(self) -> Path:
        """On this machine, for the files that a worker writes."""
        return make_folder(self.blobs.local_path(self.folder))

    def local_path(self, name: str | int) -> Path:
        return self.blobs.local_path(self._key(name))

    def put(self, name: str | int, file: Path) -> None:
        self.blobs.put(self._key(name), file)

    def put_parent(self, model: Model) -> None:
        model_file.save(model, draft := self.make_scratch_folder() / secrets.token_hex(8), with_encoder=False)
        self.put(PARENT, draft)

    def are_present(self, has_parent: bool) -> bool:
        return (self.local_path(PARENT) if has_parent else self.blobs.local_path(self.folder)).exists()

    def delete(self, name: str | int) -> None:
        self.blobs.delete(self._key(name))

    def delete_all(self) -> None:
        for blob in self.blobs.list(self.folder):
            self.blobs.delete(blob.key)
        remove(self.blobs.local_path(self.folder))

    def _key(self, name: str | int) -> str:
        return f"{self.folder}/{name}.safetensors"


def delete_leftovers(blobs: BlobStore, unfinished: Collection[str]) -> None:
    """The files of every other job. A user may keep files of their own beside them."""
    stored = {blob.key.split("/")[1] for blob in blobs.list("jobs")}
    scratch = {path.name for path in make_folder(blobs.local_path("jobs")).iterdir()}
    for job in filter(JOB_ID.fullmatch, (stored | scratch).difference(unfinished)):
        JobFiles(blobs, job).delete_all()
