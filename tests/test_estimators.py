import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import mixdc
from mixdc.estimators import MixtureDensity, MixtureImputer

pytestmark = pytest.mark.filterwarnings("ignore::mixdc.ConvergenceWarning")

MINIMAL_RUN = dict(chains=1, warmup=2, draws=2, random_state=0)
SHORT_RUN = dict(chains=1, warmup=60, draws=20, random_state=0)
COVARIANCE = np.array([[1, 0.8], [0.8, 1]])


@pytest.fixture(scope="module")
def normal_rows():
    return np.random.default_rng(0).multivariate_normal([0, 0], COVARIANCE, 600)


@pytest.mark.filterwarnings("ignore::mixdc.DataWarning")
@parametrize_with_checks([MixtureDensity(**MINIMAL_RUN), MixtureImputer(**MINIMAL_RUN)])
def test_estimator_passes_scikit_learn_check(estimator, check):
    check(estimator)


def test_density_cross_validates_to_the_entropy(normal_rows):
    pipeline = make_pipeline(StandardScaler(), MixtureDensity(**SHORT_RUN))
    expected = -np.log(2 * np.pi * np.e) - np.log(np.linalg.det(COVARIANCE)) / 2
    actual = cross_val_score(pipeline, normal_rows, cv=2, error_score="raise").mean()
    assert actual == pytest.approx(expected, abs=4 / np.sqrt(len(normal_rows)))


def test_imputer_fills_conditional_means_in_a_pipeline(normal_rows):
    incomplete = normal_rows.copy()
    incomplete[::3, 1] = np.nan
    actual = MixtureImputer(**SHORT_RUN).fit_transform(incomplete)
    np.testing.assert_array_equal(actual[1::3], normal_rows[1::3])
    assert np.sqrt(np.mean((actual[::3, 1] - 0.8 * normal_rows[::3, 0]) ** 2)) < 0.15
    pipeline = make_pipeline(MixtureImputer(**SHORT_RUN), LinearRegression())
    # A third of the rows lose a residual variance of 0.36, so the best R² is 0.88.
    assert cross_val_score(pipeline, incomplete, normal_rows[:, 1], cv=2).mean() > 0.82


def test_imputer_samples_with_the_conditional_variance(normal_rows):
    imputer = MixtureImputer(sample_posterior=True, **SHORT_RUN).fit(normal_rows)
    actual = imputer.transform(normal_rows * [1, np.nan])
    assert np.std(actual[:, 1] - 0.8 * actual[:, 0]) == pytest.approx(0.6, rel=0.2)


def test_imputer_fills_labels_and_keeps_unseen_values(normal_rows):
    x = normal_rows[:, 0]
    sign = np.where(x > 0, "high", "low")
    data = pd.DataFrame({"x": x, "sign": sign, "is_high": pd.array(x > 0, dtype="boolean")})
    imputer = MixtureImputer(**SHORT_RUN).fit(data)
    rows = pd.DataFrame(
        {"x": [2, -2, 2], "sign": [None, None, "new"], "is_high": [None, False, None]}, [7, 7, 3]
    ).astype({"is_high": "boolean", "sign": "str"})
    with pytest.warns(mixdc.DataWarning, match="'sign' holds 'new'"):
        actual = imputer.transform(rows)
    expected = rows.assign(sign=["high", "low", "new"], is_high=pd.array([True, False, True]))
    pd.testing.assert_frame_equal(actual, expected)
