"""Fits work with ArviZ, Polars, Arrow and pandas' LaTeX writer."""

import arviz
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.special import logsumexp

import mixdc

pytestmark = pytest.mark.filterwarnings("ignore::mixdc.ConvergenceWarning")

RUN = dict(chains=2, warmup=60, draws=100, seed=0, progress=False)
MINIMAL_RUN = dict(chains=2, warmup=5, draws=4, seed=0, progress=False)


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    group = rng.random(200) < 0.5
    return pd.DataFrame({"x": rng.normal(4 * group), "y": rng.normal(4 * group)})


@pytest.fixture(scope="module")
def fit(data):
    return mixdc.fit(data, model="paper", **RUN)


@pytest.mark.filterwarnings("ignore:Estimated shape parameter")
def test_to_arviz_supports_loo_and_compare(data, fit):
    tree = fit.to_arviz(data)
    # Importance sampling without smoothing estimates the same quantity.
    log_density = fit.logpdf(data, per_draw=True)
    expected = np.sum(np.log(fit.m.size) - logsumexp(-log_density, axis=(0, 1)))
    assert arviz.loo(tree).elpd == pytest.approx(expected, abs=1)
    assert expected < fit.logpdf(data).sum()

    single = mixdc.fit(data, model="paper", prior=mixdc.Prior(fixed_components=1), **RUN)
    ranking = arviz.compare({"single": single.to_arviz(data), "mixture": tree})
    assert ranking.index.tolist() == ["mixture", "single"]


@pytest.mark.parametrize("model", ["auto", "paper"])
def test_to_arviz_supports_plot_trace(data, model):
    plt.switch_backend("agg")
    tree = mixdc.fit(data, model=model, **MINIMAL_RUN).to_arviz()
    assert {"m", "log_likelihood", "sigma"} <= set(arviz.plot_trace(tree).viz["plot"].data_vars)
    plt.close("all")
    assert any(name.startswith("acceptance_rate") for name in tree["sample_stats"].data_vars)


def test_to_arviz_repeats_rows_by_frequency():
    cells = pd.DataFrame({"label": ["a", "b", "c"], "count": [3, 0, 2]})
    fit = mixdc.fit(
        cells, {"label": mixdc.Nominal("a b c".split())}, weights="count", **MINIMAL_RUN
    )
    expected = fit.logpdf({"label": list("aaacc")}, per_draw=True)
    np.testing.assert_array_equal(fit.to_arviz(cells)["log_likelihood"]["rows"], expected)


def test_diagnostics_reports_sampler_statistics(fit):
    table = fit.diagnostics()
    assert table.loc["acceptance_rate", "mean"] == fit.traces["acceptance_rate"].mean()
    assert np.isnan(table.r_hat["diverging"]) and np.isfinite(table.r_hat["log_likelihood"])


@pytest.mark.parametrize("convert", [lambda table: table, pl.DataFrame.to_arrow])
def test_polars_and_arrow_tables_give_the_results_of_pandas(convert):
    grades = ["low", "middle", "high"]
    columns = {
        "x": np.random.default_rng(0).normal(size=30),
        "visits": [0, 1, None, 5, 2, 14] * 5,
        "flag": [True, None, False] * 10,
        "label": ["a", "b", None] * 10,
        "grade": [*grades, "low", None] * 6,
    }
    table = convert(pl.DataFrame(columns, schema_overrides={"grade": pl.Enum(grades)}))
    reference = pd.DataFrame(columns).astype({"grade": pd.CategoricalDtype(grades, ordered=True)})
    actual, expected = (mixdc.fit(data, **MINIMAL_RUN) for data in (table, reference))
    assert actual.columns == expected.columns
    np.testing.assert_array_equal(actual.logpdf(table), expected.logpdf(reference))
    pd.testing.assert_frame_equal(actual.predict("x", table), expected.predict("x", reference))
    pd.testing.assert_frame_equal(
        *actual.impute(table, seed=0), *expected.impute(reference, seed=0)
    )


def test_fit_rejects_a_lazy_frame():
    with pytest.raises(mixdc.InputError, match="not LazyFrame"):
        mixdc.fit(pl.LazyFrame({"x": [1.0, 2.0]}))


def test_predict_joins_its_conditions_in_a_latex_table(fit):
    rows = pd.DataFrame({"x": [0.0, 4.0]})
    latex = rows.join(fit.predict("y", rows)).to_latex(
        index=False, escape=True, float_format="%.0f"
    )
    assert "x & estimate & lower & upper" in latex and "4 & 4 & 4 & 4" in latex
