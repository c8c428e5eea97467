"""Dependence between two columns after adjusting for all others, under the fitted distribution.

Each column becomes a block of features: an ordered column's normal score and its square, or the
indicators of a nominal column's most frequent levels. The strength of a pair is the first
canonical correlation of its blocks, after regressing both on all other blocks. For jointly normal
columns it is the absolute partial correlation.
"""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
import pandas as pd
from scipy.special import ndtri

from mixdc.reporting.table.columns import ReportColumn
from mixdc.reporting.table.simulation import summarize_draws

_NORMAL_SCORE_COUNT = 200
_NOMINAL_GROUP_COUNT = 12
_RIDGE = 1e-4  # Features have unit scale, and may be collinear or constant.


class DependenceModel:
    """The covariance of the features in each table of `codes`, of shape (draws, rows, columns)."""

    def __init__(self, columns: Sequence[ReportColumn], codes: np.ndarray) -> None:
        self.columns = list(columns)
        blocks = [_compute_features(column, codes[..., j]) for j, column in enumerate(columns)]
        ends = np.cumsum([block.shape[-1] for block in blocks])
        self._block_indices = np.split(np.arange(ends[-1]), ends[:-1])
        self._features = np.concatenate(blocks, axis=-1)
        self._features -= self._features.mean(axis=1, keepdims=True, dtype=float)
        products = (self._features.mT @ self._features).astype(float)
        self._covariances = products / codes.shape[1] + _RIDGE * np.eye(ends[-1])
        self._precisions = np.linalg.inv(self._covariances)
        self._pooled_precision = np.linalg.inv(self._covariances.mean(axis=0))

    def rank_pairs(self, max_pair_count: int, target_index: int | None = None) -> pd.DataFrame:
        """Return the strongest pairs: column indices i and j, and estimate, lower and upper.

        With a `target_index`, only the pairs that include that column are candidates.
        """
        indices = [j for j, column in enumerate(self.columns) if column.has_reportable_variation]
        pairs = [pair for pair in combinations(indices, 2) if target_index in (None, *pair)]
        pairs.sort(key=lambda pair: -self._solve_canonical_correlation(*pair)[0])
        pairs = pairs[:max_pair_count]
        draws = np.array([self._compute_correlation_draws(*pair) for pair in pairs])
        summary = summarize_draws(draws.reshape(len(pairs), len(self._features)).T).clip(0, 1)
        ranking = pd.DataFrame(pairs, columns=["i", "j"]).join(summary)
        return ranking.sort_values("estimate", ascending=False, ignore_index=True)

    def compute_adjusted_means(
        self,
        outcomes: np.ndarray,
        groups: np.ndarray,
        group_count: int,
        predictor_index: int,
        response_index: int,
    ) -> np.ndarray:
        """Return the mean of each outcome in each group, with shape (draws, groups, outcomes).

        `outcomes`, of shape (draws, rows, outcomes), is regressed on the indicators of `groups`,
        of shape (draws, rows), and on the features of every column but the response. The other
        columns are then set to their overall means, and the predictor to its mean in the group.
        Rows in group -1 have their own intercept. The mean of an empty group is NaN.
        """
        # Without the predictor's features, correlated columns would absorb its variation within
        # each group, and flatten the curve.
        feature_indices = np.arange(self._features.shape[-1])
        covariates = np.setdiff1d(feature_indices, self._block_indices[response_index])
        is_predictor = np.isin(covariates, self._block_indices[predictor_index])
        indicators = np.eye(group_count + 1, dtype=np.float32)[groups]
        offsets = outcomes.mean(axis=1, keepdims=True)  # Centred for single precision.
        centred = (outcomes - offsets).astype(np.float32)

        def compute_moments(left: np.ndarray, right: np.ndarray) -> np.ndarray:
            return (left.mT @ right).astype(float) / groups.shape[1]

        frequencies = indicators.mean(axis=1, dtype=float)[..., None]
        divisors = np.where(frequencies > 0, frequencies, 1)
        feature_means = compute_moments(indicators, self._features)[..., covariates] / divisors
        outcome_means = compute_moments(indicators, centred) / divisors
        # The slopes come from the variation within groups (Frisch, Waugh and Lovell).
        weighted_means = (frequencies * feature_means).mT
        slopes = np.linalg.solve(
            self._covariances[:, *np.ix_(covariates, covariates)] - weighted_means @ feature_means,
            compute_moments(self._features, centred)[:, covariates]
            - weighted_means @ outcome_means,
        )
        means = offsets + outcome_means - (feature_means * ~is_predictor) @ slopes
        return np.where(frequencies > 0, means, np.nan)[:, :group_count]

    def _get_feature_indices(self, i: int, j: int) -> np.ndarray:
        return np.concatenate([self._block_indices[i], self._block_indices[j]])

    def _solve_canonical_correlation(self, i: int, j: int) -> tuple[float, np.ndarray]:
        """Return the pooled correlation, and each block's weights as a column of one matrix."""
        indices, size = self._get_feature_indices(i, j), len(self._block_indices[i])
        covariance = np.linalg.inv(self._pooled_precision[np.ix_(indices, indices)])
        first_whitener = np.linalg.inv(np.linalg.cholesky(covariance[:size, :size]))
        second_whitener = np.linalg.inv(np.linalg.cholesky(covariance[size:, size:]))
        left, correlations, right = np.linalg.svd(
            first_whitener @ covariance[:size, size:] @ second_whitener.T
        )
        weights = np.zeros((len(indices), 2))
        weights[:size, 0] = left[:, 0] @ first_whitener
        weights[size:, 1] = right[0] @ second_whitener
        return correlations[0], weights

    def _compute_correlation_draws(self, i: int, j: int) -> np.ndarray:
        # Each draw uses the pooled weights. Its own would make every correlation positive.
        indices = self._get_feature_indices(i, j)
        weights = self._solve_canonical_correlation(i, j)[1]
        covariances = weights.T @ np.linalg.inv(self._precisions[:, *np.ix_(indices, indices)])
        covariances = covariances @ weights
        return covariances[:, 0, 1] / np.sqrt(covariances[:, 0, 0] * covariances[:, 1, 1])


def _compute_features(column: ReportColumn, codes: np.ndarray) -> np.ndarray:
    """Return the features of `codes` along a new last axis."""
    is_nominal = column.kind.name == "nominal"
    group_count = _NOMINAL_GROUP_COUNT if is_nominal else _NORMAL_SCORE_COUNT
    groups = column.assign_groups(codes, group_count)
    frequencies = (np.bincount(groups.ravel()) + 0.5) / (groups.size + group_count)
    if is_nominal:
        lookup = (np.eye(len(frequencies)) / np.sqrt(frequencies))[:, 1:]
    else:
        scores = ndtri(frequencies.cumsum() - frequencies / 2)
        lookup = np.column_stack([scores, scores**2])[:, : len(frequencies) - 1]
    return lookup.astype(np.float32)[groups]
