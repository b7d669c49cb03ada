"""The dnn server. `Server` embeds one in a script, a notebook or a test."""

from dnn._system.exports import exports

TYPE_CHECKING = False
if TYPE_CHECKING:
    from dnn_server._exports import *  # noqa: F403
else:
    __getattr__, __dir__ = exports(__name__, __file__)
