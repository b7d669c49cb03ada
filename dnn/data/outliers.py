"""Targets that cannot be meant: codes for a missing value, such as -999, and slips of the keyboard."""

import re
from typing import NamedTuple

import numpy as np

from dnn._system.arrays import Array

NINES = re.compile(r"-?9{3,}(\.9+)?")
NEGATIVE_NINES = re.compile(r"-9+(\.9+)?")
FEWEST_INLIERS = 10  # that are off the median, and so show a scale
# Sentinels are a few values at one end of the range, each of which several rows repeat.
MOST_CODES, FEWEST_SENTINELS = 3, 3
SENTINEL_GAP, SENTINEL_SHARE = 12, 0.4  # as in `OutlierRule`
CODE_RATIO = 4  # by which a code's magnitude exceeds that of every real value
PLAIN_VALUE_SHARE = 0.2  # of a value that is no run of nines. A commoner one may be a lost stake, or a price.
SCORE_CODES = [-9, *(sign * (10**digits - less) for digits in range(2, 10) for less in (1, 2, 3) for sign in (1, -1))]
LARGEST_SCORE, MOST_SLIPS = 20, 2


class OutlierRule(NamedTuple):
    """Values are outliers if they are `gap` times as far from the median as all the rest, and no more than these."""

    gap: float
    values: int
    share: float  # of the rows
    only_nines: bool = False


RULES = (
    OutlierRule(12, 5, 0.01),
    OutlierRule(100, 10, 0.05),
    OutlierRule(1000, 5, 0.3),
    OutlierRule(3, 5, 0.05, only_nines=True),
    OutlierRule(12, 5, 0.3, only_nines=True),
)


def regression_outliers(values: Array) -> Array:
    """Marks them. A missing value is none."""
    is_outlier, is_known = np.zeros(len(values), bool), ~np.isnan(values)
    is_outlier[is_known] = _beyond_gap(values[is_known])
    is_rest = is_known & ~is_outlier
    is_outlier[is_rest] = _sentinels(values[is_rest])
    return is_outlier


def scale_outliers(values: Array) -> Array:
    """Among scores such as 1 to 10: codes such as 99 and -9, and slips. Classes such as 404 may lie anywhere."""
    is_outlier, is_known = np.zeros(len(values), bool), ~np.isnan(values)
    is_outlier[is_known] = _off_scale(values[is_known])
    return is_outlier


def _off_scale(values: Array) -> Array:
    is_code = np.isin(values, SCORE_CODES)
    scale = values[~is_code & ~(is_slip := _slips(values))].astype(np.float64)
    if not (len(scale) and np.ptp(scale)) or is_code.mean() > SENTINEL_SHARE:
        return np.zeros(len(values), bool)
    largest = np.abs(scale).max()
    is_apart = (np.abs(values.astype(np.float64)) > CODE_RATIO * largest) | ((values < 0) & (scale.min() >= 0))
    return np.asarray((is_code & is_apart) | (is_slip & (largest <= LARGEST_SCORE)))


def _slips(values: Array) -> Array:
    is_far = _beyond_gap(values)
    distinct, counts = np.unique(values[is_far], return_counts=True)
    return np.isin(values, distinct[counts <= max(MOST_SLIPS, RULES[0].share * len(values))])


def _beyond_gap(values: Array) -> Array:
    """A few values that a wide gap parts from all the rest, such as 999999. A heavy tail has no such gap."""
    if not len(values):
        return np.zeros(0, bool)
    distances = np.abs(values - np.median(values.astype(np.float64)))
    farthest, firsts, counts = (part[::-1] for part in np.unique(distances, return_index=True, return_counts=True))
    limit = np.inf
    for far in range(1, min(max(rule.values for rule in RULES) + 1, len(farthest))):
        if counts[far:][farthest[far:] > 0].sum() < FEWEST_INLIERS:
            break
        are_nines = all(NINES.fullmatch(np.format_float_positional(value, trim="-")) for value in values[firsts[:far]])
        for rule in RULES:
            are_few = far <= rule.values and counts[:far].sum() <= max(2, rule.share * len(values))
            if are_few and farthest[far - 1] > rule.gap * farthest[far] and (are_nines or not rule.only_nines):
                limit = farthest[far]
    return np.asarray(distances > limit)


def _sentinels(values: Array) -> Array:
    distinct, counts = np.unique(values.astype(np.float64), return_counts=True)
    found = np.zeros(len(values), bool)
    for size in range(1, min(MOST_CODES, len(distinct) - 3) + 1):
        for end in (slice(size), slice(-size, None)):
            if counts[end].min() >= FEWEST_SENTINELS:
                is_code = np.isin(values, distinct[end])
                found |= is_code & _are_sentinels(distinct[end], values[~is_code].astype(np.float64), is_code.mean())
    return found


def _are_sentinels(codes: Array, rest: Array, share: float) -> bool:
    are_nines = [bool(NEGATIVE_NINES.fullmatch(f"{code:.7g}")) for code in codes]
    distances = np.abs(rest - (median := np.median(rest)))
    # 0 is what no sale or no claim really comes to.
    if not (codes.all() and all((codes % 1 == 0) | are_nines)) or np.count_nonzero(distances) < FEWEST_INLIERS:
        return False
    if codes.max() > 0:
        most = SENTINEL_SHARE if NINES.fullmatch(f"{codes.max():.15g}") else PLAIN_VALUE_SHARE
        return bool(np.abs(codes - median).min() > SENTINEL_GAP * distances.max() and share <= most)
    gap, quartile_range = rest.min() - codes.max(), np.ptp(np.quantile(rest, [0.25, 0.75]))
    is_apart = gap > max(quartile_range / 2, 3 * np.median(np.diff(np.unique(rest))))
    if rest.min() >= 0 and (any(are_nines) or (is_apart and share <= PLAIN_VALUE_SHARE)):
        return True
    return bool(is_apart and (all(are_nines) or -codes.max() > CODE_RATIO * np.abs(rest).max()))
