"""Decide whether the distinct cells of a column are booleans, dates, numbers or labels."""

import datetime
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property

import pandas as pd

from mixdc.exceptions import InputError
from mixdc.reporting.files import numbers
from mixdc.reporting.files.dates import is_compact_date, parse_dates
from mixdc.reporting.files.options import Declaration, ReadOptions
from mixdc.reporting.files.raw_table import RawTable
from mixdc.reporting.files.text import HEAD_SIZE, describe_cell, matches_all

# A mostly numeric column with more distinct words than this holds codes, not typing errors.
_MAX_STRAY_WORDS = 5
# A few numbers beside ranges, such as 0, 1, 2-4 and 5+, are the levels of a scale.
_MAX_RANGE_LEVELS = 12
_RANGE_PATTERN = r"\d+ ?(?:-|–|to) ?\d+"


@dataclass(frozen=True, kw_only=True)
class ColumnContext:
    """What the conversion of a column depends on, and the notes to which it appends."""

    declaration: Declaration
    raw: RawTable
    options: ReadOptions
    notes: list[str]


@dataclass(frozen=True, kw_only=True)
class DistinctCells:
    """The distinct non-missing cells of a column, indexed by the row where each first occurs."""

    texts: pd.Series  # The normalized text of every cell.
    typed: pd.Series  # The cells that are not strings.
    counts: pd.Series  # The number of rows that hold each cell.

    @cached_property
    def strings(self) -> pd.Series:
        """The cells that the file stores as text."""
        return self.texts.drop(self.typed.index)

    def select_typed(self, *types: type) -> pd.Series:
        return self.typed.loc[[type(cell) in types for cell in self.typed]]

    def is_majority(self, rows: pd.Index) -> bool:
        """Count by rows or by distinct cells, since a word such as "refused" may fill most rows."""
        row_share = self.counts[rows].sum() / self.counts.sum()
        return bool(max(row_share, len(rows) / len(self.texts)) >= 0.5)


def parse_cells(cells: DistinctCells, context: ColumnContext) -> pd.Series | None:
    """Return the cells as booleans, dates or numbers, or None if they are labels."""
    declaration, texts = context.declaration, cells.texts
    if declaration.kind == "nominal":
        return None
    if declaration.kind == "date":
        return _parse_date_cells(cells, context)
    if declaration.is_numeric:
        return _parse_numeric_cells(cells, context)

    if context.raw.has_column_types and cells.typed.empty:
        if numbers.find_numerals(texts.iloc[:HEAD_SIZE]).all():
            context.notes.append(
                f"{texts.name}: the file stores it as text. Declare its kind to parse it."
            )
        return None
    if matches_all(texts, "(?i:true|false)"):
        return (texts.str.lower() == "true").astype("boolean")
    if not texts.str.contains(r"\d").any():
        return None
    dates = _parse_date_cells(cells, context)
    return _parse_numeric_cells(cells, context) if dates is None else dates


def _parse_date_cells(cells: DistinctCells, context: ColumnContext) -> pd.Series | None:
    """Return the cells as dates, or None if they are neither mostly dates nor declared so."""
    notes: list[str] = []
    dates = parse_dates(cells.strings, context.options.date_order, notes)
    typed_dates = cells.select_typed(datetime.date, datetime.datetime)
    if len(typed_dates):
        dates = pd.concat([dates, typed_dates.astype(dates.dtype)])
    # Eight-digit numbers are dates only if they all are.
    are_numbers = len(dates) < len(cells.texts) and is_compact_date(cells.texts)
    if context.declaration.kind != "date" and (are_numbers or not cells.is_majority(dates.index)):
        return None
    _validate_no_strays(cells.texts.drop(dates.index), "date")
    context.notes.extend(notes)
    return dates


def _parse_numeric_cells(cells: DistinctCells, context: ColumnContext) -> pd.Series | None:
    """Return the cells as numbers, or None if they are labels and are not declared numeric."""
    options, notes = context.options, context.notes
    numerals = cells.strings[numbers.find_numerals(cells.strings)]
    typed_numbers = cells.select_typed(int, float, Decimal)
    if not context.declaration.is_numeric and _are_labels(cells, numerals, typed_numbers, context):
        return None
    _validate_no_strays(cells.texts.drop(numerals.index.append(typed_numbers.index)), "number")

    values = numbers.parse_numbers(numerals, options.decimal, context.raw.delimiter, notes)
    if len(typed_numbers):
        _validate_no_strays(numerals[numerals.str.contains("%")], "number without a percent sign")
        values = pd.concat([values.astype(float), typed_numbers.astype(float)])
    top_codes = numerals[numerals.str.endswith("+")]
    if len(top_codes):
        maximum = values[~values.isin(options.missing_codes)].astype(float).max()
        _validate_no_strays(top_codes[values[top_codes.index] < maximum], "number")
        notes.append(f"{numerals.name}: read its top-coded values, marked '+', as the top code.")
    return values


def _are_labels(
    cells: DistinctCells, numerals: pd.Series, typed_numbers: pd.Series, context: ColumnContext
) -> bool:
    """Return whether the cells are labels, although some of them are numbers."""
    texts = cells.texts
    if numbers.has_choice_lists(texts, context.options.decimal, context.raw.delimiter):
        context.notes.append(
            f"{texts.name}: kept as text, since its commas may separate multiple choices. If they "
            "are decimal marks, pass --decimal ,"
        )
        return True
    numeric_rows = numerals.index.append(typed_numbers.index)
    words = texts.drop(numeric_rows)
    is_scale = len(words) and len(texts) <= _MAX_RANGE_LEVELS and matches_all(words, _RANGE_PATTERN)
    has_only_top_codes = typed_numbers.empty and numerals.str.endswith("+").all()
    if is_scale or has_only_top_codes or not cells.is_majority(numeric_rows):
        return True
    if len(words) > _MAX_STRAY_WORDS or numbers.has_codes(numerals):
        context.notes.append(
            f"{texts.name}: kept as text, since it holds zero-padded or very long numbers, or many "
            "words. Declare its kind to parse it."
        )
        return True
    return False


def _validate_no_strays(strays: pd.Series, expected_type: str) -> None:
    if len(strays):
        raise InputError(
            f"{describe_cell(strays)}, where a {expected_type} is expected. Correct it, mark it "
            f"with --missing={strays.iloc[0][:80]!r}, or declare labels with --kind "
            f"'{strays.name}=nominal' or '{strays.name}=ordinal:FIRST,SECOND,...'. If the row is "
            "not an observation, exclude it with --skip-rows."
        )
