"""Means of one ordered column given other cells.

The column's value is a piecewise-linear function h of its latent value, possibly with jumps. Given
a row, the latent value is a mixture of normals, so the mean averages G(mu, s) = E h(mu + s Z).

G is a sum over the segments of h, too slow to evaluate for every row and component. It solves the
heat equation, so its derivatives in mu at one anchor (mu0, s0) determine it nearby:

    G(mu, s) = sum_n G^(n)(mu0, s0) E[X^n] / n!,    X ~ N(mu - mu0, s² - s0²)

where the moments' recurrence also holds for a negative variance. Anchors lie on a fixed lattice,
and each draw caches their derivatives. The relative error is about 1e-9.
"""

import math
from collections.abc import Iterator

import numpy as np

from mixdc._numba.jit import jit_entry_point, jit_no_allocation
from mixdc._numba.lanes import clip
from mixdc._numba.simd import SIMD_WIDTH, broadcast, load, reduce_sum, store, where_less
from mixdc._numba.special import exp, log
from mixdc.model import Draws, Query
from mixdc.model.filter import FilterOutput
from mixdc.queries.conditionals import BlockEstimates, average_over_draws
from mixdc.queries.normal import evaluate_standard_normal

_TERM_COUNT = 18
_LOG_SCALE_STEP = math.log(2) / 8  # between the anchors of s0; those of mu0 are s0 apart
_ROUNDING_CONSTANT = 1.5 * 2.0**52  # Adding and subtracting it rounds to an integer.
_CACHE_SIZE = 2048  # anchors, in a direct-mapped cache
_CACHE_STRIDE = 79  # slots between consecutive scales; about the locations in use at one scale
_MAX_SCORE = 9.5  # Segments more than this many s0 from an anchor have no effect.
_MAX_DENSITY_SCORE = 30.0  # The density is constant beyond it, so that no derivative overflows.
_MIN_SEGMENT_WIDTH = 1e-4  # in units of s0; a difference quotient would cancel on a shorter one
_MIN_RESPONSIBILITY = 1e-16
_RECIPROCALS = 1 / np.arange(1.0, _TERM_COUNT + 1)


def estimate_means(
    draws: Draws, query: Query, nodes: np.ndarray, values: np.ndarray
) -> Iterator[BlockEstimates]:
    """Yield the conditional mean of the target, block by block.

    Its value is linear between the points (`nodes`, `values`), where `nodes` is on the
    standardized scale and a repeated node is a jump.
    """
    assert query.target is not None
    nodes, values = (np.pad(array, (0, SIMD_WIDTH), "edge") for array in (nodes, values))
    # Rounding must not reverse two nodes at a knot.
    latent_nodes = np.maximum.accumulate(draws.to_latent(query.target, nodes), axis=1)

    def reduce(batch: slice, output: FilterOutput) -> np.ndarray:
        is_constant = draws.loadings.shape[2] == 0 and output.log_density.size > 0
        compute = _compute_means_without_loadings if is_constant else _compute_means
        return np.stack([compute(output, latent_nodes[batch], values), output.log_density])

    for _, program in draws.planner.build_programs(query, draws.max_path_count):
        per_draw, log_given = np.concatenate(draws.map_filter(program, reduce), axis=1)
        yield BlockEstimates(average_over_draws(per_draw, log_given), per_draw)


def _compute_means(output: FilterOutput, nodes: np.ndarray, values: np.ndarray) -> np.ndarray:
    means = np.empty_like(output.log_density)
    _fill_means(output, nodes, values[None], means)
    return means


def _compute_means_without_loadings(
    output: FilterOutput, nodes: np.ndarray, values: np.ndarray
) -> np.ndarray:
    """Evaluate G once for each component, since here it is the same in every row."""
    starts, component_count = output.component_start[:-1], output.component_start[-1]
    each_component = FilterOutput(
        component_start=np.arange(component_count + 1),
        path_start=np.arange(2),
        log_density=np.empty((component_count, 1)),
        responsibility=np.ones_like(output.responsibility[:1]),
        target_mean=output.target_mean[:1],
        target_inverse_sd=output.target_inverse_sd[:1],
    )
    component_nodes = nodes.repeat(np.diff(output.component_start), axis=0)
    expectations = _compute_means(each_component, component_nodes, values)[:, 0]
    terms = output.responsibility[:, :component_count] * expectations
    return np.add.reduceat(terms, starts, axis=1).T


@jit_entry_point
def _fill_means(
    output: FilterOutput, nodes: np.ndarray, values: np.ndarray, means: np.ndarray
) -> None:
    """Fill `means` (draws, rows), given each draw's latent `nodes` and the `values` (1, nodes)."""
    cached_anchors, derivatives = np.empty((_CACHE_SIZE, 2)), np.empty((_CACHE_SIZE, _TERM_COUNT))
    anchors, moments = np.empty((3, SIMD_WIDTH)), np.empty((_TERM_COUNT, SIMD_WIDTH))
    sums = np.empty((_TERM_COUNT, SIMD_WIDTH))
    for s in range(len(means)):
        for slot in range(_CACHE_SIZE):
            cached_anchors[slot, 0] = math.nan
        stop = output.component_start[s + 1]
        for row in range(means.shape[1]):
            total = 0.0
            for path in range(output.path_start[row], output.path_start[row + 1]):
                for v in range(output.component_start[s], stop, SIMD_WIDTH):
                    _fill_moments(output, path, v, anchors, moments)
                    for lane in range(min(stop - v, SIMD_WIDTH)):
                        if moments[0, lane] < _MIN_RESPONSIBILITY:
                            continue
                        location, scale_index = anchors[0, lane], anchors[1, lane]
                        slot = int(location + _CACHE_STRIDE * scale_index) & (_CACHE_SIZE - 1)
                        if (
                            cached_anchors[slot, 0] != location
                            or cached_anchors[slot, 1] != scale_index
                        ):
                            cached_anchors[slot, 0], cached_anchors[slot, 1] = location, scale_index
                            _sum_derivatives(nodes, s, values, location, anchors[2, lane], sums)
                            for n in range(_TERM_COUNT):
                                derivatives[slot, n] = reduce_sum(load(sums, n, 0))
                        series = 0.0
                        for n in range(_TERM_COUNT):
                            series += derivatives[slot, n] * moments[n, lane]
                        total += series
            means[s, row] = total


@jit_no_allocation
def _fill_moments(
    output: FilterOutput, path: int, v: int, anchors: np.ndarray, moments: np.ndarray
) -> None:
    """For the components from v, fill `moments` with the responsibility times E[X^n] / n!.

    The rows of `anchors` receive mu0 / s0, the index of s0, and 1 / s0. X is in units of s0.
    """
    inverse_sd = load(output.target_inverse_sd, path, v)
    scale_index = log(inverse_sd) * (1 / _LOG_SCALE_STEP) + _ROUNDING_CONSTANT - _ROUNDING_CONSTANT
    inverse_scale = exp(scale_index * _LOG_SCALE_STEP)
    scaled_mean = load(output.target_mean, path, v) * inverse_scale
    location = scaled_mean + _ROUNDING_CONSTANT - _ROUNDING_CONSTANT
    store(anchors, 0, 0, location)
    store(anchors, 1, 0, scale_index)
    store(anchors, 2, 0, inverse_scale)
    ratio = inverse_scale / inverse_sd
    shift, variance = scaled_mean - location, ratio * ratio - 1.0
    moment, previous = load(output.responsibility, path, v), broadcast(moments, 0.0)
    for n in range(_TERM_COUNT):
        store(moments, n, 0, moment)
        previous, moment = moment, (shift * moment + variance * previous) * _RECIPROCALS[n]


@jit_no_allocation
def _sum_derivatives(
    nodes: np.ndarray,
    s: int,
    values: np.ndarray,
    location: float,
    inverse_scale: float,
    sums: np.ndarray,
) -> None:
    """Fill `sums`, whose row n adds up to G^(n) at an anchor, with mu in units of s0.

    A segment adds its rise times the average, over the segment, of the probability above it.
    """
    segment_count, first = nodes.shape[1] - SIMD_WIDTH - 1, 0
    while first < segment_count and nodes[s, first + 1] * inverse_scale < location - _MAX_SCORE:
        first += 1
    for n in range(_TERM_COUNT):
        store(sums, n, 0, 0.0)
    sums[0, 0] = values[0, first]
    for i in range(first, segment_count, SIMD_WIDTH):
        if nodes[s, i] * inverse_scale > location + _MAX_SCORE:
            break
        rise = load(values, 0, i + 1) - load(values, 0, i)
        a = load(nodes, s, i) * inverse_scale - location
        b = load(nodes, s, i + 1) * inverse_scale - location
        width = b - a
        # The antiderivative of the tail probability grows linearly below the clipped range.
        excess_a = where_less(a, -_MAX_DENSITY_SCORE, -_MAX_DENSITY_SCORE - a, 0.0)
        excess_b = where_less(b, -_MAX_DENSITY_SCORE, -_MAX_DENSITY_SCORE - b, 0.0)
        a = clip(a, -_MAX_DENSITY_SCORE, _MAX_DENSITY_SCORE)
        b = clip(b, -_MAX_DENSITY_SCORE, _MAX_DENSITY_SCORE)
        current_a, next_a = evaluate_standard_normal(a)
        current_b, next_b = evaluate_standard_normal(b)
        difference = next_a - a * current_a + excess_a - (next_b - b * current_b + excess_b)
        quotient_weight = where_less(width, _MIN_SEGMENT_WIDTH, 0.0, rise / width)
        midpoint_weight = where_less(width, _MIN_SEGMENT_WIDTH, 0.5 * rise, 0.0)
        for n in range(_TERM_COUNT):  # Hermite's recurrence.
            term = quotient_weight * difference + midpoint_weight * (current_a + current_b)
            store(sums, n, 0, load(sums, n, 0) + term)
            difference = current_a - current_b
            current_a, next_a = next_a, a * next_a - n * current_a
            current_b, next_b = next_b, b * next_b - n * current_b
