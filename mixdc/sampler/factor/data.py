"""From observations on the standardized scale to the arrays that the factor sampler reads."""

from collections.abc import Iterator

import numpy as np
from scipy.special import ndtri

from mixdc.model.encoding import INFINITY_SENTINEL, IntervalObservations, find_unique_intervals
from mixdc.model.probit_chain import expand_levels
from mixdc.model.transforms import PiecewiseLinearTransform
from mixdc.sampler.factor.cosine_basis import CosineBasis, build_cosine_basis
from mixdc.sampler.factor.state import FactorData

# Each occurrence of a row has its own label and factors, so frequencies are scaled down to sum to
# at most this, or to this multiple of the distinct rows if that is more. A copy that counted many
# times over would instead let components collapse onto its latent values.
MAX_EXPANDED_ROW_COUNT, MAX_EXPANSION_FACTOR = 100_000, 4
# Added to each segment's rows, so that an empty segment starts with a positive slope.
PSEUDO_COUNT = 0.5


def order_levels(levels: np.ndarray, counts: np.ndarray, level_start: np.ndarray) -> np.ndarray:
    """Order each nominal column's codes by falling frequency, which no recoding can change."""
    orders = [
        np.argsort(-np.bincount(codes + 1, counts, size + 1)[1:], kind="stable")
        for codes, size in zip(levels.T, np.diff(level_start), strict=True)
    ]
    return np.concatenate([np.empty(0, np.int64), *orders])


def limit_counts(counts: np.ndarray) -> np.ndarray:
    """Scale down frequencies whose sum is too large to expand. They may become fractions."""
    limit = max(MAX_EXPANDED_ROW_COUNT, MAX_EXPANSION_FACTOR * len(counts))
    return counts * min(limit / counts.sum(), 1)


def build_data(
    observations: IntervalObservations,
    counts: np.ndarray,
    level_start: np.ndarray,
    level_order: np.ndarray,
    transform: PiecewiseLinearTransform,
) -> tuple[FactorData, np.ndarray]:
    """Encode distinct rows that occur `counts` times. Also returns the initial log slopes."""
    d = observations.lower.shape[1]
    latent_count = d + level_start[-1] - len(level_start) + 1
    transform = PiecewiseLinearTransform(
        origin=np.append(transform.origin, [0.0, 0.0]),
        start=np.append(transform.start, transform.start[-1] + 2),
    )
    interval_index = np.zeros((len(counts), latent_count), np.uint32)
    locations = [transform.locate(d, INFINITY_SENTINEL * np.array([[-1.0, 1.0]]))]
    coarseness, observed_fraction = np.ones(latent_count), np.zeros(latent_count)
    has_points = np.any(observations.lower == observations.upper, axis=0)
    segment_counts, interval_count = np.zeros(len(transform.origin)), 1
    for j, (lower, upper) in enumerate(_iterate_bounds(observations, level_start, level_order)):
        is_observed = np.isfinite(lower) | np.isfinite(upper)
        ends, inverse_indices = find_unique_intervals(lower[is_observed], upper[is_observed])
        interval_index[is_observed, j] = interval_count + inverse_indices
        interval_count += len(ends)
        locations.append(transform.locate(min(j, d), ends))
        totals = np.bincount(inverse_indices, counts[is_observed], len(ends))
        segment_counts += np.bincount(locations[-1][0][:, 0], totals, len(segment_counts))
        if len(ends):
            observed_fraction[j] = totals.sum() / counts.sum()
            probability = np.where(ends[:, 0] < ends[:, 1], totals / totals.sum(), 0)
            coarseness[j] -= totals @ (1 - probability) / counts.sum()

    basis = build_cosine_basis(transform, segment_counts)
    basis_start = np.searchsorted(basis.first_segment, transform.start[: d + 1])
    log_slope, coefficients, height_information = _estimate_transforms(
        transform, basis, basis_start, segment_counts, has_points
    )
    copies = np.ceil(counts).astype(np.int64)
    data = FactorData(
        interval_index=np.repeat(interval_index, copies, axis=0),
        row_weight=np.repeat(counts / copies, copies).astype(np.float32),
        total_weight=float(counts.sum()),
        interval_segment=np.concatenate([segment for segment, _ in locations]),
        interval_offset=np.concatenate([offset for _, offset in locations]),
        coarseness=coarseness,
        observed_fraction=observed_fraction,
        transform=transform,
        basis=basis,
        basis_start=basis_start,
        height_information=height_information,
        initial_coefficients=coefficients,
    )
    return data, log_slope


def _iterate_bounds(
    observations: IntervalObservations, level_start: np.ndarray, level_order: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield each latent coordinate's bounds. All probit steps at once could exhaust the memory."""
    yield from zip(observations.lower.T, observations.upper.T, strict=True)
    for c, codes in enumerate(observations.levels.T):
        order = level_order[level_start[c] : level_start[c + 1]]
        every_code = np.append(np.arange(len(order)), -1)[:, None]
        lower, upper = expand_levels(every_code, np.array([0, len(order)]), order)
        for step in range(len(order) - 1):
            yield lower[codes, step], upper[codes, step]


def _estimate_transforms(
    transform: PiecewiseLinearTransform,
    basis: CosineBasis,
    basis_start: np.ndarray,
    segment_counts: np.ndarray,
    has_points: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return log slopes, coefficients and `height_information` near each column's normal scores.

    Heaping, as at round numbers, must be in the initial transform. Otherwise narrow components
    fit it, and a chain needs thousands of sweeps to transfer it to the transform.
    """
    log_slope = np.zeros(len(segment_counts))
    coefficients, height_information = np.zeros((2, len(basis.band)))
    for j in np.flatnonzero(np.diff(basis_start)).tolist():
        segments, functions = transform.segments(j), slice(*basis_start[j : j + 2])
        counts = segment_counts[segments] + PSEUDO_COUNT
        widths = np.diff(transform.origin[segments][1:])
        values = basis.values[functions, : len(widths)]
        scores = ndtri(np.cumsum(counts)[:-1] / counts.sum())

        target, positions = np.log(np.diff(scores) / widths), np.arange(len(widths))
        # A gap between clusters of points gets a fixed low slope, since a spike would inflate the
        # scale of every band. Unobserved levels are not gaps.
        is_gap = has_points[j] & (counts[1:-1] == PSEUDO_COUNT)
        is_gap &= not is_gap.all()
        smoothed_target = np.interp(positions, positions[~is_gap], target[~is_gap])

        # Regress on each band, and shrink it unless it exceeds twice the variance of the noise.
        squared_norms, band = np.sum(values**2, axis=1), basis.band[functions]
        band = band - band[0]
        estimate = values @ smoothed_target / squared_norms
        threshold = 2 * np.mean(1 / counts[1:-1]) / squared_norms
        mean_square = (np.bincount(band, estimate**2) / np.bincount(band))[band]
        coefficients[functions] = estimate * (1 - threshold / np.maximum(mean_square, threshold))

        # The basis has no constant. This fixed one gives the latent values a variance near 1.
        series, knot_weights = coefficients[functions] @ values, counts[:-1] + counts[1:]
        series += target - smoothed_target
        heights = np.cumsum(np.append(0, np.exp(series) * widths))
        variances = np.diag(np.cov([scores, heights], aweights=knot_weights))
        series += 0.5 * np.log(variances[0] / variances[1])
        log_slope[segments][1:-1] = series

        derivatives = np.cumsum(np.pad(values * np.exp(series) * widths, [(0, 0), (1, 0)]), axis=1)
        derivatives -= derivatives[:, [len(counts) // 2 - 1]]  # the middle knot is fixed
        height_information[functions] = np.average(derivatives**2, axis=1, weights=knot_weights)
    return log_slope, coefficients, height_information
