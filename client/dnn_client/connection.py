"""Reaching a server: its address, TLS, the token, retries, and what to say when it fails."""

import json
import os
import socket
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import grpc

from dnn.errors import DnnError, InvalidSetting, LimitExceeded, quoted
from dnn.options import option
from dnn_api.errors import Internal, TimedOut, Unavailable
from dnn_api.names import DEFAULT_ADDRESS, Address, check_token
from dnn_api.status import from_trailers

# Calls that change nothing, or that change nothing more when they are repeated.
REPEATABLE = (
    "Predict",
    "GetModel",
    "Evaluate",
    "Compare",
    "ExplainModel",
    "GetDrift",
    "ListModels",
    "ListVersions",
    "ListAliasMoves",
    "GetWeights",
    "ExportModel",
    "GetJob",
    "ListJobs",
    "CancelJob",
    "GetDataset",
)
RETRIED_CODES = ["UNAVAILABLE", "CANCELLED"]  # a stopping server cancels the calls that it has not begun
BALANCING: dict[str, Any] = {"loadBalancingConfig": [{"round_robin": {}}]}
RETRYING = {
    "methodConfig": [
        {
            "name": [{"service": "dnn.v1.DnnService", "method": method} for method in REPEATABLE],
            "retryPolicy": {
                "maxAttempts": 5,
                "initialBackoff": "0.05s",
                "maxBackoff": "1s",
                "backoffMultiplier": 2,
                "retryableStatusCodes": RETRIED_CODES,
            },
        }
    ],
}
OPTIONS: list[tuple[str, Any]] = [
    ("grpc.max_receive_message_length", -1),
    ("grpc.per_rpc_retry_buffer_size", 2**22),
    ("grpc.use_local_subchannel_pool", 1),  # or a new client would inherit an old one's back-off
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 400),  # within a call's retries, so that it finds a server that is back
    ("grpc.dns_min_time_between_resolutions_ms", 1000),
    ("grpc.http2.max_pings_without_data", 0),
]
PATIENT = [("grpc.keepalive_time_ms", 30_000)]  # finds a server that has vanished under a quiet stream
# Where another server can answer, one that is silent for three seconds is given up. A busy one still answers pings.
IMPATIENT = [
    ("grpc.keepalive_time_ms", 1000),
    ("grpc.keepalive_timeout_ms", 2000),
    ("grpc.http2.ping_timeout_ms", 2000),
    ("grpc.min_reconnect_backoff_ms", 3000),  # which is also the time allowed for connecting
]
USE_TLS = f"write grpcs://HOST:PORT (and give {option('tls.ca')})"
TRUST = f"give its authority's certificate with {option('tls.ca')}"
CLIENT_CERTIFICATE = f"if it wants a client certificate, give {option('tls.cert')} and {option('tls.key')}"
File = str | os.PathLike[str] | None


@dataclass(frozen=True)
class Tls:
    """PEM files. Without `ca`, the system's authorities are trusted. `cert` and `key` are for mutual TLS."""

    ca: File = None
    cert: File = None
    key: File = None


class Connection:
    def __init__(self, server: str | list[str] | None, token: str | None, tls: Tls | None) -> None:
        server = server or os.environ.get("DNN_SERVER") or DEFAULT_ADDRESS
        self.server = server if isinstance(server, str) else ",".join(server)
        parts = [part.strip().removesuffix("/").rpartition("://") for part in self.server.split(",")]
        schemes = {scheme for scheme, _, _ in parts} - {""}
        if not schemes <= {"grpc"} and schemes != {"grpcs"}:
            raise InvalidSetting(
                f"{quoted(self.server)}: write HOST:PORT, grpcs://HOST:PORT, or grpc://HOST:PORT for no TLS"
            )
        self.addresses = [Address.parse(address) for _, _, address in parts]
        self.is_local = all(address.is_loopback for address in self.addresses)
        self.tls = tls or Tls(*(os.environ.get(f"DNN_CLIENT_{name}") or None for name in ("CA", "CERT", "KEY")))
        # In the clear only on this machine, or where the address says so.
        self.is_secure = schemes == {"grpcs"} if schemes else not self.is_local or self.tls != Tls()
        token = (os.environ.get("DNN_TOKEN", "") if token is None else token).strip()
        self.metadata = (("authorization", f"Bearer {check_token(token)}"),) if token else None

    def open(self, library: Any, address: Address, is_patient: bool) -> Any:
        """A channel of `grpc` or of `grpc.aio`."""
        is_listed = len(self.addresses) > 1
        options = [*OPTIONS, ("grpc.service_config", json.dumps(BALANCING if is_listed else BALANCING | RETRYING))]
        if self.is_local:
            options.append(("grpc.enable_http_proxy", 0))
        options += PATIENT if is_patient else IMPATIENT
        if not self.is_secure:
            return library.insecure_channel(f"dns:///{address}", options)
        return library.secure_channel(f"dns:///{address}", self._credentials, options)

    @cached_property
    def has_spare_servers(self) -> bool:
        return len(self.addresses) > 1 or _has_several_hosts(self.addresses[0])

    @cached_property
    def _credentials(self) -> grpc.ChannelCredentials:
        from dnn_client.authorities import system_authorities  # and with it ssl

        if bool(self.tls.cert) != bool(self.tls.key):
            raise InvalidSetting(f"mutual TLS needs both {option('tls.cert')} and {option('tls.key')}")
        ca, key, cert = map(_read_pem, (self.tls.ca, self.tls.key, self.tls.cert))
        return grpc.ssl_channel_credentials(ca or system_authorities(), key, cert)

    @contextmanager
    def explaining(self) -> Iterator[None]:
        """Raises our own error in place of an RpcError."""
        try:
            yield
        except grpc.RpcError as error:
            raise self._explain(error) from None

    def _explain(self, error: Any) -> DnnError:
        if sent := from_trailers(error.trailing_metadata()):
            return sent
        code, details = error.code(), error.details() or ""
        if code in (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.CANCELLED):
            return Unavailable(f"cannot reach a dnn server at {self.server}: {self._advice(details.lower())}")
        if code == grpc.StatusCode.DEADLINE_EXCEEDED:
            return TimedOut(f"the server at {self.server} did not answer in time: try again, or raise the timeout")
        if code == grpc.StatusCode.RESOURCE_EXHAUSTED:
            return LimitExceeded(f"{details} (dnn serve --max-message-mib)")
        if code == grpc.StatusCode.UNIMPLEMENTED:
            return Unavailable(f"{self.server} does not offer this call: it is not a dnn server, or is an older one")
        return Internal(f"the call to {self.server} failed ({code.name}): {details}")

    def _advice(self, details: str) -> str:
        """From gRPC's own account, which alone knows of any proxy and of the authorities that it trusts."""
        if "resolving" in details or "dns" in details:
            return "its name does not resolve"
        if "refused" in details:
            advice = f"start one with `dnn serve`, or name another with {option('server')} or DNN_SERVER"
            # gRPC reports one failure for a name with several addresses, and often it is the idle one's refusal.
            return (
                advice if all(address.is_numeric for address in self.addresses) else f"{advice}. {self._if_running()}"
            )
        if "timeout" in details or "timed out" in details or "unreachable" in details:
            return "it does not answer; check the address and any firewall"
        if "proxy" in details:
            return f"the HTTP proxy did not let the call through ({quoted(details.rpartition('last error: ')[2], 200)})"
        if not self.is_secure:
            return f"it closed the connection; if it uses TLS, {USE_TLS}"
        if "not in peer" in details or "hostname" in details:
            return "its TLS certificate is for another host name; use a name that the certificate lists"
        if "verify" in details:
            return f"its TLS certificate is not trusted; {TRUST}"
        if "handshake" not in details:
            return f"it closed the connection; {CLIENT_CERTIFICATE}"
        return (
            "the TLS handshake failed. If it has no TLS, write grpc://HOST:PORT (the token then travels in the "
            f"clear); {CLIENT_CERTIFICATE}"
        )

    def _if_running(self) -> str:
        if not self.is_secure:
            return f"If it is running and uses TLS, {USE_TLS}"
        return f"If it is running, TLS may have failed: {TRUST}; {CLIENT_CERTIFICATE}"


def _has_several_hosts(address: Address) -> bool:
    try:
        found = [] if address.is_numeric else socket.getaddrinfo(*address, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        return False  # the first call will say so
    return any(hosts > 1 for hosts in Counter(family for family, *_ in set(found)).values())


def _read_pem(path: File) -> bytes | None:
    if path is None:
        return None
    try:
        content = Path(path).read_bytes()
    except OSError as error:
        raise InvalidSetting(f"cannot read {path}: {str(error.strerror).lower()}") from None
    if b"-----BEGIN" not in content:
        raise InvalidSetting(f"{path} is not a PEM file")
    return content
