"""Hamiltonian dynamics with position-dependent masses.

A large or narrow component is determined far more precisely than the others, and its size and
width change along a trajectory. So each parameter's mass follows its Fisher information:

    root r, where γ = softplus(r/2)²    1
    log precision                       γ/2 + the prior's curvature, or n/2 if scales are shared
    mean                                (γ + 1) × precision + the prior's curvature
    logit                               (γ + 1) × information + the prior's curvature

No mass depends on its own parameter, so the kinetic energy of each line has an exact flow. A
symmetric composition of these flows is reversible and preserves volume, as the leapfrog does.

If scales are shared, component 0 holds the force and momentum of each log precision.
"""

import math
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from mixdc._numba.jit import jit_internal, jit_no_allocation
from mixdc.sampler.diagonal.layout import LOG_WEIGHT, Layout
from mixdc.sampler.diagonal.prior_density import (
    PriorParameters,
    compute_component_log_prior,
    compute_sigma_log_prior,
)

# The prior's curvature in a log precision grows exponentially above the mode. This margin keeps
# the steps of small components stable there.
PRECISION_MASS_MARGIN = 4.0
MIN_SOFTPLUS_ARGUMENT = -40.0  # below it, softplus equals exp in double precision


class IntegratorState(NamedTuple):
    components: np.ndarray  # (m, size)
    momentum: np.ndarray  # (m, size); the entry at LOG_WEIGHT belongs to the root
    force: np.ndarray  # (m, size), likewise
    root: np.ndarray  # (m,)
    gamma: np.ndarray  # (m,)
    log_weight_derivative: np.ndarray  # (m,) d log γ / d r


class MassParameters(NamedTuple):
    precision_mass: float  # the part of a log precision's mass that does not depend on γ
    precision_mass_slope: float  # its derivative by γ
    sigma: np.ndarray  # (d,)
    logit_information: np.ndarray  # (levels,)


@jit_internal
def initialize_integrator(
    rng: Generator,
    layout: Layout,
    prior: PriorParameters,
    masses: MassParameters,
    components: np.ndarray,
) -> IntegratorState:
    """Return a copy of `components` with momenta drawn from their conditional distribution."""
    m = len(components)
    integrator = IntegratorState(
        components=components.copy(),
        momentum=np.zeros(components.shape, np.float64),
        force=np.zeros(components.shape, np.float64),
        root=np.zeros(m, np.float64),
        gamma=np.zeros(m, np.float64),
        log_weight_derivative=np.zeros(m, np.float64),
    )
    for k in range(m):
        log_weight = components[k, LOG_WEIGHT]
        integrator.root[k] = log_weight
        if log_weight > 2 * MIN_SOFTPLUS_ARGUMENT:
            softplus = math.exp(log_weight / 2)
            integrator.root[k] = 2 * (softplus + math.log(-math.expm1(-softplus)))
    _flow_roots(integrator, 0.0)
    for k in range(m):
        for p in range(layout.size):
            mass = _compute_mass(layout, prior, masses, integrator, k, p)[0]
            integrator.momentum[k, p] = math.sqrt(mass) * rng.standard_normal()
    return integrator


@jit_no_allocation
def compute_kinetic_energy(
    layout: Layout, prior: PriorParameters, masses: MassParameters, integrator: IntegratorState
) -> float:
    """Return minus the log density of the momenta, up to a constant."""
    energy = 0.0
    for k in range(len(integrator.root)):
        for p in range(layout.size):
            mass = _compute_mass(layout, prior, masses, integrator, k, p)[0]
            if mass != 0:
                energy += 0.5 * (integrator.momentum[k, p] ** 2 / mass + math.log(mass))
    return energy


@jit_no_allocation
def apply_kick(
    layout: Layout,
    prior: PriorParameters,
    sigma: np.ndarray,
    integrator: IntegratorState,
    time: float,
) -> float:
    """Add `time` × the log posterior's gradient to the momenta, and return the log prior.

    On entry `integrator.force` must hold the gradient of the log-likelihood.
    """
    components, force = integrator.components, integrator.force
    log_prior, shape = 0.0, prior.component_count.a / len(components)
    for k in range(len(components)):
        log_prior += compute_component_log_prior(layout, prior, sigma, components[k], force[k])
        gamma, derivative = integrator.gamma[k], integrator.log_weight_derivative[k]
        log_prior += shape * components[k, LOG_WEIGHT] - gamma + math.log(derivative)
        log_jacobian_gradient = 0.5 * (1 - derivative * math.sqrt(gamma) - derivative)
        force[k, LOG_WEIGHT] = (force[k, LOG_WEIGHT] + shape - gamma) * derivative
        force[k, LOG_WEIGHT] += log_jacobian_gradient
    if prior.has_shared_scales:
        for p in range(layout.log_precision, layout.mean):
            log_sigma = -0.5 * components[0, p]
            log_prior += compute_sigma_log_prior(prior, log_sigma)
            force[0, p] += 0.5 * (prior.sigma_shape - prior.sigma_rate * math.exp(-log_sigma))
            for k in range(1, len(components)):
                force[0, p] += force[k, p]
                force[k, p] = 0.0
    for k in range(len(components)):
        for p in range(layout.size):
            integrator.momentum[k, p] += time * force[k, p]
    return log_prior


@jit_no_allocation
def apply_drift(
    layout: Layout,
    prior: PriorParameters,
    masses: MassParameters,
    integrator: IntegratorState,
    time: float,
) -> None:
    """Follow the kinetic energy for `time`: roots, precisions, the rest, precisions, roots."""
    components, momentum = integrator.components, integrator.momentum
    _flow_roots(integrator, time / 2)
    for stage in range(3):
        start, stop = (
            (layout.mean, layout.size) if stage == 1 else (layout.log_precision, layout.mean)
        )
        duration = time if stage == 1 else time / 2
        for k in range(len(components)):
            weight_impulse = 0.0
            for p in range(start, stop):
                mass, weight_derivative, precision_derivative = _compute_mass(
                    layout, prior, masses, integrator, k, p
                )
                if mass == 0:
                    components[k, p] = components[0, p]
                    continue
                inverse_mass = 1 / mass
                velocity = momentum[k, p] * inverse_mass
                components[k, p] += duration * velocity
                impulse = 0.5 * duration * (velocity * velocity - inverse_mass)
                weight_impulse += impulse * weight_derivative
                if precision_derivative != 0:
                    owner = 0 if prior.has_shared_scales else k
                    precision_index = p - layout.mean + layout.log_precision
                    momentum[owner, precision_index] += impulse * precision_derivative
            momentum[k, LOG_WEIGHT] += weight_impulse * integrator.log_weight_derivative[k]
    _flow_roots(integrator, time / 2)


@jit_no_allocation
def _flow_roots(integrator: IntegratorState, time: float) -> None:
    for k in range(len(integrator.root)):
        integrator.root[k] += time * integrator.momentum[k, LOG_WEIGHT]
        x = integrator.root[k] / 2
        log_weight, gamma, derivative = 2 * x, 0.0, 1.0
        if x > MIN_SOFTPLUS_ARGUMENT:
            decay = math.exp(-abs(x))
            softplus = max(x, 0.0) + math.log1p(decay)
            log_weight, gamma = 2 * math.log(softplus), softplus**2
            derivative = (1.0 if x > 0 else decay) / ((1 + decay) * softplus)
        integrator.components[k, LOG_WEIGHT], integrator.gamma[k] = log_weight, gamma
        integrator.log_weight_derivative[k] = derivative


@partial(jit_internal, forceinline=True, _nrt=False)
def _compute_mass(
    layout: Layout,
    prior: PriorParameters,
    masses: MassParameters,
    integrator: IntegratorState,
    k: int,
    p: int,
) -> tuple[float, float, float]:
    """Return a parameter's mass, and its derivatives by log γ and by the log precision.

    The mass is 0 for the copies of a shared log precision, which have no momentum.
    """
    gamma = integrator.gamma[k]
    if p == LOG_WEIGHT:
        return 1.0, 0.0, 0.0
    if p < layout.mean:
        if prior.has_shared_scales and k > 0:
            return 0.0, 0.0, 0.0
        weight_term = masses.precision_mass_slope * gamma
        return masses.precision_mass + weight_term, weight_term, 0.0
    if p >= layout.logit:
        information = masses.logit_information[p - layout.logit]
        return (gamma + 1) * information + prior.level_concentration, gamma * information, 0.0
    j = p - layout.mean
    log_precision = integrator.components[k, layout.log_precision + j]
    precision = math.exp(min(log_precision, prior.max_log_precision))
    scaled_term, constant_term = (gamma + 1) * precision, prior.mu_precision
    if not prior.has_shared_scales:
        scaled_term += prior.mu_precision * precision * masses.sigma[j] ** 2
        constant_term = 0.0
    is_clipped = log_precision >= prior.max_log_precision
    return scaled_term + constant_term, gamma * precision, 0.0 if is_clipped else scaled_term
