"""A whole model: schema, networks and provenance. It takes raw values and is never changed."""

from concurrent.futures import CancelledError
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from threading import Event
from typing import Any

import numpy as np

from dnn.arrays import Array, blocks
from dnn.dataset import as_inputs
from dnn.network import Network
from dnn.notices import Notices
from dnn.recipe import Recipe
from dnn.schema.columns import TableEncoder
from dnn.schema.signature import Signature
from dnn.schema.targets import CLASSIFICATION, MULTILABEL, Target
from dnn.schema.tensors import TensorEncoder
from dnn.table import Inputs

Encoder = TensorEncoder | TableEncoder


@dataclass(frozen=True)
class Origin:
    job: str = ""
    dataset: str = ""  # the dataset file's SHA-256
    parent: str = ""  # the version that training continued from
    trial: int = 0  # of the job, if that was a sweep
    created: float = 0.0  # seconds since 1970
    rows: int = 0
    epochs: int = 0  # that were run
    kept_epoch: int = 0  # whose weights these are


@dataclass(frozen=True)
class Prediction:
    """The answers for some rows. What a task does not have is None.

    classification: `labels` (rows,), and `probabilities` (rows, classes) in the order of `classes`.
    multilabel: `values` (rows, targets), each the probability of a 1, and 0/1 `labels` of that shape.
    regression: `values` in the original units, (rows,) for one target and else (rows, targets).
    """

    task: str
    targets: list[str]
    labels: Array | None = None
    probabilities: Array | None = None
    classes: Array | None = None
    values: Array | None = None
    notices: list[str] = field(default_factory=list)
    unseen: dict[str, int] = field(default_factory=dict)  # cells with an unknown category, by column
    model: str = ""  # the name and version that answered, if a server did
    version: int = 0

    @classmethod
    def of(cls, task: str, targets: list[str], classes: Array, outputs: Array, **rest: Any) -> "Prediction":
        if task == CLASSIFICATION:
            return cls(task, targets, classes[outputs.argmax(axis=1)], outputs, classes, **rest)
        values = outputs[:, 0] if len(targets) == 1 else outputs
        labels = (values > 0.5).astype(np.int64) if task == MULTILABEL else None
        return cls(task, targets, labels, values=values, **rest)

    @property
    def outputs(self) -> Array:
        """The probabilities or the values, always as (rows, outputs)."""
        outputs = self.values if self.probabilities is None else self.probabilities
        assert outputs is not None
        return outputs if outputs.ndim == 2 else outputs[:, None]


@dataclass(frozen=True)
class Model:
    encoder: Encoder
    target: Target
    ensemble: Network  # a stack of one or more, whose answers are averaged
    recipe: Recipe
    layout: list[str] = field(default_factory=list)  # the training file's columns, for files with no header
    metrics: dict[str, float] = field(default_factory=dict)
    origin: Origin = Origin()

    def predict(self, inputs: Any) -> Prediction:
        """`inputs` is an array of rows, or a dict of columns."""
        notices = Notices()
        outputs = self.outputs(as_inputs(inputs), "the model", notices)
        target = self.target
        return Prediction.of(
            target.task, target.names, target.labels, outputs, notices=notices.texts(), unseen=dict(notices.unseen)
        )

    def outputs(self, inputs: Inputs, who: str, notices: Notices, abandoned: Event | None = None) -> Array:
        """Probabilities or values, (rows, outputs). Errors and notices call the model `who`.

        Another thread may set `abandoned`, to end the work with CancelledError.
        """
        rows, fill = self.encoder.bind(inputs, who, notices)
        outputs = np.empty((self.target.width, rows), np.float32)
        for block in blocks(rows, max(self.ensemble.sizes), 2**18):
            if abandoned and abandoned.is_set():
                raise CancelledError
            x = np.empty((block.stop - block.start, self.encoder.width), np.float32)
            fill(block, x)
            outputs[:, block] = self._average(x)
        return self.target.decode(outputs)

    def _average(self, x: Array) -> Array:
        if (members := len(self.networks)) == 1:
            return self.target.loss.outputs(self.networks[0].logits(x))
        total: Array = np.add.reduce(self.target.loss.outputs(self.ensemble.logits(x)))
        return total / members

    @cached_property
    def networks(self) -> list[Network]:
        return [self.ensemble.with_parameters(parameters) for parameters in self.ensemble.parameters]

    @property
    def weights(self) -> dict[str, Array]:
        """`layers.K.weight` (outputs, inputs) and `layers.K.bias`; of several networks, after `members.M.`"""
        named = {}
        for member, network in enumerate(self.networks):
            prefix = f"members.{member}." if len(self.networks) > 1 else ""
            for index, weights in enumerate(network.weights):
                named[f"{prefix}layers.{index}.weight"] = weights
                if network.bias:
                    named[f"{prefix}layers.{index}.bias"] = network.biases[index]
        return named

    @property
    def parameter_count(self) -> int:
        return self.ensemble.parameters.size

    @property
    def signature(self) -> Signature:
        task, targets, encoder = self.target.task, tuple(self.target.names), self.encoder
        if isinstance(encoder, TensorEncoder):
            return Signature(task, targets, encoder.width, encoder.image, encoder.white)
        return Signature(task, targets, len(encoder.fields), columns=tuple((f.name, f.kind) for f in encoder.fields))

    def save(self, path: str | Path) -> None:
        from dnn.model_file import save

        save(self, path)
