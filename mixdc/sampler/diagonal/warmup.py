"""Warm-up: find the components that the data require, and adapt the trajectories.

Surplus components empty sooner than missing ones appear. So each stage first keeps adding
components, and accepts trajectories leniently. That breaks detailed balance, and its draws are
never stored. On large data sets the early stages run on subsamples.
"""

import math
from collections.abc import Iterator, Sequence
from copy import deepcopy
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from mixdc.model.encoding import IntervalObservations
from mixdc.sampler.diagonal.chain import MIN_TRAJECTORY_LENGTH, Adaptation, Chain
from mixdc.sampler.diagonal.initialization import (
    compute_initial_component_count,
    compute_initial_sigma,
    sample_initial_components,
)
from mixdc.sampler.diagonal.layout import LOG_WEIGHT
from mixdc.sampler.diagonal.state import ChainState
from mixdc.sampler.diagonal.target import Target

MAX_GROWTH_ITERATIONS = 60  # the rest of a longer stage only adapts
NARROW_GROWTH_FRACTION = 0.3  # of the first stage's growth iterations
GROWTH_RATE = 0.1  # added components per occupied component and iteration
MAX_ADDED_COMPONENT_SIZE = 4  # in rows, so that an unnecessary component empties quickly
GROWTH_LOG_ACCEPTANCE_OFFSET = 10.0  # far from equilibrium, energy errors are large but harmless
MAX_GROWTH_STEP_COUNT = 12
GROWTH_LEARNING_RATE, INITIAL_LEARNING_RATE, FINAL_LEARNING_RATE = 0.3, 0.18, 0.03
MAX_TRAJECTORY_LENGTH = 20.0
TRAJECTORY_LENGTH_RATIO = 0.7  # to the square root of the mean component size


class Stage(NamedTuple):
    observations: IntervalObservations
    target: Target
    iteration_count: int


def start_chain(rng: Generator, stage: Stage, m: int, stop_flag: np.ndarray) -> Chain:
    observations, target, _ = stage
    sigma = np.full(target.layout.d, compute_initial_sigma(target))
    components = sample_initial_components(rng, target, observations, sigma, m, target.total_count)
    state = ChainState(components, sigma, occupied_count=m, log_likelihood=math.nan)
    return Chain(rng=rng, target=target, state=state, adaptation=Adaptation(), stop_flag=stop_flag)


def run_warmup(chain: Chain, stages: Sequence[Stage]) -> Iterator[None]:
    """Run the `stages`, which have increasing row counts. Yields after each iteration."""
    for stage in stages:
        chain.target = stage.target
        growth_count = min(stage.iteration_count // 2, MAX_GROWTH_ITERATIONS)
        if stage is stages[0]:
            yield from _run_growth(chain, stage, growth_count, math.inf)
            yield from _run_adaptation(chain, stage.iteration_count - growth_count)
            continue
        settling_count = (stage.iteration_count - growth_count) // 3
        yield from _run_adaptation(chain, settling_count)
        original = deepcopy(chain.state)
        yield from _run_growth(chain, stage, growth_count, 2 * original.occupied_count)
        yield from _run_adaptation(chain, settling_count)
        # Among many rows a surplus is slow to empty, so undo additions that do not pay for their
        # parameters, as in Akaike's criterion.
        added_count = chain.state.occupied_count - original.occupied_count
        gain = _normalize_log_likelihood(chain.target, chain.state) - _normalize_log_likelihood(
            chain.target, original
        )
        if gain < added_count * chain.target.layout.size:
            chain.state = original
        yield from _run_adaptation(chain, stage.iteration_count - growth_count - 2 * settling_count)


def _run_growth(
    chain: Chain, stage: Stage, iteration_count: int, max_occupied_count: float
) -> Iterator[None]:
    """Add components up to the limit. With no limit, the first additions are narrow."""
    is_fixed, adaptation = chain.target.prior.component_count.is_fixed, chain.adaptation
    narrow_count = NARROW_GROWTH_FRACTION * iteration_count if math.isinf(max_occupied_count) else 0
    for iteration in range(iteration_count):
        if chain.state.occupied_count < max_occupied_count and not is_fixed:
            _add_components(chain, stage.observations, is_narrow=iteration < narrow_count)
        max_length = MAX_GROWTH_STEP_COUNT * adaptation.step_size
        adaptation.trajectory_length = min(MIN_TRAJECTORY_LENGTH, max_length)
        chain.adapt(GROWTH_LEARNING_RATE, GROWTH_LOG_ACCEPTANCE_OFFSET)
        yield


def _run_adaptation(chain: Chain, iteration_count: int) -> Iterator[None]:
    for rate in np.linspace(INITIAL_LEARNING_RATE, FINAL_LEARNING_RATE, iteration_count).tolist():
        chain.adaptation.trajectory_length = _choose_trajectory_length(chain)
        chain.adapt(rate)
        yield


def _normalize_log_likelihood(target: Target, state: ChainState) -> float:
    log_total_weight = np.logaddexp.reduce(state.components[:, LOG_WEIGHT])
    return state.log_likelihood - target.total_count * log_total_weight


def _choose_trajectory_length(chain: Chain) -> float:
    """Overlapping components exchange rows over distances of the order of their roots, √γ."""
    length = TRAJECTORY_LENGTH_RATIO * math.sqrt(
        chain.target.total_count / chain.state.occupied_count
    )
    return min(max(length, MIN_TRAJECTORY_LENGTH), MAX_TRAJECTORY_LENGTH)


def _add_components(chain: Chain, observations: IntervalObservations, is_narrow: bool) -> None:
    target, (components, sigma, occupied_count, _) = chain.target, chain.state
    added_count = math.ceil(GROWTH_RATE * occupied_count)
    if is_narrow:
        # A few wide components form a separate mode, in which narrow ones cannot survive.
        shortfall = compute_initial_component_count(target.data.counts) - occupied_count
        added_count = max(added_count, math.ceil(shortfall / 3))
        np.minimum(sigma, compute_initial_sigma(target), out=sigma)
        if target.prior.has_shared_scales:
            components[:, target.layout.log_precisions] = -2 * np.log(sigma)
    weight = target.total_count * added_count / (occupied_count + added_count)
    if not is_narrow:
        weight = min(weight / 4, added_count * MAX_ADDED_COMPONENT_SIZE)
    added = sample_initial_components(chain.rng, target, observations, sigma, added_count, weight)
    chain.state = chain.state._replace(components=np.concatenate([components, added]))
