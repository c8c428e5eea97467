"""The posterior to sample: the data and the prior, in the records that the moves read."""

from typing import NamedTuple

import numpy as np

from mixdc.model.encoding import IntervalObservations
from mixdc.prior import ResolvedPrior
from mixdc.sampler.diagonal.encoding import EncodedData, encode_observations
from mixdc.sampler.diagonal.layout import Layout
from mixdc.sampler.diagonal.prior_density import PriorParameters

# Single precision gives a row's log probability to about 1e-7. Beyond this total count, that
# error times a row's count would affect acceptance ratios.
MAX_SINGLE_PRECISION_ROWS = 2_000_000


class Target(NamedTuple):
    layout: Layout
    prior: PriorParameters
    data: EncodedData
    total_count: float  # of all rows
    logit_information: np.ndarray  # (levels,) the approximate Fisher information of one row


def choose_dtype(counts: np.ndarray) -> type:
    return np.float32 if counts.sum() <= MAX_SINGLE_PRECISION_ROWS else np.float64


def build_target(
    observations: IntervalObservations,
    counts: np.ndarray,
    level_start: np.ndarray,
    prior: ResolvedPrior,
    dtype: type,
) -> Target:
    level_totals = np.zeros(level_start[-1])
    for start, levels in zip(level_start, observations.levels.T, strict=False):
        np.add.at(level_totals, start + levels[levels >= 0], counts[levels >= 0])
    return Target(
        layout=Layout.from_counts(observations.lower.shape[1], len(level_totals)),
        prior=PriorParameters.from_prior(prior),
        data=encode_observations(observations, counts, level_start, dtype),
        total_count=float(counts.sum()),
        # The information is p(1 - p) at the component's own p. This is a compromise between the
        # marginal p and the bound 1/4, because a rare level may concentrate in one component.
        logit_information=0.7 * np.sqrt((level_totals + 1) / (counts.sum() + 1)),
    )
