"""Load a delimited text file."""

import codecs
import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.csv

from mixdc.exceptions import InputError
from mixdc.reporting.files.layout import (
    INSPECTED_ROW_COUNT,
    Header,
    extract_table,
    find_header,
    validate_skip_rows,
)
from mixdc.reporting.files.options import ReadOptions
from mixdc.reporting.files.raw_table import RawTable

_DELIMITERS = "\t;|,"  # In order of precedence. The comma is last because it may be a decimal mark.
_INSPECTED_CHARACTER_COUNT = 100_000


def load_delimited(path: Path, options: ReadOptions, notes: list[str]) -> RawTable:
    """Load the table in a text file, with every cell as a string."""
    lines = _read_lines(path, options.encoding)
    validate_skip_rows(options, len(lines))
    head = enumerate(lines[:INSPECTED_ROW_COUNT], start=1)
    sample = "".join(text for line, text in head if line not in options.skip_rows)
    delimiter = _detect_delimiter(sample[:_INSPECTED_CHARACTER_COUNT], path.suffix.lower())
    if delimiter == " ":
        lines = [re.sub(r" +$", "", line) for line in lines]

    header = find_header(_parse_records(lines, delimiter), options, notes)
    body = _parse_regular_body(lines, delimiter, header)
    if body is None:
        body = _parse_irregular_body(lines, delimiter, header, options)
    return replace(extract_table(header, body, options, notes), delimiter=delimiter)


def _read_lines(path: Path, encoding: str) -> list[str]:
    content = path.read_bytes()
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) and encoding == "utf-8":
        encoding = "utf-16"
    remedy = (
        "Save it as UTF-8, or name its encoding, such as --encoding cp1252 for a Western Windows "
        "file or --encoding utf-16-le."
    )
    try:
        lines = io.TextIOWrapper(io.BytesIO(content), encoding).readlines()
    except (UnicodeError, LookupError) as error:
        raise InputError(f"Cannot read {path.name} as {encoding} ({error}). {remedy}") from None
    for number, line in enumerate(lines, start=1):
        if "\0" in line:
            raise InputError(
                f"Line {number} of {path.name} holds a NUL character, so the file is not "
                f"{encoding} text. {remedy}"
            )
    return [lines[0].lstrip("\ufeff"), *lines[1:]] if lines else []


def _detect_delimiter(sample: str, suffix: str) -> str:
    """Return the delimiter that splits the most rows into the same number of fields."""

    def count_regular_rows(delimiter: str) -> int:
        trimmed = (line.rstrip(" ") for line in sample.split("\n"))
        rows = csv.reader(trimmed, delimiter=delimiter, skipinitialspace=True)
        widths = Counter(len(row) for row in rows if row)
        width, row_count = widths.most_common(1)[0] if widths else (0, 0)
        return row_count if width > 1 else 0

    delimiter = max(_DELIMITERS, key=count_regular_rows)
    if count_regular_rows(delimiter):
        return delimiter
    return " " if suffix == ".txt" and count_regular_rows(" ") else ","


def _parse_records(lines: list[str], delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """Yield each record with the number of its first line."""
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    line = 1
    try:
        for record in reader:
            # The strict parser distinguishes a multi-line field from an unclosed quote.
            if reader.line_num > line:
                list(csv.reader(lines[line - 1 : reader.line_num], reader.dialect, strict=True))
            yield line, record
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"Line {line} cannot be parsed: {error}. Check its quotes.") from None


def _parse_regular_body(lines: list[str], delimiter: str, header: Header) -> pd.DataFrame | None:
    """Parse with Arrow if each line below the header is one record of its width, else return None.

    Arrow is several times faster than the `csv` module, but reports neither line numbers nor
    unclosed quotes, and does not skip a space before a quote.
    """
    content = "".join(lines[header.line :]).encode()
    has_multiline_header = any("\n" in name for name in header.cells)
    if delimiter == " " or has_multiline_header or b' "' in content:
        return None
    keys = [str(index) for index in range(len(header.cells))]
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(content),
            pyarrow.csv.ReadOptions(column_names=keys, use_threads=False, block_size=1 << 24),
            pyarrow.csv.ParseOptions(
                delimiter=delimiter, ignore_empty_lines=False, newlines_in_values=True
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(keys, pa.large_string())),
        )
    except pa.ArrowInvalid:
        return None
    line_numbers = pd.RangeIndex(header.line + 1, len(lines) + 1)
    if len(table) != len(line_numbers):
        return None
    return table.to_pandas().set_axis(line_numbers).set_axis(range(len(keys)), axis="columns")


def _parse_irregular_body(
    lines: list[str], delimiter: str, header: Header, options: ReadOptions
) -> pd.DataFrame:
    """Parse the records below the header. Their widths may differ only by empty trailing fields."""
    width = len(header.cells)
    min_width = max(index for index, name in enumerate(header.cells, start=1) if name.strip())
    records = {}
    for line, record in _parse_records(lines, delimiter):
        if line <= header.line or line in options.skip_rows:
            continue
        is_short = len(record) < min_width and "".join(record).strip()
        if is_short or "".join(record[width:]).strip():
            raise InputError(
                f"Line {line} has {len(record)} cells but the header, line {header.line}, has "
                f"{width}: {delimiter.join(record)[:60]!r}. Correct its delimiters, or exclude "
                "the line that is not part of the table with --skip-rows."
            )
        records[line] = record[:width] + [""] * (width - len(record))
    return pd.DataFrame(
        list(records.values()), index=list(records), columns=range(width), dtype="str"
    )
