import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import log_ndtr, log_softmax

from mixdc.model.probit_chain import convert_logits, expand_levels, select_levels

quick = settings(max_examples=30, deadline=None, derandomize=True)


def test_expand_levels_bounds_the_steps_up_to_the_selected_level():
    levels = np.array([[2], [0], [1], [-1]])
    lower, upper = expand_levels(levels, np.array([0, 3]), np.array([2, 0, 1]))
    inf = np.inf
    np.testing.assert_array_equal(lower, [[0, -inf], [-inf, 0], [-inf, -inf], [-inf, -inf]])
    np.testing.assert_array_equal(upper, [[inf, inf], [0, inf], [0, 0], [inf, inf]])


@quick
@given(st.lists(st.integers(1, 5), max_size=4), st.integers(0, 1000))
def test_select_levels_inverts_expand_levels(level_counts, seed):
    rng, level_start = np.random.default_rng(seed), np.cumsum([0, *level_counts])
    level_order = np.concatenate([np.empty(0, int), *map(rng.permutation, level_counts)])
    latent = rng.normal(size=(50, level_start[-1] - len(level_counts)))
    levels = select_levels(latent, level_start, level_order)
    lower, upper = expand_levels(levels, level_start, level_order)
    assert np.all((lower < latent) & (latent <= upper))
    redrawn = np.clip(rng.normal(size=latent.shape), lower + 1e-9, upper)
    np.testing.assert_array_equal(select_levels(redrawn, level_start, level_order), levels)


@quick
@given(st.lists(st.floats(-2000, 2000), min_size=1, max_size=6))
def test_convert_logits_keeps_extreme_log_probabilities(logits):
    means = convert_logits(np.array(logits))
    actual = np.append(log_ndtr(means), 0) + np.append(0, np.cumsum(log_ndtr(-means)))
    np.testing.assert_allclose(actual, log_softmax(logits), rtol=1e-9, atol=1e-12)
