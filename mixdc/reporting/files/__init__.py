"""Read a table from a text, Excel, Parquet, Stata, SPSS or SAS file.

A format's module loads a `RawTable`. `conversion` then types each column, from that column's cells
alone, and `summary_rows` rejects totals. docs/files.md states the rules.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

import pandas as pd

from mixdc import datasets
from mixdc._validation import validate_known_names, validate_unique_names
from mixdc.exceptions import InputError
from mixdc.reporting.files.conversion import convert_column
from mixdc.reporting.files.options import ReadOptions, parse_declaration
from mixdc.reporting.files.raw_table import RawTable
from mixdc.reporting.files.summary_rows import validate_no_summary_rows
from mixdc.reporting.files.value_labels import apply_value_labels
lazy from mixdc.reporting.files.delimited import load_delimited
lazy from mixdc.reporting.files.parquet import load_parquet
lazy from mixdc.reporting.files.statistical import load_statistical
lazy from mixdc.reporting.files.workbook import load_workbook

_DELIMITED_SUFFIXES = (".csv", ".tsv", ".tab", ".txt", "")
_WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_PARQUET_SUFFIXES = (".parquet", ".pq")
_STATISTICAL_SUFFIXES = (".dta", ".sav", ".zsav", ".xpt", ".sas7bdat")
# Unselected columns are converted only as evidence of summary rows, so their cost is bounded.
_MAX_UNSELECTED_COLUMNS = 30


@dataclass(frozen=True)
class Table:
    """The result of `read_table`. Fit it with ``mixdc.fit(table.data, columns=table.kinds)``.

    Attributes
    ----------
    data : DataFrame of shape (n_rows, n_columns)
        The typed columns.
    kinds : dict of str to str
        The kinds that the caller or the file declares, by column name.
    notes : tuple of str
        Each interpretation that the reader made. The only cell values that a note quotes are
        missing-value markers.
    variable_labels : dict of str to str
        The descriptions or question texts that the file stores, by column name.

    Examples
    --------
    >>> read_table("penguins", columns=["species", "sex"]).data.shape
    (344, 2)
    """

    data: pd.DataFrame
    kinds: dict[str, str]
    notes: tuple[str, ...]
    variable_labels: dict[str, str] = field(default_factory=dict)


def read_table(
    source: str | Path,
    columns: Sequence[str] = (),
    kinds: Mapping[str, str] | None = None,
    missing: Collection[str | float] | None = None,
    encoding: str = "utf-8",
    decimal: str = "",
    sheet: str = "",
    drop: Sequence[str] = (),
    *,
    date_order: str = "",
    skip_rows: Collection[int] = (),
    keep_rows: Collection[int] = (),
) -> Table:
    """Read a file, or the shipped table of that name, into typed columns.

    Parameters
    ----------
    source : str or Path
        The file, whose suffix selects the format, or "anes96" or "penguins".
    columns : sequence of str, optional
        The columns to read. The default is all of them.
    kinds : mapping of str to str, optional
        A kind for each named column, optionally with levels: "count", "ordinal:low,middle,high".
    missing : collection of str or float, optional
        Missing-value markers, which replace the default ones such as "NA". Text matches in any
        letter case, and a number matches by value.
    encoding : str, default "utf-8"
        The encoding of a text file. Any other value also overrides the encoding that a Stata,
        SPSS or SAS file declares.
    decimal : {"", ".", ","}, default ""
        The decimal mark of columns with ambiguous values, such as 1,234.
    sheet : str, optional
        The sheet of a workbook. The default is the first that holds a table.
    drop : sequence of str, optional
        The columns to exclude.
    date_order : {"", "dmy", "mdy"}, default ""
        The order of day and month in ambiguous dates, such as 01/02/2024.
    skip_rows : collection of int, optional
        Line numbers of a text file or a sheet to exclude, counted from 1.
    keep_rows : collection of int, optional
        Line numbers that are observations, although they resemble a header, a total or a footnote.

    Returns
    -------
    Table
        The data, the declared kinds, the notes and the variable labels.

    Raises
    ------
    InputError
        If an argument is invalid, or the file is damaged or ambiguous. The message names the
        line or the column, and the option that resolves it.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> with TemporaryDirectory() as directory:
    ...     path = Path(directory, "survey.csv")
    ...     _ = path.write_text("size;wage\\nS;12,5\\nL;n/a\\nM;1.500,25\\n")
    ...     table = read_table(path, kinds={"size": "ordinal:S,M,L"})
    >>> table.data["wage"].tolist()
    [12.5, nan, 1500.25]
    >>> table.kinds
    {'size': 'ordinal'}
    """
    options = ReadOptions(
        columns=columns,
        drop=drop,
        missing=missing,
        encoding=encoding,
        decimal=decimal,
        sheet=sheet,
        date_order=date_order,
        skip_rows=skip_rows,
        keep_rows=keep_rows,
    )
    declarations = {name: parse_declaration(name, text) for name, text in (kinds or {}).items()}
    notes: list[str] = []
    raw = _load_raw_table(Path(source), options, notes)
    names = _select_names(raw, options)
    validate_known_names(declarations, names)

    declared_kinds = {name: declaration.kind for name, declaration in declarations.items()}
    converted: dict[str, pd.Series] = {}
    errors: list[InputError] = []
    for name in names:
        column, declaration = raw.cells[name], declarations.get(name)
        try:
            if name in raw.variables:
                variable = raw.variables[name]
                column, kind = apply_value_labels(column, variable, declaration, options, notes)
                if kind:
                    declared_kinds.setdefault(name, kind)
            converted[name] = convert_column(column, declaration, raw, options, notes)
        except InputError as error:
            errors.append(error)
    # A summary row is reported first, because its label may be the cause of a column's error.
    if not raw.has_column_types:
        evidence = [*converted.values(), *_convert_unselected(raw, names, options)]
        validate_no_summary_rows(evidence, options.keep_rows)
    if errors:
        raise errors[0]
    return Table(
        data=pd.DataFrame(converted, copy=False).reset_index(drop=True),
        kinds=declared_kinds,
        notes=tuple(notes),
        variable_labels={name: raw.labels[name] for name in names if raw.labels.get(name)},
    )


def _load_raw_table(path: Path, options: ReadOptions, notes: list[str]) -> RawTable:
    """Load the cells with the loader for the suffix of `path`."""
    is_shipped = not path.is_file() and str(path) in datasets.CREDITS
    if not (is_shipped or path.is_file()):
        raise InputError(f"There is no file {str(path)!r}. Check its name and directory.")
    suffix = path.suffix.lower()
    if suffix in _WORKBOOK_SUFFIXES:
        return load_workbook(path, options, notes)
    if suffix in _DELIMITED_SUFFIXES and not is_shipped:
        return load_delimited(path, options, notes)
    if options.skip_rows:
        raise InputError(f"skip_rows applies to text files and workbooks, not to {path.name}.")
    if is_shipped:
        return RawTable.from_typed_frame(datasets.load(str(path)))
    suffixes = _DELIMITED_SUFFIXES + _WORKBOOK_SUFFIXES + _PARQUET_SUFFIXES + _STATISTICAL_SUFFIXES
    validate_known_names([suffix], suffixes, "file type")
    if suffix in _PARQUET_SUFFIXES:
        return load_parquet(path, notes)
    return load_statistical(path, options)


def _select_names(raw: RawTable, options: ReadOptions) -> list[str]:
    """Return the names that `columns` and `drop` select, each of which must be unique."""
    validate_known_names([*options.columns, *options.drop], raw.names)
    names = [
        name for name in dict.fromkeys(options.columns or raw.names) if name not in options.drop
    ]
    selected = set(names)
    validate_unique_names(name for name in raw.names if name in selected)
    return names


def _convert_unselected(raw: RawTable, names: list[str], options: ReadOptions) -> list[pd.Series]:
    """Convert the unselected columns that convert without an error."""
    unselected = (column for name, column in raw.cells.items() if name not in names)
    converted = []
    for column in islice(unselected, _MAX_UNSELECTED_COLUMNS):
        try:
            converted.append(convert_column(column, None, raw, options, notes=[]))
        except InputError:
            continue
    return converted
