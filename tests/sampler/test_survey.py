from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from support.replications import summarize_replications
from support.survey_study import DESIGNS, draw_sample, run_survey_replication

import mixdc
from mixdc.exceptions import InputError
from mixdc.model import Draws, IntervalObservations
from mixdc.sampler.survey import tilt_draws

pytestmark = pytest.mark.filterwarnings("ignore::mixdc.ConvergenceWarning")
SHORT = {"chains": 2, "warmup": 10, "draws": 4, "thin": 1, "seed": 0}
SAMPLE = draw_sample("oversampled cases", 200, seed=0)[["y", "case", "weight"]]


@pytest.fixture(scope="module")
def fit():
    return mixdc.fit(SAMPLE, survey_weights="weight", **SHORT)


@pytest.fixture
def draws():
    """One draw of three components, on two ordered columns with identity transforms."""
    rng = np.random.default_rng(0)
    return Draws(
        m=np.array([[3]]),
        sigma=np.ones((1, 1, 2)),
        log_slope=np.zeros((1, 1, 4)),
        segment_origin=np.zeros(4),
        segment_start=np.array([0, 2, 4]),
        component_start=np.array([0, 3]),
        log_weight=rng.normal(size=3),
        mean=rng.normal(size=(3, 2)),
        sd=rng.uniform(0.5, 1, (3, 2)),
        loadings=rng.normal(0, 0.6, (3, 2, 2)),
        level_start=np.array([0]),
        level_order=np.array([]),
    )


def evaluate_density(draws, points):
    levels = np.empty((len(points), 0), np.int32)
    return np.exp(draws.log_density(IntervalObservations(points, points, levels))[0])


def test_tilt_draws_matches_numerical_integration(draws):
    grid, scale = np.linspace(-10, 10, 101), 0.7
    points = np.stack(np.meshgrid(grid, grid, indexing="ij"), axis=2).reshape(-1, 2)
    expected = np.exp(scale * grid) @ evaluate_density(draws, points).reshape(len(grid), -1)
    expected /= np.trapezoid(expected, grid)
    actual = evaluate_density(tilt_draws(draws, scale, max_score=100), grid[:, None])
    np.testing.assert_allclose(actual, expected, atol=1e-6)


def test_tilt_draws_limits_a_wide_empty_component(draws):
    draws = replace(draws, log_weight=np.log([0.5, 0.5, 1e-4]), sd=draws.sd * [[1], [1], [20]])
    assert tilt_draws(draws, scale=1, max_score=3).mixture(0).weight[2] < 0.01


@pytest.mark.parametrize("factor", [1e-300, 1 / 3, 1e300])
def test_fit_is_invariant_to_the_scale_of_survey_weights(fit, factor):
    scaled = mixdc.fit(SAMPLE[["y", "case"]], survey_weights=SAMPLE.weight * factor, **SHORT)
    np.testing.assert_array_equal(scaled.logpdf(SAMPLE[["y", "case"]]), fit.logpdf(SAMPLE))


def test_fit_with_equal_survey_weights_excludes_rows_of_weight_zero():
    rows = SAMPLE[["y", "case"]]
    expected = mixdc.fit(rows[:150], **SHORT)
    actual = mixdc.fit(rows, survey_weights=[7.5] * 150 + [0] * 50, **SHORT)
    np.testing.assert_array_equal(actual.logpdf(rows), expected.logpdf(rows))
    assert actual.effective_sample_size == expected.effective_sample_size == 150


def test_load_restores_survey_weights(fit, tmp_path):
    fit.save(tmp_path / "survey.mixdc")
    actual = mixdc.load(tmp_path / "survey.mixdc")
    expected_size = SAMPLE.weight.sum() ** 2 / SAMPLE.weight.pow(2).sum()
    assert actual.effective_sample_size == pytest.approx(expected_size)
    assert f"effective sample size {expected_size:.0f}" in repr(actual)
    assert actual.schema.weights_argument == "survey_weights"
    np.testing.assert_array_equal(actual.logpdf(SAMPLE), fit.logpdf(SAMPLE))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"survey_weights": [1, -2, 1]}, "non-negative.*got -2.0 at index 1"),
        ({"survey_weights": [1, 1, None]}, "not missing; got nan at index 2"),
        ({"survey_weights": [np.inf, 1, 1]}, "finite.*got inf"),
        ({"survey_weights": [0, 0, 0]}, "all 0"),
        ({"survey_weights": [1, 2]}, r"`survey_weights` must have shape \(3,\)"),
        ({"survey_weights": ["a", "b", "c"]}, "'survey_weights' holds 'a'"),
        ({"survey_weights": "w"}, "Unknown column 'w'"),
        ({"survey_weights": [1, 2, 3], "weights": [1, 1, 1]}, "cannot be combined"),
        ({"survey_weights": [1, 2, 3], "model": "paper"}, "model='auto'"),
        ({"survey_weights": [1, 2, 3], "model": "journal"}, "model='auto'"),
        ({"weights": [1, 2.5, 3]}, "got 2.5.*`survey_weights`"),
    ],
)
def test_fit_rejects_invalid_survey_weights(arguments, message):
    with pytest.raises(InputError, match=message):
        mixdc.fit(pd.DataFrame({"x": [0.3, 1.7, 0.9]}), **arguments)


def test_to_arviz_rejects_rows_under_survey_weights(fit):
    with pytest.raises(InputError, match="not the likelihood"):
        fit.to_arviz(SAMPLE)


@pytest.mark.statistical
@pytest.mark.parametrize("design", DESIGNS)
def test_fit_matches_design_based_intervals(design):
    results = [run_survey_replication(design, 600, seed, run={}) for seed in range(6)]
    summary = summarize_replications(results, ["quantity", "method"]).unstack()
    expected_width = summary.width["design-based"]
    # Both methods see the same samples, so the difference of their biases has little noise.
    errors = summary.bias.sub(summary.bias["design-based"], axis=0).div(expected_width, axis=0)
    assert errors.mixdc.abs().max() < 0.2 and errors.unweighted.abs().max() > 1
    np.testing.assert_allclose(summary.width.mixdc[:2], expected_width[:2], rtol=0.2)
