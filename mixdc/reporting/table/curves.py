"""The adjusted mean of one column at each level or bin of another."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from mixdc.reporting.table.columns import ReportColumn, format_level, format_number
from mixdc.reporting.table.dependence import DependenceModel
from mixdc.reporting.table.simulation import summarize_draws

_MAX_SERIES_COUNT = 4
_MIN_BIN_FREQUENCY = 0.01  # A rarer bin has too few simulated rows for a stable mean.
_MIN_CONTRAST_FREQUENCY = 0.05  # A contrast between rarer bins would describe only the tails.


@dataclass(frozen=True)
class Contrast:
    """The two bins of the predictor between which a series differs most. All fields are text."""

    statistic: str
    predictor_values: tuple[str, str]
    estimates: tuple[str, str]
    difference: str


@dataclass(frozen=True)
class AdjustedCurve:
    """The `draws`, of shape (draws, bins, series), of each series at the predictor's bins."""

    response: ReportColumn
    predictor: ReportColumn
    bin_indices: np.ndarray
    positions: np.ndarray
    conditions: list[str]  # The event of each series, such as "= yes"; empty for a mean.
    draws: np.ndarray

    def summarize_series(self) -> list[pd.DataFrame]:
        """Return the estimate, lower and upper of each series."""
        summaries = [summarize_draws(draws) for draws in np.moveaxis(self.draws, -1, 0)]
        return [summary.clip(0, 1) for summary in summaries] if self.conditions else summaries

    def compute_contrast(self) -> Contrast:
        """Return the largest difference between two of the predictor's frequent bins."""
        counts = self.predictor.bin_counts[self.bin_indices]
        min_count = min(_MIN_CONTRAST_FREQUENCY * counts.sum(), np.sort(counts)[-2])
        estimates = np.array([summary.estimate for summary in self.summarize_series()])
        estimates[:, counts < min_count] = np.nan
        series = np.argmax(np.nanmax(estimates, axis=1) - np.nanmin(estimates, axis=1))
        first, second = sorted(
            int(find(estimates[series])) for find in (np.nanargmin, np.nanargmax)
        )
        differences = self.draws[:, [second], series] - self.draws[:, [first], series]
        limit = 1 if self.conditions else np.inf
        difference, lower, upper = summarize_draws(differences).iloc[0].clip(-limit, limit)
        values = estimates[series, [first, second]]
        if self.conditions:
            statistic = f"the probability of {self.response.name} {self.conditions[series]}"
            resolution = 0.01
        else:
            statistic, resolution = f"the mean of {self.response.name}", (upper - lower) / 4
        texts = [format_number(x, resolution) for x in (*values, difference, lower, upper)]
        return Contrast(
            statistic=statistic,
            predictor_values=(self._format_bin(first), self._format_bin(second)),
            estimates=(texts[0], texts[1]),
            difference="{} (band {} to {})".format(*texts[2:]),
        )

    def _format_bin(self, index: int) -> str:
        bins = self.predictor.bins
        if bins.has_levels:
            return format_level(bins.events[self.bin_indices[index]])
        text = self.predictor.format_value(self.positions[index])
        is_exact = self.predictor.kind.name == "count" and np.all(np.diff(bins.edges) == 1)
        return text if is_exact else f"about {text}"


def compute_curve(
    model: DependenceModel, codes: np.ndarray, i: int, j: int, target_index: int | None = None
) -> AdjustedCurve:
    """Return the curve of a pair. The response is the target, or else the more numeric column."""
    predictor_index, response_index = sorted(
        (i, j), key=lambda index: (index == target_index, _rank_as_response(model.columns[index]))
    )
    predictor, response = model.columns[predictor_index], model.columns[response_index]
    counts = predictor.bin_counts
    min_count = min(_MIN_BIN_FREQUENCY * counts.sum(), np.sort(counts)[-2])
    bin_indices = np.flatnonzero(counts >= max(min_count, predictor.min_cell_count))
    group_lookup = np.full(len(counts) + 1, -1)
    group_lookup[bin_indices] = np.arange(len(bin_indices))
    predictor_codes = codes[..., predictor_index]
    groups = group_lookup[predictor.locate_codes(predictor_codes.ravel())]

    positions = predictor.bins.centres[bin_indices]
    if not predictor.bins.has_levels:
        means = pd.Series(predictor_codes.ravel()).groupby(groups).mean()
        positions = means.reindex(range(len(positions))).fillna(pd.Series(positions)).to_numpy()
    conditions, outcomes = _compute_outcomes(response, codes[..., response_index])
    draws = model.compute_adjusted_means(
        outcomes,
        groups.reshape(predictor_codes.shape),
        len(bin_indices),
        predictor_index,
        response_index,
    )
    if conditions:  # A linear adjustment can leave the range of a probability.
        draws = draws.clip(0, 1)
    return AdjustedCurve(response, predictor, bin_indices, positions, conditions, draws)


def _rank_as_response(column: ReportColumn) -> tuple[bool, bool, bool]:
    is_ordered = column.kind.name not in ("nominal", "date")
    return is_ordered and len(column.bins) > 2, not column.has_labels, len(column.bins) == 2


def _compute_outcomes(column: ReportColumn, codes: np.ndarray) -> tuple[list[str], np.ndarray]:
    """Return the conditions of the series, and their values along a new last axis."""
    bins, counts = column.bins, column.bin_counts
    median_index = 1 + int(np.argmin(np.abs(counts.cumsum()[:-1] - counts.sum() / 2)))
    if bins.is_date:
        threshold = bins.edges[median_index]
        return [f"after {column.format_value(threshold)}"], (codes > threshold)[..., None]
    if not bins.has_levels:
        # Clipping keeps a single extreme value from dominating the mean, or being revealed by it.
        return [], codes.clip(bins.edges[0], bins.edges[-1])[..., None]
    level_codes = column.encode_values(pd.Series(bins.events, dtype=object))
    if not column.has_labels:
        return [], codes.clip(level_codes[0], level_codes[-1])[..., None]
    if column.kind.name == "ordinal" and len(bins) > 2:
        is_above = codes >= level_codes[median_index]
        return [f"≥ {format_level(bins.events[median_index])}"], is_above[..., None]
    indices = [1] if len(bins) == 2 else sorted(np.argsort(-counts)[:_MAX_SERIES_COUNT])
    conditions = [f"= {format_level(bins.events[index])}" for index in indices]
    return conditions, codes[..., None] == level_codes[indices]
