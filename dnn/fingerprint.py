"""A 32-bit hash of each training row, by which a model knows those rows again in another file."""

import math
from itertools import islice

import msgspec
import numpy as np

from dnn._system.arrays import Array, union_of_rows
from dnn.data.table import Inputs, Table
from dnn.encoding.hashing import PROBES, RowHasher, hashed_width
from dnn.schema import Schema

REPEATS_BY_NATURE = 0.05  # from this repeat rate, a training row accounts for one row of a file, and not for every copy
DENSE_SHARE, DENSITY_BLOCKS = 2e-4, 4  # of the rows in so many blocks, with another row as a neighbour
SIGMAS = 3  # beyond which chance is no explanation


class Fingerprint(msgspec.Struct, frozen=True):
    """It holds no value of any row. The order of rows and columns, and the file's format, play no part."""

    hashes: Array  # uint32 (rows,), rising
    steps: Array  # (inputs + targets,): what each column's numbers are rounded to
    repeat_rate: float  # the share of new rows that equal a training row by chance: the Good-Turing estimate
    is_complete: bool = True  # false if it was continued from a model that has none
    is_dense: bool = False  # its rows lie so close together that a neighbouring hash is no sign of rounding

    @classmethod
    def fit(
        cls, schema: Schema, inputs: Inputs, targets: Table, originals: Array | None, steps: Array | None = None
    ) -> "Fingerprint":
        """`originals` has for each row the first of its copies, which are no repeats by nature."""
        hasher = RowHasher(schema, inputs, targets)
        steps = hasher.fit_steps() if steps is None else steps
        hashes = hasher.hashes(steps)
        rate = _repeat_rate(hashes)
        if originals is not None and rate >= REPEATS_BY_NATURE:  # a few that look like copies may be chance
            rate = _repeat_rate(hashes[union_of_rows([originals], len(hashes))])
        hashes.sort()
        probes = np.concatenate(list(islice(hasher.probes(steps), DENSITY_BLOCKS)))
        has_neighbour = (_are_among(probes, hashes) & (probes != probes[:, :1])).any(axis=1)
        return cls(
            hashes, steps, rate, is_dense=bool(has_neighbour.mean() > DENSE_SHARE + 2 * PROBES * len(hashes) / 2**32)
        )

    def check(self, schema: Schema) -> None:
        """A model file may have been written by anyone."""
        is_shaped = self.steps.shape == (hashed_width(schema),) and self.hashes.ndim == 1
        is_valid = is_shaped and self.hashes.dtype == np.uint32 and self.hashes.size and self.steps.min() > 0
        if not (is_valid and 0 <= self.repeat_rate <= 1):
            raise ValueError("the fingerprint does not match the model")

    def after(self, parent: "Fingerprint | None") -> "Fingerprint":
        """Of a continued model, which has also learned its parent's rows. Both have the same steps."""
        if parent is None:
            return msgspec.structs.replace(self, is_complete=False)
        hashes = np.sort(np.r_[parent.hashes, self.hashes[~parent.overlap(self.hashes)]])
        rate = _repeat_rate(hashes)
        if rate >= REPEATS_BY_NATURE and not (self.repeat_rate or parent.repeat_rate):  # all are copies
            rate = 0.0
        return Fingerprint(hashes, self.steps, rate, parent.is_complete, self.is_dense or parent.is_dense)

    def hash_rows(self, schema: Schema, inputs: Inputs, targets: Table) -> Array:
        """Of rows in the schema's form. One that is a training row but for rounding gets that row's hash."""
        hasher, hashes = RowHasher(schema, inputs, targets), []
        if self.is_dense:
            return hasher.hashes(self.steps)
        for probes in hasher.probes(self.steps):
            hashes.append(probes[np.arange(len(probes)), _are_among(probes, self.hashes).argmax(axis=1)])
        return np.concatenate(hashes)

    def overlap(self, hashes: Array) -> Array:
        """Marks those rows of a whole file that were trained on.

        Where rows repeat by nature, new ones equal training rows too. None is marked unless the file is more like the
        training set than a new sample would be.
        """
        distinct, inverse = np.unique(np.r_[hashes, self.hashes], return_inverse=True)
        own, of_training = np.split(inverse, [len(hashes)])
        counts, trained = (np.bincount(each, minlength=len(distinct)) for each in (own, of_training))
        is_match, is_single = trained[own] > 0, trained[own] == 1
        if self._exceeds_chance(is_match, self.repeat_rate) or _are_too_alike(counts, trained):
            return np.asarray(is_match if self.repeat_rate < REPEATS_BY_NATURE else _occurrences(own) < trained[own])
        # A few common rows can hide the rare ones. By Good-Turing, the pairs give the chance of a row that came once.
        single_rate = 2 * (np.count_nonzero(trained == 2) + 1) / len(self.hashes)
        return np.asarray(is_single & self._exceeds_chance(is_single, single_rate))

    def _exceeds_chance(self, is_match: Array, rate: float) -> bool:
        rows, rate = len(is_match), min(1, rate + PROBES * len(self.hashes) / 2**32)
        # The file's sampling error, and that of the estimate, whose repeats come in pairs.
        variance = rate * (1 - rate) * rows * (1 + 2 * rows / len(self.hashes))
        return bool(is_match.sum() > rate * rows + SIGMAS * math.sqrt(variance))


def _are_among(values: Array, ordered: Array) -> Array:
    return np.asarray(ordered.take(ordered.searchsorted(values), mode="clip") == values)


def _repeat_rate(hashes: Array) -> float:
    ordered = np.sort(hashes)
    is_same = ordered[1:] == ordered[:-1]
    return float(np.count_nonzero(np.r_[is_same, False] | np.r_[False, is_same]) / len(hashes))


def _are_too_alike(counts: Array, trained: Array) -> bool:
    """The lower tail of a chi-squared test of homogeneity, on how often a file and the training set have each row.

    A row that comes once in all tells nothing, so each term is Krawtchouk's polynomial, which is zero for it.
    """
    totals, share = counts + trained, counts.sum() / (counts.sum() + trained.sum())
    if not (freedom := (1 - 1 / totals).sum()):
        return False
    excess, variance = counts - share * totals, share * (1 - share)
    terms = (excess**2 - (1 - 2 * share) * excess) / (totals * variance) - 1
    # By Wilson and Hilferty, the cube root of chi-squared over its degrees of freedom is nearly normal.
    root, root_variance = np.cbrt(max(0, 1 + terms.sum() / freedom)), 2 / (9 * freedom)
    return bool(root < 1 - root_variance - SIGMAS * math.sqrt(root_variance))


def _occurrences(codes: Array) -> Array:
    """For each row, how many before it have its code."""
    counts, found = np.bincount(codes), np.empty(len(codes), np.intp)
    found[np.argsort(codes, kind="stable")] = np.arange(len(codes)) - (counts.cumsum() - counts).repeat(counts)
    return found
