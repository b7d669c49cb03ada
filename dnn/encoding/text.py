"""Free text has a sparse input for each term that repeats, weighted by TF-IDF."""

import heapq
import math
import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from itertools import accumulate, chain
from typing import Self

import msgspec
import numpy as np

from dnn._system.arrays import Array
from dnn.data.table import TEXT, Column, Inputs, Table
from dnn.encoding.codec import ColumnCodec, DriftFeature, EncodingBudget, Extent, Fill, Find, Graph, Guess
from dnn.encoding.guessing import FEW_ROWS, FEW_VALUES, ID_NAME, MOST_LEVELS_TRIED, OFTEN, level_counts, words_of
from dnn.encoding.terms import (
    LETTER_LENGTHS,
    LETTERS,
    MOST_CHARACTERS,
    UNSPACED,
    letter_terms,
    plain,
    spoken_words,
    word_terms,
    words_in,
)
from dnn.encoding.vocabulary import document_frequencies
from dnn.errors import InvalidInput, listed
from dnn.nn.sparse import PIECE_ROWS, Entries, SparseRows
from dnn.options import option
from dnn.prediction import Notices
from dnn.schema import Schema

ALL_TERMS, ALL_WEIGHTS = 20_000, 16_000_000  # shared among the columns
SHORT_TEXT = 80  # characters in an average cell. Longer texts have words enough, and get no terms of letters.
FITTED_CHARACTERS = 10_000_000  # of a column, from cells all over it, are enough to find its commonest terms
TEXT_NAME = re.compile(
    r"(.* )?(comment|note|remark|description|text|message|review|title|subject|summary|feedback|query|question)s?"
)
PERSON_NAME = re.compile(r"((full|first|last|customer|client|user|patient|passenger|employee|student|contact) ?)?name")
BETWEEN_WORDS = re.compile(r"[\s|;]+")
WATCHED_CHARACTERS = 200  # of a cell, for drift
MANY_NEW = 0.2  # as categories, this share of new rows would be unseen
FAMILIAR = 0.25  # of the words in a text that can be learned from, at least, are in another text too


class TfidfVocabulary(msgspec.Struct, frozen=True, dict=True):
    """One column's terms, commonest first, with the weight of each."""

    terms: list[str]
    weights: list[float]

    def __post_init__(self) -> None:
        if len(self.terms) != len(self.weights) or not all(1 <= weight < 100 for weight in self.weights):
            raise ValueError("the weights do not match the terms")

    @classmethod
    def fit(cls, column: Column, most_terms: int) -> "TfidfVocabulary":
        rows = column.counts()[1:].tolist()
        cells = [(text, count) for text, count in zip(column.levels, rows, strict=True) if count]
        characters = sum(min(len(text), MOST_CHARACTERS) for text, _ in cells)
        cells = cells[:: 1 + characters // FITTED_CHARACTERS]
        counts = document_frequencies([(plain(text), count) for text, count in cells], with_letters=_is_short(column))
        kept = heapq.nsmallest(most_terms, ((-count, term) for term, count in counts.items()))
        total = sum(count for _, count in cells)
        # The inverse document frequency: a rarer term says more.
        weights = [round(1 + math.log((1 + total) / (1 - negated)), 3) for negated, _ in kept]
        return cls([term for _, term in kept], weights)

    def encode(self, texts: Sequence[str]) -> SparseRows:
        """A text's words are a vector of length 1, and its letters another."""
        texts, parts = list(map(plain, texts)), []
        for sort in self._sorts:
            found = [[slot for slot in map(self._slots.get, sort(text)) if slot is not None] for text in texts]
            rows = np.arange(len(texts)).repeat(list(map(len, found)))
            slots = np.fromiter(chain.from_iterable(found), np.int64, len(rows))
            pairs, counts = np.unique(rows * len(self.terms) + slots, return_counts=True)
            rows, slots = np.divmod(pairs, len(self.terms))
            values = (1 + np.log(counts)) * self._weights[slots]
            parts.append(Entries(rows, slots, values / np.sqrt(np.bincount(rows, values**2))[rows]))
        return SparseRows.of(len(texts), parts)

    def by_word(self, text: str) -> tuple[list[str], SparseRows]:
        """The text's words that have a known term, and a row for each. The rows add up to the text's own."""
        encoded, words = self.encode([text]), dict.fromkeys(words_in(plain(text)))
        holders: dict[str, list[str]] = {}
        for word in words:
            for term in dict.fromkeys(letter_terms(word)):
                holders.setdefault(term, []).append(word)
        rows: dict[str, int] = {}
        entries = []
        for slot, value in zip(encoded.inputs.tolist(), encoded.values.tolist(), strict=True):
            own = holders.get(term := self.terms[slot]) or words_in(term)  # a word, a pair, or letters across words
            for word, count in Counter(own).items():
                entries.append((rows.setdefault(word, len(rows)), slot, value * count / len(own)))
        ordered = [word for word in words | rows if word in rows]
        places = np.argsort([rows[word] for word in ordered])
        table = np.array(entries).reshape(-1, 3)
        found = Entries(places[table[:, 0].astype(int)], table[:, 1], table[:, 2])
        return ordered, SparseRows.of(len(ordered), [found])

    def knows_no_word(self, text: str) -> bool:
        """Of a text that has some. Punctuation does not count."""
        has_words = False
        for word in spoken_words(plain(text)):
            if word in self._slots:
                return False
            has_words = True
        return has_words

    def unknown_share(self, text: str, as_new: bool) -> float:
        """Of its first words, or NaN without any. With `as_new`, the rarest may be known only through this row."""
        slots = [self._slots.get(word) for word in spoken_words(plain(text[:WATCHED_CHARACTERS]))]
        rarest = self.weights[-1] if as_new and self.weights else None
        return sum(slot is None or self.weights[slot] == rarest for slot in slots) / len(slots) if slots else np.nan

    @cached_property
    def _slots(self) -> dict[str, int]:
        return {term: slot for slot, term in enumerate(self.terms)}

    @cached_property
    def _weights(self) -> Array:
        return np.array(self.weights)

    @cached_property
    def _sorts(self) -> list[Callable[[str], list[str]]]:
        return _sorts(with_letters=any(term.startswith(LETTERS) for term in self.terms))


class Texts(ColumnCodec, frozen=True, tag="text"):
    TYPE_NAME, CELLS, HELP = "text", TEXT, "Use a column, as free text."
    SENT_AS_TEXT, BLOCK_ROWS, PRODUCTS_PER_CHARACTER = True, PIECE_ROWS, 30_000
    SORT = "length"

    lexicons: list[TfidfVocabulary]
    watches_words: bool = True  # for drift. The histograms of an older model are of the lengths alone.

    def __post_init__(self) -> None:
        if len(self.lexicons) != len(self.names):
            raise ValueError("the terms do not match the columns")

    @classmethod
    def guess(cls, name: str, column: Column) -> Guess | None:
        if column.type is not TEXT or not (counts := level_counts(column)):
            return None
        words, rows, length = words_of(name), sum(counts.values()), _mean_words(_some(list(counts)))
        is_varied = rows >= FEW_ROWS and sum(count == 1 for count in counts.values()) > MANY_NEW * rows
        is_varied = is_varied or (rows >= FEW_ROWS and len(counts) > rows / 2)
        if TEXT_NAME.fullmatch(words):
            has_many = len(counts) > min(FEW_VALUES, rows / 2)
            is_text = (length >= 1.5 and is_varied) or (length >= 3 and has_many)
        else:
            is_text = (
                length >= (5 if PERSON_NAME.fullmatch(words) else 3) and is_varied and not ID_NAME.fullmatch(words)
            )
        return Guess(cls.TYPE_NAME) if is_text or (length >= 6 and len(counts) > 50) else None

    @classmethod
    def reason_to_leave_out(cls, name: str, column: Column) -> str | None:
        counts = level_counts(column)
        if len(counts) == 1 and not column.is_missing().any():
            return "it has one value"
        texts, cells = _some(list(counts)), Counter[str]()
        for text in texts:
            cells.update(dict.fromkeys(spoken_words(plain(text)), counts[text]))
        rows = sum(counts[text] for text in texts)
        # A word that every cell has tells nothing.
        varying = {word: count for word, count in cells.items() if count < rows or len(texts) == 1}
        shared = sum(count for word, count in varying.items() if _is_familiar(word, count))
        return None if shared > FAMILIAR * sum(varying.values()) else "text whose cells share too few words"

    @classmethod
    def describe(cls, column: Column) -> str:
        return f"about {_mean_words(_some(column.levels)):.0f} words"

    @classmethod
    def extent(cls, table: Table, budget: EncodingBudget) -> Extent:
        sparse, nonzeros = 0, 0.0
        for column in table.values():
            sorts, texts = _sorts(with_letters=_is_short(column)), list(map(plain, _some(column.levels)))
            terms = sum(len(sort(text)) for sort in sorts for text in texts) / max(1, len(texts))
            characters = sum(map(len, column.levels))
            sparse += min(_most_terms(table, budget), (2 + len(LETTER_LENGTHS)) * characters)
            nonzeros += terms
        return Extent(0, sparse, nonzeros)

    @classmethod
    def fit(cls, table: Table, rows: Array, budget: EncodingBudget) -> Self:
        return cls(
            list(table),
            [TfidfVocabulary.fit(column.take(rows), _most_terms(table, budget)) for column in table.values()],
        )

    @property
    def sources(self) -> list[str]:
        return []

    @property
    def sparse_widths(self) -> dict[str, int]:
        return {name: len(each.terms) for name, each in zip(self.names, self.lexicons, strict=True) if each.terms}

    def drift_features(self, schema: Schema) -> list[DriftFeature]:
        words = [DriftFeature(name, "unknown words") for name in self.names] if self.watches_words else []
        return super().drift_features(schema) + words

    def measure(self, inputs: Inputs, rows: Array | slice, as_new: bool) -> Array:
        assert not isinstance(inputs, np.ndarray)
        columns = [inputs[name].take(rows) for name in self.names]
        texts = [[each.levels[code] if code >= 0 else "" for code in each.values.tolist()] for each in columns]
        values = [[len(text) or np.nan for text in own] for own in texts]
        if self.watches_words:
            pairs = zip(self.lexicons, texts, strict=True)
            values += [[lexicon.unknown_share(text, as_new) for text in own] for lexicon, own in pairs]
        return np.array(values, np.float64)

    def bind(self, inputs: Inputs, schema: Schema, notices: Notices) -> Fill:
        return lambda rows, out: None

    def bind_sparse(self, inputs: Table, notices: Notices) -> Find:
        firsts = list(accumulate((len(lexicon.terms) for lexicon in self.lexicons), initial=0))
        for name, lexicon in zip(self.names, self.lexicons, strict=True):
            column = inputs[name]
            is_unknown = np.array([*map(lexicon.knows_no_word, column.levels), False])
            if cells := int(is_unknown[column.values].sum()):
                notices.unknown_words[name] = cells

        def find(rows: slice) -> Entries:
            parts = []
            for name, lexicon, first in zip(self.names, self.lexicons, firsts, strict=False):
                codes, picks = np.unique(inputs[name].values[rows], return_inverse=True)
                texts = [inputs[name].levels[code] if code >= 0 else "" for code in codes.tolist()]
                found = lexicon.encode(texts).take(picks)
                parts.append((np.arange(len(picks)).repeat(np.diff(found.starts)), found.inputs + first, found.values))
            return Entries(*map(np.concatenate, zip(*parts, strict=True)))

        return find

    def to_onnx(self, graph: Graph, inputs: Mapping[str, str], schema: Schema) -> list[str]:
        raise InvalidInput(
            f"ONNX cannot split free text into terms: train without {listed(self.names)} ({option('reading.ignore')}), "
            "or export the model as .safetensors"
        )


def _is_familiar(word: str, cells: int) -> bool:
    """Short groups of digits, as in a serial number or a hash, repeat by chance. A code such as E27 comes often."""
    if not any(map(str.isdigit, word)):
        return cells > 1
    return cells >= OFTEN and len(word) > 2 and not word.isdigit()


def _most_terms(table: Table, budget: EncodingBudget) -> int:
    return min(ALL_TERMS, ALL_WEIGHTS // budget.weights_per_input) // len(table)


def _sorts(with_letters: bool) -> list[Callable[[str], list[str]]]:
    return [word_terms, letter_terms] if with_letters else [word_terms]


def _some(texts: Sequence[str]) -> Sequence[str]:
    return texts[:: 1 + len(texts) // MOST_LEVELS_TRIED]


def _is_short(column: Column) -> bool:
    return sum(map(len, column.levels)) / max(1, len(column.levels)) < SHORT_TEXT


def _mean_words(texts: Sequence[str]) -> float:
    """Without spaces, a word is about two characters."""
    starts = [text[:MOST_CHARACTERS] for text in texts]
    return sum(max(len(BETWEEN_WORDS.split(text)), len(UNSPACED.findall(text)) / 2) for text in starts) / max(
        1, len(texts)
    )
