"""A category is one-hot over the values that repeat. Where those are many, its inputs are sparse."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from itertools import islice
from typing import NamedTuple, Self
from zlib import crc32

import msgspec
import numpy as np

from dnn._system.arrays import Array
from dnn.data.numbers import PLAIN_NUMBER, number_text
from dnn.data.sheet import CATEGORY
from dnn.data.table import TEXT, Column, Inputs, Records, Table
from dnn.data.words import MISSING_WORDS, TRUTH_WORDS, fold, unquoted
from dnn.encoding.codec import (
    MOST_LEVELS,
    OTHER_GROUPS,
    ColumnCodec,
    DriftFeature,
    EncodingBudget,
    Extent,
    Fill,
    Find,
    Graph,
)
from dnn.encoding.guessing import FEW_ROWS, ID_NAME, INDEX_NAME, OFTEN, level_counts, words_of
from dnn.errors import counted
from dnn.nn.sparse import Entries
from dnn.prediction import Notices
from dnn.schema import Schema

ALL_DENSE = 2000  # one-hot inputs, shared among the columns
FEW_LEVELS, MOST_DENSE = 16, 64  # of one column
ALL_WEIGHTS = 48_000_000  # of the sparse inputs, so that a model stays within a server's default limits
RARE, UNSEEN = -1, -2
COMMON_VALUES = 20


class Vocabulary(msgspec.Struct, frozen=True):
    """One column's values, commonest first. The first `slots` have an input each; "" is missing."""

    levels: list[str]
    slots: int
    is_sparse: bool = False

    def __post_init__(self) -> None:
        if not self.is_sparse <= self.slots <= len(self.levels):
            raise ValueError("a column has more inputs than values")

    @classmethod
    def fit(cls, column: Column, most_dense: int, most_sparse: int) -> "Vocabulary":
        counts: Counter[str] = Counter()
        spelling: dict[str, str] = {}
        found = column.counts().tolist()
        for level, count in zip(["", *column.levels], found, strict=True):
            if count:
                counts[fold(level)] += count
                spelling.setdefault(fold(level), level)
        keys = sorted(counts, key=lambda key: (-counts[key], key))
        # Among many values, one that is seen once could only be memorised.
        slots = len(keys) if len(keys) <= FEW_LEVELS else sum(count > 1 for count in counts.values())
        return cls([spelling[key] for key in keys], min(slots, most_sparse), slots > most_dense)

    def index(self, first: int) -> dict[str, int]:
        """From each folded spelling to its input, or RARE."""
        slots = {fold(level): first + rank if rank < self.slots else RARE for rank, level in enumerate(self.levels)}
        as_numbers = {digit: slots[word] for word, digit in (("false", "0"), ("true", "1")) if word in slots}
        return as_numbers | {other_spelling(key): slot for key, slot in reversed(slots.items())} | slots


class _Slots(NamedTuple):
    """Where a column's inputs lie among the dense ones, or among the sparse."""

    name: str
    vocabulary: Vocabulary
    first: int
    slot_of: dict[str, int]

    @property
    def watched(self) -> list[str]:
        return self.vocabulary.levels[: min(self.vocabulary.slots, MOST_LEVELS)]

    def measure(self, column: Column, rows: Array | slice, as_new: bool) -> list[float]:
        """In lists, which for one row are several times quicker than arrays."""
        codes, watched = column.values[rows].tolist(), min(self.vocabulary.slots, MOST_LEVELS)
        texts = {code: column.levels[code] for code in codes if code >= 0}
        (missing_slot, *slots), places = _look_up(self.slot_of, list(texts.values())), dict[int, float]()
        for (code, text), slot in zip(texts.items(), slots, strict=True):
            if slot == UNSEEN:
                places[code] = watched + OTHER_GROUPS
            elif slot == RARE or slot - self.first >= watched:  # in groups, so that one which takes over stands out
                places[code] = watched + crc32(other_spelling(fold(text)).encode(errors="replace")) % OTHER_GROUPS
            elif slot != missing_slot:
                places[code] = slot - self.first
        if as_new:
            places |= dict.fromkeys(np.flatnonzero(column.counts()[1:] == 1).tolist(), watched + OTHER_GROUPS)
        return [places.get(code, np.nan) for code in codes]

    def to_onnx(self, graph: Graph, texts: str, schema: Schema) -> str:
        """Each row's input, counted within the column, or -1."""
        keys = _spellings(self.vocabulary, self.slot_of, schema.missing)
        column = Column.of_texts(keys).without(schema.missing)
        slots = np.array(_look_up(self.slot_of, column.levels))[column.values + 1]
        table = {"keys_strings": keys, "values_int64s": np.maximum(slots - self.first, -1).tolist()}
        return graph.op("LabelEncoder", texts, domain="ai.onnx.ml", default_int64=-1, **table)


class Categories(ColumnCodec, frozen=True, tag="category"):
    TYPE_NAME, CELLS, HELP = CATEGORY, TEXT, "Use a column, as categories."
    SENT_AS_TEXT = True

    vocabularies: list[Vocabulary]

    def __post_init__(self) -> None:
        if len(self.vocabularies) != len(self.names):
            raise ValueError("the values do not match the columns")

    @classmethod
    def reason_to_leave_out(cls, name: str, column: Column) -> str | None:
        levels, words, rows = level_counts(column), words_of(name), int((~column.is_missing()).sum())
        distinct = len(set(map(fold, levels)))
        if not levels:
            return "it is empty"
        if distinct == 1 and len(np.unique(column.values)) == 1 and rows >= FEW_ROWS:
            return "it has one value"
        regulars = [count for count in levels.values() if count >= OFTEN]
        if len(regulars) > 1 and sum(regulars) >= 0.1 * rows:  # among however many who came once
            return None
        if INDEX_NAME.fullmatch(words) and distinct == rows:
            return "an exported index"
        if ID_NAME.fullmatch(words) and (distinct == rows or distinct >= max(FEW_ROWS, 0.4 * rows)):
            return "a row id"
        return "a row id or name: nearly every value differs" if rows >= FEW_ROWS and distinct > 0.9 * rows else None

    @classmethod
    def describe(cls, column: Column) -> str:
        return counted(len(column.levels), "value")

    @classmethod
    def extent(cls, table: Table, budget: EncodingBudget) -> Extent:
        most_dense, most_sparse = _most_slots(table, budget)
        dense = sum(min(len(column.levels) + 1, most_dense) for column in table.values())
        repeated = [int((column.counts() > 1).sum()) for column in table.values()]
        sparse = [min(count, most_sparse) for count in repeated if count > most_dense]
        return Extent(dense, sum(sparse), len(sparse))

    @classmethod
    def fit(cls, table: Table, rows: Array, budget: EncodingBudget) -> Self:
        most = _most_slots(table, budget)
        return cls(list(table), [Vocabulary.fit(column.take(rows), *most) for column in table.values()])

    @cached_property
    def _dense(self) -> list[_Slots]:
        return self._laid_out(is_sparse=False)

    @cached_property
    def _sparse(self) -> list[_Slots]:
        return self._laid_out(is_sparse=True)

    def _laid_out(self, is_sparse: bool) -> list[_Slots]:
        columns, first = [], 0
        for name, vocabulary in zip(self.names, self.vocabularies, strict=True):
            if vocabulary.is_sparse == is_sparse:
                columns.append(_Slots(name, vocabulary, first, vocabulary.index(first)))
                first += vocabulary.slots
        return columns

    @property
    def sources(self) -> list[str]:
        return [column.name for column in self._dense for _ in range(column.vocabulary.slots)]

    @property
    def sparse_widths(self) -> dict[str, int]:
        return {column.name: column.vocabulary.slots for column in self._sparse}

    def common_values(self) -> dict[str, list[str]]:
        pairs = zip(self.names, self.vocabularies, strict=True)
        return {name: list(islice(filter(None, vocabulary.levels), COMMON_VALUES)) for name, vocabulary in pairs}

    def drift_features(self, schema: Schema) -> list[DriftFeature]:
        return [DriftFeature(column.name, "levels", column.watched) for column in self._dense + self._sparse]

    def measure(self, inputs: Inputs, rows: Array | slice, as_new: bool) -> Array:
        assert not isinstance(inputs, np.ndarray)
        return np.array(
            [column.measure(inputs[column.name], rows, as_new) for column in self._dense + self._sparse], np.float64
        )

    def bind(self, inputs: Inputs, schema: Schema, notices: Notices) -> Fill:
        assert not isinstance(inputs, np.ndarray)
        if not self._dense:
            return lambda rows, out: None
        hot_in = _bind(self._dense, inputs, notices)

        def fill(rows: Array | slice, out: Array) -> None:
            out[...] = 0
            hot = hot_in(rows)
            known = hot >= 0
            out[known.nonzero()[1], hot[known]] = 1

        return fill

    def bind_sparse(self, inputs: Table, notices: Notices) -> Find:
        hot_in = _bind(self._sparse, inputs, notices)
        return lambda rows: Entries.of_ones(hot_in(rows))

    def to_onnx(self, graph: Graph, inputs: Mapping[str, str], schema: Schema) -> list[str]:
        return [
            graph.op("Equal", column.to_onnx(graph, inputs[column.name], schema), np.arange(column.vocabulary.slots))
            for column in self._dense
            if column.vocabulary.slots
        ]

    def sparse_to_onnx(self, graph: Graph, inputs: Mapping[str, str], schema: Schema) -> list[str]:
        return [column.to_onnx(graph, inputs[column.name], schema) for column in self._sparse]


def _bind(columns: list[_Slots], inputs: Table, notices: Notices) -> Callable[[Array | slice], Array]:
    """From rows to (columns, rows): each cell's input, or a negative number."""
    if type(inputs) is Records:
        return _bind_records(columns, inputs, notices)
    # One look-up table for all the columns, in which each has a stretch of its own.
    codes, offsets, slots = [], [], list[int]()
    for name, _, _, index in columns:
        column = inputs[name]
        found = _look_up(index, column.levels)
        if UNSEEN in found and (unseen := np.count_nonzero(np.array(found)[column.values + 1] == UNSEEN)):
            notices.unseen[name] = int(unseen)
        codes.append(column.values)
        offsets.append([len(slots) + 1])
        slots += found
    slot_at = np.array(slots, np.intp)
    return lambda rows: slot_at[np.array([each[rows] for each in codes]) + offsets]


def _bind_records(columns: list[_Slots], records: Records, notices: Notices) -> Callable[[Array | slice], Array]:
    hot = []
    for name, _, _, index in columns:
        place = records.places[name]
        hot.append(slots := [_slot(index, row[place]) for row in records.rows])
        if UNSEEN in slots:
            notices.unseen[name] = slots.count(UNSEEN)
    return lambda rows: np.array(hot)[:, rows]


def _slot(index: dict[str, int], text: str) -> int:
    if (key := fold(text)) in index:
        return index[key]
    return index.get(other_spelling(key), UNSEEN) if text else RARE


def _look_up(index: dict[str, int], levels: Sequence[str]) -> list[int]:
    """The input for a missing value, whose code is -1, and then for each level."""
    return [_slot(index, text) for text in ("", *levels)]


def _spellings(vocabulary: Vocabulary, index: dict[str, int], missing: Sequence[str]) -> list[str]:
    """ONNX cannot fold a text's case, so the usual spellings are listed."""
    words = [*vocabulary.levels[: vocabulary.slots], *(key for key, slot in index.items() if slot >= 0)]
    cases = (str, str.lower, str.upper, str.title, str.capitalize)
    spelled = {case(word) for word in (*words, *MISSING_WORDS, "NaN", *missing) for case in cases}
    return sorted({before + word + after for word in spelled for before in ("", " ") for after in ("", " ")})


def _most_slots(table: Table, budget: EncodingBudget) -> tuple[int, int]:
    """For one column: as dense inputs, and as sparse ones."""
    sizes = sorted(len(column.levels) + 1 for column in table.values())
    large = sum(size > FEW_LEVELS for size in sizes)
    # What a smaller column does not need of its share goes to the larger ones.
    all_sparse = ALL_WEIGHTS // budget.weights_per_input
    shares = ((all_sparse - sum(sizes[:rank])) // (len(sizes) - rank) for rank in range(len(sizes)))
    return max(FEW_LEVELS, min(MOST_DENSE, ALL_DENSE // max(1, large))), max(MOST_DENSE, *shares)


def other_spelling(key: str) -> str:
    """What pandas or JSON makes of a cell: "007" and "7.0" become 7, and "NA" a missing value. Single quotes go."""
    if key in MISSING_WORDS:
        return ""
    if PLAIN_NUMBER.fullmatch(key) and len(key) < 16:
        return number_text(float(key))
    return str(bool(TRUTH_WORDS[key])).lower() if key in ("yes", "no") else unquoted(key)
