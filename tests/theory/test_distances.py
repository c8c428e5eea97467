"""Total variation, Hellinger and Kullback-Leibler."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from mixdc import InputError
from mixdc.theory.distances import hellinger, kullback_leibler, total_variation

tables = arrays(float, (3, 4), elements=st.floats(1e-3, 1)).map(lambda x: x / x.sum())


def test_distances_match_paper_scaling():
    p, stack = np.array([1.0, 0.0]), np.array([[0.0, 1.0], [0.25, 0.75]])
    assert total_variation(p, stack) == pytest.approx([2, 1.5])
    assert hellinger(p, stack) ** 2 == pytest.approx([2, 1])
    assert kullback_leibler(p, stack) == pytest.approx([np.inf, np.log(4)])


@settings(derandomize=True, deadline=None)
@given(tables, tables)
def test_hellinger_bounds_total_variation(p, q):
    assert hellinger(p, q) ** 2 - 1e-12 <= total_variation(p, q) <= 2 * hellinger(p, q) + 1e-12


@settings(derandomize=True, deadline=None)
@given(tables, tables)
def test_distances_do_not_increase_when_cells_merge(p, q):
    for distance in (total_variation, hellinger, kullback_leibler):
        assert distance(p.sum(axis=1), q.sum(axis=1)) <= distance(p, q) + 1e-12


@pytest.mark.parametrize("distance", [total_variation, hellinger, kullback_leibler])
def test_distances_reject_mismatched_shapes(distance):
    with pytest.raises(InputError, match=r"q.shape=\(3, 1\)"):
        distance(np.full(3, 1 / 3), np.full((3, 1), 1 / 3))
