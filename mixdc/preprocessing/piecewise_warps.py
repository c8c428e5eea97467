"""A warp for a column whose values form clusters separated by very wide gaps.

One smooth `Warp` cannot resolve groups at 0 and 10,000 with standard deviation 1, and beyond an
outlier it grows by the outlier's own magnitude per standardized unit. Here each cluster has its
own warp. The standardized scale is the concatenation

    cluster | margin | bridge | margin | cluster

where a margin continues its cluster's linear tail, and a short linear bridge covers the rest of
the gap. Probability just outside a cluster therefore decodes to values near that cluster.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np

from mixdc.preprocessing.warps import Warp, find_finite_range

# A gap separates clusters if it is this many times the range of the window on one of its sides.
# For a normal sample that is about 30 standard deviations.
_MIN_GAP_TO_WINDOW_RATIO = 20
_WINDOW_FRACTION = 0.05  # Of the rows.
_MIN_CLUSTER_SIZE = 10  # Fewer rows do not determine a scale.
# The following lengths are in standardized units of one cluster.
_MARGIN = 3.0  # A normal fitted to the cluster has no appreciable mass beyond it.
_OUTLIER_MARGIN = 0.1  # An outlier is no evidence for values in the gap next to it.
_BRIDGE_LENGTH = 0.25
# The scale of an outlier, as a fraction of its gap. A larger one inflates means; a smaller one
# gives a vanishing density to the next outlier of a heavy tail.
_OUTLIER_SCALE_FRACTION = 0.05


@dataclass(frozen=True)
class PiecewiseWarp:
    pieces: tuple[Warp, ...]  # One for each cluster, in increasing order.
    breakpoints: tuple[float, ...]  # The two endpoints of each bridge, in data units.
    offsets: tuple[float, ...]  # Piece k maps x to (pieces[k].forward(x) + offsets[k]) / scale.
    scale: float

    @classmethod
    def fit(
        cls,
        left: np.ndarray,
        right: np.ndarray,
        frequencies: np.ndarray,
        floor: float | None,
    ) -> Self | Warp:
        """Fit sorted unique intervals. Return a plain `Warp` if they form a single cluster."""
        starts = _find_cluster_starts(left, right, frequencies)
        if len(starts) == 0:
            return Warp.fit(left, right, frequencies, floor)
        gaps = left[starts] - right[starts - 1]
        nearest_gaps = np.minimum(np.r_[np.inf, gaps], np.r_[gaps, np.inf])
        clusters = [slice(*ends) for ends in pairwise([0, *starts, len(left)])]
        pieces, margins = [], []
        for k, cluster in enumerate(clusters):
            piece_floor = floor if k == 0 else None
            low, high = find_finite_range(left[cluster], right[cluster], piece_floor)
            is_populous = frequencies[cluster].sum() >= _MIN_CLUSTER_SIZE
            if is_populous and high > low:
                piece = Warp.fit(left[cluster], right[cluster], frequencies[cluster], piece_floor)
            else:
                scale = max((high - low) / 2, _OUTLIER_SCALE_FRACTION * nearest_gaps[k])
                piece = Warp.make_linear(scale, low, max(high, low + scale), piece_floor)
            pieces.append(piece)
            margins.append(_MARGIN if is_populous else _OUTLIER_MARGIN)

        breakpoints, offsets = [], [0.0]
        for k, (start, gap) in enumerate(zip(starts, gaps, strict=True)):
            lower, lower_z = _extend_piece(pieces[k], right[start - 1], margins[k], gap)
            upper, upper_z = _extend_piece(pieces[k + 1], left[start], -margins[k + 1], gap)
            breakpoints += [lower, upper]
            offsets.append(offsets[-1] + lower_z + _BRIDGE_LENGTH - upper_z)
        unscaled = cls(tuple(pieces), tuple(breakpoints), tuple(offsets), scale=1.0)
        z = unscaled.forward(np.where(np.isfinite(right), right, left))
        mean = np.average(z, weights=frequencies)
        deviation = np.sqrt(np.average((z - mean) ** 2, weights=frequencies))
        centered_offsets = tuple(float(offset - mean) for offset in offsets)
        return cls(tuple(pieces), tuple(breakpoints), centered_offsets, float(deviation))

    def forward(self, x: np.ndarray) -> np.ndarray:
        z = np.interp(x, self.breakpoints, self._breakpoint_images)
        for piece, offset, mask in self._assign_pieces(x, self.breakpoints):
            z[mask] = (piece.forward(x[mask]) + offset) / self.scale
        return z

    def inverse(self, z: np.ndarray) -> np.ndarray:
        images = self._breakpoint_images
        x = np.interp(z, images, self.breakpoints)
        for piece, offset, mask in self._assign_pieces(z, images):
            x[mask] = piece.inverse(z[mask] * self.scale - offset)
        return x

    def log_slope(self, x: np.ndarray) -> np.ndarray:
        bridge_log_slopes = np.log(_BRIDGE_LENGTH) - np.log(np.diff(self.breakpoints)[::2])
        log_slope = np.interp(x, self.breakpoints, np.repeat(bridge_log_slopes, 2))
        for piece, _, mask in self._assign_pieces(x, self.breakpoints):
            log_slope[mask] = piece.log_slope(x[mask])
        return log_slope - np.log(self.scale)

    @property
    def _breakpoint_images(self) -> tuple[float, ...]:
        piece_indices = (np.arange(len(self.breakpoints)) + 1) // 2
        return tuple(
            float(self.pieces[k].forward(np.array(x)) + self.offsets[k]) / self.scale
            for k, x in zip(piece_indices, self.breakpoints, strict=True)
        )

    def _assign_pieces(
        self, points: np.ndarray, breakpoints: tuple[float, ...]
    ) -> Iterator[tuple[Warp, float, np.ndarray]]:
        """Yield each piece, its offset and the mask of its points. Odd segments are bridges."""
        segments = np.searchsorted(breakpoints, points)
        for k, piece in enumerate(self.pieces):
            yield piece, self.offsets[k], segments == 2 * k


def _find_cluster_starts(
    left: np.ndarray, right: np.ndarray, frequencies: np.ndarray
) -> np.ndarray:
    """Return the index of the first interval of each cluster after the first."""
    window_ranges = np.minimum(
        _measure_windows(right[:-1], frequencies[:-1], frequencies.sum()),
        _measure_windows(-left[:0:-1], frequencies[:0:-1], frequencies.sum())[::-1],
    )
    return 1 + np.flatnonzero(left[1:] - right[:-1] > _MIN_GAP_TO_WINDOW_RATIO * window_ranges)


def _measure_windows(values: np.ndarray, frequencies: np.ndarray, row_count: float) -> np.ndarray:
    """Return the range of the window that ends at each value, or infinity if it is too small."""
    window_size = max(_MIN_CLUSTER_SIZE, _WINDOW_FRACTION * row_count)
    cumulative, stops = np.cumsum(frequencies), np.arange(len(values))
    starts = np.searchsorted(cumulative, cumulative - window_size, side="right")
    # A window of few unique values would measure heaping instead of spread.
    starts = np.minimum(starts, stops - _MIN_CLUSTER_SIZE + 1).clip(min=0)
    ranges = values - values[starts]
    return np.where((cumulative >= window_size) & (stops >= 2) & (ranges > 0), ranges, np.inf)


def _extend_piece(piece: Warp, end: float, margin: float, gap: float) -> tuple[float, float]:
    """Return the point `margin` beyond a cluster's `end`, in data and in standardized units."""
    x = piece.inverse(piece.forward(np.array(end)) + margin).clip(end - gap / 3, end + gap / 3)
    return float(x), float(piece.forward(x))
