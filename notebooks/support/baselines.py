"""Two classical estimators of cell probabilities: relative frequencies and a product kernel.

Both take a contingency table with one axis for each ordered column. A continuous column
enters as an axis of fine bins.
"""

from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import toeplitz
from scipy.optimize import minimize

from mixdc import InputError

type FloatArray = NDArray[np.float64]

# In cells. At this bandwidth an adjacent level has weight e^-10, so the axis is unsmoothed.
_MIN_BANDWIDTH = 0.1
# Below this sum of kernel weights, subtracting a row's own weight leaves only rounding error.
_MIN_LEAVE_ONE_OUT_WEIGHT = 1e-13
# Keeps products of kernel weights out of the subnormal range, where arithmetic is slow.
_MIN_LOG_WEIGHT = -60.0
_GRID_SEARCH_SIZE = 12


class KernelEstimate(NamedTuple):
    """The result of `fit_product_kernel`.

    Attributes
    ----------
    table : ndarray of shape (N_1, ..., N_d)
        The cell probabilities.
    bandwidths : ndarray of shape (d,)
        The selected bandwidth of each axis, in cells.
    """

    table: FloatArray
    bandwidths: FloatArray


def estimate_frequencies(counts: FloatArray) -> FloatArray:
    """Return the frequency estimator: `counts` divided by their sum.

    Examples
    --------
    >>> estimate_frequencies(np.array([1.0, 3.0]))
    array([0.25, 0.75])
    """
    return counts / counts.sum()


def fit_product_kernel(counts: FloatArray, continuous: Sequence[int] = ()) -> KernelEstimate:
    """Fit the product kernel estimator whose bandwidths maximize the leave-one-out likelihood.

    Each kernel is normalized on its grid, so the estimate sums to 1.

    Parameters
    ----------
    counts : ndarray of shape (N_1, ..., N_d)
        The contingency table.
    continuous : sequence of int, optional
        The axes that use a normal kernel. The others use the geometric kernel exp(-|k - l| / h).

    Returns
    -------
    KernelEstimate

    Examples
    --------
    >>> estimate = fit_product_kernel(np.array([2.0, 1.0, 0.0, 1.0]))
    >>> bool(estimate.table[2] > 0)
    True
    """
    if counts.sum() < 2:
        raise InputError(f"Cross-validation requires counts.sum() >= 2; got {counts.sum():g}.")

    def compute_loss(log_bandwidths: FloatArray) -> float:
        return -compute_leave_one_out_score(counts, np.exp(log_bandwidths), continuous)

    bounds = [(np.log(_MIN_BANDWIDTH), np.log(10 * level_count)) for level_count in counts.shape]
    # The loss can have two local minima per axis, so a coordinate-wise grid search sets the start.
    initial = np.log(np.maximum(np.array(counts.shape) / 20, 1.0))
    for axis, (lower, upper) in enumerate(bounds):
        candidates = np.tile(initial, (_GRID_SEARCH_SIZE, 1))
        candidates[:, axis] = np.linspace(lower, upper, _GRID_SEARCH_SIZE)
        initial = min(candidates, key=compute_loss)
    result = minimize(
        compute_loss, initial, method="L-BFGS-B", bounds=bounds, options={"eps": 1e-5}
    )
    bandwidths = np.exp(result.x)
    smoothed = _apply_kernels(counts, _build_kernels(counts.shape, bandwidths, continuous))
    return KernelEstimate(estimate_frequencies(smoothed), bandwidths)


def compute_leave_one_out_score(
    counts: FloatArray, bandwidths: FloatArray, continuous: Sequence[int] = ()
) -> float:
    """Return the mean log probability of each row's cell under the estimate from the other rows."""
    kernels = _build_kernels(counts.shape, bandwidths, continuous)
    own_weights = reduce(np.multiply.outer, [np.diag(kernel) for kernel in kernels])
    is_observed = counts > 0
    other_weights = (_apply_kernels(counts, kernels) - own_weights)[is_observed]
    probabilities = np.maximum(other_weights, _MIN_LEAVE_ONE_OUT_WEIGHT) / (counts.sum() - 1)
    return float(np.average(np.log(probabilities), weights=counts[is_observed]))


def _build_kernels(
    shape: Sequence[int], bandwidths: FloatArray, continuous: Sequence[int]
) -> list[FloatArray]:
    """Return one row-stochastic matrix per axis, whose row k is the kernel centered at level k."""
    kernels = []
    for axis, level_count in enumerate(shape):
        distances = np.arange(level_count) / bandwidths[axis]
        log_weights = -(distances**2) / 2 if axis in continuous else -distances
        weights = toeplitz(np.exp(np.maximum(log_weights, _MIN_LOG_WEIGHT)))
        kernels.append(weights / weights.sum(axis=1, keepdims=True))
    return kernels


def _apply_kernels(counts: FloatArray, kernels: list[FloatArray]) -> FloatArray:
    # Each product moves the first axis to the end, so d products restore the axis order.
    for kernel in kernels:
        counts = np.tensordot(counts, kernel, axes=(0, 0))
    return counts
