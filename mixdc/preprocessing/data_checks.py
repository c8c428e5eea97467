"""Warn about likely mistakes in a table or a query.

The messages may be published in a report, so they quote no value of the fitted data.
"""

import warnings
from collections.abc import Hashable, Iterator
from itertools import combinations

import numpy as np
import pandas as pd

from mixdc.exceptions import DataWarning
from mixdc.preprocessing.encoders import OrderedColumn
from mixdc.preprocessing.identifiers import is_row_number
from mixdc.preprocessing.kinds import Continuous, Date, Ordinal
from mixdc.preprocessing.numeric_kinds import has_ties
from mixdc.preprocessing.schema import Schema
from mixdc.preprocessing.values import count_unique_values

_MIN_ROW_COUNT = 20  # Fewer rows show these patterns by chance.
_MAX_COMPARED_ROW_COUNT = 1000  # Pairs of columns are compared on a subsample.
_MIN_EQUAL_FRACTION = 0.05
_MAX_RANK_CORRELATION = 1 - 1e-5
_OUTLIER_RANGE_RATIO = 100  # The range with the extreme values over the range without them.
_EXTRAPOLATION_MARGIN = 0.1  # As a fraction of the observed range.


def collect_data_warnings(data: pd.DataFrame, counts: np.ndarray, schema: Schema) -> Iterator[str]:
    """Yield a message for each likely mistake in `data`. `counts` holds the row frequencies."""
    subsamples, continuous_subsamples = {}, {}
    stride = -(-len(data) // _MAX_COMPARED_ROW_COUNT)
    for column in schema.ordered:
        numbers = column.to_grid_values(data[column.name])
        values, frequencies = count_unique_values(numbers, counts)
        yield from _check_values(column, values, frequencies)
        if len(values) > 2:
            subsample = subsamples[column.name] = numbers[::stride].copy()
            if isinstance(column.kind, Continuous):
                is_interior = _is_interior(column, subsample)
                continuous_subsamples[column.name] = np.where(is_interior, subsample, np.nan)
    yield from _check_monotone_pairs(subsamples)
    yield from _check_equal_pairs(continuous_subsamples)
    for nominal_column in schema.nominal:
        labels = pd.Series([x for x in nominal_column.kind.levels if isinstance(x, str)])
        if len(labels) > 2 and pd.to_numeric(labels, errors="coerce").notna().mean() > 0.5:
            yield (
                f"Column {nominal_column.name!r} holds numbers as text, and is read as unordered "
                "labels. If they are quantities, convert them with pd.to_numeric."
            )


def _is_interior(column: OrderedColumn, values: np.ndarray) -> np.ndarray:
    return (values > column.grid.lower) & (values < column.grid.upper)


def _check_values(
    column: OrderedColumn, values: np.ndarray, frequencies: np.ndarray
) -> Iterator[str]:
    name, kind = column.name, column.kind
    if not isinstance(kind, Date) and is_row_number(values, frequencies):
        yield f"Column {name!r} numbers the rows, like an identifier. If it is one, drop it."
    is_large_enough = len(values) >= _MIN_ROW_COUNT
    if is_large_enough and np.ptp(values) > _OUTLIER_RANGE_RATIO * np.ptp(values[1:-1]):
        side = "below" if values[1] - values[0] > values[-1] - values[-2] else "above"
        yield (
            f"Column {name!r} holds an outlier, far {side} all its other values, which may "
            "dominate its means. If that is an error or a code, mark it missing. "
            "If it is real, predict a quantile."
        )
    interior = frequencies[_is_interior(column, values)]
    if isinstance(kind, Continuous) and not kind.step and has_ties(interior):
        yield (
            f"Column {name!r} is declared continuous but has ties: {interior.sum():,.0f} rows "
            f"share {len(interior):,} values, so its density may have spikes. Leave it "
            "undeclared, or give its rounding with mixdc.Continuous(step=...)."
        )


def _check_monotone_pairs(columns: dict[Hashable, np.ndarray]) -> Iterator[str]:
    correlation = pd.DataFrame(columns).rank().corr(min_periods=_MIN_ROW_COUNT)
    is_monotone = np.triu(correlation.abs().to_numpy() > _MAX_RANK_CORRELATION, k=1)
    names = list(columns)
    for j in np.flatnonzero(is_monotone.any(axis=0)):
        yield (
            f"Column {names[j]!r} ranks the rows as {names[is_monotone[:, j].argmax()]!r} does, or "
            "in reverse. If one is a function of the other, they have no joint density: drop one."
        )


def _check_equal_pairs(columns: dict[Hashable, np.ndarray]) -> Iterator[str]:
    for (first_name, x), (second_name, y) in combinations(columns.items(), 2):
        equal_count = np.count_nonzero(x == y)
        if equal_count < max(_MIN_ROW_COUNT, _MIN_EQUAL_FRACTION * len(x)):
            continue
        # Rounded columns also agree by chance, but then a difference of one step is as frequent.
        differences = (x - y)[np.abs(x - y) > 0]
        scaled = (differences / np.abs(differences).max(initial=0)).round(9)
        if len(differences) and equal_count > 2 * np.unique_counts(scaled).counts.max():
            yield (
                f"Column {second_name!r} equals {first_name!r} in {equal_count / len(x):.0%} of "
                "the rows, like a part and its total. A joint density gives exact equality "
                "probability zero, so samples will not reproduce it and the fit may converge "
                "slowly. Drop one column, or replace it with their difference."
            )


def warn_on_extrapolation(conditions: pd.DataFrame, schema: Schema) -> None:
    """Issue a `DataWarning` for each column whose conditions lie outside its observed range."""
    for column in schema.ordered:
        if column.name not in conditions:
            continue
        series = conditions[column.name]
        low, high = column.observed_range
        # Levels have no distances, so any level beyond the observed ones is an extrapolation.
        margin = 0 if isinstance(column.kind, Ordinal) else _EXTRAPOLATION_MARGIN * (high - low)
        is_interval, intervals = column.find_intervals(series)
        left, right = np.empty((2, len(series)))
        left[~is_interval] = right[~is_interval] = column.to_grid_values(series[~is_interval])
        if intervals:
            left[is_interval], right[is_interval] = column.compute_interval_edges(intervals)
        is_below, is_above = right < low - margin, left > high + margin
        if (is_outside := is_below | is_above).any():
            index = is_outside.argmax()
            warnings.warn(
                f"Column {column.name!r} is given as {series.iloc[index]}, outside the fitted "
                f"data's range ({'below its minimum' if is_below[index] else 'above its maximum'})"
                ". The result is an extrapolation that depends on the prior.",
                DataWarning,
                stacklevel=4,
            )
