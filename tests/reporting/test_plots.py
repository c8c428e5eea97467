"""Plots draw the numbers that the fit and the data give, for every kind of column."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.dates import date2num

import mixdc
from mixdc.reporting import plots
from mixdc.reporting.plots.bins import compute_bins

NOMINAL_NAME = "$_$ {plan}"
COLUMNS = ["age", "visits", "spending", "health", NOMINAL_NAME, "insured"]


@pytest.fixture(scope="module")
def data():
    rng, row_count = np.random.default_rng(0), 300
    age = rng.uniform(20, 80, row_count)
    table = pd.DataFrame(
        {
            "age": age,
            "visits": rng.poisson(age / 10),
            "spending": np.where(rng.random(row_count) < 0.6, 0, rng.lognormal(5, 2, row_count)),
            "health": pd.Categorical.from_codes(
                rng.integers(3, size=row_count), ["poor", "fair", "good"], ordered=True
            ),
            NOMINAL_NAME: rng.choice(["$_$", "_private", r"\frac"], row_count),
            "insured": pd.array(rng.random(row_count) < age / 90),
        }
    )
    return table.mask(rng.random(table.shape) < 0.05)


@pytest.fixture(scope="module")
def fit(data):
    return mixdc.fit(data, chains=1, warmup=60, draws=30, seed=0)


@pytest.fixture(autouse=True)
def draw_and_close_figures():
    plt.switch_backend("agg")
    yield
    for number in plt.get_fignums():
        plt.figure(number).canvas.draw()  # A label read as mathematics fails only here.
    plt.close("all")


def test_marginal_draws_probabilities_and_frequencies(fit, data):
    ax = plt.subplots()[1]
    assert plots.marginal(fit, "health", data, ax=ax) is ax
    levels = ["poor", "fair", "good"]
    assert [tick.get_text() for tick in ax.get_xticklabels()] == levels
    expected = data.health.value_counts(normalize=True)[levels]
    np.testing.assert_allclose([bar.get_height() for bar in ax.patches], expected)
    np.testing.assert_allclose(ax.lines[0].get_ydata(), np.exp(fit.logpdf({"health": levels})))


@pytest.mark.parametrize("column", COLUMNS)
@pytest.mark.parametrize("with_data", [True, False])
def test_marginal_covers_most_probability(fit, data, column, with_data):
    ax = plots.marginal(fit, column, data if with_data else None)
    fitted = ax.lines[0].get_ydata() if ax.lines else ax.patches[-1].get_data().values
    assert 0.9 < fitted.sum() < 1 + 1e-6


@pytest.mark.parametrize("statistic", ["mean", 0.9])
def test_conditional_matches_predict(fit, statistic):
    ax = plots.conditional(fit, "visits", "age", statistic=statistic, given={"insured": True})
    ages, curve = ax.lines[0].get_data()
    expected = fit.predict("visits", pd.DataFrame({"age": ages, "insured": True}), statistic)
    np.testing.assert_allclose(curve, expected.estimate)


def test_conditional_draws_observed_frequencies(fit, data):
    ax = plots.conditional(fit, "visits", "health", data, event=pd.Interval(5, np.inf, "left"))
    rows = data[["visits", "health"]].dropna()
    expected = rows.visits.ge(5).groupby(rows.health, observed=True).mean()
    np.testing.assert_allclose(ax.collections[-1].get_offsets()[:, 1], expected)


@pytest.mark.parametrize("by", ["age", "spending", "health", "insured"])
def test_conditional_draws_one_curve_per_level(fit, data, by):
    ax = plots.conditional(fit, NOMINAL_NAME, by, data)
    np.testing.assert_allclose(sum(line.get_ydata() for line in ax.lines), 1, atol=1e-5)
    assert len(ax.get_legend().get_texts()) == 3


@pytest.mark.parametrize(("x", "y"), [("age", "visits"), ("spending", NOMINAL_NAME)])
def test_pair_covers_most_probability(fit, data, x, y):
    assert 0.9 < plots.pair(fit, x, y, data).collections[0].get_array().sum() < 1 + 1e-6


def test_predictive_check_simulates_the_same_missing_cells(fit, data):
    first, second = plots.replicate(fit, data, n=2)
    assert first.isna().equals(data.isna()) and not first.equals(second)
    ax = plots.predictive_check(fit, data, lambda table: table.visits.mean(), n=20)
    assert sum(bar.get_height() for bar in ax.patches) == 20
    assert ax.lines[0].get_xdata()[0] == data.visits.mean()


def test_plots_reject_invalid_arguments(fit):
    with pytest.raises(ValueError, match="Did you mean 'visits'"):
        plots.marginal(fit, "visit")
    with pytest.raises(mixdc.InputError, match="data=None"):
        plots.marginal(fit, "age", min_cell_count=5)
    with pytest.raises(mixdc.InputError, match="different columns"):
        plots.conditional(fit, "age", "age")
    with pytest.raises(mixdc.InputError, match="event="):
        plots.conditional(fit, "visits", "age", statistic="probability")


def test_compute_bins_selects_the_most_frequent_levels():
    levels = [f"town {i}" for i in range(500)]
    bins = compute_bins(mixdc.Nominal(levels), pd.Series(levels + levels[100:116]))
    assert bins.events == levels[100:116] and bins.is_truncated


@settings(derandomize=True, deadline=None, database=None)
@given(
    st.lists(st.integers(-(10**9), 10**9) | st.integers(0, 5), min_size=1, max_size=50)
    | st.lists(st.floats(-1e12, 1e12) | st.floats(0, 1), min_size=1, max_size=50)
)
def test_compute_bins_covers_a_small_column(numbers):
    values = pd.Series(numbers)
    bins = compute_bins(mixdc.Continuous(), values)
    assert len(bins.events) <= 31 and (np.diff(bins.edges) > 0).all()
    assert (bins.locate_values(values) >= 0).all()


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(st.integers(0, 10**6) | st.just(0), min_size=10), st.integers(1, 10**9))
def test_compute_bins_ignores_the_most_extreme_values(numbers, shift):
    values = pd.Series(sorted(numbers))
    expected = compute_bins(mixdc.Continuous(), values, min_cell_count=5)
    values.iloc[:4] -= shift
    values.iloc[-4:] += shift
    actual = compute_bins(mixdc.Continuous(), values, min_cell_count=5)
    np.testing.assert_array_equal(actual.edges, expected.edges)


def test_marginal_omits_small_cells(fit):
    data = pd.DataFrame({"health": ["poor"] * 4 + ["fair"] * 5 + ["good"] * 11})
    ax = plots.marginal(fit, "health", data, min_cell_count=5)
    assert [tick.get_text() for tick in ax.get_xticklabels()] == ["fair", "good"]
    data = pd.DataFrame({"visits": [1] * 10 + [2] * 4 + [3] * 6})
    ax = plots.marginal(fit, "visits", data, min_cell_count=5)
    assert [bar.get_height() for bar in ax.containers[0]] == [0.5, 0, 0.3]


def test_marginal_applies_survey_weights(fit):
    data = pd.DataFrame({"health": ["poor", "fair", "good", None]})
    ax = plots.marginal(fit, "health", data, survey_weights=[1, 2, 5, 100])
    assert [bar.get_height() for bar in ax.patches] == [1 / 8, 2 / 8, 5 / 8]


def test_marginal_accepts_a_polars_table(fit):
    ax = plots.marginal(fit, "health", pl.DataFrame({"health": ["poor", "good", None]}))
    assert [bar.get_height() for bar in ax.patches] == [0.5, 0, 0.5]


def test_conditional_accepts_integer_column_names(data):
    data = data[["age", "insured", "health"]].set_axis([0, 1, 2], axis="columns")
    fit = mixdc.fit(data, chains=1, warmup=10, draws=10, seed=0)
    ages, actual = plots.conditional(fit, 1, 0, data, given={2: "fair"}).lines[0].get_data()
    expected = fit.predict(1, pd.DataFrame({0: ages, 1: True, 2: "fair"}), "probability")
    np.testing.assert_allclose(actual, expected.estimate)


@pytest.mark.parametrize(
    "convert",
    [
        lambda dates: dates.tz_localize("Asia/Tokyo"),
        lambda dates: dates.strftime("%Y-%m-%d"),
        lambda dates: dates.strftime("%Y%m%d").astype(int),
    ],
    ids=["timestamps", "text", "integers"],
)
def test_plots_draw_dates_on_a_date_axis(convert):
    rng = np.random.default_rng(0)
    days = rng.integers(0, 700, 150)
    dates = pd.Timestamp("2020-01-01") + pd.to_timedelta(days, "D")
    data = pd.DataFrame({"date": convert(dates), "x": days / 100 + rng.normal(size=150)})
    fit = mixdc.fit(data, chains=1, warmup=40, draws=10, seed=0)
    first, last = date2num([dates.min(), dates.max()])

    ax = plots.marginal(fit, "date", data)
    assert 0.9 < ax.patches[-1].get_data().values.sum() < 1 + 1e-6
    assert sum(bar.get_height() for bar in ax.containers[0]) > 0.98
    assert "2021" in [tick.get_text() for tick in ax.get_xticklabels()]
    positions, means = plots.conditional(fit, "x", "date", data).lines[0].get_data()
    assert first <= positions[0] < positions[-1] <= last and means[0] + 3 < means[-1]
    mean_dates = plots.conditional(fit, "date", "x", data).lines[0].get_ydata()
    assert first < np.median(mean_dates) < last
    assert 0.9 < plots.pair(fit, "date", "x", data).collections[0].get_array().sum() < 1 + 1e-6
