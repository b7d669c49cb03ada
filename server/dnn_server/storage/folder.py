"""The data folder, which one writing server holds at a time."""

import fcntl
import shutil
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from dnn._system.files import sync
from dnn_server.settings import CannotStart

PRIVATE_FOLDER, PRIVATE_FILE = 0o700, 0o600


def make_folder(path: Path, mode: int = PRIVATE_FOLDER) -> Path:
    """Creates a folder so that it survives a power cut."""
    if not path.is_dir():
        make_folder(path.parent, mode)
        path.mkdir(mode, exist_ok=True)
        sync(path.parent)
    return path


def restrict(path: Path, mode: int) -> None:
    """Takes away any access beyond `mode`."""
    with suppress(OSError):  # it is absent or another user's, or the file system has no modes
        if (now := stat.S_IMODE(path.stat().st_mode)) & 0o777 & ~mode:
            path.chmod(now & (mode | ~0o777))


def remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)


@contextmanager
def locked(data_dir: Path) -> Iterator[None]:
    """The kernel drops the lock when the server dies. Workers do not inherit it."""
    try:
        make_folder(data_dir.parent, 0o777)
        lock = (make_folder(data_dir) / "lock").open("a")
    except OSError as error:
        raise CannotStart(
            f"cannot write to the data folder {data_dir} ({error.strerror}): choose another with --data-dir"
        ) from None
    with lock:
        restrict(data_dir / "lock", PRIVATE_FILE)  # or any user could take it
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise CannotStart(
                f"the data folder {data_dir} is in use by another dnn server: "
                "stop that one, or choose another with --data-dir"
            ) from None
        yield
