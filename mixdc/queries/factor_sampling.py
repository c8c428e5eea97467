"""Draw a component's factors given a row's cells.

Conditioning on the points is exact, and leaves f = mean + root @ w with w standard normal. The
intervals then multiply the density of w by their masses, which depend on x = A w. If they have
enough probability, rejection sampling draws w exactly. Otherwise a Markov chain starts from the
moment-matched normal and corrects it by elliptical slice sampling. The noise is integrated out,
so the chain also mixes when columns are nearly collinear.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from mixdc._numba.jit import jit_entry_point, jit_no_allocation
from mixdc._numba.simd import SIMD_WIDTH, load, maximum, store
from mixdc._numba.special import log_interval
from mixdc.model.encoding import INFINITY_SENTINEL
from mixdc.model.filter import MIN_INTERVAL_WIDTH, FilterParameters

# Below this probability of acceptance, the Markov chain is faster than rejection sampling.
_MIN_LOG_ACCEPTANCE = math.log(0.005)
_MAX_REJECTIONS = 1000
# Every third iteration takes its ellipse from the prior of w, since the tails of the
# moment-matched normal are too light.
_ITERATION_COUNT = 24
_PRIOR_ITERATION_PERIOD = 3
_MAX_SHRINK_COUNT = 60

# The rows of `_Workspace.cells`. The first two are the bounds minus the mean at w = 0.
_LOWER, _UPPER, _INVERSE_SD, _X, _LOG_MASS, _TRUNCATED_MEAN, _EXCESS_SQUARE = range(7)
# The moment-matched normal is the prior times a normal site in each x.
_SITE_CENTER, _SITE_SLOPE, _SITE_PRECISION, _X_CENTER, _X_CURRENT, _X_DIRECTION = range(7, 13)


class _Normal(NamedTuple):
    mean: np.ndarray  # (q,)
    root: np.ndarray  # (q, q) the covariance is root @ root.T


class _Workspace(NamedTuple):
    given_points: _Normal  # of f
    matched: _Normal  # of w
    loadings: np.ndarray  # (intervals, q) the matrix A
    cells: np.ndarray  # (13, intervals)
    projection: np.ndarray  # (q,)
    w: np.ndarray  # (q,)
    direction: np.ndarray  # (q,)


@jit_entry_point
def sample_conditional_means(
    rng: Generator,
    parameters: FilterParameters,
    components: np.ndarray,
    order: np.ndarray,
    lower: np.ndarray,
    upper: np.ndarray,
    result: np.ndarray,
) -> None:
    """Fill `result` (n, D) with mean + loadings @ f for each of `components` (n,).

    `lower` and `upper` are finite latent bounds, (n, D) or (1, D) for all rows. `order` lists the
    coordinates in the order in which their moments are matched.
    """
    _, coordinate_count, q = parameters.loadings.shape
    workspace = _Workspace(
        given_points=_Normal(np.empty(q), np.empty((q, q))),
        matched=_Normal(np.empty(q), np.empty((q, q))),
        loadings=np.empty((coordinate_count, q)),
        cells=np.zeros((_X_DIRECTION + 1, coordinate_count + SIMD_WIDTH)),
        projection=np.empty(q),
        w=np.empty(q),
        direction=np.empty(q),
    )
    factors, interval_count, log_probability = np.empty(q), 0, 0.0
    for i in range(len(components)):
        k, row = components[i], min(i, len(lower) - 1)
        if i == 0 or len(lower) > 1 or k != components[i - 1]:
            interval_count = _condition_on_points(
                parameters, k, order, lower[row], upper[row], workspace
            )
            log_probability = _match_moments(workspace, interval_count)
        if log_probability < _MIN_LOG_ACCEPTANCE or not _reject(rng, workspace, interval_count):
            _run_slice_sampler(rng, workspace, interval_count)
        for a in range(q):
            factors[a] = workspace.given_points.mean[a]
            factors[a] += _dot_row(workspace.given_points.root, a, workspace.w)
        for j in range(coordinate_count):
            result[i, j] = parameters.mean[k, j] + _dot_row(parameters.loadings[k], j, factors)


@jit_no_allocation
def _dot_row(matrix: np.ndarray, row: int, vector: np.ndarray) -> float:
    total = 0.0
    for a in range(len(vector)):
        total += matrix[row, a] * vector[a]
    return total


@jit_no_allocation
def _reset_normal(normal: _Normal) -> None:
    for a in range(len(normal.mean)):
        normal.mean[a] = 0.0
        for b in range(len(normal.mean)):
            normal.root[a, b] = a == b


@jit_no_allocation
def _project(normal: _Normal, loadings: np.ndarray, row: int, projection: np.ndarray) -> float:
    """Set `projection` to loadings[row] @ root, and return the variance: its squared norm."""
    for b in range(len(projection)):
        projection[b] = 0.0
    for a in range(len(projection)):
        for b in range(len(projection)):
            projection[b] += loadings[row, a] * normal.root[a, b]
    variance = 0.0
    for b in range(len(projection)):
        variance += projection[b] ** 2
    return variance


@jit_no_allocation
def _update_normal(
    normal: _Normal, projection: np.ndarray, shift: float, reduction: float, variance_ratio: float
) -> None:
    """Add shift * g to the mean and -reduction * g g' to the covariance; g = root @ projection.

    `variance_ratio` is 1 - reduction * |projection|², computed without cancellation.
    """
    root_reduction = reduction / (1 + math.sqrt(variance_ratio))
    for a in range(len(projection)):
        gain = _dot_row(normal.root, a, projection)
        normal.mean[a] += shift * gain
        for b in range(len(projection)):
            normal.root[a, b] -= root_reduction * gain * projection[b]


@jit_no_allocation
def _condition_on_points(
    parameters: FilterParameters,
    k: int,
    order: np.ndarray,
    lower: np.ndarray,
    upper: np.ndarray,
    workspace: _Workspace,
) -> int:
    """Fill `given_points`, list the intervals in `loadings` and `cells`, and return their count."""
    normal, loadings, cells = workspace.given_points, parameters.loadings[k], workspace.cells
    _reset_normal(normal)
    for j in order:
        if lower[j] == upper[j]:
            noise_variance = parameters.sd[k, j] ** 2
            variance = _project(normal, loadings, j, workspace.projection) + noise_variance
            residual = lower[j] - parameters.mean[k, j] - _dot_row(loadings, j, normal.mean)
            shift, ratio = residual / variance, noise_variance / variance
            _update_normal(normal, workspace.projection, shift, 1 / variance, ratio)
    count = 0
    for j in order:
        if lower[j] < upper[j] and (lower[j] > -INFINITY_SENTINEL or upper[j] < INFINITY_SENTINEL):
            _project(normal, loadings, j, workspace.loadings[count])
            mean = parameters.mean[k, j] + _dot_row(loadings, j, normal.mean)
            cells[_LOWER, count], cells[_UPPER, count] = lower[j] - mean, upper[j] - mean
            cells[_INVERSE_SD, count] = 1 / parameters.sd[k, j]
            count += 1
    return count


@jit_no_allocation
def _evaluate_intervals(cells: np.ndarray, start: int, stop: int) -> None:
    """Fill the log mass and the truncated moments of intervals under N(x, sd²)."""
    for v in range(start, stop, SIMD_WIDTH):
        lower, upper = load(cells, _LOWER, v), load(cells, _UPPER, v)
        x, inverse_sd = load(cells, _X, v), load(cells, _INVERSE_SD, v)
        width = maximum((upper - lower) * inverse_sd, MIN_INTERVAL_WIDTH)
        log_mass, truncated_mean, excess_square, _ = log_interval(
            (lower - x) * inverse_sd, (upper - x) * inverse_sd, width
        )
        store(cells, _LOG_MASS, v, log_mass)
        store(cells, _TRUNCATED_MEAN, v, truncated_mean)
        store(cells, _EXCESS_SQUARE, v, excess_square)


@jit_no_allocation
def _match_moments(workspace: _Workspace, interval_count: int) -> float:
    """Fill `matched` and its sites. Return the approximate log probability of the intervals."""
    normal, cells, log_probability = workspace.matched, workspace.cells, 0.0
    _reset_normal(normal)
    for j in range(interval_count):
        inverse_noise_sd = cells[_INVERSE_SD, j]
        noise_variance = 1 / (inverse_noise_sd * inverse_noise_sd)
        variance = _project(normal, workspace.loadings, j, workspace.projection) + noise_variance
        cells[_X, j] = cells[_SITE_CENTER, j] = _dot_row(workspace.loadings, j, normal.mean)
        cells[_INVERSE_SD, j] = 1 / math.sqrt(variance)
        _evaluate_intervals(cells, j, j + 1)
        cells[_INVERSE_SD, j] = inverse_noise_sd
        log_probability += cells[_LOG_MASS, j]
        reduction = min(max(cells[_TRUNCATED_MEAN, j] ** 2 - cells[_EXCESS_SQUARE, j], 0.0), 1.0)
        shift = cells[_TRUNCATED_MEAN, j] / math.sqrt(variance)
        ratio = 1 - reduction + reduction * noise_variance / variance
        _update_normal(normal, workspace.projection, shift, reduction / variance, ratio)
        cells[_SITE_SLOPE, j] = shift / ratio
        cells[_SITE_PRECISION, j] = reduction / variance / ratio
    return log_probability


@jit_no_allocation
def _reject(rng: Generator, workspace: _Workspace, interval_count: int) -> bool:
    """Draw `w` by rejection sampling. Return False if no proposal was accepted."""
    cells, is_accepted, rejection_count = workspace.cells, False, 0
    while not is_accepted and rejection_count < _MAX_REJECTIONS:
        for a in range(len(workspace.w)):
            workspace.w[a] = rng.standard_normal()
        is_accepted = True
        for j in range(interval_count):
            z = _dot_row(workspace.loadings, j, workspace.w)
            z += rng.standard_normal() / cells[_INVERSE_SD, j]
            if not cells[_LOWER, j] < z <= cells[_UPPER, j]:
                is_accepted, rejection_count = False, rejection_count + 1
                break
    return is_accepted


@jit_no_allocation
def _sum_log_ratio(cells: np.ndarray, interval_count: int, site_weight: float) -> float:
    """Return the log target over the ellipse's normal, from the log masses in `cells`."""
    total = 0.0
    for j in range(interval_count):
        offset = cells[_X, j] - cells[_SITE_CENTER, j]
        log_site = offset * (cells[_SITE_SLOPE, j] - 0.5 * cells[_SITE_PRECISION, j] * offset)
        total += cells[_LOG_MASS, j] - site_weight * log_site
    return total


@jit_no_allocation
def _run_slice_sampler(rng: Generator, workspace: _Workspace, interval_count: int) -> None:
    """Draw `w` by elliptical slice sampling from the moment-matched mean."""
    cells, matched, q = workspace.cells, workspace.matched, len(workspace.w)
    w, direction, noise = workspace.w, workspace.direction, workspace.projection
    for a in range(q):
        w[a] = matched.mean[a]
    for j in range(interval_count):
        cells[_X, j] = cells[_X_CENTER, j] = _dot_row(workspace.loadings, j, w)
    _evaluate_intervals(cells, 0, interval_count)

    for iteration in range(_ITERATION_COUNT):
        uses_prior = iteration % _PRIOR_ITERATION_PERIOD == 1
        site_weight = 0.0 if uses_prior else 1.0
        threshold = _sum_log_ratio(cells, interval_count, site_weight) + math.log(1 - rng.random())
        for a in range(q):
            noise[a] = rng.standard_normal()
        for a in range(q):
            direction[a] = noise[a] if uses_prior else _dot_row(matched.root, a, noise)
        for j in range(interval_count):
            cells[_X_CURRENT, j] = cells[_X, j]
            cells[_X_DIRECTION, j] = _dot_row(workspace.loadings, j, direction)

        # The first proposal is an independent draw from the moment-matched normal.
        angle = 2 * math.pi * rng.random() if iteration else 0.5 * math.pi
        low, high, cosine, sine = angle - 2 * math.pi, angle, 1.0, 0.0
        for _ in range(_MAX_SHRINK_COUNT):
            cosine, sine = math.cos(angle), math.sin(angle)
            for j in range(interval_count):
                center = site_weight * cells[_X_CENTER, j]
                offset = (cells[_X_CURRENT, j] - center) * cosine + cells[_X_DIRECTION, j] * sine
                cells[_X, j] = center + offset
            _evaluate_intervals(cells, 0, interval_count)
            if _sum_log_ratio(cells, interval_count, site_weight) >= threshold:
                break
            if angle < 0:
                low = angle
            else:
                high = angle
            angle = low + (high - low) * rng.random()
        for a in range(q):
            center = site_weight * matched.mean[a]
            w[a] = center + (w[a] - center) * cosine + direction[a] * sine
