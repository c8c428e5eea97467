"""The validated arguments of `read_table`."""

import codecs
import csv
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral

import pandas as pd

from mixdc._validation import validate_known_names
from mixdc.exceptions import InputError
from mixdc.preprocessing.kinds import KINDS
from mixdc.reporting.files.text import normalize_text

# "None" is excluded because it is a valid answer in many surveys.
DEFAULT_MISSING_MARKERS = ("NA", "N/A", "NaN", "NULL", "<NA>", ".")
# Missing under any value of `missing`, as the error cells of a workbook are.
SPREADSHEET_ERRORS = ("#N/A", "#DIV/0!", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!")


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """The arguments that apply to the whole file. `read_table` documents them."""

    columns: Sequence[str]
    drop: Sequence[str]
    missing: Collection[str | float] | None
    encoding: str
    decimal: str
    sheet: str
    date_order: str
    skip_rows: Collection[int]
    keep_rows: Collection[int]

    def __post_init__(self) -> None:
        for name in ("columns", "drop", "missing", "skip_rows", "keep_rows"):
            value = getattr(self, name)
            if isinstance(value, str | int | float):
                raise InputError(f"{name} must be a list; got {value!r}. Write [{value!r}].")
            if value is not None or name != "missing":
                object.__setattr__(self, name, () if value is None else tuple(value))
        for name, choices in (("decimal", (".", ",")), ("date_order", ("dmy", "mdy"))):
            if (value := getattr(self, name)) not in ("", *choices):
                raise InputError(f"{name} must be {choices[0]!r} or {choices[1]!r}; got {value!r}.")
        for line in (*self.skip_rows, *self.keep_rows):
            if not isinstance(line, Integral) or line < 1:
                raise InputError(f"skip_rows and keep_rows take line numbers from 1; got {line!r}.")
        try:
            object.__setattr__(self, "encoding", codecs.lookup(self.encoding).name)
        except LookupError:
            raise InputError(
                f"Unknown encoding {self.encoding!r}. Use a name such as utf-8 or cp1252."
            ) from None

    @cached_property
    def missing_markers(self) -> list[str]:
        """The texts that denote a missing cell, including the empty string."""
        markers = DEFAULT_MISSING_MARKERS if self.missing is None else self.missing
        return ["", *SPREADSHEET_ERRORS, *(normalize_text(marker) for marker in markers)]

    @cached_property
    def missing_codes(self) -> list[float]:
        """The markers that are numbers."""
        return pd.to_numeric(pd.Series(self.missing_markers), errors="coerce").dropna().tolist()

    def is_missing_marker(self, texts: pd.Series) -> pd.Series:
        """Return which normalized `texts` are missing-value markers, in any letter case."""
        return texts.str.lower().isin([marker.lower() for marker in self.missing_markers])


@dataclass(frozen=True)
class Declaration:
    """The kind that the caller declares for a column, and its levels if they are listed."""

    kind: str
    levels: tuple[str, ...] = ()

    @property
    def is_numeric(self) -> bool:
        return self.kind in ("continuous", "count")


def parse_declaration(name: str, text: str) -> Declaration:
    """Parse a value of `kinds`, such as "count" or "ordinal:low,middle,high"."""
    if not isinstance(text, str):
        raise InputError(f"kinds[{name!r}] must be a string such as 'count'; got {text!r}.")
    kind, _, level_list = text.partition(":")
    validate_known_names([kind], KINDS, "kind")
    if level_list and kind not in ("ordinal", "nominal"):
        raise InputError(f"A {kind} column has no levels. Declare {name!r} as {kind!r}.")
    levels = tuple(map(normalize_text, next(csv.reader([level_list], skipinitialspace=True))))
    if len(set(levels)) < len(levels):
        raise InputError(f"The levels of {name!r} must be distinct; got {level_list!r}.")
    return Declaration(kind, levels)
