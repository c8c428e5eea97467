import numpy as np

from mixdc.model.transforms import PiecewiseLinearTransform
from mixdc.sampler.factor.cosine_basis import build_cosine_basis


def test_build_cosine_basis_spans_centred_log_slopes_and_diagonalizes_information():
    knots = [np.zeros(1), np.linspace(-2, 2, 31)]
    counts = np.random.default_rng(1).poisson(20, 34).astype(float)
    basis = build_cosine_basis(PiecewiseLinearTransform.with_knots(knots), counts)
    assert set(basis.first_segment) == {3} and set(basis.segment_count) == {30}
    assert np.linalg.matrix_rank(basis.values) == len(basis.values) == 29
    np.testing.assert_allclose(basis.values.sum(axis=1), 0, atol=1e-12)
    for band in set(basis.band):
        values = basis.values[basis.band == band]
        expected = np.diag(basis.information[basis.band == band])
        np.testing.assert_allclose(values * counts[3:33] @ values.T, expected, atol=1e-9)
