"""The array type of `mixdc.theory`, and validation of its numeric arguments."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mixdc.exceptions import InputError

type FloatArray = NDArray[np.float64]


def validate_positive(name: str, value: ArrayLike, ndim: int = 0) -> FloatArray:
    """Return `value` as an array of `ndim` dimensions (0 or 1), finite and positive."""
    expected = "a list of finite positive numbers" if ndim else "one finite positive number"
    try:
        array = np.asarray(value, dtype=np.float64)
    except TypeError, ValueError:
        array = np.array(np.nan)
    if array.ndim != ndim or not np.all(np.isfinite(array) & (array > 0)):
        raise InputError(f"{name} must be {expected}; got {name}={value!r}.")
    return array


def validate_counts(name: str, value: ArrayLike, ndim: int = 0) -> FloatArray:
    """Return `value` as an array of `ndim` dimensions (0 or 1) that holds positive integers."""
    array = validate_positive(name, value, ndim)
    if np.any(array % 1):
        expected = "a list of integers" if ndim else "an integer"
        raise InputError(f"{name} must be {expected}; got {name}={value!r}.")
    return array
