"""A URL may hold a password or a signature, so no message shows it whole."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote

from dnn.errors import DnnError, InvalidInput, plain, quoted

URL = re.compile(r"(?P<scheme>[A-Za-z][\w+.-]+)://(?P<authority>[^/?#]*)(?P<path>[^?]*)\??(?P<query>.*)", re.DOTALL)
BUCKET_SCHEMES, WEB_SCHEMES = ("s3", "gs"), ("https", "http")
SECRET_PARAMETER = re.compile(r"[&;][^=&;]*(?:pass|pwd|secret|token|key|sig|cred|connect)[^=&;]*=([^&;]+)", re.I)
CONNECTION_STRING = re.compile(r"(://|\b(?:password|pwd)\s*=).*", re.IGNORECASE | re.DOTALL)
HOST_AND_PORT = re.compile(r"[^:]*|.*\]|.*:[0-9]+")


def shown_path(path: str) -> str:
    """For a message. What was meant as a URL or a connection string, but is none, may hold a password too."""
    return CONNECTION_STRING.sub(r"\1...", path)


def is_url(x: Any) -> bool:
    return isinstance(x, str) and bool(URL.fullmatch(x))


@dataclass(frozen=True, repr=False)
class Url:
    text: str
    scheme: str
    user: str  # and `password`, decoded
    password: str
    host: str  # with any port
    path: str
    query: str

    @classmethod
    def of(cls, text: str) -> "Url":
        match = URL.fullmatch(text)
        assert match
        scheme, (credentials, _, host) = match["scheme"].lower(), match["authority"].rpartition("@")
        # A password with one of / ? # ends the authority early, and its rest would be shown as a host or a path.
        has_late_at = "@" in match["path"] + match["query"]
        is_port = scheme in WEB_SCHEMES and not credentials and HOST_AND_PORT.fullmatch(host)
        is_cut = has_late_at and ":" in match["authority"] and not is_port
        if is_cut or "@" in credentials.partition(":")[2]:
            raise InvalidInput(
                f"the {scheme}:// URL is ambiguous: in a password, write @ as %40, / as %2F, ? as %3F and # as %23"
            )
        user, _, password = credentials.partition(":")
        path = match["path"].partition("#")[0] if scheme in WEB_SCHEMES else match["path"]
        return cls(text, scheme, unquote(user), unquote(password), host, path, match["query"])

    @property
    def name(self) -> str:
        """For messages."""
        name = f"{self.scheme}://{self.host}{self.path}"
        return plain(name.partition(";")[0] if self.is_database else name)  # ODBC's options follow a semicolon

    @property
    def is_database(self) -> bool:
        return self.scheme not in BUCKET_SCHEMES + WEB_SCHEMES

    @contextmanager
    def explaining(self, advice: str = "") -> Iterator[None]:
        """Turns a library's error into ours. The cause is dropped, since a traceback would show its text."""
        try:
            yield
        except DnnError:
            raise
        except Exception as error:  # each driver has errors of its own
            cause = self._without_secrets(" ".join(str(getattr(error, "orig", error)).split()))
        else:
            return
        raise InvalidInput(f"cannot read {self.name}: {quoted(cause, 300)}{advice}")

    def _without_secrets(self, message: str) -> str:
        message = message.replace(self.text, self.name)
        written = self.text.partition("://")[2].partition("@")[0].partition(":")[2] if self.password else ""
        secrets = {self.query, written, *SECRET_PARAMETER.findall(f"{self.host}{self.path}&{self.query}")}
        for secret in sorted(filter(None, secrets | set(map(unquote, secrets))), key=len, reverse=True):
            message = message.replace(secret, "***")
        return message
