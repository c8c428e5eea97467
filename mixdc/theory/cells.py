"""The paper's grid for a discrete coordinate, and normal mixtures integrated over it."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr

from mixdc.exceptions import InputError
from mixdc.theory._arrays import FloatArray, validate_counts, validate_positive


def grid_points(levels: int) -> FloatArray:
    """Return the values (k - 1/2) / N of a discrete coordinate, for k = 1, ..., N.

    Parameters
    ----------
    levels : int
        The number of levels, N.

    Returns
    -------
    ndarray of shape (levels,)

    Examples
    --------
    >>> grid_points(2)
    array([0.25, 0.75])
    """
    validate_counts("levels", levels)
    return (np.arange(levels, dtype=np.float64) + 0.5) / levels


def cell_edges(levels: int) -> FloatArray:
    """Return the edges k / N of the cells in (2.1). The two outer edges are infinite.

    Parameters
    ----------
    levels : int
        The number of levels, N.

    Returns
    -------
    ndarray of shape (levels + 1,)

    Examples
    --------
    >>> cell_edges(4).tolist()
    [-inf, 0.25, 0.5, 0.75, inf]
    """
    validate_counts("levels", levels)
    return np.concatenate([[-np.inf], np.arange(1, levels) / levels, [np.inf]])


def mixture_table(
    alpha: FloatArray, mu: FloatArray, sigma: FloatArray, edges: Sequence[FloatArray]
) -> FloatArray:
    """Return the cell probabilities (4.1) of a normal mixture with shared diagonal covariance.

    Parameters
    ----------
    alpha : ndarray of shape (m,)
        The weights.
    mu : ndarray of shape (m, d)
        The means.
    sigma : ndarray of shape (d,)
        The standard deviations.
    edges : sequence of ndarray of shape (N_j + 1,)
        The cell edges of the first ``k <= d`` coordinates. The others are marginalized out.

    Returns
    -------
    ndarray of shape (N_1, ..., N_k)

    Examples
    --------
    >>> mixture_table(np.ones(1), np.array([[0.25]]), np.array([0.25]), [cell_edges(2)]).round(3)
    array([0.841, 0.159])
    """
    validate_positive("sigma", sigma, ndim=1)
    if np.shape(mu) != (len(alpha), len(sigma)) or not 1 <= len(edges) <= len(sigma):
        raise InputError(
            f"mu must have shape (len(alpha), len(sigma)) = {len(alpha), len(sigma)}, and edges 1 "
            f"to {len(sigma)} entries; got mu.shape={np.shape(mu)}, len(edges)={len(edges)}."
        )
    *leading, last = (
        _integrate_normal((edge - mu[:, [j]]) / sigma[j]) for j, edge in enumerate(edges)
    )
    probabilities = np.asarray(alpha)
    for factor in leading:
        probabilities = np.einsum("k...,kc->k...c", probabilities, factor)
    return np.tensordot(probabilities, last, axes=(0, 0))


def confining_scale(levels: int, accuracy: float) -> float:
    """Return sigma* of an unsmoothed coordinate in the proof of Theorem 4.2.

    Parameters
    ----------
    levels : int
        The number of levels, N.
    accuracy : float
        The approximation error sigma_n^beta, between 0 and 1.

    Returns
    -------
    float
        ``1 / (8 N sqrt(log(1 / accuracy)))``.

    Examples
    --------
    >>> round(confining_scale(4, accuracy=0.1), 4)
    0.0206
    """
    validate_counts("levels", levels)
    if validate_positive("accuracy", accuracy) >= 1:
        raise InputError(f"accuracy must be less than 1; got accuracy={accuracy!r}.")
    return 1 / (8 * levels * math.sqrt(-math.log(accuracy)))


def leakage(levels: int, sigma: float, shift: float = 0.0) -> float:
    """Return the probability that a normal component falls outside its cell (Lemma 5.13).

    Parameters
    ----------
    levels : int
        The number of levels, N. The cell is an interior one, of width 1 / N.
    sigma : float
        The component's standard deviation.
    shift : float, default 0
        The offset of its mean from the cell's midpoint.

    Returns
    -------
    float

    Examples
    --------
    >>> round(leakage(4, confining_scale(4, accuracy=0.1), shift=1 / 16), 4)
    0.0012
    """
    validate_counts("levels", levels)
    validate_positive("sigma", sigma)
    half_width = 1 / (2 * levels)
    return float(ndtr((shift - half_width) / sigma) + ndtr((-shift - half_width) / sigma))


def count_cells(codes: ArrayLike, shape: Sequence[int]) -> FloatArray:
    """Return the contingency table of rows of level indices.

    Parameters
    ----------
    codes : array-like of int, shape (n, d)
        Column j holds indices from 0 to ``shape[j] - 1``.
    shape : sequence of d int
        The number of levels of each column.

    Returns
    -------
    ndarray of shape `shape`
        The number of rows in each cell.

    Examples
    --------
    >>> count_cells([[0, 1], [0, 1], [1, 0]], shape=(2, 2)).tolist()
    [[0.0, 2.0], [1.0, 0.0]]
    """
    try:
        cell_indices = np.ravel_multi_index(tuple(np.asarray(codes).T), shape)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"Column j of codes must hold integers from 0 to shape[j] - 1, where {shape=}: {error}."
        ) from error
    return np.bincount(cell_indices, minlength=math.prod(shape)).reshape(shape).astype(float)


def _integrate_normal(edges: FloatArray) -> FloatArray:
    """Return standard normal probabilities between consecutive `edges` on the last axis."""
    # Differences of the CDF cancel to 0 in the upper tail, so use the survival function there.
    return np.where(edges[..., :-1] > 0, -np.diff(ndtr(-edges)), np.diff(ndtr(edges)))
