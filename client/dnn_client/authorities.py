"""The certificate authorities that this system trusts. Left alone, gRPC trusts a list that it ships."""

import os
import ssl
from contextlib import suppress
from pathlib import Path

HASHED_NAME = "[0-9a-f]" * 8 + ".[0-9]"  # as OpenSSL names the certificates in a folder


def system_authorities() -> bytes | None:
    """As PEM, with SSL_CERT_FILE and SSL_CERT_DIR honoured. None leaves the choice to gRPC."""
    if os.environ.get("GRPC_DEFAULT_SSL_ROOTS_FILE_PATH"):
        return None
    paths, found = ssl.get_default_verify_paths(), list[bytes]()
    for file in [*filter(None, [paths.cafile]), *(Path(paths.capath).glob(HASHED_NAME) if paths.capath else ())]:
        with suppress(OSError):  # such as a dangling link
            if (content := Path(file).read_bytes()) not in b"".join(found[:1]):  # the folder repeats the file
                found.append(content)
    if os.name == "nt":  # which keeps them in no file
        found += [ssl.DER_cert_to_PEM_cert(der).encode() for der in ssl.create_default_context().get_ca_certs(True)]
    return b"\n".join(found) or None
