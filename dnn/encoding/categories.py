"""A category is one-hot over its commoner values."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import accumulate
from typing import Self

import msgspec
import numpy as np

from dnn._system.arrays import Array
from dnn.data.numbers import PLAIN_NUMBER, number_text
from dnn.data.sheet import CATEGORY
from dnn.data.table import TEXT, Column, Inputs, Table
from dnn.data.words import GAP_WORDS, TRUTH_WORDS, fold, unquoted
from dnn.encoding.codec import ColumnCodec, Fill, Graph
from dnn.encoding.guessing import FEW_ROWS, ID_NAME, INDEX_NAME, MOST_LEVELS_TRIED, level_counts, words_of
from dnn.errors import counted
from dnn.prediction import Notices
from dnn.schema import Schema

ALL_SLOTS = 2000  # one-hot inputs, shared among the columns
FEWEST_SLOTS, MOST_SLOTS = 16, 500  # for one column
RARE, UNSEEN = -1, -2
COMMON_VALUES = 20
TEXT_NAME = re.compile(r"(.* )?(comment|note|remark|description)s?")


class Vocabulary(msgspec.Struct, frozen=True):
    """One column's values, commonest first. The first `slots` have an input each; "" is a gap."""

    levels: list[str]
    slots: int

    def __post_init__(self) -> None:
        if not 0 <= self.slots <= len(self.levels):
            raise ValueError("a column has more inputs than values")

    @classmethod
    def fit(cls, column: Column, most_slots: int) -> "Vocabulary":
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
        return cls([spelling[key] for key in keys], min(slots, most_slots))

    def index(self, first: int) -> dict[str, int]:
        """From each folded spelling to its input, or RARE."""
        slots = {fold(level): first + rank if rank < self.slots else RARE for rank, level in enumerate(self.levels)}
        as_numbers = {digit: slots[word] for word, digit in (("false", "0"), ("true", "1")) if word in slots}
        return as_numbers | {_other_spelling(key): slot for key, slot in reversed(slots.items())} | slots


class Categories(ColumnCodec, frozen=True, tag="category"):
    KIND, CELLS, HELP = CATEGORY, TEXT, "Use a column, as categories."
    SENT_AS_TEXT = True

    vocabularies: list[Vocabulary]

    def __post_init__(self) -> None:
        if len(self.vocabularies) != len(self.names):
            raise ValueError("the values do not match the columns")

    @classmethod
    def reason_to_leave_out(cls, name: str, column: Column) -> str | None:
        levels, words, rows = list(level_counts(column)), words_of(name), int((~column.gaps()).sum())
        distinct = len(set(map(fold, levels)))
        if not levels:
            return "it is empty"
        if distinct == 1 and len(np.unique(column.values)) == 1 and rows >= FEW_ROWS:
            return "it has one value"
        some = levels[:MOST_LEVELS_TRIED]
        length = sum(len(level.split()) for level in some) / len(some)
        varied = rows >= FEW_ROWS and distinct > 0.5 * rows
        if length >= 3 and (TEXT_NAME.fullmatch(words) or varied or (length >= 6 and distinct > 50)):
            return "free text"
        if INDEX_NAME.fullmatch(words) and distinct == rows:
            return "an exported index"
        if ID_NAME.fullmatch(words) and (distinct == rows or distinct >= max(FEW_ROWS, 0.4 * rows)):
            return "a row id"
        return "a row id or name: nearly every value differs" if rows >= FEW_ROWS and distinct > 0.9 * rows else None

    @classmethod
    def describe(cls, column: Column) -> str:
        return counted(len(column.levels), "value")

    @classmethod
    def widest(cls, table: Table, bins: int) -> int:
        most_slots = _most_slots(table)
        return sum(min(len(column.levels) + 1, most_slots) for column in table.values())

    @classmethod
    def fit(cls, table: Table, rows: Array, bins: int) -> Self:
        most_slots = _most_slots(table)
        return cls(list(table), [Vocabulary.fit(column.take(rows), most_slots) for column in table.values()])

    @cached_property
    def _starts(self) -> list[int]:
        return list(accumulate((vocabulary.slots for vocabulary in self.vocabularies[:-1]), initial=0))

    @cached_property
    def _indexes(self) -> list[dict[str, int]]:
        return list(map(Vocabulary.index, self.vocabularies, self._starts))

    @property
    def sources(self) -> list[str]:
        return [name for name, each in zip(self.names, self.vocabularies, strict=True) for _ in range(each.slots)]

    def common_values(self) -> dict[str, list[str]]:
        pairs = zip(self.names, self.vocabularies, strict=True)
        return {name: list(filter(None, vocabulary.levels[:COMMON_VALUES])) for name, vocabulary in pairs}

    def bind(self, inputs: Inputs, schema: Schema, notices: Notices) -> Fill:
        assert not isinstance(inputs, np.ndarray)
        # One look-up table for all the columns, in which each has a stretch of its own.
        codes, offsets, slots = [], [], list[int]()
        for name, index in zip(self.names, self._indexes, strict=True):
            column = inputs[name]
            found = _look_up(index, column.levels)
            if UNSEEN in found and (unseen := np.count_nonzero(np.array(found)[column.values + 1] == UNSEEN)):
                notices.unseen[name] = int(unseen)
            codes.append(column.values)
            offsets.append([len(slots) + 1])
            slots += found
        slot_at = np.array(slots, np.intp)

        def fill(rows: Array | slice, out: Array) -> None:
            out[...] = 0
            hot = slot_at[np.array([each[rows] for each in codes]) + offsets]
            known = hot >= 0
            out[known.nonzero()[1], hot[known]] = 1

        return fill

    def to_onnx(self, graph: Graph, inputs: Mapping[str, str], schema: Schema) -> list[str]:
        blocks = []
        for name, vocabulary, start, index in zip(
            self.names, self.vocabularies, self._starts, self._indexes, strict=True
        ):
            if vocabulary.slots:
                keys = _spellings(vocabulary, index, schema.missing)
                column = Column.of_texts(keys).without(schema.missing)
                slots = np.array(_look_up(index, column.levels))[column.values + 1].tolist()
                table = {"keys_strings": keys, "values_int64s": slots, "default_int64": UNSEEN}
                slot = graph.op("LabelEncoder", inputs[name], domain="ai.onnx.ml", **table)
                blocks.append(graph.op("Equal", slot, np.arange(start, start + vocabulary.slots)))
        return blocks


def _look_up(index: dict[str, int], levels: Sequence[str]) -> list[int]:
    """The input for a gap, whose code is -1, and then for each level."""
    found = [index.get("", RARE)]
    for key in map(fold, levels):
        found.append(index[key] if key in index else index.get(_other_spelling(key), UNSEEN))
    return found


def _spellings(vocabulary: Vocabulary, index: dict[str, int], missing: Sequence[str]) -> list[str]:
    """ONNX cannot fold a text's case, so the usual spellings are listed."""
    words = [*vocabulary.levels[: vocabulary.slots], *(key for key, slot in index.items() if slot >= 0)]
    cases = (str, str.lower, str.upper, str.title, str.capitalize)
    spelled = {case(word) for word in (*words, *GAP_WORDS, "NaN", *missing) for case in cases}
    return sorted({before + word + after for word in spelled for before in ("", " ") for after in ("", " ")})


def _most_slots(table: Table) -> int:
    large = sum(len(column.levels) > FEWEST_SLOTS for column in table.values())
    return max(FEWEST_SLOTS, min(MOST_SLOTS, ALL_SLOTS // max(1, large)))


def _other_spelling(key: str) -> str:
    """What pandas or JSON makes of a cell: "007" and "7.0" become 7, and "NA" a gap. Single quotes go."""
    if key in GAP_WORDS:
        return ""
    if PLAIN_NUMBER.fullmatch(key) and len(key) < 16:
        return number_text(float(key))
    return str(bool(TRUTH_WORDS[key])).lower() if key in ("yes", "no") else unquoted(key)
