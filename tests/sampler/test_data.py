import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from mixdc.model import IntervalObservations
from mixdc.sampler import data


def test_collapse_narrow_intervals_changes_only_rare_intervals_of_fine_column():
    width = 0.9 * data.MAX_MIDPOINT_WIDTH
    lower = np.arange(2 * data.MAX_EXACT_INTERVALS)[:, None] * [width, 0] + [0, 1]
    upper, counts = lower + width, np.ones(len(lower))
    lower[0, 0], upper[-1, 0] = -np.inf, upper[-1, 0] + width
    counts[7] = 2 * data.MAX_MIDPOINT_FREQUENCY * len(lower)
    levels = np.empty((len(lower), 0), np.int32)
    actual = data.collapse_narrow_intervals(
        IntervalObservations(lower.copy(), upper.copy(), levels), counts
    )
    is_point = actual.lower == actual.upper
    assert np.flatnonzero(~is_point[:, 0]).tolist() == [0, 7, len(lower) - 1]
    assert not is_point[:, 1].any()
    np.testing.assert_allclose(actual.lower[is_point], lower[is_point] + width / 2)
    assert np.array_equal(actual.upper[~is_point], upper[~is_point])


@pytest.mark.parametrize("sd", [0.05, 0.3, 2.0])
def test_collapse_narrow_intervals_has_documented_error(sd):
    width = 0.99 * data.MAX_MIDPOINT_WIDTH
    lower = np.linspace(-6, 3, 2 * data.MAX_EXACT_INTERVALS)[:, None] * sd
    log_mass = np.log(stats.norm.cdf(lower + width, 0, sd) - stats.norm.cdf(lower, 0, sd))
    observations = IntervalObservations(lower, lower + width, np.empty((len(lower), 0), np.int32))
    x = data.collapse_narrow_intervals(observations, np.ones(len(lower))).lower
    actual = log_mass - stats.norm.logpdf(x, 0, sd) - np.log(width)
    unit = (width / sd) ** 2 / 24
    np.testing.assert_allclose(actual, unit * ((x / sd) ** 2 - 1), rtol=0.02, atol=0.02 * unit)


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.lists(st.tuples(*[st.integers(0, 2)] * 3, st.integers(1, 4)), min_size=1, max_size=30))
def test_merge_duplicate_rows_sums_counts_and_ignores_order(rows):
    def merge(table):
        lower, width, level, counts = np.array(table, float).T[..., None]
        observations = IntervalObservations(lower, lower + width, level)
        (lower, upper, levels), totals = data.merge_duplicate_rows(observations, counts[:, 0])
        return np.column_stack([lower, upper - lower, levels, totals])

    keys = {row[:3] for row in rows}
    expected = [[*key, sum(row[3] for row in rows if row[:3] == key)] for key in keys]
    assert sorted(merge(rows).tolist()) == sorted(expected)
    assert np.array_equal(merge(rows), merge(rows[::-1]))
