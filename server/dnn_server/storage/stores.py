"""Opens the stores of a data folder."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass

from dnn_server.settings import CannotStart, ServerSettings
from dnn_server.storage.blobs import BlobStore, FolderBlobStore
from dnn_server.storage.folder import locked, make_folder
from dnn_server.storage.folder_registry import FolderRegistry
from dnn_server.storage.job_queue import JobQueue
from dnn_server.storage.registry import Registry
from dnn_server.storage.spool import Spool
from dnn_server.storage.sqlite_queue import SqliteJobQueue


@dataclass(frozen=True)
class Stores:
    """A replica has no blobs and no queue."""

    registry: Registry
    spool: Spool
    blobs: BlobStore | None = None
    queue: JobQueue | None = None


@contextmanager
def open_stores(settings: ServerSettings) -> Iterator[Stores]:
    """The writing server also finishes what a crash interrupted."""
    folder = settings.data_dir
    registry = FolderRegistry(folder / "models", settings.encoders_dir)
    if settings.read_only:
        if not registry.is_present():
            raise CannotStart(f"there is no registry {registry.root}: give the --data-dir of the server that writes it")
        yield Stores(registry, Spool(None))
        return
    with locked(folder):
        registry.prepare()
        spool = Spool(folder / "incoming")
        spool.delete_leftovers()
        make_folder(folder / "datasets")
        with closing(SqliteJobQueue(folder)) as queue:
            yield Stores(registry, spool, FolderBlobStore(folder), queue)
