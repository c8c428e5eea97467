import numpy as np
import pytest

from mixdc.model import IntervalObservations
from mixdc.prior import Prior
from mixdc.sampler.factor.knots import choose_knots


@pytest.mark.parametrize("level_count", [60, 5000])
def test_choose_knots_does_not_isolate_observed_intervals(level_count):
    """A coarse grid keeps every edge, and a fine grid only those of its heap."""
    heap = level_count // 2
    values = np.r_[np.random.default_rng(1).choice(level_count, 40, replace=False), [heap] * 5]
    observations = IntervalObservations(
        values[:, None] - 0.5, values[:, None] + 0.5, np.empty((len(values), 0), np.int32)
    )
    knots = choose_knots(observations, np.ones(len(values)), Prior.of("auto")).origin[1:]
    if level_count == 60:
        np.testing.assert_allclose(knots, np.arange(values.min(), values.max() + 2) - 0.5)
    else:
        assert {heap - 0.5, heap + 0.5} < set(knots) and len(knots) <= 4
