"""Several read-only servers on one port. The kernel spreads connections over them."""

import asyncio
import json
import os
import signal
import socket
import sys
import threading
from contextlib import ExitStack, suppress
from dataclasses import asdict, replace

from dnn.errors import DnnError
from dnn_api.names import Address
from dnn_server.app import GRACE_SECONDS, Running
from dnn_server.faults import log
from dnn_server.runtime import logs, process
from dnn_server.settings import OFF, CannotStart, ServerSettings
from dnn_server.transports.ports import bind, bind_http

READY = "ready"
RESPAWN_SECONDS = 0.5


def supervise(settings: ServerSettings) -> None:
    """Returns after SIGTERM or Ctrl-C."""
    logs.configure(settings.log_format)
    # Once, here: the workers would share a used port in silence.
    with ExitStack() as stack:
        with ExitStack() as trial:
            address, _ = bind(settings.address, "--listen", trial)
            http_address, _ = bind_http(settings, trial)
        for each in filter(None, (address, http_address)):
            stack.enter_context(_holder(each))
        asyncio.run(_supervise(replace(settings, listen=str(address), http=str(http_address or OFF))))


def _holder(address: Address) -> socket.socket:
    """Bound and not listening, it keeps the port ours while a worker is replaced."""
    family, _, _, _, where = socket.getaddrinfo(*address, type=socket.SOCK_STREAM)[0]
    holder = socket.socket(family)
    for option in (socket.SO_REUSEADDR, socket.SO_REUSEPORT):
        holder.setsockopt(socket.SOL_SOCKET, option, 1)
    holder.bind(where)
    return holder


async def _supervise(settings: ServerSettings) -> None:
    stop = process.stop_signal()
    workers = [_Worker(settings, index) for index in range(settings.workers)]
    try:
        for outcome in await asyncio.gather(*(worker.start() for worker in workers), return_exceptions=True):
            if outcome:
                raise outcome
        process.announce(settings.address, settings.http_address, settings)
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
