"""The log, on standard error: lines for a person, or JSON for a collector."""

import json
import logging
from datetime import UTC, datetime

from dnn_server.faults import log

FIELDS = ("job", "model", "version")  # that a record may have as `extra`


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "pid": record.process,
            "message": record.getMessage(),
        }
        entry |= {name: value for name in FIELDS if (value := getattr(record, name, None))}
        return json.dumps(entry | {"traceback": self.formatException(record.exc_info)} if record.exc_info else entry)


def configure(log_format: str) -> None:
    handler = logging.StreamHandler()
    text = logging.Formatter("%(asctime)s %(levelname)s %(message)s", "%Y-%m-%d %H:%M:%S")
    handler.setFormatter(JsonFormatter() if log_format == "json" else text)
    logging.basicConfig(handlers=[handler])
    log.setLevel(logging.INFO)
    # gRPC's word for a caller who left while its answer was on the way.
    logging.getLogger("grpc._cython.cygrpc").addFilter(lambda record: "ExecuteBatchError" not in record.getMessage())
