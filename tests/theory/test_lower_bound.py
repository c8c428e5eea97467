"""The construction in the proof of Theorem 3.1."""

from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import pdist

from mixdc import InputError
from mixdc.theory.distances import kullback_leibler, total_variation
from mixdc.theory.lower_bound import (
    Hypotheses,
    bump_function,
    bump_function_integral,
    holder_amplitude,
    kl_amplitude,
    varshamov_gilbert,
)
from mixdc.theory.smoothness import holder_quotients

CASES = [(10**5, [1000], [1]), (10**4, [7, 100], [0.5, 1.5]), (10**4, [4], [1, 2])]


def test_bump_function_constants_match_reference_values():
    assert bump_function_integral(1) == pytest.approx(0.2219969081, rel=1e-8)
    assert bump_function_integral(2) == pytest.approx(0.06654306042, rel=1e-8)
    assert kl_amplitude(1, 1) == pytest.approx(0.03679406320)
    assert kl_amplitude(2, 1) == pytest.approx(0.1612988890)
    u = np.linspace(-0.6, 0.6, 100_001)
    suprema = [np.abs(bump_function(u, s)).max() for s in range(4)]
    assert suprema == pytest.approx([0.36788, 3.1937, 124.00, 11930], rel=1e-4)


@pytest.mark.parametrize(
    ("case", "half_widths", "boxes"),
    [
        ((1000, [50], [1]), (3,), (8,)),
        ((1000, [10], [1]), (1,), (5,)),
        ((10**4, [], [1, 2]), (), (13, 3)),
        ((10**4, [4], [1, 2]), (1,), (2, 4)),
        ((10**4, [7, 100], [0.5, 1.5]), (1, 9), (3, 5)),
        ((10**9, [186], [1]), (1,), (93,)),
    ],
)
def test_hypotheses_boxes_match_reference_values(case, half_widths, boxes):
    hypotheses = Hypotheses(*case)
    assert (hypotheses.half_widths, hypotheses.boxes) == (half_widths, boxes)


def test_hypotheses_boxes_match_reference_in_four_dimensions():
    assert Hypotheses(10**5, [3, 20, 500], [0.5, 1, 2, 1.5]).boxes == (1, 10, 3, 5)


@pytest.mark.parametrize(
    ("case", "unit_distance"),
    [
        ((1000, [50], [1]), 0.002663962897),
        ((10**4, [4], [1, 2]), 2.253719439e-4),
        ((10**4, [7, 100], [0.5, 1.5]), 1.662685377e-4),
    ],
)
def test_hypotheses_distance_is_proportional_to_hamming_distance(case, unit_distance):
    hypotheses = Hypotheses(*case)
    for v, w in combinations(varshamov_gilbert(hypotheses.n_boxes, seed=0), 2):
        p, q = hypotheses.table(v), hypotheses.table(w)
        assert q.sum() == pytest.approx(1, abs=1e-12)
        assert total_variation(p, q) == pytest.approx(unit_distance * np.sum(v != w), rel=1e-8)


@pytest.mark.parametrize("length", [8, 15, 64])
def test_varshamov_gilbert_meets_size_and_distance_bounds(length):
    codewords = varshamov_gilbert(length, seed=0)
    assert not codewords[0].any()
    assert len(codewords) - 1 >= 2 ** (length / 8)
    assert pdist(codewords, "cityblock").min() >= length / 8


@pytest.mark.parametrize(("n", "levels", "smoothness"), CASES)
def test_kl_amplitude_satisfies_tsybakov_condition(n, levels, smoothness):
    hypotheses = Hypotheses(n, levels, smoothness)
    c0, box_count = kl_amplitude(len(smoothness), len(levels)), hypotheses.n_boxes
    uniform, perturbed = (
        hypotheses.table(np.zeros(box_count)),
        hypotheses.table(np.ones(box_count), c0),
    )
    assert 0 < n * kullback_leibler(perturbed, uniform) < box_count * np.log(2) / 64


@pytest.mark.parametrize(("n", "levels", "smoothness"), CASES)
def test_holder_amplitude_bounds_holder_constant(n, levels, smoothness):
    hypotheses = Hypotheses(n, levels, smoothness)
    rng = np.random.default_rng(0)
    z = rng.random((5000, len(smoothness)))
    step = hypotheses.bandwidths * rng.normal(size=z.shape) * 10 ** rng.uniform(-3, 0, z.shape)

    def estimate_holder_constant(c0):
        def derivative(z, k):
            return hypotheses.perturbation(np.ones(hypotheses.n_boxes), z, c0, k)

        return max(q.max() for q in holder_quotients(derivative, smoothness, z, step).values())

    assert (
        estimate_holder_constant(holder_amplitude(smoothness)) <= 1 < estimate_holder_constant(2.0)
    )


@settings(derandomize=True, deadline=None)
@given(
    n=st.integers(1000, 10**8),
    grids=st.lists(st.tuples(st.integers(1, 300), st.floats(0.3, 3)), min_size=1, max_size=3),
)
def test_hypotheses_bandwidths_satisfy_lemma_5_5(n, grids):
    levels, beta = [2 * half_count for half_count, _ in grids], np.array([b for _, b in grids])
    hypotheses = Hypotheses(n, levels, beta)
    rho = hypotheses.bandwidths / hypotheses.rate ** (1 / hypotheses.effective_smoothness)
    assert np.all(hypotheses.effective_smoothness >= beta - 1e-9)
    assert np.all((rho > 1) & (rho <= 2 + 1e-9))


@pytest.mark.parametrize("case", [(100, [3], [8]), (100, [1], [1, 1])])
def test_hypotheses_rejects_bandwidth_above_one(case):
    with pytest.raises(InputError, match="coordinate 0"):
        Hypotheses(*case)


@pytest.mark.parametrize("length", [7, 500])
def test_varshamov_gilbert_rejects_length_out_of_range(length):
    with pytest.raises(InputError, match=f"length={length}"):
        varshamov_gilbert(length, seed=0)
