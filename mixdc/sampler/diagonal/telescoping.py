"""The telescoping move: draw a partition of the rows, then m, the weights and empty components.

`mixdc.sampler.component_count` has the conditional distribution of m.
"""

import math

import numpy as np
from numpy.random import Generator

from mixdc._numba.jit import jit_inline, jit_internal
from mixdc._numba.simd import NARROW_WIDTH, count_above, prefix_sum, reduce_max
from mixdc._numba.simd import load_narrow as load
from mixdc._numba.simd import store_narrow as store
from mixdc.sampler.component_count import sample_log_gamma, update_component_count
from mixdc.sampler.diagonal.density import (
    allocate_workspace,
    compute_block_log_likelihood,
    fill_lookup_tables,
)
from mixdc.sampler.diagonal.layout import LOG_WEIGHT
from mixdc.sampler.diagonal.prior_density import sample_component
from mixdc.sampler.diagonal.state import ChainState, Transition, TransitionStatistics, Tuning
from mixdc.sampler.diagonal.target import Target

# For a row with a larger count, m binomial draws cost less than one categorical draw per copy.
MAX_CATEGORICAL_DRAWS = 64


@jit_inline
def update_partition(
    rng: Generator, target: Target, state: ChainState, tuning: Tuning, attempt_count: int
) -> Transition:
    """Return a state whose occupied components come first."""
    layout, prior, data = target.layout, target.prior, target.data
    components, occupied_count = state.components, state.occupied_count
    for _ in range(attempt_count):
        workspace = allocate_workspace(layout, data, len(components))
        fill_lookup_tables(layout, data, components, prior.max_log_precision, workspace)
        sizes, block_rows = np.zeros(len(components), np.float64), len(workspace.responsibility)
        for start in range(0, len(data.counts), block_rows):
            stop = min(start + block_rows, len(data.counts))
            compute_block_log_likelihood(layout, data, workspace, start, stop)
            _assign_rows(rng, data.counts[start:stop], workspace.responsibility, sizes)

        m = update_component_count(rng, prior.component_count, len(components), sizes)
        updated, occupied_count = np.zeros((m, layout.size), np.float64), 0
        concentration = prior.component_count.a / m
        for k in range(len(components)):
            if sizes[k] > 0:
                for p in range(layout.size):
                    updated[occupied_count, p] = components[k, p]
                updated[occupied_count, LOG_WEIGHT] = sample_log_gamma(
                    rng, concentration + sizes[k]
                )
                occupied_count += 1
        for k in range(occupied_count, m):
            sample_component(rng, layout, prior, state.sigma, updated[k])
            updated[k, LOG_WEIGHT] = sample_log_gamma(rng, concentration)
        components = updated
    return (
        ChainState(components, state.sigma, occupied_count, math.nan),
        TransitionStatistics(accepted_count=attempt_count, energy_error=0.0),
    )


@jit_internal
def _assign_rows(rng: Generator, counts: np.ndarray, odds: np.ndarray, sizes: np.ndarray) -> None:
    """Add to `sizes` a multinomial draw of size `counts[r]` for each r. Overwrites `odds`."""
    m, width = len(sizes), odds.shape[1]
    for r in range(len(counts)):
        count = int(counts[r])
        if count <= MAX_CATEGORICAL_DRAWS:
            total = 0.0
            for v in range(0, width, NARROW_WIDTH):
                cumulative_odds = prefix_sum(load(odds, r, v)) + total
                store(odds, r, v, cumulative_odds)
                total = reduce_max(cumulative_odds)
            for _ in range(count):
                threshold, label = rng.random() * total, width
                for v in range(0, width, NARROW_WIDTH):
                    label -= count_above(load(odds, r, v), threshold)
                sizes[min(label, m - 1)] += 1
            continue
        remaining_odds = 0.0
        for k in range(m):
            remaining_odds += odds[r, k]
        for k in range(m):
            if count > 0 and odds[r, k] > 0:
                size = rng.binomial(count, odds[r, k] / max(remaining_odds, odds[r, k]))
                sizes[k] += size
                count, remaining_odds = count - size, remaining_odds - odds[r, k]
