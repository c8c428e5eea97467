"""Tables as researchers have them either fit and answer queries, or raise a clear error."""

import subprocess
import sys
import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from hypothesis import given, settings
from hypothesis import strategies as st

import mixdc
from mixdc import fitting

pytestmark = pytest.mark.filterwarnings("error", "ignore::mixdc.ConvergenceWarning")

SHORT_RUN = dict(chains=2, warmup=20, draws=5, seed=0, progress=False)
LONG_RUN = dict(chains=1, warmup=100, draws=100, seed=0, progress=False)
NORMAL = np.random.default_rng(0).normal(size=(3, 300))

EXTREMES = [0.0, 1.0, -1.0, 0.1, 5e-324, 1e-300, 1e-9, 1e9, 1e15, -1e100, 1e100]
CELLS = [
    (st.sampled_from(EXTREMES), "float64"),
    (st.floats(-1e30, 1e30), "float64"),
    (st.floats(0, 1, width=32), "float32"),
    (st.integers(0, 5), "Int8"),
    (st.integers(-(2**62), 2**62), "Int64"),
    (st.integers(0, 10**7), "int64[pyarrow]"),
    (st.booleans(), "boolean"),
    (st.booleans(), "object"),
    (st.sampled_from(["a", "b", "", "<b>"]), "string"),
    (st.sampled_from(["a", "b", "c"]), pd.CategoricalDtype(["c", "b", "a"], ordered=True)),
]


@st.composite
def degenerate_tables(draw):
    n, columns = draw(st.integers(1, 25)), {}
    for name, (cell, dtype) in enumerate(
        draw(st.lists(st.sampled_from(CELLS), min_size=1, max_size=3))
    ):
        rest = draw(st.lists(cell | st.none(), min_size=n - 1, max_size=n - 1))
        columns[name] = pd.Series([draw(cell), *rest], dtype=dtype)
    return pd.DataFrame(columns)


@settings(max_examples=80, deadline=None, derandomize=True)
@given(degenerate_tables(), st.sampled_from(["auto", "paper", "journal"]))
def test_fit_gives_finite_results_on_degenerate_tables(data, model):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", mixdc.DataWarning)
        fit = mixdc.fit(data, model=model, **SHORT_RUN)
        assert np.isfinite(fit.logpdf(data)).all()
        assert fit.sample(5, seed=0).notna().all(axis=None)
        assert fit.impute(data, seed=0)[0].notna().all(axis=None)
        if pd.api.types.is_numeric_dtype(data[0]):
            for statistic in ("mean", 0.5):
                assert np.isfinite(fit.predict(0, data, statistic)).all(axis=None)


@pytest.mark.parametrize("model", ["auto", "paper"])
def test_fit_depends_on_units_only_through_the_jacobian(model):
    data = pd.DataFrame({"x": NORMAL[0], "positive": np.exp(NORMAL[0] + NORMAL[1])})
    changed = data.assign(x=1000 * data.x - 7, positive=data.positive / 3)
    scores = [mixdc.fit(one, model=model, **SHORT_RUN).logpdf(one) for one in (data, changed)]
    np.testing.assert_allclose(scores[1], scores[0] - np.log(1000 / 3), atol=1e-6)


def test_fit_is_invariant_to_nominal_coding():
    labels = np.array(["low", "middle", "high"])[np.digitize(NORMAL[0] + NORMAL[1], [-1, 0.5])]
    data = pd.DataFrame({"x": NORMAL[0], "label": labels})
    rows = data.head(30)
    codings = [["low", "middle", "high", "unseen"], ["middle", "unseen", "high", "low"]]
    fits = [mixdc.fit(data, {"label": mixdc.Nominal(one)}, **LONG_RUN) for one in codings]
    first, second = (fit.predict("label", rows, "probability") for fit in fits)
    assert np.all(np.abs(first.estimate - second.estimate) < (first.upper - first.lower) / 2)
    assert -12 < fits[0].logpdf({"label": "unseen"}) < -4


def test_fit_treats_weights_as_frequencies():
    cells = pd.DataFrame({"x": [0, 1, 2, 7, 3], "y": list("abbac"), "n": [40, 3, 11, 1, 0]})
    repeated = cells.loc[cells.index.repeat(cells.n), ["x", "y"]]
    expected = mixdc.fit(repeated, **SHORT_RUN).logpdf(cells.head(4)[["x", "y"]])
    by_name = mixdc.fit(cells, weights="n", **SHORT_RUN)
    np.testing.assert_array_equal(by_name.logpdf(cells.head(4)), expected)


def test_sample_stays_in_a_nonnegative_support():
    amount = np.exp(2 * NORMAL[0])
    data = pd.DataFrame({"claim": amount * (NORMAL[1] > 1), "price": np.exp(NORMAL[2])})
    sampled = mixdc.fit(data, **LONG_RUN).sample(10_000, seed=0)
    assert sampled.claim.min() == 0 and sampled.price.min() > 0
    assert np.mean(sampled.claim == 0) == pytest.approx(np.mean(data.claim == 0), abs=0.03)


def test_fit_is_robust_to_one_outlier():
    clean = pd.DataFrame({"x": NORMAL[0], "y": NORMAL[0] + NORMAL[1]})
    contaminated = clean.copy()
    contaminated.loc[0, "x"] = 1e9
    with pytest.warns(mixdc.DataWarning):
        fits = [mixdc.fit(one[:200], **LONG_RUN) for one in (clean, contaminated)]
    scores = [fit.logpdf(clean[200:]).mean() for fit in fits]
    assert scores[1] > scores[0] - 0.05
    before, after = (fit.predict("x", {"y": [-1, 0, 1]}, 0.5) for fit in fits)
    assert after.estimate.between(before.lower, before.upper).all()


@pytest.mark.parametrize("outlier", [-9999, 1e9])
def test_fit_mean_lies_between_the_sample_means_with_and_without_an_outlier(outlier):
    data = pd.DataFrame({"x": [outlier, *NORMAL[0]], "y": [0, *NORMAL[1]]})
    with pytest.warns(mixdc.DataWarning):
        fit = mixdc.fit(data, **LONG_RUN)
    assert 0 < fit.predict("x", {"y": [np.nan]}).estimate[0] / data.x.mean() < 1


def test_fit_does_not_warn_on_ties_from_rounding_or_bounds():
    x, y = NORMAL[0], NORMAL[0] + NORMAL[1] / 5
    data = pd.DataFrame({"x": x, "y": y}).round(1).clip(lower=0)
    kinds = dict.fromkeys(data, mixdc.Continuous(lower=0, step=0.1))
    assert np.sum((data.x == data.y) & (data.x > 0)) >= 20
    assert not mixdc.fit(data, kinds, **SHORT_RUN).notes


def test_sample_widens_the_dtype_of_a_large_count():
    fit = mixdc.fit(
        pd.DataFrame({"n": (20 * NORMAL[0] ** 2).clip(max=120).astype("int8")}),
        {"n": "count"},
        **SHORT_RUN,
    )
    assert np.isfinite(fit.logpdf({"n": [121, 10**6, 10**17]})).all()
    with pytest.warns(mixdc.DataWarning):
        assert fit.sample(20, {"n": pd.Interval(200, 300)}, seed=0).n.between(201, 300).all()


@pytest.mark.parametrize(
    ("data", "columns", "note"),
    [
        ({"x": NORMAL[0].round()}, {"x": "continuous"}, "'x' is declared continuous but has ties"),
        ({"x": NORMAL[0], "y": np.exp(NORMAL[0])}, None, "'y' ranks the rows as 'x'"),
        ({"x": NORMAL[0], "y": np.maximum(*NORMAL[:2])}, None, "'y' equals 'x' in"),
        ({"x": [*NORMAL[0], -9999]}, None, "'x' holds an outlier, far below"),
        ({"row": range(100, 150)}, None, "'row' numbers the rows"),
        ({"x": ["1", "2", "3", "n/a"]}, None, "'x' holds numbers as text"),
    ],
)
def test_fit_warns_on_a_suspicious_column(data, columns, note):
    with pytest.warns(mixdc.DataWarning, match=note):
        fit = mixdc.fit(pd.DataFrame(data), columns, **SHORT_RUN)
    assert note in repr(fit) and np.isfinite(fit.logpdf(data)).all()


TABLE = pd.DataFrame({"wage": [1.5, -2.0, 3.25], "n": [1, 0, 2]})


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (TABLE.to_numpy(), {}, "must be a DataFrame"),
        (TABLE.head(0), {}, "empty"),
        (TABLE.set_axis(["x", "x"], axis=1), {}, "More than one column is named 'x'"),
        (TABLE.assign(wage=[1, np.inf, 2]), {}, "'wage' holds inf"),
        (TABLE.assign(wage=None), {}, "'wage' has no values"),
        (TABLE, {"columns": {"wgae": "count"}}, "Did you mean 'wage'"),
        (TABLE, {"columns": ["wage"]}, "must map names to kinds"),
        (TABLE, {"columns": {"wage": "real"}}, "'wage' cannot be of kind 'real'"),
        (TABLE, {"columns": {"wage": "count"}}, "'wage' is a count but holds 1.5"),
        (TABLE, {"columns": {"wage": mixdc.Continuous(lower=0)}}, "'wage' holds -2"),
        (TABLE, {"columns": {"n": mixdc.Ordinal([0, 1])}}, "'n' holds 2"),
        (TABLE, {"weights": "wage"}, "integers; got 1.5"),
        (TABLE, {"weights": [1, np.nan, 1]}, "got nan"),
        (TABLE, {"weights": [1, 2]}, "one value for each row"),
        (TABLE, {"weights": TABLE.n[::-1]}, "different indexes"),
        (TABLE, {"weights": [0, 0, 0]}, "sum of `weights`.*got 0"),
        (TABLE, {"weights": [10**12, 1, 1]}, "sum of `weights`.*got 1e"),
        (pd.DataFrame(np.ones((2, fitting.MAX_COLUMN_COUNT + 1))), {}, "The limits are"),
    ],
)
def test_fit_rejects_invalid_input(data, options, message):
    with pytest.raises(mixdc.InputError, match=message):
        mixdc.fit(data, **options)


@pytest.mark.parametrize("model", ["auto", "paper"])
def test_fit_warns_when_a_run_of_given_length_has_not_converged(model):
    with pytest.warns(mixdc.ConvergenceWarning):
        fit = mixdc.fit(pd.DataFrame(NORMAL.T), model=model, chains=2, warmup=0, draws=8, seed=0)
    assert not fit.converged and "NOT" in repr(fit)


def test_repr_html_escapes_names_and_labels():
    name, label = "<script>x</script>$_$", "<img src=x>"
    with pytest.warns(mixdc.DataWarning):
        fit = mixdc.fit(pd.DataFrame({name: range(30), "b": [label, "&"] * 15}), **SHORT_RUN)
    page = BeautifulSoup(fit._repr_html_(), "html.parser")
    assert not page.select("script, img") and page.text.count(name) == 2 and label in page.text


def test_diagnostics_and_to_arviz_cover_the_traces():
    fit = mixdc.fit(TABLE, **SHORT_RUN)
    rng = np.random.default_rng(0)
    traces = {"mixed": rng.normal(size=(2, 500)), "stuck": rng.normal([[0], [3]], size=(2, 500))}
    table = replace(fit, traces=traces).diagnostics()
    assert table.r_hat["mixed"] < 1.01 < 1.5 < table.r_hat["stuck"]
    assert table.loc["mixed", ["ess_bulk", "ess_tail"]].min() > 700 > 10 > table.ess_bulk["stuck"]
    assert "m" in fit.diagnostics().index
    posterior = fit.to_arviz()["posterior"]
    np.testing.assert_array_equal(posterior["m"].transpose("chain", "draw"), fit.m)
    assert posterior["sigma"].sel(column="wage").shape == fit.m.shape


def test_fit_imports_no_slow_modules():
    script = f"""
import sys, pandas, mixdc
fit = mixdc.fit(pandas.DataFrame({{"x": [0.1, 0.5, 2.2]}}), **{SHORT_RUN})
repr(fit)
print(*sys.modules)"""
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    slow_modules = {
        "arviz_stats",
        "xarray",
        "scipy.stats",
        "matplotlib",
        "mixdc.theory",
        "mixdc.reporting",
    }
    assert not slow_modules & set(run.stdout.split())


def test_fit_with_cutpoints_generalizes_from_a_small_rounded_table():
    rows = pd.DataFrame(np.random.default_rng(1).normal(50, 10, (1030, 6)).round(1))
    columns = dict.fromkeys(rows, mixdc.Continuous(step=0.1))
    fits = (
        mixdc.fit(rows[:30], columns, prior=mixdc.Prior(cutpoints=learned), draws=100, seed=1)
        for learned in (True, False)
    )
    with_cutpoints, without = (fit.logpdf(rows[30:]).mean() for fit in fits)
    assert with_cutpoints > without - 0.2
