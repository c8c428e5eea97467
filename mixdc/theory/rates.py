"""Minimax and posterior contraction rates for mixed discrete-continuous distributions.

Leaving the discrete coordinates in J unsmoothed gives the rate (N_J / n)^(1 / (2 + b_J)),
where N_J is the product of their numbers of levels and b_J sums 1 / beta_j over every
other coordinate. The minimax rate (3.2) is the smallest of these.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from mixdc.exceptions import InputError
from mixdc.theory._arrays import FloatArray, validate_counts, validate_positive

# A coordinate exactly on the threshold changes no rate. It belongs to J*, whatever the rounding.
_TIE_TOLERANCE = 1e-12


class MinimaxRate(NamedTuple):
    """The result of `minimax_rate`.

    Attributes
    ----------
    rate : float
        Gamma_n in (3.2).
    unsmoothed : tuple of int
        J*: the 0-based indices of the discrete coordinates that are best left unsmoothed.
    """

    rate: float
    unsmoothed: tuple[int, ...]


def minimax_rate(n: float, levels: ArrayLike, smoothness: ArrayLike) -> MinimaxRate:
    """Return the minimax rate in total variation (Theorem 3.1) and the set J* that attains it.

    Coordinate j is in J* exactly when N_j^(-beta_j) >= Gamma_n, so one sort replaces the
    search over all subsets.

    Parameters
    ----------
    n : float
        The sample size, at least 1.
    levels : array-like of int, shape (d_y,)
        N_j for each discrete coordinate.
    smoothness : array-like of float, shape (d,)
        beta_j for every coordinate, the discrete ones first.

    Returns
    -------
    MinimaxRate
        The named tuple ``(rate, unsmoothed)``.

    Examples
    --------
    >>> rate, unsmoothed = minimax_rate(10_000, levels=[7, 100], smoothness=[0.5, 1.5])
    >>> round(rate, 4), unsmoothed
    (0.0656, (0,))
    """
    log_n, log_levels, beta = _validate_problem(n, levels, smoothness)
    thresholds = beta[: len(log_levels)] * log_levels
    order = np.argsort(thresholds, kind="stable")

    # Entry k of each array is for J = order[:k].
    log_cell_counts = np.append(0.0, np.cumsum(log_levels[order]))
    reciprocal_sums = np.append(np.cumsum(1 / beta[order][::-1])[::-1], 0.0)
    reciprocal_sums += np.sum(1 / beta[len(log_levels) :])
    log_inverse_rates = (log_n - log_cell_counts) / (2 + reciprocal_sums)

    is_unsmoothed = thresholds[order] <= log_inverse_rates[:-1] * (1 + _TIE_TOLERANCE)
    unsmoothed_count = int(np.argmin(np.append(is_unsmoothed, False)))
    return MinimaxRate(
        rate=float(np.exp(-log_inverse_rates[unsmoothed_count])),
        unsmoothed=tuple(sorted(order[:unsmoothed_count].tolist())),
    )


def subset_rate(
    n: float, levels: ArrayLike, smoothness: ArrayLike, unsmoothed: Sequence[int]
) -> float:
    """Return (N_J / n)^(1 / (2 + b_J)), the term of (3.2) for one set J.

    Parameters
    ----------
    n, levels, smoothness
        As in `minimax_rate`.
    unsmoothed : sequence of int
        J: distinct 0-based indices of discrete coordinates.

    Returns
    -------
    float

    Examples
    --------
    >>> round(subset_rate(400, levels=[4], smoothness=[1], unsmoothed=[0]), 6)
    0.1
    """
    log_n, log_levels, beta = _validate_problem(n, levels, smoothness)
    indices = list(unsmoothed)
    if len(set(indices)) < len(indices) or not set(indices) <= set(range(len(log_levels))):
        raise InputError(
            "unsmoothed must list distinct discrete coordinates, each at least 0 and less than "
            f"len(levels)={len(log_levels)}; got unsmoothed={indices}."
        )
    reciprocal_sum = np.sum(1 / np.delete(beta, indices))
    return float(np.exp((log_levels[indices].sum() - log_n) / (2 + reciprocal_sum)))


def log_exponent(smoothed: Sequence[float], tau: float, tau1: float, tau2: float) -> float:
    """Return t_J0 of (4.16): the power of log n that the contraction rate must exceed.

    Parameters
    ----------
    smoothed : sequence of float
        beta_j for each coordinate outside J. May be empty.
    tau : float
        The true density's tails decay like exp(-|x|^tau) (4.8). Infinite for bounded support.
    tau1 : float
        The exponent in the prior on the number of components (4.5).
    tau2 : float
        The exponent in the lower bound on the prior density of the means (4.6).

    Returns
    -------
    float

    Examples
    --------
    >>> log_exponent([2], tau=2, tau1=0, tau2=2)
    1.2
    """
    beta = validate_positive("smoothed", smoothed, ndim=1)
    if not (tau > 0 and tau1 >= 0 and tau2 > 0):
        raise InputError(f"Need tau > 0, tau1 >= 0 and tau2 > 0; got {tau=}, {tau1=}, {tau2=}.")
    dimension, reciprocal_sum = len(beta), float(np.sum(1 / beta))
    if dimension == 0:
        return max(tau1, 1) / 2
    numerator = dimension + reciprocal_sum + dimension / tau + max(tau1, 1, tau2 / tau)
    return numerator / (2 + reciprocal_sum)


def _validate_problem(
    n: float, levels: ArrayLike, smoothness: ArrayLike
) -> tuple[float, FloatArray, FloatArray]:
    """Validate the arguments of `minimax_rate`, and return log n, log N_j and beta_j."""
    sample_size = validate_positive("n", n)
    level_counts = validate_counts("levels", levels, ndim=1)
    beta = validate_positive("smoothness", smoothness, ndim=1)
    if sample_size < 1:
        raise InputError(f"n must be at least 1; got n={n!r}.")
    if len(beta) < max(len(level_counts), 1):
        raise InputError(
            "smoothness must have one entry for every coordinate (at least one), the discrete "
            f"ones first; got len(smoothness)={len(beta)}, len(levels)={len(level_counts)}."
        )
    return float(np.log(sample_size)), np.log(level_counts), beta
