"""Conditional densities and probabilities as joint over marginal, and the pooling of draws.

Pooling weights each draw by its density of the given cells, which makes the result that of the
posterior predictive.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from mixdc.model import Draws, Query


class BlockEstimates(NamedTuple):
    """A statistic for a block of rows."""

    pooled: np.ndarray  # (rows,) under the posterior predictive
    per_draw: np.ndarray  # (draws, rows)


def average_over_draws(per_draw: np.ndarray, log_given: np.ndarray) -> np.ndarray:
    """Pool `per_draw`, given each draw's log density of the given cells. Both are (draws, rows)."""
    return np.sum(softmax(log_given, axis=0) * per_draw, axis=0)


def summarize_estimates(
    blocks: Iterable[BlockEstimates], level: float | None
) -> Iterator[np.ndarray]:
    """Yield each block's estimate and band (3, rows), or its `per_draw` if `level` is None."""
    for pooled, per_draw in blocks:
        if level is None:
            yield per_draw
        else:
            # NumPy sorts several times faster than it selects from unsorted values.
            band = np.quantile(np.sort(per_draw.T), [(1 - level) / 2, (1 + level) / 2], axis=1)
            yield np.vstack([pooled, band])


def compute_log_conditionals(
    draws: Draws, query: Query, log_factor: np.ndarray, per_draw: bool
) -> np.ndarray:
    """Return the log density of the free cells given the others: (rows,) or (draws, rows).

    `log_factor` (rows,) converts the densities from the standardized scale to the data's units.
    """
    result = np.empty((len(draws), len(log_factor)) if per_draw else len(log_factor))
    for block, log_joint, log_given in _compute_log_densities(draws, query):
        if not per_draw:
            log_joint, log_given = _compute_log_mean(log_joint), _compute_log_mean(log_given)
        result[..., block] = log_joint - log_given + log_factor[block]
    return result


def estimate_probabilities(
    draws: Draws, query: Query, log_factor: np.ndarray
) -> Iterator[BlockEstimates]:
    """Yield the density or mass of the free cells given the others, block by block."""
    for block, log_joint, log_given in _compute_log_densities(draws, query):
        per_draw = np.exp(log_joint - log_given + log_factor[block])
        yield BlockEstimates(average_over_draws(per_draw, log_given), per_draw)


def _compute_log_densities(
    draws: Draws, query: Query
) -> Iterator[tuple[slice, np.ndarray, np.ndarray]]:
    """Yield blocks of rows with the log densities (draws, rows) of all and of the given cells."""
    has_conditions = bool(query.is_given.any())
    max_path_count = draws.max_path_count
    for block, program in draws.planner.build_programs(query, max_path_count, has_conditions):
        log_density = draws.compute_log_density(program)
        # The weights sum to 1 only up to rounding, but a row with no cells must score 0 exactly.
        empty_paths = program.output_index[program.length == 0]
        log_density[:, program.path_start.searchsorted(empty_paths)] = 0
        if has_conditions:
            log_joint, log_given = np.hsplit(log_density, 2)
            yield block, log_joint, log_given
        else:
            yield block, log_density, np.zeros((len(draws), 1))


def _compute_log_mean(log_density: np.ndarray) -> np.ndarray:
    """Average over the draws, overwriting `log_density`. SciPy's `logsumexp` is much slower."""
    max_log_density = log_density.max(axis=0)
    log_density -= max_log_density
    return max_log_density + np.log(np.exp(log_density, out=log_density).mean(axis=0))
