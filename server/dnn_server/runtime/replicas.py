"""Several read-only servers on one port. The kernel spreads connections over them."""

import asyncio
import json
import os
import signal
import socket
import sys
import threading
from contextlib import suppress
from dataclasses import asdict, replace

from dnn.errors import DnnError
from dnn_server.app import GRACE_SECONDS, Running
from dnn_server.faults import log
from dnn_server.grpc.listening import check_free
from dnn_server.runtime import logs, process
from dnn_server.settings import CannotStart, ServerSettings

READY = "ready"
RESPAWN_SECONDS = 0.5


def supervise(settings: ServerSettings) -> None:
    """Returns after SIGTERM or Ctrl-C."""
    logs.configure(settings.log_format)
    check_free(settings.address)  # once, here: the workers would share a used port in silence
    # Bound and not listening, it keeps the port ours while a worker is replaced, and settles a port of 0.
    family, _, _, _, where = socket.getaddrinfo(*settings.address, type=socket.SOCK_STREAM)[0]
    with socket.socket(family) as holder:
        for option in (socket.SO_REUSEADDR, socket.SO_REUSEPORT):
            holder.setsockopt(socket.SOL_SOCKET, option, 1)
        holder.bind(where)
        address = settings.address._replace(port=holder.getsockname()[1])
        asyncio.run(_supervise(replace(settings, listen=str(address))))


async def _supervise(settings: ServerSettings) -> None:
    stop = process.stop_signal()
    workers = [_Worker(settings, index) for index in range(settings.workers)]
    try:
        for outcome in await asyncio.gather(*(worker.start() for worker in workers), return_exceptions=True):
            if outcome:
                raise outcome
        process.announce(settings.address, settings)
        keepers = [asyncio.create_task(worker.keep_alive()) for worker in workers]
        await stop.wait()
        for keeper in keepers:
            keeper.cancel()
    finally:
        await asyncio.gather(*(worker.stop() for worker in workers))


class _Worker:
    def __init__(self, settings: ServerSettings, index: int) -> None:
        self.settings = replace(
            settings,
            metrics_port=settings.metrics_port and settings.metrics_port + index,
            health_socket=None if index else settings.health_socket,
        )
        self.child: asyncio.subprocess.Process | None = None

    async def start(self) -> None:
        pipe = asyncio.subprocess.PIPE
        self.child = await asyncio.create_subprocess_exec(
            sys.executable, "-P", "-m", __spec__.name, stdin=pipe, stdout=pipe
        )
        assert self.child.stdin and self.child.stdout
        # Over the pipe, because arguments would show the tokens to every user.
        self.child.stdin.write(json.dumps(asdict(self.settings), default=str).encode() + b"\n")
        if (answer := (await self.child.stdout.readline()).decode().strip()) != READY:
            raise CannotStart(answer or "a worker ended while it was starting")

    async def keep_alive(self) -> None:
        while self.child:
            status = await self.child.wait()
            await asyncio.sleep(RESPAWN_SECONDS)
            log.warning("worker %d ended with status %d; starting another", self.child.pid, status)
            try:
                await self.start()
            except (CannotStart, OSError) as error:
                log.error("%s", error)

    async def stop(self) -> None:
        if self.child:
            with suppress(ProcessLookupError):
                self.child.terminate()
                try:
                    await asyncio.wait_for(self.child.wait(), GRACE_SECONDS + 1)
                except TimeoutError:
                    self.child.kill()


def _work() -> None:
    def stop_with_supervisor() -> None:
        os.read(0, 1)
        os.kill(os.getpid(), signal.SIGTERM)

    def on_ready(_: Running) -> None:
        print(READY, flush=True)

    settings = ServerSettings(**json.loads(input()))
    threading.Thread(target=stop_with_supervisor, daemon=True).start()
    try:
        process.serve(settings, on_ready)
    except DnnError as error:
        print(error, flush=True)


if __name__ == "__main__":
    _work()
