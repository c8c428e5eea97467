import numpy as np
import pytest

from mixdc.model import Draws
from mixdc.model.transforms import PiecewiseLinearTransform


@pytest.fixture(scope="session")
def make_draws():
    """Return a function that builds one chain of random draws, with unit marginal variances."""

    def make(d, level_counts=(), q=2, m=(3, 40, 1), noise=0.6, seed=0, spread=0.7, warps=True):
        rng = np.random.default_rng(seed)
        knots = [np.linspace(-2, 2, 3 + j % 3) if warps else np.zeros(1) for j in range(d)]
        transform = PiecewiseLinearTransform.with_knots(knots)
        log_slope = rng.normal(0, 0.2, (1, len(m), len(transform.origin)))
        log_slope[..., [*transform.start[:-1], *transform.start[1:] - 1]] = 0
        shape = (sum(m), d + sum(level_counts) - len(level_counts))
        loadings = rng.normal(size=(shape[1], q)) + 0.3 * rng.normal(size=(*shape, q))
        if q:
            loadings *= np.sqrt((1 - noise**2) / np.sum(loadings**2, axis=2, keepdims=True))
        return Draws(
            m=np.array([m]),
            sigma=np.ones((1, len(m), d)),
            log_slope=log_slope,
            segment_origin=transform.origin,
            segment_start=transform.start,
            component_start=np.cumsum([0, *m]),
            log_weight=rng.normal(size=shape[0]),
            mean=rng.normal(0, spread, shape),
            sd=np.full(shape, noise),
            loadings=loadings,
            level_start=np.cumsum([0, *level_counts]),
            level_order=np.concatenate([[], *map(rng.permutation, level_counts)]),
        )

    return make
