"""The order in which the filter takes a row's cells, and which wide intervals it splits.

Probabilities sum to 1 exactly if a cell's treatment depends only on its own value, on the cells
before it, and on which columns follow it. Every rule here has that property.

Cells are taken in four groups: given points, given intervals, free points, and free intervals.
Within a group the order of the coordinates comes from the posterior (`rank_coordinates`).

Moment matching errs when a wide interval is strongly correlated with a later cell. Such an
interval is bisected up to five times, and the filter sums over its pieces. Each bisection doubles
the row's paths and divides that interval's error by about four.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from mixdc.model.encoding import INFINITY_SENTINEL, IntervalObservations, find_unique_intervals
from mixdc.model.filter import (
    COORDINATE_FORM,
    FACTOR_FORM,
    INTERVAL,
    LOWER_TAIL,
    PIECE_BITS,
    POINT,
    TARGET,
    UPPER_TAIL,
    FilterProgram,
)
from mixdc.model.probit_chain import expand_levels, index_steps
from mixdc.model.transforms import PiecewiseLinearTransform

# An interval is split until its estimated error in a conditional probability is below this.
ERROR_TOLERANCE = 3e-4
ERROR_RATIO_PER_BISECTION = 4.0
# The total bisections of a row, indexed by its number of columns. Rows with more columns cost
# more and have a larger Monte Carlo error, so they get fewer; beyond this table, none.
MAX_BISECTIONS = (0, 6, 6, 6, 6, 5, 3, 2, 1)
STEPS_PER_COLUMN = 16  # A nominal column counts once more for every this many steps.
# A given interval narrower than this many noise standard deviations is filtered as a point, which
# is several times faster. Its relative error is (width / sd)² (z² - 1) / 24.
MAX_POINT_WIDTH = 0.5
# A query on more columns than this runs in float32, whose rounding is then far below the error of
# moment matching. It does not if a column's noise is below this fraction of its standard
# deviation, since conditional variances would cancel.
MAX_FLOAT64_COLUMN_COUNT = 16
MIN_FLOAT32_NOISE_RATIO = 0.01
# Later steps of a probit chain are seldom reached, and take no part in splitting.
MAX_SPLIT_STEP_COUNT = 12
# These bound the memory of a program and of the filter's workspace.
MAX_CELLS_PER_PROGRAM = 2**19
MAX_COORDINATE_FORM_SIZE = 128

_GIVEN_POINT, _GIVEN_INTERVAL, _FREE_POINT, _FREE_INTERVAL, _ABSENT = range(5)


class Query(NamedTuple):
    """Rows to filter, with the role of each column."""

    observations: IntervalObservations
    is_given: np.ndarray  # (d + c,) the columns to condition on; the others are free
    # (d,) the columns whose support has both points and intervals. A free point of such a column
    # is ordered as an interval, or the order would depend on its value.
    is_censored: np.ndarray
    target: int | None = None  # an ordered column, absent from `observations`, to predict

    @classmethod
    def from_observations(cls, observations: IntervalObservations) -> Query:
        """Return the query for the joint density of `observations`."""
        d, c = observations.lower.shape[1], observations.levels.shape[1]
        return cls(observations, np.zeros(d + c, bool), np.zeros(d, bool))

    def take(self, index: np.ndarray | slice) -> Query:
        return self._replace(observations=self.observations.take(index))


class _Cells(NamedTuple):
    """Rows on the D latent coordinates. Each array is (n, D)."""

    lower: np.ndarray
    upper: np.ndarray
    group: np.ndarray
    bisections: np.ndarray


class FilterPlanner:
    """Builds programs for a posterior.

    `mean`, `sd` and `loadings` are those of K components that represent it with equal weights.
    `min_sd` (d,) is a lower bound on nearly all of its noise standard deviations, and `slope`
    (segments,) is the mean slope of its transforms.
    """

    def __init__(
        self,
        mean: np.ndarray,
        sd: np.ndarray,
        loadings: np.ndarray,
        min_sd: np.ndarray,
        slope: np.ndarray,
        transform: PiecewiseLinearTransform,
        level_start: np.ndarray,
        level_order: np.ndarray,
    ) -> None:
        self.transform, self.level_start, self.level_order = transform, level_start, level_order
        self.d, self.q = len(transform.start) - 1, loadings.shape[2]
        self.max_point_width = MAX_POINT_WIDTH * min_sd.repeat(np.diff(transform.start)) / slope
        step_column, step_position = index_steps(level_start)
        self.column = np.concatenate([np.arange(self.d), self.d + step_column])
        self.position = np.concatenate([np.zeros(self.d, np.int64), step_position])
        extra_cost = (np.diff(level_start) - 1) // STEPS_PER_COLUMN
        self.column_cost = 1 + np.concatenate([np.zeros(self.d, np.int64), extra_cost])

        total_sd = np.sqrt(sd**2 + np.sum(loadings**2, axis=2))
        self.standardized_loadings = loadings / total_sd[..., None]
        noise_ratio = min_sd / np.median(total_sd[:, : self.d], axis=0)
        self.allows_float32 = self.q > 0 and bool(np.all(noise_ratio >= MIN_FLOAT32_NOISE_RATIO))
        # An interval much narrower than this acts as a point.
        self.narrow_width = 2 * np.exp(np.log(sd * total_sd).mean(axis=0) / 2)
        hazard = np.where(self.column < self.d, 0.0, ndtr(mean / total_sd))
        # A step whose outcome is nearly certain within a component is hardly truncated there.
        self.truncation = np.where(self.column < self.d, 1.0, 2 * np.sqrt(hazard * (1 - hazard)))
        # The probability that a coordinate is observed, if its column is.
        log_survival = np.cumsum(np.log(1 - hazard.mean(axis=0).clip(max=1 - 1e-9)))
        log_survival = np.concatenate([[0.0], log_survival])
        coordinates = np.arange(len(self.column))
        self.reach = np.exp(log_survival[coordinates] - log_survival[coordinates - self.position])
        self.rank = self.rank_coordinates()

    def rank_coordinates(self) -> np.ndarray:
        """Rank columns with many segments (narrow cells) first, then by falling communality."""
        communality = np.sum(self.standardized_loadings**2, axis=2).mean(axis=0)
        first_step = np.arange(len(self.column)) - self.position
        segment_counts = np.zeros(len(self.column), np.int64)
        segment_counts[: self.d] = np.diff(self.transform.start)
        return np.argsort(np.lexsort((-communality[first_step], -segment_counts)))

    def build_programs(
        self, query: Query, max_path_count: int, with_marginals: bool = False
    ) -> Iterator[tuple[slice, FilterProgram]]:
        """Yield consecutive blocks of rows with their programs. No rows give one empty block.

        If `with_marginals`, a program's rows are the block, then the block's given cells alone.
        """
        row_count = len(query.observations.lower)
        precision = np.empty(0, self._choose_dtype(query))
        max_cell_rows = max(MAX_CELLS_PER_PROGRAM // max(len(self.column), 1), 1)
        max_path_count = min(max_path_count, 4 * max_cell_rows)
        for first in range(0, max(row_count, 1), max_cell_rows):
            cells = self._classify_cells(query.take(slice(first, first + max_cell_rows)))
            path_ends = np.cumsum(2 ** cells.bisections.sum(axis=1))
            # Blocks are about equal, since a small last one would cost as much to set up.
            total = path_ends[-1] if row_count else 1
            block_indices = (path_ends - 1) * -(-total // max_path_count) // total
            starts = [0, *(np.flatnonzero(np.diff(block_indices)) + 1).tolist()]
            for start, stop in zip(starts, [*starts[1:], len(path_ends)], strict=True):
                block = _Cells(*(array[start:stop] for array in cells))
                program = self._build_program(block, precision, with_marginals)
                yield slice(first + start, first + stop), program

    def _choose_dtype(self, query: Query) -> type[np.floating]:
        lower, upper, levels = query.observations
        column_count = np.sum(np.any(np.isfinite(lower) | np.isfinite(upper), axis=0))
        column_count += np.sum(np.any(levels >= 0, axis=0)) + (query.target is not None)
        is_wide = column_count > MAX_FLOAT64_COLUMN_COUNT
        return np.float32 if is_wide and self.allows_float32 else np.float64

    def _classify_cells(self, query: Query) -> _Cells:
        lower, upper = expand_bounds(query.observations, self.level_start, self.level_order)
        is_observed = (lower > -INFINITY_SENTINEL) | (upper < INFINITY_SENTINEL)
        for j in np.flatnonzero(query.is_given[: self.d] & (self.q > 0)).tolist():
            # The factor of the width cancels between the joint and the marginal.
            middle = (lower[:, j] + upper[:, j]) / 2
            max_width = self.max_point_width[self.transform.locate(j, middle)[0]]
            is_narrow = upper[:, j] - lower[:, j] < max_width
            lower[is_narrow, j] = upper[is_narrow, j] = middle[is_narrow]
        is_point = (lower == upper)[:, : self.d]
        group = np.where(query.is_given[self.column], _GIVEN_INTERVAL, _FREE_INTERVAL)
        group = np.where(is_observed, group, _ABSENT).astype(np.int8)
        group[:, : self.d] -= is_point & (query.is_given[: self.d] | ~query.is_censored)
        if query.target is not None:
            group[:, query.target] = _FREE_INTERVAL
        cells = _Cells(lower, upper, group, np.zeros(group.shape, np.int64))
        if self.q:
            self._choose_bisections(cells, query)
        return cells

    def _choose_bisections(self, cells: _Cells, query: Query) -> None:
        """Fill `cells.bisections`, sharing each row's allowance among its cells in order."""
        has_column = np.hstack(
            [cells.group[:, : self.d] != _ABSENT, query.observations.levels >= 0]
        )
        allowance = np.take([*MAX_BISECTIONS, 0], has_column @ self.column_cost, mode="clip")
        rows = np.flatnonzero(allowance)
        is_present = has_column[rows][:, self.column] & (self.position < MAX_SPLIT_STEP_COUNT)
        used = np.flatnonzero(is_present.any(axis=0))
        used = used[np.argsort(self.rank[used])]
        index, allowance = np.ix_(rows, used), allowance[rows]
        group, lower, upper = cells.group[index], cells.lower[index], cells.upper[index]

        # Which free steps are observed depends on the level, so each counts by its probability.
        free = (is_present[:, used] & ~query.is_given[self.column[used]]) * self.reach[used]
        given_intervals, free_intervals = group == _GIVEN_INTERVAL, free * (group != _FREE_POINT)
        pair_errors = self._estimate_pair_errors(used)
        later_errors = np.tril(pair_errors, -1)
        errors = [
            given_intervals * (given_intervals @ later_errors + free @ pair_errors),
            (free_intervals > 0) * (free_intervals @ later_errors),
        ]
        # Moment matching is accurate in a narrow interval.
        severity = np.minimum((upper - lower) / self.narrow_width[used], 1) ** 3

        candidate_count = sum(np.sum(error > ERROR_TOLERANCE, axis=1) for error in errors)
        for own_group, error in zip((_GIVEN_INTERVAL, _FREE_INTERVAL), errors, strict=True):
            for j in np.flatnonzero(np.any(error > ERROR_TOLERANCE, axis=0)):
                excess = error[:, j] * severity[:, j] * (group[:, j] == own_group) / ERROR_TOLERANCE
                needed = np.ceil(np.log(excess.clip(min=1)) / np.log(ERROR_RATIO_PER_BISECTION))
                share = -(-allowance // np.maximum(candidate_count, 1))
                bisections = np.minimum(needed.clip(max=PIECE_BITS - 1).astype(np.int64), share)
                cells.bisections[rows, used[j]] += bisections
                allowance -= bisections
                candidate_count -= error[:, j] > ERROR_TOLERANCE

    def _estimate_pair_errors(self, coordinates: np.ndarray) -> np.ndarray:
        """Estimate the error that matching moments in column j's coordinate causes in row i's."""
        errors = np.zeros((len(coordinates), len(coordinates)))
        for all_loadings, truncation in zip(
            self.standardized_loadings, self.truncation, strict=True
        ):
            loadings = all_loadings[coordinates]
            correlation = np.abs(loadings @ loadings.T)
            # This approximates the filter's error in P(z2 > 0 | z1 > 0).
            errors += 0.008 * correlation**3 / (1 - 0.9 * correlation**2) * truncation[coordinates]
        np.fill_diagonal(errors, 0)
        return errors / len(self.standardized_loadings)

    def _build_program(
        self, cells: _Cells, precision: np.ndarray, with_marginals: bool
    ) -> FilterProgram:
        coordinates = np.flatnonzero(np.any(cells.group != _ABSENT, axis=0))
        lower, upper, group, bisections = (array[:, coordinates] for array in cells)
        cell_index, table = self._index_cells(coordinates, lower, upper, group != _ABSENT)
        length = np.sum(group != _ABSENT, axis=1)
        key = group * np.int64(len(self.rank)) + self.rank[coordinates]
        order = np.argsort(key, axis=1)[:, : length.max(initial=1)]
        cell_index, group, bisections = (
            np.take_along_axis(array, order, axis=1) for array in (cell_index, group, bisections)
        )
        # Splitting a row's last cell would not change its mass.
        bisections *= np.arange(order.shape[1]) < length[:, None] - 1
        # Rows with the same leading points share covariances, so they are sorted together.
        is_point = np.append(table["cell_kind"] == POINT, False)[cell_index]
        is_leading_point = np.logical_and.accumulate(is_point, axis=1)
        pattern = np.where(is_leading_point, order + 1, 0)[:, is_leading_point.any(axis=0)]
        form = self._choose_form(len(coordinates), length, is_leading_point.sum(axis=1))
        if with_marginals:
            is_given = group <= _GIVEN_INTERVAL
            cell_index = np.vstack([cell_index, np.where(is_given, cell_index, -1)])
            bisections = np.vstack([bisections, bisections * is_given])
            pattern = np.vstack([pattern, pattern])
        paths = _build_paths(cell_index, bisections, pattern)
        if TARGET in table["cell_kind"]:  # Even a repeated path must write its target's moments.
            paths["shared_length"] = np.minimum(paths["shared_length"], paths["length"] - 1)
        return FilterProgram(
            form=form, precision=precision, coordinates=coordinates, **table, **paths
        )

    def _index_cells(
        self, coordinates: np.ndarray, lower: np.ndarray, upper: np.ndarray, is_present: np.ndarray
    ) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        """Return each cell's index (-1 if absent), and the program's arrays of distinct cells."""
        cell_index, cell_count = np.full(lower.shape, -1), 0
        bounds, offsets = [np.empty((0, 2))], [np.empty((0, 2))]
        segments = [np.empty((0, 2), np.int64)]
        for j, coordinate in enumerate(coordinates.tolist()):
            mask = is_present[:, j]
            distinct, inverse_indices = find_unique_intervals(lower[mask, j], upper[mask, j])
            cell_index[mask, j] = cell_count + inverse_indices
            cell_count += len(distinct)
            if coordinate < self.d:
                segment, offset = self.transform.locate(coordinate, distinct)
            else:
                segment, offset = np.full(distinct.shape, len(self.transform.origin)), distinct
            bounds.append(distinct)
            segments.append(segment)
            offsets.append(offset)
        low, high = np.concatenate(bounds).T
        is_unbounded_below, is_unbounded_above = (
            low <= -INFINITY_SENTINEL,
            high >= INFINITY_SENTINEL,
        )
        kind = np.select(
            [
                low == high,
                is_unbounded_below & is_unbounded_above,
                is_unbounded_below,
                is_unbounded_above,
            ],
            [POINT, TARGET, LOWER_TAIL, UPPER_TAIL],
            INTERVAL,
        )
        used_segments, cell_segment = np.unique(np.concatenate(segments), return_inverse=True)
        return cell_index, {
            "segments": used_segments,
            "cell_kind": kind,
            "cell_coordinate": np.repeat(np.arange(-1, len(coordinates)), [*map(len, bounds)]),
            "cell_segment": cell_segment.reshape(-1, 2),
            "cell_offset": np.concatenate(offsets),
        }

    def _choose_form(self, coordinate_count: int, length: np.ndarray, shared: np.ndarray) -> int:
        """Return the form with fewer operations, given each row's cells and leading points."""
        coordinate_cost = np.sum((length**3 - shared**3) / 6 + length**2 / 2)
        factor_cost = np.sum(2 * self.q**2 * (length - shared) + 3 * self.q * length)
        is_cheaper = coordinate_cost < factor_cost and coordinate_count <= MAX_COORDINATE_FORM_SIZE
        return COORDINATE_FORM if is_cheaper else FACTOR_FORM


def expand_bounds(
    observations: IntervalObservations, level_start: np.ndarray, level_order: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the finite bounds (n, D) of the ordered columns and then of the probit steps."""
    step_bounds = expand_levels(observations.levels, level_start, level_order)
    lower, upper = (
        np.hstack(parts).clip(-INFINITY_SENTINEL, INFINITY_SENTINEL)
        for parts in zip(observations[:2], step_bounds, strict=True)
    )
    return lower, upper


def _build_paths(
    cell_index: np.ndarray, bisections: np.ndarray, pattern: np.ndarray
) -> dict[str, np.ndarray]:
    """Expand each row into one path for each combination of pieces, and sort the paths."""
    path_counts = 2 ** bisections.sum(axis=1)
    path_start = np.concatenate([[0], np.cumsum(path_counts)])
    row = np.repeat(np.arange(len(path_counts)), path_counts)
    entries = np.where(cell_index < 0, 0, cell_index << PIECE_BITS | 1 << bisections)[row]
    combination = np.arange(len(row)) - path_start[row]
    for depth in np.flatnonzero(bisections.any(axis=0)):
        bit_count = bisections[row, depth]
        entries[:, depth] |= combination & (1 << bit_count) - 1
        combination >>= bit_count

    # Big-endian rows compare as bytes, which is much faster than a lexicographic sort.
    keys = np.hstack([pattern[row], entries, np.zeros((len(row), 1), int)]).astype(">u4", order="C")
    order = np.argsort(keys.view(f"V{keys.shape[1] * keys.itemsize}").ravel())
    entries = np.ascontiguousarray(entries[order])
    is_shared = (entries[1:] == entries[:-1]) & (entries[1:] > 0)
    shared_length = np.zeros(len(row), np.int64)
    shared_length[1:] = np.logical_and.accumulate(is_shared, axis=1).sum(axis=1)
    return {
        "entries": entries,
        "length": np.sum(entries > 0, axis=1),
        "shared_length": shared_length,
        "output_index": order,
        "path_start": path_start,
    }
