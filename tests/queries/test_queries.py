"""Every query is a view of one normalized distribution, so each can be checked by another.

None of this needs a converged chain, so the runs are short.
"""

from itertools import product

import numba
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from scipy.integrate import trapezoid
from scipy.special import logsumexp

import mixdc
from mixdc.model import draws, filter_plan
from mixdc.model.unique_rows import find_unique_rows

pytestmark = pytest.mark.filterwarnings("error", "ignore::mixdc.ConvergenceWarning")

SHORT_RUN = dict(chains=2, warmup=30, draws=6, seed=0, progress=False)
HEALTH = pd.CategoricalDtype(["poor", "fair", "good"], ordered=True)
VALUES = {
    "visits": [0, 2, pd.Interval(1, 4)],
    "wage": [0.8, 2.5, pd.Interval(1.0, np.inf)],
    "spent": [0.0, 1.5, pd.Interval(0.0, 3.0)],
    "height": [1.62, pd.Interval(1.7, 1.8)],
    "rating": [1, 5, pd.Interval(1, 3)],
    "health": ["poor", "good"],
    "region": ["north", "west"],
}
conditions = st.fixed_dictionaries(
    {}, optional={name: st.sampled_from(values) for name, values in VALUES.items()}
)
quick = settings(max_examples=6, deadline=None, derandomize=True)


def simulate_survey(n=200):
    rng = np.random.default_rng(1)
    common = rng.normal(size=n)
    z = 0.7 * (common + rng.normal(size=(7, n)))
    return pd.DataFrame(
        {
            "visits": rng.poisson(np.exp(0.5 + 0.7 * z[0])).astype("int32"),
            "wage": np.exp(0.6 * z[1]),
            "spent": (2 * z[2]).clip(0, 3),
            "height": (1.7 + 0.1 * z[3]).round(2),
            "rating": pd.array(np.digitize(z[4], [-1, -0.3, 0.3, 1]) + 1, dtype="Int64"),
            "health": pd.Categorical.from_codes(np.digitize(z[5], [-0.8, 0.5]), dtype=HEALTH),
            "region": np.array(["north", "south", "west"])[np.digitize(z[6], [-0.5, 0.5])],
        }
    )


@pytest.fixture(scope="module", params=["auto", "paper", "journal"])
def fit(request):
    return mixdc.fit(simulate_survey(), model=request.param, **SHORT_RUN)


def build_rows(target, values, condition):
    """The target's values, each beside the condition, and the names conditioned on."""
    others = {name: value for name, value in condition.items() if name != target}
    rows = pd.DataFrame({target: values})
    return rows.assign(**{name: [value] * len(rows) for name, value in others.items()}), [*others]


@quick
@given(conditions)
def test_logpdf_sums_to_one_over_a_discrete_column(fit, condition):
    tail = pd.Interval(30, np.inf)
    supports = {
        "visits": [*range(31), tail],
        "rating": range(1, 6),
        "health": HEALTH.categories,
        "region": ["north", "south", "west"],
    }
    for target, support in supports.items():
        rows, names = build_rows(target, support, condition)
        np.testing.assert_allclose(np.exp(fit.logpdf(rows, names)).sum(), 1)
        np.testing.assert_allclose(np.exp(fit.logpdf(rows, names, per_draw=True)).sum(axis=2), 1)


@quick
@given(conditions)
def test_logpdf_integrates_to_the_mass_of_an_interval(fit, condition):
    for target, low, high in [
        ("wage", 0.3, 3),
        ("spent", 1e-9, 3 - 1e-9),
        ("height", 1.505, 1.905),
    ]:
        x = np.linspace(low, high, 2001)
        density = np.exp(fit.logpdf(*build_rows(target, x, condition)))
        mass = np.exp(fit.logpdf(*build_rows(target, [pd.Interval(low, high)], condition)))
        assert trapezoid(density, x) == pytest.approx(mass[0], abs=2e-3)


def test_logpdf_has_masses_at_bounds_and_none_outside(fit):
    cells = [0.0, pd.Interval(0, 3, "neither"), 3.0, -0.1, 3.1]
    mass = np.exp(fit.logpdf({"spent": cells}))
    assert mass.sum() == pytest.approx(1) and np.all(mass[:3] > 0.01) and not mass[3:].any()


def test_logpdf_marginalizes_missing_cells(fit):
    rows = pd.DataFrame(product(HEALTH.categories, ["north", "south", "west"]))
    joint = fit.logpdf(rows.set_axis(["health", "region"], axis=1).assign(wage=1.0))
    partial = fit.logpdf({"wage": [1.0, None], "health": [None, None]})
    assert partial[0] == pytest.approx(logsumexp(joint)) and partial[1] == 0


def test_logpdf_conditional_is_joint_over_marginal(fit):
    rows, names = simulate_survey().head(5), ["wage", "region"]
    pooled = fit.logpdf(rows, given=names)
    # With loadings, the joint and the conditional filter the cells in different orders.
    tolerance = 0.01 if fit.model == "auto" else 1e-9
    np.testing.assert_allclose(pooled, fit.logpdf(rows) - fit.logpdf(rows[names]), atol=tolerance)
    np.testing.assert_allclose(
        fit.predict("visits", rows, "probability").estimate,
        np.exp(fit.logpdf(rows, given=rows.columns[1:])),
    )


def test_cdf_is_the_cumulative_sum_of_masses(fit):
    for name, support in [("visits", range(8)), ("health", HEALTH.categories)]:
        rows, names = build_rows(name, support, {"wage": 2.0})
        np.testing.assert_allclose(fit.cdf(rows, names), np.exp(fit.logpdf(rows, names)).cumsum())
    np.testing.assert_allclose(fit.cdf({"wage": [-np.inf, np.inf, None]}), [0, 1, 1])


@quick
@given(conditions)
def test_sample_follows_the_cdf_and_satisfies_the_condition(fit, condition):
    table = fit.sample(4000, condition, seed=0)
    assert table.dtypes.equals(simulate_survey().dtypes)
    for name, value in condition.items():
        assert all(
            x in value if isinstance(value, pd.Interval) else x == value for x in table[name]
        )
    for name in sorted(set(table) - set(condition) - {"region"}):
        fractions = table[name].value_counts().sort_index().cumsum() / len(table)
        fractions = fractions.iloc[:: len(fractions) // 50 + 1]
        expected = fit.cdf(*build_rows(name, fractions.index, condition))
        assert np.abs(fractions - expected).max() < stats.kstwo.isf(1e-5, len(table))


def test_sample_matches_a_joint_probability(fit):
    table = fit.sample(20_000, seed=0)
    fraction = np.mean((table.region == "west") & (table.wage > 1) & (table.visits > 1))
    event = {"region": "west", "wage": pd.Interval(1, np.inf), "visits": pd.Interval(1, np.inf)}
    assert fraction == pytest.approx(
        np.exp(fit.logpdf(event))[0], abs=4 * np.sqrt(0.25 / len(table))
    )


@quick
@given(conditions)
def test_predict_mean_is_the_integral_of_the_survival_function(fit, condition):
    grids = {
        "visits": np.arange(2000),
        "rating": np.arange(5),
        "height": np.arange(500) / 100,
        "spent": np.linspace(0, 3 - 1e-9, 1000),
        "wage": np.sinh(np.linspace(0, 8, 3000)),
    }
    for target, x in grids.items():
        if target == "wage" and not fit.columns[target].positive:
            continue
        rows, names = build_rows(target, x, condition)
        for per_draw in (False, True):
            above = 1 - fit.cdf(rows, names, per_draw)
            is_smooth = target in ("spent", "wage")
            expected = trapezoid(above, x) if is_smooth else above.sum(axis=-1) * x[1]
            mean = np.asarray(fit.predict(target, rows.head(1), per_draw=per_draw))[..., 0]
            np.testing.assert_allclose(np.squeeze(mean), expected, rtol=1e-3, atol=1e-4)


def test_predict_mean_equals_the_mean_of_sample(fit):
    condition = {"wage": pd.Interval(1.0, np.inf), "region": "west", "rating": 5}
    values = fit.sample(20_000, condition, seed=0).spent
    assert fit.predict("spent", condition).estimate.item() == pytest.approx(
        values.mean(), abs=4 * values.sem()
    )


def test_predict_mean_uses_the_values_of_the_levels():
    levels = [10, 2.5, -40]
    fit = mixdc.fit(pd.DataFrame({"x": levels * 5}), {"x": mixdc.Ordinal(levels)}, **SHORT_RUN)
    expected = np.exp(fit.logpdf({"x": levels})) @ levels
    assert fit.predict("x", {}).estimate.item() == pytest.approx(expected)


@quick
@given(conditions, st.sampled_from([0.001, 0.3, 0.5, 0.97]))
def test_predict_quantile_inverts_the_cdf(fit, condition, q):
    row, _ = build_rows("wage", [1.0], condition)
    pooled = fit.predict("wage", row, q).estimate
    assert fit.cdf(*build_rows("wage", pooled, condition))[0] == pytest.approx(q, rel=1e-7)
    per_draw = fit.predict("wage", row, q, per_draw=True).ravel()
    actual = fit.cdf(*build_rows("wage", per_draw, condition), per_draw=True).reshape(
        len(per_draw), -1
    )
    np.testing.assert_allclose(actual.diagonal(), q, rtol=1e-7)

    for target, support in [("visits", np.arange(500)), ("health", HEALTH.categories)]:
        rows, names = build_rows(target, support, condition)
        expected = support[np.argmax(fit.cdf(rows, names) >= q)]
        assert fit.predict(target, rows.head(1), q).estimate.item() == expected


def test_predict_bands_are_quantiles_of_the_draws(fit):
    rows = simulate_survey().iloc[[7, 3, 7]]
    for statistic in ("mean", 0.5, "probability"):
        result = fit.predict("wage", rows, statistic, level=0.5)
        per_draw = fit.predict("wage", rows, statistic, per_draw=True)
        assert per_draw.shape == (2, 6, 3) and result.index.equals(rows.index)
        for end, q in [("lower", 0.25), ("upper", 0.75)]:
            low, high = (
                np.quantile(per_draw, q, (0, 1), method=method) for method in ("lower", "higher")
            )
            assert result[end].between(low, high).all()


def test_queries_do_not_depend_on_block_sizes(fit, monkeypatch):
    def run_queries(rows):
        predictions = [
            fit.predict("wage", rows, statistic) for statistic in ("mean", 0.5, "probability")
        ]
        return np.column_stack([fit.logpdf(rows, ["visits"]), *predictions])

    expected = run_queries(simulate_survey().head(9))
    monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", 3)
    monkeypatch.setattr(draws, "_MIN_COMPONENTS_PER_CALL", 1)
    monkeypatch.setattr(draws, "_MIN_TERMS_PER_CALL", 1)
    np.testing.assert_allclose(run_queries(simulate_survey().head(9)), expected)
    monkeypatch.setattr(filter_plan, "MAX_CELLS_PER_PROGRAM", 30)
    np.testing.assert_allclose(run_queries(simulate_survey().head(9)), expected)
    assert run_queries(simulate_survey().head(0)).shape == (0, 10)


@settings(max_examples=50, deadline=None, derandomize=True)
@given(st.lists(st.lists(st.sampled_from([-np.inf, 0, 0.5]), min_size=3, max_size=3)))
def test_find_unique_rows_matches_numpy(rows):
    table = np.reshape(rows, (-1, 3))
    unique_indices, inverse_indices = find_unique_rows(table[:, :1], table[:, 1:])
    np.testing.assert_array_equal(table[unique_indices], np.unique(table, axis=0))
    np.testing.assert_array_equal(table[unique_indices][inverse_indices], table)


def test_impute_preserves_index_dtypes_and_observed_cells(fit):
    rows = (
        simulate_survey().astype({"visits": "Int32", "wage": "float32"}).set_axis([5, 5, 1, 9] * 50)
    )
    is_missing = np.random.default_rng(0).random(rows.shape) < 0.3
    incomplete = rows.mask(is_missing)
    first, second = fit.impute(incomplete, n=2, seed=0)
    pd.testing.assert_frame_equal(first.mask(is_missing), incomplete)
    assert first.notna().all(axis=None) and not first.equals(second)
    assert np.isfinite(fit.logpdf(first)).all()


def test_impute_widens_categories_and_keeps_integer_dtypes(fit):
    rows = pd.DataFrame(
        {
            "region": pd.Categorical(["west", *[None] * 40]),
            "visits": [pd.Interval(0, 3), *[None] * 40],
            "wage": pd.array([2, *[None] * 40], dtype="Int64"),
            "health": np.nan,
        }
    )
    (table,) = fit.impute(rows, seed=0)
    assert table.iloc[0, :3].tolist() == rows.iloc[0, :3].tolist()
    assert (
        table.nunique().min() >= 3 and table.wage.dtype == "Int64" and table.health.dtype == HEALTH
    )


def test_impute_uses_one_draw_for_each_table(fit):
    rows = pd.DataFrame({"wage": 2.5, "visits": [np.nan] * 5000})
    fractions = [np.mean(table.visits <= 1) for table in fit.impute(rows, n=fit.m.size, seed=0)]
    expected = fit.cdf({"wage": 2.5, "visits": 1}, given=["wage"], per_draw=True).ravel()
    np.testing.assert_allclose(fractions, expected, atol=4 * np.sqrt(0.25 / len(rows)))


def test_queries_warn_on_extrapolation(fit):
    with pytest.warns(mixdc.DataWarning, match="'wage' is given as 500") as caught:
        assert np.isfinite(fit.predict("visits", {"wage": 500})).all(axis=None)
        fit.logpdf({"wage": 500, "visits": 1}, given=["wage"])
        fit.cdf({"wage": 500, "visits": 1}, given=["wage"])
        fit.sample(1, {"wage": 500})
    assert [warning.filename for warning in caught] == [__file__] * 4


@pytest.mark.parametrize(
    ("run_query", "message"),
    [
        (lambda fit: fit.logpdf({"wages": 1}), "Unknown column 'wages'. Did you mean 'wage'"),
        (lambda fit: fit.logpdf({"region": "east"}), "'region' holds 'east'.*declare"),
        (lambda fit: fit.logpdf({"wage": np.inf}), "'wage' holds inf"),
        (lambda fit: fit.logpdf({"wage": "high"}), "'wage' holds 'high'"),
        (lambda fit: fit.logpdf({"visits": 2.5}), "'visits' is a count but holds 2.5"),
        (lambda fit: fit.logpdf({"health": pd.Interval(0, 1)}), "'health' cannot take"),
        (lambda fit: fit.logpdf({"wage": 1}, given=["visits"]), "Unknown column 'visits'"),
        (lambda fit: fit.logpdf({"wage": 1}, given={"visits": 1}), "lists column names"),
        (lambda fit: fit.logpdf(np.ones((1, 7))), "must be a DataFrame"),
        (lambda fit: fit.cdf({"region": "west"}), "'region' is nominal"),
        (
            lambda fit: fit.sample(1, {"visits": -1}),
            "'visits' holds -1, which cannot occur",
        ),
        (lambda fit: fit.sample(1, {"visits": [1, 2]}), "'visits' holds lists"),
        (lambda fit: fit.sample(10**12), "integer from 0 to"),
        (lambda fit: fit.predict("health", {}), "no mean"),
        (lambda fit: fit.predict("wage", {}, "median"), "0.5; got 'median'"),
        (lambda fit: fit.predict("wage", {}, level=90), "`level`.*got 90"),
        (lambda fit: fit.predict("wage", {"visits": 1}, "probability"), "needs a column 'wage'"),
    ],
)
def test_queries_reject_invalid_arguments(fit, run_query, message):
    with pytest.raises(mixdc.InputError, match=message):
        run_query(fit)
