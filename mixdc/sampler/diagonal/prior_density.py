"""The prior of a component and of the column scales σ: log densities and draws.

Component k has precision ν_kj/σ_j² in column j, and its mean has precision `mu_precision` × ν_kj.
Under `paper` every ν is 1. Logits are logs of Gamma variates, so their softmax is Dirichlet.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from mixdc._numba.jit import jit_internal, jit_no_allocation
from mixdc.prior import ResolvedPrior
from mixdc.sampler.component_count import ComponentCountPrior, sample_log_gamma
from mixdc.sampler.diagonal.layout import Layout


class PriorParameters(NamedTuple):
    """The constants of `Prior`, in a form that numba accepts."""

    component_count: ComponentCountPrior
    sigma_shape: float
    sigma_rate: float
    mu_precision: float
    nu_shape: float
    nu_rate: float
    level_concentration: float
    has_shared_scales: bool
    max_log_precision: float  # the likelihood clips log precisions at this value

    @classmethod
    def from_prior(cls, prior: ResolvedPrior) -> PriorParameters:
        return cls(
            component_count=ComponentCountPrior.from_prior(prior),
            sigma_shape=prior.sigma_shape,
            sigma_rate=prior.sigma_rate,
            mu_precision=prior.mu_precision,
            nu_shape=prior.nu_shape,
            nu_rate=prior.nu_rate,
            level_concentration=prior.LEVEL_CONCENTRATION,
            has_shared_scales=prior.shared_scales,
            max_log_precision=-2 * math.log(prior.min_scale),
        )


@jit_no_allocation
def compute_sigma_log_prior(prior: PriorParameters, log_sigma: float) -> float:
    """Return the log density of log σ, up to a constant."""
    return -prior.sigma_shape * log_sigma - prior.sigma_rate * math.exp(-log_sigma)


@jit_no_allocation
def compute_component_log_prior(
    layout: Layout,
    prior: PriorParameters,
    sigma: np.ndarray,
    component: np.ndarray,
    gradient: np.ndarray,
) -> float:
    """Return the log density of all but the weight, less `compute_log_normalizer`.

    Adds its gradient to `gradient`.
    """
    value = 0.0
    for j in range(layout.d):
        mean, nu = component[layout.mean + j], 1.0
        if not prior.has_shared_scales:
            log_precision = component[layout.log_precision + j]
            nu = math.exp(log_precision) * sigma[j] ** 2
            value += (prior.nu_shape + 0.5) * log_precision - prior.nu_rate * nu
            rate = prior.nu_rate + 0.5 * prior.mu_precision * mean**2
            gradient[layout.log_precision + j] += prior.nu_shape + 0.5 - rate * nu
        value -= 0.5 * prior.mu_precision * nu * mean**2
        gradient[layout.mean + j] -= prior.mu_precision * nu * mean
    for p in range(layout.logit, layout.size):
        odds = math.exp(component[p])
        value += prior.level_concentration * component[p] - odds
        gradient[p] += prior.level_concentration - odds
    return value


@jit_no_allocation
def compute_log_normalizer(layout: Layout, prior: PriorParameters, sigma: np.ndarray) -> float:
    """Return the terms of a component's log prior density that depend only on σ."""
    value = 0.5 * layout.d * math.log(prior.mu_precision / math.tau)
    value -= (layout.size - layout.logit) * math.lgamma(prior.level_concentration)
    for j in range(0 if prior.has_shared_scales else layout.d):
        value += prior.nu_shape * math.log(prior.nu_rate) - math.lgamma(prior.nu_shape)
        value += (2 * prior.nu_shape + 1) * math.log(sigma[j])
    return value


@jit_internal
def sample_component(
    rng: Generator, layout: Layout, prior: PriorParameters, sigma: np.ndarray, component: np.ndarray
) -> None:
    """Overwrite all but the weight of `component` with a draw from the prior."""
    for j in range(layout.d):
        log_nu = 0.0
        if not prior.has_shared_scales:
            log_nu = sample_log_gamma(rng, prior.nu_shape) - math.log(prior.nu_rate)
        component[layout.log_precision + j] = log_nu - 2 * math.log(sigma[j])
        mean_sd = math.exp(-0.5 * log_nu) / math.sqrt(prior.mu_precision)
        component[layout.mean + j] = mean_sd * rng.standard_normal()
    for p in range(layout.logit, layout.size):
        component[p] = sample_log_gamma(rng, prior.level_concentration)
