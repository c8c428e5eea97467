import pickle

import numpy as np
import pytest
from scipy import stats
from scipy.special import softmax

from mixdc.model import Draws, IntervalObservations, convert_diagonal_draws

ROWS = IntervalObservations(np.full((3, 1), 0.4), np.full((3, 1), 0.4), np.arange(3)[:, None])


@pytest.fixture(scope="module")
def version_1_arrays():
    """Two draws of strings of four normals, on one ordered and one nominal column."""
    rng = np.random.default_rng(0)
    return {
        "m": np.array([[2, 1]]),
        "sigma": np.ones((1, 2, 1)),
        "log_slope": np.zeros((1, 2, 2)),
        "components": rng.normal(size=(3, 2 + 2 * 4)),
        "basis": np.array([np.ones(4), np.linspace(-1, 1, 4)]),
        "level_start": np.array([0, 3]),
        "segment_origin": np.zeros(2),
        "segment_start": np.array([0, 2]),
    }


@pytest.fixture(scope="module")
def draws(version_1_arrays):
    return convert_diagonal_draws(**version_1_arrays)


def test_convert_diagonal_draws_keeps_the_density(version_1_arrays, draws):
    components, basis = version_1_arrays["components"][:2], version_1_arrays["basis"]
    channels = basis.T @ components[:, 2:].reshape(2, 2, 4)
    densities = stats.norm.pdf(0.4, channels[..., 0], np.exp(-components[:, 1:2] / 2))
    probabilities = softmax(channels[..., 1:], axis=2)
    expected = np.einsum("k,kg,kgl->l", softmax(components[:, 0]) / 4, densities, probabilities)
    np.testing.assert_allclose(np.exp(draws.log_density(ROWS)[0]), expected, rtol=1e-10)
    mixture = draws.mixture(0)
    np.testing.assert_allclose(mixture.level_probabilities[0], probabilities.reshape(8, 3))
    assert mixture.mean.shape == mixture.sd.shape == (8, 1) and mixture.loadings.shape == (8, 1, 0)


def test_take_selects_draws(draws):
    actual = draws.take(np.array([1, 1, 0])).log_density(ROWS)
    np.testing.assert_allclose(actual, draws.log_density(ROWS)[[1, 1, 0]])


def test_pickle_omits_the_cached_properties(draws):
    expected = draws.log_density(ROWS)
    restored = pickle.loads(pickle.dumps(draws))
    assert "parameters" in vars(draws) and "parameters" not in vars(restored)
    np.testing.assert_array_equal(restored.log_density(ROWS), expected)


@pytest.mark.parametrize(
    ("name", "array", "message"),
    [
        ("sigma", np.ones((1, 3, 1)), r"draws/sigma must have shape \(1, 2, 1\); got \(1, 3, 1\)"),
        ("loadings", np.ones((12, 3)), r"draws/loadings must have shape \(12, 3, any\)"),
        ("component_start", np.array([0, 12, 12]), "draws/component_start must start at 0"),
        ("component_start", np.array([0, 8, 13]), r"draws/log_weight must have shape \(13,\)"),
        ("level_order", np.array([0, 1, 3]), "must be a permutation of 0 to 2"),
    ],
)
def test_from_arrays_names_the_inconsistent_array(draws, name, array, message):
    with pytest.raises(ValueError, match=message):
        Draws.from_arrays(draws.to_arrays() | {name: array})
