"""Components to start a chain from, or to add during warm-up: many, narrow, and on the data."""

import math

import numpy as np
from numpy.random import Generator

from mixdc.model.encoding import IntervalObservations
from mixdc.sampler.diagonal.layout import LOG_WEIGHT
from mixdc.sampler.diagonal.target import Target

MAX_INITIAL_COMPONENTS = 600  # bounds the cost of the first iterations
MIN_INITIAL_SIGMA = 0.05
INITIAL_SIGMA_RATIO = 0.6  # to the spacing of components that tile the unit cube
OPEN_END_OFFSET = 0.5  # the distance of an initial mean from the finite end of a half-line
OBSERVED_LOGIT_OFFSET = 2.0


def compute_initial_component_count(counts: np.ndarray) -> int:
    """Return more components than most data sets with these row counts need."""
    return min(len(counts), math.ceil(math.sqrt(counts.sum())), MAX_INITIAL_COMPONENTS)


def compute_initial_sigma(target: Target) -> float:
    spacing = compute_initial_component_count(target.data.counts) ** (-1 / max(target.layout.d, 1))
    return max(MIN_INITIAL_SIGMA, INITIAL_SIGMA_RATIO * spacing)


def sample_initial_components(
    rng: Generator,
    target: Target,
    observations: IntervalObservations,
    sigma: np.ndarray,
    m: int,
    total_weight: float,
) -> np.ndarray:
    """Return m components of equal weight and scales `sigma`, each centred on a random row."""
    layout, counts = target.layout, target.data.counts
    indices = rng.choice(len(counts), m, replace=m > len(counts), p=counts / target.total_count)
    lower, upper, levels = observations.take(indices)
    means = rng.standard_normal(lower.shape)  # for missing values
    np.copyto(means, lower + OPEN_END_OFFSET, where=np.isfinite(lower))
    np.copyto(means, upper - OPEN_END_OFFSET, where=np.isfinite(upper))
    is_bounded = np.isfinite(lower) & np.isfinite(upper)
    means[is_bounded] = (lower[is_bounded] + upper[is_bounded]) / 2

    components = np.empty((m, layout.size))
    components[:, LOG_WEIGHT] = math.log(total_weight / m)
    components[:, layout.log_precisions] = -2 * np.log(sigma)
    components[:, layout.means] = means
    components[:, layout.logits] = -rng.gumbel(size=(m, layout.size - layout.logit))
    k, column = np.nonzero(levels >= 0)
    observed_codes = target.data.level_start[column] + levels[k, column]
    components[k, layout.logit + observed_codes] += OBSERVED_LOGIT_OFFSET
    return components
