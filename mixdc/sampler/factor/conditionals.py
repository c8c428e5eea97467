"""Draws from the one-dimensional conditionals that several moves share."""

import math

from numpy.random import Generator

from mixdc._numba.jit import jit_internal
from mixdc.sampler.factor.state import LogNormal

# The slice sampler's first interval spans this many standard deviations of the target. Shrinking
# an interval is far cheaper than extending it, so it has a minimum width and few extensions.
SLICE_WIDTH, MIN_SLICE_WIDTH, MAX_SLICE_STEP_COUNT = 4.0, 0.25, 16
# The optimal scale of a random walk in one dimension (Gelman, Roberts and Gilks).
RANDOM_WALK_SCALE = 2.4


@jit_internal
def sample_normal(rng: Generator, precision: float, precision_times_mean: float) -> float:
    return precision_times_mean / precision + rng.standard_normal() / math.sqrt(precision)


@jit_internal
def sample_local_precision(
    rng: Generator, degrees_of_freedom: float, precision: float, deviation: float
) -> float:
    """A Student t is a normal of random precision. Draw that precision, given the deviation."""
    rate = 0.5 * (degrees_of_freedom + precision * deviation**2)
    return precision * rng.standard_gamma(0.5 * (degrees_of_freedom + 1)) / rate


@jit_internal
def sample_log_precision(
    rng: Generator, current: float, shape: float, rate: float, prior: LogNormal, maximum: float
) -> float:
    """Slice sampling (Neal) of t, with likelihood exp(shape t - rate eᵗ) up to t = `maximum`."""

    def log_density(t: float) -> float:
        clipped = min(t, maximum)
        log_prior = -0.5 * prior.precision * (t - prior.mean) ** 2
        return shape * clipped - rate * math.exp(clipped) + log_prior

    level = log_density(current) - rng.standard_exponential()
    if not math.isfinite(level):
        return current
    width = max(SLICE_WIDTH / math.sqrt(shape + prior.precision), MIN_SLICE_WIDTH)
    left = current - width * rng.random()
    right = left + width
    left_step_count = int(MAX_SLICE_STEP_COUNT * rng.random())  # a random split is reversible
    for _ in range(left_step_count):
        if log_density(left) <= level:
            break
        left -= width
    for _ in range(MAX_SLICE_STEP_COUNT - 1 - left_step_count):
        if log_density(right) <= level:
            break
        right += width
    while True:
        proposed = left + (right - left) * rng.random()
        if log_density(proposed) >= level:
            return proposed
        if proposed < current:
            left = proposed
        else:
            right = proposed


@jit_internal
def sample_precision(
    rng: Generator, current: float, count: float, squares: float, prior: LogNormal
) -> float:
    """The precision of `count` normal deviations whose squares sum to `squares`."""
    return math.exp(
        sample_log_precision(rng, math.log(current), count / 2, squares / 2, prior, math.inf)
    )
