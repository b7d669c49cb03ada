"""The registry as plain files, which can be copied, backed up and served by replicas.

models/NAME/3.safetensors   a version; written once
models/NAME/2.deleted       a tombstone, so that a number never returns
models/NAME/prod.alias      {"format": 1, "version": 3}; replaced atomically
models/NAME/history.json    every move of its aliases; written before the alias, which then makes the move count
models/.numbers/NAME        {"format": 1, "version": 3}: the last number, in case files are removed by hand
models/.encoders/SHA256     a file of a pretrained encoder, which all its models share
models/.reserve             space for moving an alias on a full disk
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
from datetime import UTC, datetime
from pathlib import Path

from dnn._system.files import sync, write_atomically
from dnn.encoding.pretrained.store import EncoderStore
from dnn.errors import DamagedFile, InvalidInput, NewerFormat, check_format
from dnn.formats import archive
from dnn.schema import Schema
from dnn_api.errors import NewerVersion, NotFound, VersionInUse
from dnn_api.moves import Move
from dnn_api.names import LATEST, NAME, PROD, VERSION, Reference
from dnn_server.faults import log
from dnn_server.storage.folder import PRIVATE_FOLDER, make_folder, remove, restrict
from dnn_server.storage.history import latest_number, read_moves, write_moves
from dnn_server.storage.registry import (
    AliasPreconditions,
    Listing,
    ModelFile,
    Registry,
    check_present,
    check_schema,
    newest_schema,
)
from dnn_server.storage.reserve import Reserve

POINTER_FORMAT = 1  # of an alias, and of a last number
RESERVE_BYTES = 2**20


class FolderRegistry(Registry):
    """Reads take no lock. Writes take one, and may come from any thread of the one writing server."""

    def __init__(self, root: Path, encoder_source: Path | None = None) -> None:
        self.root = root
        self.encoders = EncoderStore(root / ".encoders", encoder_source, PRIVATE_FOLDER)
        self.changes = 0
        self._reserve = Reserve(root / ".reserve", RESERVE_BYTES)
        self._lock = threading.Lock()
        self._had_entries = False
        self._folder_mode = PRIVATE_FOLDER

    def prepare(self) -> None:
        """For the writing server, at its start: finishes what a crash interrupted."""
        if make_folder(self.root).stat().st_mode & stat.S_ISGID:  # the usual way to share a folder with its group
            self._folder_mode |= stat.S_IRGRP | stat.S_IXGRP
        restrict(self.root, self._folder_mode)
        self.encoders.folder_mode = self._folder_mode
        self.encoders.delete_leftovers()
        drafts, numbers = self.root / ".drafts", self.root / ".numbers"
        was_publishing = any(drafts.glob("*"))
        remove(drafts)
        for draft in self.root.glob("*/.*.????????.draft"):  # of an alias, a history or a last number
            with suppress(OSError):
                draft.unlink()
        noted = os.listdir(numbers) if numbers.is_dir() and not was_publishing else []
        for name in set(self.names("")).difference(noted):
            self._note_last_number(name)
        self._reserve.try_to_fill(self._file_mode)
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

    def check_usable(self, name: str) -> None:
        check_present(self)
        if (self.root / name).is_file():
            raise InvalidInput(
                f"a stray file in the server's registry is called {name}: remove it, or use another name"
            )

    def names(self, after: str) -> Iterator[str]:
        check_present(self)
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
        versions = dict.fromkeys(self.listing(name).aliases, 0)
        for alias in versions:
            with suppress(DamagedFile, NewerFormat, FileNotFoundError):
                versions[alias] = self._read_alias(name, alias)
        return versions

    def resolve(self, reference: Reference, serving: bool = False) -> int:
        name, version, alias = reference
        if alias or (serving and reference.is_bare):
            with suppress(FileNotFoundError, NotADirectoryError, IsADirectoryError):
                return self._read_alias(name, alias or PROD)
        listing = self.listing(name)
        if not listing.versions:
            check_present(self)
            raise NotFound(f"there is no model {name}: see `dnn models list`, or train it first")
        if alias not in ("", LATEST):  # the others are not listed, since the predict role may not see them
            raise NotFound(f"model {name} has no alias {alias}: see `dnn models list`")
        if version and version not in listing.versions:
            state = "was deleted" if version <= self._last_number(name) else "does not exist"
            raise NotFound(f"model {name}:{version} {state}; the newest version is {listing.versions[-1]}")
        return version or listing.versions[-1]

    def file(self, name: str, version: int) -> ModelFile:
        return ModelFile(name, version, str(self._path(name, version)), str(self.encoders.folder))

    def stamp(self, name: str, version: int) -> tuple[int, int, int]:
        try:
            status = self._path(name, version).stat()
        except FileNotFoundError:
            return 0, 0, 0
        return status.st_size, status.st_ino, status.st_mtime_ns

    def publish(self, name: str, file: Path, schema: Schema, new_schema: bool) -> int:
        self.check_usable(name)
        # A copy, because the registry may be a volume of its own.
        draft = make_folder(self.root / ".drafts", self._folder_mode) / secrets.token_hex(8)
        try:
            draft.touch(self._file_mode)
            shutil.copyfile(file, draft)
            sync(draft)
            with self._writing():
                if not new_schema:
                    check_schema(name, newest_schema(self, name), schema)
                folder = make_folder(self.root / name, self._folder_mode)
                version = self._last_number(name) + 1
                _add_without_replacing(draft, self._path(name, version))
                sync(folder)
                self._note_last_number(name)
                self._had_entries = True
                return version
        finally:
            draft.unlink(missing_ok=True)

    def _note_last_number(self, name: str) -> None:
        with suppress(OSError, NewerFormat):  # on a full disk, the versions' own names still tell
            if (number := self.listing(name).last_number) > self._noted_number(name):
                self._write_pointer(make_folder(self.root / ".numbers", self._folder_mode) / name, number)

    def moves(self, name: str) -> list[Move]:
        moves = read_moves(self._history_path(name), f"the history of {name}")
        if moves and 0 < moves[-1].previous == self._target(name, moves[-1].alias):  # it was cut short
            moves.pop()
        for alias, recorded in {move.alias: move.version for move in moves}.items():
            if (now := self._target(name, alias)) not in (None, recorded):  # on a full disk, or by hand
                time = datetime.fromtimestamp((self.root / name).stat().st_mtime, UTC)
                moves.append(Move(number=len(moves) + 1, alias=alias, time=time, version=now or 0, previous=recorded))
        return moves

    def set_alias(self, reference: Reference, alias: str, preconditions: AliasPreconditions) -> int:
        def move() -> int:
            previous = self._record_move(reference.name, alias, version, preconditions)
            self._write_pointer(self._alias_path(reference.name, alias), version)
            return previous

        with self._writing():
            version = self.resolve(reference)
            self.file(reference.name, version).verify()  # callers must not be moved onto a damaged file
            try:
                return self._reserve.spend_on(move)
            finally:
                self._reserve.try_to_fill(self._file_mode)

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
                tombstone = self._path(name, version).rename(self.root / name / f"{version}.deleted")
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
        preconditions.check(name, alias, previous, latest_number(moves, alias))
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

    def _path(self, name: str, version: int) -> Path:
        return self.root / name / f"{version}.safetensors"

    def _alias_path(self, name: str, alias: str) -> Path:
        return self.root / name / f"{alias}.alias"

    def _read_alias(self, name: str, alias: str) -> int:
        return _read_pointer(self._alias_path(name, alias), f"the alias {name}@{alias}")

    def _last_number(self, name: str) -> int:
        return max(self._noted_number(name), self.listing(name).last_number)

    def _noted_number(self, name: str) -> int:
        with suppress(OSError, DamagedFile):
            return _read_pointer(self.root / ".numbers" / name, f"the last number of {name}")
        return 0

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
