"""A fitted column as the report sees it: its numeric codes, and what may be shown of it."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from mixdc.preprocessing.kinds import Kind
from mixdc.reporting.plots.bins import (
    Bins,
    compute_bins,
    convert_to_numbers,
    convert_to_timestamps,
    is_quantitative,
    select_frequent_levels,
)
from mixdc.results import Fit

_MAX_LISTED_LEVEL_COUNT = 7
_MAX_LEVEL_LENGTH = 40
_CURVE_BIN_COUNT = 12


@dataclass(frozen=True, eq=False)
class ReportColumn:
    """A column's kind and its observed `values`, with one element per respondent."""

    name: str
    kind: Kind
    values: pd.Series
    min_cell_count: int

    @cached_property
    def has_labels(self) -> bool:
        return hasattr(self.kind, "levels") and not is_quantitative(self.kind)

    @cached_property
    def codes(self) -> np.ndarray:
        return self.encode_values(self.values)

    @cached_property
    def bins(self) -> Bins:
        """The levels or intervals of a curve. They reveal no rare level and no extreme value."""
        return compute_bins(self.kind, self.values, _CURVE_BIN_COUNT, self.min_cell_count)

    @cached_property
    def bin_counts(self) -> np.ndarray:
        """The number of respondents in each of `bins`."""
        return np.bincount(self.locate_codes(self.codes) + 1, minlength=len(self.bins) + 1)[1:]

    @property
    def has_reportable_variation(self) -> bool:
        """Whether a dependence on this column would describe more than a few respondents."""
        return bool(np.sum(self.bin_counts >= self.min_cell_count) >= 2)

    def encode_values(self, values: pd.Series) -> np.ndarray:
        """Return the indices of labels, or else the values as numbers; NaN where missing."""
        if not self.has_labels:
            return convert_to_numbers(values, self.kind.name == "date")
        inverse_indices, unique_values = pd.factorize(values)
        levels = pd.Index(getattr(self.kind, "levels", ()), dtype=object)
        unique_codes = levels.get_indexer(pd.Index(unique_values, dtype=object))
        return np.append(unique_codes, np.nan)[inverse_indices]

    def locate_codes(self, codes: np.ndarray) -> np.ndarray:
        """Return the index in `bins` of each code, or -1."""
        if self.bins.has_levels:
            level_codes = self.encode_values(pd.Series(self.bins.events, dtype=object))
            return pd.Index(level_codes).get_indexer(codes)
        indices = np.searchsorted(self.bins.edges, codes) - 1
        return np.where(indices < len(self.bins), indices, -1)

    def assign_groups(self, codes: np.ndarray, max_group_count: int) -> np.ndarray:
        """Return a group index for each code, or -1 if it is missing.

        Groups are quantile ranges of the observed values or, for a nominal column, its most
        frequent levels and the rest.
        """
        lookup_codes, lookup_groups = self._get_group_lookup(max_group_count)
        groups = lookup_groups[np.searchsorted(lookup_codes[:-1], codes)]
        return np.where(np.isnan(codes), -1, groups)

    def format_value(self, code: float) -> str:
        """Return a number or a date, rounded to a precision that suits the column's range."""
        resolution = float(np.diff(self.bins.edges).min() / 2)
        if self.bins.is_date:
            pattern = "%b %Y" if resolution > 10 else "%Y-%m-%d" + " %H:%M" * (resolution < 0.1)
            return convert_to_timestamps(np.array([code]))[0].strftime(pattern)
        return format_number(code, max(resolution, 1) if self.kind.name == "count" else resolution)

    def describe_values(self) -> str:
        """List the levels that have enough respondents, or give the interquartile range."""
        if not self.bins:
            return "withheld"
        if not self.bins.has_levels:
            numbers = np.sort(self.codes[~np.isnan(self.codes)])
            low, high = np.quantile(numbers, [0.25, 0.75]).clip(
                numbers[self.min_cell_count - 1], numbers[-self.min_cell_count]
            )
            if low == high:
                return f"mostly {self.format_value(low)}"
            return f"middle half from {self.format_value(low)} to {self.format_value(high)}"
        all_levels = getattr(self.kind, "levels", ())
        levels = select_frequent_levels(
            all_levels, self.values, len(all_levels), self.min_cell_count
        )
        texts = list(map(format_level, levels))
        if len(texts) > _MAX_LISTED_LEVEL_COUNT:
            texts = [*texts[:2], "…", f"{texts[-1]} ({len(texts)} levels)"]
        description = (", " if self.kind.name == "nominal" else " < ").join(texts)
        return description + "; rare levels withheld" * (len(levels) < self.values.nunique())

    @cached_property
    def _code_counts(self) -> tuple[np.ndarray, np.ndarray]:
        return np.unique(self.codes[~np.isnan(self.codes)], return_counts=True)

    def _get_group_lookup(self, max_group_count: int) -> tuple[np.ndarray, np.ndarray]:
        """Return increasing codes, each the largest of its group, and the index of that group."""
        codes, counts = self._code_counts
        if self.kind.name == "nominal":
            ranks = np.argsort(np.argsort(-counts, kind="stable"))
            return codes, ranks.clip(max=max_group_count - 1)
        if len(codes) > max_group_count:
            ends = counts.sum() * np.arange(1, max_group_count + 1) // max_group_count
            codes = np.unique(codes[np.searchsorted(counts.cumsum(), ends)])
        return codes, np.arange(len(codes))


def create_columns(fit: Fit, rows: pd.DataFrame, min_cell_count: int) -> list[ReportColumn]:
    """Return the fitted columns, in their order."""
    return [
        ReportColumn(str(name), kind, rows[name], min_cell_count)
        for name, kind in fit.columns.items()
    ]


def summarize_columns(
    fit: Fit, columns: Sequence[ReportColumn], variable_labels: Mapping[str, str]
) -> pd.DataFrame:
    """Return `fit.column_summary()` without bounds, rare levels and small counts."""
    missing_counts = fit.column_summary()["missing"]
    records = {}
    for column in columns:
        count, threshold = missing_counts[column.name], column.min_cell_count
        records[column.name] = {
            "label": variable_labels.get(column.name, ""),
            "kind": column.kind.name,
            "values": column.describe_values(),
            "missing": f"<{threshold}" if 0 < count < threshold else f"{count:,.0f}",
        }
    summary = pd.DataFrame.from_dict(records, orient="index")
    return summary if any(summary["label"]) else summary.drop(columns="label")


def format_level(level: Hashable) -> str:
    """Return a level as plain text of limited length."""
    text = f"{level:.7g}" if isinstance(level, float) else str(level)
    return text if len(text) <= _MAX_LEVEL_LENGTH else text[: _MAX_LEVEL_LENGTH - 1] + "…"


def format_number(value: float, resolution: float) -> str:
    """Return `value` rounded to the largest power of ten that does not exceed `resolution`."""
    decimals = -int(np.floor(np.log10(resolution))) if resolution > 0 else 0
    rounded = round(value, decimals) + 0.0  # The addition turns -0.0 into 0.0.
    separator = "," if abs(rounded) >= 10_000 else ""  # A year has no separator.
    return f"{rounded:{separator}.{max(decimals, 0)}f}".replace("-", "−")
