"""What a format's loader returns: cells and metadata, before any column is converted."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import pandas as pd

from mixdc.exceptions import InputError
from mixdc.reporting.files.text import normalize_text

type Code = float | str


@dataclass(frozen=True, kw_only=True)
class Variable:
    """The metadata of one column of a Stata, SPSS or SAS file."""

    value_labels: Mapping[Code, str]
    missing_ranges: Sequence[tuple[Code, Code]]  # Inclusive bounds.
    measurement_level: str  # "nominal", "ordinal", "scale" or "unknown".


@dataclass(frozen=True, kw_only=True)
class RawTable:
    """The cells of a file, indexed by the row numbers that error messages quote."""

    cells: pd.DataFrame
    names: list[str]  # Of every column in the file. `cells` may hold only the selected ones.
    has_column_types: bool = False  # If so, a text column is parsed only when its kind is declared.
    delimiter: str = ""
    labels: Mapping[str, str] = field(default_factory=dict)
    variables: Mapping[str, Variable] = field(default_factory=dict)

    @classmethod
    def from_typed_frame(cls, frame: pd.DataFrame) -> Self:
        """Wrap a DataFrame whose dtypes come from its file."""
        if frame.empty:
            raise InputError(f"The table has {len(frame)} rows and {frame.shape[1]} columns.")
        cells = frame.rename(columns=normalize_text).set_axis(pd.RangeIndex(1, len(frame) + 1))
        return cls(cells=cells, names=list(cells), has_column_types=True)


@contextmanager
def translate_library_errors(path: Path, remedy: str = "") -> Iterator[None]:
    """Raise InputError for any exception of a file-format library, which has its own types."""
    try:
        yield
    except Exception as error:
        raise InputError(
            f"Cannot read {path.name} as a {path.suffix} file: {str(error).rstrip('.')}. "
            f"Check that it is complete and has the right suffix.{remedy}"
        ) from error
