"""Load a Parquet file."""

import base64
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from mixdc.reporting.files.raw_table import RawTable, translate_library_errors


def load_parquet(path: Path, notes: list[str]) -> RawTable:
    """Load the table with its types. A named index becomes a column."""
    with translate_library_errors(path):
        frame = pyarrow.parquet.read_table(path).to_pandas(date_as_object=False)
        schema = _read_original_schema(path)
    frame = frame.reset_index(drop=not any(frame.index.names)).rename(columns=str)
    # Arrow restores only the categoricals of strings. For the others, the file records whether
    # they are ordered, but not their categories.
    for field in schema:
        if not (pa.types.is_dictionary(field.type) and field.name in frame):
            continue
        if not isinstance(frame[field.name].dtype, pd.CategoricalDtype):
            values = frame[field.name].convert_dtypes().astype(object)
            frame[field.name] = pd.Categorical(values, ordered=field.type.ordered)
            if field.type.ordered:
                notes.append(
                    f"{field.name}: ordered its levels by value, since Parquet does not store the "
                    "order of numeric categories. Declare its levels to change the order."
                )
    return RawTable.from_typed_frame(frame)


def _read_original_schema(path: Path) -> pa.Schema:
    """Return the Arrow schema from which the file was written, or an empty one."""
    encoded = (pyarrow.parquet.read_metadata(path).metadata or {}).get(b"ARROW:schema")
    return pa.ipc.read_schema(pa.py_buffer(base64.b64decode(encoded))) if encoded else pa.schema([])
