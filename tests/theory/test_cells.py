"""Grids, and normal mixtures integrated over their cells."""

import numpy as np
import pytest
from scipy.stats import norm

from mixdc import InputError
from mixdc.theory.cells import (
    cell_edges,
    confining_scale,
    count_cells,
    grid_points,
    leakage,
    mixture_table,
)


def test_mixture_table_matches_rounded_draws():
    rng, n = np.random.default_rng(0), 100_000
    alpha, mu, sigma = np.array([0.3, 0.7]), np.array([[0, 0.4], [0.6, 0.9]]), np.array([0.2, 0.4])
    z = rng.normal(mu[rng.choice(2, n, p=alpha)], sigma)
    nearest = [
        np.abs(z[:, [j]] - grid_points(size)).argmin(axis=1) for j, size in enumerate((3, 5))
    ]
    expected = np.bincount(5 * nearest[0] + nearest[1]).reshape(3, 5) / n
    actual = mixture_table(alpha, mu, sigma, [cell_edges(3), cell_edges(5)])
    assert actual.sum() == pytest.approx(1)
    assert np.all(np.abs(expected - actual) < 4 * np.sqrt(actual / n))


@pytest.mark.parametrize("levels", [3, 40])
def test_leakage_matches_reference_value(levels):
    sigma = confining_scale(levels, accuracy=0.1)
    assert leakage(levels, sigma, shift=1 / (4 * levels)) == pytest.approx(0.001203259729)


def test_mixture_table_is_accurate_in_both_tails():
    edges = np.array([-21.0, -20.0, 20.0, 21.0])
    actual = mixture_table(np.ones(1), np.zeros((1, 1)), np.ones(1), [edges])
    expected = norm.sf(20) - norm.sf(21)
    assert actual == pytest.approx([expected, 1, expected], rel=1e-9, abs=0)


@pytest.mark.parametrize(
    ("function", "arguments", "message"),
    [
        (grid_points, (0,), "levels=0"),
        (cell_edges, (2.5,), "levels=2.5"),
        (confining_scale, (4, 1.0), "accuracy=1.0"),
        (leakage, (4, -1.0), "sigma=-1.0"),
        (count_cells, ([[2]], (2,)), r"shape=\(2,\)"),
        (mixture_table, (np.ones(2), np.zeros((1, 1)), np.ones(1), [cell_edges(2)]), "mu.shape"),
    ],
)
def test_cell_functions_reject_invalid_arguments(function, arguments, message):
    with pytest.raises(InputError, match=message):
        function(*arguments)
