"""Quantiles of one ordered column given other cells.

Given a row, the column's latent value is a mixture of normals, whose derivatives cost little once
its density is known. So a search solves the Taylor polynomial of the distribution function, and
ends when a bound on the remainder shows that the polynomial's root is accurate. That seldom takes
more than two expansions.

A *series* is the polynomial's coefficients, then the coefficient of the bound. A *search* is its
current point, the two ends of its bracket, and its maximum step.
"""

import math
from collections.abc import Iterator

import numpy as np
from scipy.special import ndtri, softmax

from mixdc._numba.jit import jit_entry_point, jit_no_allocation
from mixdc._numba.lanes import select_lanes
from mixdc._numba.simd import SIMD_WIDTH, broadcast, count_above, load, reduce_sum, store
from mixdc._numba.special import INV_SQRT_2PI
from mixdc.model import Draws, Query
from mixdc.model.draws import MAX_BLOCK_SIZE, map_in_threads
from mixdc.model.filter import FilterOutput
from mixdc.model.transforms import apply_transform
from mixdc.queries.conditionals import BlockEstimates
from mixdc.queries.normal import evaluate_standard_normal

_DEGREE = 8
_TERM_COUNT = _DEGREE + 2
# Bounds the derivative of order _DEGREE of the standard normal density.
_MAX_DERIVATIVE = INV_SQRT_2PI * math.sqrt(math.factorial(_DEGREE))
_TOLERANCE = 1e-11
_MAX_EXPANSIONS = 200
_MAX_NEWTON_STEPS = 8
_MIN_PATHS_PER_BLOCK = 16  # With fewer, loading the components would take most of the time.


def estimate_quantiles(draws: Draws, query: Query, probability: float) -> Iterator[BlockEstimates]:
    """Yield the target's conditional quantile on its standardized scale, block by block."""
    j, score = query.target, float(ndtri(probability))
    assert j is not None
    segments = draws.transform.segments(j)
    knots, images = draws.segment_origin[segments][1:], draws.parameters.height[:, segments][:, 1:]

    def solve(batch: slice, output: FilterOutput) -> tuple[np.ndarray, tuple[slice, FilterOutput]]:
        """Search on each draw's latent scale, where the distribution function has no kinks."""
        roots = np.empty_like(output.log_density)
        _fill_quantiles(output, probability, score, roots)
        for latent_roots, image in zip(roots, images[batch], strict=True):
            latent_roots[:] = apply_transform(latent_roots, image, knots)
        return roots, (batch, output)

    # The pooled search reads the filter's terms under all draws, so a block retains them.
    max_path_count = max(MAX_BLOCK_SIZE // len(draws.log_weight), _MIN_PATHS_PER_BLOCK)
    for _, program in draws.planner.build_programs(query, max_path_count):
        roots, outputs = zip(*draws.map_filter(program, solve), strict=True)
        per_draw = np.vstack(roots)
        pooled = _solve_pooled(draws, j, probability, list(outputs), per_draw)
        del outputs
        yield BlockEstimates(pooled, per_draw)


def _solve_pooled(
    draws: Draws,
    j: int,
    probability: float,
    outputs: list[tuple[slice, FilterOutput]],
    per_draw: np.ndarray,
) -> np.ndarray:
    """Return the posterior predictive's quantiles, starting from the mean of the draws' own."""
    weights = softmax(np.vstack([output.log_density for _, output in outputs]), axis=0)
    start = np.sum(weights * per_draw, axis=0)
    searches = np.column_stack(np.broadcast_arrays(start, -np.inf, np.inf, 1.0))
    segments = draws.transform.segments(j)
    edges = np.array([-np.inf, *draws.segment_origin[segments][1:], np.inf])
    is_done = np.zeros(len(start), bool)

    def expand(item: tuple[slice, FilterOutput]) -> np.ndarray:
        batch, output = item
        latent = draws.to_latent(j, searches[:, 0], batch)
        slope = draws.parameters.slope[batch].take(segment, axis=1)
        series = np.zeros((len(start), _TERM_COUNT))
        _add_series(output, is_done, weights[batch], latent, slope, series)
        return series

    for _ in range(_MAX_EXPANSIONS):
        if is_done.all():
            break
        segment = draws.transform.locate(j, searches[:, 0])[0].astype(np.int64)
        # The transforms have kinks at the knots, so a series holds only within its segment.
        ends = edges.take((segment - segments.start)[:, None] + np.arange(2))
        series = np.sum(map_in_threads(expand, outputs), axis=0)
        _advance_searches(searches, series, probability, ends, is_done)
    return searches[:, 0]


@jit_entry_point
def _fill_quantiles(
    output: FilterOutput, probability: float, score: float, roots: np.ndarray
) -> None:
    """Fill `roots` (draws, rows). A search starts `score` standard deviations above the mean."""
    sums, search, series = np.empty((_TERM_COUNT, SIMD_WIDTH)), np.empty(4), np.empty(_TERM_COUNT)
    for row in range(roots.shape[1]):
        for s in range(len(roots)):
            stop = output.component_start[s + 1]
            first_moment = second_moment = broadcast(sums, 0.0)
            for path in range(output.path_start[row], output.path_start[row + 1]):
                for v in range(output.component_start[s], stop, SIMD_WIDTH):
                    weight = select_lanes(stop - v, load(output.responsibility, path, v), 0.0)
                    mean = load(output.target_mean, path, v)
                    sd = 1.0 / load(output.target_inverse_sd, path, v)
                    first_moment += weight * mean
                    second_moment += weight * (mean * mean + sd * sd)
            center = reduce_sum(first_moment)
            spread = math.sqrt(max(reduce_sum(second_moment) - center**2, _TOLERANCE))
            search[0], search[1] = center + score * spread, -np.inf
            search[2], search[3] = np.inf, spread
            for _ in range(_MAX_EXPANSIONS):
                _fill_series(output, s, row, search[0], 1.0, sums, series)
                if _advance_search(search, series, probability, -np.inf, np.inf):
                    break
            roots[s, row] = search[0]


@jit_entry_point
def _add_series(
    output: FilterOutput,
    is_done: np.ndarray,
    weights: np.ndarray,
    latent: np.ndarray,
    slope: np.ndarray,
    total: np.ndarray,
) -> None:
    """Add each draw's weighted series to `total` (rows, terms), in the rows that are not done."""
    sums, series = np.empty((_TERM_COUNT, SIMD_WIDTH)), np.empty(_TERM_COUNT)
    for row in range(len(total)):
        for s in range(0 if is_done[row] else len(weights)):
            _fill_series(output, s, row, latent[s, row], slope[s, row], sums, series)
            for n in range(_TERM_COUNT):
                total[row, n] += weights[s, row] * series[n]


@jit_entry_point
def _advance_searches(
    searches: np.ndarray,
    series: np.ndarray,
    probability: float,
    ends: np.ndarray,
    is_done: np.ndarray,
) -> None:
    for i in range(len(searches)):
        if not is_done[i]:
            is_done[i] = _advance_search(
                searches[i], series[i], probability, ends[i, 0], ends[i, 1]
            )


@jit_no_allocation
def _fill_series(
    output: FilterOutput,
    s: int,
    row: int,
    z: float,
    slope: float,
    sums: np.ndarray,
    series: np.ndarray,
) -> None:
    """Fill `series` about z, in a variable that moves z at the rate `slope`. `sums` is scratch."""
    for n in range(_TERM_COUNT):
        store(sums, n, 0, 0.0)
    stop = output.component_start[s + 1]
    for path in range(output.path_start[row], output.path_start[row + 1]):
        for v in range(output.component_start[s], stop, SIMD_WIDTH):
            weight = select_lanes(stop - v, load(output.responsibility, path, v), 0.0)
            if not count_above(weight, 0.0):
                continue
            inverse_sd = load(output.target_inverse_sd, path, v)
            distance = (load(output.target_mean, path, v) - z) * inverse_sd
            rate = slope * inverse_sd
            mass_below, density = evaluate_standard_normal(distance)
            previous, derivative = weight * mass_below, weight * density * rate
            bound = weight * rate
            store(sums, 0, 0, load(sums, 0, 0) + previous)
            for n in range(1, _DEGREE + 1):  # Hermite's recurrence.
                store(sums, n, 0, load(sums, n, 0) + derivative)
                following = rate * (distance * derivative - (n - 1) * rate * previous)
                previous, derivative, bound = derivative, following, bound * rate
            store(
                sums, _TERM_COUNT - 1, 0, load(sums, _TERM_COUNT - 1, 0) + _MAX_DERIVATIVE * bound
            )
    inverse_factorial = 1.0
    for n in range(_TERM_COUNT):
        series[n] = inverse_factorial * reduce_sum(load(sums, n, 0))
        inverse_factorial /= n + 1


@jit_no_allocation
def _advance_search(
    search: np.ndarray, series: np.ndarray, probability: float, left: float, right: float
) -> bool:
    """Advance a search, given a series that holds from `left` to `right`. Return whether it ended.

    If the polynomial's root is outside the bracket or too far, the search doubles or bisects.
    """
    x, residual = search[0], series[0] - probability
    tolerance = _TOLERANCE * min(probability, 1 - probability)
    low, high = (x, search[2]) if residual < 0 else (search[1], x)
    if abs(residual) < tolerance or high - low < _TOLERANCE:
        return True
    step = -residual / series[1]
    for _ in range(_MAX_NEWTON_STEPS):
        value = derivative = 0.0
        for n in range(_DEGREE, -1, -1):
            derivative = derivative * step + value
            value = value * step + (series[n] if n else residual)
        if abs(value) < tolerance:
            if series[-1] * abs(step) ** (_DEGREE + 1) < tolerance and left <= x + step <= right:
                search[0] = x + step
                return True
            break
        step -= value / derivative
    is_bracketed, max_step = high - low < np.inf, search[3]
    if low < x + step < high and abs(step) < max_step:
        # Steps must shrink quickly, or the search could alternate between two modes.
        x, max_step = x + step, 0.5 * abs(step) if is_bracketed else max_step
    elif is_bracketed:
        x, max_step = 0.5 * (low + high), 0.5 * (high - low)
    else:
        x, max_step = x - math.copysign(max_step, residual), 2 * max_step
    search[0], search[1], search[2], search[3] = x, low, high, max_step
    return False
