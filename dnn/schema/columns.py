"""Inputs that are named columns.

A number becomes its robustly scaled value, its position within each of a few quantile bins, and a
flag for a gap. A date is four numbers. A category is one-hot over its commoner values.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from dnn.archive import text, texts
from dnn.arrays import Array
from dnn.dataset import LARGEST_NUMBER, check_column, check_finite
from dnn.errors import InvalidInput, counted, listed
from dnn.notices import Notices
from dnn.schema.tensors import Fill
from dnn.table import (
    BOOLEAN,
    CATEGORY,
    DATE,
    GAP_WORDS,
    KINDS,
    NUMBER,
    PLAIN_NUMBER,
    TRUTH_WORDS,
    Column,
    Inputs,
    Table,
    find_column,
    fold,
    number_text,
    row_count,
)

DAY = 86400
SOFT_LIMIT = 3.0  # scaled numbers approach this and never pass it, so an outlier cannot swamp a row
FARTHEST_SCALED = 1e9  # before that limit, so that a square stays finite
ALL_SLOTS = 2000  # one-hot inputs, shared among the categories
FEWEST_SLOTS, MOST_SLOTS = 16, 500  # for one category
RARE, UNSEEN = -1, -2


@dataclass(frozen=True)
class Scale:
    """The statistics of one number."""

    median: float
    spread: float  # 0 for a constant, which then adds nothing
    edges: list[float]  # of the quantile bins
    has_gaps: bool

    @classmethod
    def fit(cls, values: Array, bins: int) -> "Scale":
        present = values[~np.isnan(values)].astype(np.float64)
        if not len(present):
            return cls(0.0, 0.0, [], False)
        low, lower, median, upper, high = np.quantile(present, [0, 0.25, 0.5, 0.75, 1]).tolist()
        edges = np.unique(np.quantile(present, np.linspace(0, 1, bins + 1), method="nearest")).tolist()
        if bins and len(edges) < bins / 2:
            # Mostly one value, such as 0: spend the bins on the values that differ.
            rest = np.quantile(np.unique(present), np.linspace(0, 1, bins + 1), method="nearest")
            edges = np.union1d(edges, rest).tolist()
        spread = upper - lower or (high - low) / 2
        return cls(median, spread, edges if len(edges) > 2 else [], len(present) < len(values))


@dataclass(frozen=True)
class Field:
    """One input column. The first `slots` of a category's levels have an input each; "" is a gap."""

    name: str
    kind: str
    scales: list[Scale] = field(default_factory=list)
    levels: list[str] = field(default_factory=list)
    slots: int = 0

    @classmethod
    def fit(cls, name: str, column: Column, bins: int, most_slots: int) -> "Field":
        if column.kind != CATEGORY:
            return cls(name, column.kind, [Scale.fit(part, bins) for part in _numbers(column.kind, column.values)])
        counts: Counter[str] = Counter()
        spelling: dict[str, str] = {}
        found = np.bincount(column.values + np.int64(1), minlength=len(column.levels) + 1).tolist()
        for level, count in zip(["", *column.levels], found, strict=True):
            if count:
                counts[fold(level)] += count
                spelling.setdefault(fold(level), level)
        keys = sorted(counts, key=lambda key: (-counts[key], key))
        # Among many values, one that is seen once or twice could only be memorised.
        slots = len(keys) if len(keys) <= FEWEST_SLOTS else sum(count > 2 for count in counts.values())
        return cls(name, CATEGORY, levels=[spelling[key] for key in keys], slots=min(slots, most_slots))


class TableEncoder:
    """The encoded row is [scaled numbers | bins | gap flags | one-hot categories]."""

    def __init__(self, fields: Sequence[Field], missing: Sequence[str] = ()) -> None:
        self.fields = list(fields)
        self.missing = list(missing)
        scales = [scale for item in fields for scale in item.scales]
        self.medians = np.array([scale.median for scale in scales])
        self.spreads = np.array([scale.spread or np.inf for scale in scales])
        self.bin_sources = np.array([i for i, scale in enumerate(scales) for _ in scale.edges[1:]], np.intp)
        self.bin_starts = np.array([edge for scale in scales for edge in scale.edges[:-1]])
        self.bin_widths = np.array([edge for scale in scales for edge in scale.edges[1:]]) - self.bin_starts
        self.bin_shifts = (self.bin_starts < self.medians[self.bin_sources]).astype(np.float64)
        self.gap_sources = np.flatnonzero([scale.has_gaps for scale in scales])
        self.width = self.numbers_width = len(scales) + len(self.bin_sources) + len(self.gap_sources)
        self.slots: dict[str, dict[str, int]] = {}  # column -> folded level -> its input, or RARE
        for item in fields:
            if item.kind == CATEGORY:
                self.slots[item.name] = _slots_by_level(item, self.width)
                self.width += item.slots

    @classmethod
    def fit(cls, table: Table, rows: Array, bins: int, missing: Sequence[str]) -> "TableEncoder":
        fields = [Field.fit(name, c.take(rows).without(missing), bins, _most_slots(table)) for name, c in table.items()]
        return cls(fields, missing)

    @staticmethod
    def widest(table: Table, bins: int) -> int:
        """An upper bound on the width, found without reading the data."""
        most_slots = _most_slots(table)
        return sum(
            min(len(c.levels) + 1, most_slots)
            if c.kind == CATEGORY
            else (4 if c.kind == DATE else 1) * (bins * 3 // 2 + 2)
            for c in table.values()
        )

    def bind(self, inputs: Inputs, who: str, notices: Notices) -> tuple[int, Fill]:
        """Checks the inputs, and returns their row count and their encoder."""
        table = self._select(inputs, who)
        count = row_count(table)
        # Each call to NumPy costs as much as a row, so the columns are stacked, and then handled at once.
        numeric, codes, starts, slots = {}, [], [], list[int]()
        for item in self.fields:
            name, column = item.name, table[item.name]
            if column.kind != item.kind or item.kind in (BOOLEAN, DATE):
                check_column(name, column)
            column = column.without(self.missing).convert(item.kind, name)
            if item.kind != CATEGORY:
                numeric[name] = column
                continue
            found = self.look_up(name, column.levels)
            if UNSEEN in found and (unseen := np.count_nonzero(np.array(found)[column.values] == UNSEEN)):
                notices.count_unseen(name, int(unseen))
            codes.append(column.values)
            starts.append([len(slots) + 1])
            slots += [found.pop(), *found]  # the gap first, because its code is -1
        slot_at = np.array(slots, np.intp)

        def fill(rows: Array | slice, out: Array) -> None:
            if numeric:
                parts = [part for column in numeric.values() for part in _numbers(column.kind, column.values[rows])]
                x = np.array(parts, np.float64).T
                if np.fmax.reduce(np.abs(x), None, initial=0) > LARGEST_NUMBER:
                    for name, column in numeric.items():
                        check_column(name, column)
                self._fill_numbers(x, out)
            if codes:
                out[:, self.numbers_width :] = 0
                hot = slot_at[np.array([each[rows] for each in codes]) + starts]
                known = hot >= 0
                out[known.nonzero()[1], hot[known]] = 1

        return count, fill

    def _fill_numbers(self, x: Array, out: Array) -> None:
        gaps = np.isnan(x)
        np.copyto(x, self.medians, where=gaps)
        scaled_end = x.shape[1]
        bins_end = scaled_end + len(self.bin_sources)
        with np.errstate(over="ignore"):
            z = ((x - self.medians) / self.spreads).clip(-FARTHEST_SCALED, FARTHEST_SCALED)
            out[:, :scaled_end] = z / np.hypot(1, z / SOFT_LIMIT)
            # 0 below a bin, 1 above it and linear within; shifted so that the median is all zeros.
            within = ((x.take(self.bin_sources, 1) - self.bin_starts) / self.bin_widths).clip(0.0, 1.0)
        out[:, scaled_end:bins_end] = within - self.bin_shifts
        out[:, bins_end : self.numbers_width] = gaps.take(self.gap_sources, 1)

    def look_up(self, name: str, levels: Sequence[str]) -> list[int]:
        """The input for each level, and last the one for a gap."""
        slots = self.slots[name]
        gap = slots.get("", RARE)
        found = []
        for key in map(fold, levels):
            slot = slots.get(key)
            found.append(slots.get(_other_spelling(key), UNSEEN) if slot is None else slot)
        return [*found, gap]

    def _select(self, inputs: Inputs, who: str) -> Table:
        names = [item.name for item in self.fields]
        if isinstance(inputs, np.ndarray):
            x = np.atleast_2d(inputs)
            if x.ndim != 2 or x.shape[1] != len(names):
                raise InvalidInput(f"{who} takes {counted(len(names), 'feature')}, got {x.shape[-1]}: {listed(names)}")
            check_finite(x)
            return {name: Column(NUMBER, values) for name, values in zip(names, x.T, strict=True)}
        if all(name in inputs for name in names):
            return {name: inputs[name] for name in names}
        found = {name: find_column(inputs, name) for name in names}
        if absent := [name for name, match in found.items() if match is None]:
            raise InvalidInput(f"{who} needs columns that the input lacks: {listed(absent)}")
        return {name: inputs[match] for name, match in found.items() if match is not None}

    def to_json(self) -> dict[str, Any]:
        return {"columns": [asdict(item) for item in self.fields], "missing": self.missing}

    @classmethod
    def from_json(cls, spec: dict[str, Any]) -> "TableEncoder":
        fields = []
        for column in spec["columns"]:
            scales = [
                Scale(float(s["median"]), float(s["spread"]), list(map(float, s["edges"])), bool(s["has_gaps"]))
                for s in column["scales"]
            ]
            item = Field(text(column["name"]), column["kind"], scales, texts(column["levels"]), int(column["slots"]))
            expected = {CATEGORY: 0, DATE: 4}.get(item.kind, 1)
            if item.kind not in KINDS or len(scales) != expected or not 0 <= item.slots <= len(item.levels):
                raise ValueError(f"column {item.name} is malformed")
            fields.append(item)
        encoder = cls(fields, texts(spec["missing"]))
        if len({item.name for item in fields}) < len(fields) or not (encoder.bin_widths > 0).all():
            raise ValueError("the columns are malformed")
        return encoder


def _numbers(kind: str, values: Array) -> list[Array]:
    """A column as numbers. A date is its moment, day of the year, weekday and time of day."""
    if kind != DATE:
        return [values]
    values = values.astype(np.float64, copy=False)
    days = np.floor(values / DAY)
    dates = np.nan_to_num(days).astype(np.int64).astype("datetime64[D]")
    day_of_year = (dates - dates.astype("datetime64[Y]")).astype(np.float64) + 0 * days
    return [values, day_of_year, (days + 3) % 7, values - days * DAY]


def _most_slots(table: Table) -> int:
    large = sum(len(column.levels) > FEWEST_SLOTS for column in table.values())
    return max(FEWEST_SLOTS, min(MOST_SLOTS, ALL_SLOTS // max(1, large)))


def _slots_by_level(item: Field, first: int) -> dict[str, int]:
    slots = {fold(level): first + index if index < item.slots else RARE for index, level in enumerate(item.levels)}
    return {_other_spelling(key): slot for key, slot in reversed(slots.items())} | slots


def _other_spelling(key: str) -> str:
    """What pandas or JSON makes of a cell: "007" and "7.0" become 7, and "NA" a gap."""
    if key in GAP_WORDS:
        return ""
    if PLAIN_NUMBER.fullmatch(key) and len(key) < 16:
        return number_text(float(key))
    return str(bool(TRUTH_WORDS[key])).lower() if key in ("yes", "no") else key
