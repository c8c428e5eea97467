"""Load one sheet of an Excel or OpenDocument workbook."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from python_calamine import CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from mixdc._validation import validate_known_names
from mixdc.exceptions import InputError
from mixdc.reporting.files.layout import (
    INSPECTED_ROW_COUNT,
    extract_table,
    find_header,
    validate_skip_rows,
)
from mixdc.reporting.files.options import ReadOptions
from mixdc.reporting.files.raw_table import RawTable, translate_library_errors
from mixdc.reporting.files.text import format_cell


@dataclass(frozen=True)
class _SheetSummary:
    sheet: CalamineSheet
    cell_count: int
    has_numbers: bool


def load_workbook(path: Path, options: ReadOptions, notes: list[str]) -> RawTable:
    """Load the table in a sheet. Each cell keeps its type, and an error cell is empty."""
    with translate_library_errors(path):
        workbook = CalamineWorkbook.from_path(path)
    with workbook:
        if options.sheet:
            validate_known_names([options.sheet], workbook.sheet_names, "sheet")
        names = [
            sheet.name
            for sheet in workbook.sheets_metadata
            if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible
        ]
        with translate_library_errors(path):
            selected_names = [options.sheet] if options.sheet else names
            sheets = [
                workbook.get_sheet_by_name(name, load_merged_cells=False) for name in selected_names
            ]
    sheets = [sheet for sheet in sheets if sheet.height]
    rows = _select_sheet(sheets, notes).to_python(skip_empty_area=False) if sheets else []

    validate_skip_rows(options, len(rows))
    records = ((line, list(map(format_cell, row))) for line, row in enumerate(rows, start=1))
    header = find_header(records, options, notes)
    cells = np.array(rows, dtype=object)[header.line :]
    body = pd.DataFrame(cells, index=pd.RangeIndex(header.line + 1, len(rows) + 1), dtype=object)
    return extract_table(header, body, options, notes)


def _select_sheet(sheets: list[CalamineSheet], notes: list[str]) -> CalamineSheet:
    """Return the first sheet that is not prose, unless a later one is more likely the data."""
    if len(sheets) == 1:
        return sheets[0]
    summaries = [_summarize_sheet(sheet) for sheet in sheets]
    tables = [summary for summary in summaries if summary.sheet.width > 1 or summary.has_numbers]
    first, *others = tables or summaries
    listing = ", ".join(f"{sheet.name!r} ({sheet.height} by {sheet.width})" for sheet in sheets)
    # A read-me or a codebook has no numbers, or is much smaller than the data that it describes.
    if any(
        other.cell_count > 2 * first.cell_count or other.has_numbers > first.has_numbers
        for other in others
    ):
        raise InputError(f"The workbook has several sheets: {listing}. Select one with --sheet.")
    notes.append(f"Read the sheet {first.sheet.name!r}, of {len(sheets)}. --sheet selects another.")
    return first.sheet


def _summarize_sheet(sheet: CalamineSheet) -> _SheetSummary:
    rows = sheet.to_python(nrows=INSPECTED_ROW_COUNT)
    number_count = sum(isinstance(cell, int | float) for row in rows for cell in row)
    # A read-me may hold a few numbers, such as a version. A numeric column fills most rows.
    return _SheetSummary(sheet, sheet.height * sheet.width, number_count >= len(rows) / 2)
