"""Posterior draws, each a finite mixture of factor analysers on D latent coordinates.

A component is z = mean + loadings @ f + sd * e, with f ~ N(0, I_q) and e ~ N(0, I_D). The
coordinates are the d ordered columns, then the steps of each nominal column's probit chain. The
models `paper` and `journal` have q = 0.
"""

from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, fields, replace
from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy.special import ndtr, softmax

from mixdc._numba.jit import get_thread_count
from mixdc._numba.simd import SIMD_WIDTH
from mixdc.model.encoding import IntervalObservations
from mixdc.model.filter import TARGET, FilterOutput, FilterParameters, FilterProgram, run_filter
from mixdc.model.filter_plan import FilterPlanner, Query
from mixdc.model.transforms import PiecewiseLinearTransform, apply_transform, fill_knot_heights

# The size of one array of results for a block of rows: 32 MB of float64.
MAX_BLOCK_SIZE = 2**22
# A larger block shares few further prefixes, and its results would not stay in the cache.
MAX_PATHS_PER_BLOCK = 4096
# One call of the filter takes whole draws, with at least this many components and terms (paths
# times components). Short calls balance the threads, and let Ctrl-C through.
_MIN_COMPONENTS_PER_CALL = 8 * SIMD_WIDTH
_MIN_TERMS_PER_CALL = 2**16
_PLANNER_COMPONENT_COUNT = 64
# The planner's lower bound on a column's noise is this quantile over the components of this weight.
_MIN_SD_QUANTILE = 0.02
_MIN_PLANNER_WEIGHT = 1e-3
_INTEGER_FIELDS = ("m", "segment_start", "component_start", "level_start", "level_order")


@dataclass(frozen=True)
class Mixture:
    """One draw: M components on the latent scale.

    Attributes
    ----------
    weight : ndarray of shape (M,)
    mean, sd : ndarray of shape (M, d)
        The mean and the noise standard deviation of each ordered column.
    loadings : ndarray of shape (M, d, q)
        Component k has covariance ``loadings[k] @ loadings[k].T + diag(sd[k] ** 2)``.
    step_mean, step_sd, step_loadings : ndarray of shape (M, steps) or (M, steps, q)
        The same for the probit steps of the nominal columns.
    """

    weight: np.ndarray
    mean: np.ndarray
    sd: np.ndarray
    loadings: np.ndarray
    step_mean: np.ndarray
    step_sd: np.ndarray
    step_loadings: np.ndarray
    level_start: np.ndarray
    level_order: np.ndarray
    transform: PiecewiseLinearTransform
    height: np.ndarray  # the latent value at each of `transform.origin`

    @cached_property
    def level_probabilities(self) -> list[np.ndarray]:
        """Each nominal column's probabilities given f = 0, of shape (M, levels)."""
        scores, columns = self.step_mean / self.step_sd, []
        for c, (start, stop) in enumerate(pairwise(self.level_start)):
            steps = scores[:, start - c : stop - c - 1]
            by_position = np.ones((len(scores), stop - start))
            by_position[:, 1:] = np.cumprod(ndtr(-steps), axis=1)
            by_position[:, :-1] *= ndtr(steps)
            columns.append(by_position[:, np.argsort(self.level_order[start:stop])])
        return columns

    def get_knots(self, j: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the knots of column j on its standardized scale and on its latent scale."""
        segments = self.transform.segments(j)
        return self.transform.origin[segments][1:], self.height[segments][1:]

    def to_latent(self, j: int, x: np.ndarray) -> np.ndarray:
        """Map standardized values of column j to its latent scale."""
        return apply_transform(x, *self.get_knots(j))

    def to_base(self, j: int, z: np.ndarray) -> np.ndarray:
        """Map latent values of column j to its standardized scale."""
        return apply_transform(z, *self.get_knots(j)[::-1])


@dataclass(frozen=True, eq=False)
class Draws:
    """The stored draws of all chains. The draw index s counts through one chain after another.

    All arrays are C-contiguous, and int64 or float64. T is the total number of components.
    """

    m: np.ndarray  # (chains, draws)
    sigma: np.ndarray  # (chains, draws, d)
    log_slope: np.ndarray  # (chains, draws, segments) of the piecewise-linear transforms
    segment_origin: np.ndarray  # (segments,)
    segment_start: np.ndarray  # (d + 1,)
    component_start: np.ndarray  # (chains * draws + 1,) offsets in the next four arrays
    log_weight: np.ndarray  # (T,) up to a constant in each draw
    mean: np.ndarray  # (T, D)
    sd: np.ndarray  # (T, D)
    loadings: np.ndarray  # (T, D, q)
    level_start: np.ndarray  # (c + 1,) offsets in `level_order`
    level_order: np.ndarray  # (levels,) each nominal column's codes, in the order of its chain

    def __post_init__(self) -> None:
        # The kernels are compiled for one dtype and memory layout.
        for name, array in self.to_arrays().items():
            dtype = np.int64 if name in _INTEGER_FIELDS else np.float64
            object.__setattr__(self, name, np.require(array, dtype, ["C", "W"]))

    @property
    def shape(self) -> tuple[int, int]:
        """The number of chains and the number of draws in each."""
        return self.m.shape[0], self.m.shape[1]

    def __len__(self) -> int:
        return self.m.size

    @property
    def transform(self) -> PiecewiseLinearTransform:
        return PiecewiseLinearTransform(self.segment_origin, self.segment_start)

    @cached_property
    def parameters(self) -> FilterParameters:
        """The draws as the kernels read them."""
        draw_index = np.repeat(np.arange(len(self)), np.diff(self.component_start))
        log_total = np.logaddexp.reduceat(self.log_weight, self.component_start[:-1])
        segment_count = len(self.segment_origin)
        height = np.zeros((len(self), segment_count + 1))
        slope = np.ones_like(height)
        for s, log_slope in enumerate(self.log_slope.reshape(len(self), segment_count)):
            fill_knot_heights(self.transform, log_slope, slope[s, :-1], height[s, :-1])
        return FilterParameters(
            draw_index=draw_index,
            log_weight=self.log_weight - log_total[draw_index],
            mean=self.mean,
            sd=self.sd,
            loadings=self.loadings,
            height=height,
            slope=slope,
        )

    @cached_property
    def planner(self) -> FilterPlanner:
        weight, d = np.exp(self.parameters.log_weight) / len(self), self.sigma.shape[2]
        # An irrational stride cannot select the same position in every draw.
        positions = np.arange(1, _PLANNER_COMPONENT_COUNT + 1) * (5**0.5 - 1) / 2 % 1
        indices = np.searchsorted(np.cumsum(weight), positions)
        has_weight = weight >= min(_MIN_PLANNER_WEIGHT / len(self), weight.max())
        return FilterPlanner(
            mean=self.mean[indices],
            sd=self.sd[indices],
            loadings=self.loadings[indices],
            min_sd=np.quantile(self.sd[has_weight, :d], _MIN_SD_QUANTILE, axis=0),
            slope=self.parameters.slope[:, :-1].mean(axis=0),
            transform=self.transform,
            level_start=self.level_start,
            level_order=self.level_order,
        )

    @property
    def max_path_count(self) -> int:
        """The number of paths in a block of rows, if the filter's terms are not retained."""
        largest = max(len(self), int(np.diff(self.component_start).max()))
        return max(min(MAX_BLOCK_SIZE // largest, MAX_PATHS_PER_BLOCK), 1)

    def log_density(self, observations: IntervalObservations) -> np.ndarray:
        """Return each draw's log density of the points and mass of other cells: (draws, rows)."""
        query = Query.from_observations(observations)
        programs = self.planner.build_programs(query, self.max_path_count)
        return np.hstack([self.compute_log_density(program) for _, program in programs])

    def compute_log_density(self, program: FilterProgram) -> np.ndarray:
        """Return the log density (draws, rows) of a program's rows."""
        return np.vstack(self.map_filter(program, lambda _, output: output.log_density, False))

    def map_filter[T](
        self,
        program: FilterProgram,
        reduce: Callable[[slice, FilterOutput], T],
        needs_responsibility: bool = True,
    ) -> list[T]:
        """Return `reduce(draws, output)` for consecutive slices of draws, computed in threads."""
        size = max(_MIN_COMPONENTS_PER_CALL, _MIN_TERMS_PER_CALL // max(len(program.length), 1))
        starts = np.unique(self.component_start[:-1] // size, return_index=True)[1]
        batches = [slice(*ends) for ends in pairwise([*starts.tolist(), len(self)])]

        def process(batch: slice) -> T:
            return reduce(batch, self.apply_filter(program, batch, needs_responsibility))

        return map_in_threads(process, batches)

    def apply_filter(
        self, program: FilterProgram, batch: slice, needs_responsibility: bool = True
    ) -> FilterOutput:
        """Filter a program's rows under the consecutive draws in `batch`."""
        component_start = self.component_start[batch.start : batch.stop + 1]
        first_component = int(component_start[0])
        # The padding lets a SIMD vector start at any component.
        shape = len(program.length), int(component_start[-1]) - first_component + SIMD_WIDTH
        target_shape = shape if TARGET in program.cell_kind else (0, 0)
        output = FilterOutput(
            component_start=component_start - first_component,
            path_start=program.path_start,
            log_density=np.empty((len(component_start) - 1, len(program.path_start) - 1)),
            responsibility=np.empty(shape),
            target_mean=np.empty(target_shape),
            target_inverse_sd=np.empty(target_shape),
        )
        for array in (output.responsibility, output.target_mean, output.target_inverse_sd):
            array[:, -SIMD_WIDTH:] = 1.0
        run_filter(self.parameters, program, first_component, needs_responsibility, output)
        return output

    def to_latent(self, j: int, x: np.ndarray, batch: slice = slice(None)) -> np.ndarray:
        """Map standardized values (n,) of column j to each draw's latent scale: (draws, n)."""
        segment, offset = self.transform.locate(j, x)
        height, slope = self.parameters.height[batch], self.parameters.slope[batch]
        return height.take(segment, axis=1) + slope.take(segment, axis=1) * offset

    def mixture(self, s: int) -> Mixture:
        """Return draw s."""
        s, d = range(len(self))[s], self.sigma.shape[2]
        components = slice(*self.component_start[s : s + 2])
        return Mixture(
            weight=softmax(self.log_weight[components]),
            mean=self.mean[components, :d],
            sd=self.sd[components, :d],
            loadings=self.loadings[components, :d],
            step_mean=self.mean[components, d:],
            step_sd=self.sd[components, d:],
            step_loadings=self.loadings[components, d:],
            level_start=self.level_start,
            level_order=self.level_order,
            transform=self.transform,
            height=self.parameters.height[s, :-1],
        )

    def take(self, indices: np.ndarray) -> Draws:
        """Return the draws at `indices`, as a single chain."""
        indices = np.asarray(indices)
        selected = np.unravel_index(indices[None], self.shape)
        starts, stops = self.component_start[indices], self.component_start[indices + 1]
        components = np.concatenate([*map(np.arange, starts, stops, strict=True)])
        return replace(
            self,
            m=self.m[selected],
            sigma=self.sigma[selected],
            log_slope=self.log_slope[selected],
            component_start=np.concatenate([[0], np.cumsum(stops - starts)]),
            log_weight=self.log_weight[components],
            mean=self.mean[components],
            sd=self.sd[components],
            loadings=self.loadings[components],
        )

    def to_arrays(self) -> dict[str, np.ndarray]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Draws:
        """Build draws from untrusted arrays. Raise ValueError if a kernel could not index them."""
        draws = cls(**{field.name: arrays[field.name] for field in fields(cls)})
        check_shape("m", draws.m, (None, None))
        check_shape("component_start", draws.component_start, (len(draws) + 1,))
        for name, min_step in (("component_start", 1), ("segment_start", 2), ("level_start", 1)):
            check_offsets(name, getattr(draws, name), min_step)
        d, c = len(draws.segment_start) - 1, len(draws.level_start) - 1
        component_count, segment_count, level_count = (
            int(offsets[-1])
            for offsets in (draws.component_start, draws.segment_start, draws.level_start)
        )
        matrix_shape = (component_count, d + level_count - c)
        expected_shapes: dict[str, tuple[int | None, ...]] = {
            "sigma": (*draws.shape, d),
            "log_slope": (*draws.shape, segment_count),
            "segment_origin": (segment_count,),
            "log_weight": (component_count,),
            "mean": matrix_shape,
            "sd": matrix_shape,
            "loadings": (*matrix_shape, None),
            "level_order": (level_count,),
        }
        for name, shape in expected_shapes.items():
            check_shape(name, getattr(draws, name), shape)
        for start, stop in pairwise(draws.level_start):
            if not np.array_equal(np.sort(draws.level_order[start:stop]), np.arange(stop - start)):
                raise ValueError(
                    f"draws/level_order[{start}:{stop}] must be a permutation of 0 to "
                    f"{stop - start - 1}."
                )
        return draws

    def __reduce__(self) -> tuple[type[Draws], tuple[np.ndarray, ...]]:
        """Pickle the fields without the cached properties."""
        return Draws, tuple(self.to_arrays().values())


def map_in_threads[T, R](function: Callable[[T], R], items: list[T]) -> list[R]:
    """Apply a function that releases the GIL to each item."""
    if len(items) == 1:
        return [function(items[0])]
    with ThreadPoolExecutor(get_thread_count()) as pool:
        return list(pool.map(function, items))


def check_shape(name: str, array: np.ndarray, shape: tuple[int | None, ...]) -> None:
    """Raise ValueError unless `array` has `shape`, in which None matches any size."""
    if array.ndim != len(shape) or any(
        size not in (None, actual) for size, actual in zip(shape, array.shape, strict=True)
    ):
        expected = str(shape).replace("None", "any")
        raise ValueError(f"draws/{name} must have shape {expected}; got {array.shape}.")


def check_offsets(name: str, offsets: np.ndarray, min_step: int) -> None:
    """Raise ValueError unless `offsets` is a vector that starts at 0 and rises by `min_step`."""
    check_shape(name, offsets, (None,))
    if offsets[:1].tolist() != [0] or np.any(np.diff(offsets) < min_step):
        raise ValueError(
            f"draws/{name} must start at 0 and increase by at least {min_step}; got {offsets}."
        )
