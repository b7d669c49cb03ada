"""The tokens that a server makes for itself."""

import secrets
from pathlib import Path

from dnn._system.files import write_atomically
from dnn.errors import InvalidSetting
from dnn_api.names import check_token
from dnn_server.settings import CannotStart
from dnn_server.storage.folder import PRIVATE_FILE, make_folder


def read_token(data_dir: Path, role: str) -> str | None:
    path = _path(data_dir, role)
    try:
        return check_token(path.read_text("latin-1").strip())
    except FileNotFoundError:
        return None
    except InvalidSetting as error:
        raise CannotStart(f"{path} is damaged ({error}): delete it to have a new token made") from None


def make_token(data_dir: Path, role: str) -> str:
    token, path = f"dnn1_{secrets.token_urlsafe(32)}", _path(data_dir, role)
    make_folder(path.parent)
    write_atomically(path, f"{token}\n".encode(), PRIVATE_FILE)
    return token


def _path(data_dir: Path, role: str) -> Path:
    # A folder each, so that a replica can be given one without the other.
    return data_dir / "tokens" / role / "token"
