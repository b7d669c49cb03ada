"""The forward pass of a transformer encoder (Vaswani et al. 2017), in float32.

A batch is its sequences end to end, (tokens, width), so that none is padded.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Self

import numpy as np

from dnn._system.arrays import Array, aligned, blocks, ones

TILE = 64  # outputs. BLAS repacks a whole matrix in every call, which is half the time for a short text.
CACHED_VALUES = 2**16  # that several element-wise passes take at a time


class Linear:
    """x W^T + b, with W held as (tiles, inputs, TILE)."""

    def __init__(self, weight: Array, bias: Array) -> None:
        tiles = weight.reshape(-1, TILE, weight.shape[1]).mT
        self.tiles, self.bias = aligned(tiles.shape), bias.copy()
        self.tiles[...] = tiles

    @classmethod
    def of(cls, weights: Mapping[str, Array], *names: str) -> Self:
        """The outputs of several layers, side by side."""
        return cls(*(np.concatenate([weights[f"{name}.{part}"] for name in names]) for part in ("weight", "bias")))

    def scaled(self, factors: Array) -> Self:
        """In place, with a factor for each output."""
        self.tiles *= factors.reshape(-1, 1, TILE)
        self.bias *= factors
        return self

    def __call__(self, x: Array) -> Array:
        out = np.empty((len(x), len(self.bias)), np.float32)
        np.matmul(x, self.tiles, out=out.reshape(len(x), -1, TILE).swapaxes(0, 1))
        out += self.bias
        return out


class LayerNorm:
    def __init__(self, weights: Mapping[str, Array], name: str, epsilon: float) -> None:
        self.weight, self.bias = weights[f"{name}.weight"].copy(), weights[f"{name}.bias"].copy()
        self.epsilon = epsilon

    def __call__(self, x: Array) -> Array:
        width = x.shape[1]
        centred = x - (x @ ones(width, x.dtype) / width)[:, None]
        centred *= ((np.vecdot(centred, centred) / width + self.epsilon) ** -0.5)[:, None]
        centred *= self.weight
        centred += self.bias
        return np.asarray(centred)


def gelu(x: Array) -> Array:
    """In place, by the tanh approximation (Hendrycks and Gimpel 2016), since NumPy has no erf."""
    root = math.sqrt(2 / math.pi)
    for rows in blocks(len(x), x.shape[1], CACHED_VALUES):
        gate = np.square(x[rows])
        gate *= 0.044715 * root
        gate += root
        gate *= x[rows]
        np.tanh(gate, out=gate)
        gate += 1
        gate *= 0.5
        x[rows] *= gate
    return x


def attention(qkv: Array, lengths: Sequence[int], heads: int) -> Array:
    """softmax(Q K^T / sqrt(d)) V within each sequence: (tokens, 3 * width) -> (tokens, width)."""
    out, end = np.empty((len(qkv), qkv.shape[1] // 3), np.float32), 0
    size = out.shape[1] // heads
    for length, run in groupby(lengths):
        rows = slice(end, end := end + length * len(list(run)))
        # Each is (sequences, heads, length, size).
        queries, keys, values = qkv[rows].reshape(-1, length, 3, heads, size).transpose(2, 0, 3, 1, 4)
        mixed = out[rows].reshape(-1, length, heads, size).swapaxes(1, 2)
        for some in blocks(heads, len(queries) * length**2, 2 * CACHED_VALUES):
            # (keys, queries), since a reduction is quickest across rows. exp2 is quicker than exp.
            scores = keys[:, some] @ (queries[:, some] * (math.log2(math.e) / math.sqrt(size))).mT
            scores -= scores.max(axis=2, keepdims=True)
            np.exp2(np.maximum(scores, -60, out=scores), out=scores)  # subnormal numbers would be slow
            totals = ones(length, scores.dtype) @ scores
            np.divide(scores.mT @ values[:, some], totals[..., None], out=mixed[:, some])
    return out


@dataclass(frozen=True, kw_only=True)
class Block:
    heads: int
    qkv: Linear
    projection: Linear
    attention_norm: LayerNorm
    up: Linear
    down: Linear
    mlp_norm: LayerNorm

    def pre_norm(self, x: Array, lengths: Sequence[int]) -> Array:
        """As in a vision transformer."""
        x = x + self._attend(self.attention_norm(x), lengths)
        return np.asarray(x + self._mlp(self.mlp_norm(x)))

    def post_norm(self, x: Array, lengths: Sequence[int]) -> Array:
        """As in BERT."""
        x = self.attention_norm(x + self._attend(x, lengths))
        return self.mlp_norm(x + self._mlp(x))

    def _attend(self, x: Array, lengths: Sequence[int]) -> Array:
        return self.projection(attention(self.qkv(x), lengths, self.heads))

    def _mlp(self, x: Array) -> Array:
        return self.down(gelu(self.up(x)))
