"""Conditions (4.2)-(4.4) on the prior of sigma."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import gamma

from mixdc.theory.scale_prior import ScaleBounds, log_gamma_mass


def test_log_gamma_mass_matches_cdf_and_exact_tail():
    expected = np.diff(gamma.cdf([0.5, 2.0], 2.618, scale=1 / 1.618))[0]
    assert log_gamma_mass(2.618, 1.618, 0.5, stretch=3) == pytest.approx(np.log(expected))
    assert log_gamma_mass(1, 2, 1e4, stretch=np.inf) == pytest.approx(-2e4, abs=1e-6)


@settings(derandomize=True, deadline=None)
@given(st.floats(0.5, 6), st.floats(0.1, 5), st.floats(-8, 16), st.floats(1e-6, 1))
def test_scale_bounds_hold_for_gamma_prior(shape, rate, log_s, t):
    bounds, s = ScaleBounds(shape, rate), np.exp(log_s)
    inverse_scale = np.sqrt(s)
    assert log_gamma_mass(shape, rate, inverse_scale, np.inf) <= bounds.log_upper_tail(s)
    assert gamma.logcdf(rate * inverse_scale, shape) <= bounds.log_lower_tail(log_s)
    assert log_gamma_mass(shape, rate, inverse_scale, np.sqrt(1 + t) - 1) >= bounds.log_interval(
        s, t
    )


def test_log_gamma_mass_shows_conjugate_prior_violates_4_4():
    # (4.4) needs this ratio to stay bounded; it grows like sqrt(s).
    ratios = [-log_gamma_mass(2.618, 1.618, s, 0.5) / np.sqrt(s) for s in (1e4, 1e8)]
    assert ratios[1] / ratios[0] == pytest.approx(100, rel=0.01)
