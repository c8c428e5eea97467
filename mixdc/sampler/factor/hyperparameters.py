"""Moves that read no rows: the hyperparameters, the number of components and their weights."""

import math

import numpy as np
from numpy.random import Generator

from mixdc._numba.jit import jit_internal
from mixdc.sampler.component_count import sample_log_gamma, update_component_count
from mixdc.sampler.factor.blocks import Sweep
from mixdc.sampler.factor.conditionals import (
    sample_local_precision,
    sample_log_precision,
    sample_normal,
    sample_precision,
)
from mixdc.sampler.factor.state import ChainState, FactorPrior, LogNormal


@jit_internal
def update_hyperparameters(rng: Generator, prior: FactorPrior, sweep: Sweep) -> None:
    """Gibbs steps given the occupied components."""
    state, blocks = sweep.state, sweep.blocks
    _update_log_precision_prior(rng, prior, state, len(blocks.size))
    if prior.has_hyperprior:
        _update_intercept_prior(rng, prior, state, len(blocks.size))
        _update_loading_prior(rng, prior, state, len(blocks.size))


@jit_internal
def _update_intercept_prior(rng: Generator, prior: FactorPrior, state: ChainState, m: int) -> None:
    intercept, hyper = state.components.intercept, state.hyperparameters
    for j in range(intercept.shape[1]):
        current = hyper.intercept_precision[j]
        total = first_moment = second_moment = 0.0
        for k in range(m):
            deviation = intercept[k, j] - hyper.intercept_mean[j]
            local = sample_local_precision(
                rng, prior.intercept_degrees_of_freedom, current, deviation
            )
            total += local
            first_moment += local * deviation
            second_moment += local * deviation**2
        gradient = first_moment - prior.mu_precision * hyper.intercept_mean[j]
        change = sample_normal(rng, total + prior.mu_precision, gradient)
        hyper.intercept_mean[j] += change
        squares = (second_moment + change * (change * total - 2 * first_moment)) / current
        is_factor = j >= len(hyper.loading_precision)
        hyperprior = prior.factor_intercept_precision if is_factor else prior.intercept_precision
        hyper.intercept_precision[j] = sample_precision(rng, current, float(m), squares, hyperprior)


@jit_internal
def _update_loading_prior(rng: Generator, prior: FactorPrior, state: ChainState, m: int) -> None:
    loadings, hyper = state.components.loadings, state.hyperparameters
    _, latent_count, factor_count = loadings.shape
    factor_squares = np.zeros(factor_count, np.float64)
    for j in range(latent_count):
        squares, precision = 0.0, hyper.loading_precision[j]
        for r in range(factor_count):
            local = sample_local_precision(
                rng,
                prior.shared_loading_degrees_of_freedom,
                hyper.shared_loading_precision[r],
                hyper.shared_loadings[j, r],
            )
            total = 0.0
            for k in range(m):
                total += loadings[k, j, r]
            shared = sample_normal(rng, local + m * precision, total * precision)
            hyper.shared_loadings[j, r] = shared
            factor_squares[r] += shared**2 * local / hyper.shared_loading_precision[r]
            for k in range(m):
                squares += (loadings[k, j, r] - shared) ** 2
        hyper.loading_precision[j] = sample_precision(
            rng, precision, float(m * factor_count), squares, prior.loading_precision
        )
    for r in range(factor_count):
        hyper.shared_loading_precision[r] = sample_precision(
            rng,
            hyper.shared_loading_precision[r],
            float(latent_count),
            factor_squares[r],
            prior.shared_loading_precision,
        )


@jit_internal
def _update_log_precision_prior(
    rng: Generator, prior: FactorPrior, state: ChainState, m: int
) -> None:
    components, hyper = state.components, state.hyperparameters
    log_precision, score = components.log_precision, components.scale_score
    mean, slope = hyper.log_precision_mean, hyper.log_precision_slope
    precision = hyper.log_precision_precision
    for k in range(m):
        curvature, gradient = 1.0, 0.0
        for j in range(len(mean)):
            curvature += precision[j] * slope[j] ** 2
            gradient += precision[j] * slope[j] * (log_precision[k, j] - mean[j])
        score[k] = sample_normal(rng, curvature, gradient)
    for j in range(len(mean)):
        average = 0.0
        for k in range(m):
            average += (log_precision[k, j] - slope[j] * score[k]) / m
        # 1/σ has a Gamma prior, and the components supply a log-normal term.
        offset = prior.log_precision_offset
        likelihood = LogNormal((average - offset) / 2, 4 * m * precision[j])
        mean[j] = offset + 2 * sample_log_precision(
            rng, (mean[j] - offset) / 2, prior.sigma_shape, prior.sigma_rate, likelihood, math.inf
        )
        if not prior.has_hyperprior:
            continue
        curvature, gradient = prior.log_precision_slope_precision, 0.0
        for k in range(m):
            curvature += precision[j] * score[k] ** 2
            gradient += precision[j] * score[k] * (log_precision[k, j] - mean[j])
        slope[j] = sample_normal(rng, curvature, gradient)
        squares = 0.0
        for k in range(m):
            squares += (log_precision[k, j] - mean[j] - slope[j] * score[k]) ** 2
        precision[j] = sample_precision(
            rng, precision[j], float(m), squares, prior.log_precision_precision
        )


@jit_internal
def update_weights(rng: Generator, prior: FactorPrior, sweep: Sweep) -> None:
    """The telescoping move: draw m given the partition, then empty components and all weights."""
    state, blocks = sweep.state, sweep.blocks
    components, hyper, occupied = state.components, state.hyperparameters, len(blocks.size)
    proposed = update_component_count(rng, prior.component_count, components.m[0], blocks.size)
    # That update is reversible, so this rejection truncates the prior of m at the capacity.
    if proposed <= len(components.log_weight):
        components.m[0] = proposed
    m = components.m[0]
    for k in range(m):
        size = blocks.size[k] if k < occupied else 0.0
        components.log_weight[k] = sample_log_gamma(rng, prior.component_count.a / m + size)
        components.log_weight[k] *= sweep.adaptation.weight_exponent
    for k in range(occupied, m):
        score = components.scale_score[k] = rng.standard_normal()
        for j in range(len(hyper.intercept_mean)):
            degrees = prior.intercept_degrees_of_freedom
            precision = hyper.intercept_precision[j] * 2 * rng.standard_gamma(degrees / 2) / degrees
            components.intercept[k, j] = hyper.intercept_mean[j] + sample_normal(
                rng, precision, 0.0
            )
            mean = hyper.log_precision_mean[j] + hyper.log_precision_slope[j] * score
            deviation = sample_normal(rng, hyper.log_precision_precision[j], 0.0)
            components.log_precision[k, j] = mean + deviation
        for j in range(len(hyper.loading_precision)):
            for r in range(components.loadings.shape[2]):
                deviation = sample_normal(rng, hyper.loading_precision[j], 0.0)
                components.loadings[k, j, r] = hyper.shared_loadings[j, r] + deviation
