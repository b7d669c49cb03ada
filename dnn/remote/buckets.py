"""Amazon S3, Google Cloud Storage and their like, through Arrow's file systems and the credentials that those find."""

import io
from functools import partial
from pathlib import PurePath
from typing import IO, Any

from dnn.data.folders import Listing, is_clutter
from dnn.data.streams import File
from dnn.errors import InvalidInput, plain
from dnn.remote.urls import Url

READ_BYTES = 2**22  # of one request
RETRY_SECONDS = 15  # in Google's client, which would otherwise go on for a quarter of an hour
ADVICE = {
    "s3": "; check the AWS credentials, and AWS_ENDPOINT_URL if it is not Amazon's",
    "gs": "; check the application default credentials, or for a public bucket write gs://anonymous@BUCKET",
}


def in_bucket(url: Url) -> File | Listing:
    """An object, or those below a prefix."""
    from pyarrow import fs

    bucket = url.text.partition("://")[2].partition("/")[0].partition("?")[0]  # with any credentials
    options = [f"retry_limit_seconds={RETRY_SECONDS}"] if url.scheme == "gs" and "retry_" not in url.query else []
    key = f"{url.host}{url.path}".rstrip("/")  # as it is written, as the providers' own tools take it
    with url.explaining(ADVICE[url.scheme]):
        system, _ = fs.FileSystem.from_uri(f"{url.scheme}://{bucket}?{'&'.join(filter(None, [url.query, *options]))}")
        found = system.get_file_info(key)
        below = (
            system.get_file_info(fs.FileSelector(key, recursive=True)) if found.type == fs.FileType.Directory else []
        )

    def file_of(entry: Any) -> File:
        return File(plain(f"{url.scheme}://{entry.path}"), partial(_open, system, entry.path, url), entry.size)

    if found.is_file:
        return file_of(found)
    files = {PurePath(entry.path).relative_to(key): file_of(entry) for entry in below if entry.is_file}
    if not files:
        raise InvalidInput(f"cannot read {url.name}: there is no such object or folder")
    return {path: file for path, file in files.items() if not any(map(is_clutter, path.parts))}


def _open(system: Any, path: str, url: Url) -> IO[bytes]:
    with url.explaining(ADVICE[url.scheme]):
        return io.BufferedReader(_Object(system.open_input_file(path), url), READ_BYTES)


class _Object(io.RawIOBase):
    """A connection may fail at any read."""

    def __init__(self, file: Any, url: Url) -> None:
        self.file, self.url = file, url

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        return int(self.file.seek(offset, whence))

    def readinto(self, buffer: Any) -> int:
        with self.url.explaining():
            return int(self.file.readinto(buffer))

    def close(self) -> None:
        self.file.close()
        super().close()
