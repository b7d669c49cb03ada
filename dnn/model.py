"""A whole model: schema, codecs, networks and provenance. It reads its own inputs, and is never changed."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from dnn._system.arrays import Array
from dnn._system.kernels import NUMPY
from dnn.data.reading import GUESS, Reading
from dnn.data.reporting import Reporter
from dnn.data.table import Inputs, row_count, stacked
from dnn.data.targets import TargetNames, target_names
from dnn.encoding.encoder import Encoder
from dnn.encoding.targets import Target
from dnn.evaluation import Evaluation, evaluate_parts
from dnn.matching import Matcher
from dnn.nn.network import Network
from dnn.nn.sparse import SparseRows
from dnn.paths import resolve
from dnn.prediction import Notices, Prediction
from dnn.recipe import Recipe
from dnn.schema import Schema

WARNING = Reporter()


class Checked(NamedTuple):
    inputs: Inputs
    notices: Notices


@dataclass(frozen=True, kw_only=True)
class Origin:
    job: str = ""
    dataset: str = ""  # the dataset file's SHA-256
    parent: str = ""  # the version that training continued from
    trial: int = 0  # of the job, if that was a sweep
    created: float = 0.0  # seconds since 1970
    rows: int = 0
    epochs: int = 0  # that were run
    kept_epoch: int = 0  # whose weights these are
    kernels: str = NUMPY  # that trained it

    def __post_init__(self) -> None:
        if not all(isinstance(value, str) or 0 <= value < 2**36 for value in vars(self).values()):
            raise ValueError("the origin is malformed")


@dataclass(frozen=True, kw_only=True)
class Model:
    encoder: Encoder
    target: Target
    ensemble: Network  # a stack of one or more, whose answers are averaged
    recipe: Recipe
    metrics: dict[str, float] = field(default_factory=dict)
    origin: Origin = Origin()

    @property
    def schema(self) -> Schema:
        return self.encoder.schema

    def predict(self, inputs: Any, *, reading: Reading = GUESS, reporter: Reporter = WARNING) -> Prediction:
        """`inputs` is an array, a table, one record, a file, or pictures. A string is a path."""
        return self.answer(resolve(inputs, reporter), reading, reporter)

    def evaluate(
        self,
        x: Any,
        y: Any = None,
        *,
        target: TargetNames = None,
        reading: Reading = GUESS,
        reporter: Reporter = WARNING,
    ) -> Evaluation:
        """The truth is `y`, or the model's target columns in `x`, or those that `target` names."""
        matcher = Matcher(self.schema, reading, target_names(target))
        parts = matcher.labelled_parts(resolve(x, reporter, labelled=y is None), y, reporter)
        return evaluate_parts(parts, lambda inputs: self._answer(inputs, reporter))

    def save(self, path: str | Path) -> None:
        from dnn.formats.model_file import save

        save(self, path)

    def answer(self, data: Any, reading: Reading, reporter: Reporter) -> Prediction:
        """As `predict`, for anything that `dnn.data` reads. It opens no path."""
        return Prediction.join([self._answer(inputs, reporter) for inputs in self._parts(data, reading, reporter)])

    def check(self, data: Any, reading: Reading) -> Checked:
        """All of `answer` that depends on whose rows they are: notation, errors and notices. For data in memory."""
        (inputs,), notices = self._parts(data, reading, WARNING), Notices()
        self.encoder.bind(inputs, notices)
        self.encoder.bind_sparse(inputs, notices)
        return Checked(inputs, notices)

    def answer_together(self, calls: Sequence[Checked]) -> list[Prediction]:
        """As `answer` for each, to within rounding, in one pass through the networks."""
        if not calls:
            return []
        whole = self._answer(stacked([call.inputs for call in calls]), WARNING)
        ends = pairwise(accumulate((row_count(call.inputs) for call in calls), initial=0))
        return [whole.part(slice(*rows), call.notices) for rows, call in zip(ends, calls, strict=True)]

    def published_as(self, name: str, version: int) -> "Model":
        """The same model, under the name that its answers and errors give."""
        return replace(self, encoder=Encoder(replace(self.schema, name=name, version=version), self.encoder.codecs))

    @cached_property
    def networks(self) -> list[Network]:
        return [self.ensemble.with_parameters(parameters) for parameters in self.ensemble.parameters]

    @property
    def members(self) -> dict[str, Network]:
        """By what the names of their weights start with."""
        networks = self.networks
        return {f"members.{number}." * (len(networks) > 1): network for number, network in enumerate(networks)}

    @property
    def weights(self) -> dict[str, Array]:
        """`layers.K.weight` (outputs, inputs) and `layers.K.bias`; of several networks, after `members.M.`"""
        return dict(self.named_weights())

    def named_weights(self) -> Iterator[tuple[str, Array]]:
        """As `weights`, one at a time: a first layer with sparse inputs is a copy."""
        for prefix, network in self.members.items():
            for index, weights in enumerate([network.first_layer(), *network.weights[1:]]):
                yield f"{prefix}layers.{index}.weight", weights
                if network.bias:
                    yield f"{prefix}layers.{index}.bias", network.biases[index]

    @property
    def parameter_count(self) -> int:
        return self.ensemble.parameters.size

    @cached_property
    def _matcher(self) -> Matcher:
        return Matcher(self.schema)

    def _parts(self, data: Any, reading: Reading, reporter: Reporter) -> Iterator[Inputs]:
        return (self._matcher if reading is GUESS else Matcher(self.schema, reading)).parts(data, reporter)

    def _answer(self, inputs: Inputs, reporter: Reporter) -> Prediction:
        schema, rows, notices = self.schema, row_count(inputs), Notices()
        fill, find = self.encoder.bind(inputs, notices), self.encoder.bind_sparse(inputs, notices)
        outputs = np.empty((self.target.width, rows), np.float32)
        for block in self.encoder.blocks(rows, max(self.ensemble.dense_sizes)):
            reporter.progress("predicting", block.start, rows)
            x = np.empty((block.stop - block.start, self.encoder.dense_width), np.float32)
            fill(block, x)
            outputs[:, block] = self._average(x, find(block) if find else None)
        decoded = self.target.decode(outputs)
        return Prediction(
            task=schema.task,
            targets=schema.targets,
            class_names=schema.classes,
            label_type=schema.label_type,
            outputs=decoded,
            choices=self.target.choose(decoded),
            noticed=notices,
            model=schema.name,
            version=schema.version,
        )

    def _average(self, x: Array, sparse: SparseRows | None) -> Array:
        if (members := len(self.networks)) == 1:
            return self.target.loss.outputs(self.networks[0].logits(x, sparse))
        total: Array = np.add.reduce(self.target.loss.outputs(self.ensemble.logits(x, sparse)))
        return total / members
