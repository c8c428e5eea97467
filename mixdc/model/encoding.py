"""Observations as intervals of the standardized scale, the form that samplers and queries share."""

from typing import NamedTuple

import numpy as np

# Represents infinity in compiled code. Standardized data stay far below it, and its square fits
# in a float32.
INFINITY_SENTINEL = 1e12


class IntervalObservations(NamedTuple):
    """n rows. A point has equal ends; a missing value is (-inf, inf), or level -1."""

    lower: np.ndarray  # (n, d) of the ordered columns
    upper: np.ndarray  # (n, d)
    levels: np.ndarray  # (n, c) codes of the nominal columns

    def take(self, index: np.ndarray | slice) -> IntervalObservations:
        """Return the rows that `index` selects."""
        return IntervalObservations(self.lower[index], self.upper[index], self.levels[index])


def find_unique_intervals(lower: np.ndarray, upper: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the sorted distinct intervals, (intervals, 2), and each input's index among them.

    Infinite ends become ±INFINITY_SENTINEL.
    """
    # Complex numbers sort lexicographically, many times faster than the rows of a matrix do.
    keys = lower.clip(-INFINITY_SENTINEL) + 1j * upper.clip(max=INFINITY_SENTINEL)
    unique_keys, inverse_indices = np.unique(keys, return_inverse=True)
    return np.column_stack([unique_keys.real, unique_keys.imag]), inverse_indices
