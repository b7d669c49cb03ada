"""Finds the writing in a picture, and frames it as MNIST does: light on black, fitted into a box, centred by mass."""

from collections.abc import Iterator

import numpy as np

from dnn._system.arrays import Array
from dnn.data.images.decoding import LUMA, on_white, resize
from dnn.data.images.filters import blur, bounds, close, dilate, label_regions, median
from dnn.data.images.marks import FAINTEST, HAIR, Marks, stroke_width

SMALLEST = 0.015  # of the picture's side; a smaller mark is dust
STROKE = 0.115  # of the writing's size: thinner lines are thickened to this, which is usual in MNIST
WIDEST, FINER = 0.4, 0.08  # of the picture's side: the widest stroke, at a first and a second look
GRID = 64  # cells along the longer side, where a coarse view will do
DETAIL = 5  # strokes are thickened at this many times the final size


def find_ink(rgba: Array) -> Array | None:
    """The ink's strength from 0 to 1, cropped to the writing. None for a blank page."""
    ink = ink_on_page(rgba)
    return None if ink is None else cropped(ink)


def ink_on_page(rgba: Array) -> Array | None:
    colour, opacity = rgba[..., :3], rgba[..., 3]
    solid = opacity > opacity.max() / 2
    if solid.all():
        return _ink_on_paper(colour)
    if not solid.any():
        return None
    if solid[bounds(solid)].mean() > 0.7:  # a sheet with clear margins, unless it is one thick stroke
        ink = _ink_on_paper(np.where(solid[..., None], colour, np.median(colour[solid], axis=0))[bounds(solid)])
        if ink is not None or solid.mean() > 0.5:
            return ink
    tones = colour[solid].min(axis=1)
    if (tones > 0.9).mean() > 0.01 and (tones < 0.7).mean() > 0.01:  # white beside ink is an eraser's trace
        return _ink_on_paper(on_white(rgba))
    return _writing(opacity / opacity.max())


def frame(ink: Array, shape: tuple[int, int], box: float) -> Array:
    scale = box * min(shape[0] / ink.shape[0], shape[1] / ink.shape[1])
    size = max(ink.shape) * scale * DETAIL
    large = resize(ink, _scaled(ink.shape, scale * DETAIL))
    radius = round((STROKE * size - stroke_width(large)) / 2)
    if radius > 1:
        large = dilate(np.pad(large, radius), radius)
    fitted = _scaled(large.shape, box * min(shape[0] / large.shape[0], shape[1] / large.shape[1]))
    small = resize(ink if radius <= 1 else large, fitted)
    small = (small / np.quantile(small[small > small.max() / 2], 0.7)).clip(0, 1)
    framed, corner = np.zeros(shape, np.float32), []
    for axis in (0, 1):
        profile = small.sum(axis=1 - axis)
        centre = profile @ np.arange(len(profile)) / profile.sum()
        corner.append(int(np.clip(round(shape[axis] / 2 - centre), 0, shape[axis] - len(profile))))
    framed[corner[0] : corner[0] + fitted[0], corner[1] : corner[1] + fitted[1]] = small
    return framed


def _ink_on_paper(colour: Array) -> Array | None:
    """Of the readings that look like writing, the one whose outline best follows the picture's edges."""
    best, best_score = None, 0.0
    for ink, shade, likelihood in _readings(colour):
        if ink is None or not ink.any() or not (marks := Marks(ink, shade)).are_writing():
            continue
        if (score := marks.score * likelihood * (0.1 if marks.may_be_the_sheet() else 1)) > best_score:
            best, best_score = ink, score
            if likelihood == 1 and marks.are_beyond_doubt():
                break
    return best


def _readings(colour: Array) -> Iterator[tuple[Array | None, Array, float]]:
    """What may be the ink, likeliest first, each with the view that it was found in and a weight."""
    shade = _darkest_view(colour, WIDEST)
    ink = _ink_in(shade, WIDEST)
    yield ink, shade, 1
    if ink is None and np.ptp(np.quantile(shade, [0.01, 0.99])) < 2 * FAINTEST:
        return
    finer = _darkest_view(colour, FINER)  # in which a sheet on a desk is no stroke
    yield _ink_in(finer, FINER), finer, 0.6
    if max(shade.shape) > 2 * GRID:  # ruling that is tilted, or that ends, is still thinner than the pen
        yield _ink_in(finer, FINER, hairless=True), finer, 0.6
    yield _ink_in(1 - shade, WIDEST), 1 - shade, 0.6  # a shadow can make the paper look like the ink
    # Cropped tightly, a stroke along an edge passes for a shadow, unless there is paper beyond it.
    margin = _radius(shade, WIDEST)
    whole = _ink_in(np.pad(shade, margin, constant_values=np.quantile(shade, 0.9)), WIDEST)
    yield None if whole is None else whole[margin:-margin, margin:-margin], shade, 1


def cropped(ink: Array) -> Array:
    box, strong = bounds(ink > 0.05), bounds(ink > 0.6 * ink.max())
    size = max(side.stop - side.start for side in strong)
    if box[1].stop - box[1].start > 1.6 * size + 2:  # what reaches so far, and is so faint, is ruling
        margin = 1 + size // 20
        return cropped(ink[tuple(slice(max(0, side.start - margin), side.stop + margin) for side in strong)])
    return ink[box]


def _ink_in(shade: Array, widest: float, hairless: bool = False) -> Array | None:
    """Dark marks no wider than a share of the side."""
    smooth = blur(shade) if max(shade.shape) > GRID else shade
    paper = close(smooth, _radius(shade, widest))
    if _contrast(paper - smooth) < max(FAINTEST, 4 * _noise(paper - smooth)):
        return None
    # Light multiplies, so ink is a share of the paper's brightness. The constant calms the noise in shadows.
    darkness = (paper - smooth) / (paper + 0.25) * 1.25
    darkness = _without_ruling(darkness - np.quantile(darkness, 0.4))
    if hairless:
        darkness = -close(-darkness, max(1, max(shade.shape) // 200))
    if (peak := _contrast(darkness)) < FAINTEST:
        return None
    full = float(np.quantile(darkness[darkness > peak / 2], 0.7))
    floor = min(max(3.5 * _noise(darkness), 0.15 * full), 0.6 * full)
    return _writing(((darkness - floor) / (full - floor)).clip(0, 1))


def _contrast(darkness: Array) -> float:
    return float(blur(darkness).max() - np.quantile(darkness, 0.4))


def _noise(darkness: Array) -> float:
    """About one standard deviation, measured on the light side, where there is no ink."""
    return float(np.ptp(np.quantile(darkness, [0.1, 0.4])))


def _darkest_view(colour: Array, widest: float) -> Array:
    """Grey or one colour channel, inverted or not: the view in which thin features are darkest."""
    views = [colour @ LUMA]
    if np.ptp(colour[::4, ::4], axis=2).max() > FAINTEST:
        views += list(colour.transpose(2, 0, 1))
    scores = {}
    for index, view in enumerate(views):
        small = resize(view, _scaled(view.shape, min(1, 2 * GRID / max(view.shape))))
        relief = small - (_lighting(small) if widest == WIDEST else median(small, 2 * _radius(small, widest)))
        for sign in (1, -1):
            # The paper inside a loop is a thin feature too, but it does not stand out from the page.
            thin = close(sign * small, _radius(small, widest)) - sign * small
            scores[index, sign] = (np.minimum(thin, -sign * relief).clip(0) ** 3).sum() * (1 if index else 3)
    index, sign = max(scores, key=scores.__getitem__)
    return np.asarray(views[index] if sign > 0 else 1 - views[index])


def _lighting(view: Array) -> Array:
    """The quadratic surface that most pixels lie on, fitted from the edges inward."""
    y, x = (axis.ravel() for axis in np.meshgrid(*(np.linspace(-1, 1, side) for side in view.shape), indexing="ij"))
    terms, values = np.array([np.ones_like(x), x, y, x * y, x * x, y * y]).T, view.ravel()
    surface = np.full(len(values), np.median(values[np.maximum(abs(x), abs(y)) > 0.85]))
    for _ in range(4):
        misses = np.abs(values - surface)
        near = misses <= np.quantile(misses, 0.6)
        # By the normal equations, which are too small for BLAS to start threads that spin on a busy machine.
        surface = terms @ np.linalg.lstsq(terms[near].T @ terms[near], values[near] @ terms[near])[0]
    return surface.reshape(view.shape)


def _without_ruling(darkness: Array) -> Array:
    """Takes out a notebook's lines, which run across the whole page: three or more, or fewer that are hairs."""
    lines, is_ruled = [], False
    for axis in (0, 1):
        across = np.quantile(darkness, 0.2, axis=axis, keepdims=True)
        on_line = across.ravel() > max(FAINTEST, across.max() / 3)
        count = (np.diff(on_line.astype(int)) > 0).sum()
        is_ruled = is_ruled or count >= 3 or 0 < on_line.sum() <= count * HAIR * max(darkness.shape)
        lines.append(across.clip(0))
    return darkness - np.maximum(*lines) if is_ruled else darkness


def _writing(ink: Array) -> Array | None:
    """The largest mark, with the marks that belong to it. Specks and far smudges go."""
    cell = -(-max(ink.shape) // GRID)
    padded = np.pad(np.where(ink > 0.3, ink, 0), [(0, -side % cell) for side in ink.shape])
    mass = padded.reshape(-1, cell, padded.shape[1] // cell, cell).sum(axis=(1, 3))
    if not mass.any():
        return None
    labels = label_regions(mass > 0)
    weights = np.bincount(labels.ravel(), mass.ravel())
    chosen = weights >= weights.max() / 2
    while True:
        kept = chosen[labels]
        reach = max(2, max(side.stop - side.start for side in bounds(kept)) // 3)
        near = np.bincount(labels[dilate(kept, reach)], minlength=len(weights)) > 0
        if not (joining := near & ~chosen & (weights >= weights.max() / 15)).any():
            break
        chosen |= joining
    ink = ink * dilate(kept, 1).repeat(cell, axis=0).repeat(cell, axis=1)[: ink.shape[0], : ink.shape[1]]
    return ink if max(cropped(ink).shape) >= max(4, SMALLEST * max(ink.shape)) else None


def _radius(view: Array, widest: float) -> int:
    return max(2, int(max(view.shape) * widest / 2))


def _scaled(shape: tuple[int, ...], scale: float) -> tuple[int, int]:
    return max(1, round(shape[0] * scale)), max(1, round(shape[1] * scale))
