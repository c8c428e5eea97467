"""Whole runs: seeds, threads, Ctrl-C, the settings of m, warm-up and run length."""

import signal
import threading
from copy import deepcopy

import numba
import numpy as np
import pytest

from mixdc.exceptions import InputError
from mixdc.model import IntervalObservations
from mixdc.prior import Prior
from mixdc.sampler.data import merge_duplicate_rows
from mixdc.sampler.diagonal import config, runner, warmup
from mixdc.sampler.diagonal.chain import Chain
from mixdc.sampler.diagonal.simulation import SimulationDesign
from mixdc.sampler.diagonal.stopping import StoppingRule
from mixdc.sampler.dispatch import sample_posterior
from mixdc.sampler.options import RunOptions

DESIGN = SimulationDesign(Prior.of("journal"), row_count=60)
_rng = np.random.default_rng(1)
OBSERVATIONS = DESIGN.sample_observations(_rng, DESIGN.sample_state(_rng))


def run_sampler(prior=DESIGN.prior, observations=OBSERVATIONS, counts=None, seed=1, **options):
    counts = np.ones(len(observations.lower)) if counts is None else counts
    options = RunOptions(**{"chains": 2, "warmup": 10, "draws": 10} | options)
    return sample_posterior(observations, counts, DESIGN.level_counts, prior, options, seed)


def has_equal_draws(first, second):
    expected, actual = first.draws.to_arrays(), second.draws.to_arrays()
    return all(np.array_equal(expected[name], actual[name]) for name in expected)


def start_chain():
    observations, _ = merge_duplicate_rows(OBSERVATIONS, np.ones(DESIGN.row_count))
    stage = warmup.Stage(observations, DESIGN.build_target(OBSERVATIONS), 0)
    return warmup.start_chain(np.random.default_rng(1), stage, 3, np.zeros(1, bool)), stage


def test_sample_posterior_is_independent_of_thread_count(monkeypatch):
    results, thread_names, iterate = [], set(), Chain.iterate

    def record_thread(*arguments):
        thread_names.add(threading.current_thread().name)
        return iterate(*arguments)

    monkeypatch.setattr(Chain, "iterate", record_thread)
    for thread_count in (1, 2, 4):
        monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", thread_count)
        thread_names.clear()
        results.append(run_sampler(chains=4, draws=200))
        assert min(thread_count, 2) <= len(thread_names) <= thread_count
    assert has_equal_draws(results[0], results[1]) and has_equal_draws(results[0], results[2])
    assert not has_equal_draws(results[0], run_sampler(chains=4, draws=200, seed=2))
    assert len(np.unique(results[0].traces["log_likelihood"][:, -1])) == 4


def test_sample_posterior_ignores_order_and_grouping_of_rows():
    counts = np.arange(DESIGN.row_count) % 3
    indices = np.random.default_rng(1).permutation(np.repeat(np.arange(DESIGN.row_count), counts))
    expected = run_sampler(counts=counts)
    assert has_equal_draws(expected, run_sampler(observations=OBSERVATIONS.take(indices)))


@pytest.mark.parametrize("exception", [KeyboardInterrupt, ZeroDivisionError])
def test_sample_posterior_stops_every_chain_on_exception(exception, monkeypatch):
    other_threads, calls, iterate = set(threading.enumerate()), [], Chain.iterate

    def interrupt_first_chain(chain, *arguments):
        calls.append(id(chain))
        if id(chain) == calls[0] and calls.count(id(chain)) == 5:
            if exception is not KeyboardInterrupt:
                raise exception
            signal.raise_signal(signal.SIGINT)
        return iterate(chain, *arguments)

    monkeypatch.setattr(Chain, "iterate", interrupt_first_chain)
    previous_handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(exception):
            run_sampler(chains=3, warmup=10**5)
    finally:
        signal.signal(signal.SIGINT, previous_handler)
    for thread in set(threading.enumerate()) - other_threads:
        if not thread.daemon:  # tqdm's monitor never ends
            thread.join()
    assert len(calls) < 5 * 10**4


def test_chain_iterate_abandons_trajectory_on_stop_flag():
    chain, _ = start_chain()
    chain.adaptation.step_size = 0.01
    assert chain.iterate().hamiltonian.accepted_count == 1
    chain.stop_flag[0] = True
    assert chain.iterate().hamiltonian == (0, np.inf)


@pytest.mark.parametrize("model", ["paper", "journal"])
@pytest.mark.parametrize("m", [1, 7])
def test_sample_posterior_keeps_fixed_component_count(model, m):
    result = run_sampler(Prior.of(model, Prior(fixed_components=m)), init_components=20)
    assert np.all(result.draws.m == m) and np.all(result.traces["occupied"] <= m)
    assert np.ptp(result.traces["log_likelihood"], axis=1).min() > 0


def test_sample_posterior_traces_occupancy_and_transition_statistics(monkeypatch):
    traces = run_sampler(Prior.of("journal", Prior(min_components=9)), warmup=100, draws=200).traces
    assert {trace.shape for trace in traces.values()} == {(2, 200)}
    assert np.all(traces["occupied"] <= traces["m"]) and np.any(traces["occupied"] < traces["m"])
    assert 0.6 < traces["acceptance_rate"].mean() < 0.95 and traces["diverging"].mean() < 0.1
    assert traces["split_merge_count"].sum() > 0

    monkeypatch.setattr("mixdc.sampler.diagonal.chain.MIN_STEP_JITTER", 30.0)
    monkeypatch.setattr("mixdc.sampler.diagonal.chain.MAX_STEP_JITTER", 30.0)
    unstable = run_sampler(warmup=0)
    assert unstable.traces["diverging"].all() and not unstable.traces["acceptance_rate"].any()


def test_sample_posterior_respects_min_components():
    prior = Prior.of("journal", Prior(min_components=9))
    m = run_sampler(prior, draws=150, init_components=1).draws.m
    assert m.min() == 9 < m.max()


def test_sample_posterior_returns_prior_of_m_for_missing_row():
    ends = np.full((1, 2), np.inf)
    missing_row = IntervalObservations(-ends, ends, np.full((1, 1), -1, np.int32))
    prior = Prior.of("paper", Prior(min_components=600))
    excess = run_sampler(prior, missing_row, chains=1, warmup=50, draws=400).draws.m - 600
    assert excess.mean() == pytest.approx(1 / np.expm1(prior.a10), abs=0.6)


@pytest.mark.parametrize("min_scale", [0.01, 0.9])
def test_sample_posterior_stores_clipped_scales_and_their_log_likelihood(min_scale):
    result = run_sampler(Prior.of("journal", Prior(min_scale=min_scale)))
    assert min(result.draws.mixture(s).sd.min() for s in range(20)) >= min_scale - 1e-12
    expected = result.draws.log_density(OBSERVATIONS).sum(axis=1).reshape(result.draws.shape)
    np.testing.assert_allclose(result.traces["log_likelihood"], expected, atol=1e-3)


@pytest.mark.parametrize("warmup_length", [0, 1, 30])
def test_sample_posterior_warms_up_on_growing_subsamples(warmup_length, monkeypatch):
    monkeypatch.setattr(config, "MIN_STAGE_ROWS", 10)
    totals, iterate = [], Chain.iterate

    def record_total(chain, *arguments):
        totals.append(chain.target.total_count)
        return iterate(chain, *arguments)

    monkeypatch.setattr(Chain, "iterate", record_total)
    run_sampler(chains=1, warmup=warmup_length)
    assert totals == sorted(totals) and totals.count(DESIGN.row_count) == warmup_length + 10
    assert len(totals) == (runner.FIRST_STAGE_FACTOR + 1) * warmup_length + 10


@pytest.mark.parametrize(("gain_per_parameter", "is_kept"), [(-2, False), (0.5, False), (2, True)])
def test_run_warmup_keeps_added_components_only_if_they_gain(
    gain_per_parameter, is_kept, monkeypatch
):
    chain, stage = start_chain()
    chain.state = chain.state._replace(log_likelihood=-100.0)
    original = deepcopy(chain.state)

    def add_two_components(chain, stage, iteration_count, max_occupied_count):
        if iteration_count:
            gain = 2 * DESIGN.layout.size * gain_per_parameter
            chain.state = chain.state._replace(occupied_count=5, log_likelihood=-100 + gain)
        yield

    monkeypatch.setattr(warmup, "_run_growth", add_two_components)
    monkeypatch.setattr(Chain, "adapt", lambda chain, learning_rate: None)
    list(warmup.run_warmup(chain, [stage, stage._replace(iteration_count=30)]))
    assert chain.state.occupied_count == (5 if is_kept else original.occupied_count)


def test_sample_posterior_thins_the_same_chain():
    unthinned, thinned = run_sampler(draws=12, thin=1), run_sampler(draws=4, thin=3)
    assert np.array_equal(unthinned.draws.sigma[:, 2::3], thinned.draws.sigma)


def test_sample_posterior_extends_only_default_run_within_budget(monkeypatch):
    shapes, verdicts = [], []

    def report_verdict(rule, traces):
        shapes.append(traces["m"].shape)
        return verdicts.pop(0) if verdicts else False

    monkeypatch.setattr(StoppingRule, "has_converged", report_verdict)
    monkeypatch.setattr(config, "CHEAP_DRAWS", 40)
    monkeypatch.setattr(runner, "MAX_ITERATIONS", 1200)
    assert not run_sampler().converged and shapes == [(2, 10)]
    # The totals after each block are 100, 220, 460, 940 and 1,900 iterations.
    shapes.clear()
    assert not run_sampler(draws=None).converged and shapes == [(2, 40)] * 4

    verdicts += [False, True]
    extended, unthinned = run_sampler(draws=None), run_sampler(draws=100)
    assert extended.converged
    assert np.array_equal(extended.draws.sigma, unthinned.draws.sigma[:, 21::2])


def test_sample_posterior_rejects_run_beyond_memory_limit():
    with pytest.raises(InputError, match="GB.*fewer"):
        run_sampler(draws=10**7, chains=100)


@pytest.mark.parametrize(
    ("name", "value"),
    [("chains", 0), ("warmup", -1), ("draws", 2.5), ("thin", "2"), ("init_components", 10**9)],
)
def test_sample_posterior_rejects_invalid_option_by_name(name, value):
    with pytest.raises(InputError, match=f"^{name} must be an integer"):
        run_sampler(**{name: value})
