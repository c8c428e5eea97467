"""Detect conventional missing-value codes, such as -9, 99 and 999, in a numeric column."""

import re

import numpy as np
import pandas as pd

from mixdc.exceptions import InputError
from mixdc.preprocessing.numeric_kinds import has_boundary_mass
from mixdc.preprocessing.values import count_unique_values, to_numbers

_CONVENTIONAL_CODE = re.compile(
    r"-[1-9]|[7-9]"
    r"|-?(9+[5-9]|77+|88+|666+|99+\.9+)"
    r"|-(11+|66|100+)"
)
_MAX_CODE_COUNT = 10  # At each end of a column.
_NEIGHBOR_ROW_COUNT = 10  # The density next to a gap is estimated from this many rows.
# A gap is significant if that density would have put this many rows in it.
_MIN_EXPECTED_ROW_COUNT = 10
_MIN_NEGATIVE_GAP = 5
# The gap to a code, over the range of the other values.
_FAR_GAP_RATIO, _NEAR_GAP_RATIO = 2, 0.05


def validate_no_missing_codes(
    data: pd.Series | pd.DataFrame, counts: np.ndarray | None = None
) -> None:
    """Raise one `InputError` for all codes in numeric columns. `counts` holds row frequencies."""
    counts = np.ones(len(data)) if counts is None else counts
    findings, example = [], None
    for name, series in pd.DataFrame(data).items():
        values, frequencies = count_unique_values(to_numbers(series), counts)
        is_code = find_missing_codes(values, frequencies)
        if is_code.any():
            codes = list(map(_format_code, values[is_code]))
            occurrences = " and ".join(
                f"{code} in {count:,.0f} row{'s' * int(count != 1)}"
                for code, count in zip(codes, frequencies[is_code], strict=True)
            )
            findings.append(f"Column {name!r} holds {occurrences}.")
            example = example or (f"data[{name!r}]", codes)
    if example:
        column, codes = example
        raise InputError(
            f"{' '.join(findings)} Such values, far from the rest of a column, are usually "
            f"missing-value codes. Either mark them missing, as in {column} = {column}.mask("
            f"{column}.isin([{', '.join(codes)}])) or --missing={codes[0]}, or declare the "
            "column's kind to keep them, with columns={name: kind} or --kind NAME=KIND."
        )


def find_missing_codes(values: np.ndarray, frequencies: np.ndarray) -> np.ndarray:
    """Return the mask of codes among sorted unique `values`.

    Codes are conventional values at either end of the column, at least one of them repeated, that
    are separated from the other values.
    """
    indices = np.arange(len(values))
    low_count = _count_conventional_values(values, is_lower_end=True)
    high_count = _count_conventional_values(values[::-1], is_lower_end=False)
    low_count = _count_separated_values(values, frequencies, low_count)
    high_count = _count_separated_values(values[::-1], frequencies[::-1], high_count)
    return (indices < low_count) | (indices >= len(values) - high_count)


def _format_code(value: float) -> str:
    # Seven digits recover a decimal such as 999.9 from single precision.
    return f"{value:.7g}" if value % 1 else f"{value:.0f}"


def _count_conventional_values(values: np.ndarray, is_lower_end: bool) -> int:
    """Count the leading values that are conventional codes, leaving at least two other values."""
    count = 0
    for value in values[:-2][:_MAX_CODE_COUNT]:
        # A minimum such as 8 or 97 is common in real data, as is a negative maximum.
        is_plausible = (value < 0 or value >= 99) if is_lower_end else value > 0
        if not (is_plausible and _CONVENTIONAL_CODE.fullmatch(_format_code(value))):
            break
        count += 1
    return count


def _count_separated_values(
    values: np.ndarray, frequencies: np.ndarray, candidate_count: int
) -> int:
    """Return the length of the longest prefix of candidates that is separated from the rest."""
    for count in range(candidate_count, 0, -1):
        if frequencies[:count].max() < 2:
            break
        gap = abs(values[count] - values[count - 1])
        rest, is_spike = values[count:], has_boundary_mass(frequencies[count - 1 :])
        # In an otherwise non-negative column the sign separates a code, unless the code continues
        # a tail or belongs to a scale that is symmetric about zero.
        is_symmetric = values[0] == -values[-1]
        if values[count - 1] < 0 <= values[candidate_count] and not is_symmetric:
            if rest[0] > 0 or (rest[0] == 0 and is_spike) or gap >= _MIN_NEGATIVE_GAP:
                return count
        # Below a right-skewed amount, distance is a ratio and not a fraction of the range.
        if is_spike and 0 < values[count - 1] <= min(gap, rest[0]):
            return count
        if values[0] in (7, 8) and rest.min() != 1:
            continue  # Without a 9, these are codes only on a rating scale.
        rest_range = np.ptp(rest)
        is_far = gap > _FAR_GAP_RATIO * rest_range
        # Nearer the data, real values are often conventional too: 8 cylinders, 88 years.
        is_rating = values[0] == 8 and gap > 2
        is_typical = abs(values[0]) % 10 == 9 or abs(values[0]) % 100 == 98 or is_rating
        is_near = is_typical and len(rest) > 2 and gap >= _NEAR_GAP_RATIO * rest_range
        if (is_far or is_near) and _is_gap_significant(values, frequencies, count):
            return count
    return 0


def _is_gap_significant(values: np.ndarray, frequencies: np.ndarray, count: int) -> bool:
    """Return whether the density on both sides predicts many rows in the gap after `count`."""
    neighbor_count = int(np.cumsum(frequencies[count:]).searchsorted(_NEIGHBOR_ROW_COUNT)) + 1
    neighbors = slice(count, count + max(neighbor_count, 2))
    step = np.abs(np.diff(values[neighbors])).min()
    neighbor_density = frequencies[neighbors].sum() / (np.ptp(values[neighbors]) + step)
    density = min(neighbor_density, frequencies[:count].sum() / step)
    empty_length = abs(values[count] - values[count - 1]) - step
    return bool(density * empty_length >= _MIN_EXPECTED_ROW_COUNT)
