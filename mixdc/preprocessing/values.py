"""Convert between a pandas column of any dtype and floats or level codes."""

import reprlib
from collections.abc import Hashable, Sequence
from decimal import Decimal
from numbers import Real
from typing import TypeGuard

import numpy as np
import pandas as pd

from mixdc.exceptions import InputError

MAX_MAGNITUDE = 1e100  # Squares and products of such numbers are finite.
MAX_INTEGER = 1e15  # Half-integers up to this magnitude are exact in float64.

type Dtype = np.dtype | pd.api.extensions.ExtensionDtype


def is_number(value: object) -> TypeGuard[float]:
    return isinstance(value, Real | Decimal | np.bool_)


def are_integers(values: np.ndarray) -> bool:
    return bool(np.all((values % 1 == 0) & (np.abs(values) <= MAX_INTEGER)))


def find_missing(series: pd.Series) -> np.ndarray:
    """Return the mask of missing cells, including the NaNs that Arrow does not count as null."""
    if series.dtype.kind == "f":
        return np.isnan(series.to_numpy(dtype=float, na_value=np.nan))
    return series.isna().to_numpy()


def factorize_values(series: pd.Series) -> tuple[np.ndarray, list[Hashable]]:
    """Return each cell's index into the unique values (-1 if missing), and those values."""
    try:
        codes, unique_values = pd.factorize(series)
    except (TypeError, NotImplementedError) as error:
        raise InputError(
            f"Column {series.name!r} holds lists or other compound values. "
            "Give each cell one number or label."
        ) from error
    return codes, unique_values.tolist()


def holds_numbers(series: pd.Series) -> bool:
    """Return whether the cells are numbers, as opposed to booleans, categories or other labels."""
    if not pd.api.types.is_object_dtype(series.dtype):
        return series.dtype.kind in "iuf" or pd.api.types.infer_dtype(series) == "decimal"
    unique_values = factorize_values(series)[1]
    is_boolean = all(isinstance(value, bool | np.bool_) for value in unique_values)
    return not is_boolean and all(map(is_number, unique_values))


def count_unique_values(numbers: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the sorted unique values other than NaN, and the sum of `counts` for each."""
    is_observed = ~np.isnan(numbers)
    if np.all(counts == 1):  # A sort is much faster than an argsort.
        return np.unique(numbers[is_observed], return_counts=True)
    values, codes = np.unique(numbers[is_observed], return_inverse=True)
    return values, np.bincount(codes, counts[is_observed])


def to_numbers(series: pd.Series, allow_infinite: bool = False) -> np.ndarray:
    """Return the cells as floats, with NaN for missing cells."""
    if series.dtype.kind in "biuf":
        numbers = series.to_numpy(dtype=float, na_value=np.nan)
    else:
        codes, unique_values = factorize_values(series)
        for value in unique_values:
            if not is_number(value):
                raise InputError(
                    f"Column {series.name!r} holds {reprlib.repr(value)}, where a number is "
                    "expected. Correct it, mark it missing, or declare another kind when fitting."
                )
        numbers = np.array([*unique_values, np.nan], dtype=float)[codes]
    if not allow_infinite and np.any(np.abs(numbers) > MAX_MAGNITUDE):
        raise InputError(
            f"Column {series.name!r} holds infinite values, or magnitudes above {MAX_MAGNITUDE:g}. "
            "Mark them missing, or change the units."
        )
    return numbers


def to_codes(series: pd.Series, levels: Sequence[Hashable]) -> np.ndarray:
    """Return each cell's index into `levels` as a float, with NaN for missing cells."""
    codes, unique_values = factorize_values(series)
    level_index: dict[Hashable, float] = {
        _normalize_level_key(level): index for index, level in enumerate(levels)
    }
    level_index |= {level: index for index, level in enumerate(levels)}
    indices = [
        level_index.get(value, level_index.get(_normalize_level_key(value), np.nan))
        for value in unique_values
    ]
    for value, index in zip(unique_values, indices, strict=True):
        if np.isnan(index) and pd.isna(value) is not True:
            raise InputError(
                f"Column {series.name!r} holds {reprlib.repr(value)}, which is not among its "
                f"levels {reprlib.repr(list(levels))}. Correct it, or declare every level when "
                "fitting, as in columns={name: mixdc.Ordinal(levels)} or mixdc.Nominal(levels)."
            )
    return np.array([*indices, np.nan])[codes]


def _normalize_level_key(value: Hashable) -> Hashable:
    """Return a key under which a number matches its level regardless of type and precision."""
    if not is_number(value):
        return value
    return float(np.float32(value)) if abs(value) < 2**23 and value % 1 else float(value)


def to_object_array(values: Sequence[object]) -> np.ndarray:
    """Return a one-dimensional object array, even if the values are tuples."""
    return np.fromiter(values, dtype=object, count=len(values))


def cast_values(values: np.ndarray, dtype: Dtype) -> pd.Series:
    """Return `values` in `dtype`, or in a wider dtype if the cast would change any of them."""
    series = pd.Series(values, dtype=values.dtype)
    if isinstance(dtype, pd.CategoricalDtype):
        can_cast = series.isin(dtype.categories).all()
    elif dtype.kind in "biuf":
        can_cast = _can_cast_losslessly(series.infer_objects(), get_numpy_dtype(dtype))
    else:  # Text, dates or intervals: the values must have the dtype's own element type.
        infer_type = pd.api.types.infer_dtype
        element_type = infer_type(pd.Series([], dtype=dtype), skipna=False)
        is_object = pd.api.types.is_object_dtype(dtype)
        can_cast = is_object or element_type == infer_type(series.infer_objects())
    return series.astype(dtype) if can_cast or series.empty else series.infer_objects()


def get_numpy_dtype(dtype: Dtype) -> np.dtype:
    """Return the NumPy dtype that stores a numeric, possibly nullable, dtype."""
    return np.dtype(getattr(dtype, "numpy_dtype", dtype.type))


def fill_missing(series: pd.Series, values: pd.Series) -> pd.Series:
    """Return `series` with `values` in its missing cells, in its own dtype if that holds them."""
    is_missing = find_missing(series)
    is_float = isinstance(series.dtype, np.dtype) and series.dtype.kind == "f"
    dtype = float if is_float and values.dtype.kind in "iuf" else object
    merged = series.to_numpy(dtype=dtype, copy=True)
    merged[is_missing] = values.to_numpy(dtype=dtype)
    filled = cast_values(merged, series.dtype)
    # The dtype of a column with no observed value is usually a pandas default, not a choice.
    ignores_dtype = is_missing.all() and (filled.dtype != series.dtype or series.dtype == object)
    return (values if ignores_dtype else filled).set_axis(series.index)


def _can_cast_losslessly(series: pd.Series, dtype: np.dtype) -> bool:
    if series.dtype.kind not in "biuf" or (series.dtype.kind == "b") != (dtype.kind == "b"):
        return False
    with np.errstate(all="ignore"):
        numbers = series.to_numpy()
        tolerance = np.finfo(dtype).eps if dtype.kind == "f" else 0
        return np.allclose(numbers.astype(dtype), numbers, rtol=tolerance, atol=0)
