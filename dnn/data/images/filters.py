"""The few image filters that finding ink needs, on 2-D arrays."""

import numpy as np
from PIL import Image, ImageFilter

from dnn._system.arrays import Array


def dilate(values: Array, radius: int) -> Array:
    """The maximum over a square around each pixel, in log(radius) passes."""
    for _ in range(2):
        reach = 0
        while reach < radius:
            step = min(reach + 1, radius - reach)
            grown = values.copy()
            np.maximum(grown[step:], values[:-step], out=grown[step:])
            np.maximum(grown[:-step], values[step:], out=grown[:-step])
            values, reach = grown, reach + step
        values = np.ascontiguousarray(values.T)
    return values


def close(values: Array, radius: int) -> Array:
    """Fills dark features that are narrower than the square. Slopes and shadows' edges stay."""
    padded = np.pad(values, radius, mode="edge")
    return -dilate(-dilate(padded, radius), radius)[radius:-radius, radius:-radius]


def median(values: Array, radius: int) -> Array:
    return np.asarray(Image.fromarray(values).filter(ImageFilter.MedianFilter(2 * radius + 1)))


def blur(values: Array) -> Array:
    padded = np.pad(values, 1, mode="edge")
    rows = padded[:-2] + 2 * padded[1:-1] + padded[2:]
    return np.asarray((rows[:, :-2] + 2 * rows[:, 1:-1] + rows[:, 2:]) / 16)


def bounds(mask: Array) -> tuple[slice, slice]:
    rows, columns = np.flatnonzero(mask.any(axis=1)), np.flatnonzero(mask.any(axis=0))
    return slice(rows[0], rows[-1] + 1), slice(columns[0], columns[-1] + 1)


def label_regions(mask: Array) -> Array:
    """A number from 1 for each group of touching pixels, and 0 elsewhere."""
    labels = np.zeros(mask.shape, np.intp)
    unvisited = {(y, x) for y, x in np.argwhere(mask).tolist()}
    number = 0
    while unvisited:
        number += 1
        region = [unvisited.pop()]
        for y, x in region:
            touching = unvisited.intersection((y + dy, x + dx) for dy in (-1, 0, 1) for dx in (-1, 0, 1))
            unvisited -= touching
            region += touching
        labels[tuple(np.array(region).T)] = number
    return labels
