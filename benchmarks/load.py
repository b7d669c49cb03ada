"""Loads a server with h2load, and confirms that what came back were predictions."""

import json
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

import grpc
import httpx
import numpy as np

from benchmarks.measuring import on_core


@dataclass
class Load:
    address: str
    method: str
    request: bytes
    body: Path
    in_flight: int
    messages: int = 1  # in one call
    seconds: float = 2  # of a run

    def __post_init__(self):
        self.body.write_bytes((b"\0" + len(self.request).to_bytes(4, "big") + self.request) * self.messages)
        with grpc.insecure_channel(self.address) as channel:
            self.reply = next(channel.stream_stream(self.method)(iter([self.request]), timeout=30))
        self.calls = 4 * self.in_flight

    def rate(self):
        """Messages a second. Each run sizes the next to take about `seconds`."""
        per_second = float(re.search(r"([\d.]+) req/s", self._run(on_core(-1), self.calls))[1])
        self.calls = max(self.in_flight, int(per_second * self.seconds))
        return per_second * self.messages

    def p99(self):
        """In milliseconds."""
        log = self.body.with_suffix(".log")
        log.unlink(missing_ok=True)
        self._run([], 5000, f"--log-file={log}")
        return np.quantile(np.loadtxt(log)[:, 2], 0.99) / 1000

    def _run(self, prefix, calls, *flags):
        command = [*prefix, "h2load", "-n", calls, "-d", self.body, *self._protocol(), *flags]
        output = subprocess.check_output(
            [*map(str, command), f"http://{self.address}{self.method}"], text=True, timeout=120
        )
        self._check(output, calls)
        return output

    def _protocol(self):
        return ["-m", self.in_flight, "-H", "content-type: application/grpc", "-H", "te: trailers"]

    def _check(self, output, calls):
        """A gRPC error is an HTTP 200 with no body, so count the bytes."""
        received = int(re.search(r"\((\d+)\) data", output)[1])
        assert received == calls * self.messages * (5 + len(self.reply)), output


class JsonLoad(Load):
    """Over HTTP/1.1, with a connection for each call in flight."""

    def __post_init__(self):
        self.body.write_text(json.dumps(self.request))
        self.reply = httpx.post(f"http://{self.address}{self.method}", json=self.request, trust_env=False).json()
        self.calls = 4 * self.in_flight

    def _protocol(self):
        return ["--h1", "-c", self.in_flight, "-H", "content-type: application/json"]

    def _check(self, output, calls):
        assert f"status codes: {calls} 2xx" in output, output
