"""Out-of-fold predictions: labelled rows, each with the networks that did not train on it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from dnn._system.arrays import Array
from dnn.data.reporting import Reporter
from dnn.encoding.batches import Batches
from dnn.evaluation.curves import DECISION_METRICS, Counts, Curve, ranking_metrics
from dnn.nn.compute_context import ComputeContext
from dnn.nn.network import Network
from dnn.schema import REGRESSION

MOST_ROWS, MOST_VALUES = 200_000, 2_000_000  # whose answers are looked at
RESAMPLES = 20  # for a metric's standard error
NEGLECTED = 0.05  # the recall under which a class is hardly ever chosen


class Fold(NamedTuple):
    stack: Network
    rows: Array


@dataclass(frozen=True)
class OutOfFoldPredictions:
    batches: Batches
    folds: list[Fold]
    context: ComputeContext
    reporter: Reporter  # which may pause or end the work

    @classmethod
    def of(
        cls,
        batches: Batches,
        networks: Sequence[Network],
        held_out: Sequence[Array],
        context: ComputeContext,
        reporter: Reporter,
    ) -> "OutOfFoldPredictions":
        """Networks that share all their rows answer together, as the published ones do."""
        if len(held_out) > 1 and all(np.array_equal(rows, held_out[0]) for rows in held_out):
            groups = [(np.array([network.parameters for network in networks]), held_out[0])]
        else:
            groups = [(network.parameters[None], rows) for network, rows in zip(networks, held_out, strict=True)]
        is_new, folds = np.ones(batches.rows, bool) if batches.weights is None else batches.weights > 0, []
        for parameters, rows in groups:
            folds.append(Fold(networks[0].with_parameters(parameters), rows[is_new[rows]]))
            is_new[rows] = False
        return cls(batches, folds, context, reporter).thinned(min(MOST_ROWS, MOST_VALUES // batches.target.width))

    def thinned(self, most_rows: float) -> "OutOfFoldPredictions":
        """At random, and in a random order."""
        rng, total = np.random.default_rng(0), sum(len(fold.rows) for fold in self.folds)
        share = min(1, most_rows / max(1, total))
        folds = [Fold(stack, rng.permutation(rows)[: int(np.ceil(share * len(rows)))]) for stack, rows in self.folds]
        return replace(self, folds=[fold for fold in folds if len(fold.rows)])

    @cached_property
    def rows(self) -> Array:
        return np.concatenate([np.empty(0, np.intp), *(fold.rows for fold in self.folds)])

    @cached_property
    def weights(self) -> Array:
        weights = self.batches.weights
        return np.ones(len(self.rows)) if weights is None else weights[self.rows].astype(np.float64)

    @cached_property
    def truth(self) -> Array:
        """Class indices (rows,), or the targets as the user gave them (rows, targets)."""
        compact = self.batches.targets[self.rows]
        return compact if compact.ndim == 1 else self.batches.target.unscale(compact.T)

    @cached_property
    def outputs(self) -> Array:
        """Decoded: (rows, outputs)."""
        answers = self.context.thread_pool.map(self.logits, *zip(*self.folds, strict=True))
        return np.concatenate([self.batches.target.of_stack(z) for z in answers])

    def logits(self, stack: Network, rows: Array) -> Array:
        """(networks, outputs, rows)"""
        networks = list(map(stack.with_parameters, stack.parameters))
        found = []
        for x, _, sparse, _ in self.batches.in_blocks(rows, stack):
            self.reporter.progress("validating", 0, 0)
            found.append([each.logits(x, sparse, self.context) for each in networks])
        return np.concatenate(found, -1)

    def metrics(self, metric: str) -> dict[str, float]:
        """With no threshold: those of two classes, and the metric with its standard error."""
        schema = self.batches.target.schema
        if schema.task == REGRESSION or not len(self.rows) or not (metric or schema.positive):
            return {}
        metrics: dict[str, float] = {}
        if schema.positive and (curve := self._curves(self.weights)[0]).has_both:
            (positive,), counts = schema.decided.values(), self.class_counts(self.weights)
            metrics |= {f"validation_{name}": value for name, value in ranking_metrics([curve]).items()}
            metrics |= {"baseline_auc": 0.5, "baseline_average_precision": float(curve.positives) / curve.total}
            metrics |= {"validation_recall": float(counts.recall[positive])}
            metrics |= {"baseline_recall": float(curve.positives > curve.total / 2)}
        if metric:
            rng = np.random.default_rng(0)
            again = [
                self._metric(metric, self.weights * rng.exponential(size=len(self.rows))) for _ in range(RESAMPLES)
            ]
            metrics |= {f"validation_{metric}": self._metric(metric, self.weights)}
            metrics |= {f"validation_{metric}_standard_error": float(np.std(again, ddof=1))}
        return metrics

    def neglected(self) -> list[str]:
        """The classes, or targets, that are hardly ever chosen where they are right."""
        target = self.batches.target
        if (chosen := target.choose(self.outputs)) is None:
            return []
        counts = (
            self.class_counts(self.weights)
            if chosen.ndim == 1
            else Counts.of_decisions(chosen, self.truth, self.weights)
        )
        names = target.schema.classes or target.schema.targets
        return [
            names[index] for index in np.flatnonzero((counts.recall < NEGLECTED) & (np.asarray(counts.positives) > 0))
        ]

    def class_counts(self, weights: Array) -> Counts:
        return Counts.of_classes(self.outputs.argmax(axis=1), self.truth, weights, self.outputs.shape[1])

    def is_true(self, output: int) -> Array:
        return np.asarray(self.truth == output if self.truth.ndim == 1 else self.truth[:, output] == 1)

    def is_known(self, output: int) -> Array:
        """Of several targets, a row may lack some."""
        return np.ones(len(self.rows), bool) if self.truth.ndim == 1 else ~np.isnan(self.truth[:, output])

    def _curves(self, weights: Array) -> list[Curve]:
        outputs = self.batches.target.schema.decided.values() or range(self.outputs.shape[1])
        return [Curve.of(self.outputs[:, n], self.is_true(n), weights * self.is_known(n)) for n in outputs]

    def _metric(self, name: str, weights: Array) -> float:
        """At its best threshold, where there can be one."""
        if name not in DECISION_METRICS:
            return ranking_metrics(self._curves(weights)).get(name, 0.0)
        if self.batches.target.schema.decided:
            return float(np.mean([DECISION_METRICS[name](curve).max() for curve in self._curves(weights)]))
        counts = self.class_counts(weights)
        if name == "accuracy":
            return float(counts.true_positives.sum() / counts.total)
        return float((counts.f1 if name == "f1" else counts.recall)[np.asarray(counts.positives) > 0].mean())
