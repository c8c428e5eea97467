"""Increasing piecewise-linear transforms from the standardized scale to the latent scale.

Knots divide an ordered column's standardized scale into segments, and a draw gives each segment
a slope. In a discrete column the knots are interval edges, so the slopes are learned cutpoints;
in a continuous column they are a learned warp. The two outer segments have slope 1, and the
middle knot is a fixed point. A column with a single knot has the identity transform.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mixdc._numba.jit import jit_entry_point


class PiecewiseLinearTransform(NamedTuple):
    """The segments of all d ordered columns, concatenated."""

    origin: np.ndarray  # (segments,) the lower knot, or the upper one of a column's first segment
    start: np.ndarray  # (d + 1,) the index of each column's first segment

    @classmethod
    def with_knots(cls, knots: Sequence[np.ndarray]) -> PiecewiseLinearTransform:
        """Build the segments from each column's sorted knots."""
        origins = [np.concatenate([column[:1], column]) for column in knots]
        sizes = np.array([0, *map(len, origins)], np.int64)
        return cls(origin=np.concatenate([np.empty(0), *origins]), start=np.cumsum(sizes))

    def segments(self, j: int) -> slice:
        """Return the segment indices of column j."""
        return slice(self.start[j], self.start[j + 1])

    def locate(self, j: int, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the segment index of each x in column j, and x minus that segment's origin."""
        segment = self.start[j] + np.searchsorted(self.origin[self.segments(j)][1:], x, "right")
        return segment.astype(np.uint32), x - self.origin[segment]


@jit_entry_point
def fill_knot_heights(
    transform: PiecewiseLinearTransform,
    log_slope: np.ndarray,
    slope: np.ndarray,
    height: np.ndarray,
) -> None:
    """Overwrite each segment's `slope`, and its `height`: the latent value at its origin."""
    origin = transform.origin
    for s in range(len(origin)):
        slope[s] = np.exp(log_slope[s])
    for j in range(len(transform.start) - 1):
        start, stop = transform.start[j], transform.start[j + 1]
        middle = (start + stop) // 2
        height[middle] = origin[middle]
        for s in range(middle, stop - 1):
            height[s + 1] = height[s] + slope[s] * (origin[s + 1] - origin[s])
        for s in range(middle - 1, start - 1, -1):
            height[s] = height[s + 1] - slope[s] * (origin[s + 1] - origin[s])


def apply_transform(x: np.ndarray, knots: np.ndarray, images: np.ndarray) -> np.ndarray:
    """Apply the transform that maps `knots` to `images` and has slope 1 outside them."""
    return np.interp(x, knots, images) + (x - np.clip(x, knots[0], knots[-1]))
