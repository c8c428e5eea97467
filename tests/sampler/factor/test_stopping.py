"""The verdict must fail whenever the answers are unstable, whatever the rows look like."""

import numpy as np
import pytest

from mixdc.model import IntervalObservations
from mixdc.prior import Prior
from mixdc.sampler.factor.config import TableShape, build_config
from mixdc.sampler.factor.stopping import (
    MAX_CHAIN_COUNT,
    MAX_LENGTHENING_COUNT,
    PROBE_COUNT,
    Precision,
    StoppingRule,
    build_probes,
    measure_precision,
)
from mixdc.sampler.options import RunOptions


def simulate_answers(chain_count, between_sd=0.0, drift=0.0, probe_count=400):
    rng = np.random.default_rng(1)
    answers = rng.standard_normal((chain_count, 12, probe_count))
    answers += between_sd * rng.standard_normal((chain_count, 1, probe_count))
    answers[:, 6:] += drift
    return answers


@pytest.mark.parametrize("between_sd", [0.0, 0.5, 3.0])
def test_measure_precision_estimates_error_of_pooled_mean(between_sd):
    answers = simulate_answers(16, between_sd)
    expected = np.sqrt(np.mean(answers.mean(axis=(0, 1)) ** 2) / (1 + between_sd**2))
    assert measure_precision(answers).monte_carlo_error == pytest.approx(expected, rel=0.12)


def test_measure_precision_detects_common_drift():
    assert measure_precision(simulate_answers(16)).is_sufficient
    assert not measure_precision(simulate_answers(16, drift=0.4)).is_sufficient


def test_measure_precision_ignores_constant_answers():
    answers = simulate_answers(4, between_sd=3.0)
    answers[..., 5:] = 1.0
    assert not measure_precision(answers).is_sufficient


@pytest.mark.parametrize("index", [np.s_[:1], np.s_[:, :1]])
def test_measure_precision_needs_two_chains_and_two_draws(index):
    assert not measure_precision(simulate_answers(64)[index]).is_sufficient


def test_measure_precision_rejects_nan():
    answers = simulate_answers(64)
    answers[0, 0, 0] = np.nan
    assert not measure_precision(answers).is_sufficient


def test_build_probes_targets_observed_cells_of_varying_columns():
    lower = np.full((200, 3), -np.inf)
    upper = -lower
    lower[:, 0] = upper[:, 0] = 1.0  # constant
    lower[:4, 1] = upper[:4, 1] = np.arange(4)  # mostly missing
    lower[::2, 2], upper[1::2, 2] = 0.0, 0.0  # binary
    levels = np.arange(200, dtype=np.int32)[:, None] % 3 - 1
    probes = build_probes(np.random.default_rng(1), IntervalObservations(lower, upper, levels))
    event, given = (probes.take(np.s_[i * PROBE_COUNT : (i + 1) * PROBE_COUNT]) for i in (1, 2))
    is_target = np.column_stack([event.upper != given.upper, event.levels != given.levels])
    assert np.all(is_target.sum(axis=1) == 1)
    assert is_target.any(axis=0).tolist() == [False, True, True, True]


def build_default_config(**options):
    return build_config(Prior.of("auto"), TableShape(1000, 5, 5, 0), RunOptions(**options))


def test_extend_adds_chains_until_limit():
    config = StoppingRule().extend(build_default_config(), Precision(0.9, 0.0))
    assert (config.chains, config.thin) == (MAX_CHAIN_COUNT, build_default_config().thin)


def test_extend_lengthens_drifting_chains_until_limit():
    rule, configs = StoppingRule(), [build_default_config()]
    while configs[-1]:
        configs.append(rule.extend(configs[-1], Precision(0.1, 0.9)))
    assert configs[-2].thin == configs[0].thin * 2**MAX_LENGTHENING_COUNT


def test_extend_keeps_given_chains_and_draws():
    config = build_default_config(chains=3, draws=50)
    assert StoppingRule().extend(config, Precision(0.9, 0.9)) is None
