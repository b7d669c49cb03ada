"""Which rows each network trains on, and which it is scored on."""

from typing import NamedTuple

import numpy as np

from dnn._system.arrays import Array
from dnn.config import TrainConfig
from dnn.data.dataset import Dataset
from dnn.errors import InvalidSetting, quoted
from dnn.options import option
from dnn.training.ordering import distinct_groups, later_rows, times_of
from dnn.training.repeats import Repeats

MOST_BACKTEST_MODELS = 2
TIME_BLOCKS = 200
LARGEST_TIME_BLOCK = 0.05  # of the rows


class Split(NamedTuple):
    training: Array
    held_out: Array


def backtest_model_count(config: TrainConfig) -> int:
    """Networks that learn from the earlier rows, are scored on the later ones, and are not published."""
    return min(config.members, MOST_BACKTEST_MODELS) if config.time and config.validation else 0


def fold_count(config: TrainConfig) -> int:
    """Networks that cross-validate a published one, which then trains on every row."""
    return config.folds if config.validation else 0


def strata_of(data: Dataset, has_classes: bool) -> Array:
    return next(iter(data.targets.values())).values if has_classes else np.zeros(len(data))


def split_rows(
    data: Dataset, strata: Array, repeats: Repeats | None, config: TrainConfig, rng: np.random.Generator
) -> list[Split]:
    """For each member, and then for each fold or each backtest model."""
    folds = fold_count(config) or config.members
    if not config.validation:
        splits = stratified_splits(strata, 0, folds, rng)
    elif config.group:
        splits = _whole_units(distinct_groups(data, config.group), strata, config.validation, folds, rng)
        if not any(len(split.held_out) for split in splits):
            raise InvalidSetting(
                f"holding out a {quoted(config.group)} would lose a class: "
                f"raise {option('settings.members')}, or leave out {option('settings.group')}"
            )
    elif config.time:
        splits = _whole_units(_time_blocks(times_of(data, config.time), repeats), strata, config.validation, folds, rng)
    else:
        splits = stratified_splits(strata, config.validation, folds, rng, repeats)
    if fold_count(config):
        splits.insert(0, Split(np.arange(len(data)), np.arange(0)))
    if backtest_models := backtest_model_count(config):
        later = later_rows(data, config.time, config.group, config.validation)
        splits += [Split(np.flatnonzero(~later), np.flatnonzero(later)) for _ in range(backtest_models)]
    return splits


def _time_blocks(times: Array, repeats: Repeats | None) -> Array:
    """For each row, the first row of its block of time, for blocked cross-validation: nearby rows would leak."""
    earlier_rows = np.searchsorted(np.sort(times), times)
    numbers = earlier_rows * TIME_BLOCKS // len(times)
    _, firsts, blocks, sizes = np.unique(numbers, return_index=True, return_inverse=True, return_counts=True)
    # No network should lack the whole of a crowded moment, or of the latest block.
    is_whole = (sizes <= LARGEST_TIME_BLOCK * len(times)) & (np.arange(len(sizes)) < len(sizes) - 1)
    return np.where(is_whole[blocks], firsts[blocks], repeats.originals if repeats else np.arange(len(times)))


def _whole_units(firsts: Array, strata: Array, fraction: float, folds: int, rng: np.random.Generator) -> list[Split]:
    """Folds of about equal rows, in which each row is where the row `firsts` is."""
    units, unit_of_row, sizes = np.unique(firsts, return_inverse=True, return_counts=True)
    order = np.argsort(_spread(strata[units], rng)[0])
    middles = np.empty(len(units))
    middles[order] = (np.cumsum(sizes[order]) - sizes[order] / 2 + 0.25) / len(firsts)  # never on a fold's edge
    can_spare = sizes <= len(firsts) / 2
    held = np.array([_in_fold(middles, fold, fraction) & can_spare for fold in range(folds)])
    held[held.all(axis=1), sizes.argmax()] = False
    if not held.any():
        held[0, sizes.argmin()] = True
    # One network may lack a class that the others have. If all would, the first learns it.
    classes = np.unique(strata, return_inverse=True)[1]
    is_lost = np.bincount(classes, (~held).any(axis=0).take(unit_of_row)) == 0
    held[0, unit_of_row[is_lost[classes]]] = False
    return [Split(np.flatnonzero(~own[unit_of_row]), np.flatnonzero(own[unit_of_row])) for own in held]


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
    position, order, starts, counts = _spread(strata, rng)
    masks = []
    for member in range(members):
        held = _in_fold(position, member, fraction)
        emptied = np.add.reduceat(held[order], starts, dtype=np.intp) == counts
        held[order[starts[emptied]]] = False
        masks.append(held)
    return masks


def _spread(strata: Array, rng: np.random.Generator) -> tuple[Array, Array, Array, Array]:
    """Each stratum's rows evenly over [0, 1), from a random start. Also the rows by stratum, its start and its size."""
    shuffled = rng.permutation(len(strata))
    order = shuffled[np.argsort(strata[shuffled], kind="stable")]
    _, starts, counts = np.unique(strata[order], return_index=True, return_counts=True)
    ranks = np.arange(len(strata)) - np.repeat(starts - rng.random(len(counts)), counts)
    position = np.empty(len(strata))
    position[order] = ranks / np.repeat(counts, counts)
    return position, order, starts, counts


def _in_fold(position: Array, member: int, fraction: float) -> Array:
    return np.asarray((position - member * fraction) % 1 < fraction)
