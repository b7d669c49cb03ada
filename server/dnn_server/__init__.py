"""The dnn server. `Server` embeds one in a script, a notebook or a test."""

from typing import TYPE_CHECKING

from dnn.lazy import exports

if TYPE_CHECKING:
    from dnn_server.embedded import Server

__all__ = ["Server"]
__getattr__ = exports(__name__, {"dnn_server.embedded": ["Server"]})
