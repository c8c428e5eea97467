"""Distances between arrays of cell probabilities, scaled as in the paper.

A density enters as its probabilities on a fine grid.
"""

import numpy as np
from scipy.special import rel_entr

from mixdc.exceptions import InputError
from mixdc.theory._arrays import FloatArray


def total_variation(p: FloatArray, q: FloatArray) -> FloatArray:
    """Return the paper's d_TV: the L1 distance, which is at most 2.

    Parameters
    ----------
    p : ndarray of shape (N_1, ..., N_d)
        Cell probabilities.
    q : ndarray of shape (..., N_1, ..., N_d)
        Cell probabilities, with any leading batch axes.

    Returns
    -------
    ndarray of shape (...)
        The sum of ``|p - q|`` over the cells.

    Examples
    --------
    >>> total_variation(np.array([1.0, 0.0]), np.array([[0.0, 1.0], [0.25, 0.75]]))
    array([2. , 1.5])
    """
    cell_axes = _get_cell_axes(p, q)
    return np.abs(p - q).sum(axis=cell_axes)


def hellinger(p: FloatArray, q: FloatArray) -> FloatArray:
    """Return the Hellinger distance d_H, without a factor 1/2 under the root.

    Parameters
    ----------
    p : ndarray of shape (N_1, ..., N_d)
        Cell probabilities.
    q : ndarray of shape (..., N_1, ..., N_d)
        Cell probabilities, with any leading batch axes.

    Returns
    -------
    ndarray of shape (...)
        The Euclidean distance between ``sqrt(p)`` and ``sqrt(q)``, at most ``sqrt(2)``.

    Examples
    --------
    >>> float(hellinger(np.array([1.0, 0.0]), np.array([0.25, 0.75])).round(6))
    1.0
    """
    cell_axes = _get_cell_axes(p, q)
    return np.sqrt(((np.sqrt(p) - np.sqrt(q)) ** 2).sum(axis=cell_axes))


def kullback_leibler(p: FloatArray, q: FloatArray) -> FloatArray:
    """Return the Kullback-Leibler divergence KL(p || q), in nats.

    Parameters
    ----------
    p : ndarray of shape (N_1, ..., N_d)
        Cell probabilities.
    q : ndarray of shape (..., N_1, ..., N_d)
        Cell probabilities, with any leading batch axes.

    Returns
    -------
    ndarray of shape (...)
        The mean of ``log(p / q)`` under `p`.

    Examples
    --------
    >>> float(kullback_leibler(np.array([1.0, 0.0]), np.array([0.5, 0.5])).round(4))
    0.6931
    """
    cell_axes = _get_cell_axes(p, q)
    return rel_entr(p, q).sum(axis=cell_axes)


def _get_cell_axes(p: FloatArray, q: FloatArray) -> tuple[int, ...]:
    """Return the trailing axes of `q` that index the cells of `p`."""
    if q.shape[-p.ndim :] != p.shape:
        raise InputError(f"q.shape must end with p.shape={p.shape}; got q.shape={q.shape}.")
    return tuple(range(-p.ndim, 0))
