"""Every server setting and limit. Each is a flag of `dnn serve`, a DNN_* variable and an argument of `Server`."""

import re
import sys
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal
from urllib.parse import quote

import platformdirs

from dnn._system.resources import usable_memory
from dnn.data.reading import Reading
from dnn.errors import DnnError, InvalidSetting, LimitExceeded, quoted
from dnn.options import Help, declared, flag
from dnn_api.names import DEFAULT_ADDRESS, DEFAULT_HTTP_PORT, Address

if TYPE_CHECKING:
    from dnn.data.dataset import Dataset

MIB = 2**20
SERVER_BYTES = 100 * MIB  # of an idle one
OFF = "off"
ORIGIN = re.compile(r"https?://[a-z0-9.:\[\]-]+")
COUNTS_OF_OTHERS = ("max_streams", "max_queued_jobs")
SERVING, TRAINING, ACCESS, WATCHING, LIMITS = "Serving", "Training", "Access", "Metrics and logs", "Limits"


class CannotStart(DnnError):
    """The port, the data folder or a certificate cannot be used."""


def _setting(default: Any, group: str, text: str, low: float = 0, high: float = 2**62, secret: bool = False) -> Any:
    return declared(default, Help(group, text), secret=secret, range=(low, high))


@dataclass(frozen=True)
class ServerSettings:
    listen: str = _setting(DEFAULT_ADDRESS, SERVING, "HOST:PORT for gRPC. Any address but loopback needs tokens.")
    http: str = _setting(
        "", SERVING, f"HOST:PORT for HTTP, or {OFF}. By default gRPC's host, on port {DEFAULT_HTTP_PORT} or a free one."
    )
    root_path: str = _setting("", SERVING, "The path prefix that a proxy strips from HTTP calls, such as /dnn.")
    data_dir: Path = _setting(platformdirs.user_data_path("dnn"), SERVING, "Where models, jobs and datasets are kept.")
    read_only: bool = _setting(False, SERVING, "Only serve the models in the data folder, as a replica.")
    workers: int = _setting(1, SERVING, "With --read-only: how many processes share the port.", 1, 256)
    job_slots: int = _setting(
        0, TRAINING, "CPUs for training; a job takes one, and borrows any that are idle. 0 means all usable CPUs."
    )
    ray: str = _setting("", TRAINING, "Train on the Ray cluster at this HOST:PORT, of which this machine is a node.")
    worker_nice: int = _setting(2, TRAINING, "Workers' niceness. At 19 they leave a busy CPU to other programs.", 0, 19)
    stall_seconds: float = _setting(15.0, TRAINING, "A worker that does nothing for this long is replaced.", 0.1)
    checkpoint_seconds: float = _setting(2.0, TRAINING, "The least time between a job's checkpoints.")
    encoders_dir: Path | None = _setting(None, TRAINING, "A folder of pretrained encoders, in place of downloads.")
    keep_datasets_hours: float = _setting(24.0, TRAINING, "How long a dataset that no job needs is kept.")

    admin_token: str = _setting("", ACCESS, "The token that may do everything.", secret=True)
    predict_token: str = _setting("", ACCESS, "The token that may only predict.", secret=True)
    tls_cert: Path | None = _setting(None, ACCESS, "The server's certificate chain (PEM). Turns TLS on.")
    tls_key: Path | None = _setting(None, ACCESS, "The certificate's private key (PEM).")
    tls_client_ca: Path | None = _setting(None, ACCESS, "Admit only clients with a certificate from this CA (PEM).")
    cors_origins: str = _setting("", ACCESS, "The web origins that may call HTTP from a browser, with commas between.")

    metrics_port: int = _setting(0, WATCHING, "Serve Prometheus metrics on this port. 0 means none.", 0, 65535)
    metrics_host: str = _setting("127.0.0.1", WATCHING, "The address for metrics, which need no token.")
    health_socket: Path | None = _setting(None, WATCHING, "A Unix socket that answers `dnn health --socket`.")
    log_format: Literal["text", "json"] = _setting("text", WATCHING, "Of the log on stderr.")

    max_dataset_mib: int = _setting(16384, LIMITS, "Limit on one dataset, and on one file that comes by HTTP.", 1)
    max_columns: int = _setting(200_000, LIMITS, "Limit on a dataset's columns or pixels.", 1)
    max_classes: int = _setting(10_000, LIMITS, "Limit on a model's classes or targets.", 1)
    max_parameters: int = _setting(100_000_000, LIMITS, "Limit on a model's parameters.", 1)
    max_training_mib: int = _setting(8192, LIMITS, "Limit on one job's estimated memory.", 1)
    max_queued_jobs: int = _setting(1000, LIMITS, "Limit on jobs that have not ended.", 1)
    max_trials: int = _setting(1000, LIMITS, "Limit on one sweep's trials.", 1)
    max_message_mib: int = _setting(32, LIMITS, "Limit on one request, and on one answer's outputs.", 1, 2047)
    max_calls_mib: int = _setting(1024, LIMITS, "Memory for predictions in flight, and as much for admin calls.", 1)
    max_pictures: int = _setting(1000, LIMITS, "Limit on the pictures in one request.", 1)
    max_megapixels: int = _setting(Reading.max_megapixels, LIMITS, "Limit on one picture, as it is decoded.", 1)
    max_expansion: int = _setting(Reading.max_expansion, LIMITS, "Limit on an upload's unpacked size over its own.", 1)
    max_streams: int = _setting(2000, LIMITS, "Limit on open prediction streams, and as many for admin calls.", 1)
    max_loaded_mib: int = _setting(2048, LIMITS, "Memory for loaded models. The least recently used go first.", 1)

    def __post_init__(self) -> None:
        Address.parse(self.listen)
        if self.http not in ("", OFF):
            Address.parse(self.http, DEFAULT_HTTP_PORT)
        for origin in self.origins:
            if not ORIGIN.fullmatch(origin):
                raise InvalidSetting(f"{quoted(origin)} is not an origin: write one such as https://app.example.com")
        for setting in fields(self):
            value, (low, high) = getattr(self, setting.name), setting.metadata["range"]
            if isinstance(value, int | float) and not low <= value <= high:
                bound = f"at most {high:,}" if value > high else f"at least {low}"
                raise InvalidSetting(f"{flag(setting.name)} must be {bound}, got {value}")
            if isinstance(value, str | Path) and setting.type in (Path, Path | None):
                object.__setattr__(self, setting.name, Path(value).expanduser().absolute())
        if bool(self.tls_cert) != bool(self.tls_key) or (self.tls_client_ca and not self.tls_cert):
            raise InvalidSetting("TLS needs both --tls-cert and --tls-key")
        if "://" in self.ray:  # streaming generators do not work over Ray's client protocol
            raise InvalidSetting(
                "--ray takes the cluster's HOST:PORT, not a ray:// URL: run the server on one of its nodes"
            )
        if self.ray and self.read_only:
            raise InvalidSetting("--ray is for training, which a read-only server does not do")
        if self.workers > 1 and sys.platform == "darwin":
            raise InvalidSetting("macOS gives all of a shared port's connections to one process: leave out --workers")
        if self.workers > 1 and not self.read_only:
            raise InvalidSetting(
                "--workers needs --read-only: one process writes a data folder. For training, see --job-slots"
            )

    @property
    def needs_tokens(self) -> bool:
        return bool(self.admin_token or self.predict_token or self.public_addresses)

    @property
    def public_addresses(self) -> list[Address]:
        return [address for address in (self.address, self.http_address) if address and not address.is_loopback]

    @property
    def address(self) -> Address:
        return Address.parse(self.listen)

    @property
    def http_address(self) -> Address | None:
        if not self.http:
            return self.address._replace(port=DEFAULT_HTTP_PORT)
        return None if self.http == OFF else Address.parse(self.http, DEFAULT_HTTP_PORT)

    @property
    def http_root(self) -> str:
        """`root_path` with a slash before it and none after, or empty."""
        return f"/{quote(self.root_path.strip('/'), safe='/%')}".removesuffix("/")

    @property
    def origins(self) -> list[str]:
        return [origin.strip().lower().removesuffix("/") for origin in self.cors_origins.split(",") if origin.strip()]

    @cached_property
    def training_memory(self) -> int:
        """For all running jobs together, in bytes. A quarter of what there is stays for serving."""
        usable = usable_memory()
        return max(0, usable - max(SERVER_BYTES, usable // 4))

    @property
    def job_memory(self) -> int:
        """The most for one job on this machine, or for reading its file."""
        return min(self.max_training_mib * MIB, self.training_memory)

    @cached_property
    def calls_memory(self) -> int:
        return min(self.max_calls_mib * MIB, usable_memory() // 4)

    def url(self, http_address: Address) -> str:
        return f"{'https' if self.tls_cert else 'http'}://{http_address}"

    def check_pictures(self, count: int, pixels: int) -> None:
        """Before they are decoded. `pixels` are those of one, once it is prepared."""
        self.check("max_pictures", count, "the number of pictures")
        self.check("max_columns", pixels, "the number of pixels")
        self.check("max_message_mib", count * pixels, "the size of the prepared pictures")

    def check_dataset(self, data: "Dataset") -> None:
        self.check("max_columns", data.features, "the number of columns")
        self.check("max_classes", len(data.targets), "the number of targets")

    def check(self, limit: str, amount: int, what: str) -> None:
        """Refuses an amount above the named limit. For a limit in MiB, the amount is in bytes."""
        most, unit = getattr(self, limit), ""
        if limit.endswith("_mib"):
            amount, unit = -(-amount // MIB), " MiB"
        if amount > most:
            error = LimitExceeded(
                f"{what}: {amount:,}{unit} is over this server's limit of {most:,}{unit} (dnn serve {flag(limit)})"
            )
            error.is_passing = limit in COUNTS_OF_OTHERS
            raise error
