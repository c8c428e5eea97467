import numpy as np
import pandas as pd
import pytest
from support import conditional_kernel
from support.effect_study import compute_aipw_scores, simulate_heterogeneous
from support.imputation_study import apply_rubins_rules, run_imputation_replication
from support.replications import summarize_replications
from support.survey_study import draw_sample, estimate_weighted_mean, simulate_population

pytestmark = pytest.mark.filterwarnings("ignore::mixdc.ConvergenceWarning")


def test_summarize_replications_counts_errors_and_coverage():
    results = [
        pd.DataFrame({"method": ["a"], "truth": 1, "estimate": x, "lower": x - 1, "upper": x + 1})
        for x in (0.5, 3.5)
    ]
    actual = summarize_replications(results, ["method"]).loc["a"]
    np.testing.assert_allclose(actual, [1, 4.5**0.5, 3.25**0.5, 2, 0.5])


def test_apply_rubins_rules_matches_a_worked_example():
    # W = 4 / 3 and (1 + 1/3) B = 4 / 3 give 2 × 2² = 8 degrees of freedom, and t = 2.306.
    actual = apply_rubins_rules([1, 2, 3], [4 / 3] * 3, level=0.95)
    np.testing.assert_allclose(actual, 2 + np.array([0, -1, 1]) * 2.306 * (8 / 3) ** 0.5, atol=1e-3)


@pytest.mark.statistical
def test_estimate_weighted_mean_covers_the_population_mean():
    expected = simulate_population().case.mean()
    pooled = draw_sample("oversampled cases", 200_000, seed=0)
    samples = [pooled[first : first + 500] for first in range(0, len(pooled), 500)]
    _, lower, upper = np.transpose([estimate_weighted_mean(s.case, s.weight) for s in samples])
    assert np.mean((lower < expected) & (expected < upper)) == pytest.approx(0.9, abs=0.045)


@pytest.mark.statistical
def test_compute_aipw_scores_removes_confounding():
    table, expected = simulate_heterogeneous(np.random.default_rng(0), 5000)
    scores = pd.Series(compute_aipw_scores(table.drop(columns=["t", "y"]), table.t, table.y, 0))
    raw_difference = table.groupby("t").y.mean().diff().iloc[-1]
    assert abs(scores.mean() - expected) < 3 * scores.sem() < abs(raw_difference - expected) / 3


@pytest.mark.statistical
def test_impute_recovers_a_regression_coefficient():
    run = {"chains": 3, "draws": 8}
    results = [run_imputation_replication("linear", 1000, seed, run) for seed in range(3)]
    actual = summarize_replications(results, ["method"]).loc["mixdc"]
    standard_error = actual.width / 3.92
    assert abs(actual.bias) < 3 * standard_error / np.sqrt(3) < 0.09


def test_compute_loss_and_gradient_matches_finite_differences():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"x": rng.standard_normal(50), "group": rng.choice(["a", "b"], 50)})
    counts = rng.poisson(np.exp(rows.x))
    arguments = (
        conditional_kernel.compute_distances(rows, rows),
        conditional_kernel.compute_count_distances(counts, np.arange(100)),
        counts,
    )

    def evaluate(log_theta):
        return conditional_kernel.compute_loss_and_gradient(log_theta, *arguments)

    expected = [(evaluate(step)[0] - evaluate(-step)[0]) / 0.02 for step in 0.01 * np.eye(3)]
    np.testing.assert_allclose(evaluate(np.zeros(3))[1], expected, rtol=0.01, atol=1e-4)
