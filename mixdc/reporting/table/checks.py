"""Posterior predictive checks of every column's distribution and every pair's association."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import rel_entr

from mixdc.reporting.table.columns import ReportColumn

_MARGINAL_GROUP_COUNT = 20
_PAIR_GROUP_COUNT = 6
_MIN_CHECKED_ROW_COUNT = 30
_FALSE_ALARM_PROBABILITY = 0.05  # For all columns together, and for all pairs together.
_MIN_DEPARTURE = 0.03  # A large table can detect smaller ones, but they rarely matter.


@dataclass(frozen=True)
class PredictiveChecks:
    """Both tables have the columns observed, simulated and is_departure, worst departure first.

    `marginals` has the column index i, and compares total variation distances from the fitted
    distribution. `pairs` has i and j, and compares sqrt(1 - exp(-2 * mutual information)).
    """

    marginals: pd.DataFrame
    pairs: pd.DataFrame
    row_count: int


def run_checks(
    columns: Sequence[ReportColumn], codes: np.ndarray, weights: np.ndarray, seed: int
) -> PredictiveChecks:
    """Compare the observed rows with the simulated `codes`, of shape (draws, rows, columns).

    Each simulated table gets the size, the survey `weights` and the missing cells of the data.
    Data with more rows than a simulated table are subsampled.
    """
    row_indices = np.random.default_rng(seed).permutation(len(weights))[: codes.shape[1]]
    observed = np.column_stack([column.codes[row_indices] for column in columns])
    is_observed = ~np.isnan(observed)
    simulated = np.where(is_observed, codes[:, : len(observed)], np.nan)
    tables, weights = np.concatenate([observed[None], simulated]), weights[row_indices]

    pair_counts = is_observed.T.astype(float) @ is_observed
    is_reportable = np.array([column.has_reportable_variation for column in columns])
    is_checked = np.outer(is_reportable, is_reportable)
    is_checked &= pair_counts >= max(_MIN_CHECKED_ROW_COUNT, columns[0].min_cell_count)

    indices = np.flatnonzero(is_checked.diagonal()).tolist()
    distances = np.array([_compute_distances(columns[j], tables[..., j], weights) for j in indices])
    marginals = _compare_statistics(distances.reshape(len(indices), len(tables)).T, min_scale=0)
    marginals["is_departure"] &= marginals.observed > marginals.simulated

    i, j = np.nonzero(np.triu(is_checked, 1))
    associations = _compute_associations(columns, tables, weights)[:, i, j]
    # Near zero the statistic is skewed, and its standard deviation understates its upper tail.
    standard_errors = (1 - associations[1:].mean(axis=0) ** 2) / np.sqrt(pair_counts[i, j])
    pairs = _compare_statistics(associations, min_scale=standard_errors)
    return PredictiveChecks(
        marginals=_sort_departures(marginals.assign(i=indices)),
        pairs=_sort_departures(pairs.assign(i=i, j=j)),
        row_count=len(observed),
    )


def _compute_distances(column: ReportColumn, codes: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return each table's total variation distance from the mean of the simulated tables."""
    groups = column.assign_groups(codes, _MARGINAL_GROUP_COUNT) + 1
    totals = np.array([np.bincount(row, weights, _MARGINAL_GROUP_COUNT + 1)[1:] for row in groups])
    frequencies = totals / totals.sum(axis=1, keepdims=True)
    return np.abs(frequencies - frequencies[1:].mean(axis=0)).sum(axis=1) / 2


def _compute_associations(
    columns: Sequence[ReportColumn], tables: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Return the association of each pair in each table, with shape (tables, columns, columns)."""
    size = _PAIR_GROUP_COUNT
    groups = [column.assign_groups(tables[..., j], size) for j, column in enumerate(columns)]
    indicator_lookup = np.eye(size + 1, size, dtype=np.float32)  # Group -1 has no indicator.
    root_weights = np.sqrt(weights / weights.mean(), dtype=np.float32)[:, None]
    associations = []
    for table_groups in np.stack(groups, axis=-1):
        indicators = indicator_lookup[table_groups].reshape(len(weights), -1) * root_weights
        totals = (indicators.T @ indicators).astype(float).reshape(2 * (len(columns), size))
        joint = totals / totals.sum(axis=(1, 3), keepdims=True).clip(min=np.finfo(float).tiny)
        independent = joint.sum(axis=1, keepdims=True) * joint.sum(axis=3, keepdims=True)
        information = rel_entr(joint, independent).sum(axis=(1, 3)).clip(min=0)
        associations.append(np.sqrt(1 - np.exp(-2 * information)))
    return np.array(associations)


def _compare_statistics(statistics: np.ndarray, min_scale: np.ndarray | float) -> pd.DataFrame:
    """Test the first row of `statistics` against the others, with a Bonferroni correction."""
    observed, simulated = statistics[0], statistics[1:]
    tail_probability = _FALSE_ALARM_PROBABILITY / (2 * max(len(observed), 1))
    scale = np.maximum(simulated.std(axis=0, ddof=1), min_scale)
    limit = np.maximum(stats.t.isf(tail_probability, len(simulated) - 1) * scale, _MIN_DEPARTURE)
    result = pd.DataFrame({"observed": observed, "simulated": simulated.mean(axis=0)})
    return result.assign(is_departure=(result.observed - result.simulated).abs() > limit)


def _sort_departures(checks: pd.DataFrame) -> pd.DataFrame:
    order = np.lexsort([-(checks.observed - checks.simulated).abs(), ~checks.is_departure])
    return checks.iloc[order].reset_index(drop=True)
