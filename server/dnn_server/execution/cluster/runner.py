"""Training as Ray tasks, behind the interface of the local workers."""

import asyncio
import socket
from collections.abc import AsyncGenerator
from contextlib import suppress
from enum import Enum, auto
from itertools import count
from typing import Self

import msgspec

from dnn._system.lazy import check_extra
from dnn_api.errors import WorkerDied
from dnn_server.execution.cluster.messages import Died, Heartbeat, Lost, News, Order, Relayed
from dnn_server.execution.processes import spawn
from dnn_server.execution.training.reports import LONGEST_LINE, Report, Waiting, to_line
from dnn_server.execution.training.runner import Slots
from dnn_server.execution.training.work import Work
from dnn_server.faults import log

SUBMITTED = 256  # tasks at once, unless --job-slots says otherwise; Ray decides which of them run
CONNECT_SECONDS, SILENCE_SECONDS, RECONNECT_SECONDS = 30, 10, 2
PENDING_SECONDS = 5  # a task that has not started by then is reported as waiting
NEWS: msgspec.json.Decoder[News] = msgspec.json.Decoder(News)


class Change(Enum):
    """What befalls every run at once."""

    CONNECTED = auto()
    LOST = auto()
    STOPPING = auto()


class RayRunner:
    def __init__(self, address: str, slots: int) -> None:
        check_extra("ray", "ray", "training on a Ray cluster")
        self.address = address
        self.slots = Slots(slots or SUBMITTED)
        self._cpus = 0
        self._driver: asyncio.StreamWriter | None = None  # while the cluster answers
        self._inboxes: dict[int, asyncio.Queue[Report | Died | Change]] = {}
        self._numbers = count(1)

    async def __aenter__(self) -> Self:
        self._connector = asyncio.create_task(self._stay_connected())
        return self

    async def __aexit__(self, *_: object) -> None:
        self._connector.cancel()
        await asyncio.wait([self._connector])

    @property
    def parallel(self) -> int:
        return max(1, min(self._cpus, self.slots.count))

    async def run(self, work: Work, stopping: asyncio.Event) -> AsyncGenerator[Report]:
        number, inbox = next(self._numbers), asyncio.Queue[Report | Died | Change]()
        self._inboxes[number] = inbox
        stopper = asyncio.create_task(stopping.wait())
        stopper.add_done_callback(lambda _: inbox.put_nowait(Change.STOPPING))
        inbox.put_nowait(Change.CONNECTED if self._driver else Change.LOST)
        is_pending = False
        try:
            while True:
                try:
                    async with asyncio.timeout(PENDING_SECONDS if is_pending else None):
                        message = await inbox.get()
                except TimeoutError:
                    message = Waiting("it waits for a free CPU on the Ray cluster")
                is_pending = message is Change.CONNECTED
                match message:
                    case Change.STOPPING:  # its last checkpoint is already here
                        return
                    case Change.CONNECTED:
                        self._order(number, work)
                    case Change.LOST:
                        yield Waiting(
                            f"the Ray cluster at {self.address} cannot be reached; the job goes on when it can"
                        )
                    case Died(why=why):
                        raise WorkerDied(f"its Ray task ended ({why})")
                    case _:
                        yield message
        finally:
            stopper.cancel()
            del self._inboxes[number]
            self._order(number, None)

    def _order(self, number: int, work: Work | None) -> None:
        if self._driver and not self._driver.is_closing():
            self._driver.write(to_line(Order(number, work)))

    def _set_driver(self, driver: asyncio.StreamWriter | None) -> None:
        if driver is not self._driver:
            self._driver = driver
            for inbox in self._inboxes.values():
                inbox.put_nowait(Change.CONNECTED if driver else Change.LOST)

    async def _stay_connected(self) -> None:
        while True:
            try:
                why = await self._connect()
            except (OSError, ValueError) as error:
                why = str(error)
            log.warning("cannot reach the Ray cluster at %s (%s); trying again", self.address, why)
            await asyncio.sleep(RECONNECT_SECONDS)

    async def _connect(self) -> str:
        """Until the cluster is lost. Returns why."""
        ours, theirs = socket.socketpair()
        with theirs:
            module = ["dnn_server.execution.cluster.driver", self.address]
            process = spawn(theirs, module, {"RAY_USAGE_STATS_ENABLED": "0"}, quiet=True)
        reader, writer = await asyncio.open_unix_connection(sock=ours, limit=LONGEST_LINE)
        try:
            return await self._dispatch(reader, writer)
        finally:
            self._set_driver(None)
            process.kill()
            writer.close()
            await asyncio.to_thread(process.wait)

    async def _dispatch(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> str:
        with suppress(TimeoutError, ConnectionError):
            async with asyncio.timeout(CONNECT_SECONDS) as silence:
                while (line := await reader.readline()).endswith(b"\n"):
                    news = NEWS.decode(line)
                    if isinstance(news, Lost):
                        return news.why
                    if isinstance(news, Heartbeat):
                        silence.reschedule(asyncio.get_running_loop().time() + SILENCE_SECONDS)
                        if not self._driver:
                            log.info("connected to the Ray cluster at %s, which has %d CPUs", self.address, news.cpus)
                        self._cpus = news.cpus
                        self._set_driver(writer)
                    elif inbox := self._inboxes.get(news.run):
                        inbox.put_nowait(news.report if isinstance(news, Relayed) else news)
        return "it does not answer"
