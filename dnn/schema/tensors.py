"""Inputs that are plain numbers or pixels: (x - offset) * scale."""

import math
from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from dnn.arrays import Array, blocks
from dnn.dataset import check_finite
from dnn.errors import InvalidInput, InvalidSetting, counted
from dnn.notices import Notices
from dnn.recipe import Recipe
from dnn.schema.ink import ink_box
from dnn.table import NUMBER, Inputs

# Writes the encoded form of the given rows into a (rows, width) array.
Fill = Callable[[Array | slice, Array], None]

WIDE = 64  # from this many features, data within a pixel's range is scaled as pixels are
FARTHEST = 1e6  # standard deviations; beyond this an input would overflow float32 in the layers


def white_level(pixels: Array) -> float:
    """255, or 1 for pixels that are already scaled."""
    low, high = float(pixels.min()), float(pixels.max())
    if low < 0 or high > 255:
        raise InvalidInput(f"pixels must be from 0 to 255 (or from 0 to 1), and these are from {low:g} to {high:g}")
    return 255.0 if high > 1 else 1.0


@dataclass(frozen=True)
class TensorEncoder:
    width: int
    offset: Array  # float64: one value for all features, or one for each
    scale: Array
    image: tuple[int, ...] = ()
    white: float = 0
    ink_box: float = 0  # the share of the frame that ink is fitted into; 0 if pictures are only resized
    dark_ink: bool = False  # on white, and not light on black

    @classmethod
    def fit(cls, tensor: Array, rows: Array, recipe: Recipe) -> "TensorEncoder":
        x = tensor.reshape(len(tensor), -1)
        width, classic = x.shape[1], recipe.preset == "classic"
        if recipe.image:
            white = white_level(x)
            sample = x[rows[:: -(-len(rows) // 500)]].reshape(-1, *recipe.image) / white
            dark_ink = bool(np.median(sample[:, [0, -1]]) > 0.5)
            box = ink_box(1 - sample if dark_ink else sample, recipe)
            return cls(width, *_as_pixels(white, classic), recipe.image, white, box, dark_ink and box > 0)
        parts = [rows[block] for block in blocks(len(rows), width)]
        low = np.min([x[part].min(axis=0) for part in parts], axis=0).astype(np.float64)
        high = np.max([x[part].max(axis=0) for part in parts], axis=0).astype(np.float64)
        if classic and low.min() >= -1 and high.max() <= 1:
            return cls(width, np.zeros(1), np.ones(1))
        # Standardising would turn a pixel that is nearly always blank into a huge input.
        if width >= WIDE and not low.any() and high.max() in (1, 255) and np.median(high) > high.max() / 2:
            return cls(width, *_as_pixels(high.max(), classic))
        mean = low + sum((x[part] - low).sum(axis=0) for part in parts) / len(rows)
        spread = np.sqrt(sum(np.square(x[part] - mean).sum(axis=0) for part in parts) / len(rows))
        return cls(width, mean, np.divide(1, spread, out=np.zeros(width), where=spread > 0))

    @cached_property
    def light(self) -> tuple[float, float] | None:
        """(scale, shift), if all features share a scaling that is exact enough in float32, as pixels do."""
        scale, shift = float(self.scale[0]), float(self.offset[0] * self.scale[0])
        return (scale, shift) if len(self.scale) == 1 and 1e-3 < scale <= 1 and abs(shift) < 0.1 else None

    def bind(self, inputs: Inputs, who: str, notices: Notices) -> tuple[int, Fill]:
        """Checks the inputs, and returns their row count and their encoder."""
        x = self._matrix(inputs, who)
        largest = 255.0 if x.dtype == np.uint8 and self.white != 1 else check_finite(x)
        if self.white and (largest > 2 * self.white or 0 < largest <= 1 < self.white):
            notices.notes.append(f"{who} takes pixels from 0 to {self.white:g}, and these seem to be on another scale")
        is_light = self.light and largest <= FARTHEST
        return len(x), partial(self._fill_lightly if is_light else self._fill, x)

    def _fill(self, x: Array, rows: Array | slice, out: Array) -> None:
        # In float64, or an offset of 1e9 would swallow the differences.
        scaled = x[rows] - self.offset
        scaled *= self.scale
        out[...] = scaled.clip(-FARTHEST, FARTHEST, out=scaled)

    def _fill_lightly(self, x: Array, rows: Array | slice, out: Array) -> None:
        assert self.light
        scale, shift = self.light
        if x.dtype == out.dtype:
            np.multiply(x[rows], scale, out=out)
        else:  # converting and multiplying at once is slower
            out[...] = x[rows]
            out *= scale
        if shift:
            out -= shift

    def _matrix(self, inputs: Inputs, who: str) -> Array:
        if not isinstance(inputs, np.ndarray):
            raise InvalidInput(f"{who} takes rows of {counted(self.width, NUMBER)}, not text, gaps or named columns")
        shape = inputs.shape
        if inputs.ndim == 1 or (shape == self.image and shape[1] != self.width):
            shape = (1, *shape)
        if len(shape) == 3 and self.image and shape[1:] != self.image:
            raise InvalidInput(f"{who} takes {self.image[0]}x{self.image[1]} images, got {shape[1]}x{shape[2]}")
        if len(shape) < 2 or math.prod(shape[1:]) != self.width:
            raise InvalidInput(f"{who} takes {counted(self.width, 'feature')}, got {math.prod(shape[1:])}")
        return inputs.reshape(shape[0], self.width)

    def to_json(self) -> dict[str, Any]:
        return asdict(self) | {"offset": self.offset.tolist(), "scale": self.scale.tolist(), "image": list(self.image)}

    @classmethod
    def from_json(cls, spec: dict[str, Any]) -> "TensorEncoder":
        width, image = int(spec["width"]), tuple(map(int, spec["image"]))
        offset, scale = (np.array(spec[name], np.float64) for name in ("offset", "scale"))
        white, box = float(spec["white"]), float(spec["ink_box"])
        if offset.shape != scale.shape or offset.shape not in ((1,), (width,)):
            raise ValueError("the scaling does not match the inputs")
        if image and (len(image) != 2 or min(image) < 1 or math.prod(image) != width or not 0 <= box <= 1):
            raise ValueError("the image size does not match the inputs")
        return cls(width, offset, scale, image, white, box, bool(spec["dark_ink"]))


def image_shape(inputs: Inputs, given: tuple[int, ...]) -> tuple[int, ...]:
    """The (height, width) that the user gave or that the array has; () if these are not images."""
    if not isinstance(inputs, np.ndarray):
        if given:
            raise InvalidSetting("image is for rows of pixels, and these inputs are named columns")
        return ()
    own = inputs.shape[1:]
    if given and own not in (given, (math.prod(given),)):
        raise InvalidInput(
            f"a {given[0]}x{given[1]} image has {math.prod(given):,} pixels, "
            f"and these rows have {'x'.join(map(str, own))}"
        )
    return given or (own if len(own) == 2 else ())


def _as_pixels(white: float, classic: bool) -> tuple[Array, Array]:
    if classic:  # x / white * 0.99 + 0.01
        return np.array([-white / 99]), np.array([0.99 / white])
    return np.zeros(1), np.array([1 / white])
