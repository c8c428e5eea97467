"""Inferred supports and dtypes constrain what queries accept and return."""

import numpy as np
import pandas as pd
import pytest

import mixdc

pytestmark = pytest.mark.filterwarnings("error", "ignore::mixdc.ConvergenceWarning")


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    grade = rng.integers(3, 10, 300)
    table = pd.DataFrame(
        {
            "share": rng.beta(3, 0.8, 300),
            "dose": rng.choice([1.1, 1.2, 1.4, 1.5], 300),
            "grade": grade,
            "score": pd.array(np.round(1000 * grade + rng.normal(0, 900, 300)), dtype="Int64"),
            "small": pd.array(127 - rng.poisson(6, 300), dtype="Int8"),
            "flag": pd.array(rng.random(300) < 0.5, dtype="boolean"),
            "single": pd.array(rng.normal(size=300), dtype="Float32"),
        }
    )
    return table.mask(rng.random(table.shape) < 0.2)


@pytest.fixture(scope="module")
def fit(data):
    kinds = {"grade": mixdc.Ordinal(range(1, 13)), "score": "continuous", "small": "count"}
    return mixdc.fit(data, kinds, chains=1, warmup=30, draws=20, seed=0, progress=False)


def test_sample_keeps_a_share_in_the_unit_interval(fit):
    assert fit.sample(5000, seed=0).share.between(0, 1).all()


def test_logpdf_accepts_an_unseen_tenth(fit):
    assert np.isfinite(fit.logpdf({"dose": [1.0, 1.3, 1.6]})).all()


def test_impute_keeps_nullable_dtypes(fit, data):
    for actual in fit.impute(data, n=20, seed=0):
        assert actual.dtypes.equals(data.dtypes) and actual.notna().all(axis=None)
        assert actual.small.min() > 90
        pd.testing.assert_frame_equal(actual.mask(data.isna()), data)


@pytest.mark.parametrize("grade", [2, 10, 12, pd.Interval(9, 12)])
def test_predict_warns_on_a_level_beyond_the_observed_ones(fit, grade):
    with pytest.warns(mixdc.DataWarning, match="'grade' is given as .*extrapolation"):
        fit.predict("score", {"grade": grade})


def test_predict_does_not_warn_on_observed_levels(fit):
    actual = fit.predict("score", {"grade": [3, 9, pd.Interval(8, 12), None]})
    assert np.isfinite(actual).all(axis=None)
