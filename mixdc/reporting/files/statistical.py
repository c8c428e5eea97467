"""Load a Stata, SPSS or SAS file with its metadata."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import cast

import pandas as pd
import pyreadstat

from mixdc.reporting.files.options import ReadOptions
from mixdc.reporting.files.raw_table import Code, RawTable, Variable, translate_library_errors
from mixdc.reporting.files.text import normalize_text

type _LabelSets = dict[str, dict[Code, str]]

_READERS: dict[str, Callable[..., tuple[pd.DataFrame, pyreadstat.metadata_container]]] = {
    ".dta": pyreadstat.read_dta,
    ".sav": pyreadstat.read_sav,
    ".zsav": pyreadstat.read_sav,
    ".xpt": pyreadstat.read_xport,
    ".sas7bdat": pyreadstat.read_sas7bdat,
}


def load_statistical(path: Path, options: ReadOptions) -> RawTable:
    """Load the selected columns as codes, with their labels and declared missing values."""
    read_file = _READERS[path.suffix.lower()]
    # None selects the encoding that the file declares.
    encoding = None if options.encoding == "utf-8" else options.encoding
    # SPSS declares ordinary codes missing, and their labels must be removed too. Stata's and
    # SAS's special missing values (.a to .z) are never codes, and are loaded as NaN.
    arguments = {"user_missing": True} if read_file is pyreadstat.read_sav else {}
    with translate_library_errors(path, " If its text is not decoded, pass --encoding."):
        names = read_file(path, encoding=encoding, metadataonly=True)[1].column_names
        selected = [name for name in names if normalize_text(name) in options.columns]
        frame, metadata = read_file(
            path,
            encoding=encoding,
            usecols=selected or None,
            dates_as_pandas_datetime=True,
            **arguments,
        )
    # An integer column with missing values is loaded as Python objects.
    frame = frame.infer_objects()
    # pyreadstat's annotations omit string codes, and allow ranges that it never returns.
    label_sets = cast(_LabelSets, metadata.value_labels) | _load_sas_catalog(path, encoding)
    missing_ranges = cast(dict[str, list[dict[str, Code]]], metadata.missing_ranges)
    variables = {
        normalize_text(name): Variable(
            value_labels=label_sets.get(metadata.variable_to_label.get(name, ""), {}),
            missing_ranges=[(item["lo"], item["hi"]) for item in missing_ranges.get(name, ())],
            measurement_level=metadata.variable_measure.get(name, "unknown"),
        )
        for name in frame
    }
    labels = {
        normalize_text(name): normalize_text(label)
        for name, label in metadata.column_names_to_labels.items()
        if label
    }
    return replace(
        RawTable.from_typed_frame(frame),
        names=list(map(normalize_text, names)),
        labels=labels,
        variables=variables,
    )


def _load_sas_catalog(path: Path, encoding: str | None) -> _LabelSets:
    """Return the value labels, by format name, that SAS stores beside a data set."""
    if path.suffix.lower() == ".sas7bdat":
        for catalog in (path.with_suffix(".sas7bcat"), path.with_name("formats.sas7bcat")):
            if catalog.is_file():
                with translate_library_errors(catalog):
                    metadata = pyreadstat.read_sas7bcat(catalog, encoding=encoding)[1]
                return cast(_LabelSets, metadata.value_labels)
    return {}
