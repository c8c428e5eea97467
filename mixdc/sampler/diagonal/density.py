"""The loop over rows and components, where nearly all of the time goes.

Matrices here have one column for each component, padded to a multiple of the SIMD width.
"""

import math
from typing import NamedTuple

import numpy as np

from mixdc._numba.jit import jit_internal, jit_no_allocation
from mixdc._numba.simd import NARROW_WIDTH, maximum, reduce_max, reduce_sum
from mixdc._numba.simd import broadcast_narrow as broadcast
from mixdc._numba.simd import load_narrow as load
from mixdc._numba.simd import store_narrow as store
from mixdc._numba.special import LOG_SQRT_2PI, exp, log, log_interval, log_tail
from mixdc.model.encoding import INFINITY_SENTINEL
from mixdc.sampler.diagonal.encoding import EncodedData
from mixdc.sampler.diagonal.layout import LOG_WEIGHT, Layout

PADDING_LOG_WEIGHT = -1e37  # below any real log density, yet finite in single precision
BLOCK_SIZE = 4096  # densities in a block of rows, so that it stays in the level-1 cache
MAX_BLOCK_ROWS = 4 * NARROW_WIDTH
CACHE_LINE_BYTES = 64  # a vector load that straddles two lines takes twice as long

# The rows of `Workspace.row_statistics`.
MAX_LOG_DENSITY, TOTAL, LOG_TOTAL = range(3)


class Workspace(NamedTuple):
    # The transposed component matrix, with 1/sd for log precisions and probabilities for logits.
    parameters: np.ndarray
    log_mass: np.ndarray  # by code; for a point, the log density at the mean
    # Rows 2i and 2i + 1: the derivatives of interval i's log mass by mean/sd and by log sd.
    interval_gradient: np.ndarray
    histogram: np.ndarray  # expected counts, by code
    gradient: np.ndarray  # like `parameters`
    responsibility: np.ndarray  # of one block of rows, unnormalized
    row_statistics: np.ndarray  # (3, MAX_BLOCK_ROWS)


@jit_internal
def allocate_workspace(layout: Layout, data: EncodedData, m: int) -> Workspace:
    """Allocate a workspace for up to m components."""
    width, template = -(-m // NARROW_WIDTH) * NARROW_WIDTH, data.point_value
    code_count = data.offsets.pair + len(data.pairs)
    block_rows = max(1, min(MAX_BLOCK_ROWS, BLOCK_SIZE // width))
    return Workspace(
        parameters=_allocate_aligned(layout.size, width, template),
        log_mass=_allocate_aligned(code_count, width, template),
        interval_gradient=_allocate_aligned(2 * len(data.interval_column), width, template),
        histogram=_allocate_aligned(code_count, width, template),
        gradient=_allocate_aligned(layout.size, width, template),
        responsibility=_allocate_aligned(block_rows, width, template),
        row_statistics=np.zeros((3, MAX_BLOCK_ROWS), template.dtype),
    )


@jit_internal
def _allocate_aligned(height: int, width: int, template: np.ndarray) -> np.ndarray:
    buffer = np.zeros(height * width + CACHE_LINE_BYTES, template.dtype)
    start = -np.int64(buffer.ctypes.data) % CACHE_LINE_BYTES // buffer.itemsize
    return buffer[start : start + height * width].reshape((height, width))


@jit_no_allocation
def fill_lookup_tables(
    layout: Layout,
    data: EncodedData,
    components: np.ndarray,
    max_log_precision: float,
    workspace: Workspace,
) -> float:
    """Overwrite `parameters`, `log_mass` and `interval_gradient` of `workspace`.

    Returns the largest log weight. The tables hold log weights relative to it, because a large
    one would lose digits in single precision.
    """
    parameters, log_mass, offsets = workspace.parameters, workspace.log_mass, data.offsets
    m, width = len(components), parameters.shape[1]
    for p in range(layout.size):
        for v in range(0, width, NARROW_WIDTH):
            store(parameters, p, v, PADDING_LOG_WEIGHT if p == LOG_WEIGHT else 0.0)
        for k in range(np.uint64(m)):
            parameters[np.uint64(p), k] = components[k, np.uint64(p)]
    max_log_weight = -math.inf
    for k in range(m):
        max_log_weight = max(max_log_weight, components[k, LOG_WEIGHT])
    for k in range(m):
        parameters[LOG_WEIGHT, k] = components[k, LOG_WEIGHT] - max_log_weight

    for v in range(0, width, NARROW_WIDTH):
        store(log_mass, offsets.weight, v, load(parameters, LOG_WEIGHT, v))
        for j in range(layout.d):
            p = layout.log_precision + j
            log_inverse_sd = -0.5 * maximum(-load(parameters, p, v), -max_log_precision)
            store(parameters, p, v, exp(log_inverse_sd))
            store(log_mass, offsets.point + j, v, log_inverse_sd - LOG_SQRT_2PI)

        for column in range(len(data.level_start) - 1):
            levels = range(data.level_start[column], data.level_start[column + 1])
            max_logit, total = broadcast(parameters, -math.inf), broadcast(parameters, 0.0)
            for level in levels:
                max_logit = maximum(max_logit, load(parameters, layout.logit + level, v))
            for level in levels:
                log_odds = load(parameters, layout.logit + level, v) - max_logit
                odds = exp(log_odds)
                store(log_mass, level, v, log_odds)
                store(parameters, layout.logit + level, v, odds)
                total += odds
            log_total, inverse_total = log(total), 1.0 / total
            for level in levels:
                p = layout.logit + level
                store(log_mass, level, v, load(log_mass, level, v) - log_total)
                store(parameters, p, v, load(parameters, p, v) * inverse_total)

        for i in range(len(data.interval_column)):
            j = data.interval_column[i]
            lower, upper = data.interval_ends[i, 0], data.interval_ends[i, 1]
            mean = load(parameters, layout.mean + j, v)
            inverse_sd = load(parameters, layout.log_precision + j, v)
            if lower <= -INFINITY_SENTINEL or upper >= INFINITY_SENTINEL:
                sign = -1.0 if lower <= -INFINITY_SENTINEL else 1.0
                z = ((upper if sign < 0 else lower) - mean) * inverse_sd * sign
                value, hazard = log_tail(z)
                mean_gradient, scale_gradient = sign * hazard, z * hazard
            else:
                value, mean_gradient, scale_gradient, _ = log_interval(
                    (lower - mean) * inverse_sd,
                    (upper - mean) * inverse_sd,
                    (upper - lower) * inverse_sd,
                )
            store(log_mass, offsets.interval + i, v, value)
            store(workspace.interval_gradient, 2 * i, v, mean_gradient)
            store(workspace.interval_gradient, 2 * i + 1, v, scale_gradient)

        for i in range(len(data.pairs)):
            joint = load(log_mass, data.pairs[i, 0], v) + load(log_mass, data.pairs[i, 1], v)
            store(log_mass, offsets.pair + i, v, joint)
    return max_log_weight


@jit_no_allocation
def compute_block_log_likelihood(
    layout: Layout, data: EncodedData, workspace: Workspace, start: int, stop: int
) -> float:
    """Return the log-likelihood of the rows from `start` to `stop`, under the tables' weights.

    For row `start + r`, leaves in `responsibility[r]` the weighted component densities divided
    by their maximum, and in `row_statistics[TOTAL, r]` the sum of those ratios.
    """
    parameters, log_mass = workspace.parameters, workspace.log_mass
    responsibility, statistics = workspace.responsibility, workspace.row_statistics
    # Unsigned indices spare numba's check for negative ones.
    width, row_count, one = parameters.shape[1], np.uint64(stop - start), np.uint64(1)
    for r in range(row_count):
        i, running_max = np.uint64(start) + r, broadcast(parameters, -math.inf)
        for v in range(0, width, NARROW_WIDTH):
            log_density = load(log_mass, data.codes[i, 0], v)
            for c in range(one, np.uint64(data.codes.shape[1])):
                log_density += load(log_mass, data.codes[i, c], v)
            for point in range(data.point_start[i], data.point_start[i + one]):
                j = data.point_column[point]
                z = data.point_value[point] - load(parameters, layout.mean + j, v)
                z = z * load(parameters, layout.log_precision + j, v)
                log_density -= 0.5 * z * z
            store(responsibility, r, v, log_density)
            running_max = maximum(running_max, log_density)
        statistics[MAX_LOG_DENSITY, r] = reduce_max(running_max)

    for r in range(row_count):
        total = broadcast(parameters, 0.0)
        for v in range(0, width, NARROW_WIDTH):
            ratio = exp(load(responsibility, r, v) - statistics[MAX_LOG_DENSITY, r])
            store(responsibility, r, v, ratio)
            total += ratio
        statistics[TOTAL, r] = reduce_sum(total)

    for v in range(0, stop - start, NARROW_WIDTH):
        store(statistics, LOG_TOTAL, v, log(load(statistics, TOTAL, v)))
    value = 0.0
    for r in range(row_count):
        row_value = np.float64(statistics[MAX_LOG_DENSITY, r]) + statistics[LOG_TOTAL, r]
        value += data.counts[np.uint64(start) + r] * row_value
    return value
