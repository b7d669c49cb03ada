"""Model versions as plain files, which can be copied, backed up and served by replicas.

models/NAME/3.safetensors   a version; written once
models/NAME/2.deleted       a tombstone, so that a number never returns
models/NAME/prod.alias      {"format": 1, "version": 3}; replaced atomically
models/NAME/history.json    every move of its aliases; written before the alias, which then makes the move count
models/.numbers/NAME        {"format": 1, "version": 3}: the last number, in case files are removed by hand
"""

import json
import os
import secrets
import shutil
import stat
import threading
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from dnn._system.files import sync, write_atomically
from dnn.errors import DamagedFile, InvalidInput, NewerFormat, check_format
from dnn.formats import archive, model_file
from dnn.model import Model
from dnn.options import option
from dnn.schema import Schema
from dnn_api.errors import AliasMoved, NewerVersion, NotFound, SchemaConflict, Unavailable, VersionInUse
from dnn_api.moves import Evidence, Move
from dnn_api.names import LATEST, NAME, PROD, VERSION, Reference
from dnn_server.faults import log
from dnn_server.storage.folder import PRIVATE_FOLDER, make_folder, remove, restrict
from dnn_server.storage.history import latest_number, read_moves, write_moves

POINTER_FORMAT = 1  # of an alias, and of a last number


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


def check_schema(name: str, current: Schema | None, new: Schema) -> None:
    if current and (change := current.change_to(new)):
        raise SchemaConflict(
            f"this would break the callers of model {name}: {change}. "
            f"Use another name, or {option('new_schema', True)} to go ahead"
        )


class Registry:
    """Reads take no lock. Writes take one, and may come from any thread of the one writing server."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.changes = 0  # counts writes, so that what was resolved before one is not used after it
        self._lock = threading.Lock()
        self._had_entries = False
        self._folder_mode = PRIVATE_FOLDER

    def prepare(self) -> None:
        """For the writing server, at its start: finishes what a crash interrupted."""
        if make_folder(self.root).stat().st_mode & stat.S_ISGID:  # the usual way to share a folder with its group
            self._folder_mode |= stat.S_IRGRP | stat.S_IXGRP
        restrict(self.root, self._folder_mode)
        remove(self.root / ".drafts")
        for draft in self.root.glob("*/.*.????????.draft"):  # of an alias, a history or a last number
            with suppress(OSError):
                draft.unlink()
        noted = os.listdir(numbers) if (numbers := self.root / ".numbers").is_dir() else []
        for name in set(self.names("")).difference(noted):
            self.note_numbers(name)
        for tombstone in self.root.glob("*/[1-9]*.deleted"):
            with suppress(OSError):
                if tombstone.stat().st_size:
                    self._empty(tombstone)

    def is_present(self) -> bool:
        """False if the folder is gone, or has turned empty as a lost mount does. Nothing that we do empties it."""
        try:
            with os.scandir(self.root) as entries:
                has_entries = any(entries)
        except OSError:
            return False
        self._had_entries |= has_entries
        return has_entries or not self._had_entries

    def check_present(self) -> None:
        if not self.is_present():
            raise Unavailable("the server has lost its models folder: put it back, or restart the server")

    def check_usable(self, name: str) -> None:
        self.check_present()
        if (self.root / name).is_file():
            raise InvalidInput(
                f"a stray file in the server's registry is called {name}: remove it, or use another name"
            )

    def names(self, after: str) -> Iterator[str]:
        self.check_present()
        entries = sorted(os.listdir(self.root))
        return filter(NAME.fullmatch, entries[bisect_right(entries, after) :])

    def listing(self, name: str) -> Listing:
        found: dict[str, set[str]] = {"safetensors": set(), "deleted": set(), "alias": set()}
        taken = [0]
        with suppress(FileNotFoundError, NotADirectoryError), os.scandir(self.root / name) as entries:
            for entry in entries:
                stem, _, suffix = entry.name.rpartition(".")
                if suffix in ("safetensors", "deleted") and VERSION.fullmatch(stem):
                    taken.append(int(stem))
                if suffix in found and entry.is_file():
                    found[suffix].add(stem)
        versions = sorted(map(int, filter(VERSION.fullmatch, found["safetensors"] - found["deleted"])))
        return Listing(versions, sorted(filter(NAME.fullmatch, found["alias"])), max(taken))

    def aliases(self, name: str) -> dict[str, int]:
        """A damaged alias has the version 0."""
        versions = dict.fromkeys(self.listing(name).aliases, 0)
        for alias in versions:
            with suppress(DamagedFile, NewerFormat, FileNotFoundError):
                versions[alias] = self._read_alias(name, alias)
        return versions

    def resolve(self, reference: Reference) -> int:
        name, version, alias = reference
        if alias:
            with suppress(FileNotFoundError, NotADirectoryError, IsADirectoryError):
                return self._read_alias(name, alias)
        listing = self.listing(name)
        if not listing.versions:
            self.check_present()
            raise NotFound(f"there is no model {name}: see `dnn models list`, or train it first")
        if alias not in ("", LATEST):  # the others are not listed, since the predict role may not see them
            raise NotFound(f"model {name} has no alias {alias}: see `dnn models list`")
        if version and version not in listing.versions:
            state = "was deleted" if version <= self._last_number(name) else "does not exist"
            raise NotFound(f"model {name}:{version} {state}; the newest version is {listing.versions[-1]}")
        return version or listing.versions[-1]

    def resolve_serving(self, reference: Reference) -> int:
        """For predictions, where a bare name means `prod` once there is one."""
        if reference.is_bare:
            with suppress(FileNotFoundError, NotADirectoryError, IsADirectoryError):
                return self._read_alias(reference.name, PROD)
        return self.resolve(reference)

    def path(self, name: str, version: int) -> Path:
        return self.root / name / f"{version}.safetensors"

    def stamp(self, name: str, version: int) -> tuple[int, int, int]:
        """(size, inode, time), which change if the file is replaced, as by a restore. Zeros if it is gone."""
        try:
            status = self.path(name, version).stat()
        except FileNotFoundError:
            return 0, 0, 0
        return status.st_size, status.st_ino, status.st_mtime_ns

    def load(self, name: str, version: int) -> Model:
        try:
            return model_file.load(self.path(name, version), f"model {name}:{version}")
        except FileNotFoundError:
            raise NotFound(f"model {name}:{version} was deleted") from None

    def schema(self, name: str) -> Schema | None:
        """Of the newest version that can be read."""
        return next((model.schema for _, model in self._readable(name)), None)

    def thresholded(self, name: str) -> Model | None:
        """The version whose threshold rules the name has: the newest, or else the newest that an alias points at."""
        newest = self.listing(name).versions[-1:]
        for version in sorted({*newest, *self.aliases(name).values()} - {0}, reverse=True):
            with suppress(DamagedFile, NewerFormat, NotFound, OSError):
                if model_file.read_outline(self.path(name, version), name).schema.thresholds:
                    return self.load(name, version)
        return None

    def published_by(self, name: str, job: str) -> tuple[int, Model] | None:
        return next(((version, model) for version, model in self._readable(name) if model.origin.job == job), None)

    def publish(self, name: str, file: Path, schema: Schema, new_schema: bool) -> int:
        """Copies a model file in as the next version. A crash at any point leaves it whole or absent."""
        self.check_usable(name)
        # A copy, because the registry may be a volume of its own.
        draft = make_folder(self.root / ".drafts", self._folder_mode) / secrets.token_hex(8)
        try:
            draft.touch(self._file_mode)
            shutil.copyfile(file, draft)
            sync(draft)
            with self._writing():
                if not new_schema:
                    check_schema(name, self.schema(name), schema)
                folder = make_folder(self.root / name, self._folder_mode)
                version = self._last_number(name) + 1
                _add_without_replacing(draft, self.path(name, version))
                sync(folder)
                self.note_numbers(name)
                self._had_entries = True
                return version
        finally:
            draft.unlink(missing_ok=True)

    def note_numbers(self, name: str) -> None:
        with suppress(OSError):  # on a full disk, the versions' own names still tell
            if number := self._last_number(name):
                self._write_pointer(make_folder(self.root / ".numbers", self._folder_mode) / name, number)

    def moves(self, name: str) -> list[Move]:
        """Oldest first, and ending where the aliases are now."""
        moves = read_moves(self._history_path(name), f"the history of {name}")
        if moves and 0 < moves[-1].previous == self._target(name, moves[-1].alias):  # it was cut short
            moves.pop()
        for alias, recorded in {move.alias: move.version for move in moves}.items():
            if (now := self._target(name, alias)) not in (None, recorded):  # on a full disk, or by hand
                time = datetime.fromtimestamp((self.root / name).stat().st_mtime, UTC)
                moves.append(Move(number=len(moves) + 1, alias=alias, time=time, version=now or 0, previous=recorded))
        return moves

    def set_alias(self, reference: Reference, alias: str, preconditions: AliasPreconditions) -> int:
        """Returns the version that it left, or 0."""
        with self._writing():
            version = self.resolve(reference)
            self.load(reference.name, version)  # callers must not be moved onto a damaged file
            previous = self._record_move(reference.name, alias, version, preconditions)
            self._write_pointer(self._alias_path(reference.name, alias), version)
            return previous

    def delete_alias(self, name: str, alias: str, if_version: int | None) -> None:
        with self._writing():
            if alias not in self.listing(name).aliases:
                raise NotFound(f"model {name} has no alias {alias}")
            with suppress(OSError):  # on a full disk, this is the way to deleting a version
                self._record_move(name, alias, 0, AliasPreconditions(if_version=if_version))
            self._alias_path(name, alias).unlink()
            sync(self.root / name)

    def delete(self, reference: Reference, all_versions: bool, if_newest: int | None) -> list[int]:
        name = reference.name
        with self._writing():
            version = self.resolve(reference)
            stored = self.listing(name).versions
            if if_newest is not None and stored[-1] > if_newest:
                raise NewerVersion(f"{name}:{stored[-1]} was published meanwhile, so nothing was deleted")
            versions = stored if all_versions else [version]
            for alias, aliased in self.aliases(name).items():
                if aliased in versions:
                    raise VersionInUse(
                        f"the alias {alias} points at {name}:{aliased}: move it, or remove it with "
                        f"`dnn models alias {name} {alias} --remove`"
                    )
            for version in versions:
                # One atomic step that needs no free space, so a user can delete on a full disk.
                tombstone = self.path(name, version).rename(self.root / name / f"{version}.deleted")
                sync(self.root / name)
                self._empty(tombstone)
            return versions

    def _record_move(self, name: str, alias: str, version: int, preconditions: AliasPreconditions) -> int:
        path, previous = self._history_path(name), self._target(name, alias) or 0
        try:
            moves = self.moves(name)
        except DamagedFile as error:  # which must not keep anyone from moving callers off a bad version
            moves, kept = [], path.rename(path.with_suffix(f".{secrets.token_hex(4)}.damaged"))
            log.error("%s: a new one begins, and the old one is kept as %s", error, kept.name, extra={"model": name})
        has_moved = (
            preconditions.if_no_move_after is not None and latest_number(moves, alias) > preconditions.if_no_move_after
        )
        if has_moved or preconditions.if_version not in (None, previous):
            now = f"points at {name}:{previous}" if previous else "does not exist"
            raise AliasMoved(f"someone moved {name}@{alias} meanwhile, and it {now}: see `dnn models history {name}`")
        if version != previous:
            move = Move(
                number=len(moves) + 1,
                alias=alias,
                time=datetime.now(UTC),
                version=version,
                previous=previous,
                is_rollback=preconditions.is_rollback,
                evidence=preconditions.evidence,
            )
            write_moves(path, [*moves, move], self._file_mode)
        return previous

    def _target(self, name: str, alias: str) -> int | None:
        """0 if there is no such alias, and None if it cannot be read."""
        try:
            return self._read_alias(name, alias)
        except (FileNotFoundError, IsADirectoryError):
            return 0
        except (DamagedFile, NewerFormat):
            return None

    def _history_path(self, name: str) -> Path:
        return self.root / name / "history.json"

    def _empty(self, tombstone: Path) -> None:
        # Replaced, not truncated: a reader may still have the old content mapped.
        blank = tombstone.with_name(".blank")
        blank.touch(self._file_mode)
        blank.replace(tombstone)

    @contextmanager
    def _writing(self) -> Iterator[None]:
        with self._lock:
            try:
                yield
            finally:
                self.changes += 1

    def _readable(self, name: str) -> Iterator[tuple[int, Model]]:
        for version in reversed(self.listing(name).versions):
            with suppress(DamagedFile, NewerFormat, NotFound, OSError):
                yield version, self.load(name, version)

    def _alias_path(self, name: str, alias: str) -> Path:
        return self.root / name / f"{alias}.alias"

    def _read_alias(self, name: str, alias: str) -> int:
        return _read_pointer(self._alias_path(name, alias), f"the alias {name}@{alias}")

    def _last_number(self, name: str) -> int:
        noted = 0
        with suppress(OSError, DamagedFile):
            noted = _read_pointer(self.root / ".numbers" / name, f"the last number of {name}")
        return max(noted, self.listing(name).last_number)

    def _write_pointer(self, path: Path, version: int) -> None:
        write_atomically(path, json.dumps({"format": POINTER_FORMAT, "version": version}).encode(), self._file_mode)

    @property
    def _file_mode(self) -> int:
        return self._folder_mode & ~0o111


def _read_pointer(path: Path, what: str) -> int:
    content = path.read_bytes()
    with archive.reading(what):
        record = json.loads(content)
        check_format(what, record["format"], POINTER_FORMAT)
        if not VERSION.fullmatch(str(record["version"])):
            raise ValueError("it names no version")
        return int(record["version"])


def _add_without_replacing(draft: Path, path: Path) -> None:
    try:
        os.link(draft, path)
    except OSError:  # SMB and some container mounts have no hard links; there our lock alone keeps the name free
        if path.exists():
            raise
        draft.rename(path)
