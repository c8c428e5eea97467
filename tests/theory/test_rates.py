"""The minimax rate and the contraction rate's log factor."""

from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mixdc import InputError
from mixdc.theory.rates import log_exponent, minimax_rate, subset_rate


@pytest.mark.parametrize(
    ("n", "levels", "smoothness", "rate", "unsmoothed"),
    [
        (1000, [5], [1], 0.07071067812, (0,)),
        (1000, [50], [1], 0.1, ()),
        (1000, [10], [1], 0.1, (0,)),
        (10**4, [], [1, 2], 0.07196856730, ()),
        (10**4, [4], [1, 2], 0.04373448296, (0,)),
        (10**4, [7, 100], [0.5, 1.5], 0.06560119717, (0,)),
        (10**4, [100, 7], [1.5, 0.5], 0.06560119717, (1,)),
        (10**5, [3, 20, 500], [0.5, 1, 2, 1.5], 0.08213137642, (0,)),
    ],
)
def test_minimax_rate_matches_reference_values(n, levels, smoothness, rate, unsmoothed):
    assert minimax_rate(n, levels, smoothness) == (pytest.approx(rate, rel=1e-9), unsmoothed)


@settings(derandomize=True, deadline=None)
@given(
    n=st.integers(1, 10**9),
    discrete=st.lists(st.tuples(st.integers(1, 500), st.floats(0.1, 5)), min_size=1, max_size=5),
    continuous=st.lists(st.floats(0.1, 5), max_size=2),
)
def test_minimax_rate_matches_brute_force(n, discrete, continuous):
    levels = [size for size, _ in discrete]
    beta = [b for _, b in discrete] + continuous
    d_y = len(levels)
    subsets = [J for size in range(d_y + 1) for J in combinations(range(d_y), size)]
    actual = minimax_rate(n, levels, beta)
    assert actual.rate == pytest.approx(min(subset_rate(n, levels, beta, J) for J in subsets))
    assert actual.rate == pytest.approx(subset_rate(n, levels, beta, actual.unsmoothed))


def test_minimax_rate_follows_threshold_rule_in_high_dimension():
    rng = np.random.default_rng(0)
    levels, beta = rng.integers(2, 50, 1000), rng.uniform(0.001, 3, 1000)
    rate, unsmoothed = minimax_rate(1e12, levels, beta)
    assert 0 < len(unsmoothed) < 1000
    assert unsmoothed == tuple(np.flatnonzero(levels**-beta >= rate))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((0, [2], [1]), "n=0"),
        ((np.nan, [2], [1]), "n=nan"),
        ((10, 2, [1]), "levels=2"),
        ((10, [2.5], [1]), "integers"),
        ((10, ["many"], [1]), "levels="),
        ((10, [2], [0]), "positive"),
        ((10, [2, 3], [1]), "every coordinate"),
        ((10, [], []), "every coordinate"),
    ],
)
def test_minimax_rate_rejects_invalid_arguments(arguments, message):
    with pytest.raises(InputError, match=message):
        minimax_rate(*arguments)


@pytest.mark.parametrize("unsmoothed", [[1], [0, 0], [-1]])
def test_subset_rate_rejects_invalid_indices(unsmoothed):
    with pytest.raises(InputError, match="distinct discrete"):
        subset_rate(100, [4], [1, 2], unsmoothed)


def test_log_exponent_matches_reference_values():
    assert log_exponent([2], tau=2, tau1=0, tau2=2) == pytest.approx(1.2)
    assert log_exponent([1, 2], tau=1, tau1=1, tau2=2) == pytest.approx(2.142857143)
    assert log_exponent([], tau=2, tau1=3, tau2=2) == 1.5
