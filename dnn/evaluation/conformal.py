"""Normalised conformal prediction intervals (Papadopoulos et al. 2008), calibrated on out-of-fold residuals.

A ridge regression predicts the logarithm of an error's size, from the answer and the first network's last hidden layer.
Each validation error is divided by the size that the other rows predict for it. An interval is a quantile of those
ratios, among the rows with a similar answer, times the row's own predicted size.
"""

from collections.abc import Iterator
from functools import cached_property

import msgspec
import numpy as np

from dnn._system.arrays import Array
from dnn.components import ModelComponents
from dnn.encoding.targets import RegressionTarget
from dnn.errors import InvalidSetting
from dnn.evaluation.curves import effective_rows
from dnn.evaluation.out_of_fold import OutOfFoldPredictions
from dnn.nn.activations import ACTIVATIONS
from dnn.nn.compute_context import PLAIN, ComputeContext
from dnn.nn.network import Network

MOST_ROWS, FEWEST_ROWS, ENOUGH_ROWS = 20_000, 10, 300
NOISE_ROWS = 2500
MOST_UNITS, MOST_TARGETS = 128, 16  # with more targets, the hidden layer is left out
KNOTS, ROWS_FOR_KNOT = 12, 150
GROUPS, ROWS_FOR_GROUP = 5, 500
PENALTIES = (0.1, 1, 10, 100, 1e6)  # on the hidden units, times the root of the rows
SMALLEST_ERROR = 0.1  # of the mean one. It is added to each, since how small a small one is says little.
NOISE_TAKEN = 0.5  # of the networks' own. On splits of the training files, all of it left the intervals too narrow.


class ConformalScale(msgspec.Struct, frozen=True, dict=True):
    """One target's model of the error size, and its Mondrian groups (Vovk 2012) by the predicted value."""

    knots: Array  # answers between which the size is interpolated
    coefficients: Array = msgspec.field(name="slopes")  # one for each knot, then for each hidden unit
    limits: tuple[float, float]  # of the logarithm
    borders: Array  # answers between the groups
    ends: list[int]  # of each group within the next two
    ratios: Array  # rising within a group
    levels: Array  # the share of new rows that each covers

    def __post_init__(self) -> None:
        arrays, sizes = (
            (self.knots, self.coefficients, self.borders, self.ratios, self.levels),
            np.diff([0, *self.ends]),
        )
        is_flat = all(array.ndim == 1 for array in arrays) and 0 < len(self.knots) <= len(self.coefficients)
        if not (is_flat and len(sizes) == len(self.borders) + 1 and sizes.min() > 0 and abs(self.limits[1]) < 700):
            raise ValueError("the intervals are malformed")
        if not len(self.ratios) == len(self.levels) == self.ends[-1]:
            raise ValueError("the intervals are malformed")

    @property
    def units(self) -> int:
        return len(self.coefficients) - len(self.knots)

    @cached_property
    def effective_rows(self) -> int:
        """A level rises by each row's weight."""
        groups = np.split(self.levels.astype(np.float64), self.ends[:-1])
        return round(sum(effective_rows(np.diff(levels, prepend=0)) for levels in groups))

    @classmethod
    def fit(cls, answers: Array, errors: Array, noise: Array, units: Array, weights: Array) -> "ConformalScale":
        """`noise` is the part of each squared error that the published average of networks will not have, or NaN."""
        rows = len(answers)
        knots = np.unique(np.quantile(answers, np.linspace(0.02, 0.98, min(KNOTS, 1 + rows // ROWS_FOR_KNOT))))
        # Weights say which rows must be covered, and nothing of an error's size. A few heavy ones would bend its fit.
        logs = np.log(errors + max(SMALLEST_ERROR * errors.mean(), 1e-150))
        coefficients, left_out = _ridge(_hat_basis(answers, knots), units, logs)
        limits = float(left_out.min()), float(left_out.max())
        sizes = np.exp(left_out)
        ratios = errors / sizes
        groups = max(1, min(GROUPS, round(effective_rows(weights)) // ROWS_FOR_GROUP))
        borders = np.unique(np.quantile(answers, np.arange(1, groups) / groups))
        while (
            counts := np.bincount(borders.searchsorted(answers), minlength=len(borders) + 1)
        ).min() < ROWS_FOR_GROUP / 2:
            if not len(borders):
                break
            borders = np.delete(borders, min(int(counts.argmin()), len(borders) - 1))  # many answers are the same
        ordered, levels = [], []
        for own in (borders.searchsorted(answers) == group for group in range(len(counts))):
            kept = _share_kept(np.square(ratios[own]), noise[own] / np.square(sizes[own]))
            order = np.argsort(ratios[own])
            ordered.append(ratios[own][order] * kept**0.5)
            # Conformal prediction counts the new row too, which is one of the effective sample size.
            total = weights[own].sum() * (1 + 1 / effective_rows(weights[own]))
            levels.append(weights[own][order].cumsum() / total)
        flat = (np.concatenate(each).astype(np.float32) for each in (ordered, levels))
        return cls(knots, coefficients, limits, borders, counts.cumsum().tolist(), *flat)

    def half_widths(self, answers: Array, units: Array, level: float) -> Array:
        logs = np.hstack([_hat_basis(answers, self.knots), units[:, : self.units]]) @ self.coefficients
        factors = np.array(list(self._factors(level)))
        return np.asarray(np.exp(logs.clip(*self.limits)) * factors[self.borders.searchsorted(answers)])

    def _factors(self, level: float) -> Iterator[float]:
        for start, end in zip([0, *self.ends], self.ends, strict=False):
            if (place := start + int(self.levels[start:end].searchsorted(np.float32(level)))) == end:
                most = np.floor(1000 * self.levels[np.array(self.ends) - 1].min()) / 1000
                raise InvalidSetting(f"there were too few validation rows for that interval: the most is {most:g}")
            yield float(self.ratios[place])


def fit_conformal_scales(ensemble: Network, held: OutOfFoldPredictions, is_published: bool) -> list[ConformalScale]:
    """`is_published` says that each fold's network is one of the ensemble's, which all the others have trained on."""
    target, members = held.batches.target, len(ensemble.parameters)
    held = held.thinned(max(MOST_ROWS / target.width, 2 * ROWS_FOR_GROUP))
    if len(held.rows) < FEWEST_ROWS:
        return []
    blocks = held.batches.in_blocks(held.rows, ensemble)
    units = np.concatenate([last_units(ensemble, x, held.context) for x, *_ in blocks])
    noise = np.full_like(held.outputs, np.nan)
    if is_published and members > 2:
        step = 1 + len(held.rows) // NOISE_ROWS
        own = held.outputs[::step]
        every = np.array([target.of_stack(z[None]) for z in held.logits(ensemble, held.rows[::step])])
        # The variance among the others, which all know the row, is the networks' own. Their mean keeps 1 / members.
        others = (every.sum(axis=0) - own) / (members - 1)
        squares = np.square(every - others).sum(axis=0) - np.square(own - others)
        noise[::step] = squares / (members - 2) * (1 - 1 / members)
    errors = np.abs(held.truth - held.outputs)
    known = ~np.isnan(errors)  # of several targets, a row may lack some
    if known.sum(axis=0).min() < FEWEST_ROWS:
        return []
    return [
        ConformalScale.fit(held.outputs[rows, n], errors[rows, n], noise[rows, n], units[rows], held.weights[rows])
        for n, rows in enumerate(known.T)
    ]


def bounds_of(parts: ModelComponents, spreads: list[ConformalScale], x: Array, answers: Array, level: float) -> Array:
    """(rows, 2, targets)"""
    assert isinstance(parts.target, RegressionTarget)
    units = last_units(parts.ensemble, x)
    halves = np.column_stack(
        [each.half_widths(own, units, level) for each, own in zip(spreads, answers.T, strict=True)]
    )
    return np.stack([np.maximum(answers - halves, parts.target.floors), answers + halves], axis=1)


def doubt_about(spreads: list[ConformalScale], level: float) -> str:
    if (rows := min(spread.effective_rows for spread in spreads)) >= ENOUGH_ROWS:
        return ""
    error = 2 * (level * (1 - level) / rows) ** 0.5
    return f"the intervals rest on {rows} validation rows, so the share that they hold may be off by {error:.2f}"


def unit_count(ensemble: Network) -> int:
    return min(MOST_UNITS, ensemble.sizes[-2]) if len(ensemble.sizes) > 2 and ensemble.sizes[-1] <= MOST_TARGETS else 0


def last_units(ensemble: Network, x: Array, context: ComputeContext = PLAIN) -> Array:
    """Without the sparse inputs, by which the network knows most validation rows and so their errors."""
    if not (count := unit_count(ensemble)):
        return np.empty((len(x), 0), np.float32)
    first = ensemble.with_parameters(ensemble.parameters[0])
    units = first.forward(first.preactivations(x, None, context), len(first.matrices) - 1)[:, :count]
    ACTIVATIONS[first.activation].apply(units)
    return units


def _share_kept(squares: Array, noise: Array) -> float:
    """Both are capped, or one outlier would narrow every interval."""
    cap, noise = np.quantile(squares, 0.9), noise[~np.isnan(noise)]
    if not (cap and len(noise)):
        return 1.0
    return 1 - NOISE_TAKEN * min(1.0, float(noise.clip(0, cap).mean() / squares.clip(0, cap).mean()))


def _hat_basis(answers: Array, knots: Array) -> Array:
    """(rows, knots): the weights of linear interpolation."""
    return np.column_stack([np.interp(answers, knots, own) for own in np.eye(len(knots))])


def _ridge(hats: Array, units: Array, y: Array) -> tuple[Array, Array]:
    """The slopes under the best penalty, and what each row would get if it were left out."""
    mean = y.mean()
    centres, scale = units.mean(axis=0), float(units.std(axis=0).mean()) if units.size else 0.0
    x = np.hstack([hats, (units - centres) / (scale or 1)])
    gram, goal, fits = x.T @ x, y - mean, []
    for penalty in PENALTIES if units.size else PENALTIES[:1]:
        penalties = np.r_[np.ones(hats.shape[1]), np.full(units.shape[1], penalty * len(y) ** 0.5)]
        inverse = np.linalg.inv(gram + np.diag(penalties))
        coefficients, leverage = inverse @ (goal @ x), np.vdot(inverse, gram) / len(y)
        # Generalised cross-validation: as if every row had the mean leverage.
        fits.append((np.square((goal - x @ coefficients) / (1 - leverage)).sum(), coefficients, inverse))
    _, coefficients, inverse = min(fits, key=lambda fit: fit[0])
    left_out = y - (goal - x @ coefficients) / (1 - np.einsum("ri,ri->r", x @ inverse, x))
    of_hats, of_units = coefficients[: hats.shape[1]], coefficients[hats.shape[1] :] / (scale or 1)
    return np.r_[of_hats + mean - centres @ of_units, of_units], left_out  # the tents sum to 1
