"""Starting points: one factor analysis of normal scores for all chains, and k-means for each.

A chain rarely creates a component but soon empties a surplus one, so it starts with many.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.special import ndtri

from mixdc.prior import ResolvedPrior, get_log_nu_moments
from mixdc.sampler.factor.blocks import compute_latent_bounds
from mixdc.sampler.factor.state import ChainState, Components, FactorData, Hyperparameters

# Correlations are estimated from at most this many cells.
MAX_ANALYSED_CELL_COUNT = 2 * 10**6
# The prior switches off a surplus factor, which only costs time: q² for each cell of a query.
FACTOR_COUNTS = (6, 9, 12, 16, 20, 24, 32)
EM_ITERATION_COUNT = 25
# Added to each variance, which keeps the factor analysis of collinear columns regular.
MIN_VARIANCE = 1e-3
# Noise grows quickly but shrinks slowly, so a coarse coordinate starts with little of it.
HIDDEN_VARIANCE_FRACTION = 0.25
# Few iterations of Lloyd's algorithm leave the chains' partitions different.
K_MEANS_ITERATION_COUNT = 4
# The prior of m is truncated this far above its initial value.
CAPACITY_FACTOR, CAPACITY_MARGIN = 2, 64


class StartingPoint(NamedTuple):
    """What all chains share at the start."""

    log_slope: np.ndarray  # (segments,)
    interval_score: np.ndarray  # (intervals,) a typical latent value, minus `mean`
    mean: np.ndarray  # (D,)
    hidden_variance: np.ndarray  # (D,) of the latent values about those typical values
    loadings: np.ndarray  # (D, q)
    noise_variance: np.ndarray  # (D,)


def estimate_starting_point(
    data: FactorData, log_slope: np.ndarray, factor_count: int | None
) -> StartingPoint:
    """If `factor_count` is None, choose it by Akaike's criterion."""
    row_count, latent_count = data.interval_index.shape
    bounds = compute_latent_bounds(data, log_slope).astype(np.float64)
    interval_score, (mean, hidden_variance) = np.zeros(len(bounds)), np.zeros((2, latent_count))
    for j, indices in enumerate(data.interval_index.T):
        first = indices.min(where=indices > 0, initial=len(bounds))
        totals = np.bincount(indices, data.row_weight)[first:]
        if len(totals):
            intervals = slice(first, first + len(totals))
            latent, hidden_variance[j] = _estimate_latent_values(bounds[intervals], totals)
            mean[j] = np.average(latent, weights=totals)
            interval_score[intervals] = latent - mean[j]
    hidden_variance += (1 - data.observed_fraction) * (1 - hidden_variance)

    stride = math.ceil(row_count * latent_count / MAX_ANALYSED_CELL_COUNT) or 1
    scores, weights = interval_score[data.interval_index[::stride]], data.row_weight[::stride]
    covariance = scores.T * weights @ scores / weights.sum()
    covariance += np.diag(hidden_variance + MIN_VARIANCE)
    eigenvalues, eigenvectors = np.linalg.eigh(covariance)
    principal_axes = (eigenvectors * np.sqrt(eigenvalues.clip(0)))[:, ::-1]
    candidates = FACTOR_COUNTS if factor_count is None else (factor_count,)
    best_criterion = math.inf
    for q in sorted({min(q, max(latent_count - 1, 0)) for q in candidates}):
        *analysis, deviance = _fit_factor_analysis(covariance, principal_axes[:, :q])
        criterion = weights.sum() * deviance + 2 * (latent_count * q - q * (q - 1) / 2)
        if criterion >= best_criterion:
            break
        best_criterion, (loadings, noise_variance) = criterion, analysis
    return StartingPoint(
        log_slope=log_slope,
        interval_score=interval_score,
        mean=mean,
        hidden_variance=hidden_variance,
        loadings=loadings,
        noise_variance=noise_variance,
    )


def _estimate_latent_values(bounds: np.ndarray, totals: np.ndarray) -> tuple[np.ndarray, float]:
    """Return normal scores moved into their sorted intervals, and the variance that they omit."""
    probability = totals / totals.sum()
    edges = ndtri(np.cumsum(probability)[:-1].clip(1e-12, 1 - 1e-12))
    density = np.pad(np.exp(-0.5 * edges**2) / math.sqrt(math.tau), 1)
    scores = -np.diff(density) / probability
    weights = totals[1:] + totals[:-1]
    shift = np.average(bounds[:-1, 1] - edges, weights=weights) if len(edges) else 0
    return np.clip(scores + shift, *bounds.T), max(1 - probability @ scores**2, 0)


def _fit_factor_analysis(
    covariance: np.ndarray, principal_axes: np.ndarray
) -> tuple[np.ndarray, np.ndarray, float]:
    """Return loadings, noise variances and the deviance of one row, by Rubin and Thayer's EM."""
    variance, identity = np.diag(covariance), np.eye(principal_axes.shape[1])
    loadings = principal_axes * math.sqrt(0.5)
    noise_variance = variance - np.sum(loadings**2, axis=1)
    for _ in range(EM_ITERATION_COUNT):
        scaled = loadings.T / noise_variance
        precision = identity + scaled @ loadings
        factor_covariance = np.linalg.inv(precision)
        regression = factor_covariance @ scaled
        cross = covariance @ regression.T
        deviance = np.log(noise_variance).sum() + np.linalg.slogdet(precision)[1]
        deviance += np.sum(variance / noise_variance) - np.sum(scaled.T * cross)
        loadings = cross @ np.linalg.inv(factor_covariance + regression @ cross)
        noise_variance = np.maximum(variance - np.sum(loadings * cross, axis=1), MIN_VARIANCE / 2)
    return loadings, noise_variance, deviance


def initialize_state(
    rng: Generator, prior: ResolvedPrior, data: FactorData, start: StartingPoint, m: int
) -> ChainState:
    """Partition the rows by k-means, and give every component the shared loadings."""
    scores = start.interval_score[data.interval_index]
    (row_count, latent_count), factor_count = scores.shape, start.loadings.shape[1]
    label = _find_nearest(scores, scores[rng.choice(row_count, m, replace=m > row_count)])
    for _ in range(K_MEANS_ITERATION_COUNT - 1):
        label = _find_nearest(scores, _average_by_label(scores, label, m))

    scaled = start.loadings.T / start.noise_variance
    covariance = np.linalg.inv(np.eye(factor_count) + scaled @ start.loadings)
    factors = scores @ (covariance @ scaled).T
    factors += rng.standard_normal(factors.shape) @ np.linalg.cholesky(covariance).T
    residuals = np.hstack([scores - factors @ start.loadings.T, factors])
    intercept = _average_by_label(residuals, label, m)
    variance = np.mean((residuals - intercept[label]) ** 2, axis=0) + MIN_VARIANCE
    variance[:latent_count] += HIDDEN_VARIANCE_FRACTION * start.hidden_variance
    mean = np.pad(start.mean, (0, factor_count))

    capacity = m if prior.fixed_components else CAPACITY_FACTOR * m + CAPACITY_MARGIN
    components = Components(
        m=np.array([m]),
        log_weight=np.zeros(capacity),
        intercept=np.pad(mean + intercept, [(0, capacity - m), (0, 0)]),
        loadings=np.tile(start.loadings, (capacity, 1, 1)),
        log_precision=np.tile(-np.log(variance), (capacity, 1)),
        scale_score=rng.standard_normal(capacity),
    )
    band, coefficients = data.basis.band, data.initial_coefficients
    band_variance = np.bincount(band, coefficients**2) / np.bincount(band)
    hyperparameters = Hyperparameters(
        intercept_mean=mean,
        intercept_precision=1 / (intercept.var(axis=0) + 0.01 * variance),
        shared_loadings=np.array(start.loadings, order="C"),
        loading_precision=np.full(latent_count, prior.LOADING_SCALE.median**-2),
        shared_loading_precision=1 / (np.mean(start.loadings**2, axis=0) + MIN_VARIANCE),
        log_precision_mean=-np.log(variance),
        log_precision_slope=np.zeros(len(mean)),
        log_precision_precision=np.full(len(mean), prior.LOG_PRECISION_SCALE.median**-2),
        basis_coefficients=coefficients.copy(),
        band_precision=1 / np.maximum(band_variance, prior.BAND_SCALE.median**2),
    )
    if not prior.hyperpriors:
        _fix_hyperparameters(prior, hyperparameters)
    return ChainState(
        components=components,
        hyperparameters=hyperparameters,
        log_slope=start.log_slope.copy(),
        label=label,
        factors=factors.astype(np.float32),
    )


def _fix_hyperparameters(prior: ResolvedPrior, hyperparameters: Hyperparameters) -> None:
    """Without hyperpriors, the components are independent given σ."""
    hyperparameters.intercept_mean[:] = hyperparameters.shared_loadings[:] = 0
    hyperparameters.intercept_precision[:] = prior.mu_precision
    hyperparameters.loading_precision[:] = prior.SHARED_LOADING_SCALE.median**-2
    hyperparameters.log_precision_precision[:] = 1 / get_log_nu_moments(prior)[1]


def add_rows(state: ChainState, scores: np.ndarray, is_retained: np.ndarray) -> ChainState:
    """Extend `state` from the rows `is_retained` to all rows of `scores`, by nearest centroid."""
    m, latent_count = state.components.m[0], scores.shape[1]
    occupied = np.unique(state.label)
    centroids = _average_by_label(scores[is_retained], state.label, m)[occupied]
    label = occupied[_find_nearest(scores, centroids)]
    factors = state.components.intercept[:, latent_count:].astype(np.float32)[label]
    label[is_retained], factors[is_retained] = state.label, state.factors
    return state._replace(label=label, factors=np.ascontiguousarray(factors))


def _find_nearest(points: np.ndarray, centroids: np.ndarray) -> np.ndarray:
    batches = np.array_split(points, 1 + len(points) * len(centroids) // 2**16)
    half_norms = 0.5 * np.sum(centroids**2, axis=1)
    return np.concatenate([(batch @ centroids.T - half_norms).argmax(axis=1) for batch in batches])


def _average_by_label(points: np.ndarray, label: np.ndarray, m: int) -> np.ndarray:
    sums = np.reshape([np.bincount(label, column, m) for column in points.T], (-1, m))
    return np.ascontiguousarray(sums.T) / np.maximum(np.bincount(label, minlength=m), 1)[:, None]
