"""One-step estimates of average effects, from the outcome regression and the treatment's density.

An average effect is θ = E[D m], a linear functional of the regression m(t, x) = E[y | t, x]. Its
Riesz representer α(t, x) satisfies E[D g] = E[α g] for every g, so E[α (y - m̂)] is the error of
the plug-in estimate E[D m̂]. Adding its sample average leaves a bias that is the product of the
errors in m̂ and α̂.

A joint fit shrinks m̂ and α̂ alike, and both have seen the rows, so two refinements keep that product
small. Each row gets them from its leave-one-out posterior, and α̂ is adjusted so that the identity
holds in the sample for every g that is linear in the treatment and the covariates.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import softmax, stdtrit

# A leverage is limited to this, so that a cluster that determines its own correction stays finite.
_MAX_LEVERAGE = 1 - 1e-9
_RANK_TOLERANCE = 1e-11  # relative, for the eigenvalues of the basis's second moments


class RowTerms(NamedTuple):
    """What each row contributes to each functional. Arrays are (functionals, rows) by default."""

    plug_in: np.ndarray  # D m̂
    representer: np.ndarray  # α̂, up to a factor
    regressor: np.ndarray  # a function g with D g = 1, which fixes that factor
    treatment: np.ndarray  # the indicator of each level, or the value of a numeric treatment
    residual: np.ndarray  # (1, rows) y - m̂, or NaN if y is missing
    # (covariates, rows) Functions of x, whose effect is 0. With `treatment`, they span a constant.
    covariates: np.ndarray

    def take(self, indices: np.ndarray) -> RowTerms:
        return RowTerms(*(array[:, indices] for array in self))


class Clusters(NamedTuple):
    """The independent units of a sample."""

    row_cluster: np.ndarray  # (rows,) the index of each row's cluster
    frequency: np.ndarray  # (clusters,) how many identical, independent units each represents

    def sum_rows(self, values: np.ndarray) -> np.ndarray:
        """Sum `values` (functionals, rows) within clusters."""
        return np.array([np.bincount(self.row_cluster, x, len(self.frequency)) for x in values])


class EffectEstimate(NamedTuple):
    """Each array is (effects,)."""

    plug_in: np.ndarray
    estimate: np.ndarray
    variance: np.ndarray
    effective_cluster_count: np.ndarray  # Kish's, of the clusters' shares in the correction


def compute_leave_one_out_weights(log_likelihood: np.ndarray) -> np.ndarray:
    """Return importance weights (draws, rows) that remove each row from the posterior.

    They are truncated at √draws times their mean, which bounds their variance.
    """
    weights = softmax(-log_likelihood, axis=0).clip(max=len(log_likelihood) ** -0.5)
    return weights / weights.sum(axis=0)


def correct_plug_in(terms: RowTerms, weights: np.ndarray, clusters: Clusters) -> EffectEstimate:
    """Estimate one functional, or the differences of several from the first.

    The representer is first rescaled, which for inverse propensities is Hájek's normalization, and
    then balanced by the least change. The variance is the sandwich, with each cluster's residual
    inflated by its leverage (HC2).
    """
    weights = weights / weights.sum()
    observed_weights = np.where(np.isnan(terms.residual[0]), 0, weights)
    row_weights = observed_weights * terms.representer
    row_weights /= np.sum(row_weights * terms.regressor, axis=1, keepdims=True)
    leverage = clusters.sum_rows(row_weights * terms.regressor) / clusters.frequency

    basis = np.vstack([terms.treatment, terms.covariates])
    residual = np.nan_to_num(terms.residual[0])
    projection = np.linalg.pinv(observed_weights * basis @ basis.T, _RANK_TOLERANCE, hermitian=True)
    projection = projection @ (observed_weights * basis)
    row_weights += (np.eye(len(row_weights), len(basis)) - row_weights @ basis.T) @ projection
    plug_in, correction = terms.plug_in @ weights, row_weights @ residual

    influence = clusters.sum_rows(row_weights * (residual - projection @ residual @ basis))
    row_count = clusters.frequency[clusters.row_cluster][observed_weights > 0].sum()
    fitted_fraction = min((len(basis) - len(row_weights)) / row_count, _MAX_LEVERAGE)
    influence /= np.sqrt((1 - leverage.clip(max=_MAX_LEVERAGE)) * (1 - fitted_fraction))
    influence += clusters.sum_rows(weights * (terms.plug_in - plug_in[:, None]))
    cluster_count = 1 / (leverage**2 @ clusters.frequency)
    if len(plug_in) > 1:
        plug_in, correction, influence = (x[1:] - x[0] for x in (plug_in, correction, influence))
        cluster_count = np.minimum(cluster_count[1:], cluster_count[0])
    variance = influence**2 @ (1 / clusters.frequency)
    return EffectEstimate(plug_in, plug_in + correction, variance, cluster_count)


def pool_imputations(estimates: Sequence[EffectEstimate]) -> EffectEstimate:
    """Combine the estimates from completed tables by Rubin's rules."""
    pooled = EffectEstimate(*np.mean(estimates, axis=0))
    if len(estimates) == 1:
        return pooled
    between = np.var([result.estimate for result in estimates], axis=0, ddof=1)
    return pooled._replace(variance=pooled.variance + (1 + 1 / len(estimates)) * between)


def compute_margins(result: EffectEstimate, level: float) -> np.ndarray:
    """Return the half-widths of Student intervals. A single cluster gives no variance, so inf."""
    degrees_of_freedom = result.effective_cluster_count - 1
    margins = stdtrit(degrees_of_freedom.clip(min=1), (1 + level) / 2) * np.sqrt(result.variance)
    return np.where(degrees_of_freedom > 1 - _MAX_LEVERAGE, margins, np.inf)


def compute_shift_representer(
    log_density: np.ndarray, values: np.ndarray, shift: float, limits: tuple[float, float]
) -> np.ndarray:
    """Return the representer (rows,) of the difference quotient that `clamp_shifts` defines.

    `log_density` (3, rows) is the treatment's conditional log density or mass at t - h, t and
    t + h, for t = `values` and h = `shift`. The result tends to -∂ log f(t | x) / ∂t as h tends to
    0, but is exact for every h, on a grid too, and if the density is positive at the `limits`.
    """
    representer = np.zeros(len(values))
    for sign, log_neighbour in ((1, log_density[0]), (-1, log_density[2])):
        neighbour = values - sign * shift
        # The neighbour's quotient reads m at t. If it is outside, the row's own quotient does.
        is_inside = is_within(neighbour, limits)
        source = np.where(is_inside, neighbour, values)
        lower, upper = clamp_shifts(source, shift, limits)
        ratio = np.where(is_inside, np.exp(log_neighbour - log_density[1]), -1)
        representer += sign * ratio / (upper - lower)
    return representer


def clamp_shifts(
    values: np.ndarray, shift: float, limits: tuple[float, float]
) -> tuple[np.ndarray, np.ndarray]:
    """Return `values` minus and plus `shift`, or unshifted where that would leave the `limits`."""
    lower, upper = (
        np.where(is_within(shifted, limits), shifted, values)
        for shifted in (values - shift, values + shift)
    )
    return lower, upper


def is_within(values: np.ndarray, limits: tuple[float, float]) -> np.ndarray:
    """Return whether `values` lie in the closed interval, allowing for rounding in a shift."""
    tolerance = 1e-9 * (limits[1] - limits[0])
    return (values >= limits[0] - tolerance) & (values <= limits[1] + tolerance)
