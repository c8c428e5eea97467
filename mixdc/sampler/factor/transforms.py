"""Moves of the learned transforms, which are the cutpoints and the warps.

Given its latent values, a cutpoint is trapped between two neighbouring rows. So these moves hold
each row's position on the standardized scale instead, and carry its latent value along with the
transform. Every row is then a point. A transform is linear on each segment, so six sums for each
segment give its likelihood, and a Hamiltonian trajectory through its coefficients reads no rows.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from mixdc._numba.jit import jit_internal, jit_no_allocation, jit_vectorized
from mixdc._numba.simd import count_above, load
from mixdc.model.transforms import fill_knot_heights
from mixdc.sampler.factor.blocks import RowBlocks, Sweep, compute_precision
from mixdc.sampler.factor.conditionals import sample_precision
from mixdc.sampler.factor.state import (
    MISSING_INTERVAL,
    Adaptation,
    ChainState,
    FactorData,
    FactorPrior,
    TransitionStatistics,
)

# A trajectory lasts about a quarter of a period of the posterior, in at most this many steps.
TRAJECTORY_LENGTH, MAX_LEAPFROG_STEP_COUNT = 2.0, 12
MIN_JITTER, JITTER_RANGE = 0.6, 0.6  # A random factor on the step size prevents resonance.
TARGET_ACCEPTANCE_RATE = 0.75
MAX_STEP_SIZE = 0.8  # The masses make the posterior's standard deviations about 1.
DIVERGENCE_ENERGY = 1000.0  # Stan's threshold.

# Columns of `Segments.sums`. With row weight w, precision p, offset o and residual e:
# w, wp, wpo, wpo², wpe and wpeo.
COUNT, PRECISION, OFFSET, OFFSET_SQUARED, RESIDUAL, RESIDUAL_OFFSET = range(6)


class Segments(NamedTuple):
    """The segments of all columns, and scratch space that each column's moves use a part of."""

    slope: np.ndarray  # (segments,) when the sums were taken
    height: np.ndarray  # (segments,)
    sums: np.ndarray  # (segments, 6)
    height_change: np.ndarray  # (segments,) since then
    slope_change: np.ndarray  # (segments,)
    gradient: np.ndarray  # (segments,) of the log likelihood by the log slopes
    proposed_log_slope: np.ndarray  # (segments,)
    by_coefficient: np.ndarray  # (4, basis functions)


class RowPositions(NamedTuple):
    """One column's positions on the standardized scale, each (blocks, SIMD_WIDTH)."""

    interval: np.ndarray
    segment: np.ndarray
    offset: np.ndarray


@jit_internal
def update_transforms(rng: Generator, prior: FactorPrior, sweep: Sweep) -> None:
    """Overwrite the transforms, and the latent values and intervals in `blocks` with them."""
    data, state, blocks = sweep.data, sweep.state, sweep.blocks
    size = len(state.log_slope)
    segments = Segments(
        slope=np.empty(size, np.float64),
        height=np.empty(size, np.float64),
        sums=np.zeros((size, 6), np.float64),
        height_change=np.zeros(size, np.float64),
        slope_change=np.zeros(size, np.float64),
        gradient=np.zeros(size, np.float64),
        proposed_log_slope=state.log_slope.copy(),
        by_coefficient=np.empty((4, len(data.basis.band)), np.float64),
    )
    fill_knot_heights(data.transform, state.log_slope, segments.slope, segments.height)
    positions = RowPositions(
        interval=np.empty(blocks.weight.shape, np.uint32),
        segment=np.empty(blocks.weight.shape, np.uint32),
        offset=np.empty(blocks.weight.shape, np.float64),
    )
    for j in range(len(data.basis_start) - 1):
        if data.basis_start[j] < data.basis_start[j + 1]:
            _locate_rows(prior, data, state, blocks, segments, positions, j)
            _follow_trajectory(rng, data, state, segments, j, sweep.statistics, sweep.adaptation)
            _update_band_precisions(rng, prior, data, state, segments, j)
            _compute_log_likelihood(data, segments, j, state.log_slope)
            _transform_rows(data, blocks, segments, positions, j)


@jit_no_allocation
def _locate_rows(
    prior: FactorPrior,
    data: FactorData,
    state: ChainState,
    blocks: RowBlocks,
    segments: Segments,
    positions: RowPositions,
    j: int,
) -> None:
    """Fill `positions` and `segments.sums` from column j's latent values."""
    latent_count = data.interval_index.shape[1]
    for k in range(len(blocks.size)):
        precision = compute_precision(prior, state.components.log_precision[k, j])
        for block in range(blocks.start[k], blocks.start[k + 1]):
            index = block * latent_count + j
            for lane in range(count_above(load(blocks.weight, block, 0), 0.0)):
                interval = data.interval_index[np.uint64(blocks.row_index[block, lane]), j]
                positions.interval[block, lane] = interval
                if interval == MISSING_INTERVAL:
                    continue
                latent = blocks.latent[index, lane]
                s, last = data.interval_segment[interval, 0], data.interval_segment[interval, 1]
                while s < last and segments.height[s + np.uint32(1)] < latent:
                    s += np.uint32(1)
                offset = (latent - segments.height[s]) / segments.slope[s]
                positions.segment[block, lane], positions.offset[block, lane] = s, offset
                weight, residual = blocks.weight[block, lane], latent - blocks.mean[index, lane]
                scaled, sums = weight * precision, segments.sums[s]
                sums[COUNT] += weight
                sums[PRECISION] += scaled
                sums[OFFSET] += scaled * offset
                sums[OFFSET_SQUARED] += scaled * offset * offset
                sums[RESIDUAL] += scaled * residual
                sums[RESIDUAL_OFFSET] += scaled * residual * offset


@jit_no_allocation
def _transform_rows(
    data: FactorData, blocks: RowBlocks, segments: Segments, positions: RowPositions, j: int
) -> None:
    """Apply the changes in `segments` to column j's latent values and interval ends."""
    height, slope, latent_count = segments.height, segments.slope, data.interval_index.shape[1]
    for s in range(data.transform.start[j], data.transform.start[j + 1]):
        height[s] += segments.height_change[s]
        slope[s] += segments.slope_change[s]
    for block in range(len(blocks.weight)):
        index = block * latent_count + j
        for lane in range(count_above(load(blocks.weight, block, 0), 0.0)):
            interval, own = positions.interval[block, lane], positions.segment[block, lane]
            if interval == MISSING_INTERVAL:
                continue
            blocks.latent[index, lane] = height[own] + slope[own] * positions.offset[block, lane]
            for end, bounds in enumerate((blocks.lower, blocks.upper)):
                segment = data.interval_segment[interval, end]
                offset = data.interval_offset[interval, end]
                bounds[index, lane] = height[segment] + slope[segment] * offset


@jit_no_allocation
def _compute_log_likelihood(
    data: FactorData, segments: Segments, j: int, log_slope: np.ndarray
) -> float:
    """Return column j's log likelihood up to a constant, and fill `segments.gradient`."""
    first, last = data.transform.start[j], data.transform.start[j + 1]
    middle, origin, sums = (first + last) // 2, data.transform.origin, segments.sums
    height, slope, gradient = segments.height_change, segments.slope_change, segments.gradient
    for s in range(first, last):
        slope[s] = math.exp(log_slope[s]) - segments.slope[s]
    for s in range(middle, last - 1):
        height[s + 1] = height[s] + slope[s] * (origin[s + 1] - origin[s])
    for s in range(middle - 1, first - 1, -1):
        height[s] = height[s + 1] - slope[s] * (origin[s + 1] - origin[s])

    # A slope also moves every knot on its far side from the middle, so both loops run inwards.
    value = 0.0
    for start, stop, direction in ((first, middle, 1), (last - 1, middle - 1, -1)):
        outer_gradient = 0.0
        for s in range(start, stop, direction):
            residual = sums[s, RESIDUAL] + sums[s, PRECISION] * height[s]
            residual += sums[s, OFFSET] * slope[s]
            moment = sums[s, RESIDUAL_OFFSET] + sums[s, OFFSET] * height[s]
            moment += sums[s, OFFSET_SQUARED] * slope[s]
            value += sums[s, COUNT] * log_slope[s]
            value -= 0.5 * height[s] * (sums[s, RESIDUAL] + residual)
            value -= 0.5 * slope[s] * (sums[s, RESIDUAL_OFFSET] + moment)
            width = origin[min(s + 1, last - 1)] - origin[s]
            moved = outer_gradient + residual if direction > 0 else -outer_gradient
            outer_gradient += residual
            gradient[s] = sums[s, COUNT] + (segments.slope[s] + slope[s]) * (width * moved - moment)
    return value


@jit_vectorized
def _add_basis_functions(
    data: FactorData, first: int, last: int, change: np.ndarray, log_slope: np.ndarray
) -> None:
    for w in range(first, last):
        covered, shape, size = (
            log_slope[data.basis.first_segment[w] :],
            data.basis.values[w],
            change[w],
        )
        for s in range(data.basis.segment_count[w]):
            covered[s] += size * shape[s]


@jit_vectorized
def _project(data: FactorData, w: int, gradient: np.ndarray) -> float:
    result, covered, shape = 0.0, gradient[data.basis.first_segment[w] :], data.basis.values[w]
    for s in range(data.basis.segment_count[w]):
        result += shape[s] * covered[s]
    return result


@jit_no_allocation
def _copy_column(data: FactorData, j: int, source: np.ndarray, target: np.ndarray) -> None:
    for s in range(data.transform.start[j], data.transform.start[j + 1]):
        target[s] = source[s]


@jit_internal
def _follow_trajectory(
    rng: Generator,
    data: FactorData,
    state: ChainState,
    segments: Segments,
    j: int,
    statistics: TransitionStatistics,
    adaptation: Adaptation,
) -> None:
    """Hamiltonian Monte Carlo on column j's coefficients, with their information as masses."""
    first, last, hyper = data.basis_start[j], data.basis_start[j + 1], state.hyperparameters
    scratch, log_slope = segments.by_coefficient, segments.proposed_log_slope
    position, mass, momentum, change = scratch[0], scratch[1], scratch[2], scratch[3]
    count = precision = energy_error = 0.0
    for s in range(data.transform.start[j], data.transform.start[j + 1]):
        count += segments.sums[s, COUNT]
        precision += segments.sums[s, PRECISION]
    fraction = count / (data.total_weight * data.observed_fraction[j])  # below 1 in a subsample
    for w in range(first, last):
        position[w] = hyper.basis_coefficients[w]
        mass[w] = fraction * data.basis.information[w] + precision * data.height_information[w]
        mass[w] += hyper.band_precision[data.basis.band[w]]
        momentum[w] = rng.standard_normal() * math.sqrt(mass[w])
        energy_error -= 0.5 * momentum[w] ** 2 / mass[w]

    step_count = min(
        math.ceil(TRAJECTORY_LENGTH / adaptation.step_size[j]), MAX_LEAPFROG_STEP_COUNT
    )
    step_size = adaptation.step_size[j] * (MIN_JITTER + JITTER_RANGE * rng.random())
    for step in range(step_count + 1):
        log_density = _compute_log_likelihood(data, segments, j, log_slope)
        is_end = step == 0 or step == step_count
        for w in range(first, last):
            prior_gradient = -hyper.band_precision[data.basis.band[w]] * position[w]
            log_density += 0.5 * prior_gradient * position[w]
            gradient = _project(data, w, segments.gradient) + prior_gradient
            momentum[w] += (0.5 if is_end else 1.0) * step_size * gradient
            if step < step_count:
                change[w] = step_size * momentum[w] / mass[w]
                position[w] += change[w]
            else:
                energy_error += 0.5 * momentum[w] ** 2 / mass[w]
        if is_end:
            energy_error += -log_density if step else log_density
        if step < step_count:
            _add_basis_functions(data, first, last, change, log_slope)

    is_divergent = not abs(energy_error) < DIVERGENCE_ENERGY
    acceptance_rate = 0.0 if is_divergent else math.exp(min(-energy_error, 0.0))
    statistics.divergence_count[0] += is_divergent
    statistics.transform[0] += acceptance_rate
    statistics.transform[1] += 1
    factor = math.exp(adaptation.rate * (acceptance_rate - TARGET_ACCEPTANCE_RATE))
    adaptation.step_size[j] = min(adaptation.step_size[j] * factor, MAX_STEP_SIZE)
    if rng.random() < acceptance_rate:
        for w in range(first, last):
            hyper.basis_coefficients[w] = position[w]
        _copy_column(data, j, log_slope, state.log_slope)


@jit_internal
def _update_band_precisions(
    rng: Generator,
    prior: FactorPrior,
    data: FactorData,
    state: ChainState,
    segments: Segments,
    j: int,
) -> None:
    """Draw each band's precision given its coefficients, then rescale the two together."""
    hyper, first = state.hyperparameters, data.basis_start[j]
    coefficients, hyperprior = hyper.basis_coefficients, prior.band_precision
    current = _compute_log_likelihood(data, segments, j, state.log_slope)
    change, log_slope = segments.by_coefficient[0], segments.proposed_log_slope
    while first < data.basis_start[j + 1]:
        band, last, squares = data.basis.band[first], first, 0.0
        log_factor = rng.standard_normal() * 10.0 ** -rng.random()  # scales from 0.1 to 1
        factor = math.expm1(log_factor)
        while last < len(coefficients) and data.basis.band[last] == band:
            squares += coefficients[last] ** 2
            change[last] = factor * coefficients[last]
            last += 1
        precision = sample_precision(
            rng, hyper.band_precision[band], float(last - first), squares, hyperprior
        )
        _copy_column(data, j, state.log_slope, log_slope)
        _add_basis_functions(data, first, last, change, log_slope)
        proposed = _compute_log_likelihood(data, segments, j, log_slope)
        distance = math.log(precision) - hyperprior.mean
        log_prior_ratio = 2 * hyperprior.precision * log_factor * (distance - log_factor)
        if proposed - current + log_prior_ratio > -rng.standard_exponential():
            current, precision = proposed, precision * math.exp(-2 * log_factor)
            _copy_column(data, j, log_slope, state.log_slope)
            for w in range(first, last):
                coefficients[w] += change[w]
        hyper.band_precision[band], first = precision, last
