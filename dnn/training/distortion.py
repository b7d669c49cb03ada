"""Fresh random distortions of training images: an affine map plus a smooth warp."""

import numpy as np

from dnn._system.arrays import Array, blocks

# Standard deviations at strength 1. Lengths are shares of half the image's side.
ROTATION = 0.13
SHEAR = 0.13
STRETCH = 0.08
SHIFT = 0.05
WARP = 0.07
WARP_GRID = 5  # the warp blends this many bumps along each axis


class Distorter:
    def __init__(self, height: int, width: int, strength: float) -> None:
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

    def apply(self, images: Array, rng: np.random.Generator) -> None:
        """Distorts (rows, pixels) in place. A pixel may be several channels."""
        mix = rng.standard_normal((2, len(images), len(self.fields)), np.float32)
        turn, shear = ROTATION * mix[0, :, 1], SHEAR * mix[1, :, 0]
        mix *= np.array([STRETCH, STRETCH, SHIFT] + [WARP] * WARP_GRID**2, np.float32)
        mix[0, :, 1], mix[1, :, 0] = turn, shear - turn
        mix *= self.strength * self.halves
        for rows in blocks(len(images), 6 * images.shape[1]):
            channels = images.shape[1] // (self.height * self.width)
            for channel in range(channels):
                plane = images[rows, channel::channels]
                plane[...] = self._sample(plane, mix[:, rows] @ self.fields + self.pixels)

    def _sample(self, images: Array, points: Array) -> Array:
        """Bilinear interpolation at points (2, rows, pixels). Beyond an edge, the edge goes on."""
        for axis, side in zip(points, (self.height, self.width), strict=True):
            axis.clip(0, side - 1, out=axis)
        corner = np.floor(points)
        points -= corner
        index = (corner[0] * self.width + corner[1]).astype(np.intp)
        index += np.arange(len(images))[:, None] * images.shape[1]
        # On the last row or column a neighbour has weight 0, so it only has to exist.
        flat = np.concatenate([images.ravel(), np.zeros(self.width + 1, images.dtype)])
        top, top_right, bottom, bottom_right = (
            flat[step:].take(index, mode="clip") for step in (0, 1, self.width, self.width + 1)
        )
        top += (top_right - top) * points[1]
        bottom += (bottom_right - bottom) * points[1]
        top += (bottom - top) * points[0]
        return np.asarray(top)
