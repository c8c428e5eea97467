"""Assumed density filtering of rows under a mixture of factor analysers.

A component is z = mean + loadings @ f + sd * e, with f and e standard normal. The filter takes a
row's cells one after another. Each has a normal prediction given the earlier cells, which yields
its density (a point) or its mass (an interval). The state is then replaced by the normal with the
same two moments as the state conditioned on that cell. This is exact for points and for q = 0.

A *path* is a row's sequence of cells, in which a wide interval may stand for one of its pieces;
`filter_plan` builds the paths. They are sorted, and the state is kept for every depth of the
current path, so a path recomputes only what follows its common prefix with the previous one.
Covariances do not depend on the values of points, so they are shared further still.

Each SIMD lane holds one component. Conditioning on the cell at depth k subtracts u u' from the
covariance and adds `innovation[k]` * u to the mean, where u is `gain_scale[k]` times the
covariance with that cell. The same recursion has two forms, which differ only in cost:

    COORDINATE_FORM  u has an entry for each later cell: depth² / 2 operations per cell
    FACTOR_FORM      u has an entry for each factor: 1.5 q² operations per cell

Bounds, widths and sums of log masses are always float64. So in either precision, the given cells
contribute exactly the same term to a joint and to its marginal.
"""

import math
from typing import NamedTuple

import numpy as np

from mixdc._numba.jit import jit_entry_point, jit_no_allocation
from mixdc._numba.lanes import cast_like, clip, inlined, select_lanes
from mixdc._numba.simd import (
    SIMD_WIDTH,
    SimdVector,
    broadcast,
    load,
    maximum,
    reduce_max,
    reduce_sum,
    sqrt,
    store,
    where_less,
)
from mixdc._numba.special import LOG_SQRT_2PI, exp, log, log_interval, log_tail

# The kinds of cell. A target is predicted but not observed, and ends its path.
POINT, INTERVAL, UPPER_TAIL, LOWER_TAIL, TARGET = range(5)
COORDINATE_FORM, FACTOR_FORM = range(2)
# A path's entry is `cell << PIECE_BITS | piece`. Piece 1 is the whole cell, and pieces 2p and
# 2p + 1 are the parts of piece p below and above its mean.
PIECE_BITS = 6
# Smaller responsibilities are set to zero, which keeps products clear of slow subnormal numbers.
MIN_RESPONSIBILITY = 1e-20
MIN_INTERVAL_WIDTH = 1e-20  # in standard deviations; keeps a log mass finite

_MIN_VARIANCE_REDUCTION = 1e-14


class FilterParameters(NamedTuple):
    """The T components and S draws of a posterior. The last segment is the identity."""

    draw_index: np.ndarray  # (T,)
    log_weight: np.ndarray  # (T,) normalized in each draw
    mean: np.ndarray  # (T, D)
    sd: np.ndarray  # (T, D)
    loadings: np.ndarray  # (T, D, q)
    height: np.ndarray  # (S, segments + 1) the latent value at each segment's origin
    slope: np.ndarray  # (S, segments + 1)


class FilterProgram(NamedTuple):
    """A block of rows, as sorted paths over its distinct cells."""

    form: int
    precision: np.ndarray  # empty; its dtype is that of the means, covariances and cell masses
    coordinates: np.ndarray  # the latent coordinates in use
    segments: np.ndarray  # the segments in use
    cell_kind: np.ndarray  # (cells,)
    cell_coordinate: np.ndarray  # (cells,) an index of `coordinates`
    cell_segment: np.ndarray  # (cells, 2) indices of `segments`, for the lower and upper bound
    cell_offset: np.ndarray  # (cells, 2) each bound minus its segment's origin
    entries: np.ndarray  # (paths, depth)
    length: np.ndarray  # (paths,)
    shared_length: np.ndarray  # (paths,) of the common prefix with the previous path
    output_index: np.ndarray  # (paths,) the position of each path before sorting
    path_start: np.ndarray  # (rows + 1,) the offsets of each row's paths before sorting


class FilterOutput(NamedTuple):
    """The results for consecutive draws. Columns past their last component are padding."""

    component_start: np.ndarray  # (draws + 1,) the offsets of each draw's columns
    path_start: np.ndarray  # (rows + 1,)
    log_density: np.ndarray  # (draws, rows)
    responsibility: np.ndarray  # (paths, columns), which sums to 1 for each row and draw
    target_mean: np.ndarray  # (paths, columns) on the latent scale; empty without a target
    target_inverse_sd: np.ndarray


class _Tile(NamedTuple):
    """The parameters of SIMD_WIDTH components. Each array has one column for each."""

    mean: np.ndarray  # (coordinates,)
    noise_variance: np.ndarray  # (coordinates,)
    loadings: np.ndarray  # (coordinates * q,)
    covariance: np.ndarray  # (coordinates²,) without the noise; only in COORDINATE_FORM
    height: np.ndarray  # (segments,)
    slope: np.ndarray
    log_slope: np.ndarray


class _State(NamedTuple):
    """The filter at each depth of the current path. Float arrays have a column for each lane."""

    log_mass: np.ndarray  # (depth + 1,) of the cells before each depth, with the log weight
    inverse_sd: np.ndarray  # (depth,) of the prediction
    log_inverse_sd: np.ndarray  # (depth,) only at points
    gain_scale: np.ndarray  # (depth,)
    innovation: np.ndarray  # (depth,)
    # COORDINATE_FORM: a packed triangle whose row j has cell j's entry of u at each depth k < j.
    # FACTOR_FORM: (depth * q,) the covariance of the factors with each cell.
    gain: np.ndarray
    factor_mean: np.ndarray  # (depth * q,) before each cell
    factor_covariance: np.ndarray  # two packed triangles: the current one, then a checkpoint
    covariance_depth: np.ndarray  # (2,) the depth of each triangle, or -1 if it is invalid
    coordinate: np.ndarray  # (depth,)
    is_point: np.ndarray  # (depth,)
    valid_depth: np.ndarray  # (depth,) how many earlier depths are unchanged since `gain` was set


@jit_entry_point
def run_filter(
    parameters: FilterParameters,
    program: FilterProgram,
    first_component: int,
    needs_responsibility: bool,
    output: FilterOutput,
) -> None:
    """Fill `output` for the draws whose components begin at `first_component`."""
    q, depth = parameters.loadings.shape[2], program.entries.shape[1]
    coordinate_count, segment_count = len(program.coordinates), len(program.segments)
    is_coordinate_form, dtype = program.form == COORDINATE_FORM, program.precision.dtype
    tile = _Tile(
        mean=np.empty((coordinate_count, SIMD_WIDTH), dtype),
        noise_variance=np.empty((coordinate_count, SIMD_WIDTH), dtype),
        loadings=np.empty((coordinate_count * q, SIMD_WIDTH), dtype),
        covariance=np.empty(
            (coordinate_count * coordinate_count * is_coordinate_form, SIMD_WIDTH), dtype
        ),
        height=np.empty((segment_count, SIMD_WIDTH)),
        slope=np.empty((segment_count, SIMD_WIDTH)),
        log_slope=np.empty((segment_count, SIMD_WIDTH)),
    )
    state = _State(
        log_mass=np.empty((depth + 1, SIMD_WIDTH)),
        inverse_sd=np.empty((depth, SIMD_WIDTH), dtype),
        log_inverse_sd=np.empty((depth, SIMD_WIDTH), dtype),
        gain_scale=np.empty((depth, SIMD_WIDTH), dtype),
        innovation=np.empty((depth, SIMD_WIDTH), dtype),
        gain=np.empty((depth * (depth if is_coordinate_form else q), SIMD_WIDTH), dtype),
        factor_mean=np.empty((depth * q, SIMD_WIDTH), dtype),
        factor_covariance=np.empty((q * (q + 1), SIMD_WIDTH), dtype),
        covariance_depth=np.empty(2, np.int64),
        coordinate=np.empty(depth, np.int64),
        is_point=np.empty(depth, np.int64),
        valid_depth=np.empty(depth, np.int64),
    )
    # Without factors the cells are independent, so each interval's mass is computed once.
    cached_log_mass = np.empty((len(program.cell_kind) * (q == 0), SIMD_WIDTH))
    cached_column = np.empty(len(program.cell_kind), np.int64)
    for cell in range(len(cached_column)):
        cached_column[cell] = -1

    component_count = output.component_start[-1]
    for column in range(0, component_count, SIMD_WIDTH):
        lane_count = min(component_count - column, SIMD_WIDTH)
        _load_tile(parameters, program, first_component + column, lane_count, tile, state)
        _filter_paths(program, q, tile, state, cached_log_mass, cached_column, column, output)
    _normalize_terms(output, needs_responsibility)


@jit_no_allocation
def _load_tile(
    parameters: FilterParameters,
    program: FilterProgram,
    first_component: int,
    lane_count: int,
    tile: _Tile,
    state: _State,
) -> None:
    """Fill `tile` and reset `state`. Lanes past `lane_count` repeat the last component."""
    q, coordinate_count = parameters.loadings.shape[2], len(program.coordinates)
    for lane in range(SIMD_WIDTH):
        k = first_component + min(lane, lane_count - 1)
        state.log_mass[0, lane] = parameters.log_weight[k]
        for j in range(coordinate_count):
            coordinate = program.coordinates[j]
            tile.mean[j, lane] = parameters.mean[k, coordinate]
            tile.noise_variance[j, lane] = parameters.sd[k, coordinate] ** 2
            for a in range(q):
                tile.loadings[j * q + a, lane] = parameters.loadings[k, coordinate, a]
        s = parameters.draw_index[k]
        for g in range(len(program.segments)):
            tile.height[g, lane] = parameters.height[s, program.segments[g]]
            tile.slope[g, lane] = parameters.slope[s, program.segments[g]]
    for g in range(len(program.segments)):
        store(tile.log_slope, g, 0, log(load(tile.slope, g, 0)))
    for i in range(coordinate_count if program.form == COORDINATE_FORM else 0):
        for j in range(i + 1):
            covariance = _dot(tile.loadings, i * q, tile.loadings, j * q, q)
            store(tile.covariance, i * coordinate_count + j, 0, covariance)
            store(tile.covariance, j * coordinate_count + i, 0, covariance)
    for depth in range(len(state.coordinate)):
        state.coordinate[depth] = state.valid_depth[depth] = -1
    state.covariance_depth[0] = state.covariance_depth[1] = -1


@jit_no_allocation
def _filter_paths(
    program: FilterProgram,
    q: int,
    tile: _Tile,
    state: _State,
    cached_log_mass: np.ndarray,
    cached_column: np.ndarray,
    column: int,
    output: FilterOutput,
) -> None:
    """Write each path's log weighted density under one tile to `output.responsibility`."""
    for path in range(len(program.length)):
        output_index, is_unchanged = program.output_index[path], q > 0
        for depth in range(program.shared_length[path], program.length[path]):
            entry = program.entries[path, depth]
            cell, piece = entry >> PIECE_BITS, entry & (2**PIECE_BITS - 1)
            if cached_column[cell] == column:
                total = load(state.log_mass, depth, 0) + load(cached_log_mass, cell, 0)
                store(state.log_mass, depth + 1, 0, total)
                continue

            kind, j = program.cell_kind[cell], program.cell_coordinate[cell]
            if state.coordinate[depth] != j:
                state.coordinate[depth], state.valid_depth[depth] = j, -1
            has_new_variance = state.valid_depth[depth] < depth
            if has_new_variance:
                if program.form == COORDINATE_FORM:
                    variance = _predict_coordinate_variance(tile, state, depth, j)
                else:
                    variance = _predict_factor_variance(tile, state, depth, j, q, kind)
                variance = maximum(variance, 0.0) + load(tile.noise_variance, j, 0)
                store(state.inverse_sd, depth, 0, 1.0 / sqrt(variance))
                state.valid_depth[depth] = depth
            inverse_sd, mean = load(state.inverse_sd, depth, 0), load(tile.mean, j, 0)
            if program.form == COORDINATE_FORM:
                mean += _dot(state.gain, depth * (depth - 1) // 2, state.innovation, 0, depth)
            else:
                _update_factor_mean(state, depth, q)
                mean += _dot(tile.loadings, j * q, state.factor_mean, depth * q, q)

            keeps_covariance = kind == POINT and not has_new_variance and state.is_point[depth] == 1
            state.is_point[depth] = kind == POINT
            if is_unchanged and not keeps_covariance:
                is_unchanged = False
                _invalidate_covariances(state, depth)

            lower = _transform_bound(program, tile, cell, 0)
            if kind == POINT:
                z = (cast_like(lower, mean) - mean) * inverse_sd
                if not keeps_covariance:
                    store(state.gain_scale, depth, 0, inverse_sd)
                    store(state.log_inverse_sd, depth, 0, log(inverse_sd) - LOG_SQRT_2PI)
                store(state.innovation, depth, 0, z)
                log_mass = cast_like(load(state.log_inverse_sd, depth, 0) - 0.5 * z * z, lower)
                log_mass += load(tile.log_slope, program.cell_segment[cell, 0], 0)
            elif kind == TARGET:
                store(output.target_mean, output_index, column, cast_like(mean, lower))
                store(output.target_inverse_sd, output_index, column, cast_like(inverse_sd, lower))
                log_mass = broadcast(state.log_mass, 0.0)
            else:
                upper = _transform_bound(program, tile, cell, 1)
                log_mass = _condition_on_interval(state, depth, kind, piece, mean, lower, upper)
                if q == 0:
                    store(cached_log_mass, cell, 0, log_mass)
                    cached_column[cell] = column
            store(state.log_mass, depth + 1, 0, load(state.log_mass, depth, 0) + log_mass)
        total = load(state.log_mass, program.length[path], 0)
        store(output.responsibility, output_index, column, total)


@inlined
def _dot(left: np.ndarray, i: int, right: np.ndarray, j: int, count: int) -> SimdVector:
    """Return the sum of `count` products of rows, starting at left[i] and right[j]."""
    total = broadcast(left, 0.0)
    for k in range(count):
        total += load(left, i + k, 0) * load(right, j + k, 0)
    return total


@inlined
def _transform_bound(program: FilterProgram, tile: _Tile, cell: int, side: int) -> SimdVector:
    segment, offset = program.cell_segment[cell, side], program.cell_offset[cell, side]
    return load(tile.height, segment, 0) + load(tile.slope, segment, 0) * offset


@inlined
def _invalidate_covariances(state: _State, depth: int) -> None:
    """Record that the covariance update at `depth` has changed."""
    for later in range(depth + 1, len(state.valid_depth)):
        state.valid_depth[later] = min(state.valid_depth[later], depth)
    for triangle in range(2):
        if state.covariance_depth[triangle] > depth:
            state.covariance_depth[triangle] = -1


@inlined
def _predict_coordinate_variance(tile: _Tile, state: _State, depth: int, j: int) -> SimdVector:
    """Complete row `depth` of the Cholesky factor; return coordinate j's variance without noise."""
    row, first_pair = depth * (depth - 1) // 2, j * len(tile.mean)
    for k in range(max(state.valid_depth[depth], 0), depth):
        covariance = -_dot(state.gain, row, state.gain, k * (k - 1) // 2, k)
        covariance += load(tile.covariance, first_pair + state.coordinate[k], 0)
        store(state.gain, row + k, 0, covariance * load(state.gain_scale, k, 0))
    return load(tile.covariance, first_pair + j, 0) - _dot(state.gain, row, state.gain, row, depth)


@inlined
def _predict_factor_variance(
    tile: _Tile, state: _State, depth: int, j: int, q: int, kind: int
) -> SimdVector:
    """Fill the factors' covariance with coordinate j; return its variance without noise."""
    if q == 0:
        return broadcast(tile.mean, 0.0)
    covariance, depths, size = state.factor_covariance, state.covariance_depth, q * (q + 1) // 2
    if not 0 <= depths[0] <= depth:
        has_checkpoint = 0 <= depths[1] <= depth
        depths[0] = depths[1] if has_checkpoint else 0
        for a in range(q):
            for b in range(a + 1):
                index = a * (a + 1) // 2 + b
                if has_checkpoint:
                    store(covariance, index, 0, load(covariance, size + index, 0))
                else:
                    store(covariance, index, 0, 1.0 if a == b else 0.0)
    for k in range(depths[0], depth):
        scale = load(state.gain_scale, k, 0)
        for a in range(q):
            scaled, row = load(state.gain, k * q + a, 0) * scale * scale, a * (a + 1) // 2
            for b in range(a + 1):
                product = scaled * load(state.gain, k * q + b, 0)
                store(covariance, row + b, 0, load(covariance, row + b, 0) - product)
    depths[0] = depth
    if kind != POINT and depth > 0 and state.is_point[depth - 1] == 1:
        # Later paths with the same pattern of points restart here.
        depths[1] = depth
        for index in range(size):
            store(covariance, size + index, 0, load(covariance, index, 0))

    for a in range(q):
        gain = _dot(covariance, a * (a + 1) // 2, tile.loadings, j * q, a + 1)
        for b in range(a + 1, q):
            gain += load(covariance, b * (b + 1) // 2 + a, 0) * load(tile.loadings, j * q + b, 0)
        store(state.gain, depth * q + a, 0, gain)
    return _dot(state.gain, depth * q, tile.loadings, j * q, q)


@inlined
def _update_factor_mean(state: _State, depth: int, q: int) -> None:
    for a in range(q):
        mean = broadcast(state.gain, 0.0)
        if depth > 0:
            previous = (depth - 1) * q + a
            step = load(state.innovation, depth - 1, 0) * load(state.gain_scale, depth - 1, 0)
            mean = load(state.factor_mean, previous, 0) + step * load(state.gain, previous, 0)
        store(state.factor_mean, depth * q + a, 0, mean)


@inlined
def _condition_on_interval(
    state: _State,
    depth: int,
    kind: int,
    piece: int,
    mean: SimdVector,
    lower: SimdVector,
    upper: SimdVector,
) -> SimdVector:
    """Store the moment-matching update for a piece of (lower, upper], and return its log mass."""
    inverse_sd = load(state.inverse_sd, depth, 0)
    low = (cast_like(lower, mean) - mean) * inverse_sd
    high = (cast_like(upper, mean) - mean) * inverse_sd
    if kind != INTERVAL and piece == 1:  # One tail takes half the work of an interval.
        z = low if kind == UPPER_TAIL else -high
        log_mass, hazard = log_tail(z)
        truncated_mean, excess_square = hazard if kind == UPPER_TAIL else -hazard, z * hazard
    else:
        width, remaining_bits = cast_like(upper - lower, mean) * inverse_sd, 0
        while piece >> remaining_bits > 1:
            remaining_bits += 1
        while True:
            # The derivatives by the mean and the log scale are E[Z] and E[Z²] - 1.
            log_mass, truncated_mean, excess_square, _ = log_interval(
                low, high, maximum(width, MIN_INTERVAL_WIDTH)
            )
            if remaining_bits == 0:
                break
            remaining_bits -= 1
            if piece >> remaining_bits & 1:
                low = clip(truncated_mean, low, high)
            else:
                high = clip(truncated_mean, low, high)
            width = high - low
    variance_reduction = truncated_mean * truncated_mean - excess_square
    root = sqrt(clip(variance_reduction, _MIN_VARIANCE_REDUCTION, 1.0))
    store(state.gain_scale, depth, 0, root * inverse_sd)
    store(state.innovation, depth, 0, truncated_mean / root)
    return cast_like(log_mass, lower)


@jit_no_allocation
def _normalize_terms(output: FilterOutput, needs_responsibility: bool) -> None:
    """Sum the log terms of each row and draw into `log_density`, and normalize them if needed."""
    terms = output.responsibility
    for row in range(len(output.path_start) - 1):
        paths = range(output.path_start[row], output.path_start[row + 1])
        for s in range(len(output.component_start) - 1):
            stop = output.component_start[s + 1]
            columns = range(output.component_start[s], stop, SIMD_WIDTH)
            largest = broadcast(terms, -math.inf)
            for path in paths:
                for v in columns:
                    largest = select_lanes(
                        stop - v, maximum(largest, load(terms, path, v)), largest
                    )
            max_term, sums = reduce_max(largest), broadcast(terms, 0.0)
            for path in paths:
                for v in columns:
                    term = load(terms, path, v)
                    ratio = select_lanes(stop - v, exp(term - max_term), 0.0)
                    sums += ratio
                    if needs_responsibility:
                        store(terms, path, v, select_lanes(stop - v, ratio, term))
            total = reduce_sum(sums)
            output.log_density[s, row] = max_term + math.log(total)
            if needs_responsibility:
                for path in paths:
                    for v in columns:
                        term = load(terms, path, v)
                        ratio = where_less(term, MIN_RESPONSIBILITY, 0.0, term * (1 / total))
                        store(terms, path, v, select_lanes(stop - v, ratio, term))
