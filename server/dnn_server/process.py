"""A server as a process of its own: logs, signals and BLAS threads."""

import asyncio
import logging
import signal

from threadpoolctl import threadpool_limits

from dnn_server.app import run, serving
from dnn_server.faults import log
from dnn_server.settings import ServerSettings


def serve(settings: ServerSettings) -> None:
    """Returns after SIGTERM or Ctrl-C."""
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", datefmt="%Y-%m-%d %H:%M:%S")
    log.setLevel(logging.INFO)
    # Calls are many and small, and idle BLAS threads would spin on the CPUs that training uses.
    with threadpool_limits(1, "blas"):
        run(_until_signalled(settings))


async def _until_signalled(settings: ServerSettings) -> None:
    stop = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    async with serving(settings) as running:
        log.info("listening on %s, with data in %s", running.address, settings.data_dir)
        if running.needs_token:
            log.info("calls need a token, which `dnn token` prints")
        await stop.wait()
        log.info("stopping")
