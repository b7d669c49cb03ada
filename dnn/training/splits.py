"""Which rows each network trains on, and which it is scored on."""

import numpy as np

from dnn._system.arrays import Array
from dnn.training.repeats import Repeats


def stratified_splits(
    strata: Array, fraction: float, members: int, rng: np.random.Generator, repeats: Repeats | None = None
) -> list[tuple[Array, Array]]:
    """(training rows, validation rows) for each member, with every stratum in proportion.

    Members take successive slices, as in k-fold cross-validation. A stratum always keeps a training row, so a
    class with a single row is never held out. Copies go where their original goes, and a case that repeats
    by nature is a stratum of its own.
    """
    originals = np.arange(len(strata)) if repeats is None else repeats.originals
    units, unit_of_row = np.unique(originals, return_inverse=True)
    if repeats is not None:
        classes = np.unique(strata, return_inverse=True)[1]
        strata = np.where(repeats.cases < 0, classes, classes.max() + 1 + repeats.cases)
    splits = []
    for held_units in _hold_out(strata[units], fraction, members, rng):
        held = held_units[unit_of_row]
        if repeats is not None:  # a class's last rows may all be in cases that others share
            lost = np.bincount(classes[~held], minlength=classes.max() + 1) == 0
            held &= ~lost[classes]
        splits.append((np.flatnonzero(~held), np.flatnonzero(held)))
    return splits


def _hold_out(strata: Array, fraction: float, members: int, rng: np.random.Generator) -> list[Array]:
    shuffled = rng.permutation(len(strata))
    order = shuffled[np.argsort(strata[shuffled], kind="stable")]
    _, starts, counts = np.unique(strata[order], return_index=True, return_counts=True)
    # Each stratum's rows are spread evenly over [0, 1), from a random start.
    ranks = np.arange(len(strata)) - np.repeat(starts - rng.random(len(counts)), counts)
    position = np.empty(len(strata))
    position[order] = ranks / np.repeat(counts, counts)
    masks = []
    for member in range(members):
        held = (position - member * fraction) % 1 < fraction
        emptied = np.add.reduceat(held[order], starts, dtype=np.intp) == counts
        held[order[starts[emptied]]] = False
        masks.append(held)
    return masks
