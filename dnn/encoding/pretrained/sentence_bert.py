"""Sentence-BERT (Reimers and Gurevych 2019): a text's embedding is the mean of its tokens', with a length of 1."""

from collections.abc import Mapping, Sequence

import numpy as np

from dnn._system.arrays import Array
from dnn.encoding.pretrained.transformer import Block, LayerNorm, Linear

EPSILON = 1e-12
LONGEST_TOKEN = 16  # characters, on average at most. What lies further is not tokenised only to be cut off.


class SentenceBert:
    def __init__(self, weights: Mapping[str, Array], layers: int, heads: int, tokenizer: str, most_tokens: int) -> None:
        from tokenizers import Tokenizer, Truncation

        editable = Tokenizer.from_str(tokenizer)
        editable.padding, editable.truncation = None, Truncation(max_length=most_tokens)
        self.tokenizer, self.most_characters = editable.compile(), LONGEST_TOKEN * most_tokens
        self.words = weights["embeddings.word_embeddings.weight"]
        first_segment = weights["embeddings.token_type_embeddings.weight"][0]
        self.positions = weights["embeddings.position_embeddings.weight"][:most_tokens] + first_segment
        self.norm = LayerNorm(weights, "embeddings.LayerNorm", EPSILON)
        self.blocks = [_block(weights, f"encoder.layer.{index}", heads) for index in range(layers)]

    def tokenize(self, text: str) -> list[int]:
        """A user's "[SEP]" is only text."""
        valid = text[: self.most_characters].encode(errors="replace").decode()  # JSON may hold a lone surrogate
        return self.tokenizer.encode(valid, encode_special_tokens=True).ids

    def __call__(self, texts: Sequence[Sequence[int]]) -> Array:
        """From their tokens to (texts, width). It is quickest if equal lengths lie together."""
        lengths = list(map(len, texts))
        x = self.words[np.concatenate(texts)] + np.concatenate([self.positions[:length] for length in lengths])
        x = self.norm(x)
        for block in self.blocks:
            x = block.post_norm(x, lengths)
        sums = np.add.reduceat(x, np.cumsum([0, *lengths[:-1]]))
        return np.asarray(sums / np.linalg.norm(sums, axis=1, keepdims=True))


def _block(weights: Mapping[str, Array], name: str, heads: int) -> Block:
    return Block(
        heads=heads,
        qkv=Linear.of(weights, *(f"{name}.attention.self.{part}" for part in ("query", "key", "value"))),
        projection=Linear.of(weights, f"{name}.attention.output.dense"),
        attention_norm=LayerNorm(weights, f"{name}.attention.output.LayerNorm", EPSILON),
        up=Linear.of(weights, f"{name}.intermediate.dense"),
        down=Linear.of(weights, f"{name}.output.dense"),
        mlp_norm=LayerNorm(weights, f"{name}.output.LayerNorm", EPSILON),
    )
