"""The training loop: a generator whose whole state can be saved between any two rounds of a few steps."""

import math
import time
from collections.abc import Iterator
from dataclasses import replace
from itertools import cycle
from typing import NamedTuple

import numpy as np

from dnn._system.arrays import Array, union_of_rows
from dnn._system.kernels import NUMBA, NUMPY, has_numba
from dnn._system.parallel import ONE_BLAS_THREAD
from dnn._system.resources import reuse_freed_memory
from dnn._system.thread_pool import ThreadPool
from dnn.components import ModelComponents
from dnn.config import ADAPTIVE, ALWAYS, TrainConfig
from dnn.data.dataset import Dataset
from dnn.data.reporting import Reporter
from dnn.data.table import Inputs
from dnn.encoding.batches import FETCHED_VALUES, Batches, Rows
from dnn.encoding.embeddings import embed
from dnn.encoding.encoder import Encoder
from dnn.encoding.pretrained.catalogue import NONE
from dnn.encoding.pretrained.encoder import EmbeddingCache, PretrainedEncoder
from dnn.encoding.targets import TASKS, Scaling, Target
from dnn.errors import Diverged, InvalidInput
from dnn.evaluation.curves import DECISION_METRICS
from dnn.evaluation.out_of_fold import OutOfFoldPredictions
from dnn.evaluation.thresholds import ThresholdRule
from dnn.fingerprint import Fingerprint
from dnn.matching import Matcher
from dnn.model import Model, Origin
from dnn.nn.compute_context import ComputeContext
from dnn.nn.linear import with_linear_path
from dnn.nn.network import Network
from dnn.nn.sparse import row_products
from dnn.schema import Schema
from dnn.statistics import fit_statistics
from dnn.training.blending import Blend, fit_blend
from dnn.training.continuing import Novelty
from dnn.training.defaults import PRESETS, budget_of
from dnn.training.distortion import ImageAugmenter
from dnn.training.encoders import at_size
from dnn.training.learners import LEARNERS
from dnn.training.losses import balance
from dnn.training.planning import describe
from dnn.training.progress import Epoch, TrainerState
from dnn.training.repeats import find_repeats
from dnn.training.schedules import longest_lr_schedule, lr_schedule_after, regularization_scale_after
from dnn.training.scoring import INVERSE_TEMPERATURES, Scorer, Scores
from dnn.training.splits import Split, backtest_model_count, fold_count, split_rows, strata_of

# A run has diverged when its loss is this many times the untrained network's: in an epoch, or at the end.
BLOWN_UP, ENDED_WORSE = 30, 3
SAMPLE_ROWS = 2000  # on which those two are compared
# Rows are fetched several batches at a time, to spread that cost; but few enough that a run can stop at once.
BLOCK_PRODUCTS = 2**30  # rows x the weights that a row meets, in all the networks
BLOCK_STEPS = 1024
BLOCKS_IN_ROUND = 2  # of each network of several, so that threads can share an odd number of them
# The rows that may go through a network to find what matters: for each that was trained on, and at least.
IMPORTANCE_SHARE, FEWEST_PASSES = 0.08, 40_000


class Examples(NamedTuple):
    data: Dataset  # with its inputs as the codecs take them
    splits: list[Split]  # for each network


class Trainer:
    """Iterate over it for the epochs, then take `model()`.

    `pretrained` is the encoder that the job has settled on, and `cache` has what it has already embedded.
    """

    def __init__(
        self,
        data: Dataset,
        config: TrainConfig,
        validation: Dataset | None = None,
        parent: Model | None = None,
        pretrained: PretrainedEncoder | None = None,
        cache: EmbeddingCache | None = None,
    ) -> None:
        reuse_freed_memory()
        self.config = config = replace(config, encoder=pretrained.spec.name if pretrained else NONE)
        self.parent, self.pretrained, self._cache = parent, pretrained, cache
        self.novelty: Novelty | None = None
        data, validation = at_size(data.with_distinct_levels(), validation, config.image)
        rng = np.random.default_rng(config.seed)
        schema = describe(data, vars(config), parent.schema if parent else None)
        learner, (data, splits) = LEARNERS[config.optimizer], self._examples(data, schema, rng)
        self.rngs = rng.spawn(len(splits))  # one for each network, so that they may run in any order
        self.orders = [split.training for split in splits]  # shuffled in place for each epoch
        if parent:
            self.encoder, target = Encoder(schema, parent.encoder.codecs), parent.target.with_schema(schema)
        else:
            self.encoder, target = self._fit(schema, data)
        self.target = target.widened_by(data.targets)
        fast = config.fast and learner.HAS_KERNELS and has_numba()
        self.kernels = NUMBA if fast else NUMPY
        self.batches = Batches(data.inputs, data.targets, self.encoder, self.target, fast, data.weights(config.weight))
        self.thread_pool = ThreadPool(config.threads)  # shares out the networks, or the products of a single one
        context = ComputeContext(fast=fast, piecewise=self.batches.piecewise, thread_pool=self.thread_pool)
        own_context = (
            replace(context, parts=config.threads) if len(splits) == 1 else replace(context, thread_pool=ThreadPool())
        )
        # The members' own folds steer the run: a backtest model may not foresee a change that they must learn.
        self.validated = slice(config.members, None) if fold_count(config) else slice(config.members)
        self.scorer = Scorer(self.batches, [split.held_out for split in splits[self.validated]], context)
        backtest_rows = [split.held_out for split in splits[config.members :]]
        self.backtest_scorer = Scorer(self.batches, backtest_rows, context) if backtest_model_count(config) else None
        self.reports_scores = not self.novelty or self.novelty.can_score
        if validation is not None:
            try:
                weights = validation.weights(config.weight if config.weight in validation.extras else "")
                held = Batches(
                    self._embedded(schema, Matcher(schema).inputs_of(validation)),
                    validation.targets,
                    self.encoder,
                    self.target,
                    fast,
                    weights,
                )
            except InvalidInput as error:
                raise InvalidInput(f"in the validation data: {error.template}") from None
            self.scorer = Scorer(held, [np.arange(len(validation))] * config.members, context)

        if parent:
            networks = [each.with_parameters(each.parameters.copy()) for each, _ in zip(cycle(parent.networks), splits)]
        else:
            networks = list(map(self._new_network, self.rngs))
        self.learners = [
            learner(network, self.target.loss, config, len(rows), own, own_context)
            for network, rows, own in zip(networks, self.orders, self.rngs, strict=True)
        ]
        self.lr_schedule, self.regularization_scale = np.array(longest_lr_schedule(config.epochs)), np.ones(1)
        for each in self.learners:  # which share both
            each.lr_schedule, each.regularization_scale = self.lr_schedule, self.regularization_scale
        self.best = np.array([network.parameters for network in networks])
        self.augmenter = ImageAugmenter(config.image, config.distortion, own_context) if config.distortion else None
        self.blocks_in_round = BLOCKS_IN_ROUND if len(networks) > 1 else 1
        self.block_rows = len(data) if learner.TAKES_ALL_ROWS else self._steps_in_block() * config.batch_size
        self.sample = Scorer(self.batches, [self.orders[0][:: -(-len(data) // SAMPLE_ROWS)].copy()], context)
        self.untrained_loss = max(1.0, self._sample_loss(networks[0]))
        self.position = TrainerState()
        if parent and (scores := self.scorer.score(networks[self.validated])).metrics:
            self._consider(self._sample_loss(networks[0]), scores)  # the one to beat

    def __iter__(self) -> Iterator[Epoch]:
        return (epoch for epoch in self.advance() if epoch is not None)

    def advance(self) -> Iterator[Epoch | None]:
        """Yields after every round: the Epoch if one ended, else None."""
        at, rows, longest = self.position, sum(map(len, self.orders)), max(map(len, self.orders))
        with ONE_BLAS_THREAD:
            while not self._has_ended():
                with np.errstate(all="ignore"):  # an overflow shows in the loss
                    self._learn_round()
                    if not at.loss_sum < BLOWN_UP * self.untrained_loss * rows:
                        raise self._diverged(f"in epoch {at.epoch + 1} the loss blew up")
                    epoch = self._end_epoch(at.loss_sum / rows) if at.row >= longest else None
                yield epoch

    def model(self, origin: Origin | None = None) -> Model:
        at, stack = self.position, self._finished_networks()
        ensemble = stack.with_parameters(stack.parameters[: self.config.members])  # the published ones
        worst = np.max([self._sample_loss(ensemble.with_parameters(member)) for member in ensemble.parameters])
        if not (np.isfinite(ensemble.parameters).all() and worst < ENDED_WORSE * self.untrained_loss):
            raise self._diverged("the loss ended far above where it began")
        origin = replace(
            origin or Origin(),
            created=time.time(),
            rows=self.batches.rows,
            epochs=at.epoch,
            kept_epoch=at.kept["number"],
            kernels=self.kernels,
        )
        return self._model_of(stack, ModelComponents(self.encoder, self.target, ensemble), origin)

    def _model_of(self, stack: Network, parts: ModelComponents, origin: Origin) -> Model:
        """`stack` has every network, and `parts` the published ones."""
        at, (scorer, scored) = self.position, self._scored(stack)
        metrics = {"loss": at.kept["loss"]}
        steps = at.epoch * sum(map(len, self.orders))
        held = OutOfFoldPredictions.of(scorer.batches, scored, scorer.held_out, scorer.context, Reporter())
        with ONE_BLAS_THREAD:
            statistics = fit_statistics(parts, held, self.batches, passes=max(FEWEST_PASSES, IMPORTANCE_SHARE * steps))
        metric = self.config.metric
        if self.reports_scores:
            metrics |= scorer.final_metrics(scored, self._constant_guess(scorer)) | held.metrics(metric)
            if scorer.rows and self.scorer.rows and scorer is not self._streamed_scorer:
                metrics["cross_validation_loss"] = at.kept["validation_loss"]
        model = Model(
            encoder=self.encoder,
            target=self.target,
            ensemble=parts.ensemble,
            config=self.config,
            metrics=metrics,
            origin=origin,
            statistics=statistics.after(self.parent.statistics) if self.parent else statistics,
            fingerprint=self._fingerprint(),
        )
        if metric in DECISION_METRICS and statistics.answers and statistics.answers.has_both.any():
            model = model.at_threshold(ThresholdRule(metric=metric))
        if self.novelty and not (self.novelty.can_score and self.novelty.is_certain):
            model = replace(model, statistics=model.statistics.without_estimates())
        return model.with_rules_of(self.parent) if self.parent else model

    def validation_losses(self) -> tuple[Array, Array | None]:
        """Of each validation row under the kept weights, and the rows' weights."""
        scorer, scored = self._scored(self._kept_networks())
        return scorer.row_losses(scored), scorer.weights

    def baseline_loss(self) -> float | None:
        """Of a constant guess, on the rows that the validation loss is of."""
        scorer = self._streamed_scorer
        return scorer.baseline(self._constant_guess(scorer)).get("baseline_loss") if self.reports_scores else None

    def state(self) -> dict[str, Array]:
        """The live arrays. With `position` and `rngs`, they are all that a checkpoint holds."""
        arrays = {"best": self.best}
        for member, (learner, order) in enumerate(zip(self.learners, self.orders, strict=True)):
            arrays |= {f"{member}.{name}": array for name, array in (learner.state() | {"order": order}).items()}
        return arrays

    def _kept_networks(self) -> Network:
        latest = [learner.averaged_network.parameters for learner in self.learners]
        stack = self.learners[0].network.with_parameters(np.array(self.best if self._restores_best() else latest))
        stack.scale_logits(self.position.sharpness)
        return stack

    def _finished_networks(self) -> Network:
        stack = self._kept_networks()
        with ONE_BLAS_THREAD, np.errstate(all="ignore"):
            stack = self._combined(stack)
            if self.target.scaling.objective.has_log_link and stack.bias:
                balance(stack, self.batches, self.orders, self.scorer.context)
        return stack

    def _combined(self, stack: Network) -> Network:
        blend = self._blend(stack, must_gain=True)
        return with_linear_path(stack, *blend) if blend else stack

    def _blend(self, stack: Network, must_gain: bool) -> Blend | None:
        if not self.config.linear:
            return None
        return fit_blend(
            stack, self.encoder.linear_terms(), self.batches, self.orders, self.scorer, self.validated, must_gain
        )

    def _scored(self, stack: Network) -> tuple[Scorer, list[Network]]:
        """The scorer whose metrics are reported, and its networks."""
        networks = list(map(stack.with_parameters, stack.parameters))
        members, backtest_models = networks[self.validated], networks[self.config.members :]
        if (backtest := self.backtest_scorer) and (
            backtest is self._streamed_scorer or backtest.is_clearly_worse(backtest_models, self.scorer, members)
        ):
            return backtest, backtest_models
        return self.scorer, members

    @property
    def _streamed_scorer(self) -> Scorer:
        """Whose metrics each epoch reports."""
        return self.backtest_scorer if self.backtest_scorer and self.config.backtest == ALWAYS else self.scorer

    def _constant_guess(self, scorer: Scorer) -> Array:
        """From the rows that its networks train on. In a backtest, those are the earlier ones."""
        orders = self.orders[-1:] if scorer is self.backtest_scorer else self.orders[self.validated]
        return self.batches.best_constant(union_of_rows(orders, self.batches.rows))

    def _fingerprint(self) -> Fingerprint:
        known = self.parent.fingerprint if self.parent else None
        steps = known.steps if known else None
        own = Fingerprint.fit(self.encoder.schema, self.inputs, self.targets, self.originals, steps)
        return own.after(known) if self.parent else own

    def _examples(self, data: Dataset, schema: Schema, rng: np.random.Generator) -> Examples:
        self.inputs, self.targets = Matcher(schema).inputs_of(data), data.targets
        inputs, strata = self._embedded(schema, self.inputs), strata_of(data, bool(schema.classes))
        repeats = find_repeats(inputs, data.targets, strata)
        self.originals = repeats.originals if repeats else None
        splits = split_rows(data, strata, repeats, self.config, rng)
        if self.parent and self.config.validation:
            self.novelty = Novelty.of(data, self.parent)
            splits = self.novelty.restrict(splits)
        return Examples(replace(data, inputs=inputs), splits)

    def _embedded(self, schema: Schema, inputs: Inputs) -> Inputs:
        return embed(self.pretrained, schema, inputs, Reporter(), self._cache) if self.pretrained else inputs

    def _new_network(self, rng: np.random.Generator) -> Network:
        config, sizes = self.config, [self.encoder.width, *self.config.hidden, self.target.width]
        return Network(sizes, config.activation, config.bias, sparse=self.encoder.sparse_widths).randomize(rng)

    def _fit(self, schema: Schema, data: Dataset) -> tuple[Encoder, Target]:
        config, rows = self.config, union_of_rows(self.orders, len(data))
        budget = budget_of(config, schema.outputs)
        unit_inputs = PRESETS[config.preset].unit_inputs
        encoder = Encoder.fit(schema, data.inputs, rows, budget, unit_inputs=unit_inputs, pretrained=self.pretrained)
        form = Scaling(LEARNERS[config.optimizer].SIGMOID_OUTPUTS, loss=config.loss, quantile=config.quantile)
        return encoder, TASKS[schema.task].fit(schema, data.targets, rows, form)

    def _steps_in_block(self) -> int:
        batches, network = self.batches, self.learners[0].network
        values = batches.width + batches.nonzeros + network.sizes[-1]
        products = len(self.learners) * row_products(network.dense_count, batches.nonzeros, network.sizes[1])
        most_rows = min(FETCHED_VALUES // values, BLOCK_PRODUCTS // max(1, products))
        share = -(-max(learner.steps_in_epoch for learner in self.learners) // self.blocks_in_round)
        return min(max(1, int(most_rows) // self.config.batch_size), BLOCK_STEPS, share)

    def _learn_round(self) -> None:
        at, losses = self.position, [0.0] * len(self.learners)
        end = at.row + self.blocks_in_round * self.block_rows

        def learn(member: int) -> Iterator[None]:
            order, learner = self.orders[member], self.learners[member]
            if at.row == 0:
                learner.rng.shuffle(order)
            for start in range(at.row, min(end, len(order)), self.block_rows):
                rows = self.batches.take(order[start : start + self.block_rows])
                self._augment(rows, learner.rng, at.epoch + start / len(order))
                losses[member] += learner.learn(*rows)
                yield

        self.thread_pool.run(map(learn, range(len(self.learners))))
        at.row, at.loss_sum = end, at.loss_sum + sum(losses)

    def _augment(self, rows: Rows, rng: np.random.Generator, epochs: float) -> None:
        """In place, after so many epochs."""
        if self.augmenter:
            self.augmenter.apply(rows.x, rng, epochs / self._lr_schedule()[1])

    def _end_epoch(self, loss: float) -> Epoch:
        at = self.position
        at.epoch, at.row, at.loss_sum = at.epoch + 1, 0, 0.0
        members = self.learners[self.validated]
        inverse_temperatures = INVERSE_TEMPERATURES if self.config.calibrate else [1.0]
        is_adaptive = self.config.schedule == ADAPTIVE
        scores = self.scorer.score([each.averaged_network for each in members], inverse_temperatures, is_adaptive)
        if scores.metrics and is_adaptive:
            self._adapt(scores)
        epoch = self._consider(loss, scores)
        if scores.metrics and self.encoder.sparse_widths and not self._has_ended():
            too_strong = self.scorer.column_derivatives([each.network for each in members]) >= 0
            for learner in self.learners:
                learner.shrink_embeddings(too_strong)
        return epoch

    def _adapt(self, scores: Scores) -> None:
        steps = self.learners[0].steps_in_epoch
        loss = scores.metrics["validation_loss"]
        self.lr_schedule[:] = lr_schedule_after(self.position, loss, self._lr_schedule(), steps)
        self.regularization_scale[0] = regularization_scale_after(
            self.regularization_scale[0], scores.is_overfitted, steps
        )

    def _lr_schedule(self) -> tuple[int, int]:
        decay_start, end = self.lr_schedule.tolist()
        return decay_start, end

    def _consider(self, loss: float, scores: Scores) -> Epoch:
        """Keeps the weights if they are the best, and returns the metrics to report."""
        at, metrics = self.position, scores.metrics
        if metrics and (at.best_loss is None or metrics["validation_loss"] < at.best_loss):
            at.best_epoch, at.best_loss = at.epoch, metrics["validation_loss"]
            for best, learner in zip(self.best, self.learners, strict=True):
                best[...] = learner.averaged_network.parameters
        if self._streamed_scorer is self.backtest_scorer:
            backtest_models = [learner.averaged_network for learner in self.learners[self.config.members :]]
            metrics = self._streamed_scorer.score(backtest_models, [scores.inverse_temperature]).metrics
        if not all(map(math.isfinite, [*scores.metrics.values(), *metrics.values()])):
            raise self._diverged(f"in epoch {at.epoch} the validation loss blew up")
        epoch = Epoch(at.epoch, self._lr_schedule()[1], loss, **(metrics if self.reports_scores else {}))
        if at.best_epoch == at.epoch or not self._restores_best():
            at.kept, at.sharpness = vars(epoch).copy(), scores.inverse_temperature
        return epoch

    def _restores_best(self) -> bool:
        return self.config.keep_best and self.position.best_loss is not None

    def _has_ended(self) -> bool:
        at = self.position
        is_out_of_patience = at.best_loss is not None and 0 < self.config.patience <= at.epoch - at.best_epoch
        return is_out_of_patience or at.epoch >= self._lr_schedule()[1]

    def _sample_loss(self, network: Network) -> float:
        with np.errstate(all="ignore"):
            return self.sample.score([network]).metrics["validation_loss"]

    def _diverged(self, what: str) -> Diverged:
        rate = self.config.learning_rate
        return Diverged(
            f"training diverged: {what}. Lower the learning rate from {rate:g}, say to {min(rate / 10, 0.01):g}"
        )
