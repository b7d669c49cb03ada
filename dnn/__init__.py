"""Dense neural networks in NumPy: fit, save, load and predict, with no server."""

from dnn._system.exports import exports

TYPE_CHECKING = False
if TYPE_CHECKING:
    from dnn._exports import *  # noqa: F403
else:
    __getattr__, __dir__ = exports(__name__, __file__)
