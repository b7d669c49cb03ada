"""Whether marks that were found in a picture are writing, or a shadow, a line or the sheet itself."""

import numpy as np

from dnn._system.arrays import Array
from dnn.data.images.decoding import resize
from dnn.data.images.filters import blur, bounds, dilate, label_regions

FAINTEST = 0.06  # contrast with the paper
SIDE = 64  # marks are judged at this size, at most
ANGLES = np.radians(np.arange(0, 180, 3))
LEVEL = 0.85  # of the edges' strength is horizontal, in ruled lines and in no character
# As shares of the marks' size:
HAIR = 0.025  # the width of a ruled line
BROAD = 0.24  # a width that few strokes have
SOFT = 0.045  # the width of a shadow's edge


def stroke_width(ink: Array) -> float:
    """A line's area is its width times half its outline."""
    mask = np.pad(ink > ink.max() * 0.4, 1).astype(np.float32)
    return float(2 * mask.sum() / np.hypot(*np.gradient(blur(mask))).sum())


class Marks:
    """`ink` is their strength from 0 to 1, and `shade` the view in which they are dark."""

    def __init__(self, ink: Array, shade: Array) -> None:
        found = ink > 0.3 * ink.max()
        size = max(side.stop - side.start for side in bounds(found))
        margin, near = 3 + size // 16, 1 + max(ink.shape) // 50
        box = tuple(slice(max(0, side.start - margin), side.stop + margin) for side in bounds(found))
        self.mask = found[box]
        self.breadth = stroke_width(ink[box]) / size
        self.touched = [side.any() for side in (found[:near], found[-near:], found[:, :near], found[:, -near:])]
        on_border = sum(int(side.sum()) for side in (found[0], found[-1], found[:, 0], found[:, -1]))
        self.is_a_frame = on_border > 1.7 * sum(found.shape)  # as a desk is around a sheet
        self.fill, self.aspect = _rectangle(self.mask)
        self.share = float(found.mean())  # of the picture
        self.is_a_wash = self.share > 0.05 and float(np.median(ink[found])) < 0.7  # as uneven light leaves on a sheet
        self.is_photograph = max(ink.shape) > SIDE  # a smaller picture shows no sheet and no ruling

        scale = min(1, SIDE / size)
        shape = (max(1, round(scale * len(self.mask))), max(1, round(scale * self.mask.shape[1])))
        # Light multiplies, so in logarithms a stroke's edge is as steep in a shadow as outside it.
        darkness, mask = -np.log(resize(shade[box], shape) + 0.25), resize(self.mask, shape)
        outline = _gradient(mask / mask.max())
        length = np.hypot(*outline)
        on = length > 0.6 * length.max()
        steepness = (outline * _gradient(darkness)).sum(axis=0)[on] / length[on] ** 2
        steep = max(1e-6, float(np.quantile(steepness, 0.8))) if on.any() else 1e-6
        # The share of the outline that is an edge in the picture, and a score for its length and contrast.
        self.support = float((steepness > 0.3 * steep) @ length[on] / max(1, length[on].sum()))
        self.score = float((np.minimum(steepness, steep) - 0.5 * steep) @ length[on]) / scale
        self.cut_off = on_border / max(1, on_border + float(length.sum()) / scale)  # of the outline, by the border
        self.are_scraps = self.score < 0.12 * steep * size  # too little outline for their size
        self.step = steep  # in darkness, across the outline
        self.softness = float(np.ptp(np.quantile(darkness, [0.03, 0.97]))) / steep / max(SIDE / 2, size * scale)

    def are_writing(self) -> bool:
        # In a small picture, a stroke may be too fine to have edges that can be judged.
        is_plain = not self.is_photograph and self.step > 1 and not any(self.touched)
        if not is_plain and (self.support < 0.9 or self.are_scraps or self.step < FAINTEST):
            return False
        is_a_wash = self.is_a_wash and not (self.support > 0.95 and self.step > 0.4)  # patchy ink has sharp edges
        if self.is_photograph and (is_a_wash or self._is_a_sheet() or self._are_ruling() or self._are_dots()):
            return False
        if (self.cut_off < 0.07 and self.breadth > HAIR) or not any(self.touched):
            return not (self.may_be_the_sheet() and self.aspect > (0.42 if self.is_photograph else 0.6))
        # They are cropped tightly, or they come from outside the picture. A shadow is paler than most ink.
        crosses, is_pale = all(self.touched[:2]) or all(self.touched[2:]), self.step < 0.6
        if self.is_a_frame or (crosses and self.breadth < HAIR):
            return False
        if crosses and not is_pale:
            return self.cut_off < 0.5
        return (
            self.cut_off < 0.3
            and (crosses or self.breadth < BROAD or self.fill < 0.6)
            and not (is_pale and self.softness > SOFT)
        )

    def may_be_the_sheet(self) -> bool:
        """Or a thick 1."""
        return self.fill > 0.84 and self.breadth > 0.1

    def are_beyond_doubt(self) -> bool:
        return self.support > 0.95 and self.breadth < 0.18 and not any(self.touched) and not self.may_be_the_sheet()

    def _is_a_sheet(self) -> bool:
        """Broad and solid, or with four straight sides, from whatever angle it is seen."""
        may_be_a_one = self.aspect <= 0.42 and (any(self.touched) or not 0.2 < self.share < 0.6)
        if may_be_a_one or self.share < 0.1 or self.aspect < 0.3:
            return False
        gap = 1 + max(self.mask.shape) // (20 if self.fill > 0.7 else 60)  # that writing or a ruled line leaves
        solid = ~dilate(~dilate(np.pad(self.mask, gap), gap), gap)
        breadth = stroke_width(solid) / max(solid[bounds(solid)].shape)
        is_full = breadth > 0.22 and _rectangle(solid)[0] > 0.72
        return self.breadth > 0.36 or (is_full and 0.88 < int(solid.sum()) / _quadrilateral(solid) < 1.12)

    def _are_ruling(self) -> bool:
        """Four or more parallel lines, thin level ones, or one that runs out of the picture's side."""
        down, across = _gradient(self.mask.astype(np.float32))
        turns = np.square(across + 1j * down)  # opposite edges count alike
        if abs(turns.sum()) < 0.7 * np.abs(turns).sum():
            return False
        crossings = max(np.median((np.diff(self.mask.astype(np.int8), axis=axis) > 0).sum(axis)) for axis in (0, 1))
        is_level = turns.sum().real < 0 and self.aspect < 0.1
        are_level = turns.sum().real < -LEVEL * np.abs(turns).sum() and self.breadth < 2 * HAIR
        return bool(crossings >= 4 or are_level or (is_level and any(self.touched[2:])))

    def _are_dots(self) -> bool:
        """Small and far apart, as punched holes are."""
        scale = min(1, SIDE / max(self.mask.shape))
        small = resize(self.mask, (max(1, round(scale * len(self.mask))), max(1, round(scale * self.mask.shape[1]))))
        labels = label_regions(small > 0)
        largest = labels == np.bincount(labels[labels > 0]).argmax()
        return bool(max(largest[bounds(largest)].shape) < 0.27 * max(small.shape))


def _quadrilateral(mask: Array) -> float:
    """The area of the largest one whose corners are among the marks."""
    points = np.argwhere(mask & dilate(~mask, 1))
    along = points[:, :1] * np.cos(ANGLES) + points[:, 1:] * np.sin(ANGLES)
    # Its area is half the cross product of its diagonals, each of which joins the two ends along some angle.
    diagonals = points[along.argmax(axis=0)] - points[along.argmin(axis=0)]
    crossed = np.outer(diagonals[:, 0], diagonals[:, 1])
    return max(1.0, float((crossed - crossed.T).max()) / 2)


def _rectangle(mask: Array) -> tuple[float, float]:
    """Of the smallest rectangle around the marks, at any tilt: the share that they fill, and width over length."""
    points = np.argwhere(mask)
    points = points[:: -(-len(points) // 2000)]
    lengths = np.ptp(points[:, :1] * np.cos(ANGLES) + points[:, 1:] * np.sin(ANGLES), axis=0).reshape(2, -1) + 1
    short, long = np.sort(lengths[:, lengths.prod(axis=0).argmin()])
    return float(mask.sum() / (short * long)), float(short / long)


def _gradient(values: Array) -> Array:
    padded = np.pad(blur(values), 1, mode="edge")
    return np.array([(padded[2:, 1:-1] - padded[:-2, 1:-1]) / 2, (padded[1:-1, 2:] - padded[1:-1, :-2]) / 2])
