"""Infer a column's kind from its values. docs/columns.md states the rules."""

import reprlib
from collections.abc import Collection, Hashable, Sequence

import numpy as np
import pandas as pd

from mixdc.exceptions import InputError
from mixdc.preprocessing.dates import holds_dates, infer_date_kind, to_local_times
from mixdc.preprocessing.identifiers import (
    has_area_code_name,
    has_identifier_name,
    is_panel_key,
    is_row_number,
    is_sorted_key,
)
from mixdc.preprocessing.kinds import KINDS, Continuous, Count, Kind, Nominal, Ordinal
from mixdc.preprocessing.labels import sort_labels
from mixdc.preprocessing.numeric_kinds import MAX_RATING_LEVEL_COUNT, infer_numeric_kind
from mixdc.preprocessing.tables import convert_to_pandas
from mixdc.preprocessing.values import (
    are_integers,
    count_unique_values,
    factorize_values,
    find_missing,
    holds_numbers,
    is_number,
    to_numbers,
)

_MAX_FILLED_RANGE = 1000  # A declared ordinal of wider range has only the observed levels.
_MAX_UNREPEATED_LABEL_COUNT = 20  # More labels than this must average two rows each.
_MAX_AREA_COUNT = 100  # Enough for states or departments, but not for counties or postal codes.


def infer_kind(series: pd.Series, counts: np.ndarray | None = None, warps: bool = True) -> Kind:
    """Infer the kind of a column, as `mixdc.fit` does when it is not declared.

    Parameters
    ----------
    series : pandas.Series of shape (n,)
        The column.
    counts : numpy.ndarray of shape (n,), optional
        The frequency of each row. The default is 1.
    warps : bool, default True
        Whether the model warps its columns, which restricting them to positive values requires.

    Returns
    -------
    Continuous, Count, Date, Ordinal or Nominal

    Raises
    ------
    InputError
        If no kind suits the column, as for an identifier or free text.

    Examples
    --------
    >>> import pandas as pd
    >>> from mixdc.inference import infer_kind
    >>> infer_kind(pd.Series([1, 2, 2, 4]))
    Ordinal(levels=(1, 2, 3, 4))
    """
    validate_has_values(series)
    counts = np.ones(len(series)) if counts is None else counts
    if isinstance(series.dtype, pd.CategoricalDtype) and series.dtype.ordered:
        return complete_kind(series, "ordinal")
    if holds_numbers(series):
        return _infer_kind_of_numbers(series, counts, warps)
    labels = factorize_values(series)[1]
    if all(isinstance(label, bool | np.bool_) for label in labels):
        return Ordinal([False, True])
    if holds_dates(series):
        return infer_date_kind(series)
    _validate_label_types(series, labels)
    _validate_label_count(series.name, len(labels), counts[series.notna()].sum())
    levels = _find_levels(series)
    ordered_levels = sort_labels(levels) if len(levels) > 1 else None
    return Ordinal(ordered_levels) if ordered_levels else complete_kind(series, "nominal")


def complete_kind(series: pd.Series, declared: Kind | str) -> Kind:
    """Convert a declared kind to an object, taking any levels that it lacks from the column.

    Parameters
    ----------
    series : pandas.Series of shape (n,)
        The column.
    declared : str or kind
        A kind, which is returned unchanged, or its name.

    Returns
    -------
    Continuous, Count, Date, Ordinal or Nominal

    Examples
    --------
    >>> import pandas as pd
    >>> from mixdc.inference import complete_kind
    >>> complete_kind(pd.Series([3, 1, 3]), "nominal")
    Nominal(levels=(1, 3))
    """
    if isinstance(declared, Kind):
        return declared
    if not isinstance(declared, str) or declared not in KINDS:
        raise InputError(
            f"Column {series.name!r} cannot be of kind {declared!r}. Choose from {list(KINDS)}, "
            "or give an object such as mixdc.Ordinal(levels)."
        )
    if declared in ("continuous", "count"):
        return Continuous() if declared == "continuous" else Count()
    if declared == "date":
        return infer_date_kind(series)
    levels = _find_ordered_levels(series) if declared == "ordinal" else _find_levels(series)
    try:
        return Ordinal(levels) if declared == "ordinal" else Nominal(levels)
    except InputError as error:
        raise InputError(f"Column {series.name!r}: {error}") from None


def unusable_columns(
    data: pd.DataFrame,
    columns: Collection[Hashable] | None = None,
    counts: np.ndarray | None = None,
) -> dict[Hashable, str]:
    """List empty columns, and undeclared columns that no kind suits or that number rows.

    Parameters
    ----------
    data : pandas.DataFrame of shape (n, d)
        The table.
    columns : collection of hashable, optional
        The names of the columns whose kinds are declared.
    counts : numpy.ndarray of shape (n,), optional
        The frequency of each row. The default is 1.

    Returns
    -------
    dict
        The reason for each unusable column, by name. A reason quotes no cell.

    Examples
    --------
    >>> import pandas as pd
    >>> from mixdc.inference import unusable_columns
    >>> unusable_columns(pd.DataFrame({"age": [31, 45], "notes": [None, None]}))
    {'notes': "Column 'notes' has no values. Drop it."}
    """
    counts = np.ones(len(data)) if counts is None else np.asarray(counts, dtype=float)
    reasons = {}
    for name, series in convert_to_pandas(data).items():
        try:
            validate_has_values(series)
            if columns is not None and name in columns:
                continue
            if isinstance(infer_kind(series, counts), Count):
                numbers = to_numbers(series)
                is_key = name == data.columns[0] and counts.max() == 1 and is_sorted_key(numbers)
                if is_key or is_row_number(*count_unique_values(numbers, counts)):
                    reasons[name] = f"Column {name!r} numbers the rows, like an identifier."
        except InputError as error:
            reasons[name] = str(error)
    return reasons


def validate_has_values(series: pd.Series) -> None:
    """Raise `InputError` if every cell of `series` is missing."""
    if find_missing(series).all():
        raise InputError(f"Column {series.name!r} has no values. Drop it.")


def _infer_kind_of_numbers(series: pd.Series, counts: np.ndarray, warps: bool) -> Kind:
    values, frequencies = count_unique_values(to_numbers(series), counts)
    kind = infer_numeric_kind(values, frequencies, warps)
    if not are_integers(values):
        return kind
    # A name such as party_id may also belong to a rating scale.
    is_rating = isinstance(kind, Ordinal) and len(kind.levels) <= MAX_RATING_LEVEL_COUNT
    if has_area_code_name(series.name) or (has_identifier_name(series.name) and not is_rating):
        _validate_label_count(series.name, len(values), frequencies.sum())
        return Nominal(values.astype(int))
    if holds_dates(series):
        return infer_date_kind(series)
    if is_panel_key(series, values, frequencies):
        raise InputError(
            f"Column {series.name!r} holds {len(values):,} integers that repeat equally often, "
            "like the identifier of a panel. Drop it, or declare its kind to keep it."
        )
    return kind


def _validate_label_types(series: pd.Series, labels: list[Hashable]) -> None:
    if series.dtype.kind in "mc" or any(hasattr(label, "strftime") for label in labels):
        raise InputError(
            f"Column {series.name!r} holds durations, times of day, complex numbers, or dates "
            f"mixed with other values ({series.dtype}). Convert it to real numbers, or drop it."
        )
    non_numbers = [label for label in labels if not is_number(label)]
    if 0 < len(non_numbers) < len(labels) and not isinstance(series.dtype, pd.CategoricalDtype):
        error = InputError(
            f"Column {series.name!r} holds both numbers and text. "
            "Correct the text, mark it missing, or declare the column nominal."
        )
        # A note appears in a traceback but not in `str(error)`, which reports publish.
        error.add_note(f"The first value that is not a number is {reprlib.repr(non_numbers[0])}.")
        raise error


def _validate_label_count(name: Hashable, label_count: int, row_count: float) -> None:
    max_count = max(_MAX_UNREPEATED_LABEL_COUNT, row_count / 2)
    if has_area_code_name(name):
        max_count = min(max_count, _MAX_AREA_COUNT)
    elif has_identifier_name(name):
        max_count = _MAX_UNREPEATED_LABEL_COUNT
    if label_count > max_count:
        raise InputError(
            f"Column {name!r} holds {label_count:,} different values, like an identifier or free "
            "text. Drop it, convert any text to numbers or dates, or declare its kind to keep it."
        )


def _find_levels(series: pd.Series) -> list[Hashable]:
    """Return a categorical's categories, or else the observed values in a reproducible order."""
    if isinstance(series.dtype, pd.CategoricalDtype):
        return series.dtype.categories.tolist()
    levels: list = [value for value in factorize_values(series)[1] if pd.isna(value) is not True]
    is_uniform = len(set(map(type, levels))) == 1 and not isinstance(levels[0], complex)
    return sorted(levels, key=None if is_uniform or all(map(is_number, levels)) else str)


def _find_ordered_levels(series: pd.Series) -> Sequence[Hashable]:
    levels = _find_levels(series)
    is_categorical = isinstance(series.dtype, pd.CategoricalDtype)
    if len(levels) > 1 and any(isinstance(level, str) for level in levels):
        # pandas sorts categories by default, so any other order was chosen by the user.
        if is_categorical and (series.dtype.ordered or levels != sorted(levels, key=str)):
            return levels
        if ordered_labels := sort_labels(levels, is_declared_ordinal=True):
            return ordered_labels
        if holds_dates(series):
            return [levels[index] for index in to_local_times(pd.Series(levels)).argsort()]
        raise InputError(
            f"Column {series.name!r} holds labels, {reprlib.repr(levels)}, in no known order. "
            "Declare it with mixdc.Ordinal([lowest, ..., highest]), or with "
            "--kind NAME=ordinal:lowest,...,highest."
        )
    if not is_categorical and len(levels) > 2 and all(map(is_number, levels)):
        values = to_numbers(pd.Series(levels, name=series.name))
        if are_integers(values) and np.ptp(values) < _MAX_FILLED_RANGE:
            return range(int(values[0]), int(values[-1]) + 1)
    return levels
