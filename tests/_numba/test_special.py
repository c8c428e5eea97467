"""Error bounds of the vectorised special functions, in both precisions."""

import numpy as np
import pytest
from numba import njit
from scipy import special, stats

from mixdc._numba.simd import SIMD_WIDTH, load, store
from mixdc._numba.special import exp, log, log_interval, log_tail, truncated_normal_quantile

BOUNDS = [(np.float32, 5e-6), (np.float64, 1e-10)]


@njit
def apply_all(given, out):
    for v in range(0, given.shape[1], SIMD_WIDTH):
        store(out, 0, v, exp(load(given, 0, v)))
        store(out, 1, v, log(load(given, 1, v)))
        results = log_interval(load(given, 2, v), load(given, 3, v), load(given, 4, v))
        for i in range(4):
            store(out, 2 + i, v, results[i])
        log_mass, hazard = log_tail(load(given, 2, v))
        store(out, 6, v, log_mass)
        store(out, 7, v, hazard)


def run(dtype):
    rng, n = np.random.default_rng(0), 4096 * SIMD_WIDTH
    lower = np.where(rng.random(n) < 0.5, rng.normal(0, 2, n), rng.uniform(-45, 45, n))
    lower = lower.astype(dtype).astype(float)
    width = np.exp(rng.uniform(-12, 4, n))
    width[::16] = 1e12
    given = np.array(
        [rng.uniform(-55, 55, n), np.exp(rng.uniform(-60, 60, n)), lower, lower + width, width]
    )
    out = np.empty((8, n), dtype)
    apply_all(given.astype(dtype), out)
    given[:2] = given[:2].astype(dtype)
    return given, out


def exact_log_interval(lower, width):
    """Quadrature on short intervals, and a difference of log tails on long ones."""
    nodes, weights = np.polynomial.legendre.leggauss(24)
    inside = stats.norm.logpdf(lower[:, None] + width[:, None] * (nodes + 1) / 2)
    short = special.logsumexp(inside, b=weights, axis=1) + np.log(width / 2)
    upper = lower + width
    near, far = (special.log_ndtr(-np.maximum(a, -b)) for a, b in ((lower, upper), (upper, lower)))
    return np.where(width < 0.2, short, near + np.log1p(-np.exp(far - near)))


@pytest.mark.parametrize(("dtype", "bound"), BOUNDS)
def test_exp_and_log(dtype, bound):
    given, out = run(dtype)
    np.testing.assert_allclose(out[0], np.exp(given[0]), rtol=bound / 10)
    np.testing.assert_allclose(out[1], np.log(given[1]), rtol=bound / 10)


@pytest.mark.parametrize(("dtype", "bound"), BOUNDS)
def test_interval_probabilities_hold_45_standard_deviations_out(dtype, bound):
    (_, _, lower, _, width), out = run(dtype)
    np.testing.assert_allclose(out[2], exact_log_interval(lower, width), rtol=bound, atol=bound)


def test_interval_derivatives():
    (_, _, lower, upper, width), out = run(np.float64)
    log_mass = exact_log_interval(lower, width)
    at_lower, at_upper = (np.exp(stats.norm.logpdf(end) - log_mass) for end in (lower, upper))
    exact = [at_lower - at_upper, lower * at_lower - upper * at_upper, at_upper]
    np.testing.assert_allclose(out[3:6], exact, rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize(("dtype", "bound"), BOUNDS)
def test_tails_and_their_hazards(dtype, bound):
    (_, _, z, _, _), out = run(dtype)
    exact = [special.log_ndtr(-z), np.exp(stats.norm.logpdf(z) - special.log_ndtr(-z))]
    np.testing.assert_allclose(out[6:], exact, rtol=bound, atol=bound)


@njit
def apply_truncated_quantile(arguments, out):
    for v in range(0, arguments.shape[1], SIMD_WIDTH):
        probability, lower, upper = (
            load(arguments, 0, v),
            load(arguments, 1, v),
            load(arguments, 2, v),
        )
        store(out, 0, v, truncated_normal_quantile(probability, lower, upper, 0.0 * lower, 1.0))


def test_truncated_normal_quantile_matches_scipy():
    rng, n = np.random.default_rng(0), 256 * SIMD_WIDTH
    lower = rng.normal(0, 1, n) * rng.choice([1, 10], n)
    upper = lower + np.exp(rng.uniform(-8, 4, n))
    lower[::5], upper[::7] = -1e12, 1e12
    arguments = np.array([rng.uniform(1e-4, 1 - 1e-4, n), lower, upper], np.float32)
    actual = np.empty((1, n), np.float32)
    apply_truncated_quantile(arguments, actual)
    probability, lower, upper = arguments.astype(float)
    probability = np.where(upper < -lower, probability, 1 - probability)
    expected = stats.truncnorm.ppf(probability, lower, upper)
    np.testing.assert_allclose(actual[0], expected, atol=1e-4)
