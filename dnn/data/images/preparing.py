"""A picture as the pixels that a model takes."""

import io

import numpy as np
from PIL import Image

from dnn._system.arrays import Array, blocks
from dnn._system.spool import streamed
from dnn.data.images import ImageInfo, Picture, Pictures
from dnn.data.images.decoding import LUMA, decode, decode_resized, grey, on_white, resize
from dnn.data.images.filters import bounds
from dnn.data.images.ink import cropped, find_ink, frame, ink_on_page
from dnn.data.images.marks import stroke_width
from dnn.data.reading import Reading
from dnn.data.streams import File
from dnn.errors import InvalidInput

FAINTEST_COLOUR = 12  # of 255
EXPLAINED_BY_INK = 0.85  # R squared. It is about 0.98 for writing, and 0.5 to 0.85 for a thing on white.
PICTURES_TO_JUDGE = 60
PLAINLY_NO_WRITING = 7  # such a lead ends the search, which takes 0.2 s on each photograph


def prepare(picture: Picture, image: ImageInfo, reading: Reading) -> Array:
    """In the image's `array_shape`, on the model's own scale."""
    if image.bicubic:
        levels = np.asarray(decode_resized(picture, image.shape, reading.max_megapixels, image.full_scale))
        levels = levels if image.channels == 3 else in_grey(levels[None])[0]
    else:
        levels = _prepare_bilinearly(picture, image, reading)
    return levels if image.white == 255 else levels * np.float32(image.white / 255)


def _prepare_bilinearly(picture: Picture, image: ImageInfo, reading: Reading) -> Array:
    rgba = decode(picture, reading.max_megapixels, image.full_scale)
    if image.channels == 3:
        pixels = np.dstack([resize(channel, image.shape) for channel in on_white(rgba).transpose(2, 0, 1)])
    elif not image.ink_box:
        pixels = resize(grey(rgba), image.shape)
    elif (ink := find_ink(rgba)) is not None:
        pixels = frame(ink, image.shape, image.ink_box)
        pixels = 1 - pixels if image.dark_ink else pixels
    else:
        raise InvalidInput(
            f"{picture.name if isinstance(picture, File) else 'the picture'} is blank: no writing was found in it"
        )
    return np.asarray(np.rint(pixels.clip(0, 1) * 255), np.uint8)


def resized(pictures: Array, shape: tuple[int, ...]) -> Array:
    """Of prepared uint8 pictures, (rows, height, width) or (rows, height, width, 3)."""
    images = (Image.fromarray(picture) for block in streamed(pictures) for picture in block)
    return np.array([image.resize((shape[1], shape[0]), Image.Resampling.BILINEAR) for image in images])


def as_png(pixels: Array, white: float) -> bytes:
    """Of a prepared picture."""
    levels = np.rint(pixels * (255 / white)).clip(0, 255).astype(np.uint8)
    Image.fromarray(levels).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def are_writing(pictures: Pictures, reading: Reading) -> bool:
    """Whether nearly all are pen strokes on an empty page, whose colour does not tell their class."""
    sample = np.random.default_rng(0).permutation(range(0, len(pictures), -(-len(pictures) // PICTURES_TO_JUDGE)))
    written, tints = [], []
    for place in sample:
        rgba = decode(pictures.items[place], reading.max_megapixels)
        written.append(_is_writing(rgba))
        tints.append(_tint(on_white(rgba)))
        if written.count(False) >= PLAINLY_NO_WRITING + 2 * written.count(True):
            return False
    labels = np.array([pictures.labels[place] for place in sample if pictures.labels])  # which may come apart
    return bool(np.mean(written) >= 0.7) and not _differ_by_class(np.array(tints), labels)


def _tint(colour: Array) -> Array:
    """Of what stands out from the page: its colour, less its grey."""
    pixels = colour.reshape(-1, 3)
    weights = np.square(pixels - np.median(pixels[::7], axis=0)).sum(axis=1) ** 2 + 1e-9
    mean = np.average(pixels, axis=0, weights=weights)
    return np.asarray(mean - mean.mean())


def _differ_by_class(tints: Array, labels: Array) -> bool:
    names, classes = np.unique(labels, return_inverse=True)
    if not 1 < len(names) <= len(labels) / 2:
        return False
    means = np.array([tints[classes == index].mean(axis=0) for index in range(len(names))])
    within = np.square(tints - means[classes]).sum() / (len(labels) - len(names))
    return bool(np.ptp(means, axis=0).max() > FAINTEST_COLOUR / 255 and within < 0.4 * tints.var(axis=0).sum())


def _is_writing(rgba: Array) -> bool:
    if (on_page := ink_on_page(rgba)) is None or not _has_two_tones(rgba, on_page):
        return False
    ink = cropped(on_page)
    # A thing is photographed to fill its frame. Writing that is cropped so loses nothing by being only resized.
    fills_the_frame = max(ink.shape[0] / rgba.shape[0], ink.shape[1] / rgba.shape[1]) > 0.9
    is_sparse = (ink > 0.1).sum() < (0.1 if fills_the_frame else 0.35) * rgba[..., 0].size
    return bool(is_sparse and stroke_width(ink) < 0.25 * max(ink.shape) and ink.mean() < 0.55)


def _has_two_tones(rgba: Array, ink: Array) -> bool:
    """Whether ink and paper explain the colours around the marks. A thing on a plain background has shades too."""
    if ink.shape != rgba.shape[:2] or rgba[..., 3].min() < 1:  # it was found by its opacity
        return True
    box = bounds(ink > 0.05)
    colours, strength = rgba[box][..., :3].reshape(-1, 3), ink[box].ravel()
    lighting = np.c_[np.ones(len(strength)), np.indices(ink[box].shape).reshape(2, -1).T]
    without, with_ink = (
        np.square(colours - terms @ np.linalg.lstsq(terms, colours)[0]).sum()
        for terms in (lighting, np.c_[lighting, strength])
    )
    return bool(with_ink <= (1 - EXPLAINED_BY_INK) * without)


def have_colour(pictures: Array) -> bool:
    """Whether some of (rows, height, width, 3) have more colour than compression leaves."""
    tinted = [(np.ptp(block, axis=3) > FAINTEST_COLOUR).mean(axis=(1, 2)) > 0.01 for block in streamed(pictures)]
    return bool(np.concatenate(tinted).mean() >= 0.01)


def in_grey(pictures: Array) -> Array:
    return np.concatenate(
        [np.rint(pictures[rows] @ LUMA).astype(np.uint8) for rows in blocks(len(pictures), pictures[0].size)]
    )
