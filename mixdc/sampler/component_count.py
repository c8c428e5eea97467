"""The update of the component count m, given a partition of the rows.

With Dirichlet(a/m) weights, and K occupied components of sizes n_k,

    P(m | partition) ∝ Π(m) m!/(m - K)! Π_k Γ(n_k + a/m)/Γ(a/m)   for m >= K.

The weights and the empty components are integrated out, so the caller redraws both afterwards.
This is the telescoping sampler of Frühwirth-Schnatter, Malsiner-Walli and Grün (2021).
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from mixdc._numba.jit import jit_entry_point, jit_internal, jit_no_allocation
from mixdc.prior import ResolvedPrior

# Proposals have about the conditional's own scale, so this many give a nearly independent draw.
METROPOLIS_STEP_COUNT = 12


class ComponentCountPrior(NamedTuple):
    """The constants of `Prior` that govern m and the weights, in a form that numba accepts."""

    a: float
    a10: float
    tau1: float
    min_components: int  # equals m if `is_fixed`
    is_fixed: bool

    @classmethod
    def from_prior(cls, prior: ResolvedPrior) -> ComponentCountPrior:
        return cls(
            a=prior.a,
            a10=prior.a10,
            tau1=prior.tau1,
            min_components=prior.fixed_components or prior.min_components,
            is_fixed=prior.fixed_components is not None,
        )


@jit_no_allocation
def compute_count_log_prior(prior: ComponentCountPrior, m: int) -> float:
    """Return log Π(m), up to a constant."""
    if m < prior.min_components:
        return -math.inf
    return -prior.a10 * m * math.log(m) ** prior.tau1


@jit_entry_point
def update_component_count(
    rng: Generator, prior: ComponentCountPrior, m: int, sizes: np.ndarray
) -> int:
    """Return m after Metropolis steps on P(m | partition). Zeros in `sizes` are ignored."""
    occupied_count = 0
    for size in sizes:
        occupied_count += size > 0
    current_log_density = _compute_count_log_posterior(prior, m, sizes, occupied_count)
    for _ in range(0 if prior.is_fixed else METROPOLIS_STEP_COUNT):
        distance = 1 + int(rng.standard_exponential() * math.sqrt(occupied_count) / 2)
        proposed_m = m + (distance if rng.random() < 0.5 else -distance)
        log_density = _compute_count_log_posterior(prior, proposed_m, sizes, occupied_count)
        if log_density - current_log_density > -rng.standard_exponential():
            m, current_log_density = proposed_m, log_density
    return m


@jit_no_allocation
def _compute_count_log_posterior(
    prior: ComponentCountPrior, m: int, sizes: np.ndarray, occupied_count: int
) -> float:
    if m < max(occupied_count, 1):
        return -math.inf
    value = compute_count_log_prior(prior, m) + math.lgamma(m + 1.0)
    value -= math.lgamma(m - occupied_count + 1.0)
    for size in sizes:
        if size > 0:
            value += math.lgamma(size + prior.a / m)
    return value - occupied_count * math.lgamma(prior.a / m)


@jit_internal
def sample_log_gamma(rng: Generator, shape: float) -> float:
    """Return the log of a Gamma(shape, 1) variate, which itself underflows for a small shape."""
    return math.log(rng.standard_gamma(shape + 1.0)) - rng.standard_exponential() / shape
