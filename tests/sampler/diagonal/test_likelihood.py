"""The compiled likelihood, gradient and integrator, against plain NumPy."""

from copy import deepcopy
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats

from mixdc._numba.jit import jit_entry_point
from mixdc.model import IntervalObservations
from mixdc.prior import Prior
from mixdc.sampler.diagonal.density import allocate_workspace
from mixdc.sampler.diagonal.encoding import MAX_PAIR_COUNT, encode_observations
from mixdc.sampler.diagonal.layout import LOG_WEIGHT
from mixdc.sampler.diagonal.likelihood import ROWS_PER_FLUSH, compute_log_likelihood
from mixdc.sampler.diagonal.simulation import SimulationDesign, evaluate_log_likelihood
from mixdc.sampler.diagonal.state import Tuning
from mixdc.sampler.diagonal.sweep import Schedule, run_sweep
from mixdc.sampler.diagonal.target import MAX_SINGLE_PRECISION_ROWS


def build_design(model="journal", min_components=3, min_scale=None, row_count=150, **shape):
    prior = Prior.of(model, Prior(min_components=min_components, min_scale=min_scale))
    return SimulationDesign(prior, row_count, dtype=np.float64, **shape)


DESIGNS = {
    "paper": build_design("paper"),
    "journal": build_design(),
    "several vectors": build_design(min_components=37),
    "high min_scale": build_design(min_scale=0.7),
    "only nominal": build_design(edges=(), continuous_count=0, level_counts=(2, 5)),
    "only continuous": build_design(continuous_count=2, level_counts=()),
}
each_design = pytest.mark.parametrize("design", DESIGNS.values(), ids=DESIGNS)


def simulate(design, seed=1):
    rng = np.random.default_rng(seed)
    state = design.sample_state(rng)
    return state, design.sample_observations(rng, state)


def compute_reference_log_likelihood(design, components, observations):
    layout, row_count = design.layout, len(observations.lower)
    terms = np.tile(components[:, LOG_WEIGHT], (row_count, 1))
    sds = np.exp(-0.5 * components[:, layout.log_precisions]).clip(min=design.prior.min_scale)
    for j, (lower, upper) in enumerate(
        zip(observations.lower.T, observations.upper.T, strict=True)
    ):
        mean, sd, is_point = components[:, layout.mean + j], sds[:, j], lower == upper
        a, b = ((end[:, None] - mean) / sd for end in (lower, upper))
        terms[is_point] += stats.norm.logpdf(a[is_point]) - np.log(sd)
        low, high = special.log_ndtr(np.where(a > 0, [-b, -a], [a, b])[:, ~is_point])
        terms[~is_point] += high + np.log(-np.expm1(low - high))
    level_ranges = pairwise(np.cumsum([layout.logit, *design.level_counts]))
    for codes, (start, stop) in zip(observations.levels.T, level_ranges, strict=True):
        log_probabilities = special.log_softmax(components[:, start:stop], axis=1)
        terms[codes >= 0] += log_probabilities.T[codes[codes >= 0]]
    return special.logsumexp(terms, axis=1).sum()


@jit_entry_point
def compute_gradient(target, components):
    workspace = allocate_workspace(target.layout, target.data, len(components))
    gradient = components.copy()
    compute_log_likelihood(target, components, workspace, gradient)
    return gradient


@each_design
@settings(derandomize=True, deadline=None, max_examples=8)
@given(seed=st.integers(0, 10**6), shift=st.sampled_from([0, 0, 40]))
def test_compute_log_likelihood_matches_reference(design, seed, shift):
    state, (lower, upper, levels) = simulate(design, seed)
    observations = IntervalObservations(lower + shift, upper + shift, levels)
    expected = compute_reference_log_likelihood(design, state.components, observations)
    actual = evaluate_log_likelihood(design.build_target(observations), state)
    assert actual == pytest.approx(expected, rel=1e-9, abs=1e-7)


@pytest.mark.parametrize(
    "design",
    [*DESIGNS.values(), build_design(row_count=3 * ROWS_PER_FLUSH)],
    ids=[*DESIGNS, "several flushes"],
)
def test_compute_log_likelihood_gradient_matches_finite_differences(design):
    """The single-precision gradient, against differences in double precision."""
    state, observations = simulate(design)
    target, components = design.build_target(observations), state.components
    single = replace(design, dtype=np.float32).build_target(observations)
    actual, expected, step = compute_gradient(single, components), np.empty_like(components), 1e-5
    for index in np.ndindex(components.shape):
        original, values = components[index], []
        for components[index] in (original + step, original - step):
            values.append(evaluate_log_likelihood(target, state))
        components[index], expected[index] = original, (values[0] - values[1]) / (2 * step)
    np.testing.assert_allclose(actual, expected, atol=1e-5 * design.row_count)


def run_rejected_trajectory(rng, target, state, step_size):
    tuning = Tuning(step_size, 2, log_acceptance_offset=-np.inf, stop_flag=np.zeros(1, bool))
    return run_sweep(rng, target, state, tuning, Schedule(hamiltonian=1))


@each_design
def test_run_trajectories_has_third_order_energy_error(design):
    """A wrong force from the prior or the masses would leave the sampler exact, but slow."""
    state, observations = simulate(design)
    target = design.build_target(observations)

    def measure_error(step_size):
        rng = np.random.default_rng(1)
        results = [run_rejected_trajectory(rng, target, state, step_size) for _ in range(10)]
        return np.std([statistics.hamiltonian.energy_error for _, statistics in results])

    # A third-order error falls 64-fold, and that of a wrong force 4-fold.
    assert 56 < measure_error(0.008) / measure_error(0.002) < 72


@each_design
def test_run_trajectories_keeps_state_on_rejection(design):
    state, observations = simulate(design)
    expected, target = deepcopy(state), design.build_target(observations)
    actual, _ = run_rejected_trajectory(np.random.default_rng(1), target, state, 0.3)
    np.testing.assert_equal(actual[:2], expected[:2])


def test_compute_log_likelihood_in_single_precision_is_accurate_up_to_row_limit():
    """Only differences matter, between states that are both plausible under the posterior."""
    design = build_design(row_count=20_000, continuous_count=0)
    state, observations = simulate(design)
    targets = [replace(design, dtype=dtype).build_target(observations) for dtype in ("f4", "f8")]
    factor, rng, errors = MAX_SINGLE_PRECISION_ROWS / design.row_count, np.random.default_rng(1), []
    state.components[:, LOG_WEIGHT] += np.log(factor)
    for _ in range(100):
        nearby = state._replace(
            components=rng.normal(state.components, MAX_SINGLE_PRECISION_ROWS**-0.5)
        )
        single, double = (evaluate_log_likelihood(target, nearby) for target in targets)
        errors.append(factor * (single - double))
    assert 0 < np.std(errors) < 2 * np.finfo(np.float32).eps * MAX_SINGLE_PRECISION_ROWS < 1


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.integers(200, 3000), st.lists(st.integers(1, 9), min_size=1, max_size=30))
def test_encode_observations_covers_each_level_and_weight_once(n, level_counts):
    levels = np.random.default_rng(n).integers(-1, level_counts, (n, len(level_counts)), np.int32)
    observations = IntervalObservations(np.empty((n, 0)), np.empty((n, 0)), levels)
    level_start = np.cumsum([0, *level_counts])
    data = encode_observations(observations, np.ones(n), level_start, np.float32)
    assert 0 < len(data.pairs) <= MAX_PAIR_COUNT and data.codes.shape[1] <= len(level_counts)
    indicators = list(np.eye(data.offsets.pair, dtype=int))
    for first, second in data.pairs:
        indicators.append(indicators[first] + indicators[second])
    indicators = np.array(indicators)
    codes = np.where(levels < 0, data.offsets.missing, levels + level_start[:-1])
    expected = indicators[codes].sum(axis=1) + indicators[data.offsets.weight]
    assert np.array_equal(indicators[data.codes].sum(axis=1), expected)
