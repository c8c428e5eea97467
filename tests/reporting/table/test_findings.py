"""The report's statistics, on tables simulated from known distributions."""

import numpy as np
import pandas as pd
import pytest

import mixdc
from mixdc.reporting.table.checks import run_checks
from mixdc.reporting.table.columns import ReportColumn, create_columns, format_number
from mixdc.reporting.table.curves import compute_curve
from mixdc.reporting.table.dependence import DependenceModel
from mixdc.reporting.table.selection import select_respondents
from mixdc.reporting.table.simulation import simulate_codes

# The columns are a confounder, two of its effects, its square plus noise, and independent labels.
CONFOUNDER, FIRST, SECOND, CURVED, LABEL = range(5)
LEVELS = ["a", "b", "c"]


def simulate_truth(seed, shape, direct_effect=0.0):
    rng = np.random.default_rng(seed)
    confounder, *noise = rng.normal(size=(4, *shape))
    first = confounder + noise[0]
    second = confounder + direct_effect * first + noise[1]
    labels = rng.integers(3, size=shape)
    return np.stack([confounder, first, second, confounder**2 + noise[2], labels], axis=-1)


def create_observed_columns(codes):
    columns = [
        ReportColumn(str(j), mixdc.Continuous(), pd.Series(codes[:, j]), 5) for j in range(4)
    ]
    labels = pd.Series(np.take(LEVELS, codes[:, LABEL].astype(int)))
    return [*columns, ReportColumn("label", mixdc.Nominal(LEVELS), labels, 5)]


@pytest.fixture(scope="module")
def codes():
    return simulate_truth(0, (40, 2000))


@pytest.fixture(scope="module")
def model(codes):
    return DependenceModel(create_observed_columns(simulate_truth(1, (2000,))), codes)


def test_rank_pairs_recovers_partial_correlations(model):
    ranking = model.rank_pairs(10).set_index(["i", "j"])
    # The precision matrix of the three normal columns has the rows (3, -1, -1) and (-1, 1, 0).
    assert ranking.estimate[CONFOUNDER, FIRST] == pytest.approx(3**-0.5, abs=0.02)
    expected = {(CONFOUNDER, FIRST), (CONFOUNDER, SECOND), (CONFOUNDER, CURVED)}
    assert set(ranking.index[ranking.lower > 0]) == expected


def test_rank_pairs_keeps_only_the_pairs_of_the_target(model):
    ranking = model.rank_pairs(10, target_index=FIRST)
    assert list(zip(ranking.i, ranking.j, strict=True))[0] == (CONFOUNDER, FIRST)
    assert len(ranking) == 4


@pytest.mark.parametrize(
    ("predictor", "response", "truth"),
    [
        (FIRST, SECOND, np.zeros_like),
        (LABEL, FIRST, np.zeros_like),
        (CONFOUNDER, CURVED, np.square),
    ],
)
def test_compute_curve_recovers_adjusted_means(model, codes, predictor, response, truth):
    curve = compute_curve(model, codes, predictor, response, target_index=response)
    (actual,) = curve.summarize_series()
    assert (np.abs(actual.estimate - truth(curve.positions)) < (actual.upper - actual.lower)).all()


def test_compute_curve_is_not_flattened_by_a_correlated_covariate():
    codes = simulate_truth(0, (20, 2000))
    codes[..., FIRST] = codes[..., CONFOUNDER] + 0.2 * (codes[..., FIRST] - codes[..., CONFOUNDER])
    codes[..., SECOND] = codes[..., FIRST] + 0.1 * (codes[..., SECOND] - codes[..., CONFOUNDER])
    model = DependenceModel(create_observed_columns(codes[0]), codes)
    curve = compute_curve(model, codes, FIRST, SECOND, target_index=SECOND)
    np.testing.assert_allclose(curve.summarize_series()[0].estimate, curve.positions, atol=0.1)


def test_compute_curve_recovers_the_probability_of_each_level(model, codes):
    curve = compute_curve(model, codes, FIRST, LABEL, target_index=LABEL)
    assert curve.conditions == ["= a", "= b", "= c"]
    np.testing.assert_allclose(np.nanmean(curve.draws, axis=0), 1 / 3, atol=0.05)


@pytest.mark.statistical
def test_run_checks_rarely_rejects_the_true_distribution(codes):
    rejection_count = 0
    for seed in range(2, 22):
        columns = create_observed_columns(simulate_truth(seed, (500,)))
        checks = run_checks(columns, codes, np.ones(500), seed)
        rejection_count += checks.marginals.is_departure.any() + checks.pairs.is_departure.any()
    assert rejection_count <= 6  # Binomial(40, 0.05) exceeds 6 with probability 0.003.


def test_run_checks_detects_a_wrong_association(codes):
    columns = create_observed_columns(simulate_truth(1, (2000,), direct_effect=0.5))
    worst = run_checks(columns, codes, np.ones(2000), 0).pairs.iloc[0]
    assert (worst.i, worst.j, worst.is_departure) == (FIRST, SECOND, True)
    assert worst.simulated < worst.observed


def test_run_checks_applies_survey_weights(codes):
    population = simulate_truth(1, (3000,))
    weights = np.where(population[:, LABEL] == 0, 4.0, 1.0)
    is_sampled = np.random.default_rng(0).random(3000) < 1 / weights
    columns, weights = create_observed_columns(population[is_sampled]), weights[is_sampled]
    unweighted = run_checks(columns, codes, np.ones_like(weights), 0).marginals
    assert unweighted.i[unweighted.is_departure].tolist() == [LABEL]
    assert not run_checks(columns, codes, weights, 0).marginals.is_departure.any()


@pytest.mark.statistical
def test_findings_of_a_fit_match_the_truth():
    data = pd.DataFrame(simulate_truth(0, (600,))[:, :3], columns=["confounder", "first", "second"])
    fit = mixdc.fit(data, chains=2, warmup=100, draws=40, seed=0)
    columns = create_columns(fit, data, min_cell_count=5)
    ranking = DependenceModel(columns, simulate_codes(fit, columns, seed=0)).rank_pairs(3)
    actual = ranking.sort_values(["i", "j"]).estimate
    np.testing.assert_allclose(actual, [3**-0.5, 3**-0.5, 0], atol=3 / np.sqrt(600))


def test_select_respondents_repeats_rows_and_drops_zero_weights():
    data = pd.DataFrame({"x": ["a", "b", "c"], "count": [2, 1, 3], "weight": [1.0, 2.0, 0.0]})
    actual = select_respondents(data, weights="count", survey_weights="weight", seed=0)
    assert actual.rows.x.tolist() == ["a", "a", "b"]
    assert actual.weights.tolist() == [1, 1, 2]


@pytest.mark.parametrize(
    ("value", "resolution", "expected"),
    [(48213.7, 700, "48,200"), (1996.2, 2, "1996"), (-0.001, 0.03, "0.00"), (-1.26, 0.1, "−1.3")],
)
def test_format_number_rounds_to_the_resolution(value, resolution, expected):
    assert format_number(value, resolution) == expected
