"""Health on a Unix socket, for a container's own check, which then needs no address, token or certificate."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from pathlib import Path

from dnn_server.settings import CannotStart


@asynccontextmanager
async def health_socket(path: Path, is_serving: Callable[[], Awaitable[bool]]) -> AsyncIterator[None]:
    async def answer(_: asyncio.StreamReader, caller: asyncio.StreamWriter) -> None:
        caller.write(b"SERVING" if await is_serving() else b"NOT_SERVING")
        caller.close()

    try:
        server = await asyncio.start_unix_server(answer, path)
    except OSError as error:
        raise CannotStart(f"cannot listen on {path} ({error.strerror}): choose another --health-socket") from None
    try:
        yield
    finally:
        server.close()
