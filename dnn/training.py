"""The training loop: a generator whose whole state can be saved between any two blocks of rows."""

import math
import time
from collections.abc import Iterator
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from dnn import archive
from dnn.arrays import Array
from dnn.dataset import Dataset, as_inputs, as_targets
from dnn.distortion import Distorter
from dnn.errors import Diverged, InvalidInput
from dnn.feed import Feed
from dnn.learners import Learner
from dnn.learners.classic import Classic
from dnn.learners.descent import Descent
from dnn.learners.swarm import Swarm
from dnn.model import Encoder, Model, Origin
from dnn.network import Network
from dnn.planning import plan
from dnn.progress import Epoch, Position
from dnn.recipe import Recipe
from dnn.schema.columns import TableEncoder
from dnn.schema.targets import CLASSIFICATION, Target
from dnn.schema.tensors import TensorEncoder
from dnn.scoring import score
from dnn.splits import stratified_splits

CHECKPOINT_FORMAT = 1
# A run has diverged when its loss is this many times the untrained network's: in an epoch, or at the end.
BLOWN_UP, ENDED_WORSE = 30, 3
SAMPLE_ROWS = 2000  # on which those two are compared
# Rows are fetched several batches at a time, to spread that cost; but few enough that a run can stop at once.
FETCHED_VALUES = 2**19  # rows x (inputs + outputs)
BLOCK_PRODUCTS = 2**30  # rows x parameters
BLOCK_STEPS = 1024


class Trainer:
    """Iterate over it for the epochs, then take `model()`."""

    def __init__(
        self, data: Dataset, recipe: Recipe, validation: Dataset | None = None, parent: Model | None = None
    ) -> None:
        self.recipe = recipe
        self.layout = list(parent.layout if parent else data.layout)
        self.rng = np.random.default_rng(recipe.seed)
        strata = next(iter(data.targets.values())).values if recipe.task == CLASSIFICATION else np.zeros(len(data))
        splits = stratified_splits(strata, recipe.validation, recipe.members, self.rng)
        self.orders = [training for training, _ in splits]  # shuffled in place for each epoch
        self.encoder, self.target = (parent.encoder, parent.target) if parent else self._fit_schema(data)
        self.feed = self.validation_feed = Feed(data, self.encoder, self.target)
        self.held_out = [held for _, held in splits]
        if validation is not None:
            try:
                self.validation_feed = Feed(validation, self.encoder, self.target)
            except InvalidInput as error:
                raise InvalidInput(f"in the validation data: {error}") from None
            self.held_out = [np.arange(len(validation))] * recipe.members

        sizes = [self.encoder.width, *recipe.hidden, self.target.width]
        if parent:
            networks = [network.with_parameters(network.parameters.copy()) for network in parent.networks]
        else:
            networks = [Network(sizes, recipe.activation, recipe.bias).randomize(self.rng) for _ in splits]
        self.learners = [self._learner(network, len(rows)) for network, rows in zip(networks, self.orders, strict=True)]
        self.best = np.array([network.parameters for network in networks])
        self.distorter = Distorter(recipe.image[0], recipe.image[1], recipe.distortion) if recipe.distortion else None
        most_rows = min(FETCHED_VALUES // (sizes[0] + sizes[-1]), BLOCK_PRODUCTS // networks[0].parameters.size)
        batches = min(max(1, most_rows // recipe.batch_size), BLOCK_STEPS)
        self.block_rows = len(data) if recipe.optimizer == "pso" else batches * recipe.batch_size
        self.sample = self.orders[0][:: -(-len(data) // SAMPLE_ROWS)].copy()
        self.untrained_loss = max(1.0, self._sample_loss(networks[0]))
        self.position = Position()

    def __iter__(self) -> Iterator[Epoch]:
        return (epoch for epoch in self.advance() if epoch is not None)

    def advance(self) -> Iterator[Epoch | None]:
        """Yields after every block of rows: the Epoch if one ended, else None."""
        recipe, at = self.recipe, self.position
        rows = sum(map(len, self.orders))
        with threadpool_limits(recipe.threads, "blas"):
            while at.epoch < recipe.epochs and not self._out_of_patience():
                with np.errstate(all="ignore"):  # an overflow shows in the loss
                    self._learn_block()
                    if not at.loss_sum < BLOWN_UP * self.untrained_loss * rows:
                        raise self._diverged(f"in epoch {at.epoch + 1} the loss blew up")
                    epoch = self._end_epoch(at.loss_sum / rows) if at.member == recipe.members else None
                yield epoch

    def model(self, origin: Origin | None = None) -> Model:
        at = self.position
        latest = [learner.network.parameters for learner in self.learners]
        ensemble = self.learners[0].network.with_parameters(np.array(self.best if self._restores_best() else latest))
        worst = np.max([self._sample_loss(ensemble.with_parameters(member)) for member in ensemble.parameters])
        if not (np.isfinite(ensemble.parameters).all() and worst < ENDED_WORSE * self.untrained_loss):
            raise self._diverged("the loss ended far above where it began")
        metrics = {name: value for name, value in at.kept.items() if isinstance(value, float)}
        origin = replace(
            origin or Origin(), created=time.time(), rows=self.feed.rows, epochs=at.epoch, kept_epoch=at.kept["number"]
        )
        return Model(self.encoder, self.target, ensemble, self.recipe, self.layout, metrics, origin)

    def save(self, path: Path) -> None:
        header = {"position": asdict(self.position), "rng": self.rng.bit_generator.state}
        archive.save(path, "checkpoint", CHECKPOINT_FORMAT, header, self._arrays())

    def restore(self, path: Path) -> None:
        """Goes on from a checkpoint of a trainer that was made with the same arguments."""
        header, arrays = archive.load(path, "checkpoint", CHECKPOINT_FORMAT, "the checkpoint")
        with archive.reading("the checkpoint"):
            for name, live in self._arrays().items():
                live[...] = arrays[name]
            self.rng.bit_generator.state = header["rng"]
            self.position = Position(**header["position"])

    def _arrays(self) -> dict[str, Array]:
        arrays = {"best": self.best}
        for member, (learner, order) in enumerate(zip(self.learners, self.orders, strict=True)):
            arrays |= {f"{member}.{name}": array for name, array in (learner.state() | {"order": order}).items()}
        return arrays

    def _fit_schema(self, data: Dataset) -> tuple[Encoder, Target]:
        recipe, rows = self.recipe, np.unique(np.concatenate(self.orders))
        target = Target.fit(data.targets, rows, recipe.task, classic=recipe.optimizer == "classic")
        if isinstance(data.inputs, np.ndarray):
            return TensorEncoder.fit(data.inputs, rows, recipe), target
        encoder = TableEncoder.fit(data.inputs, rows, recipe.bins, data.missing)
        if not encoder.width:
            raise InvalidInput("no column has a value that repeats, so there is nothing to learn from")
        return encoder, target

    def _learner(self, network: Network, rows: int) -> Learner:
        recipe = self.recipe
        if recipe.optimizer == "pso":
            return Swarm(network, self.target.loss, self.rng)
        if recipe.optimizer == "classic":
            return Classic(network, recipe, rows)
        return Descent(network, self.target.loss, recipe, rows, self.rng)

    def _learn_block(self) -> None:
        at = self.position
        order = self.orders[at.member]
        if at.row == 0:
            self.rng.shuffle(order)
        x, y = self.feed.take(order[at.row : at.row + self.block_rows])
        if self.distorter:
            self.distorter.apply(x[:, :-1], self.rng)
        at.loss_sum += self.learners[at.member].learn(x if self.recipe.bias else x[:, :-1], y)
        at.row += len(x)
        if at.row == len(order):
            at.member, at.row = at.member + 1, 0

    def _end_epoch(self, loss: float) -> Epoch:
        at = self.position
        at.epoch, at.member, at.loss_sum = at.epoch + 1, 0, 0.0
        networks = [learner.network for learner in self.learners]
        scores = score(networks, self.validation_feed, self.held_out)
        epoch = Epoch(at.epoch, self.recipe.epochs, loss, **scores)
        if not all(map(math.isfinite, scores.values())):
            raise self._diverged(f"in epoch {at.epoch} the validation loss blew up")
        if epoch.validation_loss is not None and (not at.best_epoch or epoch.validation_loss < at.best_loss):
            at.best_epoch, at.best_loss = at.epoch, epoch.validation_loss
            for best, network in zip(self.best, networks, strict=True):
                best[...] = network.parameters
        if at.best_epoch == at.epoch or not self._restores_best():
            at.kept = vars(epoch).copy()
        return epoch

    def _restores_best(self) -> bool:
        return self.recipe.keep_best and self.position.best_epoch > 0

    def _out_of_patience(self) -> bool:
        at = self.position
        return at.best_epoch > 0 and 0 < self.recipe.patience <= at.epoch - at.best_epoch

    def _sample_loss(self, network: Network) -> float:
        with np.errstate(all="ignore"):
            return score([network], self.feed, [self.sample])["validation_loss"]

    def _diverged(self, what: str) -> Diverged:
        rate = self.recipe.learning_rate
        return Diverged(
            f"training diverged: {what}. Lower the learning rate from {rate:g}, say to {min(rate / 10, 0.01):g}"
        )


def fit(x: Any, y: Any, *, validation_data: tuple[Any, Any] | None = None, **settings: Any) -> Model:
    """Trains in this process. x is an array of rows or a dict of columns; the settings are `Recipe`'s."""
    data = Dataset(as_inputs(x), as_targets(y))
    validation = None
    if validation_data is not None:
        validation = Dataset(as_inputs(validation_data[0]), as_targets(validation_data[1]))
    trainer = Trainer(data, plan(data, settings, validation).recipe, validation)
    for _ in trainer:
        pass
    return trainer.model()
