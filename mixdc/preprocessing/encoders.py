"""Encode one column's values as intervals of its standardized scale, and decode them."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from mixdc.exceptions import InputError
from mixdc.preprocessing.grids import Grid
from mixdc.preprocessing.kinds import Count, Nominal, OrderedKind, Ordinal
from mixdc.preprocessing.piecewise_warps import PiecewiseWarp
from mixdc.preprocessing.values import (
    MAX_INTEGER,
    MAX_MAGNITUDE,
    Dtype,
    cast_values,
    count_unique_values,
    factorize_values,
    fill_missing,
    find_missing,
    get_numpy_dtype,
    is_number,
    to_codes,
    to_numbers,
    to_object_array,
)
from mixdc.preprocessing.warps import Standardization, Warp

# A narrower standardized interval is scored as density times width, because the difference of
# the CDF at its endpoints would lose all precision.
_MIN_INTERVAL_WIDTH = 1e-7
_EXACT_STEP_COUNT = 500  # A mean sums over this many grid values, and integrates beyond them.
# Standardized nodes for that integral: dense near the data, geometric in the linear tails.
_TAIL_NODES = np.geomspace(10, 1e8, 120)
_NODES = np.concatenate([-_TAIL_NODES[::-1], 2 * np.sinh(np.linspace(-2.3, 2.3, 300)), _TAIL_NODES])


class EncodedColumn(NamedTuple):
    """Standardized intervals, and the term that converts their log probability to data units.

    `log_factor` is minus infinity for a value outside the support.
    """

    lower: np.ndarray
    upper: np.ndarray
    log_factor: np.ndarray


@dataclass(frozen=True)
class NominalColumn:
    name: Hashable
    kind: Nominal
    dtype: Dtype
    missing_count: int

    def encode(self, series: pd.Series) -> np.ndarray:
        """Return level codes, with -1 for missing cells."""
        return np.nan_to_num(to_codes(series, self.kind.levels), nan=-1).astype(np.int32)

    def decode(self, codes: np.ndarray) -> pd.Series:
        return _take_levels(self.kind, codes, self.dtype)

    def fill_missing(self, series: pd.Series, values: pd.Series) -> pd.Series:
        return fill_missing(series, values)


@dataclass(frozen=True)
class OrderedColumn:
    name: Hashable
    kind: OrderedKind
    dtype: Dtype
    missing_count: int
    observed_range: tuple[float, float]  # Of the values, or of an ordinal column's ranks.
    warp: Standardization | Warp | PiecewiseWarp

    @classmethod
    def fit(cls, series: pd.Series, kind: OrderedKind, counts: np.ndarray, warps: bool) -> Self:
        """Fit the map to the standardized scale. `counts` holds each row's frequency."""
        grid, numbers = Grid.from_kind(kind), _to_grid_values(series, kind)
        values, frequencies = count_unique_values(numbers, counts)
        is_invalid = grid.is_outside_support(values)
        is_invalid |= grid.is_discrete & (np.abs(values) > MAX_INTEGER)
        if is_invalid.any():
            raise InputError(
                f"Column {series.name!r} holds {values[is_invalid][0]:.15g}, outside the support "
                f"of {kind!r}. Correct the value, mark it missing, or declare other bounds."
            )
        warp: Standardization | Warp | PiecewiseWarp
        if (warps or grid.is_positive) and not isinstance(kind, Ordinal):
            warp_type = PiecewiseWarp if warps else Warp
            warp = warp_type.fit(*grid.compute_intervals(values), frequencies, grid.floor)
        else:
            warp = Standardization.fit(values, frequencies)
        return cls(
            name=series.name,
            kind=kind,
            dtype=series.dtype,
            missing_count=int(counts[np.isnan(numbers)].sum()),
            observed_range=(values[0], values[-1]),
            warp=warp,
        )

    @cached_property
    def grid(self) -> Grid:
        return Grid.from_kind(self.kind)

    @property
    def is_numeric(self) -> bool:
        """Whether the values are quantities, so that a mean is defined."""
        return not isinstance(self.kind, Ordinal) or all(map(is_number, self.kind.levels))

    def to_grid_values(self, series: pd.Series) -> np.ndarray:
        """Return numeric values or ordinal ranks, with NaN for missing cells."""
        return _to_grid_values(series, self.kind)

    def encode(self, series: pd.Series) -> EncodedColumn:
        """Encode a column of values, missing cells and `pd.Interval` objects."""
        is_interval, intervals = self.find_intervals(series)
        x = np.full(len(series), np.nan)
        x[~is_interval] = self.to_grid_values(series[~is_interval])
        left, right = self.grid.compute_intervals(x)
        log_factor = np.where(self.grid.is_outside_support(x), -np.inf, 0.0)
        if self.grid.step and not self.grid.is_discrete:
            # A rounded value is scored as a density: the mean density over its interval.
            log_factor[np.isfinite(left) & np.isfinite(right)] -= np.log(self.grid.step)
        if intervals:
            left[is_interval], right[is_interval] = self.compute_interval_edges(intervals)
            log_factor[is_interval & (left >= right)] = -np.inf
        return self._standardize(left, right, log_factor)

    def encode_at_most(self, series: pd.Series) -> EncodedColumn:
        """Encode the events that the column is at most each value."""
        if self.find_intervals(series)[1]:
            raise InputError(f"Column {self.name!r} holds intervals. Use `logpdf` for their mass.")
        if self._accepts_intervals:
            right = self._compute_edges(series, inclusive=True)
        else:
            right = self.grid.compute_edges(self.to_grid_values(series), inclusive=True)
        right[find_missing(series)] = np.inf
        log_factor = np.where(right == -np.inf, -np.inf, 0.0)
        return self._standardize(np.full(len(right), -np.inf), right, log_factor)

    def find_intervals(self, series: pd.Series) -> tuple[np.ndarray, list[pd.Interval]]:
        """Return the mask of interval cells, and their intervals. `pd.cut` levels are excluded."""
        if series.dtype.kind in "biuf":
            return np.zeros(len(series), dtype=bool), []
        codes, unique_values = factorize_values(series)
        levels = set(getattr(self.kind, "levels", ()))
        matches = [isinstance(x, pd.Interval) and x not in levels for x in unique_values]
        is_interval = np.array([*matches, False])[codes]
        intervals = [unique_values[code] for code in codes[is_interval]]
        if intervals and not self._accepts_intervals:
            raise InputError(
                f"Column {self.name!r} cannot take the interval {intervals[0]}, because its levels "
                "are not increasing numbers. Query single levels, or use `cdf`."
            )
        return is_interval, intervals

    def compute_interval_edges(self, intervals: list[pd.Interval]) -> tuple[np.ndarray, np.ndarray]:
        """Return the left and right endpoints, on the grid's real line, of each interval."""
        endpoints = pd.DataFrame(
            [(x.left, x.open_left, x.right, x.closed_right) for x in intervals]
        )
        left, is_open_left, right, is_closed_right = (endpoints[j] for j in endpoints)
        return (
            self._compute_edges(left.rename(self.name), is_open_left.to_numpy()),
            self._compute_edges(right.rename(self.name), is_closed_right.to_numpy()),
        )

    def cast_condition(self, condition: pd.Series) -> pd.Series | None:
        """Return a one-row condition in the data's dtype, or None if decoding reproduces it."""
        if isinstance(self.kind, Ordinal) or condition.isna().all():
            return None
        if self.find_intervals(condition)[1]:
            return None
        return cast_values(to_numbers(condition), self.dtype)

    def decode_quantiles(self, z: np.ndarray) -> np.ndarray:
        """Decode standardized points of any shape to floats, or to labels if not numeric."""
        numbers = self.grid.round_points(self.warp.inverse(z))
        if not isinstance(self.kind, Ordinal):
            return numbers
        levels = to_object_array(self.kind.levels).astype(float if self.is_numeric else object)
        return levels[numbers.astype(int)]

    def decode(self, z: np.ndarray) -> pd.Series:
        """Decode a vector of standardized points to values in the data's dtype."""
        numbers = self.grid.round_points(self.warp.inverse(z))
        if isinstance(self.kind, Ordinal):
            return _take_levels(self.kind, numbers.astype(int), self.dtype)
        return cast_values(numbers.astype(int) if self.grid.is_discrete else numbers, self.dtype)

    def decode_means(self, means: np.ndarray) -> np.ndarray:
        """Convert expectations of the value curve, of any shape, to the values to report."""
        return means

    def fill_missing(self, series: pd.Series, values: pd.Series) -> pd.Series:
        """Return `series` with `values` in its missing cells. An integer dtype stays unchanged."""
        if series.dtype.kind in "iu" and not isinstance(self.kind, Ordinal):
            limits = np.iinfo(get_numpy_dtype(series.dtype))
            lower = 1 if self.grid.is_positive else np.ceil(self.grid.lower)
            rounded = values.to_numpy(dtype=float).round().clip(lower, np.floor(self.grid.upper))
            # The float nearest to the maximum of a 64-bit dtype exceeds that maximum.
            rounded = rounded.clip(limits.min, np.nextafter(limits.max + 1.0, 0) // 1)
            values = pd.Series(rounded.astype(limits.dtype))
        return fill_missing(series, values)

    def compute_value_curve(self) -> tuple[np.ndarray, np.ndarray]:
        """Return nodes (z, value) of the piecewise-linear decoding. A repeated z is a jump."""
        grid = self.grid
        if isinstance(self.kind, Ordinal):
            ranks = np.arange(len(self.kind.levels))
            x = np.column_stack([ranks - 0.5, ranks + 0.5]).ravel()
            return self.warp.forward(x), np.repeat(np.array(self.kind.levels, dtype=float), 2)
        bounds = [bound for bound in (grid.lower, grid.upper) if np.isfinite(bound)]
        x = np.sort(np.append(self.warp.inverse(_NODES), [*bounds, *self.warp.breakpoints]))
        if grid.floor is not None:
            x = x[x > grid.floor]
        values = x.clip(grid.lower, grid.upper)
        if grid.origin is not None:
            start = self.observed_range[0] - _EXACT_STEP_COUNT // 5 * grid.step
            steps = grid.round_points(np.array([start])) + grid.step * np.arange(_EXACT_STEP_COUNT)
            steps = steps[steps < grid.upper + grid.step / 2]
            edges = np.repeat(steps[1:] - grid.step / 2, 2)
            is_below, is_above = x < steps[0], x > steps[-1]
            x = np.concatenate([x[is_below], steps[:1], edges, steps[-1:], x[is_above]])
            values = np.concatenate([values[is_below], np.repeat(steps, 2), values[is_above]])
        return self.warp.forward(x), values

    @property
    def _accepts_intervals(self) -> bool:
        levels = getattr(self.kind, "levels", ())
        return self.is_numeric and bool(np.all(np.diff(np.array(levels, dtype=float)) > 0))

    def _to_thresholds(self, series: pd.Series) -> np.ndarray:
        return to_numbers(series, allow_infinite=True)

    def _compute_edges(self, thresholds: pd.Series, inclusive: np.ndarray | bool) -> np.ndarray:
        x = self._to_thresholds(thresholds)
        if not isinstance(self.kind, Ordinal):
            x = np.where(np.abs(x) > MAX_MAGNITUDE, np.copysign(np.inf, x), x)
            return self.grid.compute_edges(x, inclusive)
        levels = np.array(self.kind.levels, dtype=float)
        count_below = np.where(inclusive, levels.searchsorted(x, "right"), levels.searchsorted(x))
        return self.grid.compute_edges(count_below - 1.0, inclusive=True)

    def _standardize(
        self, left: np.ndarray, right: np.ndarray, log_factor: np.ndarray
    ) -> EncodedColumn:
        with np.errstate(over="ignore", invalid="ignore"):
            lower, upper = self.warp.forward(left), self.warp.forward(right)
            log_factor[(upper < -MAX_MAGNITUDE) | (lower > MAX_MAGNITUDE)] = -np.inf
            is_possible = log_factor > -np.inf
            min_width = _MIN_INTERVAL_WIDTH * np.maximum(1, np.abs(lower))
            is_point = is_possible & (upper - lower < min_width)
        width = right[is_point] - left[is_point]
        midpoint = left[is_point] + width / 2
        lower[is_point] = upper[is_point] = self.warp.forward(midpoint)
        width[width == 0] = self.grid.step or 1
        log_factor[is_point] += self.warp.log_slope(midpoint) + np.log(width)
        lower[~is_possible], upper[~is_possible] = -np.inf, np.inf
        return EncodedColumn(lower, upper, log_factor)


Column = OrderedColumn | NominalColumn


def _to_grid_values(series: pd.Series, kind: OrderedKind) -> np.ndarray:
    if isinstance(kind, Ordinal):
        return to_codes(series, kind.levels)
    numbers = to_numbers(series)
    if isinstance(kind, Count) and (is_fraction := numbers % 1 > 0).any():
        raise InputError(
            f"Column {series.name!r} is a count but holds {numbers[is_fraction][0]}. "
            "Round it, or declare the column continuous when fitting."
        )
    grid = Grid.from_kind(kind)
    for bound in (grid.lower, grid.upper):
        if 0 < abs(bound) < np.inf and series.dtype in (np.float32, pd.Float32Dtype()):
            numbers = np.where(numbers == np.float32(bound), bound, numbers)
    return numbers


def _take_levels(kind: Ordinal | Nominal, codes: np.ndarray, dtype: Dtype) -> pd.Series:
    return cast_values(to_object_array(kind.levels), dtype).take(codes).reset_index(drop=True)
