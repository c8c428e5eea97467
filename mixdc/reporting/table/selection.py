"""Select the columns that a report fits, and the rows that it compares with the fit."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pandas as pd

from mixdc._validation import validate_known_names
from mixdc.exceptions import InputError
from mixdc.inference import unusable_columns

_MAX_EXPANDED_ROW_COUNT = 10**6


@dataclass(frozen=True)
class Respondents:
    """One row per respondent, with survey weights of shape (len(rows),)."""

    rows: pd.DataFrame
    weights: np.ndarray


def select_columns(
    data: pd.DataFrame,
    declared_names: Collection[str],
    *,
    target: str = "",
    weights: str = "",
    survey_weights: str = "",
) -> tuple[pd.DataFrame, list[str]]:
    """Return `data` without the columns that cannot be fitted, and the reason for each."""
    weight_names = [name for name in (weights, survey_weights) if name]
    validate_known_names(filter(None, [target, *weight_names]), list(data))
    if target in weight_names:
        raise InputError(f"Column {target!r} cannot be both the target and the weights.")
    candidates = data.drop(columns=weight_names)
    reasons = unusable_columns(candidates, declared_names, _read_counts(data, weights))
    if target in reasons:
        raise InputError(f"The target cannot be fitted. {reasons[target]}")
    usable_count = candidates.shape[1] - len(reasons)
    if usable_count == 0:
        raise InputError(f"No column can be fitted. {' '.join(reasons.values())}")
    if target and usable_count == 1:
        raise InputError(f"The target {target!r} needs at least one other usable column.")
    return data.drop(columns=list(reasons)), list(reasons.values())


def select_respondents(
    data: pd.DataFrame, *, weights: str, survey_weights: str, seed: int
) -> Respondents:
    """Repeat each row by its frequency. Above a million rows, return a random subset."""
    counts = _read_counts(data, weights)
    if counts is not None:
        probability = min(_MAX_EXPANDED_ROW_COUNT / counts.sum(), 1)
        repeats = np.random.default_rng(seed).binomial(counts.astype(int), probability)
        data = data.iloc[np.repeat(np.arange(len(data)), repeats)]
    row_weights = data[survey_weights].to_numpy(float) if survey_weights else np.ones(len(data))
    is_included = row_weights > 0
    return Respondents(data[is_included].reset_index(drop=True), row_weights[is_included])


def validate_min_cell_count(min_cell_count: int, data: pd.DataFrame, weights: str) -> None:
    """Raise `InputError` unless `min_cell_count` leaves something to report about `data`."""
    if not isinstance(min_cell_count, int) or min_cell_count < 1:
        raise InputError(f"min_cell_count must be a positive integer; got {min_cell_count!r}.")
    counts = _read_counts(data, weights)
    row_count = len(data) if counts is None else int(counts.sum())
    if row_count < 2 * min_cell_count:
        raise InputError(
            f"A report with {min_cell_count=} needs at least {2 * min_cell_count} rows; got "
            f"{row_count}. Lower it with --min-cell-count."
        )


def _read_counts(data: pd.DataFrame, weights: str) -> np.ndarray | None:
    if not weights:
        return None
    counts = pd.to_numeric(data[weights], errors="coerce").to_numpy(float, na_value=np.nan)
    if not np.all((counts >= 0) & (counts % 1 == 0)):
        raise InputError(
            f"--weights must name a column of non-negative integers; {weights!r} holds other "
            "values. Use --survey-weights for sampling weights."
        )
    return counts
