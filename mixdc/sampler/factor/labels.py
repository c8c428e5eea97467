"""Draw each row's component, and move its factors with it.

Given its factors, a row with precise columns cannot change component; given all its latent
values, a row with binary columns cannot either. So the label move conditions on the latent values
of the precise columns only, and integrates out the others. In each component, the factors given
those values are mean + L⁻ᵀu, with L the Cholesky factor of their precision. The innovation u is
standard normal whatever the component, so the label is drawn given u, and the factors follow.

The coarse columns may pin the factors down too. An auxiliary noisy copy of the factors, about as
precise as those columns, joins the conditioning values and keeps the new factors near the old.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from mixdc._numba.jit import jit_internal, jit_no_allocation
from mixdc._numba.simd import (
    SIMD_WIDTH,
    SimdVector,
    broadcast,
    count_above,
    load,
    maximum,
    store,
    where_less,
)
from mixdc._numba.special import exp
from mixdc.sampler.factor.blocks import RowBlocks, Sweep, compute_log_mass, compute_precision
from mixdc.sampler.factor.factors import FactorPosterior, compute_factor_posterior, condition_block
from mixdc.sampler.factor.state import ChainState, FactorData, FactorPrior

# A component this far below a row's best is abandoned: single precision would lose it in the sum.
NEGLIGIBLE_LOG_RATIO = 14.0
# A probit observation carries about this fraction of the information of an exact value.
COARSE_INFORMATION = 0.4
# Each sweep draws the coarseness beyond which a coordinate is integrated out. Either choice is
# exact, and they fail to mix in different tables.
MIN_COARSENESS_THRESHOLD, COARSENESS_THRESHOLD_RANGE = 0.1, 1.0


class LabelWorkspace(NamedTuple):
    """Scratch space for one block of rows. Matrices have SIMD_WIDTH columns."""

    values: np.ndarray  # (D + q,) the latent values, then the noisy copy of the factors
    residual: np.ndarray  # (D + q,)
    innovation: np.ndarray  # (q,) u
    whitened: np.ndarray  # (m * q,) Lᵀ(f - mean) in each component
    log_weight: np.ndarray  # (m,) of the candidates
    candidates: np.ndarray  # (m,) a vector: the components that were not abandoned
    chosen: np.ndarray  # (1,) each row's index in `candidates`


@jit_internal
def update_labels(rng: Generator, prior: FactorPrior, sweep: Sweep) -> None:
    """Overwrite `state.label` and `state.factors`. Latent values are invalid afterwards."""
    state, blocks, m = sweep.state, sweep.blocks, sweep.state.components.m[0]
    _, latent_count, factor_count = state.components.loadings.shape
    max_coarseness = MIN_COARSENESS_THRESHOLD + COARSENESS_THRESHOLD_RANGE * rng.random()
    precise, coarse, copy_precision = _divide_coordinates(prior, sweep.data, state, max_coarseness)
    posterior = compute_factor_posterior(prior, state, m, precise, copy_precision)
    workspace = LabelWorkspace(
        values=np.zeros((latent_count + factor_count, SIMD_WIDTH), np.float32),
        residual=np.empty((latent_count + factor_count, SIMD_WIDTH), np.float32),
        innovation=np.empty((factor_count, SIMD_WIDTH), np.float32),
        whitened=np.empty((m * factor_count, SIMD_WIDTH), np.float32),
        log_weight=np.empty((m, SIMD_WIDTH), np.float32),
        candidates=np.empty(m, np.int64),
        chosen=np.zeros((1, SIMD_WIDTH), np.float32),
    )
    for own in range(len(blocks.size)):
        for block in range(blocks.start[own], blocks.start[own + 1]):
            lane_count = count_above(load(blocks.weight, block, 0), 0.0)
            _copy_block(blocks.latent, block, latent_count, workspace.values)
            _copy_block(blocks.factors, block, factor_count, workspace.values[latent_count:])
            for r in range(factor_count):
                if copy_precision[r] > 0:
                    sd = 1 / math.sqrt(copy_precision[r])
                    for lane in range(lane_count):
                        workspace.values[latent_count + r, lane] += sd * rng.standard_normal()
            for lane in range(lane_count):
                workspace.chosen[0, lane] = rng.random()
            log_weight = state.components.log_weight[:m]
            _choose_components(posterior, log_weight, coarse, blocks, block, own, workspace)
            sweep.statistics.label[0] += _move_rows(posterior, state, blocks, block, own, workspace)
            sweep.statistics.label[1] += lane_count


@jit_internal
def _divide_coordinates(
    prior: FactorPrior, data: FactorData, state: ChainState, max_coarseness: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the coordinates to condition on and to integrate out, and the copy's precision."""
    hyper = state.hyperparameters
    latent_count, factor_count = hyper.shared_loadings.shape
    size = latent_count + factor_count
    order, copy_precision = np.empty(size, np.uint64), np.zeros(factor_count, np.float64)
    precise_count, first_coarse = 0, size
    for j in range(size):
        if j < latent_count and data.coarseness[j] > max_coarseness:
            first_coarse -= 1
            order[first_coarse] = j
            information = COARSE_INFORMATION * data.observed_fraction[j]
            information *= compute_precision(prior, hyper.log_precision_mean[j])
            for r in range(factor_count):
                copy_precision[r] += information * hyper.shared_loadings[j, r] ** 2
        elif j < latent_count or copy_precision[j - latent_count] > 0:
            order[precise_count] = j
            precise_count += 1
    return order[:precise_count], order[first_coarse:], copy_precision


@jit_no_allocation
def _copy_block(source: np.ndarray, block: int, count: int, target: np.ndarray) -> None:
    for j in range(count):
        store(target, j, 0, load(source, block * count + j, 0))


@jit_no_allocation
def _choose_components(
    posterior: FactorPosterior,
    log_weight: np.ndarray,
    coarse: np.ndarray,
    blocks: RowBlocks,
    block: int,
    own: int,
    workspace: LabelWorkspace,
) -> None:
    """Weigh the components for a block in component `own`, and fill `workspace.chosen`."""
    values, innovation = workspace.values, workspace.innovation
    factor_count, latent_count = len(innovation), len(values) - len(innovation)
    # Unused lanes get a bound that no component reaches, so that they keep none as a candidate.
    best = where_less(-load(blocks.weight, block, 0), 0.0, -math.inf, math.inf)
    candidate_count = 0
    for step in range(len(log_weight)):
        k = (own + step) % len(log_weight)  # The rows' own component gives a high bound first.
        shift = workspace.whitened[k * factor_count : (k + 1) * factor_count]
        value = condition_block(posterior, k, values, workspace.residual, shift) + log_weight[k]
        if step == 0:
            _fill_innovation(posterior, k, blocks.factors, block, shift, innovation)
        elif not count_above(value - best, -NEGLIGIBLE_LOG_RATIO):
            continue
        for r in range(factor_count):
            store(shift, r, 0, load(shift, r, 0) + load(innovation, r, 0))
        for j in coarse:
            mean = broadcast(values, posterior.mean[k, j])
            for r in range(factor_count):
                mean += posterior.whitened_loadings[k, j, r] * load(shift, r, 0)
            index = block * latent_count + np.int64(j)
            value += compute_log_mass(blocks, index, mean, math.sqrt(posterior.precision[k, j]))
            if step and not count_above(value - best, -NEGLIGIBLE_LOG_RATIO):
                break
        else:
            store(workspace.log_weight, candidate_count, 0, value)
            workspace.candidates[candidate_count], best = k, maximum(value, best)
            candidate_count += 1
    _choose(workspace.log_weight[:candidate_count], best, workspace.chosen)


@jit_no_allocation
def _move_rows(
    posterior: FactorPosterior,
    state: ChainState,
    blocks: RowBlocks,
    block: int,
    own: int,
    workspace: LabelWorkspace,
) -> int:
    """Write the block's labels and factors to `state`. Returns how many labels changed."""
    factor_count, changed_count = len(workspace.innovation), 0
    first_factor = posterior.mean.shape[1] - factor_count
    for lane in range(count_above(load(blocks.weight, block, 0), 0.0)):
        i, k = blocks.row_index[block, lane], workspace.candidates[int(workspace.chosen[0, lane])]
        state.label[i], factors = k, state.factors[i]
        if k == own:
            for r in range(factor_count):
                factors[r] = blocks.factors[block * factor_count + r, lane]
            continue
        changed_count += 1
        for r in range(factor_count):
            factors[r] = workspace.whitened[k * factor_count + r, lane]
        for r in range(factor_count - 1, -1, -1):
            entry = factors[r] / posterior.cholesky[k, r, r]
            for s in range(r):
                factors[s] -= posterior.cholesky[k, r, s] * entry
            factors[r] = posterior.mean[k, first_factor + r] + entry
    return changed_count


@jit_no_allocation
def _fill_innovation(
    posterior: FactorPosterior,
    k: int,
    factors: np.ndarray,
    block: int,
    whitened_mean: np.ndarray,
    innovation: np.ndarray,
) -> None:
    factor_count = len(innovation)
    first = posterior.mean.shape[1] - factor_count
    for r in range(factor_count):
        value = -load(whitened_mean, r, 0)
        for s in range(r, factor_count):
            deviation = load(factors, block * factor_count + s, 0) - posterior.mean[k, first + s]
            value += posterior.cholesky[k, s, r] * deviation
        store(innovation, r, 0, value)


@jit_no_allocation
def _choose(log_weight: np.ndarray, best: SimdVector, chosen: np.ndarray) -> None:
    """Replace each lane's uniform draw in `chosen` by the index of a row of `log_weight`."""
    total = index = broadcast(chosen, 0.0)
    for c in range(len(log_weight)):
        total += exp(load(log_weight, c, 0) - best)
        store(log_weight, c, 0, total)
    threshold = total * load(chosen, 0, 0)
    for c in range(len(log_weight) - 1):
        index += where_less(load(log_weight, c, 0), threshold, 1.0, 0.0)
    store(chosen, 0, 0, index)
