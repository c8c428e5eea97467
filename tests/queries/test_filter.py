"""The filter on synthetic draws, against plain NumPy and against numerical integration."""

from dataclasses import replace
from itertools import pairwise, product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from scipy.special import logsumexp, ndtr

from mixdc.model import IntervalObservations, Query, filter_plan
from mixdc.model.filter import COORDINATE_FORM, FACTOR_FORM
from mixdc.model.filter_plan import FilterPlanner, expand_bounds
from mixdc.queries.conditionals import compute_log_conditionals
from mixdc.queries.means import estimate_means
from mixdc.queries.quantiles import estimate_quantiles
from mixdc.queries.simulation import impute_rows, sample_rows, sample_truncated_normal

pytestmark = pytest.mark.filterwarnings("error")

MISSING = (-np.inf, np.inf)


def build_query(cells, levels=None, given=(), censored=(), target=None):
    """Return a query from rows of (lower, upper) pairs and rows of level codes."""
    bounds = np.array(cells, dtype=float).reshape(len(cells), -1, 2)
    levels = np.array([[]] * len(cells) if levels is None else levels, dtype=np.int32)
    d, c = bounds.shape[1], levels.shape[1]
    observations = IntervalObservations(bounds[..., 0], bounds[..., 1], levels)
    return Query(observations, np.isin(range(d + c), given), np.isin(range(d), censored), target)


def compute_probabilities(draws, query):
    log_factor = np.zeros(len(query.observations.lower))
    return np.exp(compute_log_conditionals(draws, query, log_factor, per_draw=True))


def list_intervals(*edges):
    return list(pairwise([-np.inf, *edges, np.inf]))


def sample_observations(rng, n, d, level_counts):
    """Return rows of points, intervals, tails and missing cells, with many common prefixes."""
    choices = np.array(
        [(-0.5, -0.5), (1.2, 1.2), (-0.3, 0.4), (0.4, np.inf), (-np.inf, -1), MISSING]
    )
    bounds = choices[rng.integers(np.arange(d) % 3, 2 + 2 * (np.arange(d) % 3), (n, d))]
    bounds[rng.random((n, d)) < 0.1] = MISSING
    levels = rng.integers(-1, level_counts, (n, len(level_counts)))
    return build_query(bounds, levels).observations


def filter_with_numpy(draws, s, observations):
    """Return the log density of one row under draw s, by moment matching on a dense covariance."""
    mixture, d = draws.mixture(s), observations.lower.shape[1]
    (lower,), (upper,) = expand_bounds(observations, draws.level_start, draws.level_order)
    is_point, is_observed = lower == upper, (lower > -1e12) | (upper < 1e12)
    log_jacobian = 0.0
    for j in range(d):
        if is_point[j]:
            log_jacobian += draws.log_slope[0, s, draws.transform.locate(j, lower[j])[0]]
        lower[j], upper[j] = mixture.to_latent(j, np.array([lower[j], upper[j]]))
    terms = np.log(mixture.weight)
    for i, k in enumerate(range(*draws.component_start[s : s + 2])):
        mean = draws.mean[k]
        covariance = draws.loadings[k] @ draws.loadings[k].T + np.diag(draws.sd[k] ** 2)
        for j in np.lexsort((draws.planner.rank, ~is_point)):
            if not is_observed[j]:
                continue
            sd = np.sqrt(covariance[j, j])
            a, b = (lower[j] - mean[j]) / sd, (upper[j] - mean[j]) / sd
            density_a, density_b = np.exp(-0.5 * np.array([a, b]) ** 2) / np.sqrt(2 * np.pi)
            if is_point[j]:
                mass, shift, reduction = density_a / sd, a, 1.0
            else:
                mass = ndtr(b) - ndtr(a) if a + b < 0 else ndtr(-a) - ndtr(-b)
                shift = (density_a - density_b) / mass
                reduction = shift**2 - (a * density_a - b * density_b) / mass
            gain = covariance[j] / sd
            mean, covariance = mean + shift * gain, covariance - reduction * np.outer(gain, gain)
            terms[i] += np.log(mass)
    return logsumexp(terms) + log_jacobian


def integrate_box(draws, lower, upper):
    """Return a box's mass under a draw with identity transforms, by quasi-Monte Carlo."""
    mixture = draws.mixture(0)
    masses = [
        stats.multivariate_normal(mean, loadings @ loadings.T + np.diag(sd**2), seed=0).cdf(
            upper, lower_limit=lower
        )
        for mean, sd, loadings in zip(mixture.mean, mixture.sd, mixture.loadings, strict=True)
    ]
    return mixture.weight @ masses


def make_correlated_pair(make_draws, correlation):
    """Return one standard bivariate normal."""
    draws = make_draws(2, q=1, m=(1,), noise=np.sqrt(1 - correlation), spread=0, warps=False)
    return replace(draws, loadings=np.abs(draws.loadings))


@pytest.mark.parametrize(("q", "form"), [(0, FACTOR_FORM), (3, FACTOR_FORM), (3, COORDINATE_FORM)])
def test_log_density_matches_numpy_moment_matching(make_draws, monkeypatch, q, form):
    monkeypatch.setattr(filter_plan, "MAX_BISECTIONS", ())
    monkeypatch.setattr(FilterPlanner, "_choose_form", lambda *_: form)
    draws = make_draws(6, (3, 1, 4), q, m=(2, 33, 1))
    observations = sample_observations(np.random.default_rng(0), 400, 6, (3, 1, 4))
    actual = draws.log_density(observations)
    for s, i in product(range(3), range(0, 400, 16)):
        expected = filter_with_numpy(draws, s, observations.take([i]))
        assert actual[s, i] == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize("noise", [0.6, 0.003])
def test_log_density_of_points_is_the_multivariate_normal(make_draws, noise):
    draws = make_draws(5, q=2, m=(1,), noise=noise, warps=False)
    covariance = draws.loadings[0] @ draws.loadings[0].T + noise**2 * np.eye(5)
    normal = stats.multivariate_normal(draws.mean[0], covariance, seed=0)
    points = normal.rvs(20)
    actual = draws.log_density(build_query(np.stack([points, points], axis=2)).observations)
    np.testing.assert_allclose(actual[0], normal.logpdf(points), atol=1e-7)


@settings(max_examples=10, deadline=None, derandomize=True)
@given(st.integers(0, 1000), st.sampled_from([COORDINATE_FORM, FACTOR_FORM]))
def test_log_density_does_not_depend_on_the_other_rows(make_draws, seed, form):
    draws = make_draws(3, (3,), q=2, m=(2, 3), noise=0.3, seed=seed)
    observations = sample_observations(np.random.default_rng(seed), 30, 3, (3,))
    expected = np.hstack([draws.log_density(observations.take([i])) for i in range(30)])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(FilterPlanner, "_choose_form", lambda *_: form)
        np.testing.assert_allclose(draws.log_density(observations), expected, rtol=1e-9, atol=1e-12)


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.integers(0, 1000), st.sampled_from([0.003, 0.3, 0.8]), st.sets(st.integers(0, 4)))
def test_conditionals_sum_to_one_exactly(make_draws, seed, noise, given_columns):
    draws = make_draws(3, (4, 2), q=3, m=(2, 3), noise=noise, seed=seed)
    supports = [
        list_intervals(0),
        list_intervals(-1, -0.9, 1),
        list_intervals(0.5),
        range(4),
        range(2),
    ]
    rows = list(product(*(x[1:2] if j in given_columns else x for j, x in enumerate(supports))))
    query = build_query([row[:3] for row in rows], [row[3:] for row in rows], [*given_columns])
    np.testing.assert_allclose(compute_probabilities(draws, query).sum(axis=1), 1, rtol=1e-8)


def test_conditionals_of_censored_columns_integrate_to_one(make_draws):
    draws = make_draws(2, q=1, m=(2,), noise=0.5, warps=False)
    nodes, weights = np.polynomial.legendre.leggauss(60)
    cells = [(-np.inf, 0), *((x, x) for x in 4.5 * (nodes + 1))]
    weights = np.append(1, 4.5 * weights)
    query = build_query(list(product(cells, cells)), censored=[0, 1])
    total = compute_probabilities(draws, query) @ np.outer(weights, weights).ravel()
    assert total == pytest.approx(1, abs=1e-9)


def test_log_density_does_not_depend_on_the_order_of_columns(make_draws):
    draws = make_draws(6, q=3, noise=0.4, warps=False)
    draws = replace(draws, sd=draws.sd * [1, 1.3, 0.8, 1.1, 0.7, 1.2])  # Distinct communalities.
    lower, upper, levels = sample_observations(np.random.default_rng(1), 20, 6, ())
    reversed_draws = replace(
        draws, mean=draws.mean[:, ::-1], sd=draws.sd[:, ::-1], loadings=draws.loadings[:, ::-1]
    )
    expected = draws.log_density(IntervalObservations(lower, upper, levels))
    actual = reversed_draws.log_density(
        IntervalObservations(lower[:, ::-1], upper[:, ::-1], levels)
    )
    np.testing.assert_allclose(actual, expected, rtol=1e-9)


def test_single_precision_matches_double_and_sums_to_one(make_draws, monkeypatch):
    draws = make_draws(20, (4,), q=8, noise=0.4)
    lower, upper, _ = sample_observations(np.random.default_rng(0), 10, 20, ())
    upper[:, 0] = lower[:, 0] + 1e-6  # Its two bounds are equal in float32.
    cells = np.stack([lower, upper], axis=2).repeat(4, axis=0)
    levels = np.tile(np.arange(4), 10)[:, None]
    joint, conditional = build_query(cells, levels), build_query(cells, levels, range(20))
    ((_, program),) = draws.planner.build_programs(joint, 100)
    assert program.precision.dtype == np.float32
    totals = compute_probabilities(draws, conditional).reshape(3, 10, 4).sum(axis=2)
    np.testing.assert_allclose(totals, 1, rtol=1e-6)
    actual = compute_probabilities(draws, joint)
    monkeypatch.setattr(filter_plan, "MAX_FLOAT64_COLUMN_COUNT", 100)
    np.testing.assert_allclose(actual, compute_probabilities(draws, joint), rtol=2e-4)


def test_nearly_collinear_columns_use_double_precision(make_draws):
    query = build_query([[(0, 1)] * 20])
    ((_, program),) = make_draws(20, noise=0.003).planner.build_programs(query, 100)
    assert program.precision.dtype == np.float64


def test_narrow_condition_is_filtered_as_a_point_with_little_error(make_draws, monkeypatch):
    cells = [[(x, x + 0.15), (0, np.inf)] for x in (-1.5, 0.3, 1)]
    query = build_query(cells, given=[0])
    actual = compute_probabilities(make_draws(2, warps=False), query)
    monkeypatch.setattr(filter_plan, "MAX_POINT_WIDTH", 0)
    expected = compute_probabilities(make_draws(2, warps=False), query)
    assert 0 < np.abs(actual - expected).max() < 1e-3


@pytest.mark.parametrize("correlation", [0.3, 0.6, 0.9, 0.99, 0.99999])
def test_conditionals_of_two_correlated_intervals_are_accurate(make_draws, correlation):
    draws = make_correlated_pair(make_draws, correlation)
    for condition, bound in product([(0, np.inf), (-0.5, 1), (1.5, np.inf)], [0, 0.7, 2]):
        query = build_query([[condition, (bound, np.inf)]], given=[0])
        joint = integrate_box(draws, [condition[0], bound], [condition[1], np.inf])
        expected = joint / np.diff(ndtr(condition))
        assert compute_probabilities(draws, query)[0] == pytest.approx(expected, abs=2e-3)


@pytest.mark.parametrize("d", [3, 5])
def test_log_density_of_a_small_binary_table_is_accurate(make_draws, d):
    draws = make_draws(d, q=2, m=(2,), noise=0.5, warps=False)
    cells = np.array(list(product(list_intervals(0), repeat=d)))
    expected = [integrate_box(draws, *bounds.T) for bounds in cells]
    actual = compute_probabilities(draws, build_query(cells))[0]
    assert np.abs(actual - expected).sum() / 2 < 0.003


@pytest.mark.parametrize("noise", [0.6, 0.003])
def test_estimate_means_matches_the_distribution_function(make_draws, noise):
    draws = make_draws(3, noise=noise)
    conditions = [[(0.3, 0.3), (-1, 0.5)], [(0, np.inf), MISSING], [(1, 1), (0.2, 0.2)]]
    query = build_query([[*row, MISSING] for row in conditions], given=[0, 1], target=2)
    # The target's value jumps at each edge, and is constant between them.
    edges, values = np.linspace(-3, 3, 70), np.linspace(-2, 3, 71) ** 3
    (actual,) = estimate_means(draws, query, np.repeat(edges, 2), np.repeat(values, 2)[1:-1])
    cells = [[*row, interval] for row in conditions for interval in list_intervals(*edges)]
    masses = compute_probabilities(draws, build_query(cells, given=[0, 1]))
    np.testing.assert_allclose(actual.per_draw, masses.reshape(3, 3, -1) @ values, atol=1e-7)


def test_estimate_means_is_the_linear_regression_in_one_component(make_draws):
    draws, x = make_correlated_pair(make_draws, 0.8), np.array([-1e4, -2, 0.1, 30])
    query = build_query([[(value, value), MISSING] for value in x], given=[0], target=1)
    nodes = np.sinh(np.linspace(-20, 20, 101))
    (actual,) = estimate_means(draws, query, nodes, 5 + 2 * nodes)
    np.testing.assert_allclose(actual.pooled, 5 + 2 * 0.8 * x, rtol=1e-8)


@pytest.mark.parametrize("probability", [1e-9, 0.02, 0.5, 0.9, 1 - 1e-6])
@pytest.mark.parametrize("noise", [0.5, 1e-4])
def test_estimate_quantiles_inverts_the_distribution_function(make_draws, probability, noise):
    draws = make_draws(2, q=1, noise=noise, spread=3)
    conditions = [(x, x) for x in np.linspace(-4, 4, 20)] + [(0, np.inf), (-0.1, 0.2)]
    query = build_query([[cell, MISSING] for cell in conditions], given=[0], target=1)
    (actual,) = estimate_quantiles(draws, query, probability)
    tolerance = 1e-7 * min(probability, 1 - probability) + 1e-14
    for side, s in product([-1, 1], [0, 1, 2, None]):
        roots = (actual.pooled if s is None else actual.per_draw[s]) + side * 1e-9
        cells = [[cell, (-np.inf, root)] for cell, root in zip(conditions, roots, strict=True)]
        query = build_query(cells, given=[0])
        log_cdf = compute_log_conditionals(draws, query, np.zeros(len(cells)), s is not None)
        cdf = np.exp(log_cdf if s is None else log_cdf[s])
        assert np.all(side * (cdf - probability) > -tolerance)


@pytest.mark.parametrize(
    ("correlation", "first", "second"),
    [
        (0.7, (0, np.inf), MISSING),
        (0.7, (3.5, np.inf), MISSING),
        (1 - 0.003**2, (0.2, 0.2), MISSING),
        (1 - 0.003**2, (3, np.inf), MISSING),
        (1 - 0.003**2, (-1, 1), (0.5, np.inf)),
        (1 - 0.003**2, (-np.inf, 3.2), (3, np.inf)),
    ],
)
def test_sample_rows_follows_the_exact_conditional(make_draws, correlation, first, second):
    draws = make_correlated_pair(make_draws, correlation)
    query = build_query([[first, second]], given=[0, 1])
    points, _ = sample_rows(np.random.default_rng(0), draws, query, 5000)
    assert np.all((query.observations.lower <= points) & (points <= query.observations.upper))
    y, sd = np.linspace(max(second[0], -8), 8, 400_001), np.sqrt(1 - correlation**2)
    low, high = ((bound - correlation * y) / sd for bound in first)
    likelihood = stats.norm.pdf(low) if first[0] == first[1] else ndtr(-low) - ndtr(-high)
    cdf = np.cumsum(stats.norm.pdf(y) * likelihood)
    assert stats.kstest(points[:, 1], lambda x: np.interp(x, y, cdf / cdf[-1])).pvalue > 1e-3


@pytest.mark.parametrize("noise", [0.5, 0.003])
def test_impute_rows_restores_the_joint_distribution(make_draws, noise):
    """Rows that are coarsened to signs, and then imputed, are again draws from the model."""
    draws, rng = make_draws(14, (3,), q=5, m=(1,), noise=noise), np.random.default_rng(0)
    unconditional = build_query([[MISSING] * 14], [[-1]])
    expected, levels = sample_rows(rng, draws, unconditional, 4000)
    cells = np.array(list_intervals(0))[(expected > 0).astype(int)]
    cells[:, 0], cells[:, 1] = expected[:, :1], MISSING
    ((actual, actual_levels),) = impute_rows(rng, draws, build_query(cells, levels, range(15)), 1)
    np.testing.assert_array_equal(actual_levels, levels)
    np.testing.assert_array_equal(actual[:, 0], expected[:, 0])
    # Given its cells, an imputed row is exchangeable with the true one.
    signs = np.column_stack([expected[:, 2:] > 0, levels == 0])
    for power in (1, 2):
        differences = (actual**power - expected**power)[:, 1:, None] * signs[:, None]
        z = differences.mean(axis=0) / stats.sem(differences)
        assert np.abs(z).max() < 4.5
    residuals = [
        np.linalg.svd(x - x.mean(axis=0), compute_uv=False)[-1] for x in (actual, expected)
    ]
    assert residuals[0] == pytest.approx(residuals[1], rel=0.1)


@pytest.mark.parametrize("ends", [(40, np.inf), (-41, -40), (-1, 2), (-np.inf, -40), (40, 40.001)])
def test_sample_truncated_normal_is_accurate_in_far_tails(ends):
    bounds = (np.full(2000, float(x)) for x in ends)
    actual = sample_truncated_normal(np.random.default_rng(0), *bounds)
    assert stats.kstest(actual, stats.truncnorm(*ends).cdf).pvalue > 1e-3


@pytest.mark.parametrize("q", [0, 4])
def test_conditionals_sum_to_one_over_a_thousand_levels(make_draws, q):
    draws = make_draws(1, (1000,), q, m=(2, 1))
    draws = replace(draws, mean=draws.mean - 3)
    query = build_query([[(0.3, 0.3)]] * 1000, np.arange(1000)[:, None], given=[0])
    np.testing.assert_allclose(compute_probabilities(draws, query).sum(axis=1), 1, rtol=1e-9)
