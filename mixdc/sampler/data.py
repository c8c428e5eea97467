"""Reductions of the observations that lower the cost of an iteration."""

import numpy as np
from numpy.random import Generator

from mixdc.model.encoding import IntervalObservations
from mixdc.model.unique_rows import find_unique_rows

# Up to this many distinct intervals, a column's lookup table costs less than a pass over its rows.
MAX_EXACT_INTERVALS = 256
# In standard deviations. The midpoint rule then errs by under 0.2% per unit of z² at σ = 0.05.
MAX_MIDPOINT_WIDTH = 0.01
# An interval with a larger fraction of the rows could attract a degenerate component.
MAX_MIDPOINT_FREQUENCY = 0.01


def merge_duplicate_rows(
    observations: IntervalObservations, counts: np.ndarray
) -> tuple[IntervalObservations, np.ndarray]:
    """Return the sorted distinct rows and their total counts, omitting rows of count 0."""
    unique_indices, inverse_indices = find_unique_rows(
        observations.levels, observations.lower, observations.upper
    )
    totals = np.bincount(inverse_indices, counts)
    return observations.take(unique_indices[totals > 0]), totals[totals > 0]


def collapse_narrow_intervals(
    observations: IntervalObservations, counts: np.ndarray
) -> IntervalObservations:
    """Replace narrow, rare intervals by their midpoints, in columns with very many intervals.

    Such an interval's probability is its width times the density at its midpoint, up to a
    relative error of (width / σ)² (z² - 1) / 24, and a point is far cheaper to evaluate.
    Overwrites and returns `observations`.
    """
    for lower, upper in zip(observations.lower.T, observations.upper.T, strict=True):
        values, inverse_indices = np.unique(lower[lower < upper], return_inverse=True)
        if len(values) > MAX_EXACT_INTERVALS:
            indices = np.flatnonzero(lower < upper)
            totals = np.bincount(inverse_indices, counts[indices])[inverse_indices]
            is_rare = totals < MAX_MIDPOINT_FREQUENCY * counts.sum()
            indices = indices[is_rare & (upper[indices] - lower[indices] < MAX_MIDPOINT_WIDTH)]
            lower[indices] = upper[indices] = (lower[indices] + upper[indices]) / 2
    return observations


def subsample_rows(
    rng: Generator, observations: IntervalObservations, counts: np.ndarray, fraction: float
) -> tuple[IntervalObservations, np.ndarray]:
    """Retain each occurrence of each row independently, with probability `fraction`."""
    retained = rng.binomial(counts.astype(np.int64), fraction)
    return observations.take(retained > 0), retained[retained > 0]
