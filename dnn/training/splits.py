"""Which rows each network trains on, and which it is scored on."""

from typing import NamedTuple

import numpy as np

from dnn._system.arrays import Array, blocks, factorize, index_type, marked_rows
from dnn.config import TrainConfig
from dnn.data.dataset import Dataset
from dnn.errors import InvalidSetting, quoted
from dnn.forecasting.backtests import BACKTESTS
from dnn.options import option
from dnn.training.ordering import content_hashes, distinct_groups, later_rows, times_of
from dnn.training.repeats import Repeats

MOST_BACKTEST_MODELS = 2
TIME_BLOCKS = 200
LARGEST_TIME_BLOCK = 0.05  # of the rows


class Split(NamedTuple):
    training: Array
    held_out: Array

    @classmethod
    def of(cls, is_held_out: Array) -> "Split":
        return cls(marked_rows(~is_held_out), marked_rows(is_held_out))


def backtest_model_count(config: TrainConfig) -> int:
    """Networks that learn from the earlier rows, are scored on the later ones, and are not published."""
    if not (config.time and config.validation):
        return 0
    return BACKTESTS if config.horizon else min(config.members, MOST_BACKTEST_MODELS)


def fold_count(config: TrainConfig) -> int:
    """Networks that cross-validate a published one, which then trains on every row."""
    return config.folds if config.validation else 0


def strata_of(data: Dataset, has_classes: bool) -> Array:
    return next(iter(data.targets.values())).values if has_classes else np.zeros(len(data), np.uint8)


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
        splits = _blocked_splits(data, strata, repeats, config, rng)
    else:
        splits = stratified_splits(strata, config.validation, folds, rng, repeats)
    if fold_count(config):
        splits.insert(0, Split.of(np.zeros(len(data), bool)))
    if backtest_models := backtest_model_count(config):
        later = later_rows(data, config.time, config.group, config.validation)
        splits += [Split.of(later) for _ in range(backtest_models)]
    return splits


def _blocked_splits(
    data: Dataset, strata: Array, repeats: Repeats | None, config: TrainConfig, rng: np.random.Generator
) -> list[Split]:
    """Made on the rows sorted by time and content, so that their order in the file plays no part."""
    times = times_of(data, config.time)
    order = np.lexsort([content_hashes(data), times]).astype(index_type(len(data)))
    originals = np.arange(len(data))
    if repeats:
        copies, firsts, _ = factorize(repeats.originals[order])
        originals = firsts[copies]
    classes, firsts, _ = factorize(strata[order])  # whose codes go by the file's order
    splits = _whole_units(
        _time_blocks(times[order], originals), firsts[classes], config.validation, config.members, rng
    )
    return [Split(order[split.training], order[split.held_out]) for split in splits]


def _time_blocks(times: Array, originals: Array) -> Array:
    """For each row, the first row of its block of time, for blocked cross-validation: nearby rows would leak."""
    earlier_rows = np.searchsorted(np.sort(times), times)
    numbers = earlier_rows * TIME_BLOCKS // len(times)
    block_of_row, firsts, sizes = factorize(numbers)
    # No network should lack the whole of a crowded moment, or of the latest block.
    is_whole = (sizes <= LARGEST_TIME_BLOCK * len(times)) & (np.arange(len(sizes)) < len(sizes) - 1)
    return np.where(is_whole[block_of_row], firsts[block_of_row], originals)


def _whole_units(firsts: Array, strata: Array, fraction: float, folds: int, rng: np.random.Generator) -> list[Split]:
    """Folds of about equal rows, in which each row is where the row `firsts` is."""
    unit_of_row, units, sizes = factorize(firsts)
    units = firsts[units]
    order = np.argsort(_spread(strata[units], rng)[0])
    middles = np.empty(len(units))
    middles[order] = (np.cumsum(sizes[order]) - sizes[order] / 2 + 0.25) / len(firsts)  # never on a fold's edge
    can_spare = sizes <= len(firsts) / 2
    held = np.array([_in_fold(middles, fold, fraction) & can_spare for fold in range(folds)])
    held[held.all(axis=1), sizes.argmax()] = False
    if not held.any():
        held[0, sizes.argmin()] = True
    # One network may lack a class that the others have. If all would, the first learns it.
    classes = factorize(strata).codes
    is_lost = np.bincount(classes, (~held).any(axis=0).take(unit_of_row)) == 0
    held[0, unit_of_row[is_lost[classes]]] = False
    return [Split.of(own[unit_of_row]) for own in held]


def stratified_splits(
    strata: Array, fraction: float, members: int, rng: np.random.Generator, repeats: Repeats | None = None
) -> list[Split]:
    """For each member, with every stratum in proportion.

    Members take successive slices, as in k-fold cross-validation. A stratum always keeps a training row, so a
    class with a single row is never held out. Copies go where their original goes, and a case that repeats
    by nature is a stratum of its own.
    """
    if repeats is None:
        return list(map(Split.of, _hold_out(strata, fraction, members, rng)))
    classes = factorize(strata).codes
    is_unit = repeats.originals == np.arange(len(strata), dtype=classes.dtype)
    unit_strata = np.where(repeats.cases < 0, classes, classes.max() + 1 + repeats.cases)[is_unit]
    masks = _hold_out(unit_strata, fraction, members, rng)
    unit_of_row, splits = (is_unit.cumsum(dtype=classes.dtype) - 1)[repeats.originals], []
    while masks:
        held = masks.pop(0)[unit_of_row]
        is_trained = np.zeros(classes.max() + 1, bool)  # a class's last rows may all be in cases that others share
        is_trained[classes[~held]] = True
        splits.append(Split.of(held & is_trained[classes]))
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
    order = np.arange(len(strata), dtype=index_type(len(strata)))
    rng.shuffle(order)
    order = order[np.argsort(strata[order], kind="stable")]
    stratum_at, starts, counts = factorize(strata[order])
    origins, position = starts - rng.random(len(counts)), np.empty(len(strata))
    for block in blocks(len(strata), 1):
        own = stratum_at[block]
        position[order[block]] = (np.arange(block.start, block.stop) - origins[own]) / counts[own]
    return position, order, starts, counts


def _in_fold(position: Array, member: int, fraction: float) -> Array:
    return np.concatenate([(position[rows] - member * fraction) % 1 < fraction for rows in blocks(len(position), 1)])
