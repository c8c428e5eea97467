"""`paper` and `journal` match their exact posteriors on eight rows, and a wrong prior does not.

The exact values come from summing over all 4,140 partitions of the rows, with quadrature for the
parameters. notebooks/04_mcmc repeats that calculation for `paper`.
"""

import numpy as np
import pandas as pd
import pytest

import mixdc

pytestmark = pytest.mark.statistical

ROWS = pd.DataFrame({"y": [0, 0, 1, 0, 4, 5, 4, 4], "x": [1.0, 1.3, 0.8, 1.1, 4.2, 3.9, 4.4, 1.2]})
COLUMNS = {"y": mixdc.Ordinal(range(6)), "x": "continuous"}
QUERIES = pd.DataFrame({"y": [0, 4, 2, 5], "x": [1.0, 4.0, 2.5, 0.0]})
EXPECTED_PMF = {  # of m, from 1 to 8
    "paper": [0.00217, 0.44667, 0.27026, 0.13404, 0.06789, 0.03555, 0.01914, 0.01052],
    "journal": [0.00133, 0.50974, 0.25634, 0.11677, 0.05581, 0.02797, 0.01455, 0.00778],
}
EXPECTED_LOGPDF = {
    "paper": [-1.5663, -2.8044, -5.0656, -5.3314],
    "journal": [-1.3605, -2.5567, -5.1359, -5.759],
}
# Absolute for P(m), relative for the densities, of which the last two are in the tails. They are
# constants, so a sampler that mixes worse fails instead of widening them.
TOLERANCE = np.array([0.012] * 8 + [0.02, 0.02, 0.05, 0.05])
BATCH_COUNT = 40


def estimate_errors(model, prior, draw_count):
    """Return the errors in P(m) and in the densities, and their batch-means standard errors."""
    fit = mixdc.fit(ROWS, COLUMNS, model, prior, 1, warmup=200, draws=draw_count, thin=1, seed=1)
    density_ratios = np.exp(fit.logpdf(QUERIES, per_draw=True)[0] - EXPECTED_LOGPDF[model])
    errors = np.hstack(
        [(fit.m.T == np.arange(1, 9)) - np.array(EXPECTED_PMF[model]), density_ratios - 1]
    )
    batch_means = errors.reshape(BATCH_COUNT, -1, len(TOLERANCE)).mean(axis=1)
    return batch_means.mean(axis=0), batch_means.std(axis=0, ddof=1) / np.sqrt(BATCH_COUNT)


@pytest.mark.parametrize("model", ["paper", "journal"])
def test_fit_matches_exact_posterior(model, effort):
    error, standard_error = estimate_errors(model, None, 120_000 * effort)
    tolerance = TOLERANCE / np.sqrt(effort)
    np.testing.assert_array_less(standard_error, tolerance / 3)
    np.testing.assert_array_less(abs(error), tolerance)


@pytest.mark.parametrize("fault", [{"a10": 0.6}, {"sigma_shape": 1.618}])
def test_fit_with_wrong_prior_misses_exact_posterior(fault):
    error, standard_error = estimate_errors("paper", mixdc.Prior(**fault), 40_000)
    assert np.any(abs(error) > np.maximum(TOLERANCE, 4 * standard_error))
