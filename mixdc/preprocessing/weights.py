"""Validate the weights of rows: frequencies (`weights`) and `survey_weights`."""

from collections.abc import Hashable

import numpy as np
import pandas as pd

from mixdc._validation import validate_known_names
from mixdc.exceptions import InputError
from mixdc.preprocessing.values import to_numbers

MAX_TOTAL_WEIGHT = 10**9


def extract_column(table: pd.DataFrame, argument: object) -> tuple[pd.DataFrame, object, Hashable]:
    """Resolve an argument that is an array or a column name: (other columns, values, name)."""
    if argument is None or pd.api.types.is_list_like(argument):
        return table, argument, None
    validate_known_names([argument], list(table))
    return table.drop(columns=[argument]), table[argument], argument


def validate_alignment(values: object, index: pd.Index, argument_name: str) -> pd.Series:
    """Return an argument that has one value for each row as a Series named `argument_name`."""
    if (shape := np.asarray(values).shape) != (len(index),):
        raise InputError(
            f"`{argument_name}` must have shape {(len(index),)}, one value for each row of the "
            f"table; got {shape}."
        )
    if isinstance(values, pd.Series) and not values.index.equals(index):
        raise InputError(
            f"`{argument_name}` and the table have different indexes. Align them, or pass an array."
        )
    return pd.Series(values, name=argument_name)


def validate_frequencies(weights: object, index: pd.Index, name: Hashable) -> np.ndarray:
    """Return `weights` as int64 of shape (rows,), or ones if it is None."""
    if weights is None:
        return np.ones(len(index), dtype=np.int64)
    counts = _convert_weights(weights, index, "weights", name)
    is_invalid = ~((counts >= 0) & (counts % 1 == 0))
    if is_invalid.any():
        raise InputError(
            f"`weights` are row frequencies and must be non-negative integers; got "
            f"{counts[is_invalid][0]}. Pass sampling weights as `survey_weights`, without rounding."
        )
    if not 0 < counts.sum() <= MAX_TOTAL_WEIGHT:
        raise InputError(
            f"The sum of `weights` must be from 1 to {MAX_TOTAL_WEIGHT:,}; got {counts.sum():g}."
        )
    return counts.astype(np.int64)


def validate_survey_weights(weights: object, index: pd.Index, name: Hashable) -> np.ndarray:
    """Return `weights` as floats of shape (rows,), scaled so that the positive ones have mean 1."""
    values = _convert_weights(weights, index, "survey_weights", name)
    is_invalid = ~np.isfinite(values) | (values < 0)
    if is_invalid.any():
        first = is_invalid.argmax()
        raise InputError(
            f"`survey_weights` must be finite, non-negative and not missing; got {values[first]} "
            f"at index {index[first]}, and {is_invalid.sum():,} such values in all. Correct them, "
            "or set them to 0 to exclude their rows."
        )
    if not values.any():
        raise InputError("`survey_weights` are all 0. At least one must be positive.")
    values = values / values.max()  # The sum could overflow.
    return values / values[values > 0].mean()


def compute_effective_sample_size(weights: np.ndarray) -> float:
    """Return Kish's effective sample size, (Σw)² / Σw²."""
    return float(weights.sum() ** 2 / (weights @ weights))


def _convert_weights(
    weights: object, index: pd.Index, argument_name: str, column_name: Hashable
) -> np.ndarray:
    series = validate_alignment(weights, index, argument_name)
    series.name = argument_name if column_name is None else column_name
    return to_numbers(series, allow_infinite=argument_name == "survey_weights")
