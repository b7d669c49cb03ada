"""The training loop: a generator whose whole state can be saved between any two blocks of rows."""

import math
import time
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from threadpoolctl import threadpool_limits

from dnn._system.arrays import Array
from dnn.data.dataset import Dataset
from dnn.data.table import Inputs
from dnn.encoding.encoder import Encoder
from dnn.encoding.targets import TASKS, Target
from dnn.errors import Diverged, InvalidInput
from dnn.matching import Matcher
from dnn.model import Model, Origin
from dnn.nn.network import Network
from dnn.recipe import Recipe
from dnn.schema import Schema
from dnn.training.batches import FETCHED_VALUES, Batches
from dnn.training.defaults import PRESETS
from dnn.training.distortion import Distorter
from dnn.training.learners import LEARNERS
from dnn.training.planning import describe
from dnn.training.progress import Epoch, Position
from dnn.training.repeats import find_repeats
from dnn.training.scoring import final_figures, score
from dnn.training.splits import stratified_splits

# A run has diverged when its loss is this many times the untrained network's: in an epoch, or at the end.
BLOWN_UP, ENDED_WORSE = 30, 3
SAMPLE_ROWS = 2000  # on which those two are compared
# Rows are fetched several batches at a time, to spread that cost; but few enough that a run can stop at once.
BLOCK_PRODUCTS = 2**30  # rows x parameters
BLOCK_STEPS = 1024


class Trainer:
    """Iterate over it for the epochs, then take `model()`."""

    def __init__(
        self, data: Dataset, recipe: Recipe, validation: Dataset | None = None, parent: Model | None = None
    ) -> None:
        self.recipe = recipe
        self.rng = np.random.default_rng(recipe.seed)
        schema = parent.schema if parent else describe(data, vars(recipe))
        matcher, learner = Matcher(schema), LEARNERS[recipe.optimizer]
        inputs = matcher.inputs_of(data)
        strata = next(iter(data.targets.values())).values if schema.classes else np.zeros(len(data))
        repeats = find_repeats(inputs, data.targets, strata) if recipe.validation else None
        splits = stratified_splits(strata, recipe.validation, recipe.members, self.rng, repeats)
        self.orders = [training for training, _ in splits]  # shuffled in place for each epoch
        self.held_out = [held for _, held in splits]
        self.encoder, target = (parent.encoder, parent.target) if parent else self._fit(schema, inputs, data)
        self.target = target.widened_by(data.targets)
        self.batches = self.validation_batches = Batches(inputs, data.targets, self.encoder, self.target)
        if validation is not None:
            try:
                held = matcher.inputs_of(validation)
                self.validation_batches = Batches(held, validation.targets, self.encoder, self.target)
            except InvalidInput as error:
                raise InvalidInput(f"in the validation data: {error.template}") from None
            self.held_out = [np.arange(len(validation))] * recipe.members

        sizes = [self.encoder.width, *recipe.hidden, self.target.width]
        if parent:
            networks = [network.with_parameters(network.parameters.copy()) for network in parent.networks]
        else:
            networks = [Network(sizes, recipe.activation, recipe.bias).randomize(self.rng) for _ in splits]
        self.learners = [
            learner(network, self.target.loss, recipe, len(rows), self.rng)
            for network, rows in zip(networks, self.orders, strict=True)
        ]
        self.best = np.array([network.parameters for network in networks])
        self.distorter = Distorter(recipe.image[0], recipe.image[1], recipe.distortion) if recipe.distortion else None
        most_rows = min(FETCHED_VALUES // (sizes[0] + sizes[-1]), BLOCK_PRODUCTS // networks[0].parameters.size)
        batches = min(max(1, most_rows // recipe.batch_size), BLOCK_STEPS)
        self.block_rows = len(data) if learner.TAKES_ALL_ROWS else batches * recipe.batch_size
        self.sample = self.orders[0][:: -(-len(data) // SAMPLE_ROWS)].copy()
        self.untrained_loss = max(1.0, self._sample_loss(networks[0]))
        self.position = Position()
        if parent and (scores := score(networks, self.validation_batches, self.held_out)):
            self._consider(Epoch(0, recipe.epochs, self._sample_loss(networks[0]), **scores))  # the one to beat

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
        members = list(map(ensemble.with_parameters, ensemble.parameters))
        metrics |= final_figures(members, self.validation_batches, self.held_out)
        origin = replace(
            origin or Origin(),
            created=time.time(),
            rows=self.batches.rows,
            epochs=at.epoch,
            kept_epoch=at.kept["number"],
        )
        return Model(
            encoder=self.encoder,
            target=self.target,
            ensemble=ensemble,
            recipe=self.recipe,
            metrics=metrics,
            origin=origin,
        )

    def state(self) -> dict[str, Array]:
        """The live arrays. With `position` and `rng`, they are all that a checkpoint holds."""
        arrays = {"best": self.best}
        for member, (learner, order) in enumerate(zip(self.learners, self.orders, strict=True)):
            arrays |= {f"{member}.{name}": array for name, array in (learner.state() | {"order": order}).items()}
        return arrays

    def _fit(self, schema: Schema, inputs: Inputs, data: Dataset) -> tuple[Encoder, Target]:
        recipe, rows = self.recipe, np.unique(np.concatenate(self.orders))
        encoder = Encoder.fit(schema, inputs, rows, bins=recipe.bins, unit_inputs=PRESETS[recipe.preset].unit_inputs)
        return encoder, TASKS[schema.task].fit(schema, data.targets, rows, LEARNERS[recipe.optimizer].SIGMOID_OUTPUTS)

    def _learn_block(self) -> None:
        at = self.position
        order = self.orders[at.member]
        if at.row == 0:
            self.rng.shuffle(order)
        x, y = self.batches.take(order[at.row : at.row + self.block_rows])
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
        scores = score(networks, self.validation_batches, self.held_out)
        epoch = Epoch(at.epoch, self.recipe.epochs, loss, **scores)
        if not all(map(math.isfinite, scores.values())):
            raise self._diverged(f"in epoch {at.epoch} the validation loss blew up")
        self._consider(epoch)
        return epoch

    def _consider(self, epoch: Epoch) -> None:
        at = self.position
        if epoch.validation_loss is not None and (at.best_loss is None or epoch.validation_loss < at.best_loss):
            at.best_epoch, at.best_loss = epoch.number, epoch.validation_loss
            for best, learner in zip(self.best, self.learners, strict=True):
                best[...] = learner.network.parameters
        if at.best_epoch == epoch.number or not self._restores_best():
            at.kept = vars(epoch).copy()

    def _restores_best(self) -> bool:
        return self.recipe.keep_best and self.position.best_loss is not None

    def _out_of_patience(self) -> bool:
        at = self.position
        return at.best_loss is not None and 0 < self.recipe.patience <= at.epoch - at.best_epoch

    def _sample_loss(self, network: Network) -> float:
        with np.errstate(all="ignore"):
            return score([network], self.batches, [self.sample])["validation_loss"]

    def _diverged(self, what: str) -> Diverged:
        rate = self.recipe.learning_rate
        return Diverged(
            f"training diverged: {what}. Lower the learning rate from {rate:g}, say to {min(rate / 10, 0.01):g}"
        )
