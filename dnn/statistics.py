"""What a model keeps from its training and validation rows. It holds no row: only answers, labels and statistics."""

from dataclasses import replace

import msgspec
import numpy as np

from dnn._system.arrays import Array, blocks
from dnn.components import ModelComponents
from dnn.encoding.batches import Batches
from dnn.evaluation.conformal import ConformalScale, fit_conformal_scales, unit_count
from dnn.evaluation.out_of_fold import Fold, OutOfFoldPredictions
from dnn.evaluation.thresholds import ValidationScores
from dnn.explain.importance import find_importance
from dnn.explain.results import Importance
from dnn.forecasting.intervals import ForecastIntervals
from dnn.monitoring.histograms import ReferenceHistograms, fit_profile
from dnn.monitoring.range_checks import Bounds
from dnn.schema import REGRESSION

TYPICAL_ROWS, FEWEST_OUTPUTS = 2000, 100


class ModelStatistics(msgspec.Struct, frozen=True):
    """A version lacks a part if it had no validation rows, or too few."""

    typical: Array | None = None  # the mean of each dense input
    answers: ValidationScores | None = None
    neglected: list[str] = []  # classes or targets that are hardly ever chosen
    spreads: list[ConformalScale] = []
    importance: Importance | None = None
    profile: ReferenceHistograms | None = None
    bounds: Bounds | None = None
    forecast_intervals: ForecastIntervals | None = None

    def without_estimates(self) -> "ModelStatistics":
        """For rows that the networks may have learned, whose answers are too good."""
        return msgspec.structs.replace(self, answers=None, spreads=[])

    def after(self, parent: "ModelStatistics") -> "ModelStatistics":
        """Of a continued model, which has also seen what its parent saw."""
        bounds = self.bounds.joined(parent.bounds) if self.bounds and parent.bounds else self.bounds
        return msgspec.structs.replace(self, bounds=bounds)

    def check(self, parts: ModelComponents) -> None:
        """A model file may have been written by anyone."""
        for part in (self.profile, self.bounds):
            if part:
                part.check(parts.encoder)
        schema = parts.encoder.schema
        fits = self.typical is None or self.typical.shape == (parts.encoder.dense_width,)
        fits &= self.answers is None or self.answers.scores.shape[1] == len(schema.decided)
        fits &= len(self.spreads) in (0, schema.outputs if schema.task == REGRESSION else 0)
        if not (fits and all(spread.units == unit_count(parts.ensemble) for spread in self.spreads)):
            raise ValueError("the statistics do not match the model")


def fit_statistics(
    parts: ModelComponents, held: OutOfFoldPredictions, all_rows: Batches, passes: float
) -> ModelStatistics:
    schema, typical = parts.encoder.schema, _typical(all_rows, parts.encoder.dense_width)
    profile = fit_profile(parts.encoder, all_rows.inputs, _usual_outputs(parts, held, all_rows))
    bounds = Bounds.fit(parts.encoder, all_rows.inputs)
    if not len(held.rows):
        return ModelStatistics(typical, profile=profile, bounds=bounds)
    answers = None
    if outputs := list(schema.decided.values()):
        truth = np.column_stack([np.where(held.is_known(n), held.is_true(n), -1) for n in outputs]).astype(np.int8)
        answers = ValidationScores(held.outputs[:, outputs].astype(np.float32), truth, held.weights.astype(np.float32))
    is_published = len(held.folds) == len(parts.ensemble.parameters)
    return ModelStatistics(
        typical=typical,
        answers=answers,
        neglected=[] if schema.task == REGRESSION else held.neglected(),
        spreads=fit_conformal_scales(parts.ensemble, held, is_published) if schema.task == REGRESSION else [],
        importance=find_importance(parts, held, passes),
        profile=profile,
        bounds=bounds,
    )


def forecast_statistics(
    parts: ModelComponents, examples: Batches, intervals: ForecastIntervals | None
) -> ModelStatistics:
    """With no histograms: a series is expected to move."""
    typical = _typical(examples, parts.encoder.dense_width)
    return ModelStatistics(typical, bounds=Bounds.fit(parts.encoder, examples.inputs), forecast_intervals=intervals)


def _usual_outputs(parts: ModelComponents, held: OutOfFoldPredictions, all_rows: Batches) -> Array:
    """Those of held-out rows if there are enough, since a network is surer of the rows that it has learned."""
    if len(held.rows) < min(all_rows.rows, FEWEST_OUTPUTS):
        held = replace(held, batches=all_rows, folds=[Fold(parts.ensemble, np.arange(all_rows.rows))])
        held = held.thinned(TYPICAL_ROWS)
    return held.outputs[np.random.default_rng(0).permutation(len(held.rows))]


def _typical(batches: Batches, width: int) -> Array:
    rows, total = np.random.default_rng(0).permutation(batches.rows)[:TYPICAL_ROWS], np.zeros(width + 1)
    for block in blocks(len(rows), width):
        x, _, _, weights = batches.take(rows[block], unfolded=True)
        weights = np.ones(len(x), np.float32) if weights is None else weights
        total += np.r_[weights @ x, weights.sum()]
    return np.asarray(total[:-1] / (total[-1] or 1), np.float32)
