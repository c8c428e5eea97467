"""Knot placement for the learned piecewise-linear transforms.

Knots must not follow the observations too closely. With a knot at both ends of every observed
interval, a transform would shrink the gaps between them and leave no probability for new values.
"""

import numpy as np

from mixdc.model.encoding import INFINITY_SENTINEL, IntervalObservations, find_unique_intervals
from mixdc.model.transforms import PiecewiseLinearTransform
from mixdc.prior import ResolvedPrior

# A transform's cost is quadratic in its segment count. Every column may have the default count;
# the columns that need more divide the cost of one transform of the maximum count.
DEFAULT_SEGMENT_COUNT = 128
MAX_SEGMENT_COUNT = 400
# Minimum numbers of rows that inform one slope.
MIN_POINTS_PER_SEGMENT = 6
MIN_POINTS_PER_EXTRA_SEGMENT = 24  # beyond the default segment count
MIN_ROWS_PER_POOLED_SEGMENT = 16
MIN_HEAP_COUNT = 3  # on a sparse grid, two rows often coincide by chance
# A gap is compared with the range of this many spacings on each side. Under a smooth density, 3 in
# a million spacings exceed the ratio.
GAP_WINDOW_SIZE, MIN_GAP_TO_WINDOW_RATIO = 4, 4.0
MAX_GAP_INTERVALS = 10**6  # bounds the integer conversion; far above MAX_SEGMENT_COUNT


def choose_knots(
    observations: IntervalObservations,
    counts: np.ndarray,
    prior: ResolvedPrior,
    identity_columns: tuple[int, ...] = (),
) -> PiecewiseLinearTransform:
    """Put knots at interval edges if `prior.cutpoints`, and at quantiles if `prior.warps`."""
    lower, upper = observations.lower, observations.upper
    is_point = lower == upper
    is_interval = ~is_point & (np.isfinite(lower) | np.isfinite(upper)) & prior.cutpoints
    columns = [
        _count_unique_intervals(lower[mask, j], upper[mask, j], counts[mask])
        for j, mask in enumerate(is_interval.T)
    ]
    level_counts = np.array([len(ends) + _count_gap_intervals(ends).sum() for ends, _ in columns])
    fine_column_count = np.sum(is_point.any(axis=0) | (level_counts > DEFAULT_SEGMENT_COUNT))
    limit = max(DEFAULT_SEGMENT_COUNT, int(MAX_SEGMENT_COUNT / max(fine_column_count, 1) ** 0.5))

    knots = []
    for j, (ends, totals) in enumerate(columns):
        if level_counts[j] <= limit:
            candidates = _list_grid_edges(ends)
        else:
            candidates = _list_heap_edges(ends, totals, limit)
        mask = is_point[:, j]
        segment_count = min(
            mask.sum() // MIN_POINTS_PER_SEGMENT,
            np.clip(mask.sum() // MIN_POINTS_PER_EXTRA_SEGMENT, DEFAULT_SEGMENT_COUNT, limit),
        )
        if prior.warps and segment_count > 1:
            values, successors = _select_quantiles(lower[mask, j], counts[mask], segment_count)
            quantile_knots = _bracket_gaps((values + successors) / 2, np.unique(lower[mask, j]))
            candidates = np.concatenate([candidates, quantile_knots])
        finite_knots = np.unique(candidates[np.abs(candidates) < INFINITY_SENTINEL])
        # The slope of a single inner segment is not identified, so use the identity.
        is_identity = len(finite_knots) <= 2 or j in identity_columns
        knots.append(np.zeros(1) if is_identity else finite_knots)
    return PiecewiseLinearTransform.with_knots(knots)


def _count_unique_intervals(
    lower: np.ndarray, upper: np.ndarray, counts: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the sorted distinct intervals, (intervals, 2), and the total count of each."""
    ends, inverse_indices = find_unique_intervals(lower, upper)
    return ends, np.bincount(inverse_indices, counts, len(ends))


def _count_gap_intervals(ends: np.ndarray) -> np.ndarray:
    """Return how many intervals as wide as its neighbours fit in each gap between `ends`."""
    lower, upper = ends.T
    widths = upper - lower
    ratios = (lower[1:] - upper[:-1]) / np.minimum(widths[1:], widths[:-1])
    return np.round(ratios).clip(0, MAX_GAP_INTERVALS).astype(int)


def _list_grid_edges(ends: np.ndarray) -> np.ndarray:
    """Return every edge of the column's grid, including those of unobserved intervals."""
    lower, upper = ends.T
    gaps = zip(upper[:-1], lower[1:], _count_gap_intervals(ends), strict=True)
    interior = [np.linspace(start, stop, n + 1)[1:-1] for start, stop, n in gaps if n > 1]
    return np.concatenate([lower, upper, *interior])


def _list_heap_edges(ends: np.ndarray, totals: np.ndarray, limit: int) -> np.ndarray:
    """Return the edges of frequent intervals, and edges that pool the other intervals."""
    lower, upper = ends.T
    is_heap = totals >= MIN_HEAP_COUNT
    pool_indices = np.cumsum(totals * ~is_heap) // MIN_ROWS_PER_POOLED_SEGMENT
    ends_pool = (np.diff(pool_indices, prepend=0) > 0)[:-1] & ~is_heap[1:]
    pool_edges = ((upper[:-1] + lower[1:]) / 2)[ends_pool]
    edges = np.concatenate([lower[is_heap], upper[is_heap], pool_edges])
    pool_weights = np.full(len(pool_edges), 2 * MIN_ROWS_PER_POOLED_SEGMENT)
    return _select_quantiles(edges, np.r_[totals[is_heap], totals[is_heap], pool_weights], limit)[0]


def _bracket_gaps(knots: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Give each wide gap between the sorted, distinct `values` a segment of its own.

    Otherwise the points next to a gap share a segment with it, and get a density near zero.
    """
    spans = values[GAP_WINDOW_SIZE:] - values[:-GAP_WINDOW_SIZE]
    before, after = spans[: -GAP_WINDOW_SIZE - 1], spans[GAP_WINDOW_SIZE + 1 :]
    starts, stops = (values[GAP_WINDOW_SIZE + end :][: len(before)] for end in (0, 1))
    gaps = np.flatnonzero(stops - starts > MIN_GAP_TO_WINDOW_RATIO * (before + after))
    gaps = gaps[np.argsort((starts - stops)[gaps])[: len(knots) // 2]]  # the widest
    is_in_gap = np.any((starts[gaps] < knots[:, None]) & (knots[:, None] < stops[gaps]), axis=1)
    return np.concatenate([knots[~is_in_gap], (starts + before)[gaps], (stops - after)[gaps]])


def _select_quantiles(
    x: np.ndarray, weights: np.ndarray, segment_count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return at most `segment_count + 1` distinct values of x, and the successor of each in x."""
    values, inverse_indices = np.unique(x, return_inverse=True)
    indices = np.arange(len(values))
    if len(values) > segment_count + 1:
        cumulative = np.cumsum(np.bincount(inverse_indices, weights))
        targets = np.linspace(0, cumulative[-1], segment_count + 1)
        indices = np.unique(np.searchsorted(cumulative, targets))
    return values[indices], values[np.minimum(indices + 1, len(values) - 1)]
