"""Rows whose answer should not be trusted: a number far outside what training saw, or no value at all."""

import msgspec
import numpy as np

from dnn._system.arrays import Array, blocks
from dnn.data.table import Inputs, row_count
from dnn.encoding.encoder import Encoder
from dnn.insight.histograms import UNUSED, Gauges
from dnn.prediction import Notices

QUARTILE_ROWS = 2000


class Bounds(msgspec.Struct, frozen=True):
    """For some of the columns, or for an array's first features."""

    names: list[str]
    low: Array
    high: Array

    @classmethod
    def fit(cls, encoder: Encoder, inputs: Inputs) -> "Bounds | None":
        """Far is as far again as the whole range. For a positive number it is also a third of the least."""
        if not (names := _number_names(encoder)):
            return None
        rows, low, high = row_count(inputs), np.full(len(names), np.inf), np.full(len(names), -np.inf)
        for block in blocks(rows, len(names)):
            x = _numbers(inputs, names, block)
            low, high = np.fmin(low, np.fmin.reduce(x)), np.fmax(high, np.fmax.reduce(x))
        varies = low < high  # a constant has no effect on the answer
        low, high = np.where(varies, low, 0), np.where(varies, high, 0)
        some = _numbers(inputs, names, slice(None, None, 1 + rows // QUARTILE_ROWS))
        middle = np.ptp(np.quantile(np.where(np.isnan(some), low, some), [0.25, 0.75], axis=0), axis=0)
        least, most = 2 * low - high, 2 * high - low
        least = np.where(low > 0, np.maximum(least, np.minimum(low / 3, low - middle / 4)), least)
        # Rounded outwards, or a caller could find the least and the largest training value by trying.
        step = _power_of_ten(high - low)
        fine = np.where(least > 0, np.minimum(step, _power_of_ten(least)), step)
        least, most = np.floor(least / fine) * fine, np.ceil(most / step) * step
        return cls(names, *(np.nan_to_num(np.where(varies, *own)) for own in ((least, -np.inf), (most, np.inf))))

    def joined(self, other: "Bounds") -> "Bounds":
        """A column that was constant in either is as the other has it."""
        lows, highs = (
            np.where(np.abs(pair) < UNUSED, pair, np.nan) for pair in ([self.low, other.low], [self.high, other.high])
        )
        return Bounds(
            self.names, np.nan_to_num(np.fmin(*lows), nan=-UNUSED), np.nan_to_num(np.fmax(*highs), nan=UNUSED)
        )

    def check(self, encoder: Encoder) -> None:
        numbers = _number_names(encoder)
        if not (self.names and self.names == numbers and self.low.shape == self.high.shape == (len(numbers),)):
            raise ValueError("the bounds do not match the model")


def note_oddities(bounds: Bounds | None, inputs: Inputs, rows: slice, notices: Notices) -> None:
    if bounds:
        x = _numbers(inputs, bounds.names, rows)
        if np.count_nonzero(far := (x < bounds.low) | (x > bounds.high)):
            cells = {name: count for name, count in zip(bounds.names, far.sum(axis=0).tolist(), strict=True) if count}
            notices.add(Notices(outside=cells))
    if isinstance(inputs, np.ndarray):
        return
    gaps = (column.take(rows).gaps() for column in inputs.values())
    empty = next(gaps)
    while count := int(np.count_nonzero(empty)):
        if (more := next(gaps, None)) is None:
            notices.add(Notices(empty=dict.fromkeys(inputs, count)))
            return
        empty &= more


def _number_names(encoder: Encoder) -> list[str]:
    return [gauge.name for gauge in Gauges(encoder, []).of_columns if gauge.sort == "number"]


def _power_of_ten(values: Array) -> Array:
    return np.asarray(10 ** np.floor(np.log10(values.clip(1e-300, 1e300))))


def _numbers(inputs: Inputs, names: list[str], rows: slice) -> Array:
    """(rows, names)"""
    if isinstance(inputs, np.ndarray):
        return inputs[rows, : len(names)]
    return np.array([inputs[name].values[rows] for name in names], np.float64).T
