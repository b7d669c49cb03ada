"""The model file: the weights as tensors, everything else in the header, and a checksum over both."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from dnn import archive
from dnn.archive import text, texts
from dnn.arrays import Array
from dnn.model import Encoder, Model, Origin
from dnn.network import Network, parameter_count
from dnn.recipe import Recipe, parse_settings
from dnn.schema.columns import TableEncoder
from dnn.schema.targets import Target
from dnn.schema.tensors import TensorEncoder

FORMAT = 1


def save(model: Model, path: str | Path) -> None:
    header = {
        "inputs": model.encoder.to_json(),
        "target": model.target.to_json(),
        "recipe": asdict(model.recipe),
        "layout": model.layout,
        "metrics": model.metrics,
        "origin": asdict(model.origin),
    }
    archive.save(Path(path), "model", FORMAT, header, model.weights)


def load(path: str | Path, what: str | None = None) -> Model:
    """Reads a model file. Errors call it `what`."""
    what = what or str(path)
    header, weights = archive.load(Path(path), "model", FORMAT, what)
    with archive.reading(what):
        return _build(header, weights)


def _build(header: dict[str, Any], weights: dict[str, Array]) -> Model:
    inputs = header["inputs"]
    encoder: Encoder = TableEncoder.from_json(inputs) if "columns" in inputs else TensorEncoder.from_json(inputs)
    target = Target.from_json(header["target"])
    recipe = Recipe(**parse_settings(header["recipe"]))
    sizes = [encoder.width, *recipe.hidden, target.width]
    # Before allocating: the header may claim a network that the file does not hold.
    stored = sum(array.size for array in weights.values())
    if min(sizes) < 1 or recipe.members * parameter_count(sizes, recipe.bias) != stored:
        raise ValueError("the weights do not match the layer sizes")
    origin = Origin(**{name: type(blank)(header["origin"][name]) for name, blank in asdict(Origin()).items()})
    texts([origin.job, origin.dataset, origin.parent])
    if not all(isinstance(value, str) or 0 <= value < 2**36 for value in asdict(origin).values()):
        raise ValueError("the origin is malformed")
    model = Model(
        encoder,
        target,
        Network(sizes, recipe.activation, recipe.bias, np.zeros(stored, np.float32).reshape(recipe.members, -1)),
        recipe,
        texts(header["layout"]),
        {text(name): float(value) for name, value in header["metrics"].items()},
        origin,
    )
    for name, view in model.weights.items():
        if (
            weights[name].shape != view.shape
            or weights[name].dtype != view.dtype
            or not np.isfinite(weights[name]).all()
        ):
            raise ValueError(f"{name} is not a finite float32 array of shape {view.shape}")
        view[...] = weights[name]
        view.flags.writeable = False
    return model
