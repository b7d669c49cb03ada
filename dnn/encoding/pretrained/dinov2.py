"""DINOv2 (Oquab et al. 2023): an image's embedding is its class token beside the mean of its patch tokens."""

import math
from collections.abc import Mapping
from functools import cache

import numpy as np

from dnn._system.arrays import Array
from dnn.encoding.pretrained.transformer import Block, LayerNorm, Linear

PATCH = 14  # pixels along a side
LOWEST_RESOLUTION, HIGHEST_RESOLUTION = 112, 518  # of the longer side
EPSILON = 1e-6
# ImageNet's statistics, for red, green and blue from 0 to 1.
MEAN, DEVIATION = np.array([0.485, 0.456, 0.406], np.float32), np.array([0.229, 0.224, 0.225], np.float32)


def patch_grid(shape: tuple[int, ...]) -> tuple[int, int]:
    """The patches down and across, into which an image of that height and width is resized."""
    longer = max(shape[:2])
    scale = min(max(longer, LOWEST_RESOLUTION), HIGHEST_RESOLUTION) / longer / PATCH
    return max(1, round(shape[0] * scale)), max(1, round(shape[1] * scale))


class Dinov2:
    def __init__(self, weights: Mapping[str, Array], layers: int, heads: int) -> None:
        kernel = weights["embeddings.patch_embeddings.projection.weight"]  # (width, 3, PATCH, PATCH)
        bias = weights["embeddings.patch_embeddings.projection.bias"]
        self.patch_embedding = Linear(kernel.transpose(0, 2, 3, 1).reshape(len(kernel), -1), bias)
        positions = weights["embeddings.position_embeddings"][0]
        self.class_token = weights["embeddings.cls_token"][0, 0] + positions[0]
        side = math.isqrt(len(positions))
        self.positions = positions[1:].reshape(side, side, -1).copy()
        self.blocks = [_block(weights, f"encoder.layer.{index}", heads) for index in range(layers)]
        self.norm = LayerNorm(weights, "layernorm", EPSILON)
        self._positions_by_grid: dict[tuple[int, int], Array] = {}

    def __call__(self, images: Array) -> Array:
        """(images, height, width, 1 or 3) from 0 to 1 -> (images, 2 * the transformer's width)."""
        count, (down, across) = len(images), patch_grid(images.shape[1:])
        pixels = (_resized(images, down * PATCH, across * PATCH) - MEAN) / DEVIATION
        patches = pixels.reshape(count, down, PATCH, across, PATCH * 3).swapaxes(2, 3)
        tokens = np.empty((count, 1 + down * across, len(self.class_token)), np.float32)
        tokens[:, 0] = self.class_token
        tokens[:, 1:] = self.patch_embedding(patches.reshape(-1, 3 * PATCH**2)).reshape(count, down * across, -1)
        tokens[:, 1:] += self._positions(down, across)
        x = tokens.reshape(-1, tokens.shape[2])
        for block in self.blocks:
            x = block.pre_norm(x, [tokens.shape[1]] * count)
        tokens = self.norm(x).reshape(tokens.shape)
        return np.hstack([tokens[:, 0], tokens[:, 1:].mean(axis=1)])

    def _positions(self, down: int, across: int) -> Array:
        if (down, across) not in self._positions_by_grid:
            resized = _resized(self.positions[None], down, across)
            self._positions_by_grid[down, across] = resized.reshape(down * across, -1)
        return self._positions_by_grid[down, across]


def _block(weights: Mapping[str, Array], name: str, heads: int) -> Block:
    """LayerScale is folded into the layer before it."""
    first_scale, second_scale = (weights[f"{name}.layer_scale{number}.lambda1"] for number in (1, 2))
    return Block(
        heads=heads,
        qkv=Linear.of(weights, *(f"{name}.attention.attention.{part}" for part in ("query", "key", "value"))),
        projection=Linear.of(weights, f"{name}.attention.output.dense").scaled(first_scale),
        attention_norm=LayerNorm(weights, f"{name}.norm1", EPSILON),
        up=Linear.of(weights, f"{name}.mlp.fc1"),
        down=Linear.of(weights, f"{name}.mlp.fc2").scaled(second_scale),
        mlp_norm=LayerNorm(weights, f"{name}.norm2", EPSILON),
    )


def _resized(images: Array, height: int, width: int) -> Array:
    """Of (images, height, width, channels)."""
    if images.shape[1:3] == (height, width):
        return images
    rows = _bicubic(images.shape[1], height) @ images.reshape(*images.shape[:2], -1)
    return np.asarray(_bicubic(images.shape[2], width) @ rows.reshape(len(images), height, *images.shape[2:]))


@cache
def _bicubic(old: int, new: int) -> Array:
    """(new, old): cubic convolution (Keys 1981) with a = -0.75, as the model's positions were interpolated."""
    a, centres = -0.75, (np.arange(new) + 0.5) * old / new - 0.5
    neighbours = np.floor(centres)[:, None] + np.arange(-1, 3)
    d = np.abs(neighbours - centres[:, None])
    shares = np.where(d <= 1, ((a + 2) * d - (a + 3)) * d**2 + 1, a * (((d - 5) * d + 8) * d - 4))
    matrix = np.zeros((new, old), np.float32)
    np.add.at(matrix, (np.arange(new)[:, None], neighbours.clip(0, old - 1).astype(int)), shares)
    return matrix
