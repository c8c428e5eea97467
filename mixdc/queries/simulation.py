"""Simulate rows from posterior draws, inside given cells.

A row's component is drawn by its responsibility under the filter, then its factors given the
cells, then each coordinate's noise. Results are points (n, d) on the standardized scales and
level codes (n, c).
"""

from collections.abc import Iterator

import numpy as np
from scipy.special import log_ndtr, ndtri_exp, softmax

from mixdc.model import Draws, IntervalObservations, Query
from mixdc.model.draws import MAX_BLOCK_SIZE
from mixdc.model.encoding import INFINITY_SENTINEL
from mixdc.model.filter import FilterOutput
from mixdc.model.filter_plan import expand_bounds
from mixdc.model.probit_chain import select_levels
from mixdc.queries.factor_sampling import sample_conditional_means

# Simulation holds about ten arrays of a block's size.
_MAX_CELLS_PER_BLOCK = MAX_BLOCK_SIZE // 8


def sample_rows(
    rng: np.random.Generator, draws: Draws, query: Query, n: int
) -> tuple[np.ndarray, np.ndarray]:
    """Draw n rows from the posterior predictive given the one row of `query`."""
    ((_, program),) = draws.planner.build_programs(query, draws.max_path_count)
    results = draws.map_filter(
        program, lambda _, output: (output.log_density[:, 0], _sum_paths(output)[0])
    )
    log_given, responsibility = map(np.concatenate, zip(*results, strict=True))
    probability = softmax(log_given)[draws.parameters.draw_index] * responsibility
    counts = rng.multinomial(n, probability / probability.sum())
    components = np.repeat(np.arange(len(counts)), counts)
    points, levels = _sample_components(rng, draws, components, query.observations)
    permutation = rng.permutation(n)
    return points[permutation], levels[permutation]


def impute_rows(
    rng: np.random.Generator, draws: Draws, query: Query, n: int
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield n completions of the rows of `query`, from evenly spaced draws."""
    draw_indices = ((np.arange(n) + rng.random()) * len(draws) / max(n, 1)).astype(int).tolist()
    components = np.empty((n, len(query.observations.lower)), np.int64)
    for block, program in draws.planner.build_programs(query, draws.max_path_count):
        for i, s in enumerate(draw_indices):
            cumulative = np.cumsum(_sum_paths(draws.apply_filter(program, slice(s, s + 1))), axis=1)
            thresholds = (1 - rng.random((len(cumulative), 1))) * cumulative[:, -1:]
            components[i, block] = draws.component_start[s] + np.sum(
                cumulative < thresholds, axis=1
            )
    for table_components in components:
        yield _sample_components(rng, draws, table_components, query.observations)


def sample_truncated_normal(
    rng: np.random.Generator, lower: np.ndarray, upper: np.ndarray
) -> np.ndarray:
    """Draw standard normal values between the bounds, accurately even in the far tails."""
    # The log distribution function is precise in the left tail, so mirror intervals on the right.
    sign = np.where(lower > -upper, -1.0, 1.0)
    low, high = np.sort([sign * lower, sign * upper], axis=0)
    log_high = log_ndtr(high)
    inside = -np.expm1(log_ndtr(low) - log_high)
    log_below = log_high + np.log1p(-inside * rng.uniform(1e-17, 1, lower.shape))
    return sign * ndtri_exp(log_below).clip(low, high)


def _sum_paths(output: FilterOutput) -> np.ndarray:
    """Return each component's responsibility for each row, as (rows, components)."""
    responsibility = output.responsibility[:, : output.component_start[-1]]
    if len(responsibility) == len(output.path_start) - 1:
        return responsibility.copy()
    return np.add.reduceat(responsibility, output.path_start[:-1])


def _sample_components(
    rng: np.random.Generator, draws: Draws, components: np.ndarray, given: IntervalObservations
) -> tuple[np.ndarray, np.ndarray]:
    """Draw a row from each of `components`, which are sorted by draw.

    `given` has a row for each component, or a single row for all.
    """
    n = len(components)
    points = np.empty((n, given.lower.shape[1]))
    levels = np.empty((n, given.levels.shape[1]), np.int32)
    block_size = max(_MAX_CELLS_PER_BLOCK // max(draws.mean.shape[1], 1), 1)
    draw_indices, starts = np.unique(draws.parameters.draw_index[components], return_index=True)
    for s, start, stop in zip(draw_indices.tolist(), starts, np.append(starts, n)[1:], strict=True):
        for first in range(start, stop, block_size):
            block = slice(first, min(first + block_size, stop))
            own = given if len(given.lower) == 1 else given.take(block)
            points[block], levels[block] = _sample_block(rng, draws, s, components[block], own)
    return points, levels


def _sample_block(
    rng: np.random.Generator,
    draws: Draws,
    s: int,
    components: np.ndarray,
    given: IntervalObservations,
) -> tuple[np.ndarray, np.ndarray]:
    """Draw a row from each of `components`, which all belong to draw s."""
    mixture, d = draws.mixture(s), given.lower.shape[1]
    lower, upper = expand_bounds(given, draws.level_start, draws.level_order)
    is_point = lower == upper
    is_bounded = (lower > -INFINITY_SENTINEL) | (upper < INFINITY_SENTINEL)
    for j in np.flatnonzero(is_bounded[:, :d].any(axis=0)).tolist():
        for bound in (lower, upper):
            is_finite = np.abs(bound[:, j]) < INFINITY_SENTINEL
            bound[is_finite, j] = mixture.to_latent(j, bound[is_finite, j])

    mean, sd = draws.mean[components], draws.sd[components]
    if draws.loadings.shape[2]:
        order = np.argsort(draws.planner.rank)
        sample_conditional_means(rng, draws.parameters, components, order, lower, upper, mean)
    noise = rng.standard_normal(mean.shape)
    # A given level is copied, so only the ordered columns need truncated noise.
    is_truncated = np.broadcast_to(is_bounded & ~is_point, mean.shape).copy()
    is_truncated[:, d:] = False
    noise[is_truncated] = sample_truncated_normal(
        rng, *(((bound - mean) / sd)[is_truncated] for bound in (lower, upper))
    )
    latent = mean + sd * noise

    for j in range(d):
        latent[:, j] = mixture.to_base(j, latent[:, j])
    # Rounding in the transforms must not move a value out of its cell (lower, upper].
    points = np.minimum(np.maximum(latent[:, :d], np.nextafter(given.lower, np.inf)), given.upper)
    levels = select_levels(latent[:, d:], draws.level_start, draws.level_order)
    return points, np.where(given.levels < 0, levels, given.levels)
