"""The default model's answers against known truths: small versions of notebook 08's studies."""

import numpy as np
import pandas as pd
import pytest
from support.conditional_study import fit_quietly, replicate_null_effect, replicate_truth
from support.known_truths import simulate_linear

import mixdc

pytestmark = pytest.mark.statistical

SHORT_RUN = {"chains": 4, "draws": 16}


def replicate(name, row_count=800):
    return pd.DataFrame(
        replicate_truth(name, seed, row_count, 100, SHORT_RUN, use_lightgbm=False)
        for seed in range(3)
    ).mean()


def test_predict_is_close_to_ols_on_linear_truth():
    result = replicate("linear, 10 predictors")
    assert np.sqrt(result["mixdc"] / result["OLS"]) < 1.5
    assert 0.8 < result["coverage"] < 0.98


@pytest.mark.parametrize("name", ["nonlinear", "heteroscedastic", "bimodal"])
def test_logpdf_beats_linear_model_on_other_truths(name):
    assert replicate(name)["log score gain"] > 0


def test_predict_removes_most_confounding():
    contrast = replicate_null_effect(1, 1500, 200, SHORT_RUN)
    assert abs(contrast["mixdc"] - contrast["OLS"]) < 0.25 * contrast["unadjusted"]


def test_fit_gives_stable_answers_across_seeds_and_column_orders():
    table = simulate_linear(np.random.default_rng(1), 400, 6).table
    fits = [fit_quietly(table, seed=1), fit_quietly(table.iloc[:, ::-1], seed=2)]
    assert all(fit.converged for fit in fits)
    first, second = (fit.predict("y", table[:100], 0.5) for fit in fits)
    difference = (first.estimate - second.estimate) / ((first.upper - first.lower) / 2)
    assert np.sqrt(np.mean(difference**2)) < 0.2


def test_fit_resolves_collinear_columns():
    rng = np.random.default_rng(1)
    celsius = rng.normal(15, 8, 300)
    table = pd.DataFrame({"C": celsius, "F": 32 + 1.8 * celsius + rng.normal(0, 0.3, 300)})
    incomplete = table.mask(np.arange(300)[:, None] % 6 == np.arange(2))
    fit = fit_quietly(incomplete, seed=1)
    assert fit.predict("F", {"C": [15]}).estimate[0] == pytest.approx(59, abs=0.15)
    errors = [(imputed.F - table.F)[1::6] for imputed in fit.impute(incomplete, 20, seed=1)]
    # With the true parameters, an imputed value errs with standard deviation 0.3 √2 = 0.42.
    assert np.median(np.abs(errors)) / 0.6745 == pytest.approx(0.42, rel=0.25)
    assert fit.sample(20_000, seed=1).F.max() < 3 * table.F.max()


def test_predict_extrapolates_to_unobserved_levels_with_warning():
    rng = np.random.default_rng(1)
    grade = rng.integers(3, 10, 300)
    table = pd.DataFrame({"grade": grade, "score": 10 * grade + rng.normal(0, 5, 300)})
    fit = fit_quietly(table, {"grade": mixdc.Ordinal(range(1, 13))}, seed=1, **SHORT_RUN)
    with pytest.warns(mixdc.DataWarning, match="grade"):
        assert fit.predict("score", {"grade": [12]}).estimate[0] > 100
