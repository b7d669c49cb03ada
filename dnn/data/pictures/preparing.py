"""A picture as the pixels that a model takes."""

from collections.abc import Sequence

import numpy as np

from dnn._system.arrays import Array
from dnn.data.pictures import ImageInfo, Picture
from dnn.data.pictures.decoding import decode, grey, resize
from dnn.data.pictures.ink import find_ink, frame
from dnn.data.pictures.marks import stroke_width
from dnn.data.reading import Reading
from dnn.data.streams import File
from dnn.errors import InvalidInput


def prepare(picture: Picture, image: ImageInfo, reading: Reading) -> Array:
    """(height, width), on the model's own scale."""
    rgba = decode(picture, reading.max_megapixels)
    if not image.ink_box:
        pixels = resize(grey(rgba), image.shape)
    elif (ink := find_ink(rgba)) is not None:
        pixels = frame(ink, image.shape, image.ink_box)
        pixels = 1 - pixels if image.dark_ink else pixels
    else:
        raise InvalidInput(
            f"{picture.name if isinstance(picture, File) else 'the picture'} is blank: no writing was found in it"
        )
    levels: Array = np.rint(pixels.clip(0, 1) * 255).astype(np.uint8)
    return levels if image.white == 255 else levels * np.float32(image.white / 255)


def are_writing(pictures: Sequence[Picture], reading: Reading) -> bool:
    """Whether nearly all are pen strokes on an empty page, as opposed to photographs, textures or filled shapes."""
    strokes = 0
    for picture in pictures:
        rgba = decode(picture, reading.max_megapixels)
        if (ink := find_ink(rgba)) is not None:
            thin = stroke_width(ink) < 0.25 * max(ink.shape) and ink.mean() < 0.55
            strokes += thin and (ink > 0.1).sum() < 0.35 * rgba[..., 0].size
    return strokes >= 0.75 * len(pictures)
