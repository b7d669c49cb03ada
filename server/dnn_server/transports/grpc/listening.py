"""The server's port, with TLS if it is configured."""

from pathlib import Path

import grpc

from dnn_api.names import Address
from dnn_server.settings import MIB, CannotStart, ServerSettings
from dnn_server.transports.grpc.reads import WINDOW_BYTES

REPLICA_CONNECTION_SECONDS = 60


def server_options(settings: ServerSettings) -> list[tuple[str, int]]:
    # A client looks a name up again when a connection ends, and so finds replicas that were added.
    ageing = [("grpc.max_connection_age_ms", REPLICA_CONNECTION_SECONDS * 1000)] if settings.read_only else []
    return [
        *ageing,
        ("grpc.so_reuseport", int(settings.workers > 1)),  # by default a used port is shared in silence
        ("grpc.max_receive_message_length", settings.max_message_mib * MIB),
        # A fixed flow-control window. One that adapts lets whole messages arrive that nobody has asked to read.
        ("grpc.http2.bdp_probe", 0),
        ("grpc.http2.lookahead_bytes", WINDOW_BYTES),
        # Let clients ping a quiet stream, and find those that have vanished.
        ("grpc.keepalive_permit_without_calls", 1),
        ("grpc.http2.min_ping_interval_without_data_ms", 1000),
        ("grpc.http2.max_ping_strikes", 0),
        ("grpc.keepalive_time_ms", 120_000),
    ]


def listen(server: grpc.aio.Server, settings: ServerSettings) -> Address:
    """Returns the address, with the port that was chosen if it was 0."""
    address = settings.address
    try:
        if settings.tls_cert and settings.tls_key:
            credentials = _credentials(settings.tls_cert, settings.tls_key, settings.tls_client_ca)
            return address._replace(port=server.add_secure_port(str(address), credentials))
        return address._replace(port=server.add_insecure_port(str(address)))
    except RuntimeError:
        raise CannotStart(f"cannot listen on {address}: choose another address with --listen") from None


def _credentials(certificate: Path, key: Path, client_ca: Path | None) -> grpc.ServerCredentials:
    roots = client_ca.read_bytes() if client_ca else None
    return grpc.ssl_server_credentials([(key.read_bytes(), certificate.read_bytes())], roots, bool(roots))
