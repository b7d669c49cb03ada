"""A panel's training examples, and their splits by time (Tashman 2000)."""

from itertools import pairwise

import numpy as np

from dnn._system.arrays import Array
from dnn.forecasting.features import Queries

MOST_EXAMPLES = 30_000
BACKTESTS, TESTED_SHARE = 3, 0.25  # of the periods
BLOCKS_IN_FOLD = 2


def sample_examples(is_known: Array, starts: Array, season: int, horizon: int, rng: np.random.Generator) -> Queries:
    """Pairs of known periods in (series, periods), within the horizon of each other and after a whole season."""
    series, places = np.nonzero(is_known & (np.arange(is_known.shape[1]) >= starts[:, None] + max(2, season)))
    pairs = len(series) * horizon
    targets, steps = np.divmod(np.sort(rng.choice(pairs, min(pairs, MOST_EXAMPLES), replace=False)), horizon)
    series, origins = series[targets], places[targets] - steps - 1
    is_valid = (origins >= starts[series] + max(2, season) - 1) & is_known[series, origins.clip(0)]
    return Queries(series[is_valid], origins[is_valid], steps[is_valid] + 1)


def blocked_folds(periods: Array, folds: int) -> Array:
    """Each example's fold, by long blocks of the period that it predicts: nearby examples share their errors."""
    distinct, codes = np.unique(periods, return_inverse=True)
    count = min(len(distinct), BLOCKS_IN_FOLD * folds)
    return np.asarray(codes * count // len(distinct) % folds)


def rolling_origins(periods: Array, steps: Array, horizon: int) -> list[tuple[Array, Array]]:
    """For each cutoff, marks for the examples that were known by then, and for those whose origin is up to the next."""
    distinct, origins = np.unique(periods), periods - steps
    tested = min(len(distinct) // 2, max(horizon + BACKTESTS, round(TESTED_SHARE * len(distinct))))
    cutoffs = distinct[-1 - np.linspace(max(1, tested), 0, BACKTESTS + 1).round().astype(int)]
    return [(periods <= start, (start <= origins) & (origins < end)) for start, end in pairwise(cutoffs)]
