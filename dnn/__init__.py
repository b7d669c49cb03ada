"""Dense neural networks in NumPy: fit, save, load and predict, with no server."""

from typing import TYPE_CHECKING

from dnn.errors import DnnError
from dnn.lazy import exports

if TYPE_CHECKING:
    from dnn.model import Model, Prediction
    from dnn.model_file import load
    from dnn.training import fit
    from dnn.tutorial import neuralNetwork

__all__ = ["DnnError", "Model", "Prediction", "fit", "load", "neuralNetwork"]
__getattr__ = exports(
    __name__,
    {
        "dnn.model": ["Model", "Prediction"],
        "dnn.model_file": ["load"],
        "dnn.training": ["fit"],
        "dnn.tutorial": ["neuralNetwork"],
    },
)
