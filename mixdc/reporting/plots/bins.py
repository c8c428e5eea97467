"""Partition a column into the bins of a plot: its levels, or intervals of its values."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from mixdc.preprocessing.dates import count_units, to_local_times
from mixdc.preprocessing.kinds import Kind

_MAX_BIN_COUNT = 30
_MAX_NOMINAL_LEVEL_COUNT = 16
_TAIL_PROBABILITY = 0.005  # Omitted at each end, so that one outlier does not set the scale.
_LONG_TAIL_RATIO = 8  # The range over the distance from the lower end to the upper quartile.
_CURVE_POINT_COUNT = 25


@dataclass(frozen=True)
class Bins:
    """Bin i is the level or interval `events[i]`, drawn from `edges[i]` to `edges[i + 1]`."""

    events: Sequence[Hashable]
    edges: np.ndarray
    linear_width: float | None = None  # If set, the axis is logarithmic beyond this value.
    is_truncated: bool = False  # Whether only the most frequent levels are included.
    is_date: bool = False  # Whether `edges` are days since 1970, as on a matplotlib date axis.

    def __len__(self) -> int:
        return len(self.events)

    @property
    def has_levels(self) -> bool:
        return not (self.events and isinstance(self.events[0], pd.Interval))

    @property
    def needs_tick_labels(self) -> bool:
        """Whether the levels are drawn at 0, 1, 2, ... rather than at their own values."""
        return self.has_levels and list(self.events) != self.centres.tolist()

    @property
    def centres(self) -> np.ndarray:
        return (self.edges[:-1] + self.edges[1:]) / 2

    def locate_values(self, values: pd.Series) -> np.ndarray:
        """Return each value's bin index, or -1 if it is missing or outside every bin."""
        if self.has_levels:
            return pd.Index(self.events, dtype=object).get_indexer(values.astype(object))
        numbers = convert_to_numbers(values, self.is_date)
        return pd.IntervalIndex.from_breaks(self.edges).get_indexer(numbers)

    def select_points(self, values: pd.Series) -> tuple[list[Hashable], np.ndarray]:
        """Return the values at which to evaluate a curve, and their positions on the axis.

        They occur in `values`, because a regular grid could fall between a column's levels.
        """
        if self.has_levels:
            return list(self.events), self.centres
        unique_values = np.unique(
            convert_to_numbers(values[self.locate_values(values) >= 0], self.is_date)
        )
        grid = np.interp(
            np.linspace(0, len(self), _CURVE_POINT_COUNT), np.arange(len(self.edges)), self.edges
        )
        indices = np.searchsorted(unique_values, grid).clip(max=len(unique_values) - 1)
        positions = unique_values[np.unique(indices)]
        return (convert_to_timestamps(positions) if self.is_date else positions).tolist(), positions


def convert_to_numbers(values: pd.Series, is_date: bool) -> np.ndarray:
    """Return `values` as floats, with NaN where missing. Dates become days since 1970."""
    if is_date:
        return count_units(to_local_times(values), "day")
    return values.to_numpy(float, na_value=np.nan)


def convert_to_timestamps(days: np.ndarray) -> pd.DatetimeIndex:
    """Invert `convert_to_numbers` for dates, to the nearest 100 microseconds."""
    return pd.DatetimeIndex((np.round(days * 864e6) * 100).astype("datetime64[us]"))


def is_quantitative(kind: Kind) -> bool:
    """Return whether a column's values are numbers or dates, which have means and intervals."""
    levels = pd.Index(list(getattr(kind, "levels", [0])))
    return kind.name != "nominal" and pd.api.types.is_any_real_numeric_dtype(levels)


def select_frequent_levels(
    levels: Sequence[Hashable], values: pd.Series, max_level_count: int, min_cell_count: int = 0
) -> list[Hashable]:
    """Return the most frequent `levels` with at least `min_cell_count` rows, in their order."""
    counts = values.value_counts().to_dict()
    selected = set(sorted(levels, key=lambda level: -counts.get(level, 0))[:max_level_count])
    return [
        level for level in levels if level in selected and counts.get(level, 0) >= min_cell_count
    ]


def compute_bins(
    kind: Kind, values: pd.Series, max_bin_count: int = _MAX_BIN_COUNT, min_cell_count: int = 0
) -> Bins:
    """Return a column's levels if they are labels or few, and otherwise intervals of `values`.

    No level has fewer than `min_cell_count` rows, and no edge depends on the
    `min_cell_count` - 1 most extreme values at either end. The result can be empty.
    """
    levels = list(getattr(kind, "levels", ()))
    if not levels or (is_quantitative(kind) and len(levels) > max_bin_count):
        is_date = kind.name == "date"
        numbers = convert_to_numbers(values, is_date)
        bins = _compute_intervals(numbers[~np.isnan(numbers)], max_bin_count, min_cell_count)
        if not is_date:
            return bins
        intervals = pd.IntervalIndex.from_breaks(convert_to_timestamps(bins.edges))
        return replace(bins, events=list(intervals), linear_width=None, is_date=True)
    levels = select_frequent_levels(levels, values, len(levels), min_cell_count)
    is_truncated = kind.name == "nominal" and len(levels) > _MAX_NOMINAL_LEVEL_COUNT
    if is_truncated:
        levels = select_frequent_levels(levels, values, _MAX_NOMINAL_LEVEL_COUNT)
    edges = np.arange(len(levels) + 1) - 0.5
    if levels and is_quantitative(kind):
        numbers = np.array(levels, dtype=float)
        edges += numbers[0] if np.all(np.diff(numbers) == 1) else 0
    return Bins(levels, edges, is_truncated=is_truncated)


def _compute_intervals(numbers: np.ndarray, max_bin_count: int, min_cell_count: int) -> Bins:
    if len(numbers) < 2 * min_cell_count:
        return Bins([], np.zeros(1))
    numbers = np.sort(numbers)
    if min_cell_count:
        numbers = numbers.clip(numbers[min_cell_count - 1], numbers[-min_cell_count])
    probabilities = [_TAIL_PROBABILITY, 0.75, 1 - _TAIL_PROBABILITY]
    low, upper_quartile, high = np.quantile(numbers, probabilities, method="nearest")
    if low == high:
        low, high = numbers[0], numbers[-1]
    gaps = np.diff(np.unique(numbers))
    # The lower limits keep the edges distinct in floating point.
    step = max(gaps.min() if len(gaps) else 1.0, 1e-12 * max(-low, high), 1e-100)
    if low >= 0 and high - low > max(
        _LONG_TAIL_RATIO * (upper_quartile - low), max_bin_count * step
    ):
        linear_width = float(max(np.quantile(numbers[numbers > 0], 0.25), step))
        start, stop = np.arcsinh(np.array([low, high]) / linear_width)
        starts = linear_width * np.sinh(np.linspace(start, stop, max_bin_count, endpoint=False))
        offsets = np.unique(np.append(np.round((starts - low) / step), (high - low) // step + 2))
    else:
        linear_width = None
        step_count = round((high - low) / step) + 1
        steps_per_bin = -(-step_count // max_bin_count)
        offsets = np.arange(-(-step_count // steps_per_bin) + 1) * float(steps_per_bin)
    # Edges fall between recorded values, so that equally wide bins hold equally many of them.
    edges = low + (offsets - 0.5) * step
    return Bins(list(pd.IntervalIndex.from_breaks(edges)), edges, linear_width)
