"""A real server inside a script, a notebook or a test."""

import asyncio
import os
import tempfile
import threading
from concurrent.futures import Future
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self

from dnn.errors import InvalidSetting
from dnn_api.names import Address
from dnn_server.app import Running, run, serving
from dnn_server.settings import ServerSettings


class Server:
    """A context manager that serves from a thread of its own.

    Args:
        data_dir: The data folder. By default a temporary one, which is removed when the server stops.
        listen: HOST:PORT for gRPC. By default gRPC and HTTP each take a free loopback port.
        settings: The other flags of `dnn serve`, with underscores.
    """

    def __init__(
        self, data_dir: str | os.PathLike[str] | None = None, listen: str = "127.0.0.1:0", **settings: Any
    ) -> None:
        self._data_dir = data_dir
        self._options: dict[str, Any] = {"listen": listen, **settings}
        if not Address.parse(listen).port:
            self._options.setdefault("http", listen)

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            self.data_dir = Path(self._data_dir or stack.enter_context(tempfile.TemporaryDirectory(prefix="dnn-")))
            started: Future[Running] = Future()
            stop: Future[None] = Future()
            settings = ServerSettings(data_dir=self.data_dir, **self._options)
            if settings.workers > 1:
                raise InvalidSetting("an embedded server is one process: use `dnn serve` for several workers")
            self.settings = settings
            main = _serve(settings, started, stop)
            thread = threading.Thread(target=run, args=(main,), name="dnn-server", daemon=True)
            thread.start()
            stack.callback(thread.join)
            stack.callback(stop.set_result, None)
            self.running = started.result()
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    @property
    def address(self) -> str:
        """HOST:PORT of its gRPC transport, for `Client`."""
        return str(self.running.address)

    @property
    def url(self) -> str:
        """Of its HTTP transport. Empty if that is off."""
        return self.settings.url(self.running.http_address) if self.running.http_address else ""


async def _serve(settings: ServerSettings, started: Future[Running], stop: Future[None]) -> None:
    try:
        async with serving(settings, is_embedded=True) as running:
            started.set_result(running)
            await asyncio.wrap_future(stop)
    except Exception as error:
        if started.done():
            raise
        started.set_exception(error)
