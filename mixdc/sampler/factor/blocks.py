"""Rows sorted by component into blocks of one SIMD vector, so that a block shares parameters."""

import math
from typing import NamedTuple

import numpy as np
from numba.extending import register_jitable

from mixdc._numba.jit import jit_entry_point, jit_internal, jit_no_allocation
from mixdc._numba.simd import SIMD_WIDTH, SimdVector, broadcast, count_above, load, maximum, store
from mixdc._numba.special import log_interval, log_tail
from mixdc.model.encoding import INFINITY_SENTINEL
from mixdc.model.transforms import fill_knot_heights
from mixdc.sampler.factor.state import (
    Adaptation,
    ChainState,
    Components,
    FactorData,
    FactorPrior,
    TransitionStatistics,
)

# A point is scored as an interval of this width: its density times a constant.
POINT_WIDTH = 1e-7


class RowBlocks(NamedTuple):
    """Scratch space of one sweep. Unused lanes repeat a row with weight 0."""

    start: np.ndarray  # (occupied + 1,) each component's first block
    size: np.ndarray  # (occupied,) the total weight of its rows
    row_index: np.ndarray  # (blocks, SIMD_WIDTH)
    weight: np.ndarray  # (blocks, SIMD_WIDTH)
    lower: np.ndarray  # (blocks * D, SIMD_WIDTH) on the latent lines
    upper: np.ndarray  # (blocks * D, SIMD_WIDTH)
    mean: np.ndarray  # (blocks * D, SIMD_WIDTH) of z given f
    latent: np.ndarray  # (blocks * D, SIMD_WIDTH)
    factors: np.ndarray  # (blocks * q, SIMD_WIDTH)


class Sweep(NamedTuple):
    """All that a move reads or overwrites."""

    data: FactorData
    state: ChainState
    blocks: RowBlocks
    adaptation: Adaptation
    statistics: TransitionStatistics


@jit_internal
def group_rows(data: FactorData, state: ChainState) -> RowBlocks:
    """Drop the empty components, which integrates them out, and sort the rows into blocks."""
    components, (row_count, latent_count) = state.components, data.interval_index.shape
    factor_count = state.factors.shape[1]
    counts = np.zeros(components.m[0], np.int64)
    for i in range(row_count):
        counts[state.label[i]] += 1
    start, next_lane = np.zeros(len(counts) + 1, np.int64), np.zeros(len(counts), np.int64)
    occupied = 0
    for k in range(len(counts)):
        if counts[k]:
            _copy_component(components, k, occupied)
            next_lane[k] = start[occupied] * SIMD_WIDTH
            start[occupied + 1] = start[occupied] - (-counts[k] // SIMD_WIDTH)
            occupied += 1
    block_count = start[occupied]

    shape = (block_count * latent_count, SIMD_WIDTH)
    blocks = RowBlocks(
        start=start[: occupied + 1],
        size=np.zeros(occupied, np.float64),
        row_index=np.zeros((block_count, SIMD_WIDTH), np.int64),
        weight=np.zeros((block_count, SIMD_WIDTH), np.float32),
        lower=np.empty(shape, np.float32),
        upper=np.empty(shape, np.float32),
        mean=np.empty(shape, np.float32),
        latent=np.empty(shape, np.float32),
        factors=np.empty((block_count * factor_count, SIMD_WIDTH), np.float32),
    )
    for i in range(row_count):
        block, lane = divmod(next_lane[state.label[i]], SIMD_WIDTH)
        next_lane[state.label[i]] += 1
        blocks.row_index[block, lane], blocks.weight[block, lane] = i, data.row_weight[i]

    bounds = compute_latent_bounds(data, state.log_slope)
    for k in range(occupied):
        for block in range(start[k], start[k + 1]):
            first_latent = np.uint64(block * latent_count)
            first_factor = np.uint64(block * factor_count)
            for lane in range(np.uint64(SIMD_WIDTH)):
                if blocks.weight[block, lane] == 0:
                    blocks.row_index[block, lane] = blocks.row_index[block, 0]
                row = np.uint64(blocks.row_index[block, lane])
                blocks.size[k] += blocks.weight[block, lane]
                state.label[row] = k
                for j in range(np.uint64(latent_count)):
                    interval = data.interval_index[row, j]
                    blocks.lower[first_latent + j, lane] = bounds[interval, 0]
                    blocks.upper[first_latent + j, lane] = bounds[interval, 1]
                for r in range(np.uint64(factor_count)):
                    blocks.factors[first_factor + r, lane] = state.factors[row, r]
    _fill_conditional_means(state, blocks)
    return blocks


@jit_internal
def _fill_conditional_means(state: ChainState, blocks: RowBlocks) -> None:
    _, latent_count, factor_count = state.components.loadings.shape
    loadings = np.empty((latent_count, factor_count), np.float32)
    for k in range(len(blocks.size)):
        for j in range(latent_count):
            for r in range(factor_count):
                loadings[j, r] = state.components.loadings[k, j, r]
        for block in range(blocks.start[k], blocks.start[k + 1]):
            for j in range(latent_count):
                mean = broadcast(loadings, state.components.intercept[k, j])
                for r in range(factor_count):
                    mean += loadings[j, r] * load(blocks.factors, block * factor_count + r, 0)
                store(blocks.mean, block * latent_count + j, 0, mean)


@jit_no_allocation
def _copy_component(components: Components, source: int, target: int) -> None:
    if source == target:
        return
    components.scale_score[target] = components.scale_score[source]
    for j in range(components.intercept.shape[1]):
        components.intercept[target, j] = components.intercept[source, j]
        components.log_precision[target, j] = components.log_precision[source, j]
    for j in range(components.loadings.shape[1]):
        for r in range(components.loadings.shape[2]):
            components.loadings[target, j, r] = components.loadings[source, j, r]


@jit_entry_point
def compute_latent_bounds(data: FactorData, log_slope: np.ndarray) -> np.ndarray:
    """Return the ends of each distinct interval on its latent line, as (intervals, 2)."""
    slope, height = np.empty(len(log_slope), np.float64), np.empty(len(log_slope), np.float64)
    fill_knot_heights(data.transform, log_slope, slope, height)
    bounds = np.empty(data.interval_offset.shape, np.float32)
    for interval in range(len(bounds)):
        for end in range(2):
            segment = data.interval_segment[interval, end]
            offset = data.interval_offset[interval, end]
            bounds[interval, end] = height[segment] + slope[segment] * offset
    return bounds


@jit_no_allocation
def compute_precision(prior: FactorPrior, log_precision: float) -> float:
    return math.exp(min(log_precision, prior.max_log_precision))


@register_jitable(forceinline=True, error_model="numpy")
def compute_log_mass(
    blocks: RowBlocks, index: int | np.integer, mean: SimdVector, inverse_sd: float
) -> SimdVector:
    """The normal log probability of the intervals in row `index` of `blocks.lower`."""
    lower, upper = load(blocks.lower, index, 0), load(blocks.upper, index, 0)
    width = upper - lower
    if count_above(width, 1.5 * INFINITY_SENTINEL) == SIMD_WIDTH:
        return broadcast(blocks.lower, 0.0)
    if count_above(width, 0.5 * INFINITY_SENTINEL) == SIMD_WIDTH:  # half-lines: half the work
        return log_tail(maximum(lower - mean, mean - upper) * inverse_sd)[0]
    width = maximum(width, POINT_WIDTH) * inverse_sd
    return log_interval((lower - mean) * inverse_sd, (upper - mean) * inverse_sd, width)[0]
