"""Dense neural networks in NumPy: fit, save, load and predict, with no server."""

from typing import TYPE_CHECKING

from dnn._system.lazy import exports

if TYPE_CHECKING:
    from dnn._exports import *  # noqa: F403
else:
    __getattr__, __dir__ = exports(__name__)
