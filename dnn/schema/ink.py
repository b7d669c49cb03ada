"""Tells from a model's training images how pictures must be prepared for it."""

import numpy as np

from dnn.arrays import Array
from dnn.recipe import Recipe

MNIST_BOX = 20 / 28


def ink_box(images: Array, recipe: Recipe) -> float:
    """The share of the frame that ink is fitted into, or 0 for pictures that are only resized.

    `images` is (rows, height, width), from 0 to 1. Unless the recipe says which, they count as ink
    when they are light strokes on black that someone has already cropped and centred.
    """
    if recipe.prepare == "plain":
        return 0.0
    ink = images > 0.1
    ink = ink[ink.any(axis=(1, 2))]
    if not len(ink):
        return MNIST_BOX if recipe.prepare == "ink" else 0.0
    (tall, down), (wide, across) = _extent(ink.sum(axis=2)), _extent(ink.sum(axis=1))
    sides = np.maximum(tall, wide)
    box = float(np.median(sides))
    if recipe.prepare == "ink":
        return box
    centred = max(np.abs(down).mean(), np.abs(across).mean()) < 0.05 and max(down.std(), across.std()) < 0.025
    return box if centred and ink.mean() < 0.3 and box < 0.9 and sides.std() < 0.04 else 0.0


def _extent(profile: Array) -> tuple[Array, Array]:
    """The ink's length along one axis, and how far its mass is from the middle, as shares of the side."""
    side, inked = profile.shape[1], profile > 0
    length = side - inked.argmax(axis=1) - inked[:, ::-1].argmax(axis=1)
    return length / side, (profile @ (np.arange(side) + 0.5)) / profile.sum(axis=1) / side - 0.5
