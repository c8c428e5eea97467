"""Convert one column of cells to its dtype, and mask its missing values.

A cell that its file has typed is never parsed, and each distinct text is parsed once.
"""

import numpy as np
import pandas as pd

from mixdc.reporting.files.dates import is_compact_date
from mixdc.reporting.files.labels import match_levels, merge_spellings
from mixdc.reporting.files.numbers import cast_integers, parse_plain_numbers
from mixdc.reporting.files.options import Declaration, ReadOptions
from mixdc.reporting.files.parsing import ColumnContext, DistinctCells, parse_cells
from mixdc.reporting.files.raw_table import RawTable
from mixdc.reporting.files.text import HEAD_SIZE, format_cell, normalize_texts

# The numbers that a spreadsheet stores for the dates of the years 2000 to 2039.
_SERIAL_DATE_RANGE = (36_526, 51_135)


def convert_column(
    column: pd.Series,
    declaration: Declaration | None,
    raw: RawTable,
    options: ReadOptions,
    notes: list[str],
) -> pd.Series:
    """Return `column`, a column of `raw`, in its dtype and with its missing cells masked."""
    declaration = declaration or Declaration(kind="")
    context = ColumnContext(declaration=declaration, raw=raw, options=options, notes=notes)
    is_categorical = isinstance(column.dtype, pd.CategoricalDtype)
    if is_categorical and not (declaration.levels or declaration.is_numeric):
        return _remove_missing_categories(column, context)
    if column.dtype == object and _has_compound_cells(column):
        return column

    converted = None if declaration.levels or is_categorical else _convert_directly(column, context)
    if converted is None:
        converted = _convert_distinct_cells(column, context)
    return _finalize_numbers(converted, context) if converted.dtype.kind in "iuf" else converted


def _has_compound_cells(column: pd.Series) -> bool:
    return not all(map(pd.api.types.is_hashable, column.dropna().iloc[:HEAD_SIZE]))


def _remove_missing_categories(column: pd.Series, context: ColumnContext) -> pd.Series:
    categories = column.cat.categories
    texts = pd.Series(map(format_cell, categories), dtype="str", name=column.name)
    is_marker = context.options.is_missing_marker(normalize_texts(texts)).to_numpy()
    _note_markers(texts[is_marker], context)
    return column.cat.set_categories(categories[~is_marker])


def _convert_directly(column: pd.Series, context: ColumnContext) -> pd.Series | None:
    """Return a column that is typed or holds only plain numbers, and None for any other."""
    kind, options = context.declaration.kind, context.options
    if not (column.dtype == object or isinstance(column.dtype, pd.StringDtype)):
        return column
    if context.raw.has_column_types or kind == "nominal":
        return None
    if column.dtype == object:
        filled = column[column.to_numpy() != ""]
        if pd.api.types.infer_dtype(filled) not in ("floating", "integer", "mixed-integer-float"):
            return None
        return filled.astype(float).reindex(column.index)
    head = column.iloc[:HEAD_SIZE]
    if kind in ("", "date") and is_compact_date(head[~options.is_missing_marker(head)]):
        return None
    converted = parse_plain_numbers(column, options.missing_markers)
    if converted is not None and converted.hasnans:
        _note_markers(column[converted.isna()].drop_duplicates(), context)
    return converted


def _convert_distinct_cells(column: pd.Series, context: ColumnContext) -> pd.Series:
    codes, distinct = pd.factorize(column)
    # `factorize` numbers the values in order of first occurrence.
    first_rows = column.index[np.diff(np.maximum.accumulate(codes), prepend=-1) > 0]
    values = pd.Series(distinct.array, index=first_rows, name=column.name, dtype=distinct.dtype)
    counts = pd.Series(np.bincount(codes[codes >= 0]), index=first_rows)

    if isinstance(values.dtype, pd.StringDtype):
        texts, is_typed = normalize_texts(values), np.zeros(len(values), dtype=bool)
    else:
        values = values.astype(object)
        texts = normalize_texts(values.map(format_cell))
        is_typed = np.array([not isinstance(value, str) for value in values], dtype=bool)
    is_marker = context.options.is_missing_marker(texts).to_numpy()
    _note_markers(texts[is_marker], context)
    cells = DistinctCells(
        texts=texts[~is_marker],
        typed=values[is_typed & ~is_marker].astype(object),
        counts=counts[~is_marker],
    )

    if context.declaration.levels:
        converted = match_levels(cells.texts, context.declaration)
    elif cells.texts.empty:
        converted = pd.Series(dtype=float)
    elif (converted := parse_cells(cells, context)) is None:
        converted = merge_spellings(cells.texts, cells.counts, context.notes)
    expanded = converted.reindex(first_rows).array.take(codes, allow_fill=True)
    return pd.Series(expanded, index=column.index, name=column.name)


def _finalize_numbers(numbers: pd.Series, context: ColumnContext) -> pd.Series:
    """Mask the numeric markers by value, and choose the dtype of a column that had none."""
    codes, kind = context.options.missing_codes, context.declaration.kind
    if codes and (is_code := numbers.isin(codes)).any():
        _note_markers(numbers[is_code].drop_duplicates().astype(float).map(format_cell), context)
        numbers = numbers.mask(is_code)
    if context.raw.has_column_types:
        return numbers
    if kind == "continuous":
        return numbers.astype(float)
    numbers = cast_integers(numbers)
    if not kind and numbers.dtype.kind == "i" and numbers.notna().any():
        if _SERIAL_DATE_RANGE[0] <= numbers.min() and numbers.max() <= _SERIAL_DATE_RANGE[1]:
            context.notes.append(
                f"{numbers.name}: read as numbers, although they resemble a spreadsheet's serial "
                "dates. If they are dates, format the cells as dates and save the file again."
            )
    return numbers


def _note_markers(markers: pd.Series, context: ColumnContext) -> None:
    if found := sorted(set(markers) - {""}):
        context.notes.append(f"{markers.name}: read {', '.join(map(repr, found))} as missing.")
