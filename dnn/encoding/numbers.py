"""A number becomes its robustly scaled value, a piecewise-linear encoding, and a missing-value indicator."""

import re
from bisect import bisect_left
from collections.abc import Collection, Mapping
from functools import cached_property
from itertools import pairwise
from typing import ClassVar, Self

import msgspec
import numpy as np

from dnn._system.arrays import Array, blocks
from dnn._system.spool import scratch_array
from dnn.data.numbers import is_number
from dnn.data.sheet import CATEGORY
from dnn.data.table import BOOLEAN, NUMBER, TEXT, Column, Inputs, Table, marker_numbers, number_matrix, row_count
from dnn.encoding.codec import ColumnCodec, DriftFeature, EncodingBudget, Extent, Fill, Graph, Guess, is_constant
from dnn.encoding.guessing import (
    FEW_ROWS,
    FEW_VALUES,
    ID_NAME,
    INDEX_NAME,
    guess_from_text,
    level_counts,
    sampled_counts,
    words_of,
)
from dnn.nn.piecewise_linear import BinLayout
from dnn.prediction import Notices
from dnn.schema import Schema

SOFT_LIMIT = 3.0  # scaled numbers approach this and never pass it, so an outlier cannot swamp a row
FARTHEST_SCALED = 1e9  # before that limit, so that a square stays finite
LONG_TAIL = 4  # spreads from the median
TAIL_OUTLIERS = 0.001  # the share at each end that is not followed
TAIL_SIZE = 0.25  # the standard deviation of the input that follows a long tail
MOST_FITTED_ROWS = 2_000_000  # more would not move a quantile
ZERO_PADDED = re.compile(r"0[0-9]+")
SUFFIXED_CODE = re.compile(r"[0-9]+ ?[kKMB]")  # such as 4K or 2B, which would also read as a magnitude
COUNTER_NAME = re.compile(r"(.* )?(number|no\.?|nr\.?|num|row|phone|\w*nummer)")
TIME_NAME = re.compile(r"(.* )?(year|month|week|day|hour|time|timestamp|age|t|x)s?( .*)?")
TRUTH_PAIRS = ({"true", "false"}, {"yes", "no"}, {"y", "n"}, {"t", "f"})


class Scale(msgspec.Struct, frozen=True):
    """The statistics of one number."""

    median: float
    spread: float  # 0 for a constant, which then adds nothing
    edges: list[float]  # of the quantile bins
    has_missing: bool = msgspec.field(name="has_gaps")  # the stored key
    # Where the soft limit would flatten a long tail: the range in which the number is also given as it is, and a unit.
    tail: tuple[float, float, float] | None = None

    def __post_init__(self) -> None:
        if any(low >= high for low, high in pairwise(self.edges)):
            raise ValueError("the bins' edges do not rise")
        if self.tail and not (self.tail[0] <= self.median <= self.tail[1] < self.tail[0] + 1000 * self.tail[2]):
            raise ValueError("a number's range is malformed")

    @classmethod
    def fit(cls, values: Array, bins: int) -> "Scale":
        present = values[~np.isnan(values)].astype(np.float64, copy=False)
        if not len(present):
            return cls(0.0, 0.0, [], False)
        low, lower, median, upper, high = np.quantile(present, [0, 0.25, 0.5, 0.75, 1]).tolist()
        if is_constant(low, high, values.dtype):
            return cls(median, 0.0, [], len(present) < len(values))
        edges = np.unique(np.quantile(present, np.linspace(0, 1, bins + 1), method="nearest")).tolist()
        if bins and len(edges) < bins / 2:
            # Mostly one value, such as 0: spend the bins on the values that differ.
            rest = np.quantile(np.unique(present), np.linspace(0, 1, bins + 1), method="nearest")
            edges = np.union1d(edges, rest).tolist()
        spread = upper - lower or (high - low) / 2
        is_long = bins and max(high - median, median - low) > LONG_TAIL * spread
        tail = _tail(present) if is_long else None
        return cls(median, spread, edges if len(edges) > 2 else [], len(present) < len(values), tail)


def _tail(values: Array) -> tuple[float, float, float] | None:
    low, high = np.quantile(values, [TAIL_OUTLIERS, 1 - TAIL_OUTLIERS]).tolist()
    deviation = float(values.clip(low, high).std())
    return (low, high, deviation / TAIL_SIZE) if low < high and deviation else None


class _Stacked:
    """Every number's statistics as arrays. The encoded row is [scaled | bins | missing indicators | long tails]."""

    def __init__(self, scales: list[Scale]) -> None:
        self.medians = np.array([scale.median for scale in scales])
        self.spreads = np.array([scale.spread or np.inf for scale in scales])
        self.bin_sources = np.array([index for index, scale in enumerate(scales) for _ in scale.edges[1:]], np.intp)
        self.bin_starts = np.array([edge for scale in scales for edge in scale.edges[:-1]])
        self.bin_widths = np.array([edge for scale in scales for edge in scale.edges[1:]]) - self.bin_starts
        self.bin_shifts = (self.bin_starts < self.medians[self.bin_sources]).astype(np.float64)
        self.binned = [
            (index, np.array(scale.edges), BinLayout(len(scale.edges) - 1, bisect_left(scale.edges, scale.median)))
            for index, scale in enumerate(scales)
            if scale.edges
        ]
        self.indicator_sources = np.flatnonzero([scale.has_missing for scale in scales])
        self.tail_sources = np.flatnonzero([bool(scale.tail) for scale in scales])
        tails = np.array([scale.tail for scale in scales if scale.tail]).reshape(-1, 3)
        self.tail_lows, self.tail_highs, self.tail_units = tails.T
        self.tail_medians = self.medians[self.tail_sources]
        self.sources = [*range(len(scales)), *self.bin_sources, *self.indicator_sources, *self.tail_sources]

    def encode(self, x: Array, out: Array, is_folded: bool) -> None:
        """x is (rows, numbers), and is changed."""
        is_missing = np.isnan(x)
        np.copyto(x, self.medians, where=is_missing)
        scaled_end = x.shape[1]
        bins_end = scaled_end + len(self.binned if is_folded else self.bin_sources)
        indicators_end = bins_end + len(self.indicator_sources)
        with np.errstate(over="ignore"):
            z = ((x - self.medians) / self.spreads).clip(-FARTHEST_SCALED, FARTHEST_SCALED)
            out[:, :scaled_end] = z / np.sqrt(1 + np.square(z / SOFT_LIMIT))
            (self._place_in_bins if is_folded else self._fill_bins)(x, out[:, scaled_end:bins_end])
        if len(self.indicator_sources):
            out[:, bins_end:indicators_end] = is_missing.take(self.indicator_sources, 1)
        if len(self.tail_sources):
            in_range = np.minimum(np.maximum(x.take(self.tail_sources, 1), self.tail_lows), self.tail_highs)
            out[:, indicators_end:] = (in_range - self.tail_medians) / self.tail_units

    def _fill_bins(self, x: Array, out: Array) -> None:
        """0 below a bin, 1 above it and linear within; shifted so that the median is all zeros."""
        within = x.take(self.bin_sources, 1)
        within -= self.bin_starts
        within /= self.bin_widths
        within.clip(0.0, 1.0, out=within)
        within -= self.bin_shifts
        out[...] = within

    def _place_in_bins(self, x: Array, out: Array) -> None:
        for column, (source, edges, ramp) in enumerate(self.binned):
            bins = edges[1:-1].searchsorted(x[:, source], "right")
            within = (x[:, source] - edges[bins]) / np.diff(edges)[bins]  # `interp` overflows in a very narrow bin
            out[:, column] = bins - ramp.below + within.clip(0.0, 1.0)

    def to_onnx(self, graph: Graph, x: str, markers: list[float]) -> list[str]:
        op = graph.op
        is_missing = op("Not", op("Equal", x, x))
        for marker in markers:
            is_missing = op("Or", is_missing, op("Equal", x, marker))
        x = op("Where", is_missing, self.medians, x)
        z = op("Clip", op("Div", op("Sub", x, self.medians), self.spreads), -FARTHEST_SCALED, FARTHEST_SCALED)
        softened = op("Div", z, SOFT_LIMIT)
        parts = [op("Div", z, op("Sqrt", op("Add", op("Mul", softened, softened), 1.0)))]
        if len(self.bin_sources):
            above = op("Sub", op("Gather", x, self.bin_sources, axis=1), self.bin_starts)
            parts.append(op("Sub", op("Clip", op("Div", above, self.bin_widths), 0.0, 1.0), self.bin_shifts))
        if len(self.indicator_sources):
            parts.append(op("Gather", is_missing, self.indicator_sources, axis=1))
        if len(self.tail_sources):
            in_range = op("Min", op("Max", op("Gather", x, self.tail_sources, axis=1), self.tail_lows), self.tail_highs)
            parts.append(op("Div", op("Sub", in_range, self.tail_medians), self.tail_units))
        return parts


class ScaledCodec(ColumnCodec, frozen=True):
    """For column types whose every cell is a few numbers."""

    PARTS: ClassVar[int] = 1

    scales: list[Scale]  # for each part of each column

    def __post_init__(self) -> None:
        if len(self.scales) != self.PARTS * len(self.names):
            raise ValueError("the statistics do not match the columns")

    @staticmethod
    def parts(values: Array) -> list[Array]:
        return [values]

    @classmethod
    def extent(cls, table: Table, budget: EncodingBudget) -> Extent:
        numbers = len(table) * cls.PARTS
        dense = numbers * (budget.bins * 3 // 2 + 2 + bool(budget.bins))
        return Extent(dense, folded=3 * numbers if budget.bins else 0)

    @classmethod
    def fit(cls, table: Table, rows: Array, budget: EncodingBudget) -> Self:
        if len(rows) > MOST_FITTED_ROWS:
            rows = rows[np.unique(np.random.default_rng(0).integers(len(rows), size=MOST_FITTED_ROWS))]
        parts = (part for column in table.values() for part in cls.parts(column.values[rows]))
        return cls(list(table), [Scale.fit(part, budget.bins) for part in parts])

    @cached_property
    def _stacked(self) -> _Stacked:
        return _Stacked(self.scales)

    @property
    def sources(self) -> list[str]:
        return [self.names[number // self.PARTS] for number in self._stacked.sources]

    @property
    def bin_layouts(self) -> list[BinLayout]:
        stacked, plain = self._stacked, [BinLayout()]
        others = len(stacked.indicator_sources) + len(stacked.tail_sources)
        return plain * len(self.scales) + [ramp for _, _, ramp in stacked.binned] + plain * others

    @property
    def linear_factors(self) -> Array:
        """A number's bins times their widths add up to the number itself, within its training range."""
        stacked, factors = self._stacked, np.ones(self.width)
        bins = slice(len(self.scales), len(self.scales) + len(stacked.bin_sources))
        factors[bins] = stacked.bin_widths / stacked.spreads[stacked.bin_sources]
        return factors

    def measure(self, inputs: Inputs, rows: Array | slice, as_new: bool) -> Array:
        assert not isinstance(inputs, np.ndarray)
        return number_matrix(inputs, self.names, rows).T

    def bind(self, inputs: Inputs, schema: Schema, notices: Notices) -> Fill:
        return self._bind(inputs, is_folded=False)

    def bind_folded(self, inputs: Inputs, schema: Schema, fast: bool) -> Fill:
        fill = self._bind(inputs, is_folded=True)
        if not self._stacked.binned:
            return fill
        # Finding a number's bin takes as long as training on it, and the result is about the size of the data.
        folded = scratch_array((row_count(inputs), len(self.bin_layouts)), np.float32)
        for block in blocks(*folded.shape):
            fill(block, folded[block])
        return lambda rows, out: np.copyto(out, folded[rows])

    def _bind(self, inputs: Inputs, is_folded: bool) -> Fill:
        assert not isinstance(inputs, np.ndarray)

        def fill(rows: Array | slice, out: Array) -> None:
            x = number_matrix(inputs, self.names, rows)
            if self.PARTS > 1:
                x = np.stack(self.parts(x), axis=2).reshape(len(x), len(self.scales))
            self._stacked.encode(x, out, is_folded)

        return fill

    def to_onnx(self, graph: Graph, inputs: Mapping[str, str], schema: Schema) -> list[str]:
        x = graph.op("Concat", *(inputs[name] for name in self.names), axis=1)
        return self._stacked.to_onnx(graph, x, marker_numbers(schema.missing))


class Numbers(ScaledCodec, frozen=True, tag="number"):
    TYPE_NAME, CELLS, HELP = "number", NUMBER, "Use a column, as numbers."
    SORT = "number"

    @classmethod
    def guess(cls, name: str, column: Column) -> Guess | None:
        is_id = bool(ID_NAME.fullmatch(words_of(name)))
        if column.type is NUMBER:
            return Guess(CATEGORY if is_id and _are_whole(column) else cls.TYPE_NAME)
        if column.type is not TEXT:
            return None
        if not (counts := sampled_counts(column)):
            return Guess(cls.TYPE_NAME)
        guess = guess_from_text(counts, cls.TYPE_NAME, is_number)
        if guess == Guess(cls.TYPE_NAME) and _are_digits(counts) and (is_id or any(map(ZERO_PADDED.fullmatch, counts))):
            return Guess(CATEGORY, "its digits look like codes")
        if guess == Guess(cls.TYPE_NAME) and _have_code_suffixes(counts):
            return Guess(CATEGORY, "its values look like codes")
        return guess

    @classmethod
    def reason_to_leave_out(cls, name: str, column: Column) -> str | None:
        if not _are_whole(column):
            return None
        present, words = column.values[~column.is_missing()], words_of(name)
        rows, steps = len(present), np.diff(np.unique(present).astype(np.float64))
        distinct = len(steps) + 1
        if distinct == rows and (INDEX_NAME.fullmatch(words) or INDEX_NAME.fullmatch(name)):
            return "an exported index"
        if rows >= FEW_ROWS and not TIME_NAME.fullmatch(words):
            # Measurements this dense would repeat: about rows^2 / (2 range) pairs of them.
            too_distinct = distinct == rows and rows**2 >= 20 * steps.sum()
            too_distinct = too_distinct and not steps.min() == steps.max() > 1  # 0, 5, 10... is an experiment's grid
            if too_distinct or (COUNTER_NAME.fullmatch(words) and distinct >= max(FEW_ROWS, 0.4 * rows)):
                return "a row id"
        return None


class Booleans(ScaledCodec, frozen=True, tag="boolean"):
    TYPE_NAME, CELLS, HELP = "boolean", BOOLEAN, "Use a column, as true and false."

    def drift_features(self, schema: Schema) -> list[DriftFeature]:
        return [DriftFeature(name, "levels", ("false", "true")) for name in self.names]

    @classmethod
    def guess(cls, name: str, column: Column) -> Guess | None:
        if column.type is not TEXT:
            return super().guess(name, column)
        words = {level.lower() for level in level_counts(column)}
        return Guess(cls.TYPE_NAME) if any(words <= pair for pair in TRUTH_PAIRS) else None


def _are_whole(column: Column) -> bool:
    values = column.values
    return not any((np.floor(values[rows]) < values[rows]).any() for rows in blocks(len(values), 1))


def _are_digits(counts: dict[str, int]) -> bool:
    """Among a few values, a stray word does not count."""
    numbers = list(filter(is_number, counts))
    return all(level.isdecimal() for level in (numbers if len(numbers) <= FEW_VALUES else counts))


def _have_code_suffixes(texts: Collection[str]) -> bool:
    """As a few resolutions do, or house numbers such as 25B: amounts in billions come with millions too."""
    codes = list(filter(SUFFIXED_CODE.fullmatch, texts))
    are_houses = all(text.isdecimal() or text.endswith("B") for text in texts) and any(map(str.isdecimal, texts))
    return bool(codes) and (len(texts) <= FEW_VALUES or are_houses)
