"""Encodings follow the models' definitions, are invertible and do not depend on units."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from mixdc import Continuous, Count, Ordinal
from mixdc.inference import infer_kind
from mixdc.preprocessing.encoders import OrderedColumn

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
property_settings = settings(max_examples=100, deadline=None, derandomize=True)

DISTRIBUTIONS = {
    "normal": lambda rng, n: rng.normal(size=n),
    "cauchy": lambda rng, n: rng.standard_cauchy(n),
    "lognormal": lambda rng, n: np.exp(2 * rng.normal(size=n)),
    "left-skewed": lambda rng, n: -rng.exponential(size=n),
    "outlier": lambda rng, n: np.append(rng.normal(size=n - 1), 1e9),
    "low outlier": lambda rng, n: np.append(500 + rng.normal(size=n - 1), 0.01),
    "groups": lambda rng, n: rng.normal(size=n) + 1000 * rng.integers(3, size=n),
    "count groups": lambda rng, n: rng.poisson(3, n) + 1000 * rng.integers(2, size=n),
    "zeros and a group": lambda rng, n: rng.normal(1000, size=n) * (np.arange(n) % 4 > 0),
    "zeros": lambda rng, n: rng.exponential(size=n) * (np.arange(n) % 4 == 1),
    "rounded": lambda rng, n: rng.gamma(2, size=n).round(1) + 0.1,
    "count": lambda rng, n: rng.negative_binomial(1, 0.1, n),
}
samples = st.builds(
    lambda shape, seed, n: DISTRIBUTIONS[shape](np.random.default_rng(seed), n),
    st.sampled_from(list(DISTRIBUTIONS)),
    st.integers(0, 99),
    st.sampled_from([3, 10, 300]),
)


def fit_column(values, kind=None, warps=True, counts=None):
    series = pd.Series(values, name="x")
    counts = np.ones(len(series)) if counts is None else np.array(counts)
    return OrderedColumn.fit(series, kind or infer_kind(series), counts, warps)


@pytest.mark.parametrize(
    ("kind", "values", "upper_edge"),
    [(Count(), [0, 1, 3, None], 3.5), (Ordinal("a b c d".split()), ["a", "b", "d", None], np.inf)],
)
def test_encode_standardizes_ranks_with_frequency_weights(kind, values, upper_edge):
    column = fit_column(values, kind, warps=False, counts=[2, 1, 3, 9])
    ranks = np.array([0, 0, 1, 3, 3, 3])
    lower, upper, log_factor = column.encode(pd.Series(values))
    restored = np.array([lower, upper]) * ranks.std(ddof=1) + ranks.mean()
    np.testing.assert_allclose(
        restored, [[-np.inf, 0.5, 2.5, -np.inf], [0.5, 1.5, upper_edge, np.inf]]
    )
    assert not log_factor.any()


def test_standardization_replaces_zero_deviation_with_one():
    column = fit_column([7.0, 7.0], Continuous(), warps=False)
    np.testing.assert_array_equal(column.encode(pd.Series([9.0])), [[2], [2], [0]])


@property_settings
@given(samples)
def test_warp_is_increasing_and_matches_its_inverse_and_log_slope(values):
    warp = fit_column(values, Continuous(positive=bool(values.min() > 0))).warp
    z = np.linspace(-12, 12, 97) + 0.01
    x = warp.inverse(z)
    assert np.all(np.diff(x) > 0)
    np.testing.assert_allclose(warp.forward(x), z, atol=1e-6)
    difference = warp.inverse(z + 1e-4) - warp.inverse(z - 1e-4)
    np.testing.assert_allclose(np.log(2e-4 / difference), warp.log_slope(x), atol=1e-3)


@property_settings
@given(samples)
def test_warp_inverse_is_linear_beyond_the_data(values):
    near, middle, far = fit_column(values, Continuous()).warp.inverse(np.array([1e3, 2e3, 3e3]))
    assert far - middle == pytest.approx(middle - near)


@property_settings
@given(samples, st.sampled_from([1e-12, 0.3, 7e9]), st.sampled_from([0, -40]))
def test_encode_depends_on_units_only_through_the_jacobian(values, factor, shift):
    original, changed = (
        fit_column(x, Continuous()).encode(pd.Series(x))
        for x in (values, (values + shift) * factor)
    )
    np.testing.assert_allclose(changed.lower, original.lower, atol=1e-6)
    np.testing.assert_allclose(changed.log_factor, original.log_factor - np.log(factor), atol=1e-6)


@property_settings
@given(samples, st.booleans())
def test_decode_returns_the_value_whose_interval_contains_the_point(values, warps):
    column = fit_column(values, warps=warps)
    z = np.linspace(-2.5, 6, 50) + 1e-3
    lower, upper, log_factor = column.encode(column.decode(z))
    assert np.all(np.isfinite(log_factor) & (lower <= z + 1e-6) & (z - 1e-6 <= upper))


def test_warp_removes_skew_despite_an_outlier():
    normal = stats.norm.ppf(np.linspace(0.001, 0.999, 500))
    for values in (normal, np.exp(2 * normal), np.sinh(3 * normal)):
        z = fit_column(np.append(values, 1e12)).warp.forward(np.append(values, 1e12))
        assert np.abs(z[:-1] - normal)[10:-10].max() < 0.15 and z[-1] < 5 + np.log(1e12)


@pytest.mark.parametrize(
    ("kind", "interval", "members"),
    [
        (Count(), pd.Interval(1, 3), [2, 3]),
        (Count(), pd.Interval(1, 3, "left"), [1, 2]),
        (Count(), pd.Interval(-np.inf, 1.7), [0, 1]),
        (Count(upper=4), pd.Interval(3, np.inf, "both"), [3, 4]),
        (Ordinal([0, 1, 4, 9]), pd.Interval(0, 9, "neither"), [1, 4]),
        (Continuous(step=0.1), pd.Interval(0.3, 0.7, "both"), [0.3, 0.7]),
        (Continuous(lower=0, upper=4), pd.Interval(0, 4, "both"), [0, 4]),
    ],
)
def test_encode_maps_an_interval_to_the_union_of_its_values(kind, interval, members):
    column = fit_column([0, 1, 4], kind)
    actual, expected = column.encode(pd.Series([interval])), column.encode(pd.Series(members))
    assert [*actual.lower, *actual.upper] == pytest.approx([expected.lower[0], expected.upper[-1]])


def test_encode_gives_zero_mass_outside_the_support():
    column = fit_column([0, 1, 4], Count(upper=9))
    cells = pd.Series([-1, 10, pd.Interval(1.2, 1.8), pd.Interval(9, 12), 9])
    np.testing.assert_array_equal(column.encode(cells).log_factor, [-np.inf] * 4 + [0])
