"""A picture file as upright floating-point colour with its transparency."""

import warnings
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from dnn.arrays import Array
from dnn.errors import InvalidInput, LimitExceeded

LONGEST_SIDE = 800  # larger pictures are reduced to about this, which keeps even a thin pen's line
FORMATS = ("PNG", "JPEG", "BMP", "GIF", "TIFF", "WEBP", "PPM", "AVIF")  # none of which runs another program
LUMA = np.array([0.299, 0.587, 0.114], np.float32)


def decode(picture: Path | Image.Image, max_megapixels: int) -> Array:
    """(height, width, 4) from 0 to 1: red, green, blue and opacity."""
    if isinstance(picture, Image.Image):
        return _to_rgba(picture)
    too_large = LimitExceeded(
        f"{picture} is over the limit of {max_megapixels} megapixels: shrink it, or raise --max-megapixels"
    )
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(picture, formats=FORMATS) as image:
            image.draft(None, (LONGEST_SIDE, LONGEST_SIDE))  # a JPEG can be decoded at a fraction of its size
            if image.width * image.height <= max_megapixels * 1e6:
                return _to_rgba(image)
    except Image.DecompressionBombError:
        pass
    except (OSError, ValueError, SyntaxError, EOFError) as error:
        cause = getattr(error, "strerror", None) or f"it is damaged, or none of {', '.join(FORMATS)}"
        raise InvalidInput(f"cannot read the picture {picture}: {cause}") from None
    raise too_large


def grey(rgba: Array) -> Array:
    """As it looks on white."""
    return np.asarray((rgba[..., :3] @ LUMA) * rgba[..., 3] + 1 - rgba[..., 3])


def resize(values: Array, shape: tuple[int, int]) -> Array:
    image = Image.fromarray(np.ascontiguousarray(values, np.float32))
    return np.asarray(image.resize(shape[::-1], Image.Resampling.BILINEAR))


def _to_rgba(image: Image.Image) -> Array:
    image = ImageOps.exif_transpose(image)
    factor = -(-max(image.size) // LONGEST_SIDE)
    if image.mode.startswith(("I", "F")):  # Pillow's own conversion clips these at 255
        values = np.nan_to_num(np.asarray(image.convert("F").reduce(factor)))
        white = next((most for most in (1, 255, 4095) if values.max() <= most), 65535)  # scanners store 12 bits in 16
        values = (values / white).clip(0, 1)
        return np.dstack([values, values, values, np.ones_like(values)])
    if image.mode in ("L", "RGB") and "transparency" not in image.info:
        return np.asarray(image.reduce(factor).convert("RGBA"), np.float32) / 255
    return np.asarray(image.convert("RGBA").reduce(factor), np.float32) / 255
