"""The normal distribution of a row's factors given some of its latent values, and draws from it."""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from mixdc._numba.jit import jit_internal, jit_no_allocation, jit_vectorized
from mixdc._numba.simd import (
    SIMD_WIDTH,
    SimdVector,
    broadcast,
    count_above,
    load,
    store,
)
from mixdc.sampler.factor.blocks import Sweep, compute_precision
from mixdc.sampler.factor.state import ChainState, FactorPrior


class FactorPosterior(NamedTuple):
    """Each component's distribution of f given the conditioning coordinates.

    Coordinates j >= D are the noisy copy of the factors.
    """

    coordinates: np.ndarray  # (conditioning coordinates,)
    mean: np.ndarray  # (m, D + q) marginal
    precision: np.ndarray  # (m, D + q) given f
    cholesky: np.ndarray  # (m, q, q) L
    whitened_loadings: np.ndarray  # (m, D + q, q) L⁻¹ times each coordinate's loadings
    log_normalizer: np.ndarray  # (m,)


@jit_internal
def compute_factor_posterior(
    prior: FactorPrior,
    state: ChainState,
    m: int,
    coordinates: np.ndarray,
    copy_precision: np.ndarray,
) -> FactorPosterior:
    components = state.components
    _, latent_count, factor_count = components.loadings.shape
    size = latent_count + factor_count
    posterior = FactorPosterior(
        coordinates=coordinates,
        mean=np.empty((m, size), np.float32),
        precision=np.empty((m, size), np.float32),
        cholesky=np.empty((m, factor_count, factor_count), np.float64),
        whitened_loadings=np.empty((m, size, factor_count), np.float32),
        log_normalizer=np.zeros(m, np.float64),
    )
    loadings = np.empty((factor_count, size), np.float64)
    used_precision = np.zeros(size, np.float64)
    for k in range(m):
        log_determinant = 0.0
        for j in range(size):
            mean = components.intercept[k, j]
            for r in range(factor_count):
                if j < latent_count:
                    loadings[r, j] = components.loadings[k, j, r]
                    mean += loadings[r, j] * components.intercept[k, latent_count + r]
                else:
                    loadings[r, j] = j == latent_count + r
            posterior.mean[k, j] = mean
            if j < latent_count:
                posterior.precision[k, j] = compute_precision(prior, components.log_precision[k, j])
            else:
                posterior.precision[k, j] = copy_precision[j - latent_count]
        for j in coordinates:
            used_precision[j] = posterior.precision[k, j]
            if j < latent_count:
                log_determinant += min(components.log_precision[k, j], prior.max_log_precision)

        cholesky = posterior.cholesky[k]
        for r in range(factor_count):
            for s in range(r + 1):
                cholesky[r, s] = _weighted_dot(loadings[r], loadings[s], used_precision)
        for r in range(factor_count):
            precision = compute_precision(prior, components.log_precision[k, latent_count + r])
            cholesky[r, r] += precision
            for s in range(r + 1):
                entry = cholesky[r, s]
                for t in range(s):
                    entry -= cholesky[r, t] * cholesky[s, t]
                cholesky[r, s] = math.sqrt(entry) if r == s else entry / cholesky[s, s]
            log_determinant += math.log(precision / cholesky[r, r] ** 2)
            whitened, inverse = loadings[r], 1 / cholesky[r, r]
            for s in range(r):
                entry, earlier = cholesky[r, s], loadings[s]
                for j in range(size):
                    whitened[j] -= entry * earlier[j]
            for j in range(size):
                whitened[j] *= inverse
                posterior.whitened_loadings[k, j, r] = whitened[j]
        posterior.log_normalizer[k] = 0.5 * log_determinant
    return posterior


@jit_vectorized
def _weighted_dot(x: np.ndarray, y: np.ndarray, weight: np.ndarray) -> float:
    result = 0.0
    for j in range(len(x)):
        result += x[j] * y[j] * weight[j]
    return result


@jit_no_allocation
def condition_block(
    posterior: FactorPosterior,
    k: int,
    values: np.ndarray,
    residual: np.ndarray,
    whitened_mean: np.ndarray,
) -> SimdVector:
    """Return component k's log density of `values` (D + q, SIMD_WIDTH), by Woodbury's identity.

    Overwrites `whitened_mean` (q, SIMD_WIDTH) with Lᵀ times the shift of the factors' mean.
    """
    squares = broadcast(values, 0.0)
    for j in posterior.coordinates:
        deviation = load(values, j, 0) - posterior.mean[k, j]
        scaled = deviation * posterior.precision[k, j]
        store(residual, j, 0, scaled)
        squares += scaled * deviation
    loadings, factor_count = posterior.whitened_loadings[k], len(whitened_mean)
    # Two factors at a time halve the loads, and hide the latency of the additions.
    for r in range(0, factor_count, 2):
        s = min(r + 1, factor_count - 1)
        first = second = broadcast(values, 0.0)
        for j in posterior.coordinates:
            scaled = load(residual, j, 0)
            first += loadings[j, np.uint64(r)] * scaled
            second += loadings[j, np.uint64(s)] * scaled
        store(whitened_mean, r, 0, first)
        store(whitened_mean, s, 0, second)
        squares -= first * first
        if s > r:
            squares -= second * second
    return posterior.log_normalizer[k] - 0.5 * squares


@jit_internal
def update_factors(rng: Generator, prior: FactorPrior, sweep: Sweep) -> None:
    """Overwrite `blocks.factors` with draws given the labels and all latent values."""
    state, blocks = sweep.state, sweep.blocks
    _, latent_count, factor_count = state.components.loadings.shape
    coordinates = np.empty(latent_count, np.uint64)
    for j in range(latent_count):
        coordinates[j] = j
    posterior = compute_factor_posterior(
        prior, state, len(blocks.size), coordinates, np.zeros(factor_count, np.float64)
    )
    residual = np.empty((latent_count, SIMD_WIDTH), np.float32)
    shift = np.empty((factor_count, SIMD_WIDTH), np.float32)
    for k in range(len(blocks.size)):
        for block in range(blocks.start[k], blocks.start[k + 1]):
            values = blocks.latent[block * latent_count : (block + 1) * latent_count]
            condition_block(posterior, k, values, residual, shift)
            for lane in range(count_above(load(blocks.weight, block, 0), 0.0)):
                for r in range(factor_count):
                    shift[r, lane] += rng.standard_normal()
            for r in range(factor_count - 1, -1, -1):
                value = load(shift, r, 0)
                for s in range(r + 1, factor_count):
                    value -= posterior.cholesky[k, s, r] * load(shift, s, 0)
                value = value * (1 / posterior.cholesky[k, r, r])
                store(shift, r, 0, value)
                mean = posterior.mean[k, latent_count + r]
                store(blocks.factors, block * factor_count + r, 0, mean + value)
