"""Labelled rows that a user gives in the place of a model's own validation rows."""

import numpy as np

from dnn.data.dataset import Dataset
from dnn.encoding.batches import Batches
from dnn.insight.columns import Parts
from dnn.insight.held import MOST_ROWS, Held
from dnn.nn.means import PLAIN

MOST_CELLS = 2_000_000
PASSES = 2_000_000  # of a row through a network, to find what matters


def thinned(data: Dataset) -> Dataset:
    """Few enough for one request."""
    most = max(1, min(MOST_ROWS, MOST_CELLS // (data.features + len(data.targets))))
    return data if len(data) <= most else data.take(np.sort(np.random.default_rng(0).choice(len(data), most, False)))


def held_in(data: Dataset, parts: Parts) -> Held:
    """The dataset's only extra column, if it has one, holds the weights."""
    data, networks = thinned(data), list(map(parts.ensemble.with_parameters, parts.ensemble.parameters))
    weights = data.weights(next(iter(data.extras), ""))
    batches = Batches(data.inputs, data.targets, parts.encoder, parts.target, weights=weights)
    return Held.of(batches, networks, [np.arange(len(data))] * len(networks), PLAIN)
