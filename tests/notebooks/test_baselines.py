"""The frequency and product kernel estimators."""

import numpy as np
import pytest
from support.baselines import compute_leave_one_out_score, estimate_frequencies, fit_product_kernel

from mixdc import InputError
from mixdc.theory.cells import count_cells
from mixdc.theory.truths import REGIMES


def test_compute_leave_one_out_score_matches_brute_force():
    shape, bandwidths = (3, 5, 4), np.array([0.7, 1.3, 0.9])
    codes = np.random.default_rng(0).integers(shape, size=(30, 3))
    weights = np.ones((30, 30))
    for j, size in enumerate(shape):
        distances = np.abs(codes[:, [j]] - np.arange(size)) / bandwidths[j]
        kernel = np.exp(-(distances**2) / 2 if j == 1 else -distances)
        weights *= (kernel / kernel.sum(axis=1, keepdims=True))[:, codes[:, j]]
    np.fill_diagonal(weights, 0)
    actual = compute_leave_one_out_score(count_cells(codes, shape), bandwidths, continuous=[1])
    assert actual == pytest.approx(np.log(weights.sum(axis=0) / 29).mean())


def test_fit_product_kernel_smooths_only_smooth_axis():
    truth = REGIMES["one rough, one fine"].truth(16_000, alternating=True)
    counts = truth.count_rows(truth.sample(16_000, seed=0))
    table, bandwidths = fit_product_kernel(counts)
    assert table.sum() == pytest.approx(1)
    assert bandwidths[0] < 0.5 < 1 < bandwidths[1]
    assert truth.compute_distance(table) < truth.compute_distance(estimate_frequencies(counts)) / 2


def test_fit_product_kernel_rejects_single_row():
    with pytest.raises(InputError, match="got 1"):
        fit_product_kernel(count_cells([[0]], shape=(3,)))
