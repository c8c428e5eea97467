"""Reversible jumps that split a component in two, or merge one with its nearest neighbour.

A split gives a fraction w of the weight to the second child, and separates the children by a
random difference δ around the parent. Unless scales are shared, it narrows both so that each
column keeps its variance. The density barely changes, and labels are integrated out, so splits
are accepted at any sample size.
"""

import math

import numpy as np
from numpy.random import Generator

from mixdc._numba.jit import jit_inline, jit_no_allocation
from mixdc._numba.special import LOG_SQRT_2PI
from mixdc.sampler.component_count import ComponentCountPrior, compute_count_log_prior
from mixdc.sampler.diagonal.density import allocate_workspace
from mixdc.sampler.diagonal.layout import LOG_WEIGHT, Layout
from mixdc.sampler.diagonal.likelihood import compute_log_likelihood
from mixdc.sampler.diagonal.prior_density import (
    PriorParameters,
    compute_component_log_prior,
    compute_log_normalizer,
)
from mixdc.sampler.diagonal.state import ChainState, Transition, TransitionStatistics, Tuning
from mixdc.sampler.diagonal.target import Target

# If the prior, proposal and Jacobian terms exceed this in absolute value, the likelihood is not
# computed. The rule is the same for a split and its merge, so detailed balance holds.
EARLY_REJECTION_LOG_RATIO = 25.0
# The weight of the data in the precision of δ is log-uniform from this value to 1.
MIN_PROPOSAL_PRECISION_FACTOR = 0.1
LOGIT_DISTANCE_WEIGHT = 0.3  # `Target.logit_information` overstates the average information


@jit_inline
def split_or_merge(
    rng: Generator, target: Target, state: ChainState, tuning: Tuning, attempt_count: int
) -> Transition:
    """Propose `attempt_count` jumps, each a split with probability 1/2."""
    layout, prior, information = target.layout, target.prior, target.logit_information
    components, sigma = state.components, state.sigma
    difference, sd = np.zeros(layout.size, np.float64), np.zeros(layout.size, np.float64)
    accepted_count, log_likelihood = 0, math.nan
    for _ in range(0 if prior.component_count.is_fixed else attempt_count):
        m, is_split = len(components), rng.random() < 0.5
        chosen, precision_factor = (
            int(rng.random() * m),
            MIN_PROPOSAL_PRECISION_FACTOR ** rng.random(),
        )
        if not is_split and m == 1:
            continue
        proposed = np.zeros((m + 1 if is_split else m - 1, layout.size), np.float64)
        _copy_rows(components, proposed, m if is_split else chosen)
        if is_split:
            merged, split, fraction = components, proposed, rng.random()
            parent, first, second = components[chosen], proposed[chosen], proposed[m]
            neighbour = chosen
        else:
            merged, split = proposed, components
            neighbour = _find_nearest_component(layout, information, components, chosen)
            first, second = components[neighbour], components[chosen]
            parent = proposed[neighbour - (neighbour > chosen)]
            fraction = _merge_components(layout, prior, first, second, difference, parent)
        data_weight = precision_factor * fraction * (1 - fraction)
        _fill_proposal_scales(layout, prior, information, sigma, parent, data_weight, sd)
        if is_split:
            for p in range(layout.log_precision, layout.size):
                difference[p] = sd[p] * rng.standard_normal()
            _split_component(layout, prior, parent, fraction, difference, first, second)
            if _find_nearest_component(layout, information, proposed, m) != neighbour:
                continue  # no merge would reverse this split

        log_proposal = 0.0
        for p in range(layout.log_precision, layout.size):
            if sd[p] > 0:
                log_proposal -= 0.5 * (difference[p] / sd[p]) ** 2 + math.log(sd[p]) + LOG_SQRT_2PI
        log_jacobian = _compute_log_jacobian(layout, parent, fraction, first, second)
        log_prior = _compute_weight_log_prior(prior.component_count, split)
        log_prior -= _compute_weight_log_prior(prior.component_count, merged)
        log_prior += compute_log_normalizer(layout, prior, sigma)
        for sign, component in ((1, first), (1, second), (-1, parent)):
            # `sd` is no longer needed, and receives the unused gradient.
            log_prior += sign * compute_component_log_prior(layout, prior, sigma, component, sd)
        # Components are unordered: a set of m + 1 has m + 1 times as many orderings as a set of
        # m, and a split selects 1 of m where its merge selects 1 of m + 1.
        log_ratio = math.log(len(merged)) + log_prior + log_jacobian - log_proposal
        if not abs(log_ratio) < EARLY_REJECTION_LOG_RATIO:
            continue

        workspace = allocate_workspace(layout, target.data, len(split))
        no_gradient = np.zeros((0, 0), np.float64)
        if math.isnan(log_likelihood):
            log_likelihood = compute_log_likelihood(target, components, workspace, no_gradient)
        candidate = compute_log_likelihood(target, proposed, workspace, no_gradient)
        log_ratio = candidate - log_likelihood + (log_ratio if is_split else -log_ratio)
        if log_ratio > -rng.standard_exponential():
            components, log_likelihood = proposed, candidate
            accepted_count += 1
    return (
        ChainState(components, sigma, state.occupied_count, math.nan),
        TransitionStatistics(accepted_count=accepted_count, energy_error=0.0),
    )


@jit_no_allocation
def _copy_rows(source: np.ndarray, destination: np.ndarray, skipped_index: int) -> None:
    for k in range(len(source)):
        for p in range(source.shape[1] if k != skipped_index else 0):
            destination[k - (k > skipped_index), p] = source[k, p]


@jit_no_allocation
def _compute_weight_log_prior(prior: ComponentCountPrior, components: np.ndarray) -> float:
    """Return the log prior of m and the log weights, omitting -Σγ, which a jump preserves."""
    m = len(components)
    value = compute_count_log_prior(prior, m) - m * math.lgamma(prior.a / m)
    for k in range(m):
        value += prior.a / m * components[k, LOG_WEIGHT]
    return value


@jit_no_allocation
def _find_nearest_component(
    layout: Layout, logit_information: np.ndarray, components: np.ndarray, k: int
) -> int:
    """Return the index of the other component closest to k, in an approximate Fisher metric."""
    nearest, min_distance = (k + 1) % len(components), math.inf
    for other in range(len(components)):
        first, second, distance = components[k], components[other], 0.0
        for j in range(layout.d):
            p, q = layout.log_precision + j, layout.mean + j
            distance += 0.5 * (first[p] - second[p]) ** 2
            distance += (first[q] - second[q]) ** 2 * math.exp(min(first[p], second[p]))
        for level in range(len(logit_information)):
            p, weight = layout.logit + level, LOGIT_DISTANCE_WEIGHT * logit_information[level]
            distance += weight * (first[p] - second[p]) ** 2
        if other != k and distance < min_distance:
            nearest, min_distance = other, distance
    return nearest


@jit_no_allocation
def _fill_proposal_scales(
    layout: Layout,
    prior: PriorParameters,
    logit_information: np.ndarray,
    sigma: np.ndarray,
    parent: np.ndarray,
    data_weight: float,
    sd: np.ndarray,
) -> None:
    """Overwrite `sd` with the scales of δ: as wide as the prior and the parent's rows allow.

    δ affects the density only at second order, so γ rows constrain it as √γ rows would a mean.
    """
    row_count = data_weight * layout.size * math.sqrt(1 + math.exp(parent[LOG_WEIGHT])) / 2
    for j in range(layout.d):
        p = layout.log_precision + j
        precision, curvature, sd[p] = math.exp(parent[p]), prior.mu_precision, 0.0
        if not prior.has_shared_scales:
            curvature *= precision * sigma[j] ** 2
            sd[p] = math.sqrt(2 / (row_count + prior.nu_shape))
        sd[layout.mean + j] = 1 / math.sqrt(row_count * precision + curvature / 2)
    for level in range(len(logit_information)):
        precision = row_count * logit_information[level] + prior.level_concentration / 2
        sd[layout.logit + level] = 1 / math.sqrt(precision)


@jit_no_allocation
def _split_component(
    layout: Layout,
    prior: PriorParameters,
    parent: np.ndarray,
    fraction: float,
    difference: np.ndarray,
    first: np.ndarray,
    second: np.ndarray,
) -> None:
    """Overwrite the children. If δ leaves them no variance they get NaN, which is rejected."""
    first[LOG_WEIGHT] = parent[LOG_WEIGHT] + math.log1p(-fraction)
    second[LOG_WEIGHT] = parent[LOG_WEIGHT] + math.log(fraction)
    for p in range(layout.log_precision, layout.size):
        centre = parent[p]
        if p < layout.mean and not prior.has_shared_scales:
            mean_difference = difference[p - layout.log_precision + layout.mean]
            between_variance = fraction * (1 - fraction) * mean_difference**2
            centre = -math.log(math.exp(-centre) - between_variance)
        first[p] = centre - fraction * difference[p]
        second[p] = centre + (1 - fraction) * difference[p]


@jit_no_allocation
def _merge_components(
    layout: Layout,
    prior: PriorParameters,
    first: np.ndarray,
    second: np.ndarray,
    difference: np.ndarray,
    parent: np.ndarray,
) -> float:
    """Invert `_split_component`: overwrite `parent` and `difference`, and return the fraction."""
    parent[LOG_WEIGHT] = np.logaddexp(first[LOG_WEIGHT], second[LOG_WEIGHT])
    fraction = math.exp(second[LOG_WEIGHT] - parent[LOG_WEIGHT])
    for p in range(layout.log_precision, layout.size):
        difference[p] = second[p] - first[p]
        parent[p] = first[p] + fraction * difference[p]
    for j in range(0 if prior.has_shared_scales else layout.d):
        p = layout.log_precision + j
        between_variance = fraction * (1 - fraction) * difference[layout.mean + j] ** 2
        parent[p] = -math.log(math.exp(-parent[p]) + between_variance)
    return fraction


@jit_no_allocation
def _compute_log_jacobian(
    layout: Layout, parent: np.ndarray, fraction: float, first: np.ndarray, second: np.ndarray
) -> float:
    """Return log |∂(children) / ∂(parent, w, δ)|."""
    value = -math.log(fraction * (1 - fraction))
    for p in range(layout.log_precision, layout.mean):
        value += first[p] + fraction * (second[p] - first[p]) - parent[p]
    return value
