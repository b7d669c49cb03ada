"""Data augmentation: a random affine map plus an elastic distortion (Simard et al. 2003)."""

import numpy as np

from dnn._system.arrays import Array, blocks
from dnn._system.kernels import MATRIX, kernel
from dnn.nn.compute_context import PLAIN, ComputeContext

# Standard deviations at strength 1. Lengths are shares of half the image's side.
ROTATION = 0.13
SHEAR = 0.13
STRETCH = 0.08
SHIFT = 0.05
WARP = 0.07
WARP_GRID = 5  # the warp blends this many bumps along each axis
AT_FIRST, AT_LAST = 1.1, 0.4  # of the strength, so that a run ends on images like those that it will be given


class ImageAugmenter:
    def __init__(self, shape: tuple[int, ...], strength: float, context: ComputeContext = PLAIN) -> None:
        self.thread_pool, self.sample = context.thread_pool, sample_kernel.compiled if context.fast else sample
        height, width = shape
        self.height, self.width, self.strength = height, width, strength
        down, across = np.indices((height, width)).reshape(2, -1)
        self.pixels = np.array([down, across], np.float32)[:, None, :]
        self.halves = np.array([height / 2, width / 2], np.float32)[:, None, None]
        v, u = (down + 0.5) / height * 2 - 1, (across + 0.5) / width * 2 - 1
        knots = np.linspace(-1, 1, WARP_GRID)
        bumps = np.array(
            [np.exp(-((v - a) ** 2 + (u - b) ** 2) * (WARP_GRID - 1) ** 2 / 4) for a in knots for b in knots]
        )
        # A displacement is a random mix of these fields: (3 + bumps, pixels).
        self.fields = np.vstack([v, u, np.ones_like(u), bumps / np.linalg.norm(bumps, axis=0)]).astype(np.float32)

    def apply(self, images: Array, rng: np.random.Generator, progress: float) -> None:
        """Distorts (rows, pixels) in place. A pixel may be several channels. `progress` is the run's, from 0 to 1."""
        mix = rng.standard_normal((2, len(images), len(self.fields)), np.float32)
        turn, shear = ROTATION * mix[0, :, 1], SHEAR * mix[1, :, 0]
        mix *= np.array([STRETCH, STRETCH, SHIFT] + [WARP] * WARP_GRID**2, np.float32)
        mix[0, :, 1], mix[1, :, 0] = turn, shear - turn
        mix *= self.strength * (AT_FIRST + (AT_LAST - AT_FIRST) * progress**2) * self.halves
        channels = images.shape[1] // (self.height * self.width)

        def distort(rows: slice) -> None:
            points = mix[:, rows] @ self.fields
            points += self.pixels
            for channel in range(channels):
                plane = images[rows, channel::channels]
                plane[...] = self.sample(np.ascontiguousarray(plane), self.width, points[0], points[1])

        self.thread_pool.map(distort, blocks(len(images), 3 * images.shape[1]))


def sample(images: Array, width: int, down: Array, across: Array) -> Array:
    """Bilinear interpolation at a point for each pixel. All are (rows, pixels). Beyond an edge, the edge goes on."""
    down, across = down.clip(0, images.shape[1] // width - 1), across.clip(0, width - 1)
    line, column = np.floor(down), np.floor(across)
    down -= line
    across -= column
    index = (line * width + column).astype(np.intp)
    index += np.arange(len(images))[:, None] * images.shape[1]
    # On the last row or column a neighbour has weight 0, so it only has to exist.
    flat = np.concatenate([images.ravel(), np.zeros(width + 1, images.dtype)])
    top, top_right, bottom, bottom_right = (flat[step:].take(index, mode="clip") for step in (0, 1, width, width + 1))
    top += (top_right - top) * across
    bottom += (bottom_right - bottom) * across
    top += (bottom - top) * down
    return np.asarray(top)


@kernel(MATRIX, "u4", MATRIX, MATRIX)
def sample_kernel(images: Array, width: int, down: Array, across: Array) -> Array:
    rows, pixels = images.shape
    zero, last_line, last_column = np.float32(0), np.float32(pixels // width - 1), np.float32(width - 1)
    out, flat = np.empty((rows, pixels), np.float32), np.zeros(pixels + width + 1, np.float32)
    corners, lower, further = np.empty(pixels, np.uint32), np.empty(pixels, np.float32), np.empty(pixels, np.float32)
    for row in range(rows):
        for pixel in range(pixels):  # apart from the look-ups, so that it is vectorised
            v, u = min(max(down[row, pixel], zero), last_line), min(max(across[row, pixel], zero), last_column)
            line, column = np.floor(v), np.floor(u)
            corners[pixel] = np.int32(line) * np.int32(width) + np.int32(column)
            lower[pixel], further[pixel], flat[pixel] = v - line, u - column, images[row, pixel]
        for pixel in range(pixels):
            at, one = corners[pixel], np.uint32(1)
            top = flat[at] + (flat[at + one] - flat[at]) * further[pixel]
            bottom = flat[at + width] + (flat[at + width + one] - flat[at + width]) * further[pixel]
            out[row, pixel] = top + (bottom - top) * lower[pixel]
    return out
