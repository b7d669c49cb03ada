"""Finds the writing in a picture, and frames it as MNIST does: light on black, fitted into a box, centred by mass."""

import numpy as np

from dnn._system.arrays import Array
from dnn.data.pictures.decoding import LUMA, resize
from dnn.data.pictures.filters import blur, bounds, close, dilate, label_regions, median

FAINTEST = 0.06  # contrast with the paper
SMALLEST = 0.015  # of the picture's side; a smaller mark is dust
STROKE = 0.115  # of the writing's size: thinner lines are thickened to this, which is usual in MNIST
WIDEST, FINER = 0.4, 0.08  # of the picture's side: the widest stroke, at a first and a second look
GRID = 64  # cells along the longer side, where a coarse view will do
DETAIL = 5  # strokes are thickened at this many times the final size


def find_ink(rgba: Array) -> Array | None:
    """The ink's strength from 0 to 1, cropped to the writing. None for a blank page."""
    ink = _ink_on_page(rgba)
    return None if ink is None else _cropped(ink)


def _ink_on_page(rgba: Array) -> Array | None:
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


def stroke_width(ink: Array) -> float:
    """A line's area is its width times half its outline."""
    mask = np.pad(ink > ink.max() * 0.4, 1).astype(np.float32)
    return float(2 * mask.sum() / np.hypot(*np.gradient(blur(mask))).sum())


def _ink_on_paper(colour: Array) -> Array | None:
    """The writing. A first look allows the thickest strokes, and what it finds may call for a second."""
    shade = _darkest_view(colour, WIDEST)
    ink = _ink_in(shade, WIDEST)
    if ink is None:  # blank, unless strong ink or a desk leaves too little paper to compare with
        spread = np.ptp(np.quantile(shade, [0.3, 0.9]))
        return _with_margin(shade) if spread > 0.8 else _finer(colour) if spread > 0.25 else None
    crossings = _edge_crossings(ink)
    if crossings.reshape(2, 2).min(axis=1).max() >= 3 and _breadth(ink) < 0.03:  # a tilted notebook's lines alone
        return None
    # What was found may be a sheet on a desk, or a shadow that is paler than the pen.
    is_doubtful = _is_solid(ink) or np.ptp(np.quantile(shade[ink > 0.3], [0.03, 0.5])) > 0.25
    if is_doubtful and (finer := _finer(colour)) is not None:
        return finer
    if crossings.any():  # cropped so tightly that a stroke along an edge may have passed for a shadow
        whole = _with_margin(shade)
        if whole is not None and stroke_width(whole) < 1.5 * stroke_width(ink):
            return whole
    return ink


def _finer(colour: Array) -> Array | None:
    """Thin strokes alone, unless they are only the corners of a thick one."""
    ink = _ink_in(_darkest_view(colour, FINER), FINER)
    is_writing = ink is not None and _breadth(ink) < 0.22 and max(_cropped(ink).shape) > FINER * max(ink.shape)
    return ink if is_writing else None


def _with_margin(shade: Array) -> Array | None:
    return _ink_in(np.pad(shade, _radius(shade, WIDEST), constant_values=np.quantile(shade, 0.9)), WIDEST)


def _is_solid(ink: Array) -> bool:
    return _breadth(ink) > 0.28 or bool((_cropped(ink) > 0.2).mean() > 0.65)


def _breadth(ink: Array) -> float:
    """The strokes' width, as a share of the writing's size."""
    return stroke_width(cropped := _cropped(ink)) / int(max(cropped.shape))


def _edge_crossings(ink: Array) -> Array:
    """How many marks come close to the top, the bottom, the left and the right."""
    near = 1 + max(ink.shape) // 20
    edges = (ink[:near].max(0), ink[-near:].max(0), ink[:, :near].max(1), ink[:, -near:].max(1))
    return np.array([(np.diff((edge > 0.3).astype(int), prepend=0) > 0).sum() for edge in edges])


def _cropped(ink: Array) -> Array:
    return ink[bounds(ink > 0.05)]


def _ink_in(shade: Array, widest: float) -> Array | None:
    """Dark marks no wider than a share of the side."""
    smooth = blur(shade) if max(shade.shape) > GRID else shade
    paper = close(smooth, _radius(shade, widest))
    if _contrast(paper - smooth) < max(FAINTEST, 4 * _noise(paper - smooth)):
        return None
    # Light multiplies, so ink is a share of the paper's brightness. The constant calms the noise in shadows.
    darkness = (paper - smooth) / (paper + 0.25) * 1.25
    darkness = _without_ruling(darkness - np.quantile(darkness, 0.4))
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
        surface = terms @ np.linalg.lstsq(terms[near], values[near])[0]
    return surface.reshape(view.shape)


def _without_ruling(darkness: Array) -> Array:
    """Takes out a notebook's lines: three or more that each run across the whole page, and any margin."""
    lines, is_ruled = [], False
    for axis in (0, 1):
        across = np.quantile(darkness, 0.2, axis=axis, keepdims=True)
        is_ruled = is_ruled or (np.diff((across.ravel() > FAINTEST).astype(int)) > 0).sum() >= 3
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
    return ink if max(_cropped(ink).shape) >= max(4, SMALLEST * max(ink.shape)) else None


def _radius(view: Array, widest: float) -> int:
    return max(2, int(max(view.shape) * widest / 2))


def _scaled(shape: tuple[int, ...], scale: float) -> tuple[int, int]:
    return max(1, round(shape[0] * scale)), max(1, round(shape[1] * scale))
