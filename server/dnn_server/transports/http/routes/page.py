"""The page's own files. They hold no data, so anyone may have them."""

import asyncio
from functools import cache
from importlib.resources import files
from pathlib import Path

from dnn.errors import quoted
from dnn_api.errors import NotFound
from dnn_server.transports.http.call import Call, Response
from dnn_server.transports.http.route import Route, nothing

MEDIA = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
)


@cache
def _files() -> dict[str, Path]:
    """By the path that each is served at. No other is ever opened."""
    folder = Path(str(files("dnn_server"))) / "web"
    found = {f"/page/{path.relative_to(folder).as_posix()}": path for path in folder.rglob("*") if path.suffix in MEDIA}
    return found | {"/": folder / "index.html"}


async def _write(call: Call, _: None) -> Response:
    if not (path := (await asyncio.to_thread(_files)).get(call.request.path)):
        raise NotFound(f"the page has no file {quoted(call.request.path)}")
    call.headers |= {"Content-Security-Policy": POLICY, "Referrer-Policy": "no-referrer"}
    return await call.send([await asyncio.to_thread(path.read_bytes)], MEDIA[path.suffix])


ROUTES = [
    Route(verb="GET", path=path, summary="", operation=None, read=nothing, write=_write, gives={})
    for path in ("/", "/page/{file}", "/page/{folder}/{file}")
]
