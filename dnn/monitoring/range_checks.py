"""Rows whose answer should not be trusted: a number or a date far outside what training saw, or no value at all."""

import msgspec
import numpy as np

from dnn._system.arrays import Array, blocks
from dnn.data.table import Inputs, count_empty_rows, number_matrix, row_count
from dnn.encoding.codec import Sort
from dnn.encoding.encoder import Encoder
from dnn.monitoring.histograms import UNUSED, DriftFeatures
from dnn.prediction import Notices

QUARTILE_ROWS = 2000
YEAR = 365 * 86400
DATE_STEP = 1e7  # seconds, to which the bounds of dates are rounded outwards


class Bounds(msgspec.Struct, frozen=True):
    """For some of the columns, or for an array's first features."""

    names: list[str]
    low: Array
    high: Array

    @classmethod
    def fit(cls, encoder: Encoder, inputs: Inputs) -> "Bounds | None":
        """Far is as far again as the whole range. For a positive number it is also a third of the least.

        For a date it is from one to ten years: every new day lies beyond the range.
        """
        if not (names := _names(encoder, "number") + (dates := _names(encoder, "date"))):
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
        is_date, reach = np.isin(names, dates), (high - low).clip(YEAR, 10 * YEAR)
        least = np.where(is_date, np.floor((low - reach) / DATE_STEP) * DATE_STEP, least)
        most = np.where(is_date, np.ceil((high + reach) / DATE_STEP) * DATE_STEP, most)
        return cls(names, *(np.nan_to_num(np.where(varies, *own)) for own in ((least, -np.inf), (most, np.inf))))

    def joined(self, other: "Bounds") -> "Bounds":
        """A column that was constant in either, or a date that an older `other` lacks, is as the other has it."""
        absent = np.full(len(self.names) - len(other.names), np.nan)
        pairs = ([self.low, np.r_[other.low, absent]], [self.high, np.r_[other.high, absent]])
        lows, highs = (np.where(np.abs(pair) < UNUSED, pair, np.nan) for pair in pairs)
        return Bounds(
            self.names, np.nan_to_num(np.fmin(*lows), nan=-UNUSED), np.nan_to_num(np.fmax(*highs), nan=UNUSED)
        )

    def check(self, encoder: Encoder) -> None:
        numbers = _names(encoder, "number")
        has_names = self.names and self.names in (numbers, numbers + _names(encoder, "date"))  # 0.2.0 had no dates
        if not (has_names and self.low.shape == self.high.shape == (len(self.names),)):
            raise ValueError("the bounds do not match the model")


def note_out_of_range(bounds: Bounds | None, inputs: Inputs, notices: Notices) -> None:
    for rows in blocks(row_count(inputs), len(bounds.names)) if bounds else ():
        assert bounds
        x = _numbers(inputs, bounds.names, rows)
        if np.count_nonzero(far := (x < bounds.low) | (x > bounds.high)):
            cells = {name: count for name, count in zip(bounds.names, far.sum(axis=0).tolist(), strict=True) if count}
            notices.add(Notices(outside=cells))
    if not isinstance(inputs, np.ndarray) and (count := count_empty_rows(inputs)):
        notices.add(Notices(empty=dict.fromkeys(inputs, count)))


def _names(encoder: Encoder, sort: Sort) -> list[str]:
    return [feature.name for feature in DriftFeatures(encoder, []).of_columns if feature.sort == sort]


def _power_of_ten(values: Array) -> Array:
    return np.asarray(10 ** np.floor(np.log10(values.clip(1e-300, 1e300))))


def _numbers(inputs: Inputs, names: list[str], rows: slice) -> Array:
    """(rows, names)"""
    if isinstance(inputs, np.ndarray):
        return inputs[rows, : len(names)]
    return number_matrix(inputs, names, rows)
