"""Locate the table in a text file or a sheet: its header, its observations and its columns."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice

import numpy as np
import pandas as pd

from mixdc.exceptions import InputError
from mixdc.reporting.files.options import ReadOptions
from mixdc.reporting.files.raw_table import RawTable
from mixdc.reporting.files.text import format_cell, normalize_text

# The delimiter, the header and the frequency of labels are inferred from this many rows.
INSPECTED_ROW_COUNT = 200
_MAX_EXTRA_HEADER_ROWS = 3
_MAX_FOOTNOTE_ROWS = 10
# Rows are reported as headers if observations would be as atypical with a lower probability.
_HEADER_SIGNIFICANCE_LEVEL = 1e-3
# Evidence against a header. It is finite because an export may list a question's options there.
_RECURRING_LABEL_FACTOR = 30

_YEAR = re.compile(r"(?:1[89]|20)\d\d")
_VALUE = re.compile(r"[^\w#]{0,2}\d[^A-Za-z]*(?:[eE][-+]?\d+)?")  # A number, an amount or a date.
_PROSE = re.compile(r": |^[*#©†]|(?:\S+ ){4}")


@dataclass(frozen=True)
class Header:
    """The row of column names, and the number of its first line."""

    line: int
    cells: list[str]


def validate_skip_rows(options: ReadOptions, line_count: int) -> None:
    """Raise InputError if `skip_rows` names a line beyond the end of the file."""
    if (line := max(options.skip_rows, default=0)) > line_count:
        raise InputError(f"skip_rows names line {line}, but the file has {line_count} lines.")


def find_header(
    records: Iterable[tuple[int, list[str]]], options: ReadOptions, notes: list[str]
) -> Header:
    """Return the first of the numbered `records` that fills most of the table's width."""
    filled_records = (
        (line, cells)
        for line, cells in records
        if line not in options.skip_rows and _count_filled(cells)
    )
    rows = dict(islice(filled_records, INSPECTED_ROW_COUNT))
    if not rows:
        raise InputError("The file is empty. It needs a row of column names, then rows of values.")
    width = max(map(_count_filled, rows.values()))
    modal_length = Counter(map(len, rows.values())).most_common(1)[0][0]

    def is_header(cells: list[str]) -> bool:
        filled_count = _count_filled(cells)
        lacks_only_index_name = filled_count == width - 1 and not cells[0].strip()
        return lacks_only_index_name or (
            filled_count > width / 2 and len(cells) >= modal_length - 1
        )

    line = next((line for line, cells in rows.items() if is_header(cells)), min(rows))
    if title_lines := [title_line for title_line in rows if title_line < line]:
        notes.append(f"Skipped {_format_lines(title_lines)}, above the header.")
    return Header(line, rows[line])


def extract_table(
    header: Header, body: pd.DataFrame, options: ReadOptions, notes: list[str]
) -> RawTable:
    """Return the observations in `body`, the cells below `header` indexed by line number."""
    body = body.drop(list(options.skip_rows), errors="ignore") if options.skip_rows else body
    if options.skip_rows:
        notes.append(f"Skipped {_format_lines(sorted(options.skip_rows))}, as requested.")
    blank_lines = _find_rows(body, [""] * len(header.cells))
    repeated_lines = _find_rows(body, header.cells).difference(list(options.keep_rows))
    if len(blank_lines) or len(repeated_lines):
        body = body.drop(blank_lines.union(repeated_lines))
    if len(body) == 0:
        raise InputError("The file has column names but no rows. Add the values below them.")
    if (blank_lines < body.index[-1]).any():
        notes.append("Skipped blank rows.")

    names = list(map(normalize_text, header.cells))
    head = _format_rows(body.iloc[:INSPECTED_ROW_COUNT])
    _validate_names_are_not_values(names, head, header.line)
    if len(repeated_lines):
        notes.append(f"Skipped {_format_lines(list(repeated_lines))}, equal to the header.")
    labels = {}
    # Qualtrics writes the question texts, and then their import identifiers, below the names.
    if len(head) > 2 and head.iloc[1, 0].startswith('{"ImportId":'):
        labels = dict(zip(names, head.iloc[0], strict=True))
        notes.append(f"Read {_format_lines(list(head.index[:2]))} as a Qualtrics header.")
        head, body = head.iloc[2:], body.iloc[2:]
    _validate_single_header(head, header.line, options)
    _validate_no_footnote(body, blank_lines, options, notes)

    indices = _select_named_columns(names, body, header.line, notes)
    names = [names[index] for index in indices]
    return RawTable(cells=body[indices].set_axis(names, axis="columns"), names=names, labels=labels)


def _count_filled(cells: Iterable[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def _format_lines(lines: list[int]) -> str:
    listed = ", ".join(map(str, lines[:10])) + ", …" * (len(lines) > 10)
    return f"line{'s' * (len(lines) > 1)} {listed}"


def _format_rows(rows: pd.DataFrame) -> pd.DataFrame:
    """Return a few rows of cells as stripped text."""
    texts = [[format_cell(cell).strip() for cell in row] for row in rows.to_numpy(dtype=object)]
    return pd.DataFrame(texts, index=rows.index, dtype=object)


def _find_rows(body: pd.DataFrame, cells: list[str]) -> pd.Index:
    """Return the lines whose cells equal `cells`, apart from surrounding whitespace."""
    lines = body.index
    for index, expected in enumerate(cells):
        if lines.empty:
            break
        column = body[index] if len(lines) == len(body) else body[index].loc[lines]
        if column.dtype == object:
            column = column.map(format_cell).astype("str")
        lines = lines[column.str.strip() == expected.strip()]
    return lines


def _validate_names_are_not_values(names: list[str], head: pd.DataFrame, line: int) -> None:
    """Raise InputError if the header is the first observation of a file without a header."""
    named = {index: name for index, name in enumerate(names) if name}
    value_names = [name for name in named.values() if _VALUE.fullmatch(name)]
    value_count = sum(
        name in value_names or name in head[index].values for index, name in named.items()
    )
    # A wide table names its columns by increasing years, or by other increasing values beside text.
    is_increasing = value_names == sorted(set(value_names), key=lambda name: (len(name), name))
    has_years = all(map(_YEAR.fullmatch, value_names))
    is_wide = 1 < len(value_names) == value_count and is_increasing
    is_wide = is_wide and (has_years or value_count < len(named))
    if value_count > len(named) / 2 and not is_wide:
        raise InputError(f"Line {line} holds values, not column names. Add a header row above it.")


def _validate_single_header(head: pd.DataFrame, header_line: int, options: ReadOptions) -> None:
    """Raise InputError if the first rows are more header rows, such as questions or units.

    Such a row holds no number, and labels that do not recur below it. The Good-Turing estimate of
    the probability that an observation has such a label is their share in the column.
    """
    markers = {marker.lower() for marker in options.missing_markers}
    lines: list[int] = []
    probability = 1.0
    for line, *cells in head.iloc[: min(_MAX_EXTRA_HEADER_ROWS, len(head) - 2)].itertuples():
        filled = {index: cell for index, cell in enumerate(cells) if cell.lower() not in markers}
        if line in options.keep_rows or any(map(_VALUE.fullmatch, filled.values())):
            break
        below = head.loc[head.index > line]
        row_probability, has_recurring_label, is_above_numbers = 1.0, False, False
        for index, cell in filled.items():
            counts = Counter(other for other in below[index] if other.lower() not in markers)
            words = [other for other in counts if not _VALUE.fullmatch(other)]
            is_above_numbers |= bool(counts) and not words
            has_recurring_label |= cell in counts
            singleton_share = (sum(counts[word] == 1 for word in words) + 1) / (counts.total() + 1)
            row_probability *= _RECURRING_LABEL_FACTOR if cell in counts else singleton_share
        if has_recurring_label and row_probability >= 1:
            break
        lines.append(line)
        # Text above a column of numbers is an error in any case.
        probability *= 0 if is_above_numbers and not has_recurring_label else row_probability
    if probability < _HEADER_SIGNIFICANCE_LEVEL:
        example = next(cell for cell in head.loc[lines].to_numpy().flat if cell)
        listed = ",".join(map(str, lines))
        raise InputError(
            f"The header on line {header_line} seems to continue on {_format_lines(lines)}, whose "
            f"cells, such as {example[:60]!r}, are unlike the values below them. Exclude every "
            f"header row except the column names, as in --skip-rows {listed}, or pass "
            f"--keep-rows {listed} to read observations."
        )


def _validate_no_footnote(
    body: pd.DataFrame, blank_lines: pd.Index, options: ReadOptions, notes: list[str]
) -> None:
    """Raise InputError if the last rows fill only one cell, and are prose or follow a blank row."""
    tail = _format_rows(body.iloc[-INSPECTED_ROW_COUNT:])
    tail = tail.loc[:, (tail != "").any()]
    is_sparse = (tail.iloc[:, 1:] == "").all(axis="columns").to_numpy()
    sparse_count = int(np.cumprod(is_sparse[::-1]).sum())
    if not 0 < sparse_count <= min(_MAX_FOOTNOTE_ROWS, len(tail) - 1):
        return
    above, sparse = tail.iloc[:-sparse_count, 0], tail.iloc[-sparse_count:, 0]
    has_prose_values = any(map(_PROSE.search, above))
    for line, text in sparse.items():
        if line in options.keep_rows or text in above.values or _VALUE.fullmatch(text):
            continue
        if line - 1 in blank_lines or (_PROSE.search(text) and not has_prose_values):
            listed = ",".join(map(str, sparse.loc[line:].index))
            raise InputError(
                f"Line {line}, {text[:60]!r}, resembles a footnote. Exclude it with --skip-rows "
                f"{listed}, or pass --keep-rows {listed} to read observations."
            )
        notes.append(f"Read line {line} as an observation, although only its first cell is filled.")


def _select_named_columns(
    names: list[str], body: pd.DataFrame, header_line: int, notes: list[str]
) -> list[int]:
    """Return the indices of the named columns. Only empty columns and row names may be unnamed."""
    for index in [index for index, name in enumerate(names) if not name]:
        if body[index].astype("str").str.strip().eq("").all():
            continue
        if any(names[:index]) or not body[index].is_unique:
            raise InputError(
                f"Column {index + 1} has no name on line {header_line}. Name it or, if that line "
                f"is not the header, exclude it with --skip-rows {header_line}."
            )
        notes.append("Skipped the first column, which has no name and only identifies the rows.")
    return [index for index, name in enumerate(names) if name]
