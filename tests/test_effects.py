import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support.effect_study import DESIGNS, estimate_coefficient, run_effect_replication
from support.replications import summarize_replications

import mixdc
from mixdc.exceptions import InputError

pytestmark = [
    pytest.mark.filterwarnings("error::mixdc.DataWarning"),
    pytest.mark.filterwarnings("ignore::mixdc.ConvergenceWarning"),
]
SHORT = {"chains": 3, "draws": 8, "seed": 0}


def simulate_confounded(row_count, confounding=1.0):
    """The effect of t on y is 1 + x / 2, so its average is 1."""
    rng = np.random.default_rng(0)
    x = rng.standard_normal(row_count)
    t = (rng.random(row_count) < stats.logistic.cdf(confounding * x)).astype(int)
    y = t * (1 + x / 2) + 2 * x + rng.standard_normal(row_count)
    return pd.DataFrame({"x": x, "t": t, "y": y})


def assert_near_truth(result, expected, max_width):
    """The truth lies within three standard errors, which are small enough to mean something."""
    width = (result.upper - result.lower).item()
    assert abs(result.estimate.item() - expected) < 3 * width / 3.29
    assert width < max_width


@pytest.fixture(scope="module")
def table():
    table = simulate_confounded(600)
    return table.assign(grade=np.where(table.y > 0, "pass", "fail"))


@pytest.fixture(scope="module")
def fit(table):
    return mixdc.fit(table[["x", "t", "y"]], **SHORT)


@pytest.fixture
def rows(table):
    return table[["x", "t", "y"]]


@pytest.mark.statistical
@pytest.mark.parametrize("design", DESIGNS)
def test_average_effect_recovers_known_truths(design):
    run = {"chains": 3, "draws": 8}
    results = [run_effect_replication(design, 600, seed, run, with_aipw=False) for seed in range(3)]
    actual = summarize_replications(results, ["method"]).loc["average_effect"]
    standard_error = actual.width / 3.29
    assert abs(actual.bias) < 3 * standard_error / np.sqrt(3)
    assert actual.RMSE < 2 * standard_error < 0.25


def test_average_effect_corrects_a_wrong_regression(rows):
    """The fit has the right propensity, but saw an outcome in which the effect is 1 smaller."""
    wrong_fit = mixdc.fit(rows.assign(y=rows.y - rows.t), **SHORT)
    actual = wrong_fit.average_effect("y", "t", rows)
    assert_near_truth(actual, 1, max_width=0.5)
    assert actual.attrs["plug_in"][0] < 0.4
    assert actual.index.tolist() == [1] and list(actual) == ["estimate", "lower", "upper"]


def test_average_effect_without_covariates_is_the_difference_of_means(fit, rows):
    expected = estimate_coefficient(rows.y, rows[["t"]])
    actual = fit.average_effect("y", "t", rows[["t", "y"]])
    # Leave-one-out nuisances differ slightly between rows, so allow a tenth of a standard error.
    np.testing.assert_allclose(actual.iloc[0], expected, atol=(expected[2] - expected[1]) / 33)


def test_average_effect_on_labels_is_that_on_the_second_level(table):
    rows = table[["t", "grade"]]
    expected = rows.grade.eq("pass").groupby(rows.t).mean().diff().iloc[-1]
    actual = mixdc.fit(rows, **SHORT).average_effect("grade", "t", rows)
    assert actual.estimate.item() == pytest.approx(
        expected, abs=(actual.upper - actual.lower).item() / 33
    )


def test_average_effect_counts_a_cluster_of_copies_once(fit, rows):
    expected = fit.average_effect("y", "t", rows)
    copies = pd.concat([rows.assign(person=rows.index)] * 4, ignore_index=True)
    for arguments in [(copies, 0.9, "person"), (copies[list(rows)], 0.9, copies.person)]:
        pd.testing.assert_frame_equal(fit.average_effect("y", "t", *arguments), expected, rtol=1e-3)
    naive = fit.average_effect("y", "t", copies[list(rows)])
    ratio = (naive.upper - naive.lower) / (expected.upper - expected.lower)
    assert ratio.item() == pytest.approx(0.5, abs=0.01)


def test_average_effect_adjusts_for_a_partly_missing_confounder(rows):
    rng = np.random.default_rng(1)
    incomplete = rows.mask(rng.random(rows.shape) < [0.4, 0.05, 0.1])
    fit = mixdc.fit(incomplete, **SHORT)
    actual = fit.average_effect("y", "t", incomplete, seed=0)
    assert_near_truth(actual, 1, max_width=0.8)
    pd.testing.assert_frame_equal(fit.average_effect("y", "t", incomplete, seed=0), actual)


def test_average_effect_with_survey_weights_describes_the_population():
    population = simulate_confounded(100_000, confounding=0.3)
    size = np.where(population.x > 0, 5.0, 1.0)
    sample = population.assign(weight=1 / size).sample(1500, weights=size, random_state=0)
    fit = mixdc.fit(sample, survey_weights="weight", **SHORT)
    actual = fit.average_effect("y", "t", sample)
    assert_near_truth(actual, 1, max_width=0.27)
    assert 1 + sample.x.mean() / 2 > actual.upper.item()  # the average over the sampled rows
    rows = sample.drop(columns="weight")
    by_array = fit.average_effect("y", "t", rows, weights=7 * sample.weight.to_numpy())
    pd.testing.assert_frame_equal(by_array, actual)
    with pytest.raises(InputError, match="`survey_weights`.*keep the column 'weight'"):
        fit.average_effect("y", "t", rows)


def test_average_effect_treats_frequencies_as_repeats(table):
    rows = table.assign(x=table.x > 0)[["x", "t", "grade"]]
    cells = rows.value_counts().reset_index()
    fit = mixdc.fit(cells, weights="count", **SHORT)
    expected = fit.average_effect("grade", "t", rows, weights=np.ones(len(rows)))
    pd.testing.assert_frame_equal(fit.average_effect("grade", "t", cells), expected)


@pytest.mark.parametrize("kind", ["count", "uniform", "censored"])
def test_average_effect_recovers_a_slope_on_a_bounded_support(kind):
    rng = np.random.default_rng(0)
    x = rng.standard_normal(600)
    t = {
        "count": rng.poisson(np.exp(0.3 * x + 0.5)),
        "uniform": 4 * stats.norm.cdf(0.5 * x + 0.87 * rng.standard_normal(600)),
        "censored": (x + 2 * rng.standard_normal(600) + 1).clip(min=0),
    }[kind]
    rows = pd.DataFrame({"x": x, "t": t, "y": 0.5 * t + x + rng.standard_normal(600)})
    fit = mixdc.fit(rows, {"t": "count"} if kind == "count" else None, **SHORT)
    if kind == "censored":
        with pytest.warns(mixdc.DataWarning, match="censoring bound"):
            actual = fit.average_effect("y", "t", rows)
    else:
        actual = fit.average_effect("y", "t", rows)
    assert_near_truth(actual, 0.5, max_width=0.4)


@pytest.mark.filterwarnings("ignore:An effect of")
@pytest.mark.parametrize("treatment", ["t", "dose"])
def test_average_effect_reports_poor_overlap(treatment):
    table = simulate_confounded(400, confounding=5)
    table["dose"] = table.x + 0.1 * np.random.default_rng(1).standard_normal(400)
    rows = table[["x", treatment, "y"]]
    fit = mixdc.fit(rows, **SHORT)
    with pytest.warns(mixdc.DataWarning, match="Poor overlap") as records:
        fit.average_effect("y", treatment, rows)
    assert records[0].filename == __file__


@pytest.mark.parametrize(
    ("dtype", "levels"),
    [(bool, [False, True]), ("Int64", [3, 7]), ("category", ["a", "b"]), (float, [0.5, 1.5])],
)
def test_average_effect_accepts_any_dtypes_names_and_index(rows, dtype, levels):
    table = pd.DataFrame({0: rows.x, 1: pd.Series(np.take(levels, rows.t), dtype=dtype), 2: rows.y})
    table["date"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(rows.index % 30, "D")
    table["group"] = pd.Series(np.take(["p", "q", "r", None], rows.index % 4))
    table["weight"] = 1
    table.loc[0, ["group", "weight"]] = ["excluded", 0]
    table.index = table.index // 2
    fit = mixdc.fit(table, weights="weight", chains=2, warmup=30, draws=4, thin=2, seed=0)
    actual = fit.average_effect(2, 1, table, clusters=table.index, seed=0)
    assert actual.index.tolist() == levels[1:]
    assert_near_truth(actual, 1, max_width=0.6)


def test_average_effect_reports_few_clusters(fit, rows):
    with pytest.warns(mixdc.DataWarning, match="rests on effectively"):
        fit.average_effect("y", "t", rows, clusters=np.arange(len(rows)) % 4)


@pytest.mark.parametrize(
    ("build_arguments", "message"),
    [
        (lambda rows: {"outcome": "t"}, "must differ"),
        (lambda rows: {"treatment": "z"}, "Unknown column 'z'"),
        (lambda rows: {"rows": rows[["x", "t"]]}, "lacks the outcome 'y'"),
        (lambda rows: {"rows": rows[rows.t == 1]}, "at least two values"),
        (lambda rows: {"rows": rows[:0]}, "at least two values|sum of"),
        (lambda rows: {"rows": rows.assign(y=rows.y.where(rows.t == 1))}, "missing in every row"),
        (lambda rows: {"level": 90}, "`level` must be"),
        (lambda rows: {"clusters": [1, 2]}, "`clusters` must have shape"),
        (lambda rows: {"clusters": rows.x.where(rows.x > 0)}, "no missing one"),
        (lambda rows: {"weights": np.ones(len(rows))}, "the fit has none"),
    ],
)
def test_average_effect_rejects_invalid_arguments(fit, rows, build_arguments, message):
    arguments = {"outcome": "y", "treatment": "t", "rows": rows} | build_arguments(rows)
    with pytest.raises(InputError, match=message):
        fit.average_effect(**arguments)


def test_average_effect_rejects_an_outcome_of_three_labels():
    rows = pd.DataFrame({"t": [0, 1] * 15, "y": list("abc") * 10})
    with pytest.raises(InputError, match="numeric or binary; got 3 labels"):
        mixdc.fit(rows, **SHORT).average_effect("y", "t", rows)
