"""Every move of the factor sampler preserves the joint distribution, and injected faults do not."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pytest
from scipy.special import softmax

from mixdc.model import IntervalObservations
from mixdc.model.probit_chain import select_levels
from mixdc.model.transforms import PiecewiseLinearTransform, apply_transform, fill_knot_heights
from mixdc.prior import Prior
from mixdc.sampler.factor.data import build_data
from mixdc.sampler.factor.state import (
    Adaptation,
    ChainState,
    Components,
    FactorPrior,
    Hyperparameters,
    LogNormal,
    TransitionStatistics,
)
from mixdc.sampler.factor.sweep import ALL_MOVES, REQUIRED_MOVES, Schedule, run_sweeps
from mixdc.sampler.geweke import compute_z_scores, simulate_chains

pytestmark = pytest.mark.statistical

# A correct sampler keeps all of about 1,500 z-scores below this 999 times in 1,000.
MAX_Z_SCORE = 5.0
CHAIN_COUNT = 500
CAPACITY = 60
# The first column is continuous between its outer knots, and censored beyond. The second is
# ordinal, and the third nominal.
KNOTS = (np.array([-1.6, -0.5, 0.1, 0.9, 2.0]), np.array([-1.2, -0.4, 0.3, 0.5, 1.0]))
LEVEL_START, LEVEL_ORDER = np.array([0, 3]), np.array([2, 0, 1])
LATENT_COUNT, FACTOR_COUNT = 4, 3
TRANSFORM = PiecewiseLinearTransform.with_knots(KNOTS)
MISSING_PROBABILITY = 0.15


def sample_log_normal(rng, prior, size):
    return rng.lognormal(prior.mean, prior.precision**-0.5, size)


@dataclass(frozen=True)
class JointModel:
    """The model in NumPy, with none of the sampler's code for densities or draws."""

    prior: Prior
    row_count: int

    @cached_property
    def constants(self):
        return FactorPrior.from_prior(self.prior)

    @cached_property
    def template(self):
        """Data that fix the cosine basis, which the prior of the transforms depends on."""
        values = np.linspace(-2, 2, self.row_count)[:, None].repeat(2, axis=1)
        return self.encode(values, values, np.zeros((self.row_count, 1), np.int32))

    def encode(self, lower, upper, levels):
        observations = IntervalObservations(lower, upper, levels)
        return build_data(observations, np.ones(len(lower)), LEVEL_START, LEVEL_ORDER, TRANSFORM)[0]

    def sample_state(self, rng):
        prior, basis, size = self.constants, self.template.basis, LATENT_COUNT + FACTOR_COUNT
        loading_shape = LATENT_COUNT, FACTOR_COUNT
        shared_precision = sample_log_normal(rng, prior.shared_loading_precision, FACTOR_COUNT)
        band_precision = sample_log_normal(rng, prior.band_precision, basis.band.max() + 1)
        inverse_sigma = rng.gamma(prior.sigma_shape, 1 / prior.sigma_rate, size)
        hyper = Hyperparameters(
            intercept_mean=rng.normal(0, prior.mu_precision**-0.5, size),
            intercept_precision=np.append(
                sample_log_normal(rng, prior.intercept_precision, LATENT_COUNT),
                sample_log_normal(rng, prior.factor_intercept_precision, FACTOR_COUNT),
            ),
            shared_loadings=rng.standard_t(prior.shared_loading_degrees_of_freedom, loading_shape)
            / np.sqrt(shared_precision),
            loading_precision=sample_log_normal(rng, prior.loading_precision, LATENT_COUNT),
            shared_loading_precision=shared_precision,
            log_precision_mean=prior.log_precision_offset + 2 * np.log(inverse_sigma),
            log_precision_slope=rng.normal(0, prior.log_precision_slope_precision**-0.5, size),
            log_precision_precision=sample_log_normal(rng, prior.log_precision_precision, size),
            basis_coefficients=rng.normal(0, band_precision[basis.band] ** -0.5),
            band_precision=band_precision,
        )
        m, score = rng.choice(CAPACITY, p=self.count_pmf), rng.standard_normal(CAPACITY)
        shape = prior.component_count.a / m
        components = Components(
            m=np.array([m]),
            log_weight=np.log(rng.gamma(shape + 1, size=CAPACITY))
            - rng.exponential(1 / shape, CAPACITY),
            intercept=hyper.intercept_mean
            + rng.standard_t(prior.intercept_degrees_of_freedom, (CAPACITY, size))
            / np.sqrt(hyper.intercept_precision),
            loadings=hyper.shared_loadings
            + rng.standard_normal((CAPACITY, *loading_shape))
            / np.sqrt(hyper.loading_precision[:, None]),
            log_precision=rng.normal(
                hyper.log_precision_mean + np.outer(score, hyper.log_precision_slope),
                hyper.log_precision_precision**-0.5,
            ),
            scale_score=score,
        )
        log_slope = np.zeros(len(self.template.transform.origin))
        for b, coefficient in enumerate(hyper.basis_coefficients):
            first, count = basis.first_segment[b], basis.segment_count[b]
            log_slope[first : first + count] += coefficient * basis.values[b, :count]
        return ChainState(
            components=components,
            hyperparameters=hyper,
            log_slope=log_slope,
            label=np.zeros(self.row_count, np.int64),
            factors=np.zeros((self.row_count, FACTOR_COUNT), np.float32),
        )

    @cached_property
    def count_pmf(self):
        pmf = self.prior.pmf_m(np.arange(CAPACITY))
        return pmf / pmf.sum()

    def compute_sd(self, state):
        log_precision = state.components.log_precision[state.label]
        return np.maximum(np.exp(-0.5 * log_precision), self.prior.min_scale)

    def compute_means(self, state):
        means = state.components.intercept[state.label]
        means[:, :LATENT_COUNT] += np.matvec(state.components.loadings[state.label], state.factors)
        return means

    def sample_data(self, rng, state):
        components, n = state.components, self.row_count
        weight = softmax(components.log_weight[: components.m[0]])
        state.label[:] = rng.choice(len(weight), n, p=weight)
        sd = self.compute_sd(state)
        factor_means = components.intercept[state.label, LATENT_COUNT:]
        state.factors[:] = rng.normal(factor_means, sd[:, LATENT_COUNT:])
        latent = rng.normal(self.compute_means(state), sd)[:, :LATENT_COUNT]

        slope, height = np.empty((2, len(state.log_slope)))
        fill_knot_heights(self.template.transform, state.log_slope, slope, height)
        lower, upper = np.empty((2, n, len(KNOTS)))
        for j, knots in enumerate(KNOTS):
            x = apply_transform(latent[:, j], height[TRANSFORM.segments(j)][1:], knots)
            edges = np.array([-np.inf, *knots, np.inf])
            index = np.searchsorted(edges, x)
            is_point = (j == 0) & (knots[0] < x) & (x < knots[-1])
            lower[:, j], upper[:, j] = np.where(is_point, x, [edges[index - 1], edges[index]])
        levels = select_levels(latent[:, len(KNOTS) :], LEVEL_START, LEVEL_ORDER)
        is_missing = rng.random((n, 3)) < MISSING_PROBABILITY
        lower[is_missing[:, :2]], upper[is_missing[:, :2]] = -np.inf, np.inf
        levels[is_missing[:, 2]] = -1
        return self.encode(lower, upper, levels)._replace(basis=self.template.basis)

    def compute_statistics(self, data, state):
        components, hyper, m = state.components, state.hyperparameters, state.components.m[0]
        weight, label = softmax(components.log_weight[:m]), state.label
        residual = -self.compute_means(state)
        residual[:, LATENT_COUNT:] += state.factors
        # Each observed end, relative to its row's mean, ties the parameters to the data.
        slope, height = np.empty((2, len(state.log_slope)))
        fill_knot_heights(data.transform, state.log_slope, slope, height)
        ends = height[data.interval_segment] + slope[data.interval_segment] * data.interval_offset
        ends = ends[data.interval_index]
        residual[:, :LATENT_COUNT] += np.where(ends[..., 0] > -1e9, ends[..., 0], ends[..., 1])
        centre = hyper.log_precision_mean + np.outer(
            components.scale_score, hyper.log_precision_slope
        )
        by_component = {
            "intercept": (components.intercept - hyper.intercept_mean)
            * np.sqrt(hyper.intercept_precision),
            "loading": (components.loadings - hyper.shared_loadings).sum(axis=2)
            * np.sqrt(hyper.loading_precision),
            "log precision": (components.log_precision - centre)
            * np.sqrt(hyper.log_precision_precision),
            "scale score": components.scale_score[:, None],
        }
        signed = {name: values[label] for name, values in by_component.items()}
        signed |= {f"{name} of all": values[:m] for name, values in by_component.items()}
        signed |= {
            "residual": (residual / self.compute_sd(state)).clip(-30, 30),
            "intercept mean": hyper.intercept_mean[None],
            "shared loading": hyper.shared_loadings * np.sqrt(hyper.shared_loading_precision),
            "log precision mean": hyper.log_precision_mean[None],
            "log precision slope": hyper.log_precision_slope[None],
            "basis coefficient": hyper.basis_coefficients[None]
            * np.sqrt(hyper.band_precision[data.basis.band]),
            "log slope": state.log_slope[None],
        }
        return {
            "m": np.array([m]),
            "occupied": np.array([len(np.unique(label))]),
            "weights": np.array([weight @ weight, weight[label].mean()]),
            **{
                name: np.log(getattr(hyper, name))
                for name in hyper._fields
                if name.endswith("precision")
            },
            **{name: np.arcsinh(values).mean(axis=0) for name, values in signed.items()},
            **{f"{name}²": np.mean(np.arcsinh(x) ** 2, axis=0) for name, x in signed.items()},
        }


MODELS = {
    "few rows": JointModel(Prior.of("auto"), 5),
    "several blocks": JointModel(Prior.of("auto", Prior(a=2, a10=0.3, tau1=1)), 80),
    "high floor": JointModel(Prior.of("auto", Prior(min_scale=0.7, fixed_components=3)), 8),
}


def build_move(model, schedule, **overrides):
    prior = model.constants._replace(**overrides)

    def move(rng, data, state):
        adaptation = Adaptation(step_size=np.full(len(KNOTS), 0.5), rate=0.0, weight_exponent=1.0)
        run_sweeps(rng, prior, data, state, adaptation, TransitionStatistics.zeros(), schedule, 5)
        return state

    return move


def find_largest_drift(model, move, chain_count):
    traces = simulate_chains(np.random.default_rng(1), model, [move], chain_count, 2)
    z_scores = compute_z_scores(traces)
    name = max(z_scores, key=lambda name: abs(z_scores[name]))
    return abs(z_scores[name]), name


@pytest.mark.parametrize("name", MODELS)
def test_run_sweeps_preserves_joint_distribution(name, effort):
    move = build_move(MODELS[name], ALL_MOVES)
    z_score, statistic = find_largest_drift(MODELS[name], move, CHAIN_COUNT * effort)
    assert z_score < MAX_Z_SCORE, statistic


# Each optional move, or only the required ones, with a wrong constant that it alone reads.
FAULTS = {
    "intercepts": {"intercept_degrees_of_freedom": 1.0},
    "transforms": {"band_precision": LogNormal(mean=4.0, precision=0.17)},
    "coefficients": {"mu_precision": 1.5},
    "hyperparameters": {"sigma_rate": 1.9},
    "latent values, factors and labels": {"max_log_precision": 1.0},
    "weights": {"component_count": MODELS["few rows"].constants.component_count._replace(a10=0.2)},
}


def select_moves(name):
    return REQUIRED_MOVES._replace(**{name: 1.0}) if name in Schedule._fields else REQUIRED_MOVES


@pytest.mark.parametrize("name", list(FAULTS)[:-1])
def test_move_preserves_joint_distribution(name, effort):
    move = build_move(MODELS["few rows"], select_moves(name))
    z_score, statistic = find_largest_drift(MODELS["few rows"], move, CHAIN_COUNT * effort)
    assert z_score < MAX_Z_SCORE, statistic


@pytest.mark.parametrize("name", FAULTS)
def test_move_with_injected_fault_drifts(name):
    move = build_move(MODELS["few rows"], select_moves(name), **FAULTS[name])
    assert find_largest_drift(MODELS["few rows"], move, CHAIN_COUNT)[0] > MAX_Z_SCORE
