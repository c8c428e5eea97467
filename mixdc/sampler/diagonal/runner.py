"""Run the chains in threads until the stopping rule or the budget ends the run."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from mixdc.model import Draws, IntervalObservations
from mixdc.model.diagonal_draws import convert_diagonal_draws
from mixdc.model.transforms import PiecewiseLinearTransform
from mixdc.prior import ResolvedPrior
from mixdc.sampler.data import collapse_narrow_intervals, subsample_rows
from mixdc.sampler.diagonal.chain import Chain
from mixdc.sampler.diagonal.config import (
    MAX_ITERATIONS,
    MAX_OPERATIONS,
    SamplerConfig,
    build_config,
    estimate_pass_operations,
)
from mixdc.sampler.diagonal.layout import LOG_WEIGHT
from mixdc.sampler.diagonal.state import ChainState
from mixdc.sampler.diagonal.stopping import StoppingRule
from mixdc.sampler.diagonal.target import Target, build_target, choose_dtype
from mixdc.sampler.diagonal.warmup import Stage, run_warmup, start_chain
from mixdc.sampler.options import RunOptions
from mixdc.sampler.parallel import run_in_threads
from mixdc.sampler.result import SamplerResult

DIVERGENCE_THRESHOLD = 1000.0  # of the energy error, as in Stan
FIRST_STAGE_FACTOR = 3  # surplus components empty soonest on the smallest subsample


class _StoredDraw(NamedTuple):
    state: ChainState
    # The transition statistics cover the iterations since the previous draw.
    acceptance_rate: float
    diverging: bool
    split_merge_count: int


def sample_diagonal_mixture(
    rng: Generator,
    observations: IntervalObservations,
    counts: np.ndarray,
    level_start: np.ndarray,
    prior: ResolvedPrior,
    options: RunOptions,
) -> SamplerResult:
    """Sample the posterior given distinct rows that occur `counts` times each.

    If `options` gives neither `draws` nor `thin`, a run that has not converged is extended with
    double the thinning, for as long as the budget allows.
    """
    dtype = choose_dtype(counts)
    observations = collapse_narrow_intervals(observations, counts)
    target = build_target(observations, counts, level_start, prior, dtype)
    config = build_config(target, options)
    rule = StoppingRule.from_observations(rng, observations)
    stages: list[Stage] = []
    for fraction in config.subsample_fractions:
        subsample, subsample_counts = subsample_rows(rng, observations, counts, fraction)
        subsample_target = build_target(subsample, subsample_counts, level_start, prior, dtype)
        length = config.warmup * (1 if stages else FIRST_STAGE_FACTOR)
        stages.append(Stage(subsample, subsample_target, length))
    stages.append(Stage(observations, target, config.warmup))

    stop_flag = np.zeros(1, bool)
    chains = [
        start_chain(child, stages[0], config.init_components, stop_flag)
        for child in rng.spawn(config.chains)
    ]
    stored: list[list[_StoredDraw]] = [[] for _ in chains]
    label, iteration_count = "Sampling", 0
    while True:
        jobs = [_advance_chain(*pair, config, stages) for pair in zip(chains, stored, strict=True)]
        block_size = _count_iterations(config, stages, len(stored[0]))
        run_in_threads(jobs, label, block_size, stop_flag, options.progress)
        iteration_count += block_size
        posterior, traces = _collect_draws(target, stored)
        traces |= rule.compute_probe_traces(posterior)
        is_converged = rule.has_converged(traces)

        # The first half of a run that has not converged counts as further warm-up.
        stored = [chain_draws[: len(chain_draws) // 2 : -2][::-1] for chain_draws in stored]
        config, stages = config._replace(thin=2 * config.thin), []
        pass_count = np.mean([chain.adaptation.step_count + 2 for chain in chains])
        iteration_cost = pass_count * estimate_pass_operations(target, posterior.m.mean())
        next_count = iteration_count + _count_iterations(config, stages, len(stored[0]))
        is_affordable = next_count <= min(MAX_ITERATIONS, MAX_OPERATIONS / iteration_cost)
        if is_converged or not (config.is_extensible and is_affordable):
            return SamplerResult(
                prior=prior, draws=posterior, traces=traces, converged=is_converged
            )
        label = "Extending the run"


def _count_iterations(config: SamplerConfig, stages: Sequence[Stage], stored_count: int) -> int:
    warmup_count = sum(stage.iteration_count for stage in stages)
    return config.chains * (warmup_count + (config.draws - stored_count) * config.thin)


def _advance_chain(
    chain: Chain, stored: list[_StoredDraw], config: SamplerConfig, stages: Sequence[Stage]
) -> Iterator[None]:
    """Run the warm-up `stages`, then extend `stored` to `config.draws`. Yields each iteration."""
    yield from run_warmup(chain, stages)
    while len(stored) < config.draws:
        acceptance_rate, is_diverging, split_merge_count = 0.0, False, 0
        for _ in range(config.thin):
            statistics = chain.iterate()
            energy_error = statistics.hamiltonian.energy_error
            acceptance_rate += math.exp(-max(energy_error, 0)) / config.thin
            is_diverging |= energy_error > DIVERGENCE_THRESHOLD
            split_merge_count += statistics.split_merge.accepted_count
            yield
        components, sigma, occupied_count, log_likelihood = chain.state
        state = ChainState(components.copy(), sigma.copy(), occupied_count, log_likelihood)
        stored.append(_StoredDraw(state, acceptance_rate, is_diverging, split_merge_count))


def _collect_draws(
    target: Target, stored: list[list[_StoredDraw]]
) -> tuple[Draws, dict[str, np.ndarray]]:
    """Return the draws with normalized weights and clipped precisions, and their traces."""
    layout, shape = target.layout, (len(stored), len(stored[0]))
    states, *statistics = zip(*(draw for chain in stored for draw in chain), strict=True)
    matrices, sigma, occupied_count, log_likelihood = zip(*states, strict=True)
    m, components = np.array([len(matrix) for matrix in matrices]), np.concatenate(matrices)
    log_totals = np.logaddexp.reduceat(components[:, LOG_WEIGHT], np.cumsum(m) - m)
    components[:, LOG_WEIGHT] -= np.repeat(log_totals, m)
    log_precisions = components[:, layout.log_precisions]
    np.minimum(log_precisions, target.prior.max_log_precision, out=log_precisions)

    identity = PiecewiseLinearTransform.with_knots([np.zeros(1)] * layout.d)
    draws = convert_diagonal_draws(
        m=m.reshape(shape),
        sigma=np.reshape(sigma, (*shape, layout.d)),
        log_slope=np.zeros((*shape, len(identity.origin))),
        components=components,
        basis=np.ones((1, 1)),
        level_start=target.data.level_start,
        segment_origin=identity.origin,
        segment_start=identity.start,
    )
    traces = {
        "m": m,
        "occupied": occupied_count,
        "log_likelihood": log_likelihood - target.total_count * log_totals,
        **dict(zip(_StoredDraw._fields[1:], statistics, strict=True)),
    }
    return draws, {name: np.reshape(values, shape) for name, values in traces.items()}
