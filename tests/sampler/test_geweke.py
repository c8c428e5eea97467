"""The generic test accepts an exact conjugate update and rejects a wrong one."""

import numpy as np
import pytest

from mixdc.sampler.geweke import compute_z_scores, simulate_chains


class NormalModel:
    def sample_state(self, rng):
        return rng.normal()

    def sample_data(self, rng, state):
        return rng.normal(state)

    def compute_statistics(self, data, state):
        return {"moments": np.array([state, state**2]), "constant": np.ones(1)}


@pytest.mark.parametrize(("variance", "is_correct"), [(0.5, True), (1.0, False), (np.nan, False)])
def test_compute_z_scores_detects_wrong_posterior_variance(variance, is_correct):
    def move(rng, data, state):
        return rng.normal(data / 2, variance**0.5)

    traces = simulate_chains(np.random.default_rng(1), NormalModel(), [move], 1000, 3)
    z_scores = compute_z_scores(traces)
    assert set(z_scores) == {"moments", "moments 0", "moments 1"}
    assert (max(map(abs, z_scores.values())) < 5) == is_correct
