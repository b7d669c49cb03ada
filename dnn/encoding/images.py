"""Inputs that are pixels, and what training images tell of how pictures must be prepared."""

from typing import Literal, Self

import numpy as np

from dnn._system.arrays import Array
from dnn._system.spool import streamed
from dnn.data.dataset import check_finite
from dnn.data.images import MNIST_BOX, ImageInfo
from dnn.data.table import Inputs
from dnn.encoding.codec import Fill
from dnn.encoding.tensors import Tensors, pixel_scaling
from dnn.errors import InvalidInput
from dnn.prediction import Notices
from dnn.schema import Schema

SAMPLE_IMAGES = 500
CLEARLY_OTHER = 0.4  # of white: how far from the background's end all four corners of an inverted image are
BACKGROUNDS: tuple[Literal["dark", "light"], ...] = ("dark", "light")


class Images(Tensors, frozen=True, tag="image"):
    background: Literal["", "dark", "light"] = ""  # of nearly all the training images, if they share one

    @classmethod
    def fit_to(cls, x: Array, image: ImageInfo, unit_inputs: bool) -> Self:
        sample, (offset, scale) = _sample(x), pixel_scaling(image.white, unit_inputs)
        if image.channels > 1 and not unit_inputs:  # so many bright inputs would push every unit the same way
            offset = np.array([sample.mean(dtype=np.float64)])
        for background in BACKGROUNDS:
            distances = _corner_distances(sample, image, background)
            if np.median(distances) < CLEARLY_OTHER / 2 and (distances > CLEARLY_OTHER).mean() < 0.01:
                return cls(x.shape[1], offset, scale, background)
        return cls(x.shape[1], offset, scale)

    @property
    def are_pixels(self) -> bool:
        return True

    def bind(self, inputs: Inputs, schema: Schema, notices: Notices) -> Fill:
        assert isinstance(inputs, np.ndarray) and schema.image
        white, noted = schema.image.white, len(notices.notes)
        largest = check_pixels(inputs, schema, notices)
        if len(notices.notes) == noted and self._looks_inverted(inputs, schema.image):
            notices.notes.append(
                f"{schema.title} takes images with a {self.background} background, and some of these seem to be "
                f"inverted: give {white:g} minus each pixel"
                + (", or the picture files" if schema.image.ink_box else "")
            )
        return self._bind(inputs, largest)

    def _looks_inverted(self, x: Array, image: ImageInfo) -> bool:
        if self.background == "dark" and not np.count_nonzero(x[:, 0]):  # the usual case, at a tenth of the cost
            return False
        return bool(self.background and (_corner_distances(x, image, self.background) > CLEARLY_OTHER).any())


def check_pixels(x: Array, schema: Schema, notices: Notices) -> float:
    """Returns the largest that any may be."""
    assert schema.image
    white = schema.image.white
    largest = 255 if x.dtype == np.uint8 and white != 1 else check_finite(x)
    if largest > 2 * white or 0 < largest <= 1 < white:
        notices.notes.append(f"{schema.title} takes pixels from 0 to {white:g}, and these seem to be on another scale")
    return largest


def describe_images(x: Array, shape: tuple[int, int], prepare: str) -> ImageInfo:
    ranges = np.array([(block.min(), block.max()) for block in streamed(x)], np.float64)
    low, high = float(ranges.min()), float(ranges.max())
    if low < 0 or high > 255:
        raise InvalidInput(f"pixels must be from 0 to 255 (or from 0 to 1), and these are from {low:g} to {high:g}")
    white = 255.0 if high > 1 else 1.0
    if x[0].size == 3 * shape[0] * shape[1]:
        return ImageInfo(shape, white, channels=3)
    if prepare == "plain":
        return ImageInfo(shape, white)
    sample = _sample(x).reshape(-1, *shape) / white
    dark_ink = bool(np.median(sample[:, [0, -1]]) > 0.5)
    box = _ink_box(1 - sample if dark_ink else sample, is_ink=prepare == "ink")
    return ImageInfo(shape, white, box, dark_ink and box > 0)


def _sample(x: Array) -> Array:
    return x[:: -(-len(x) // SAMPLE_IMAGES)]


def _corner_distances(x: Array, image: ImageInfo, background: str) -> Array:
    """For each image, how far its nearest corner is from black or from white, from 0 to 1."""
    width = image.shape[1]
    pixels = x.reshape(len(x), x.shape[1] // image.channels, image.channels)
    corners = pixels[:, [0, width - 1, -width, -1]].mean(axis=2) / image.white
    return np.asarray((corners if background == "dark" else 1 - corners).min(axis=1))


def _ink_box(images: Array, is_ink: bool) -> float:
    """The share of the frame that ink is fitted into, or 0 for pictures that are only resized.

    `images` is (rows, height, width), from 0 to 1. Unless they are known to be ink, they count as such
    when they are light strokes on black that someone has already cropped and centred.
    """
    ink = images > 0.1
    ink = ink[ink.any(axis=(1, 2))]
    if not len(ink):
        return MNIST_BOX if is_ink else 0.0
    (tall, down), (wide, across) = _extent(ink.sum(axis=2)), _extent(ink.sum(axis=1))
    sides = np.maximum(tall, wide)
    box = float(np.median(sides))
    if is_ink:
        return box
    centred = max(np.abs(down).mean(), np.abs(across).mean()) < 0.05 and max(down.std(), across.std()) < 0.025
    return box if centred and ink.mean() < 0.3 and box < 0.9 and sides.std() < 0.04 else 0.0


def _extent(profile: Array) -> tuple[Array, Array]:
    """The ink's length along one axis, and how far its mass is from the middle, as shares of the side."""
    side, inked = profile.shape[1], profile > 0
    length = side - inked.argmax(axis=1) - inked[:, ::-1].argmax(axis=1)
    return length / side, (profile @ (np.arange(side) + 0.5)) / profile.sum(axis=1) / side - 0.5
