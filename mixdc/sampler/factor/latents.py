"""Moves given the labels and factors: intercepts with z integrated out, then z itself."""

import math

import numpy as np
from numpy.random import Generator

from mixdc._numba.jit import jit_internal, jit_no_allocation
from mixdc._numba.simd import SIMD_WIDTH, count_above, load, reduce_sum, store
from mixdc._numba.special import truncated_normal_quantile
from mixdc.sampler.factor.blocks import Sweep, compute_log_mass, compute_precision
from mixdc.sampler.factor.conditionals import RANDOM_WALK_SCALE
from mixdc.sampler.factor.state import (
    ChainState,
    FactorPrior,
)

# Where intervals are finer than this, the Gibbs steps given z are already efficient.
MIN_COARSENESS = 0.25


@jit_internal
def update_intercepts(rng: Generator, prior: FactorPrior, sweep: Sweep) -> None:
    """A Metropolis step for the intercept and precision of each component's coarse coordinates.

    Given z, a component that holds one level of a column moves its intercept in steps of
    1/√rows, although the posterior is as wide as the prior. Here z is integrated out.
    """
    data, state, blocks, statistics = sweep.data, sweep.state, sweep.blocks, sweep.statistics
    components, hyper, latent_count = state.components, state.hyperparameters, len(data.coarseness)
    for k in range(len(blocks.size)):
        for j in range(latent_count):
            if data.coarseness[j] < MIN_COARSENESS:
                continue
            # The rows' information lies between none and that of exact values.
            effective_size = (1 + blocks.size[k]) ** rng.random()
            information = effective_size * math.exp(hyper.log_precision_mean[j])
            shift = rng.standard_normal() * RANDOM_WALK_SCALE
            shift /= math.sqrt(information + hyper.intercept_precision[j])
            current, intercept = components.log_precision[k, j], components.intercept[k, j]
            proposed = current
            if rng.random() < 0.5:
                information = effective_size + hyper.log_precision_precision[j]
                proposed += rng.standard_normal() / math.sqrt(information)

            log_ratio = _log_prior(prior, state, k, j, intercept + shift, proposed)
            log_ratio -= _log_prior(prior, state, k, j, intercept, current)
            for sign, offset, log_precision in ((1.0, shift, proposed), (-1.0, 0.0, current)):
                inverse_sd = math.sqrt(compute_precision(prior, log_precision))
                for block in range(blocks.start[k], blocks.start[k + 1]):
                    index = block * latent_count + j
                    mean = load(blocks.mean, index, 0) + offset
                    log_mass = compute_log_mass(blocks, index, mean, inverse_sd)
                    log_ratio += sign * reduce_sum(log_mass * load(blocks.weight, block, 0))
            statistics.intercept[1] += 1
            if log_ratio > -rng.standard_exponential():
                statistics.intercept[0] += 1
                components.intercept[k, j] += shift
                components.log_precision[k, j] = proposed
                for block in range(blocks.start[k], blocks.start[k + 1]):
                    index = block * latent_count + j
                    store(blocks.mean, index, 0, load(blocks.mean, index, 0) + shift)


@jit_no_allocation
def _log_prior(
    prior: FactorPrior, state: ChainState, k: int, j: int, intercept: float, log_precision: float
) -> float:
    hyper, degrees = state.hyperparameters, prior.intercept_degrees_of_freedom
    square = hyper.intercept_precision[j] * (intercept - hyper.intercept_mean[j]) ** 2
    deviation = log_precision - hyper.log_precision_mean[j]
    deviation -= hyper.log_precision_slope[j] * state.components.scale_score[k]
    return -0.5 * (
        (degrees + 1) * math.log1p(square / degrees)
        + hyper.log_precision_precision[j] * deviation**2
    )


@jit_internal
def update_latent_values(rng: Generator, prior: FactorPrior, sweep: Sweep) -> None:
    """Overwrite `blocks.latent` with truncated normal draws (Albert and Chib)."""
    state, blocks = sweep.state, sweep.blocks
    latent_count = state.components.loadings.shape[1]
    uniform = np.empty((1, SIMD_WIDTH), np.float32)
    for k in range(len(blocks.size)):
        for j in range(latent_count):
            inverse_sd = math.sqrt(compute_precision(prior, state.components.log_precision[k, j]))
            for block in range(blocks.start[k], blocks.start[k + 1]):
                index = block * latent_count + j
                lower, upper = load(blocks.lower, index, 0), load(blocks.upper, index, 0)
                if not count_above(upper - lower, 0.0):
                    store(blocks.latent, index, 0, lower)
                    continue
                _fill_uniform(rng, uniform)
                mean = load(blocks.mean, index, 0)
                latent = truncated_normal_quantile(
                    load(uniform, 0, 0), lower, upper, mean, inverse_sd
                )
                store(blocks.latent, index, 0, latent)


@jit_internal
def _fill_uniform(rng: Generator, uniform: np.ndarray) -> None:
    """One double-precision draw has the bits for two single-precision ones, inside (0, 1)."""
    for lane in range(0, SIMD_WIDTH, 2):
        bits = np.int64(rng.random() * 2.0**46)
        uniform[0, lane] = ((bits >> 23) + 0.5) * 2.0**-23
        uniform[0, lane + 1] = ((bits & (2**23 - 1)) + 0.5) * 2.0**-23
