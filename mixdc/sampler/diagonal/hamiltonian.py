"""Hamiltonian Monte Carlo on all components at once, given m. See `integrator` for the dynamics."""

import math

from numpy.random import Generator

from mixdc._numba.jit import jit_inline
from mixdc.sampler.diagonal.density import allocate_workspace
from mixdc.sampler.diagonal.integrator import (
    PRECISION_MASS_MARGIN,
    MassParameters,
    apply_drift,
    apply_kick,
    compute_kinetic_energy,
    initialize_integrator,
)
from mixdc.sampler.diagonal.likelihood import compute_log_likelihood
from mixdc.sampler.diagonal.state import ChainState, Transition, TransitionStatistics, Tuning
from mixdc.sampler.diagonal.target import Target

# Kicks alternate between 2b and 2 - 2b steps, with b at both ends. The leapfrog has b = 1/2; a
# stronger middle kick cancels most of its energy error.
END_KICK = 0.42


@jit_inline
def run_trajectories(
    rng: Generator, target: Target, state: ChainState, tuning: Tuning, attempt_count: int
) -> Transition:
    """Propose `attempt_count` trajectories in turn. Shared scales also move `state.sigma`."""
    layout, prior = target.layout, target.prior
    components, sigma, log_likelihood = state.components, state.sigma, state.log_likelihood
    precision_mass, precision_mass_slope = prior.nu_shape + PRECISION_MASS_MARGIN, 0.5
    if prior.has_shared_scales:
        precision_mass, precision_mass_slope = target.total_count / 2 + prior.sigma_shape, 0.0
    masses = MassParameters(
        precision_mass=precision_mass,
        precision_mass_slope=precision_mass_slope,
        sigma=sigma,
        logit_information=target.logit_information,
    )
    workspace = allocate_workspace(layout, target.data, len(components))
    accepted_count, energy_error = 0, 0.0
    for _ in range(attempt_count):
        integrator = initialize_integrator(rng, layout, prior, masses, components)
        energy_error = -compute_kinetic_energy(layout, prior, masses, integrator)
        proposed_log_likelihood, log_posterior = 0.0, 0.0
        for step in range(tuning.step_count + 1):
            if step:
                apply_drift(layout, prior, masses, integrator, tuning.step_size)
            proposed_log_likelihood = compute_log_likelihood(
                target, integrator.components, workspace, integrator.force
            )
            kick = 2 - 2 * END_KICK if step % 2 else 2 * END_KICK
            if step == 0 or step == tuning.step_count:
                kick = END_KICK
            log_prior = apply_kick(layout, prior, sigma, integrator, kick * tuning.step_size)
            log_posterior = proposed_log_likelihood + log_prior
            if step == 0:
                energy_error += log_posterior
                log_likelihood = proposed_log_likelihood
            if tuning.stop_flag[0] or not math.isfinite(log_posterior):
                log_posterior = math.nan
                break
        energy_error += compute_kinetic_energy(layout, prior, masses, integrator) - log_posterior
        if not math.isfinite(energy_error):
            energy_error = math.inf
        if tuning.log_acceptance_offset - energy_error > -rng.standard_exponential():
            components, log_likelihood = integrator.components, proposed_log_likelihood
            accepted_count += 1
            for j in range(layout.d if prior.has_shared_scales else 0):
                sigma[j] = math.exp(-0.5 * components[0, layout.log_precision + j])
    return (
        ChainState(components, sigma, state.occupied_count, log_likelihood),
        TransitionStatistics(accepted_count=accepted_count, energy_error=energy_error),
    )
