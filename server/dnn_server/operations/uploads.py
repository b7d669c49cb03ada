"""Receiving a file in pieces, against its declared size and hash."""

import asyncio
import hashlib
import secrets
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path

from dnn._system.files import sync
from dnn.errors import DamagedFile, InvalidInput
from dnn_api.errors import TimedOut
from dnn_api.names import check_sha256
from dnn_api.v1 import dnn_pb2 as pb
from dnn_server.storage.folder import PRIVATE_FILE, make_folder, restrict

STALL_SECONDS = 300

Piece = pb.UploadDatasetRequest | pb.ImportModelRequest


async def next_piece(pieces: AsyncIterator[Piece]) -> Piece | None:
    try:
        async with asyncio.timeout(STALL_SECONDS):
            return await anext(pieces, None)
    except TimeoutError:
        raise TimedOut(f"the upload sent nothing for {STALL_SECONDS} seconds: send it again") from None


async def first_piece(pieces: AsyncIterator[Piece]) -> Piece:
    first = await next_piece(pieces)
    if first is None or first.header.size <= 0:
        raise InvalidInput("an upload starts with a header that has the file's size and SHA-256")
    check_sha256(first.header.sha256)
    return first


@contextmanager
def blaming_the_caller() -> Iterator[None]:
    """Damage in an upload is no fault of our storage."""
    try:
        yield
    except DamagedFile as error:
        raise InvalidInput(error.template) from None


@asynccontextmanager
async def received(first: Piece, pieces: AsyncIterator[Piece], folder: Path) -> AsyncIterator[Path]:
    """The whole file, on the disk. It is removed afterwards, unless it has been moved."""
    path, digest, size = make_folder(folder) / f"{secrets.token_hex(8)}.upload", hashlib.sha256(), 0
    try:
        with path.open("xb") as file:
            restrict(path, PRIVATE_FILE)

            def keep(chunk: bytes) -> None:
                digest.update(chunk)
                file.write(chunk)

            piece: Piece | None = first
            while piece is not None:
                chunk = piece.chunk
                size += len(chunk)
                if size > first.header.size:
                    raise InvalidInput(f"the upload is longer than the {first.header.size:,} bytes declared")
                await asyncio.to_thread(keep, chunk)
                piece = await next_piece(pieces)
        # gRPC ends a cancelled upload as it ends a complete one. Only the size tells them apart.
        if size < first.header.size:
            raise InvalidInput(f"the upload ended after {size:,} of {first.header.size:,} bytes: send it again")
        if digest.hexdigest() != first.header.sha256:
            raise InvalidInput("the upload does not match its declared SHA-256: send it again")
        await asyncio.to_thread(sync, path)
        with blaming_the_caller():
            yield path
    finally:
        path.unlink(missing_ok=True)
