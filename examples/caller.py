"""A small service of your own that calls dnn: POST a JSON list of records or rows to /MODEL."""

import json
import os
import signal
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from dnn_client import Client, DnnError, NotFound, Unavailable

MOST_BYTES = 2**20

# DNN_SERVER names the replicas. One client serves every thread, and spreads its calls over them.
client = Client(token=Path(os.environ["TOKEN_FILE"]).read_text())


class Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        try:
            rows = json.loads(self.rfile.read(max(0, min(int(self.headers.get("Content-Length", 0)), MOST_BYTES))))
            # The client would take a string for the path of a file, which a stranger must not get to choose.
            if not isinstance(rows, list) or not all(isinstance(row, list | dict) for row in rows):
                raise ValueError("send a JSON list of records or rows")
            answer = client.predict(self.path.lstrip("/"), rows)
            predictions = answer.values if answer.labels is None else answer.labels
            self.reply(200, {"version": answer.version, "predictions": predictions.tolist()})
        except (DnnError, ValueError) as error:
            self.reply({NotFound: 404, Unavailable: 503}.get(type(error), 400), {"error": str(error)})

    def reply(self, status: int, content: object) -> None:
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(content).encode() + b"\n")


signal.signal(signal.SIGTERM, lambda *_: sys.exit())
ThreadingHTTPServer(("0.0.0.0", 8080), Handler).serve_forever()
