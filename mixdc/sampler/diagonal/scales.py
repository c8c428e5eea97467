"""The two moves of the column scales σ. They condition on different things, and so complement
each other: the first mixes well if the data determine the precisions, the second if they do not.
"""

import math

import numpy as np
from numpy.random import Generator

from mixdc._numba.jit import jit_inline
from mixdc.sampler.component_count import sample_log_gamma
from mixdc.sampler.diagonal.density import allocate_workspace
from mixdc.sampler.diagonal.likelihood import compute_log_likelihood
from mixdc.sampler.diagonal.prior_density import compute_sigma_log_prior
from mixdc.sampler.diagonal.state import ChainState, Transition, TransitionStatistics, Tuning
from mixdc.sampler.diagonal.target import Target

# The proposal scale of log σ is log-uniform from this value to 1, which needs no adaptation.
MIN_RESCALING_SD = 0.05


@jit_inline
def update_sigma(
    rng: Generator, target: Target, state: ChainState, tuning: Tuning, attempt_count: int
) -> Transition:
    """Update each σ_j given the precisions ν/σ² and the means. Does nothing if scales are shared.

    Their prior density is proportional to (σ²)^shape exp(-rate σ²). Proposing σ² from that Gamma
    distribution leaves only the prior of log σ in the acceptance ratio.
    """
    layout, prior, components, sigma = target.layout, target.prior, state.components, state.sigma
    accepted_count, shape = 0, len(components) * (prior.nu_shape + 0.5)
    for j in range(0 if prior.has_shared_scales else layout.d):
        rate = 0.0
        for k in range(len(components)):
            mean_term = 0.5 * prior.mu_precision * components[k, layout.mean + j] ** 2
            rate += math.exp(components[k, layout.log_precision + j]) * (prior.nu_rate + mean_term)
        for _ in range(attempt_count):
            log_sigma = 0.5 * (sample_log_gamma(rng, shape) - math.log(rate))
            log_ratio = compute_sigma_log_prior(prior, log_sigma)
            log_ratio -= compute_sigma_log_prior(prior, math.log(sigma[j]))
            if log_ratio > -rng.standard_exponential():
                sigma[j] = math.exp(log_sigma)
                accepted_count += 1
    return state, TransitionStatistics(accepted_count=accepted_count, energy_error=0.0)


@jit_inline
def rescale_jointly(
    rng: Generator, target: Target, state: ChainState, tuning: Tuning, attempt_count: int
) -> Transition:
    """Multiply a random σ_j and all components' scales in column j by one factor, holding ν."""
    layout, prior, components, sigma = target.layout, target.prior, state.components, state.sigma
    accepted_count = 0
    if attempt_count and layout.d:
        workspace = allocate_workspace(layout, target.data, len(components))
        no_gradient = np.zeros((0, 0), np.float64)
        log_likelihood = compute_log_likelihood(target, components, workspace, no_gradient)
        for _ in range(attempt_count):
            j, proposed = int(rng.random() * layout.d), components.copy()
            log_factor = rng.standard_normal() * MIN_RESCALING_SD ** rng.random()
            for k in range(len(proposed)):
                proposed[k, layout.log_precision + j] -= 2 * log_factor
            log_sigma = math.log(sigma[j])
            log_prior_ratio = compute_sigma_log_prior(prior, log_sigma + log_factor)
            log_prior_ratio -= compute_sigma_log_prior(prior, log_sigma)
            candidate = compute_log_likelihood(target, proposed, workspace, no_gradient)
            if candidate - log_likelihood + log_prior_ratio > -rng.standard_exponential():
                components, log_likelihood = proposed, candidate
                sigma[j] = math.exp(log_sigma + log_factor)
                accepted_count += 1
    return (
        ChainState(components, sigma, state.occupied_count, math.nan),
        TransitionStatistics(accepted_count=accepted_count, energy_error=0.0),
    )
