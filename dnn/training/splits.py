"""Which rows each network trains on, and which it is scored on."""

from typing import NamedTuple

import numpy as np

from dnn._system.arrays import Array
from dnn.data.dataset import Dataset
from dnn.data.table import Inputs
from dnn.errors import InvalidSetting, quoted
from dnn.options import option
from dnn.recipe import Recipe
from dnn.training.ordering import groups_of, times_of
from dnn.training.repeats import Repeats, find_repeats

MOST_SCOUTS = 2
STRETCHES = 200


class Split(NamedTuple):
    training: Array
    held_out: Array


def scout_count(recipe: Recipe) -> int:
    """Networks that learn from the earlier rows, are scored on the later ones, and are not published."""
    return min(recipe.members, MOST_SCOUTS) if recipe.time and recipe.validation else 0


def split_rows(
    data: Dataset, inputs: Inputs, has_classes: bool, recipe: Recipe, rng: np.random.Generator
) -> list[Split]:
    """For each member, and then for each scout."""
    strata = next(iter(data.targets.values())).values if has_classes else np.zeros(len(data))
    if not recipe.validation:
        repeats = None
    elif recipe.group or recipe.time:
        together = distinct_groups(data, recipe) if recipe.group else _stretches(times_of(data, recipe.time))
        repeats = Repeats(together, np.full(len(data), -1))
    else:
        repeats = find_repeats(inputs, data.targets, strata)
    splits = stratified_splits(strata, recipe.validation, recipe.members, rng, repeats)
    if scouts := scout_count(recipe):
        later = later_rows(data, recipe)
        splits += [Split(np.flatnonzero(~later), np.flatnonzero(later)) for _ in range(scouts)]
    return splits


def _stretches(times: Array) -> Array:
    """For each row, the first row of its stretch of time. Rows that are close in time give each other away."""
    earlier_rows = np.searchsorted(np.sort(times), times)
    _, firsts, stretches = np.unique(earlier_rows * STRETCHES // len(times), return_index=True, return_inverse=True)
    return np.asarray(firsts[stretches])


def later_rows(data: Dataset, recipe: Recipe) -> Array:
    """Marks the share of rows that is latest. Rows of one moment stay together, and a group goes by its first row."""
    times = times_of(data, recipe.time)
    if recipe.group:
        groups, starts = groups_of(data, recipe.group), np.full(len(data), np.inf)
        np.minimum.at(starts, groups, np.where(np.isfinite(times), times, np.inf))
        times = np.where(np.isfinite(starts), starts, -np.inf)[groups]
    moments, counts = np.unique(times, return_counts=True)
    if np.isfinite(moments).sum() < 2:
        what = f"each {quoted(recipe.group)} starts at" if recipe.group else "every row has"
        raise InvalidSetting(f"{what} the same {quoted(recipe.time)}: leave out {option('settings.time')}")
    share_after = 1 - np.cumsum(counts[:-1]) / len(data)
    return np.asarray(times > moments[np.abs(share_after - recipe.validation).argmin()])


def distinct_groups(data: Dataset, recipe: Recipe) -> Array:
    groups = groups_of(data, recipe.group)
    if not groups.any():
        raise InvalidSetting(f"every row has the same {quoted(recipe.group)}: leave out {option('settings.group')}")
    return groups


def stratified_splits(
    strata: Array, fraction: float, members: int, rng: np.random.Generator, repeats: Repeats | None = None
) -> list[Split]:
    """For each member, with every stratum in proportion.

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
        splits.append(Split(np.flatnonzero(~held), np.flatnonzero(held)))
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
