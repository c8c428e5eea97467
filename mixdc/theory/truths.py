"""True distributions of known smoothness on grids that grow with n, for experiments.

>>> truth = REGIMES["one rough, one fine"].truth(1_000)
>>> truth.levels
{'y1': 6, 'y2': 32}
>>> counts = truth.count_rows(truth.sample(1_000, seed=1))
>>> bool(truth.compute_distance(counts / 1_000) < 0.5)
True

The error of a fit is
``truth.compute_distance(truth.integrate_pdf(np.exp(fit.logpdf(truth.build_grid()))))``.
"""

import math
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from mixdc.exceptions import InputError
from mixdc.theory._arrays import FloatArray, validate_counts, validate_positive
from mixdc.theory.cells import count_cells, grid_points
from mixdc.theory.distances import total_variation
from mixdc.theory.rates import MinimaxRate, minimax_rate

# Distances along a continuous coordinate are sums over this many equal bins of [0, 1].
BIN_COUNT = 512


@dataclass(frozen=True)
class CosineDensity:
    """The density 1 + 0.9 (1 - 2^-beta) sum_l 2^(-l beta) cos(2^l pi z) on [0, 1].

    For non-integer beta this Weierstrass-type series is beta-Hölder and no smoother.

    Parameters
    ----------
    beta : float
        The smoothness.
    tapered : bool, default False
        Multiply by sin(pi z)^p and renormalize, where p is the smallest even integer that is at
        least 4 and at least `beta`. The result is beta-Hölder on the whole real line. Without
        the taper the density is discontinuous at 0 and 1, which limits the approximation rate of
        a normal mixture whatever `beta` is.
    octaves : int, default 20
        The last index l of the series.

    Examples
    --------
    >>> CosineDensity(1.5).cell_masses(2).round(3)
    array([0.685, 0.315])
    """

    beta: float
    tapered: bool = False
    octaves: int = 20

    def __post_init__(self) -> None:
        validate_positive("beta", self.beta)

    @cached_property
    def series(self) -> tuple[FloatArray, FloatArray]:
        """The frequencies k and coefficients of the terms cos(k pi z), constant term first."""
        scale = 0.9 * (1 - 2**-self.beta)
        terms = {0: 1.0} | {2**i: scale * 2 ** (-i * self.beta) for i in range(self.octaves + 1)}
        # Up to a constant, sin(x)^2q is the sum over |i| <= q of (-1)^i C(2q, q + i) cos(2ix).
        q = max(2, math.ceil(self.beta / 2)) if self.tapered else 0
        product: dict[int, float] = defaultdict(float, {0: 0.0})
        for frequency, coefficient in terms.items():
            for i in range(-q, q + 1):
                product[abs(frequency + 2 * i)] += coefficient * (-1) ** i * math.comb(2 * q, q + i)
        return np.array(list(product), dtype=float), np.array(list(product.values())) / product[0]

    def pdf(self, z: ArrayLike, derivative: int = 0) -> FloatArray:
        """Return the density, or a derivative of it, with the shape of the points `z`.

        Outside [0, 1] the result is the periodic extension of the series.
        """
        frequencies, coefficients = self.series
        phase = np.multiply.outer(z, np.pi * frequencies) + derivative * np.pi / 2
        return np.cos(phase) @ (coefficients * (np.pi * frequencies) ** derivative)

    def cell_masses(self, levels: int) -> FloatArray:
        """Return the exact probabilities of equal cells of [0, 1], with shape (levels,)."""
        validate_counts("levels", levels)
        frequencies, coefficients = self.series
        edges = np.linspace(0, 1, levels + 1)
        cdf = edges * (np.sinc(np.multiply.outer(edges, frequencies)) @ coefficients)
        # With the taper, the probability of an end cell can be below the rounding error of `cdf`.
        return np.maximum(np.diff(cdf), 0.0)

    def sample(self, rng: np.random.Generator, n: int) -> FloatArray:
        """Return independent draws by rejection sampling, with shape (n,)."""
        max_density = np.abs(self.series[1]).sum()
        accepted = np.empty(0)
        while len(accepted) < n:
            proposals = rng.random(n)
            is_accepted = max_density * rng.random(n) < self.pdf(proposals)
            accepted = np.append(accepted, proposals[is_accepted])
        return accepted[:n]


@dataclass(frozen=True, eq=False)
class Truth:
    """A distribution of discrete columns y1, y2, ... and an optional independent continuous x.

    Parameters
    ----------
    cells : ndarray of shape (N_1, ..., N_k)
        The joint probabilities of the discrete columns, whose levels are 0 to N_j - 1.
    density : CosineDensity, optional
        The density of x.

    Examples
    --------
    >>> truth = Truth(np.array([0.25, 0.75]), CosineDensity(2.5, tapered=True))
    >>> list(truth.sample(5, seed=1)), truth.table.shape
    (['y1', 'x'], (2, 512))
    """

    cells: FloatArray
    density: CosineDensity | None = None

    @property
    def levels(self) -> dict[str, int]:
        """The number of levels of each discrete column."""
        return {f"y{j + 1}": level_count for j, level_count in enumerate(self.cells.shape)}

    @cached_property
    def table(self) -> FloatArray:
        """The exact cell probabilities. If x is present, its `BIN_COUNT` bins are the last axis."""
        if self.density is None:
            return self.cells
        return np.multiply.outer(self.cells, self.density.cell_masses(BIN_COUNT))

    def sample(self, n: int, seed: int | np.random.Generator) -> pd.DataFrame:
        """Return `n` independent rows."""
        rng = np.random.default_rng(seed)
        cell_indices = rng.choice(self.cells.size, size=n, p=self.cells.ravel())
        codes = np.column_stack(np.unravel_index(cell_indices, self.cells.shape))
        rows = pd.DataFrame(codes, columns=list(self.levels))
        return rows if self.density is None else rows.assign(x=self.density.sample(rng, n))

    def count_rows(self, rows: pd.DataFrame) -> FloatArray:
        """Return the number of `rows` in each cell, with the shape of `table`."""
        codes = rows[list(self.levels)]
        if self.density is not None:
            codes = codes.assign(x=(rows["x"] * BIN_COUNT).astype(int))
        return count_cells(codes, self.table.shape)

    def build_grid(self) -> pd.DataFrame:
        """Return one row for each cell of `table`, in C order, with x at the bin's midpoint."""
        axes = {name: np.arange(level_count).tolist() for name, level_count in self.levels.items()}
        if self.density is not None:
            axes["x"] = grid_points(BIN_COUNT).tolist()
        index = pd.MultiIndex.from_product(list(axes.values()), names=list(axes))
        return index.to_frame(index=False)

    def integrate_pdf(self, pdf: FloatArray) -> FloatArray:
        """Return cell probabilities from an estimate's density, by the midpoint rule.

        Parameters
        ----------
        pdf : ndarray of shape (..., table.size)
            The density at the rows of ``build_grid()``.

        Returns
        -------
        ndarray of shape (..., *table.shape)
        """
        bin_width = 1.0 if self.density is None else 1 / BIN_COUNT
        return bin_width * pdf.reshape(pdf.shape[:-1] + self.table.shape)

    def compute_distance(self, estimates: FloatArray) -> FloatArray:
        """Return the total variation distance from each estimate to this distribution.

        Parameters
        ----------
        estimates : ndarray of shape (..., *table.shape)
            Cell probabilities. If they sum to less than 1, the remainder is taken to lie outside
            the support and is added to the distance.

        Returns
        -------
        ndarray of shape (...)
        """
        outside_probability = 1 - total_variation(np.zeros_like(self.table), estimates)
        return total_variation(self.table, estimates) + np.maximum(outside_probability, 0.0)


class GridGrowth(NamedTuple):
    """A grid of ``ceil(factor * n**power)`` levels at sample size n."""

    factor: float
    power: float


@dataclass(frozen=True)
class Regime:
    """An asymptotic regime: the growth of each grid with n, and each coordinate's smoothness.

    Parameters
    ----------
    grids : tuple of GridGrowth
        One for each discrete coordinate.
    smoothness : tuple of float, default (0.5, 1.5)
        beta_j for each discrete coordinate. One further entry adds a continuous coordinate.

    Examples
    --------
    >>> regime = Regime((GridGrowth(factor=1, power=0.25),), smoothness=(0.5, 3.5))
    >>> regime.levels(10_000), regime.minimax(10_000).unsmoothed
    ([10], (0,))
    """

    grids: tuple[GridGrowth, ...]
    smoothness: tuple[float, ...] = (0.5, 1.5)

    def __post_init__(self) -> None:
        validate_positive("smoothness", self.smoothness, ndim=1)
        if not self.grids or len(self.smoothness) - len(self.grids) not in (0, 1):
            raise InputError(
                "grids must not be empty, and smoothness must have one entry for each grid and at "
                f"most one more; got len(grids)={len(self.grids)}, smoothness={self.smoothness}."
            )

    def levels(self, n: int) -> list[int]:
        """Return N_j at sample size `n`."""
        # The tolerance keeps an exact integer power from being rounded up to the next integer.
        return [math.ceil(factor * n**power - 1e-9) for factor, power in self.grids]

    def minimax(self, n: int) -> MinimaxRate:
        """Return Gamma_n and J* at sample size `n`."""
        return minimax_rate(n, self.levels(n), self.smoothness)

    def truth(self, n: int, alternating: bool = False) -> Truth:
        """Return a product of cosine densities, tapered outside J*.

        Parameters
        ----------
        n : int
            The sample size, which sets the grids.
        alternating : bool, default False
            Multiply by a factor that alternates along y1, with a sign that depends on y2. Its
            increments have order N_1^(-beta_1), the largest that the smoothness allows, and the
            result is not a product distribution.

        Returns
        -------
        Truth
        """
        levels, unsmoothed = self.levels(n), self.minimax(n).unsmoothed
        factors = [
            CosineDensity(beta, tapered=j not in unsmoothed)
            for j, beta in enumerate(self.smoothness)
        ]
        marginals = [factors[j].cell_masses(level_count) for j, level_count in enumerate(levels)]
        cells = reduce(np.multiply.outer, marginals)
        if alternating:
            cells = cells * _compute_alternating_factor(levels, self.smoothness[0])
        return Truth(cells / cells.sum(), factors[-1] if len(factors) > len(levels) else None)


def _compute_alternating_factor(levels: list[int], beta: float) -> FloatArray:
    amplitude = 1.5 * levels[0] ** -beta
    if len(levels) != 2 or amplitude > 1:
        raise InputError(
            "alternating=True requires two discrete coordinates and N_1^beta_1 >= 1.5; got "
            f"levels={levels}, beta_1={beta}. Increase N_1, or pass alternating=False."
        )
    signs = (-1.0) ** np.arange(levels[0])
    return 1 + amplitude * np.outer(signs, np.sin(2 * np.pi * grid_points(levels[1])))


def draw_dirichlet_truth(shape: tuple[int, ...], seed: int) -> Truth:
    """Return a distribution with no smoothness: a uniform draw from the probability simplex.

    Parameters
    ----------
    shape : tuple of int
        The number of levels of each column.
    seed : int
        The seed of the draw.

    Returns
    -------
    Truth

    Examples
    --------
    >>> draw_dirichlet_truth((8, 3), seed=1).levels
    {'y1': 8, 'y2': 3}
    """
    validate_counts("shape", shape, ndim=1)
    rng = np.random.default_rng(seed)
    return Truth(rng.dirichlet(np.ones(math.prod(shape))).reshape(shape))


# In each regime J* is constant for 250 <= n <= 64,000. The comments give it, 1-based.
REGIMES = {
    "both coarse": Regime((GridGrowth(4, 0), GridGrowth(2, 0))),  # {1, 2}
    "one rough, one fine": Regime((GridGrowth(1, 1 / 4), GridGrowth(1, 1 / 2))),  # {1}
    "fine by binary": Regime((GridGrowth(1, 2 / 3), GridGrowth(2, 0))),  # {2}
    "both fine": Regime((GridGrowth(1, 2 / 3), GridGrowth(1, 1 / 3))),  # Empty.
    "coarse by continuous": Regime((GridGrowth(4, 0),)),  # {1}
    # The minimax exponent is 7/16. A second-order kernel estimator attains at most 2/5.
    "coarse by very smooth": Regime((GridGrowth(4, 0),), smoothness=(0.5, 3.5)),  # {1}
}
