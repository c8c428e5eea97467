"""The anisotropic Hölder classes of Definition 2.1.

The weighted order of a multi-index k = (k_1, ..., k_d) is s(k) = sum_j k_j / beta_j. It is
computed in rational arithmetic, since the definition compares it with exactly 1.
"""

from collections.abc import Callable, Sequence
from fractions import Fraction
from itertools import product
from math import ceil

import numpy as np

from mixdc.theory._arrays import FloatArray, validate_positive

type MultiIndex = tuple[int, ...]


def derivative_orders(smoothness: Sequence[float]) -> dict[MultiIndex, Fraction]:
    """Return the multi-indices k of the derivatives that the class constrains.

    Parameters
    ----------
    smoothness : sequence of d float
        beta_j for each coordinate.

    Returns
    -------
    dict
        The weighted order s(k) of every k with s(k) < 1.

    Examples
    --------
    >>> derivative_orders([0.5, 1.5])
    {(0, 0): Fraction(0, 1), (0, 1): Fraction(2, 3)}
    """
    reciprocals = _compute_reciprocals(smoothness)
    weighted_orders = {
        k: sum((k_j * weight for k_j, weight in zip(k, reciprocals, strict=True)), Fraction())
        for k in product(*(range(ceil(beta)) for beta in smoothness))
    }
    return {k: order for k, order in weighted_orders.items() if order < 1}


def holder_quotients(
    derivative: Callable[[FloatArray, MultiIndex], FloatArray],
    smoothness: Sequence[float],
    z: FloatArray,
    step: FloatArray,
) -> dict[MultiIndex, FloatArray]:
    """Return the smallest constant L that satisfies (2.2) at each point and increment.

    Parameters
    ----------
    derivative : callable
        ``derivative(z, k)`` returns D^k f, of shape (n,), at points of shape (n, d).
    smoothness : sequence of d float
        beta_j for each coordinate.
    z : ndarray of shape (n, d)
        The points.
    step : ndarray of shape (n, d)
        The increments. For each k, only coordinates with s(k) + 1 / beta_j >= 1 are used.

    Returns
    -------
    dict
        An array of shape (n,) for each multi-index k that has such a coordinate.

    Examples
    --------
    The square root is 1/2-Hölder, with L = 1 attained at 0.

    >>> z, step = np.zeros((1, 1)), np.full((1, 1), 0.25)
    >>> holder_quotients(lambda z, k: np.sqrt(z[:, 0]), [0.5], z, step)
    {(0,): array([1.])}
    """
    reciprocals = _compute_reciprocals(smoothness)
    quotients = {}
    for k, weighted_order in derivative_orders(smoothness).items():
        is_constrained = np.array([weighted_order + weight >= 1 for weight in reciprocals])
        if is_constrained.any():
            increment = step * is_constrained
            exponents = np.array(smoothness) * float(1 - weighted_order)
            difference = np.abs(derivative(z + increment, k) - derivative(z, k))
            bound = (np.abs(increment) ** exponents).sum(axis=1)
            # With a zero increment, (2.2) holds for every L.
            quotients[k] = np.divide(difference, bound, out=np.zeros(len(z)), where=bound > 0)
    return quotients


def _compute_reciprocals(smoothness: Sequence[float]) -> list[Fraction]:
    betas = validate_positive("smoothness", smoothness, ndim=1)
    return [1 / Fraction(beta).limit_denominator() for beta in betas]
