"""Writing files so that a crash leaves the old content or the new, never a part."""

import errno
import os
import re
import secrets
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO


def sync(path: Path) -> None:
    """Flushes a file's content, or a folder's entries, to the disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        _flush(descriptor)
    except OSError as error:
        if not (error.errno in (errno.EINVAL, errno.ENOTSUP) and path.is_dir()):  # SMB cannot flush a folder
            raise
    finally:
        os.close(descriptor)


def _flush(descriptor: int) -> None:
    if sys.platform == "darwin":  # where fsync leaves the data in the drive's cache
        import fcntl

        with suppress(OSError):  # not every file system has it
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
            return
    os.fsync(descriptor)


@contextmanager
def replacing(path: Path, mode: int = 0o666) -> Iterator[BinaryIO]:
    """A file to write, which takes the place of `path` only once it is whole and on the disk."""
    if _is_descriptor(path) or (path.exists() and not path.is_file()):  # such as /dev/stdout, or a pipe
        with path.open("ab") as stream:
            yield stream
        return
    path = path.resolve()
    draft = path.with_name(f".{path.name[:100]}.{secrets.token_hex(4)}.draft")
    replaced = path.stat() if path.exists() else None
    try:
        with _create(draft, 0o600 if replaced else mode, path) as file:
            if replaced:
                _keep_access(draft, replaced)
            yield file
            file.flush()
            _flush(file.fileno())
        draft.replace(path)
        if os.name == "posix":
            sync(path.parent)
    finally:
        draft.unlink(missing_ok=True)


def write_atomically(path: Path, content: bytes, mode: int = 0o666) -> None:
    with replacing(path, mode) as file:
        file.write(content)


def _create(draft: Path, mode: int, path: Path) -> BinaryIO:
    try:
        return os.fdopen(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL | getattr(os, "O_BINARY", 0), mode), "wb")
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None


def _keep_access(draft: Path, replaced: os.stat_result) -> None:
    mode = stat.S_IMODE(replaced.st_mode)
    if hasattr(os, "chown"):
        try:
            os.chown(draft, replaced.st_uid if os.geteuid() == 0 else -1, replaced.st_gid)
        except OSError:  # what the old group could do is not for another
            mode &= ~stat.S_IRWXG
    with suppress(OSError):  # some file systems have no modes
        draft.chmod(mode)


def _is_descriptor(path: Path) -> bool:
    """Whether it names an open file of this process, which the shell may be appending to."""
    for _ in range(8):
        if re.fullmatch(r"/dev/fd|/proc/\d+/fd", str(path.parent.resolve())):
            return True
        if not path.is_symlink():
            break
        path = path.parent / path.readlink()
    return False
