"""A picture file as upright floating-point colour with its transparency."""

import io
from contextlib import suppress
from typing import IO

import numpy as np
from PIL import ExifTags, Image, ImageFile

from dnn._system.arrays import Array
from dnn.data.pictures import Picture
from dnn.errors import InvalidInput, LimitExceeded
from dnn.options import option

LONGEST_SIDE = 800  # larger pictures are reduced to about this, which keeps even a thin pen's line
FORMATS = ("PNG", "JPEG", "BMP", "GIF", "TIFF", "WEBP", "PPM", "AVIF")  # none of which runs another program
LUMA = np.array([0.299, 0.587, 0.114], np.float32)
# By EXIF orientation, from 2.
TURN_NAMES = ("FLIP_LEFT_RIGHT", "ROTATE_180", "FLIP_TOP_BOTTOM", "TRANSPOSE", "ROTATE_270", "TRANSVERSE", "ROTATE_90")
TURNS = {orientation: Image.Transpose[name] for orientation, name in enumerate(TURN_NAMES, 2)}


def decode(picture: Picture, max_megapixels: int) -> Array:
    """(height, width, 4) from 0 to 1: red, green, blue and opacity."""
    if isinstance(picture, Image.Image):
        return _to_rgba(picture)
    with picture.open() as stream:
        try:
            image = _open(stream if stream.seekable() else io.BytesIO(stream.read()))
            image.draft(None, (LONGEST_SIDE, LONGEST_SIDE))  # a JPEG can be decoded at a fraction of its size
            if (pixels := image.width * image.height) <= max_megapixels * 1e6:
                if Image.MAX_IMAGE_PIXELS:  # the user has allowed it, and some decoders ask Pillow's own limit again
                    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, pixels)
                return _to_rgba(image)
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


def _to_rgba(image: Image.Image) -> Array:
    image = _upright(image)
    factor = -(-max(image.size) // LONGEST_SIDE)
    if image.mode.startswith(("I", "F")):  # Pillow's own conversion clips these at 255
        values = np.nan_to_num(np.asarray(image.convert("F").reduce(factor)))
        white = next((most for most in (1, 255, 4095) if values.max() <= most), 65535)  # scanners store 12 bits in 16
        values = (values / white).clip(0, 1)
        return np.dstack([values, values, values, np.ones_like(values)])
    if image.mode in ("L", "RGB") and "transparency" not in image.info:
        return np.asarray(image.reduce(factor).convert("RGBA"), np.float32) / 255
    return np.asarray((image if image.mode == "RGBA" else image.convert("RGBA")).reduce(factor), np.float32) / 255
