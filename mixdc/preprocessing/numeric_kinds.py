"""Infer the kind of a numeric column from its unique values and their frequencies."""

import numpy as np

from mixdc.preprocessing.kinds import Continuous, Count, OrderedKind, Ordinal
from mixdc.preprocessing.values import are_integers

MAX_RATING_LEVEL_COUNT = 12  # The longest common rating scale.
_MAX_SCALE_LEVEL_COUNT = 101  # Percentages.
_MIN_TOP_LEVEL_FRACTION = 0.05  # A maximum at least this frequent is the end of a scale.
_MAX_COARSE_GRID_SIZE = 200
_MIN_SHARE_ROW_COUNT = 20  # Fewer positive values may all lie below 1 by chance.
_BOUNDARY_MASS_Z_SCORE = 4  # In Poisson standard deviations of the neighbouring frequencies.
_MAX_GAP_TO_STEP_RATIO = 100  # Ties on a grid this much finer than the gaps are not rounding.


def infer_numeric_kind(values: np.ndarray, frequencies: np.ndarray, warps: bool) -> OrderedKind:
    """Return the kind of a column with these sorted unique `values`."""
    is_integer = are_integers(values)
    is_binary = len(values) == 2 and (frequencies.min() > 1 or np.ptp(values) == 1)
    if len(values) == 1 or is_binary:
        return Ordinal(values.astype(int) if is_integer else values)
    if is_integer:
        return _infer_integer_kind(values.astype(int), frequencies, warps)
    if len(values) <= 50 and frequencies.mean() >= 20 and np.median(frequencies) >= 5:
        # On a coarse grid, the values between and beyond the observed ones are possible too.
        step, origin = _infer_rounding_grid(values)
        if origin is None or np.ptp(values) / step > _MAX_COARSE_GRID_SIZE:
            return Ordinal(values)
    return _infer_continuous_kind(values, frequencies, warps)


def has_ties(frequencies: np.ndarray) -> bool:
    """Return whether values repeat enough for a density estimate to place spikes on them."""
    if len(frequencies) == 0:
        return False
    return bool(frequencies.max() >= 5 or len(frequencies) < 0.95 * frequencies.sum())


def has_boundary_mass(frequencies: np.ndarray) -> bool:
    """Return whether the first value is far more frequent than the next three."""
    expected = frequencies[1:4].mean()
    return bool(frequencies[0] >= expected + _BOUNDARY_MASS_Z_SCORE * np.sqrt(expected))


def _infer_integer_kind(values: np.ndarray, frequencies: np.ndarray, warps: bool) -> OrderedKind:
    low, high = int(values[0]), int(values[-1])
    step = 1
    if high - low >= MAX_RATING_LEVEL_COUNT and len(values) > 2 and has_ties(frequencies[1:]):
        step = int(np.gcd.reduce(np.diff(values)))
    levels = range(low, high + 1, step)
    is_top_frequent = frequencies[-1] >= max(_MIN_TOP_LEVEL_FRACTION * frequencies.sum(), 3)
    is_rating = low >= 1 and len(levels) <= MAX_RATING_LEVEL_COUNT
    if is_rating or (is_top_frequent and len(levels) <= _MAX_SCALE_LEVEL_COUNT):
        return Ordinal(levels)
    if step > 1:
        return _infer_continuous_kind(values.astype(float), frequencies, warps)
    upper = high if is_top_frequent or has_boundary_mass(frequencies[::-1]) else None
    if has_boundary_mass(frequencies) and (low < 0 or values[1] - low <= low):
        return Count(low, upper)
    # Zero is excluded only if the minimum is far from it, or is too frequent to be a tail value.
    excludes_zero = low >= 5 or (low >= 1 and frequencies[0] >= 30)
    return Count(None if low < 0 else int(excludes_zero), upper)


def _infer_continuous_kind(values: np.ndarray, frequencies: np.ndarray, warps: bool) -> Continuous:
    lower = float(values[0]) if values[0] == 0 or has_boundary_mass(frequencies) else None
    upper = float(values[-1]) if has_boundary_mass(frequencies[::-1]) else None
    interior = frequencies[(lower is not None) : len(frequencies) - (upper is not None)]
    is_rounded = has_ties(interior) and len(values) > 2
    step, origin = _infer_rounding_grid(values) if is_rounded else (0.0, 0.0)
    is_positive = bool(warps and lower is None and values[0] > 0)
    if is_positive and values[0] < step / _MAX_GAP_TO_STEP_RATIO:  # It would round to zero.
        step, origin = float(values[0]), None
    is_share = 0 <= values[0] and values[-1] <= 1 and frequencies.sum() >= _MIN_SHARE_ROW_COUNT
    if warps and is_share and upper is None:
        upper = 1.0
    return Continuous(lower, upper, is_positive, step, origin)


def _infer_rounding_grid(values: np.ndarray) -> tuple[float, float | None]:
    """Return the step and origin of a grid that contains `values`, or a small gap and None."""
    gaps = np.diff(values)
    small_gap = float(np.quantile(gaps, 0.25))
    min_step = small_gap / _MAX_GAP_TO_STEP_RATIO
    is_float32 = np.abs(values).max() < 1e38 and np.array_equal(values.astype(np.float32), values)
    tolerance = np.abs(values) * (1e-7 if is_float32 else 1e-14)
    for multiplier in (10**digits for digits in range(10)):
        scaled = np.round(values * multiplier)
        is_on_grid = np.abs(scaled / multiplier - values) <= np.minimum(
            tolerance, 0.01 / multiplier
        )
        if is_on_grid.all() and are_integers(scaled) and np.all(np.diff(scaled) > 0):
            scaled_step = int(np.gcd.reduce(np.diff(scaled).astype(int)))
            if scaled_step / multiplier >= min_step:
                return scaled_step / multiplier, int(scaled[0]) % scaled_step / multiplier
    # A change of units gives an evenly spaced grid whose step has no short decimal form.
    if gaps.min() >= max(min_step, 1e-5 * np.ptp(values)):
        step = np.ptp(values) / np.round(gaps / gaps.min()).sum()
        positions = (values - values[0]) / step
        if np.abs(positions - np.round(positions)).max() < 1e-3:
            return float(step), float(values[0])
    return min(small_gap, float(np.abs(values[values != 0]).min())), None
