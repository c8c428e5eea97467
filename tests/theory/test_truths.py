"""The true distributions of the contraction experiments."""

import numpy as np
import pytest
from scipy.stats import chisquare, norm

from mixdc import InputError
from mixdc.theory.truths import REGIMES, CosineDensity, GridGrowth, Regime, draw_dirichlet_truth


def test_cell_masses_match_reference_values():
    assert CosineDensity(1.5).cell_masses(4)[:2] == pytest.approx([0.4136893084, 0.2715040036])


@pytest.mark.parametrize("beta", [0.5, 1.5])
def test_cosine_density_taper_matches_closed_form(beta):
    z = np.linspace(0, 1, 37)
    normalizer = 1 + 0.9 * (1 - 2**-beta) * (4**-beta / 6 - 2 / 3 * 2**-beta)
    expected = CosineDensity(beta).pdf(z) * 8 / 3 * np.sin(np.pi * z) ** 4 / normalizer
    assert CosineDensity(beta, tapered=True).pdf(z) == pytest.approx(expected, abs=1e-9)


def test_cosine_density_derivative_matches_finite_difference():
    density, z = CosineDensity(2.5, tapered=True), np.linspace(0.1, 0.9, 9)
    expected = (density.pdf(z + 1e-6) - density.pdf(z - 1e-6)) / 2e-6
    assert density.pdf(z, derivative=1) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(
    ("name", "unsmoothed", "exponent"),
    [
        ("both coarse", (0, 1), 1 / 2),
        ("one rough, one fine", (0,), 9 / 32),
        ("fine by binary", (1,), 1 / 4),
        ("both fine", (), 3 / 14),
        ("coarse by continuous", (0,), 3 / 8),
        ("coarse by very smooth", (0,), 7 / 16),
    ],
)
def test_regime_has_constant_unsmoothed_set(name, unsmoothed, exponent):
    regime = REGIMES[name]
    assert {regime.minimax(250 * 2**k).unsmoothed for k in range(9)} == {unsmoothed}
    rate_ratio = regime.minimax(10**12).rate / regime.minimax(10**24).rate
    assert np.log10(rate_ratio) / 12 == pytest.approx(exponent)


@pytest.mark.parametrize(
    "truth",
    [regime.truth(250) for regime in REGIMES.values()]
    + [REGIMES["both fine"].truth(250, alternating=True), draw_dirichlet_truth((8, 8), seed=0)],
)
def test_truth_sample_matches_cell_probabilities(truth):
    counts, expected = truth.count_rows(truth.sample(20_000, seed=0)), 20_000 * truth.table
    is_rare = expected < 5
    pooled = [
        np.append(x[~is_rare], x[is_rare].sum()) if is_rare.any() else x for x in (counts, expected)
    ]
    assert chisquare(*pooled, axis=None).pvalue > 1e-3


def test_regime_truth_alternates_along_both_coordinates():
    regime = REGIMES["both coarse"]
    ratio = regime.truth(250, alternating=True).table / regime.truth(250).table
    assert ratio / ratio.mean() == pytest.approx(np.array([[1.75, 0.25], [0.25, 1.75]] * 2))


def test_compute_distance_includes_probability_outside_support():
    truth = REGIMES["coarse by continuous"].truth(250)
    points = truth.build_grid()
    estimate = truth.cells[points["y1"]] * norm.pdf(points["x"], 0.5, 0.4)
    x, width = np.linspace(-3, 4, 70_001, retstep=True)
    density = np.where((x > 0) & (x < 1), truth.density.pdf(x), 0)
    expected = width * np.abs(density - norm.pdf(x, 0.5, 0.4)).sum()
    assert truth.compute_distance(truth.integrate_pdf(estimate)) == pytest.approx(
        expected, rel=1e-3
    )


def test_regime_rejects_invalid_arguments():
    with pytest.raises(InputError, match="one entry for each grid"):
        Regime((GridGrowth(4, 0), GridGrowth(4, 0)), smoothness=(1.0,))
    with pytest.raises(InputError, match="Increase N_1"):
        Regime((GridGrowth(2, 0), GridGrowth(2, 0))).truth(100, alternating=True)


@pytest.mark.parametrize("beta", [0.5, 1.5, 2.5, 3.5, 4.5])
def test_cosine_density_has_stated_holder_exponent_on_real_line(beta):
    density, order = CosineDensity(beta, tapered=True), int(beta)
    z, steps = np.linspace(0, 0.9, 2001), np.geomspace(1e-5, 1e-3, 5)
    # Second differences cancel the taper's linear term, which dominates first ones at large beta.
    values = [density.pdf(z + h * np.arange(3)[:, None], order) for h in steps]
    increments = [np.abs(np.diff(value, n=2, axis=0)).max() for value in values]
    assert np.polyfit(np.log(steps), np.log(increments), 1)[0] == pytest.approx(0.5, abs=0.1)
    # The extension by zero is smooth only if these derivatives vanish at both ends.
    for k in range(order + 1):
        assert density.pdf([0, 1], k) == pytest.approx([0, 0], abs=1e-8)


@pytest.mark.parametrize("beta", [0, -1, np.nan, "smooth"])
def test_cosine_density_rejects_invalid_beta(beta):
    with pytest.raises(InputError, match="beta="):
        CosineDensity(beta)
