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
        return File(plain(f"{url.scheme}://{entry.path}"), partial(_open, system, entry, url), entry.size)

    if found.is_file:
        return file_of(found)
    files = {PurePath(entry.path).relative_to(key): file_of(entry) for entry in below if entry.is_file}
    if not files:
        raise InvalidInput(f"cannot read {url.name}: there is no such object or folder")
    return {path: file for path, file in files.items() if not any(map(is_clutter, path.parts))}


def _open(system: Any, entry: Any, url: Url) -> IO[bytes]:
    with url.explaining(ADVICE[url.scheme]):
        return io.BufferedReader(_Object(system.open_input_file(entry.path), entry.size, url), READ_BYTES)


class _Object(io.RawIOBase):
    """Each read is a request for a range, which may fail."""

    def __init__(self, file: Any, size: int, url: Url) -> None:
        self.file, self.url = file, url
        self.position, self.size = 0, size

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self.position = offset + {io.SEEK_SET: 0, io.SEEK_CUR: self.position, io.SEEK_END: self.size}[whence]
        return self.position

    def readinto(self, buffer: Any) -> int:
        if (wanted := min(len(buffer), self.size - self.position)) <= 0:
            return 0
        with self.url.explaining():
            content = self.file.read_at(wanted, self.position)
        if not content:
            raise InvalidInput(f"{self.url.name} ended early, as if it was replaced while it was read: try again")
        buffer[: len(content)] = content
        self.position += len(content)
        return len(content)

    def close(self) -> None:
        self.file.close()
        super().close()
