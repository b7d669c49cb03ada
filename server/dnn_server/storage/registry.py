"""The registry: each name's numbered versions, and its aliases with their history."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from dnn.encoding.pretrained.store import EncoderStore
from dnn.errors import DamagedFile, NewerFormat
from dnn.formats import model_file
from dnn.model import Model
from dnn.options import option
from dnn.schema import Schema
from dnn_api.errors import AliasMoved, NotFound, SchemaConflict, Unavailable
from dnn_api.moves import Evidence, Move
from dnn_api.names import Reference

UNREADABLE = (DamagedFile, NewerFormat, NotFound, OSError)


@dataclass
class Listing:
    versions: list[int] = field(default_factory=list)  # oldest first
    aliases: list[str] = field(default_factory=list)
    last_number: int = 0  # ever used


@dataclass(frozen=True, kw_only=True)
class AliasPreconditions:
    """Why an alias is moved, and what must still be true of it."""

    evidence: Evidence | None = None
    is_rollback: bool = False
    if_version: int | None = None
    if_no_move_after: int | None = None

    def check(self, name: str, alias: str, version: int, latest_move: int) -> None:
        """`version` is the one that the alias points at, or 0."""
        has_moved = self.if_no_move_after is not None and latest_move > self.if_no_move_after
        if has_moved or self.if_version not in (None, version):
            now = f"points at {name}:{version}" if version else "does not exist"
            raise AliasMoved(f"someone moved {name}@{alias} meanwhile, and it {now}: see `dnn models history {name}`")


@dataclass(frozen=True)
class ModelFile:
    """A version's file on this machine."""

    name: str
    version: int
    path: str
    encoders: str  # the folder of an EncoderStore

    @property
    def reference(self) -> str:
        return f"{self.name}:{self.version}"

    def load(self) -> Model:
        try:
            model = model_file.load_with(self.path, f"model {self.reference}", EncoderStore(Path(self.encoders)).read)
            return model.published_as(self.name, self.version)
        except FileNotFoundError:
            raise self.deleted() from None

    def verify(self) -> None:
        """Checks its checksum, without building the model."""
        try:
            model_file.MODEL.unpack(Path(self.path), f"model {self.reference}")
        except FileNotFoundError:
            raise self.deleted() from None

    def size(self) -> int:
        return Path(self.path).stat().st_size

    def summary(self) -> model_file.ModelSummary:
        return model_file.read_summary(Path(self.path), f"model {self.reference}")

    def deleted(self) -> NotFound:
        return NotFound(f"model {self.reference} was deleted")


class Registry(Protocol):
    """Every method blocks, and any thread may call it. A write is atomic, and durable when it returns."""

    changes: int  # counts this process's writes, so that what was resolved before one is not used after it
    encoders: EncoderStore  # a version's file names its pretrained encoder, and does not hold it

    def is_present(self) -> bool:
        """False while the storage is lost."""

    def check_usable(self, name: str) -> None:
        """Raises if nothing could be published under the name."""

    def names(self, after: str) -> Iterator[str]:
        """In order. A name may have no versions left."""

    def listing(self, name: str) -> Listing: ...

    def aliases(self, name: str) -> dict[str, int]:
        """A damaged alias has the version 0."""

    def resolve(self, reference: Reference, serving: bool = False) -> int:
        """The version, or NotFound. A bare name is the newest, but with `serving` it is `prod` once there is one."""

    def file(self, name: str, version: int) -> ModelFile: ...

    def stamp(self, name: str, version: int) -> tuple[int, ...]:
        """The file's size, and then numbers that change if it is replaced, as by a restore. Zeros if it is gone."""

    def moves(self, name: str) -> list[Move]:
        """Oldest first, and ending where the aliases are now."""

    def publish(self, name: str, file: Path, schema: Schema, new_schema: bool) -> int:
        """Copies a model file in as the next version. A number is never given out twice."""

    def set_alias(self, reference: Reference, alias: str, preconditions: AliasPreconditions) -> int:
        """Returns the version that it left, or 0."""

    def delete_alias(self, name: str, alias: str, if_version: int | None) -> None: ...

    def delete(self, reference: Reference, all_versions: bool, if_newest: int | None) -> list[int]:
        """Returns the versions. None is deleted if an alias points at any."""


def check_present(registry: Registry) -> None:
    if not registry.is_present():
        raise Unavailable("the server has lost its models folder: put it back, or restart the server")


def check_schema(name: str, current: Schema | None, new: Schema) -> None:
    if current and (change := current.change_to(new)):
        raise SchemaConflict(
            f"this would break the callers of model {name}: {change}. "
            f"Use another name, or {option('new_schema', True)} to go ahead"
        )


def readable_models(registry: Registry, name: str) -> Iterator[Model]:
    """Newest first."""
    for version in reversed(registry.listing(name).versions):
        with suppress(*UNREADABLE):
            yield registry.file(name, version).load()


def newest_schema(registry: Registry, name: str) -> Schema | None:
    return next((model.schema for model in readable_models(registry, name)), None)


def thresholded_model(registry: Registry, name: str) -> Model | None:
    """The version whose threshold rules the name has: the newest, or else the newest that an alias points at."""
    newest = registry.listing(name).versions[-1:]
    for version in sorted({*newest, *registry.aliases(name).values()} - {0}, reverse=True):
        with suppress(*UNREADABLE):
            if (file := registry.file(name, version)).summary().schema.thresholds:
                return file.load()
    return None
