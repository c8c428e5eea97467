"""The stopping rule accepts mixed chains, and cannot be passed by uninformative rows."""

import numpy as np
import pandas as pd
import pytest
from arviz_stats.base import array_stats

import mixdc
from mixdc.model import IntervalObservations
from mixdc.sampler.diagonal.chain import Chain
from mixdc.sampler.diagonal.stopping import PROBE_ROW_COUNT, StoppingRule

PROBES = [f"log_density_{i}" for i in range(PROBE_ROW_COUNT)]
RULE = StoppingRule(probes=None)


def simulate_traces(shape=(2, 500), separated=(), constant=(), separation=1.35):
    rng = np.random.default_rng(1)
    traces = {name: rng.normal(size=shape) for name in ("m", "occupied", "log_likelihood", *PROBES)}
    for name in separated:
        traces[name].flat[traces[name].size // 2 :] += separation
    traces |= {name: np.ones(shape) for name in constant}
    return traces | {"acceptance_rate": np.full(shape, 0.8)}


@pytest.mark.parametrize("shape", [(2, 500), (1, 1001)])
@pytest.mark.parametrize("constant", [(), ("m", "occupied", *PROBES[5:]), PROBES])
def test_has_converged_accepts_mixed_chains(shape, constant):
    assert RULE.has_converged(simulate_traces(shape, constant=constant))


@pytest.mark.parametrize("shape", [(2, 500), (1, 1001)])
@pytest.mark.parametrize("name", ["log_likelihood", "m", PROBES[0]])
def test_has_converged_rejects_any_high_r_hat(name, shape):
    traces = simulate_traces(shape, separated=[name])
    assert 1.2 < array_stats.rhat(traces[name].ravel()[:1000].reshape(2, -1)) < 1.35
    assert not RULE.has_converged(traces)


@pytest.mark.parametrize(
    ("separated", "constant"),
    [(["log_likelihood"], ()), (PROBES[:10], ()), (PROBES[:2], PROBES[2:])],
    ids=["log-likelihood", "minority of probes", "other probes constant"],
)
def test_has_converged_rejects_moderate_r_hat(separated, constant):
    traces = simulate_traces(separated=separated, constant=constant, separation=0.8)
    assert all(1.05 < array_stats.rhat(traces[name]) < 1.2 for name in separated)
    assert not RULE.has_converged(traces)


@pytest.mark.parametrize(
    "changes",
    [
        {"m": np.repeat([[3], [4]], 500, axis=1)},
        {"log_likelihood": np.full((2, 500), np.nan)},
        {"acceptance_rate": np.zeros((2, 500))},
    ],
    ids=["different constants", "NaN", "no accepted trajectory"],
)
def test_has_converged_rejects_degenerate_trace(changes):
    assert not RULE.has_converged(simulate_traces() | changes)


@pytest.mark.parametrize("shape", [(2, 3), (1, 1)])
def test_has_converged_rejects_too_few_draws(shape):
    assert not RULE.has_converged(simulate_traces(shape))


@pytest.mark.parametrize("complete_count", [3, 2 * PROBE_ROW_COUNT])
def test_from_observations_prefers_complete_rows_and_omits_empty_ones(complete_count):
    values = np.arange(complete_count + 11.0)[:, None]
    lower, upper, levels = values.copy(), values.copy(), np.zeros(values.shape, np.int32)
    levels[:11], lower[0], upper[0] = -1, -np.inf, np.inf
    observations = IntervalObservations(lower, upper, levels)
    probes = StoppingRule.from_observations(np.random.default_rng(1), observations).probes
    assert len(np.unique(probes.lower)) == len(probes.lower) and np.isfinite(probes.lower).all()
    assert len(probes.lower) == min(complete_count + 10, PROBE_ROW_COUNT)
    assert np.sum(probes.levels >= 0) == min(complete_count, PROBE_ROW_COUNT)


@pytest.mark.filterwarnings("ignore::mixdc.DataWarning")
@pytest.mark.parametrize("dominant_value", [np.nan, 0], ids=["missing", "dominant"])
def test_fit_reports_separated_chains_despite_frequent_row(dominant_value, monkeypatch):
    """The second chain sees other counts of the rare rows, so only those rows disagree."""
    data = pd.DataFrame({"y": [dominant_value, *range(5, 15)], "count": [10_000] + [20] * 10})
    iterate = Chain.iterate

    def iterate_on_other_counts(chain, *arguments):
        data = chain.target.data
        if chain.rng.bit_generator.seed_seq.spawn_key == (1,) and 20 in data.counts:
            counts = data.counts.copy()
            counts[counts == 20] = [35] * 5 + [5] * 5
            chain.target = chain.target._replace(data=data._replace(counts=counts))
        return iterate(chain, *arguments)

    monkeypatch.setattr(Chain, "iterate", iterate_on_other_counts)
    with pytest.warns(mixdc.ConvergenceWarning):
        fit = mixdc.fit(
            data, {"y": mixdc.Ordinal(range(15))}, "paper", draws=300, weights="count", seed=1
        )
    probe_r_hats = fit.diagnostics().filter(like="log_density", axis="index").r_hat
    assert not fit.converged and probe_r_hats.median() > 1.2
