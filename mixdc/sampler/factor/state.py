"""The records of the factor sampler: its prior, its data and the state of a chain.

Row i, in component k, has q factors and D latent values:

    f_ir ~ N(intercept[k, D + r], 1 / precision[k, D + r])
    z_ij ~ N(intercept[k, j] + loadings[k, j] @ f_i, 1 / precision[k, j])

So a factor is a *coordinate* without loadings, and arrays over coordinates have length D + q.
The D latent values are the ordered columns, then the steps of the nominal columns' probit chains.
"""

import math
from typing import NamedTuple

import numpy as np

from mixdc.model.transforms import PiecewiseLinearTransform
from mixdc.prior import ResolvedPrior, ScalePrior, get_log_nu_moments
from mixdc.sampler.component_count import ComponentCountPrior
from mixdc.sampler.factor.cosine_basis import CosineBasis

MISSING_INTERVAL = 0  # the index of the whole line in the table of intervals


class LogNormal(NamedTuple):
    """The mean and the precision of the logarithm."""

    mean: float
    precision: float

    @classmethod
    def of_precision(cls, scale: ScalePrior) -> LogNormal:
        """Return the distribution of 1/s², given that of the scale s."""
        return cls(mean=-2 * math.log(scale.median), precision=(2 * scale.log_sd) ** -2)


class FactorPrior(NamedTuple):
    """The constants of `Prior`, in a form that numba accepts."""

    component_count: ComponentCountPrior
    sigma_shape: float
    sigma_rate: float
    log_precision_offset: float  # the mean log precision is this minus 2 log σ
    mu_precision: float
    max_log_precision: float  # the likelihood clips a log precision here
    has_hyperprior: bool
    intercept_degrees_of_freedom: float
    shared_loading_degrees_of_freedom: float
    log_precision_slope_precision: float
    intercept_precision: LogNormal
    factor_intercept_precision: LogNormal
    loading_precision: LogNormal
    shared_loading_precision: LogNormal
    log_precision_precision: LogNormal
    band_precision: LogNormal

    @classmethod
    def from_prior(cls, prior: ResolvedPrior) -> FactorPrior:
        return cls(
            component_count=ComponentCountPrior.from_prior(prior),
            sigma_shape=prior.sigma_shape,
            sigma_rate=prior.sigma_rate,
            log_precision_offset=0.0 if prior.hyperpriors else get_log_nu_moments(prior)[0],
            mu_precision=prior.mu_precision,
            max_log_precision=-2 * math.log(prior.min_scale),
            has_hyperprior=prior.hyperpriors,
            intercept_degrees_of_freedom=prior.INTERCEPT_DEGREES_OF_FREEDOM,
            shared_loading_degrees_of_freedom=prior.SHARED_LOADING_DEGREES_OF_FREEDOM,
            log_precision_slope_precision=prior.LOG_PRECISION_SLOPE_SD**-2,
            intercept_precision=LogNormal.of_precision(prior.INTERCEPT_SCALE),
            factor_intercept_precision=LogNormal.of_precision(prior.FACTOR_INTERCEPT_SCALE),
            loading_precision=LogNormal.of_precision(prior.LOADING_SCALE),
            shared_loading_precision=LogNormal.of_precision(prior.SHARED_LOADING_SCALE),
            log_precision_precision=LogNormal.of_precision(prior.LOG_PRECISION_SCALE),
            band_precision=LogNormal.of_precision(prior.BAND_SCALE),
        )


class FactorData(NamedTuple):
    """Each observation indexes one table of distinct intervals on the standardized scale."""

    interval_index: np.ndarray  # (n, D)
    row_weight: np.ndarray  # (n,)
    total_weight: float  # of all rows, even if the two arrays above are a subsample
    interval_segment: np.ndarray  # (intervals, 2) of the lower and the upper end
    interval_offset: np.ndarray  # (intervals, 2) from the origin of that segment
    coarseness: np.ndarray  # (D,) the mean probability of a row's interval; 0 for points
    observed_fraction: np.ndarray  # (D,)
    transform: PiecewiseLinearTransform  # its last column is the identity of the probit steps
    basis: CosineBasis
    basis_start: np.ndarray  # (d + 1,) where each ordered column's basis functions begin
    height_information: np.ndarray  # (basis functions,) mean over rows of (dz / d coefficient)²
    initial_coefficients: np.ndarray  # (basis functions,)


class Components(NamedTuple):
    """Arrays of a fixed capacity, of which the first `m[0]` rows are in use."""

    m: np.ndarray  # (1,)
    log_weight: np.ndarray  # (capacity,)
    intercept: np.ndarray  # (capacity, D + q)
    loadings: np.ndarray  # (capacity, D, q)
    log_precision: np.ndarray  # (capacity, D + q)
    scale_score: np.ndarray  # (capacity,) standard normal; moves all log precisions together


class Hyperparameters(NamedTuple):
    """What the components share.

    intercept[k, j] ~ t(intercept_mean[j], intercept_precision[j])
    loadings[k, j, r] ~ N(shared_loadings[j, r], 1 / loading_precision[j])
    shared_loadings[j, r] ~ t(0, shared_loading_precision[r])
    log_precision[k, j] ~ N(log_precision_mean[j] + log_precision_slope[j] * scale_score[k],
                            1 / log_precision_precision[j])
    basis_coefficients[w] ~ N(0, 1 / band_precision[band of w])
    """

    intercept_mean: np.ndarray  # (D + q,)
    intercept_precision: np.ndarray  # (D + q,)
    shared_loadings: np.ndarray  # (D, q)
    loading_precision: np.ndarray  # (D,)
    shared_loading_precision: np.ndarray  # (q,)
    log_precision_mean: np.ndarray  # (D + q,)
    log_precision_slope: np.ndarray  # (D + q,)
    log_precision_precision: np.ndarray  # (D + q,)
    basis_coefficients: np.ndarray  # (basis functions,)
    band_precision: np.ndarray  # (bands,)


class ChainState(NamedTuple):
    """The position of a chain. Moves overwrite these arrays."""

    components: Components
    hyperparameters: Hyperparameters
    log_slope: np.ndarray  # (segments,) a function of the basis coefficients
    label: np.ndarray  # (n,)
    factors: np.ndarray  # (n, q)


class Adaptation(NamedTuple):
    step_size: np.ndarray  # (d,) of each transform's leapfrog integrator
    rate: float  # 0 outside warm-up
    weight_exponent: float  # 1 outside warm-up; see `update_weights`


class TransitionStatistics(NamedTuple):
    """Sums since they were last reset."""

    intercept: np.ndarray  # (2,) accepted and proposed
    transform: np.ndarray  # (2,) accepted and proposed
    divergence_count: np.ndarray  # (1,)
    label: np.ndarray  # (2,) changed and drawn

    @classmethod
    def zeros(cls) -> TransitionStatistics:
        return cls(
            intercept=np.zeros(2),
            transform=np.zeros(2),
            divergence_count=np.zeros(1),
            label=np.zeros(2),
        )
