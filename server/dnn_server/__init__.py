"""The dnn server. `Server` embeds one in a script, a notebook or a test."""

from typing import TYPE_CHECKING

from dnn._system.lazy import exports

if TYPE_CHECKING:
    from dnn_server._exports import *  # noqa: F403
else:
    __getattr__, __dir__ = exports(__name__)
