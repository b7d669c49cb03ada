"""A URL may hold a password or a signature, so no message shows it whole."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import unquote

from dnn.errors import DnnError, InvalidInput, plain, quoted

URL = re.compile(r"(?P<scheme>[A-Za-z][\w+.-]+)://(?P<authority>[^/?#]*)(?P<path>[^?]*)\??(?P<query>.*)", re.DOTALL)
BUCKET_SCHEMES, WEB_SCHEMES = ("s3", "gs"), ("https", "http")
SECRET_PARAMETER = re.compile(r"(?:^|[&;])[^=&;]*(?:pass|pwd|secret|token|key|sig|cred|connect)[^=&;]*=([^&]+)", re.I)
HOST_AND_PORT = re.compile(r"[^:]*|.*\]|.*:[0-9]+")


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
    query: str = field(default="")

    @classmethod
    def of(cls, text: str) -> "Url":
        match = URL.fullmatch(text)
        assert match
        scheme, (credentials, _, host) = match["scheme"].lower(), match["authority"].rpartition("@")
        # A password with one of / ? # ends the authority early, and its rest would be shown as a host or a path.
        is_cut = ":" in host and "@" in match["path"] + match["query"] and not credentials
        is_cut = is_cut and not (scheme in WEB_SCHEMES and HOST_AND_PORT.fullmatch(host))
        has_second_at = "@" in credentials.partition(":")[2] or (":" in credentials and "@" in match["path"])
        if is_cut or has_second_at:
            raise InvalidInput(
                f"the {scheme}:// URL is ambiguous: in a password, write @ as %40, / as %2F, ? as %3F and # as %23"
            )
        user, _, password = credentials.partition(":")
        return cls(text, scheme, unquote(user), unquote(password), host, match["path"], match["query"])

    @property
    def name(self) -> str:
        """For messages."""
        return plain(f"{self.scheme}://{self.host}{self.path}")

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
        secrets = {self.query, written, *SECRET_PARAMETER.findall(self.query)}
        for secret in sorted(filter(None, secrets | set(map(unquote, secrets))), key=len, reverse=True):
            message = message.replace(secret, "***")
        return message
