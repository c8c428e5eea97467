import numpy as np
import pytest
import statsmodels.api as sm
from scipy import stats

from mixdc.queries import effects
from mixdc.queries.effects import Clusters, EffectEstimate, RowTerms


def build_two_group_terms(is_treated, outcome):
    """No covariates and a regression of zero, so the estimate is a difference of means."""
    indicators = np.array([~is_treated, is_treated], dtype=float)
    zeros = np.zeros(indicators.shape)
    return RowTerms(zeros, indicators, zeros + 1, indicators, outcome[None], zeros[:0])


def build_singletons(row_count):
    return Clusters(np.arange(row_count), np.ones(row_count))


@pytest.fixture
def sample():
    rng = np.random.default_rng(0)
    return np.arange(40) < 12, rng.standard_normal(40)


def test_correct_plug_in_matches_least_squares_with_hc2(sample):
    is_treated, outcome = sample
    expected = sm.OLS(outcome, sm.add_constant(is_treated * 1.0)).fit(cov_type="HC2")
    terms = build_two_group_terms(is_treated, outcome)
    actual = effects.correct_plug_in(terms, np.ones(40), build_singletons(40))
    np.testing.assert_allclose(actual.estimate, expected.params[1])
    np.testing.assert_allclose(actual.variance, expected.bse[1] ** 2)
    np.testing.assert_allclose(actual.effective_cluster_count, 12)


def test_correct_plug_in_removes_any_linear_error_of_the_regression(sample):
    is_treated, x = sample[0], sample[1] + sample[0]
    terms = build_two_group_terms(is_treated, 3 * is_treated + 5 * x - 1)
    terms = terms._replace(representer=terms.representer * np.exp(x), covariates=x[None])
    actual = effects.correct_plug_in(terms, np.ones(40), build_singletons(40))
    np.testing.assert_allclose(actual.estimate, 3)


def test_compute_leave_one_out_weights_matches_a_conjugate_posterior(sample):
    x = sample[1][:10]
    draws = stats.norm.ppf((np.arange(4000) + 0.5) / 4000, x.mean(), 10**-0.5)
    actual = draws @ effects.compute_leave_one_out_weights(stats.norm.logpdf(x, draws[:, None]))
    np.testing.assert_allclose(actual, (x.sum() - x) / 9, atol=2e-3)


def test_correct_plug_in_treats_frequencies_as_repeats_and_copies_as_one_cluster(sample):
    terms, counts = build_two_group_terms(*sample), np.arange(40) % 3 + 1
    source = np.repeat(np.arange(40), counts)
    repeated, ones = terms.take(source), np.ones(len(source))
    np.testing.assert_allclose(
        effects.correct_plug_in(terms, counts, Clusters(np.arange(40), counts)),
        effects.correct_plug_in(repeated, ones, build_singletons(len(source))),
    )
    np.testing.assert_allclose(
        effects.correct_plug_in(repeated, ones, Clusters(source, np.ones(40))),
        effects.correct_plug_in(terms, counts, build_singletons(40)),
    )


def test_compute_margins_is_infinite_for_a_level_with_one_row(sample):
    terms = build_two_group_terms(np.arange(40) < 1, sample[1])
    result = effects.correct_plug_in(terms, np.ones(40), build_singletons(40))
    assert effects.compute_margins(result, 0.9).tolist() == [np.inf]


def test_pool_imputations_adds_the_variance_between_tables():
    results = [EffectEstimate(*np.array([[0.0], [x], [2.0], [50.0]])) for x in (1, 2, 3)]
    actual = effects.pool_imputations(results)
    np.testing.assert_allclose([actual.estimate, actual.variance], [[2], [2 + 4 / 3]])


@pytest.mark.parametrize("shift_in_steps", [1, 3, 10])
@pytest.mark.parametrize("seed", range(3))
def test_compute_shift_representer_represents_the_difference_quotient(shift_in_steps, seed):
    """E[D g] = E[α g] for any g and any distribution on a bounded grid."""
    rng, step = np.random.default_rng(seed), 0.1
    values, shift = step * np.arange(21), shift_in_steps * step
    probability, function = rng.dirichlet(np.ones(21)), rng.standard_normal(21)
    lower, upper = effects.clamp_shifts(values, shift, (0, 2))
    indices = np.round(np.array([lower, values, upper]) / step).astype(int)
    expected = probability @ ((function[indices[2]] - function[indices[0]]) / (upper - lower))
    representer = effects.compute_shift_representer(
        np.log(probability[indices]), values, shift, (0, 2)
    )
    assert probability @ (representer * function) == pytest.approx(expected)


def test_compute_shift_representer_tends_to_minus_the_score():
    values, shift = np.linspace(-2, 2, 9), 1e-3
    log_density = stats.norm.logpdf([values - shift, values, values + shift])
    actual = effects.compute_shift_representer(log_density, values, shift, (-9, 9))
    np.testing.assert_allclose(actual, values, atol=1e-5)
