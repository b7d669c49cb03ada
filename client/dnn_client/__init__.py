"""The Python client of a dnn server."""

from typing import TYPE_CHECKING

from dnn._system.lazy import exports

if TYPE_CHECKING:
    from dnn_client._exports import *  # noqa: F403
else:
    __getattr__, __dir__ = exports(__name__)
