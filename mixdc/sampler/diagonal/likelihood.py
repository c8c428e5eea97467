"""The log-likelihood Σ_i log Σ_k γ_k f_k(y_i), and its gradient.

The gradient is Σ_i r_ik ∇log(γ_k f_k(y_i)), with responsibilities r_ik. Rows that share a code
share a term, so the pass over the rows only sums r_ik by code, and the points' moments by column.
"""

import numpy as np

from mixdc._numba.jit import jit_no_allocation
from mixdc._numba.simd import NARROW_WIDTH, SimdVector, count_above
from mixdc._numba.simd import broadcast_narrow as broadcast
from mixdc._numba.simd import load_narrow as load
from mixdc._numba.simd import store_narrow as store
from mixdc.sampler.diagonal.density import (
    TOTAL,
    Workspace,
    compute_block_log_likelihood,
    fill_lookup_tables,
)
from mixdc.sampler.diagonal.encoding import EncodedData
from mixdc.sampler.diagonal.layout import LOG_WEIGHT, Layout
from mixdc.sampler.diagonal.target import Target

# Single-precision sums are flushed after this many rows, before they absorb small terms.
ROWS_PER_FLUSH = 8192
# A row's gradient omits vectors of components that are all this much less responsible than the
# most responsible one. An approximate gradient leaves the sampler exact.
NEGLIGIBLE_RATIO = 1e-7


@jit_no_allocation
def compute_log_likelihood(
    target: Target, components: np.ndarray, workspace: Workspace, gradient: np.ndarray
) -> float:
    """Return the log-likelihood. Overwrites `gradient`, like `components`, unless it is empty."""
    layout, data, max_log_precision = target.layout, target.data, target.prior.max_log_precision
    max_log_weight = fill_lookup_tables(layout, data, components, max_log_precision, workspace)
    for k in range(len(gradient)):
        for p in range(layout.size):
            gradient[k, p] = 0.0

    value, flushed_count = target.total_count * max_log_weight, 0
    row_count, block_rows = len(data.counts), len(workspace.responsibility)
    for start in range(0, row_count, block_rows):
        stop = min(start + block_rows, row_count)
        value += compute_block_log_likelihood(layout, data, workspace, start, stop)
        if len(gradient):
            _accumulate_block(layout, data, workspace, start, stop)
            if stop == row_count or stop - flushed_count >= ROWS_PER_FLUSH:
                _flush_sums(layout, data, workspace, gradient)
                flushed_count = stop

    for k in range(len(gradient)):
        for p in range(layout.log_precision, layout.mean):
            if components[k, p] > max_log_precision:
                gradient[k, p] = 0.0
    return value


@jit_no_allocation
def _add_vector(matrix: np.ndarray, row: int, column: int, vector: SimdVector) -> None:
    store(matrix, row, column, load(matrix, row, column) + vector)


@jit_no_allocation
def _pop_vector(matrix: np.ndarray, row: int, column: int) -> SimdVector:
    vector = load(matrix, row, column)
    store(matrix, row, column, 0.0)
    return vector


@jit_no_allocation
def _accumulate_block(
    layout: Layout, data: EncodedData, workspace: Workspace, start: int, stop: int
) -> None:
    """Add the block's expected counts to `histogram`, and its sums of z and z² to `gradient`."""
    parameters, moments = workspace.parameters, workspace.gradient
    for r in range(np.uint64(stop - start)):
        i = np.uint64(start) + r
        scale = broadcast(parameters, data.counts[i] / workspace.row_statistics[TOTAL, r])
        for v in range(0, parameters.shape[1], NARROW_WIDTH):
            ratio = load(workspace.responsibility, r, v)
            if not count_above(ratio, NEGLIGIBLE_RATIO):
                continue
            expected_count = ratio * scale
            for c in range(np.uint64(data.codes.shape[1])):
                _add_vector(workspace.histogram, np.int64(data.codes[i, c]), v, expected_count)
            for point in range(data.point_start[i], data.point_start[i + np.uint64(1)]):
                j = data.point_column[point]
                z = data.point_value[point] - load(parameters, layout.mean + j, v)
                z = z * load(parameters, layout.log_precision + j, v)
                weighted_z = expected_count * z
                _add_vector(moments, layout.mean + j, v, weighted_z)
                _add_vector(moments, layout.log_precision + j, v, weighted_z * z)


@jit_no_allocation
def _flush_sums(
    layout: Layout, data: EncodedData, workspace: Workspace, gradient: np.ndarray
) -> None:
    """Add the gradient that the accumulated sums imply to `gradient`, and reset the sums."""
    parameters, histogram, sums = workspace.parameters, workspace.histogram, workspace.gradient
    offsets = data.offsets
    for v in range(0, parameters.shape[1], NARROW_WIDTH):
        for i in range(len(data.pairs) - 1, -1, -1):
            count = _pop_vector(histogram, offsets.pair + i, v)
            _add_vector(histogram, np.int64(data.pairs[i, 0]), v, count)
            _add_vector(histogram, np.int64(data.pairs[i, 1]), v, count)
        store(sums, LOG_WEIGHT, v, _pop_vector(histogram, offsets.weight, v))

        for column in range(len(data.level_start) - 1):
            levels = range(data.level_start[column], data.level_start[column + 1])
            total = broadcast(histogram, 0.0)
            for level in levels:
                total += load(histogram, level, v)
            for level in levels:
                fitted_count = total * load(parameters, layout.logit + level, v)
                store(
                    sums, layout.logit + level, v, _pop_vector(histogram, level, v) - fitted_count
                )

        # A point's derivatives by mean/sd and by log sd are z and z² - 1.
        for i in range(len(data.interval_column)):
            j, count = data.interval_column[i], _pop_vector(histogram, offsets.interval + i, v)
            mean_gradient = load(workspace.interval_gradient, 2 * i, v)
            scale_gradient = load(workspace.interval_gradient, 2 * i + 1, v)
            _add_vector(sums, layout.mean + j, v, count * mean_gradient)
            _add_vector(sums, layout.log_precision + j, v, count * scale_gradient)
        for j in range(layout.d):
            p, point_count = layout.log_precision + j, _pop_vector(histogram, offsets.point + j, v)
            store(sums, layout.mean + j, v, load(sums, layout.mean + j, v) * load(parameters, p, v))
            store(sums, p, v, 0.5 * (point_count - load(sums, p, v)))

    for p in range(np.uint64(layout.size)):
        for k in range(np.uint64(len(gradient))):
            gradient[k, p] += sums[p, k]
        for v in range(0, parameters.shape[1], NARROW_WIDTH):
            store(sums, p, v, 0.0)
