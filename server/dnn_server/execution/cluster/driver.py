"""The Ray driver, in a process of its own: Ray ends a driver whose cluster is gone, and Predict must go on."""

import logging
import os
import signal
import socket
import sys
import threading
import time
from functools import lru_cache
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import ray

from dnn._system.files import write_atomically
from dnn.encoding.pretrained.catalogue import ENCODERS
from dnn.encoding.pretrained.store import EncoderStore
from dnn_server.execution.cluster.messages import Died, Heartbeat, Lost, News, Order, Relayed
from dnn_server.execution.cluster.task import train_on_node
from dnn_server.execution.training.reports import failure, to_line
from dnn_server.execution.training.work import Work

HEARTBEAT_SECONDS = 1


class Driver:
    def __init__(self, server: socket.socket) -> None:
        self.server = server
        self.sending, self.putting = threading.Lock(), threading.Lock()
        self.tasks: dict[int, Any] = {}  # None until it has been submitted
        self.largest_node = 0

    def send(self, news: News) -> None:
        with self.sending:
            self.server.sendall(to_line(news))

    def listen(self) -> None:
        try:
            for order in map(msgspec.json.Decoder(Order).decode, self.server.makefile("rb")):
                if order.work:
                    self.tasks[order.run] = None
                    threading.Thread(target=self.relay, args=(order.run, order.work), daemon=True).start()
                elif (task := self.tasks.pop(order.run, None)) is not None:
                    ray.cancel(task)
        finally:  # the server is gone, or will start another driver. Ray ends a driver's tasks with it.
            os._exit(1)

    def beat(self) -> None:
        while True:
            cpus = [int(node["Resources"].get("CPU", 0)) for node in ray.nodes() if node["Alive"]]  # type: ignore[no-untyped-call]
            self.largest_node = max(cpus, default=0)
            self.send(Heartbeat(sum(cpus)))
            time.sleep(HEARTBEAT_SECONDS)

    def relay(self, run: int, work: Work) -> None:
        folder = Path(work.folder)
        try:
            task = self.submit(work)
            self.tasks.update({run: task} if run in self.tasks else {})
            if run not in self.tasks:
                ray.cancel(task)
            for reference in task:
                report, content = ray.get(reference)
                if content is not None and run in self.tasks:
                    write_atomically(folder / Path(report.file).name, content)
                self.send(Relayed(run, report))
            self.send(Died(run, "it ended without a result"))
        except ray.exceptions.RayError as error:
            self.send(Died(run, f"{type(error).__name__}: {str(error).strip().splitlines()[-1][:300]}"))
        except Exception as error:
            self.send(Relayed(run, failure(error)))

    def submit(self, work: Work) -> Any:
        spec = ENCODERS.get(work.embedding.schema.encoder if work.embedding else work.config.encoder)
        store = EncoderStore(Path(work.encoders))
        with self.putting:
            datasets = [_put(path) if path else None for path in (work.dataset, work.validation)]
            encoder = [_put(str(store.path(file))) for file in spec.files] if spec else []
        paths = {"checkpoint": Path(work.checkpoint), "parent": Path(work.parent), "embeddings": Path(work.embeddings)}
        files = {name: path.read_bytes() for name, path in paths.items() if path.is_file()}
        # A sweep fills the cluster with trials, which is more efficient than threads.
        cpus = 1 if work.origin.trial and work.config.members > 1 else min(work.config.threads, self.largest_node or 1)
        # No retries by Ray: the server retries, from the newest checkpoint.
        return _remote.options(num_cpus=cpus, max_retries=0, name=f"dnn job {work.origin.job}").remote(
            work, *datasets, files, cpus, *encoder
        )


_remote: Any = ray.remote(train_on_node)


@lru_cache(maxsize=8)
def _put(path: str) -> Any:
    """The path of a dataset or an encoder's file has its hash in it, so it goes into the cluster once for all jobs."""
    return ray.put(np.asarray(np.memmap(path, np.uint8, "r")))


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    driver = Driver(socket.socket(fileno=0))
    threading.Thread(target=driver.listen, daemon=True).start()
    try:
        ray.init(sys.argv[1], log_to_driver=False, logging_level=logging.ERROR)
        driver.beat()
    except Exception as error:
        driver.send(Lost(" ".join(str(error).split())[:300]))
    os._exit(1)


if __name__ == "__main__":
    main()
