"""Labelled rows that a user gives in the place of a model's own validation rows."""

import numpy as np

from dnn._system.arrays import Array
from dnn.components import ModelComponents
from dnn.data.dataset import Dataset
from dnn.data.reporting import Reporter
from dnn.encoding.batches import Batches
from dnn.encoding.sampling import rows_for_one_call
from dnn.evaluation.out_of_fold import MOST_ROWS, OutOfFoldPredictions
from dnn.matching import Labelled
from dnn.nn.compute_context import PLAIN
from dnn.nn.network import Network
from dnn.prediction import Notices
from dnn.schema import Schema

MOST_CELLS = 2_000_000
MOST_PASSES, MOST_PRODUCTS = 2_000_000, 10**11  # to find what matters: a few seconds


def thinned(data: Dataset, schema: Schema, reporter: Reporter) -> Dataset:
    """Few enough for one request."""
    most = max(1, min(MOST_ROWS, MOST_CELLS // (data.features + len(data.targets))))
    if len(data) > most and not schema.embeds_images:  # whose pixels are not what a network is given
        data = data.take(np.sort(np.random.default_rng(0).choice(len(data), most, False)))
    if len(rows := rows_for_one_call(data.inputs, schema)) < len(data):
        reporter.report(f"the rows are too large for one call, so a random {len(rows):,} of them are used")
    return data.take(rows)


def weights_in(data: Dataset) -> Array | None:
    """Of a dataset from `Matcher.dataset` that keeps no other column."""
    return data.weights(next(iter(data.extras), ""))


def labelled_sample(data: Dataset, schema: Schema, reporter: Reporter) -> Labelled:
    """The rows of it that a model uses."""
    data = thinned(data, schema, reporter)
    return Labelled(data.inputs, data.targets, weights_in(data))


def passes_for(ensemble: Network) -> float:
    """Of a row through a network, from its first pre-activations on."""
    return min(MOST_PASSES, MOST_PRODUCTS / max(1, ensemble.dense_count - ensemble.matrices[0][0].size))


def holdout_predictions(data: Dataset, parts: ModelComponents, reporter: Reporter) -> OutOfFoldPredictions:
    data, ensemble = thinned(data, parts.encoder.schema, reporter), parts.ensemble
    networks = list(map(ensemble.with_parameters, ensemble.parameters))
    inputs = parts.encoder.embed(data.inputs, Notices(), reporter)
    batches = Batches(inputs, data.targets, parts.encoder, parts.target, weights=weights_in(data))
    return OutOfFoldPredictions.of(batches, networks, [np.arange(len(data))] * len(networks), PLAIN, reporter)
