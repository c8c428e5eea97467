"""From a sample with survey weights w to the posterior of the population.

The population's density is p(x) ∝ E[w | x] p_s(x), where p_s is the density of the sampled rows.
So the sampler fits the rows, unweighted, together with log w as one more column, and each draw is
then multiplied by w and loses that column. The posterior is an ordinary one, and its spread
reflects how w varies with each answer, as a design-based variance does.

The column keeps the identity transform, so a normal component multiplied by w = exp(a z) is again
normal: its mass is multiplied by exp(a E z + a² Var z / 2), and its mean moves by a Cov(·, z).
"""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from mixdc.exceptions import InputError
from mixdc.model import Draws, IntervalObservations
from mixdc.prior import ResolvedPrior
from mixdc.sampler.options import RunOptions
from mixdc.sampler.result import SamplerResult
lazy from mixdc.sampler.factor.runner import sample_factor_mixture

# Tied weights would attract degenerate components, so log w gets normal noise of this standard
# deviation. It multiplies E[w | x] by a constant, and adds exp(0.15²) - 1 = 2% to variances.
LOG_WEIGHT_NOISE_SD = 0.15
# Smaller weights, relative to the mean, are raised to this, or they would dominate the scale of
# log w. That moves at most this fraction of the population.
MIN_RELATIVE_WEIGHT = 1e-3
# Rescaling the weights perturbs their last digits, which would alter the chain.
_LOG_WEIGHT_DECIMALS = 6


def sample_population_posterior(
    rng: Generator,
    observations: IntervalObservations,
    survey_weights: np.ndarray,
    level_start: np.ndarray,
    prior: ResolvedPrior,
    options: RunOptions,
) -> SamplerResult:
    """Sample the population's posterior, given positive `survey_weights` (rows,) of mean 1."""
    if prior.factors == 0:
        raise InputError(
            "`survey_weights` need components with factor loadings, which this model lacks "
            "(factors=0), so its estimates would be biased towards the sample. Use model='auto'."
        )
    log_weights = np.log(survey_weights.clip(min=MIN_RELATIVE_WEIGHT)).round(_LOG_WEIGHT_DECIMALS)
    log_weights += rng.normal(0, LOG_WEIGHT_NOISE_SD, len(log_weights))
    scale = float(log_weights.std())
    scores = (log_weights - log_weights.mean()) / scale
    augmented = observations._replace(
        lower=np.column_stack([scores, observations.lower]),
        upper=np.column_stack([scores, observations.upper]),
    )
    result = sample_factor_mixture(
        rng, augmented, np.ones(len(scores)), level_start, prior, options, identity_columns=(0,)
    )
    return result._replace(draws=tilt_draws(result.draws, scale, float(scores.max())))


def tilt_draws(draws: Draws, scale: float, max_score: float) -> Draws:
    """Multiply each draw by exp(scale * z), and integrate out z, the first ordered column.

    A nearly empty component can be wide enough in z to dominate the result. So a component's
    tilted mean of z and its mean weight are limited to those of the largest observed z,
    `max_score`.
    """
    mean, loadings = draws.mean[:, 0], draws.loadings[:, 0]
    variance = np.sum(loadings**2, axis=1) + draws.sd[:, 0] ** 2
    slope = np.clip((max_score - mean) / variance, 0, scale)
    log_mean_weight = np.minimum(scale * mean + slope**2 * variance / 2, scale * max_score)
    shift = slope[:, None] * np.matvec(draws.loadings, loadings)
    first_segment = draws.segment_start[1]
    return replace(
        draws,
        sigma=draws.sigma[..., 1:],
        log_slope=draws.log_slope[..., first_segment:],
        segment_origin=draws.segment_origin[first_segment:],
        segment_start=draws.segment_start[1:] - first_segment,
        log_weight=draws.log_weight + log_mean_weight,
        mean=(draws.mean + shift)[:, 1:],
        sd=draws.sd[:, 1:],
        loadings=draws.loadings[:, 1:],
    )
