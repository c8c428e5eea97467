"""Choose the sampler that serves a prior."""

from collections.abc import Sequence

import numpy as np

from mixdc.model import IntervalObservations
from mixdc.prior import ResolvedPrior
from mixdc.sampler.data import merge_duplicate_rows
from mixdc.sampler.options import RunOptions
from mixdc.sampler.result import SamplerResult
from mixdc.sampler.survey import sample_population_posterior
lazy from mixdc.sampler.diagonal.runner import sample_diagonal_mixture
lazy from mixdc.sampler.factor.runner import sample_factor_mixture


def sample_posterior(
    observations: IntervalObservations,
    counts: np.ndarray,
    level_counts: Sequence[int],
    prior: ResolvedPrior,
    options: RunOptions,
    seed: int | np.random.Generator | np.random.SeedSequence | None,
    survey_weights: np.ndarray | None = None,
) -> SamplerResult:
    """Sample the posterior given rows that occur `counts` times each, in any order.

    With `survey_weights`, which are positive and have mean 1, every count must be 1.
    """
    level_start = np.cumsum([0, *level_counts])
    rng = np.random.default_rng(seed)
    if survey_weights is not None and np.ptp(survey_weights) > 0:
        return sample_population_posterior(
            rng, observations, survey_weights, level_start, prior, options
        )
    observations, counts = merge_duplicate_rows(observations, counts)
    is_diagonal = not (prior.factors != 0 or prior.hyperpriors or prior.cutpoints or prior.warps)
    sample = sample_diagonal_mixture if is_diagonal else sample_factor_mixture
    return sample(rng, observations, counts, level_start, prior, options)
