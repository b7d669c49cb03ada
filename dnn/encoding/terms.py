"""The terms of a text, in any script. Stored models hold terms, so a change here needs a new model format."""

import re
import unicodedata
from collections.abc import Container, Iterator
from itertools import pairwise

MOST_CHARACTERS = 20_000  # that are read of one cell
LETTER_LENGTHS = (3, 4, 5)
LETTERS = "\t"  # starts a term that is a run of letters. No word has it.

# Thai, Lao, Myanmar, Khmer, kana and Chinese characters: with no spaces to find words by, each character counts as one.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
# Accents and vowel signs, which `\w` would take for the end of a word.
_MARKS = "\u0300-\u036f\u0591-\u05bd\u064b-\u065f\u0670\u0900-\u0963\u0966-\u0dff"
UNSPACED = re.compile(f"[{_UNSPACED}]")
_WORD = re.compile(rf"(?:[^\W{_UNSPACED}]|[{_MARKS}])+|\S")
_RUN = re.compile(rf"[\w{_MARKS}{_UNSPACED}]+")


def plain(text: str) -> str:
    """Without what differs by the keyboard alone: letter case, full-width forms, the form of an apostrophe."""
    folded = unicodedata.normalize("NFKC", text[:MOST_CHARACTERS]).casefold()[:MOST_CHARACTERS]
    return folded.replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")


def words_in(text: str) -> list[str]:
    """Of a plain text. A punctuation mark or an emoji is a word too."""
    return _WORD.findall(text)


def without_words(text: str, words: Container[str]) -> str:
    return _WORD.sub(lambda match: "" if match[0] in words else match[0], text)


def spoken_words(text: str) -> Iterator[str]:
    """As `words_in`, without punctuation marks and emoji."""
    return (word for match in _WORD.finditer(text) if (word := match[0])[0].isalnum())


def word_terms(text: str) -> list[str]:
    """Words, and pairs of them."""
    words = words_in(text)
    return words + list(map(" ".join, pairwise(words)))


def runs_in(text: str) -> list[str]:
    """Of letters and digits. In a script with no spaces, one may be a sentence."""
    return _RUN.findall(text)


def letter_terms(text: str) -> list[str]:
    """Parts of words, by which another form of a word, or a misspelt one, is still known."""
    return [
        LETTERS + padded[start : start + length]
        for padded in [f" {run} " for run in runs_in(text)]
        for length in LETTER_LENGTHS
        for start in range(len(padded) - length + 1)
    ]
