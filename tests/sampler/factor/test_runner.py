"""Whole runs of the factor sampler: reproducibility, options, stages and mixing."""

import numpy as np
import pytest

from mixdc.exceptions import InputError
from mixdc.model import IntervalObservations
from mixdc.prior import Prior
from mixdc.sampler import parallel
from mixdc.sampler.dispatch import sample_posterior
from mixdc.sampler.factor import config, data
from mixdc.sampler.factor.knots import choose_knots
from mixdc.sampler.options import RunOptions

CORRELATION = 0.6
SHORT_RUN = {"chains": 3, "warmup": 10, "draws": 4, "thin": 1}


def simulate_observations(row_count, seed=0):
    """A normal column, a binary one with that latent correlation, and an unrelated nominal one."""
    rng = np.random.default_rng(seed)
    x, z = rng.multivariate_normal([0, 0], [[1, CORRELATION], [CORRELATION, 1]], row_count).T
    return IntervalObservations(
        lower=np.column_stack([x, np.where(z > 0, 0, -np.inf)]),
        upper=np.column_stack([x, np.where(z > 0, np.inf, 0)]),
        levels=rng.choice(3, (row_count, 1), p=[0.2, 0.5, 0.3]).astype(np.int32),
    )


def sample(observations, counts=None, prior=None, **options):
    counts = np.ones(len(observations.lower)) if counts is None else counts
    prior = Prior.of("auto", prior)
    return sample_posterior(observations, counts, [3], prior, RunOptions(**options), seed=1)


def assert_same_draws(actual, expected):
    np.testing.assert_equal(actual.draws.to_arrays(), expected.draws.to_arrays())


def compute_conditional_probability(draws, x):
    """Each draw's P(z > 0 | x)."""
    query = IntervalObservations(
        lower=np.array([[x, 0], [x, -np.inf]]),
        upper=np.array([[x, np.inf], [x, np.inf]]),
        levels=np.full((2, 1), -1, np.int32),
    )
    return np.exp(np.subtract(*draws.log_density(query).T))


def test_sample_posterior_is_independent_of_thread_count(monkeypatch):
    expected = sample(simulate_observations(100), **SHORT_RUN)
    monkeypatch.setattr(parallel, "get_thread_count", lambda: 1)
    assert_same_draws(sample(simulate_observations(100), **SHORT_RUN), expected)


def test_sample_posterior_is_independent_of_row_order_and_grouping():
    observations, counts = simulate_observations(50), np.arange(50) % 3 + 1
    shuffled = np.random.default_rng(1).permutation(np.repeat(np.arange(50), counts))
    actual = sample(observations.take(shuffled), **SHORT_RUN)
    assert_same_draws(actual, sample(observations, counts.astype(float), **SHORT_RUN))


def test_sample_posterior_is_independent_of_level_codes():
    observations = simulate_observations(100)
    recoded = observations._replace(levels=np.array([2, 0, 1], np.int32)[observations.levels])
    expected, actual = (
        sample(rows).draws.log_density(rows).mean(axis=0) for rows in (observations, recoded)
    )
    # A posterior standard deviation is about 0.25 here, and the Monte Carlo error under 0.2 of it.
    assert np.sqrt(np.mean((actual - expected) ** 2)) < 0.07


@pytest.mark.parametrize("m", [1, 4])
def test_sample_posterior_keeps_fixed_component_count(m):
    result = sample(simulate_observations(100), prior=Prior(fixed_components=m), **SHORT_RUN)
    assert np.all(result.draws.m == m)
    assert np.all(result.traces["occupied"] <= m)


@pytest.mark.parametrize(
    "settings",
    [
        {"factors": 0},
        {"hyperpriors": False},
        {"hyperpriors": False, "shared_scales": True},
        {"cutpoints": False, "warps": False},
    ],
)
def test_sample_posterior_recovers_dependence_without_an_addition(settings):
    draws = sample(simulate_observations(600), prior=Prior(**settings), chains=2, draws=20).draws
    # The truth is Φ(0.75) = 0.773, and the standard error about 0.03.
    assert compute_conditional_probability(draws, 1.0).mean() == pytest.approx(0.773, abs=0.09)


def test_sample_posterior_reports_sampler_statistics():
    traces = sample(simulate_observations(200), chains=2).traces
    assert 0.5 < traces["acceptance_rate"].mean() < 1
    assert 0.2 < traces["acceptance_rate_intercepts"].mean() < 1
    assert not traces["diverging"].any()


def test_sample_posterior_weights_copies_beyond_expansion_limit(monkeypatch):
    monkeypatch.setattr(data, "MAX_EXPANDED_ROW_COUNT", 600)
    observations = simulate_observations(300)
    counts = np.where(observations.levels[:, 0] == 0, 4e6, 1e6)
    draws = sample(observations, counts, chains=2, draws=10).draws
    unbounded = np.full((1, 2), np.inf)
    query = IntervalObservations(-unbounded, unbounded, np.zeros((1, 1), np.int32))
    expected = np.average(observations.levels[:, 0] == 0, weights=counts)
    assert np.exp(draws.log_density(query)).mean() == pytest.approx(expected, abs=0.03)


@pytest.mark.statistical
def test_sample_posterior_mixes_among_many_rows():
    """Chains from 1 and from 30 components agree with the truth at n = 20,000."""
    observations = simulate_observations(20_000)
    assert len(observations.lower) >= config.STAGE_GROWTH * config.MIN_STAGE_ROW_COUNT
    for m in (1, 30):
        draws = sample(observations, chains=2, draws=16, init_components=m).draws
        probability = compute_conditional_probability(draws, 1.0)
        assert probability.mean() == pytest.approx(0.7734, abs=0.015)
        assert 0.002 < probability.std() < 0.012  # 0.004 in the parametric model


def test_sample_posterior_rejects_run_beyond_memory_limit():
    with pytest.raises(InputError, match="GB"):
        sample(simulate_observations(100), chains=256, draws=10**7)


def test_choose_knots_brackets_gap_between_clusters():
    x = np.random.default_rng(1).uniform(0, 0.1, (203, 1)) + (np.arange(203)[:, None] % 2)
    observations = IntervalObservations(x, x, np.empty((203, 0), np.int32))
    knots = choose_knots(observations, np.ones(203), Prior.of("auto")).origin
    inside = knots[(x[x < 0.5].max() < knots) & (knots < x[x > 0.5].min())]
    np.testing.assert_allclose(inside, [0.1, 1.0], atol=0.02)
