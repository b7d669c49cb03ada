"""Which rows each network trains on, and which it is scored on."""

import numpy as np

from dnn._system.arrays import Array


def stratified_splits(
    strata: Array, fraction: float, members: int, rng: np.random.Generator
) -> list[tuple[Array, Array]]:
    """(training rows, validation rows) for each member, with every stratum in proportion.

    Members take successive slices, as in k-fold cross-validation. A stratum always keeps a
    training row, so a class with a single row is never held out.
    """
    rows = len(strata)
    shuffled = rng.permutation(rows)
    order = shuffled[np.argsort(strata[shuffled], kind="stable")]
    _, starts, counts = np.unique(strata[order], return_index=True, return_counts=True)
    # Each stratum's rows are spread evenly over [0, 1), from a random start.
    position = np.empty(rows)
    position[order] = (np.arange(rows) - np.repeat(starts - rng.random(len(counts)), counts)) / np.repeat(
        counts, counts
    )
    splits = []
    for member in range(members):
        held = (position - member * fraction) % 1 < fraction
        emptied = np.add.reduceat(held[order], starts, dtype=np.intp) == counts
        held[order[starts[emptied]]] = False
        splits.append((np.flatnonzero(~held), np.flatnonzero(held)))
    return splits
