"""The hypotheses in the proof of the minimax lower bound, Theorem 3.1.

The unit cube is tiled with boxes of sides h_i. A binary codeword w selects the boxes in which a
bump function of height Gamma is added to the uniform density (3.4). Codewords at a large Hamming
distance give distributions that are separated in total variation, but too close in
Kullback-Leibler divergence for a test on n observations to distinguish them.
"""

import math
from collections.abc import Sequence
from functools import cache, reduce

import numpy as np
from numpy.polynomial import Polynomial
from numpy.typing import ArrayLike, NDArray
from scipy.integrate import quad
from scipy.interpolate import CubicSpline, PPoly

from mixdc.exceptions import InputError
from mixdc.theory._arrays import FloatArray, validate_counts, validate_positive
from mixdc.theory.rates import minimax_rate
from mixdc.theory.smoothness import MultiIndex

# Added inside floor() where the exact argument can be an integer.
_ROUNDING_TOLERANCE = 1e-9
# Even, so that no bin contains a sign change of g and binning leaves d_TV exact.
_BINS_PER_BOX = 32
_MIN_CODE_LENGTH = 8  # The hypothesis of Lemma 3.2.
_MAX_CODE_LENGTH = 96  # 4,096 codewords; the search is quadratic in their number.
_SUPPORT_GRID = np.linspace(-0.5, 0.5, 20_001)


def bump_function(u: ArrayLike, derivative: int = 0) -> FloatArray:
    """Return the odd bump function g(u) = K0(4u + 1) - K0(4u - 1), at amplitude c0 = 1.

    K0(x) is exp(-1 / (1 - x^2)) for |x| < 1 and 0 elsewhere, so g has support [-1/2, 1/2].

    Parameters
    ----------
    u : array-like
        The points, of any shape.
    derivative : int, default 0
        The order of the derivative to evaluate.

    Returns
    -------
    ndarray with the shape of `u`

    Examples
    --------
    >>> bump_function([-0.25, 0.0, 0.25]).round(4).tolist()
    [0.3679, 0.0, -0.3679]
    """
    if derivative < 0:
        raise InputError(f"derivative must be at least 0; got derivative={derivative!r}.")
    x = 4 * np.asarray(u, dtype=float)
    return 4**derivative * (_evaluate_k0(x + 1, derivative) - _evaluate_k0(x - 1, derivative))


def bump_function_integral(power: int) -> float:
    """Return the integral of |g|^power at amplitude c0 = 1.

    Parameters
    ----------
    power : int
        1 for the constant G1 of Lemma 5.1, or 2 for the constant G2 of Lemma 5.2.

    Returns
    -------
    float

    Examples
    --------
    >>> round(bump_function_integral(1), 4)
    0.222
    """
    validate_positive("power", power)
    return 2 * quad(lambda u: float(bump_function(u)) ** power, -0.5, 0)[0]


def kl_amplitude(d: int, d_y: int) -> float:
    """Return the largest amplitude c0 that the proof of Lemma 5.2 allows.

    Parameters
    ----------
    d : int
        The number of coordinates.
    d_y : int
        The number of discrete coordinates.

    Returns
    -------
    float

    Examples
    --------
    >>> round(kl_amplitude(d=2, d_y=1), 4)
    0.1613
    """
    validate_counts("d", d)
    if not 0 <= d_y <= d:
        raise InputError(f"d_y must be between 0 and d; got {d=}, {d_y=}.")
    return (math.log(2) / 2 ** (d + d_y + 7)) ** (1 / (2 * d))


def holder_amplitude(smoothness: Sequence[float]) -> float:
    """Return an amplitude c0 at which every hypothesis has Hölder constant L <= 1 (Lemma 5.3).

    Parameters
    ----------
    smoothness : sequence of d float
        beta_j for each coordinate.

    Returns
    -------
    float
        The c0 at which the derivatives of g up to order ``ceil(max(smoothness))`` are at most 1/8.

    Examples
    --------
    >>> round(holder_amplitude([1.0]), 4)
    0.0391
    """
    max_order = math.ceil(validate_positive("smoothness", smoothness, ndim=1).max())
    suprema = [np.abs(bump_function(_SUPPORT_GRID, s)).max() for s in range(max_order + 1)]
    return 1 / (8 * float(max(suprema)))


def varshamov_gilbert(length: int, seed: int) -> NDArray[np.int64]:
    """Return a binary code with the size and minimum distance that Lemma 3.2 guarantees.

    Parameters
    ----------
    length : int
        The number of bits in a codeword, from 8 to 96.
    seed : int
        The seed of the random greedy search.

    Returns
    -------
    ndarray of shape (1 + ceil(2^(length / 8)), length)
        Codewords at pairwise Hamming distance at least ``length / 8``. The first is zero.

    Examples
    --------
    >>> varshamov_gilbert(16, seed=0).shape
    (5, 16)
    """
    if not _MIN_CODE_LENGTH <= length <= _MAX_CODE_LENGTH:
        raise InputError(
            f"length must be from {_MIN_CODE_LENGTH} (Lemma 3.2) to {_MAX_CODE_LENGTH} (a longer "
            f"code is too large to enumerate); got length={length}. To change the number of "
            "boxes, change n, levels or smoothness."
        )
    rng = np.random.default_rng(seed)
    codewords = np.zeros((1 + math.ceil(2 ** (length / 8)), length), dtype=np.int64)
    accepted_count = 1
    while accepted_count < len(codewords):
        candidate = rng.integers(2, size=length)
        if (codewords[:accepted_count] != candidate).sum(axis=1).min() >= length / 8:
            codewords[accepted_count] = candidate
            accepted_count += 1
    return codewords


class Hypotheses:
    """The boxes of the construction (3.4), and the distribution that each codeword defines.

    Parameters
    ----------
    n : int
        The sample size.
    levels : sequence of d_y int
        N_i for each discrete coordinate.
    smoothness : sequence of d float
        beta_i for every coordinate, the discrete ones first.

    Attributes
    ----------
    rate : float
        The minimax rate Gamma_n.
    unsmoothed : tuple of int
        J*, 0-based.
    half_widths : tuple of d_y int
        R_i, half the side of a box, in cells.
    bandwidths : ndarray of shape (d,)
        h_i, the sides of a box.
    boxes : tuple of d int
        m_i, the number of boxes along each coordinate.
    n_boxes : int
        The product of `boxes`, which is the length of a codeword.
    effective_smoothness : ndarray of shape (d,)
        beta*_i of Lemma 5.5.

    Examples
    --------
    >>> hypotheses = Hypotheses(10_000, levels=[7, 100], smoothness=[0.5, 1.5])
    >>> hypotheses.boxes
    (3, 5)
    >>> hypotheses.table(np.ones(15)).shape
    (7, 100)
    """

    def __init__(self, n: int, levels: Sequence[int], smoothness: Sequence[float]) -> None:
        self.rate, self.unsmoothed = minimax_rate(n, levels, smoothness)
        self.levels = tuple(levels)
        min_bandwidths = [self.rate ** (1 / beta) for beta in smoothness]
        self.half_widths = tuple(
            1 if i in self.unsmoothed else _round_down(level_count * min_bandwidths[i] / 2) + 1
            for i, level_count in enumerate(levels)
        )
        grids = list(zip(levels, self.half_widths, strict=True))
        continuous_bandwidths = min_bandwidths[len(levels) :]
        self.bandwidths = np.array([2 * R / N for N, R in grids] + continuous_bandwidths)
        self.boxes = tuple(
            [N // (2 * R) for N, R in grids] + [_round_down(1 / h) for h in continuous_bandwidths]
        )
        self.n_boxes = math.prod(self.boxes)
        if self.n_boxes == 0:
            raise InputError(
                f"The bandwidth of coordinate {self.boxes.index(0)} exceeds 1 at {n=}, {levels=}. "
                "Remove the coordinate if it has one level, and otherwise increase n."
            )
        self.effective_smoothness = np.array(smoothness, dtype=float)
        for i in self.unsmoothed:
            self.effective_smoothness[i] = -math.log(self.rate) / math.log(levels[i])

    def perturbation(
        self, codeword: ArrayLike, z: FloatArray, c0: float = 1.0, order: MultiIndex | None = None
    ) -> FloatArray:
        """Return sum_r w_r g_r(z): the latent density of a hypothesis, minus 1.

        Parameters
        ----------
        codeword : array-like of shape (n_boxes,)
            The bits w_r.
        z : ndarray of shape (..., d)
            The points.
        c0 : float, default 1
            The amplitude of g.
        order : tuple of d int, optional
            The multi-index of the derivative to evaluate.

        Returns
        -------
        ndarray of shape (...)
        """
        box = np.clip(np.floor(z / self.bandwidths).astype(int), 0, np.array(self.boxes) - 1)
        value = self._compute_heights(codeword)[tuple(np.moveaxis(box, -1, 0))]
        for i, h in enumerate(self.bandwidths):
            k = order[i] if order else 0
            value = value * c0 * bump_function(z[..., i] / h - box[..., i] - 0.5, k) / h**k
        return value

    def table(self, codeword: ArrayLike, c0: float = 1.0) -> FloatArray:
        """Return the cell probabilities (3.4) of a hypothesis.

        Parameters
        ----------
        codeword : array-like of shape (n_boxes,)
            The bits w_r.
        c0 : float, default 1
            The amplitude of g.

        Returns
        -------
        ndarray with d axes
            A discrete axis has N_i entries, and a continuous axis has 32 bins per box.
        """
        edges = [self._compute_edges(i) for i in range(len(self.boxes))]
        antiderivative = _build_bump_antiderivative()
        perturbation = self._compute_heights(codeword)
        for edge, h, box_count in zip(edges, self.bandwidths, self.boxes, strict=True):
            u = np.clip(edge / h - np.arange(box_count)[:, None] - 0.5, -0.5, 0.5)
            perturbation = np.tensordot(perturbation, c0 * h * np.diff(antiderivative(u)), (0, 0))
        return reduce(np.multiply.outer, map(np.diff, edges)) + perturbation

    def _compute_heights(self, codeword: ArrayLike) -> FloatArray:
        """Return Gamma_n w_r, with shape `boxes`."""
        bits = np.asarray(codeword, dtype=float)
        if bits.size != self.n_boxes:
            raise InputError(f"codeword must have n_boxes={self.n_boxes} bits; got {bits.size}.")
        return self.rate * bits.reshape(self.boxes)

    def _compute_edges(self, coordinate: int) -> FloatArray:
        if coordinate < len(self.levels):
            return np.linspace(0, 1, self.levels[coordinate] + 1)
        bin_width = self.bandwidths[coordinate] / _BINS_PER_BOX
        return np.append(np.arange(0, 1 - _ROUNDING_TOLERANCE, bin_width), 1.0)


def _round_down(value: float) -> int:
    return math.floor(value + _ROUNDING_TOLERANCE)


def _evaluate_k0(x: FloatArray, derivative: int) -> FloatArray:
    """Return the s-th derivative of K0, which is P_s(x) K0(x) / (1 - x^2)^(2s), P_s polynomial."""
    identity, quadratic, polynomial = Polynomial([0, 1]), Polynomial([1, 0, -1]), Polynomial([1])
    for s in range(derivative):
        polynomial = (
            polynomial.deriv() * quadratic**2 + (4 * s * quadratic - 2) * identity * polynomial
        )
    # Outside the support, the lower limit makes the exponential underflow to exactly zero.
    denominator = np.maximum(1 - x**2, 1e-6)
    return polynomial(x) * np.exp(-1 / denominator - 2 * derivative * np.log(denominator))


@cache
def _build_bump_antiderivative() -> PPoly:
    return CubicSpline(_SUPPORT_GRID, bump_function(_SUPPORT_GRID)).antiderivative()
