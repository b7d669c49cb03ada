"""A picture file as upright floating-point colour with its transparency."""

import io
import math
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from typing import IO, TypeVar

import numpy as np
from PIL import ExifTags, Image, ImageFile

from dnn._system.arrays import Array
from dnn.data.images import SIXTEEN_BITS, Picture
from dnn.errors import InvalidInput, LimitExceeded
from dnn.options import option

LONGEST_SIDE = 800  # larger pictures are reduced to about this, which keeps even a thin pen's line
FORMATS = ("PNG", "JPEG", "BMP", "GIF", "TIFF", "WEBP", "PPM", "AVIF")  # none of which runs another program
LUMA = np.array([0.299, 0.587, 0.114], np.float32)
# By EXIF orientation, from 2.
TURN_NAMES = ("FLIP_LEFT_RIGHT", "ROTATE_180", "FLIP_TOP_BOTTOM", "TRANSPOSE", "ROTATE_270", "TRANSVERSE", "ROTATE_90")
TURNS = {orientation: Image.Transpose[name] for orientation, name in enumerate(TURN_NAMES, 2)}

T = TypeVar("T")


def decode(picture: Picture, max_megapixels: int, full_scale: int = 0) -> Array:
    """(height, width, 4) from 0 to 1: red, green, blue and opacity. `full_scale` is that of `ImageInfo`."""
    return _read(picture, max_megapixels, partial(_to_rgba, full_scale=full_scale))


def decode_resized(picture: Picture, shape: tuple[int, int], max_megapixels: int, full_scale: int) -> Image.Image:
    """In RGB on white, by bicubic resampling. A large JPEG is decoded at as small a scale as leaves that enough."""

    def convert(image: Image.Image) -> Image.Image:
        if image.mode in ("L", "RGB") and "transparency" not in image.info:
            image = _upright(image)
        else:
            image = Image.fromarray(np.rint(255 * on_white(_to_rgba(image, full_scale))).astype(np.uint8))
        return image.resize(shape[::-1], Image.Resampling.BICUBIC).convert("RGB")

    return _read(picture, max_megapixels, convert, least_side=2 * max(shape))


def longer_side(picture: Picture, max_megapixels: int) -> int:
    """Without decoding it. That of a large JPEG is given as no less than LONGEST_SIDE."""
    return _read(picture, max_megapixels, lambda image: max(image.size))


def find_full_scale(pictures: Iterable[Picture], max_megapixels: int) -> int:
    """The white of the fewest bits that hold all these pictures' deep pixels: scanners store 10 or 12 bits in 16."""
    largest = max((_read(picture, max_megapixels, _largest_deep_pixel) for picture in pictures), default=0)
    if largest <= 1:
        return 1 if largest else SIXTEEN_BITS
    return int(2 ** min(32, max(8, math.ceil(largest).bit_length()))) - 1


def _largest_deep_pixel(image: Image.Image) -> float:
    return float(np.nan_to_num(np.asarray(image.convert("F"))).max(initial=0)) if _is_deep(image) else 0.0


def _is_deep(image: Image.Image) -> bool:
    """With over 8 bits to a pixel."""
    return image.mode.startswith(("I", "F"))


def _read(
    picture: Picture, max_megapixels: int, convert: Callable[[Image.Image], T], least_side: int = LONGEST_SIDE
) -> T:
    if isinstance(picture, Image.Image):
        return convert(picture)
    with picture.open() as stream:
        try:
            image = _open(stream if stream.seekable() else io.BytesIO(stream.read()))
            image.draft(None, (least_side, least_side))  # a JPEG can be decoded at a fraction of its size
            if (pixels := image.width * image.height) <= max_megapixels * 1e6:
                if Image.MAX_IMAGE_PIXELS:  # the user has allowed it, and some decoders ask Pillow's own limit again
                    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, pixels)
                return convert(image)
        except Image.DecompressionBombError:
            pass
        except MemoryError:
            raise
        except Exception:  # the decoders raise a dozen unrelated types for a broken file
            raise InvalidInput(
                f"cannot read {picture.name} as a picture: it is damaged, or none of {', '.join(FORMATS)}"
            ) from None
    raise LimitExceeded(
        f"{picture.name} is over the limit of {max_megapixels} megapixels: shrink it, "
        f"or raise {option('reading.max_megapixels')}"
    )


def on_white(rgba: Array) -> Array:
    return np.asarray(rgba[..., :3] * rgba[..., 3:] + 1 - rgba[..., 3:])


def grey(rgba: Array) -> Array:
    """As it looks on white."""
    return np.asarray((rgba[..., :3] @ LUMA) * rgba[..., 3] + 1 - rgba[..., 3])


def resize(values: Array, shape: tuple[int, int]) -> Array:
    image = Image.fromarray(np.ascontiguousarray(values, np.float32))
    return np.asarray(image.resize(shape[::-1], Image.Resampling.BILINEAR))


def _open(stream: IO[bytes]) -> ImageFile.ImageFile:
    """As `Image.open`, but that applies a limit of Pillow's own, which is one for the whole process."""
    start = stream.read(16)
    stream.seek(0)
    for load_plugins in (Image.preinit, Image.init):
        load_plugins()
        for factory, accepts in (Image.OPEN[form] for form in FORMATS if form in Image.OPEN):
            if accepts and accepts(start) is True:
                return factory(stream, "")
    raise ValueError("no format fits")


def _upright(image: Image.Image) -> Image.Image:
    image.load()
    with suppress(Exception):  # damaged metadata does not spoil the picture, and raises anything
        if (turn := TURNS.get(image.getexif().get(ExifTags.Base.Orientation, 1))) is not None:
            return image.transpose(turn)
    return image


def _to_rgba(image: Image.Image, full_scale: int) -> Array:
    image = _upright(image)
    factor = -(-max(image.size) // LONGEST_SIDE)
    if _is_deep(image):  # Pillow's own conversion clips these at 255
        values = np.nan_to_num(np.asarray(image.convert("F").reduce(factor)))
        if not full_scale or (image.mode == "F" and full_scale == SIXTEEN_BITS):  # which says nothing of floats
            full_scale = next((most for most in (1, 255, 4095) if values.max() <= most), SIXTEEN_BITS)
        values = (values / full_scale).clip(0, 1)
        return np.dstack([values, values, values, np.ones_like(values)])
    if image.mode in ("L", "RGB") and "transparency" not in image.info:
        return np.asarray(image.reduce(factor).convert("RGBA"), np.float32) / 255
    return np.asarray((image if image.mode == "RGBA" else image.convert("RGBA")).reduce(factor), np.float32) / 255
