"""Downloads a file, with the system's proxies and certificate authorities."""

import base64
import netrc
import tempfile
import urllib.request
import weakref
from contextlib import AbstractContextManager, nullcontext, suppress
from typing import IO
from urllib.parse import quote, urlsplit

from dnn.data.reporting import Reporter
from dnn.data.streams import File
from dnn.errors import InvalidInput
from dnn.remote.urls import Url

TIMEOUT_SECONDS = 60  # of silence
READ_BYTES = 2**20


def download(url: Url, reporter: Reporter) -> File:
    """To a temporary file, since a workbook, Parquet and ZIP are read from their ends."""
    copy = tempfile.TemporaryFile()  # noqa: SIM115

    def rewound() -> AbstractContextManager[IO[bytes]]:
        copy.seek(0)
        return nullcontext(copy)

    weakref.finalize(rewound, copy.close)
    opener = urllib.request.build_opener()  # the shared one keeps the proxies and authorities of its first use
    with url.explaining(), opener.open(_request(url), timeout=TIMEOUT_SECONDS) as response:
        size = response.length or 0
        while chunk := response.read(READ_BYTES):
            if not copy.tell() and chunk[:200].lstrip().lower().startswith((b"<!doctype html", b"<html")):
                raise InvalidInput(f"{url.name} is a web page: give the address of the file itself")
            copy.write(chunk)
            reporter.progress("downloading", copy.tell(), size)
    if copy.tell() < size:
        raise InvalidInput(f"the download of {url.name} ended after {copy.tell():,} of {size:,} bytes: try again")
    return File(url.name, rewound, copy.tell())


def _request(url: Url) -> urllib.request.Request:
    address = f"{url.scheme}://{url.host}{url.path}{'?' if url.query else ''}{url.query}"
    request = urllib.request.Request(quote(address, safe="%/:?#[]@!$&'()*+,;="), headers={"User-Agent": "dnn"})
    if credentials := f"{url.user}:{url.password}" if url.user else _in_netrc(urlsplit(address).hostname or ""):
        # A redirect may lead to another host, which must not get them.
        request.add_unredirected_header("Authorization", f"Basic {base64.b64encode(credentials.encode()).decode()}")
    return request


def _in_netrc(host: str) -> str:
    with suppress(FileNotFoundError):
        if entry := netrc.netrc().hosts.get(host):
            return f"{entry[0]}:{entry[2]}"
    return ""
