"""Moves of the components' coefficients and precisions, given labels, factors and latent values.

Each latent coordinate is then a linear regression on the factors in each component. One pass over
the rows gives its sufficient statistics. The factors are nearly uncorrelated, so Gibbs steps on
one coefficient at a time mix as well as a joint draw would, at a fraction of its cost.

Where a component has few rows, its coefficients and the shared ones hold each other in place.
So each shared coefficient also moves together with all the components' (Yu and Meng's
interweaving), and so does the scale of their deviations.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from mixdc._numba.jit import jit_internal, jit_no_allocation
from mixdc._numba.simd import SIMD_WIDTH, broadcast, load, reduce_sum, store
from mixdc.sampler.factor.blocks import RowBlocks, Sweep, compute_precision
from mixdc.sampler.factor.conditionals import (
    RANDOM_WALK_SCALE,
    sample_local_precision,
    sample_log_precision,
    sample_normal,
)
from mixdc.sampler.factor.state import ChainState, FactorPrior, LogNormal

# Blocks whose sums are taken together: they stay in the cache, and single precision suffices.
CHUNK_BLOCK_COUNT = 6
# On the log scale. They span posteriors from as wide as the prior to that of thousands of rows.
RESCALING_STEP_SIZES = (1.0, 0.3, 0.1, 0.03)


class SufficientStatistics(NamedTuple):
    """Weighted sums over a component's rows. The design is x = (f, 1), and e is the residual."""

    gram: np.ndarray  # (m, q + 1, q + 1) of x xᵀ
    cross: np.ndarray  # (m, D + q, q + 1) of e x
    squares: np.ndarray  # (m, D + q) of e²


@jit_internal
def _compute_sufficient_statistics(state: ChainState, blocks: RowBlocks) -> SufficientStatistics:
    """`blocks.mean` must be up to date."""
    m, (_, latent_count, factor_count) = len(blocks.size), state.components.loadings.shape
    size, width = latent_count + factor_count, factor_count + 1
    sums = SufficientStatistics(
        gram=np.zeros((m, width, width), np.float64),
        cross=np.zeros((m, size, width), np.float64),
        squares=np.zeros((m, size), np.float64),
    )
    design = np.empty((width, CHUNK_BLOCK_COUNT * SIMD_WIDTH), np.float32)
    residual = np.empty((1, CHUNK_BLOCK_COUNT * SIMD_WIDTH), np.float32)
    for k in range(m):
        for first in range(blocks.start[k], blocks.start[k + 1], CHUNK_BLOCK_COUNT):
            count = min(CHUNK_BLOCK_COUNT, blocks.start[k + 1] - first)
            for b in range(count):
                weight = load(blocks.weight, first + b, 0)
                store(design, factor_count, b * SIMD_WIDTH, weight)
                for r in range(factor_count):
                    factor = load(blocks.factors, (first + b) * factor_count + r, 0)
                    store(design, r, b * SIMD_WIDTH, weight * factor)
            for j in range(size):
                squares = broadcast(design, 0.0)
                for b in range(count):
                    if j < latent_count:
                        index = (first + b) * latent_count + j
                        error = load(blocks.latent, index, 0) - load(blocks.mean, index, 0)
                    else:
                        index = (first + b) * factor_count + j - latent_count
                        error = load(blocks.factors, index, 0) - state.components.intercept[k, j]
                    store(residual, 0, b * SIMD_WIDTH, error)
                    squares += error * error * load(blocks.weight, first + b, 0)
                sums.squares[k, j] += reduce_sum(squares)
                for r in range(width):
                    products = broadcast(design, 0.0)
                    for v in range(0, count * SIMD_WIDTH, SIMD_WIDTH):
                        products += load(design, r, v) * load(residual, 0, v)
                    sums.cross[k, j, r] += reduce_sum(products)

        # A factor is its intercept plus its residual, so their sums give the Gram matrix.
        gram, cross = sums.gram[k], sums.cross[k, latent_count:]
        mean = state.components.intercept[k, latent_count:]
        gram[factor_count, factor_count] = blocks.size[k]
        for r in range(factor_count):
            total = cross[r, factor_count] + mean[r] * blocks.size[k]
            gram[r, factor_count] = gram[factor_count, r] = total
            for s in range(r + 1):
                gram[r, s] = gram[s, r] = cross[r, s] + mean[r] * gram[s, factor_count]
    return sums


@jit_no_allocation
def _add_to_coefficient(
    state: ChainState, sums: SufficientStatistics, k: int, j: int, r: int, change: float
) -> None:
    """Change loading r, or the intercept if r = q, and the residuals' sums with it."""
    gram, cross = sums.gram[k, r], sums.cross[k, j]
    if r == len(gram) - 1:
        state.components.intercept[k, j] += change
    else:
        state.components.loadings[k, j, r] += change
    sums.squares[k, j] += change * (change * gram[r] - 2 * cross[r])
    for s in range(len(gram)):
        cross[s] -= change * gram[s]


@jit_internal
def update_coefficients(rng: Generator, prior: FactorPrior, sweep: Sweep) -> None:
    """Overwrite the intercepts, loadings and precisions. `blocks.mean` is invalid afterwards."""
    state, blocks = sweep.state, sweep.blocks
    components, hyper = state.components, state.hyperparameters
    m, (_, latent_count, factor_count) = len(blocks.size), components.loadings.shape
    sums = _compute_sufficient_statistics(state, blocks)
    precision = np.empty(m, np.float64)
    local_precision = np.empty((m, latent_count + factor_count), np.float64)
    for j in range(latent_count + factor_count):
        for k in range(m):
            precision[k] = compute_precision(prior, components.log_precision[k, j])
            local_precision[k, j] = sample_local_precision(
                rng,
                prior.intercept_degrees_of_freedom,
                hyper.intercept_precision[j],
                components.intercept[k, j] - hyper.intercept_mean[j],
            )
            _update_own_coefficients(rng, state, sums, k, j, precision[k], local_precision[k, j])
        if prior.has_hyperprior:
            _update_shared_coefficients(rng, prior, state, sums, j, precision)
            if j < latent_count and factor_count:
                _rescale_deviations(rng, prior, state, sums, j, precision)
        _shift_log_precisions(rng, prior, state, sums, j)
        for k in range(m):
            mean = hyper.log_precision_mean[j]
            mean += hyper.log_precision_slope[j] * components.scale_score[k]
            components.log_precision[k, j] = sample_log_precision(
                rng,
                components.log_precision[k, j],
                blocks.size[k] / 2,
                max(sums.squares[k, j], 0.0) / 2,
                LogNormal(mean, hyper.log_precision_precision[j]),
                prior.max_log_precision,
            )
    _translate_factors(rng, state, blocks, local_precision)


@jit_internal
def _update_own_coefficients(
    rng: Generator,
    state: ChainState,
    sums: SufficientStatistics,
    k: int,
    j: int,
    precision: float,
    intercept_precision: float,
) -> None:
    """Each loading with the intercept integrated out, and then the intercept."""
    components, hyper = state.components, state.hyperparameters
    gram, cross, last = sums.gram[k], sums.cross[k, j], sums.gram.shape[1] - 1
    deviation = components.intercept[k, j] - hyper.intercept_mean[j]
    variance = 1 / (precision * gram[last, last] + intercept_precision)
    for r in range(last if j < len(hyper.loading_precision) else 0):
        coupling = precision * gram[r, last]
        intercept_gradient = precision * cross[last] - intercept_precision * deviation
        gradient = precision * cross[r] - coupling * variance * intercept_gradient
        gradient -= hyper.loading_precision[j] * (
            components.loadings[k, j, r] - hyper.shared_loadings[j, r]
        )
        curvature = precision * gram[r, r] - coupling**2 * variance
        change = sample_normal(rng, max(curvature, 0.0) + hyper.loading_precision[j], gradient)
        _add_to_coefficient(state, sums, k, j, r, change)
    gradient = precision * cross[last] - intercept_precision * deviation
    _add_to_coefficient(state, sums, k, j, last, sample_normal(rng, 1 / variance, gradient))


@jit_internal
def _update_shared_coefficients(
    rng: Generator,
    prior: FactorPrior,
    state: ChainState,
    sums: SufficientStatistics,
    j: int,
    precision: np.ndarray,
) -> None:
    """Move each shared coefficient of coordinate j, holding the components' deviations."""
    hyper, last = state.hyperparameters, sums.gram.shape[1] - 1
    for r in range(0 if j < len(hyper.loading_precision) else last, last + 1):
        if r == last:
            current, curvature = hyper.intercept_mean[j], prior.mu_precision
        else:
            current = hyper.shared_loadings[j, r]
            curvature = sample_local_precision(
                rng,
                prior.shared_loading_degrees_of_freedom,
                hyper.shared_loading_precision[r],
                current,
            )
        gradient = -curvature * current
        for k in range(len(precision)):
            curvature += precision[k] * sums.gram[k, r, r]
            gradient += precision[k] * sums.cross[k, j, r]
        change = sample_normal(rng, curvature, gradient)
        if r == last:
            hyper.intercept_mean[j] += change
        else:
            hyper.shared_loadings[j, r] += change
        for k in range(len(precision)):
            _add_to_coefficient(state, sums, k, j, r, change)


@jit_internal
def _rescale_deviations(
    rng: Generator,
    prior: FactorPrior,
    state: ChainState,
    sums: SufficientStatistics,
    j: int,
    precision: np.ndarray,
) -> None:
    """Metropolis steps for `loading_precision[j]`, holding the standardised deviations."""
    loadings, shared = state.components.loadings, state.hyperparameters.shared_loadings[j]
    gradient = curvature = 0.0
    for k in range(len(precision)):
        for r in range(len(shared)):
            scaled = precision[k] * (loadings[k, j, r] - shared[r])
            gradient += scaled * sums.cross[k, j, r]
            for s in range(len(shared)):
                curvature += scaled * sums.gram[k, r, s] * (loadings[k, j, s] - shared[s])

    start = math.log(state.hyperparameters.loading_precision[j])

    def log_density(log_factor: float) -> float:
        change = math.expm1(log_factor)
        distance = start - 2 * log_factor - prior.loading_precision.mean
        log_prior = -0.5 * prior.loading_precision.precision * distance**2
        return change * (gradient - 0.5 * curvature * change) + log_prior

    log_factor = 0.0
    for step_size in RESCALING_STEP_SIZES:
        proposed = log_factor + step_size * rng.standard_normal()
        if log_density(proposed) - log_density(log_factor) > -rng.standard_exponential():
            log_factor = proposed
    state.hyperparameters.loading_precision[j] = math.exp(start - 2 * log_factor)
    change = math.expm1(log_factor)
    for k in range(len(precision)):
        for r in range(len(shared)):
            _add_to_coefficient(state, sums, k, j, r, change * (loadings[k, j, r] - shared[r]))


@jit_internal
def _shift_log_precisions(
    rng: Generator, prior: FactorPrior, state: ChainState, sums: SufficientStatistics, j: int
) -> None:
    """A Metropolis step for σ_j, holding the ratios of the components' precisions."""
    log_precision, mean = state.components.log_precision, state.hyperparameters.log_precision_mean
    last, information = sums.gram.shape[1] - 1, prior.sigma_shape / 4
    for k in range(len(sums.gram)):
        information += sums.gram[k, last, last] / 2
    shift = RANDOM_WALK_SCALE * rng.standard_normal() / math.sqrt(information)
    inverse_sigma = math.exp((mean[j] - prior.log_precision_offset) / 2)
    log_ratio = prior.sigma_shape * shift / 2
    log_ratio -= prior.sigma_rate * inverse_sigma * math.expm1(shift / 2)
    for k in range(len(sums.gram)):
        current = compute_precision(prior, log_precision[k, j])
        proposed = compute_precision(prior, log_precision[k, j] + shift)
        log_ratio += 0.5 * sums.gram[k, last, last] * math.log(proposed / current)
        log_ratio -= 0.5 * sums.squares[k, j] * (proposed - current)
    if log_ratio > -rng.standard_exponential():
        mean[j] += shift
        for k in range(len(sums.gram)):
            log_precision[k, j] += shift


@jit_internal
def _translate_factors(
    rng: Generator, state: ChainState, blocks: RowBlocks, local_precision: np.ndarray
) -> None:
    """Shift a component's factors, and its intercepts back: only the prior can tell."""
    intercept, loadings = state.components.intercept, state.components.loadings
    mean, (_, latent_count, factor_count) = state.hyperparameters.intercept_mean, loadings.shape
    for k in range(len(blocks.size)):
        for r in range(factor_count):
            own = latent_count + r
            curvature = local_precision[k, own]
            gradient = -curvature * (intercept[k, own] - mean[own])
            for j in range(latent_count):
                scaled = local_precision[k, j] * loadings[k, j, r]
                curvature += scaled * loadings[k, j, r]
                gradient += scaled * (intercept[k, j] - mean[j])
            shift = sample_normal(rng, curvature, gradient)
            intercept[k, own] += shift
            for j in range(latent_count):
                intercept[k, j] -= shift * loadings[k, j, r]
            for block in range(blocks.start[k], blocks.start[k + 1]):
                index = block * factor_count + r
                store(blocks.factors, index, 0, load(blocks.factors, index, 0) + shift)
