"""The saved format: a NumPy .npz archive with a JSON header. See docs/saved-format.md."""

import datetime
import io
import json
import zipfile
import zlib
from collections.abc import Callable
from dataclasses import fields
from decimal import Decimal
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mixdc._atomic import write_atomically
from mixdc.exceptions import InputError
from mixdc.model import Draws, convert_diagonal_draws
from mixdc.preprocessing.date_encoder import DateColumn
from mixdc.preprocessing.dates import DateFormat
from mixdc.preprocessing.encoders import NominalColumn, OrderedColumn
from mixdc.preprocessing.kinds import Continuous, Count, Date, Nominal, Ordinal
from mixdc.preprocessing.piecewise_warps import PiecewiseWarp
from mixdc.preprocessing.schema import Schema
from mixdc.preprocessing.warps import Standardization, Warp
from mixdc.prior import Prior

FORMAT = "mixdc"
VERSION = 2

# Parsed JSON, and the objects built from it, have no static type.
type Json = Any
type Arrays = dict[str, np.ndarray]


def _map_fields(*unchanged: str, **renamed: str) -> dict[str, str]:
    """Return {saved field name: attribute name}."""
    return {name: name for name in unchanged} | renamed


_COLUMN_FIELDS = _map_fields("name", "kind", "dtype", n_missing="missing_count")
_ORDERED_COLUMN_FIELDS = _COLUMN_FIELDS | _map_fields("warp", seen="observed_range")
_WEIGHT_FIELDS = _map_fields("weights_name", "weights_argument", "effective_sample_size")

# Type tag: (class, field mapping). Tags and saved field names are part of the format. When a
# class or an attribute is renamed, only the Python side of its entry changes.
_RECORDS: dict[str, tuple[type, dict[str, str]]] = {
    "Schema": (Schema, _map_fields("columns", n_rows="row_count") | _WEIGHT_FIELDS),
    "NominalColumn": (NominalColumn, _COLUMN_FIELDS),
    "OrderedColumn": (OrderedColumn, _ORDERED_COLUMN_FIELDS),
    "DateColumn": (DateColumn, _ORDERED_COLUMN_FIELDS | _map_fields("date_format")),
    "DateFormat": (DateFormat, _map_fields("style", "time_zone")),
    "Standardisation": (Standardization, _map_fields("scale", centre="center")),
    "Warp": (
        Warp,
        _map_fields("pivot", "width", "power", "scale", "low", "high", "floor", centre="center"),
    ),
    "PiecewiseWarp": (PiecewiseWarp, _map_fields("pieces", "breakpoints", "offsets", "scale")),
    "Continuous": (Continuous, _map_fields("lower", "upper", "positive", "step", "origin")),
    "Count": (Count, _map_fields("lower", "upper")),
    "Date": (Date, _map_fields("unit", "step", "origin")),
    "Ordinal": (Ordinal, _map_fields("levels")),
    "Nominal": (Nominal, _map_fields("levels")),
    # These are the public keyword arguments of `Prior`. An absent field takes its default.
    "Prior": (Prior, _map_fields(*(field.name for field in fields(Prior)))),
}
_RECORD_TAGS = {record_type: tag for tag, (record_type, _) in _RECORDS.items()}

# A header can construct only these types and those in `_RECORDS`, so loading runs no other code.
_VALUE_BUILDERS: dict[str, Callable[..., object]] = {
    "tuple": lambda items: tuple(items),
    "dict": lambda items: dict(items),
    "dtype": lambda name: pd.api.types.pandas_dtype(name),
    "string": lambda storage, nan: pd.StringDtype(storage, np.nan if nan else pd.NA),
    "categories": lambda items, dtype, ordered: pd.CategoricalDtype(
        pd.Index(items, dtype=dtype, tupleize_cols=False), ordered
    ),
    "interval": pd.Interval,
    "timestamp": lambda text, zone: pd.Timestamp(text, tz=zone),
    "zone": lambda name: pd.Timestamp(0, tz=name).tzinfo,
    "date": lambda text: datetime.date.fromisoformat(text),
    "period": lambda text, freq: pd.Period(text, freq),
    "decimal": lambda text: Decimal(text),
}

_DECODING_ERRORS = (
    *(zipfile.BadZipFile, zlib.error, OSError, EOFError, ArithmeticError),
    *(ValueError, LookupError, TypeError, AttributeError, RuntimeError),
)
# The entry count in the zip format's end-of-central-directory record, from the end of the file.
_ZIP_ENTRY_COUNT = slice(-12, -10)


def write_fit(path: Path, posterior: Draws, traces: Arrays, **metadata: object) -> None:
    """Save the fields of a `Fit` to `path`."""
    arrays: dict[str, Any] = {f"draws/{name}": x for name, x in posterior.to_arrays().items()}
    arrays |= {f"traces/{name}": trace for name, trace in traces.items()}
    header = {"format": FORMAT, "version": VERSION, "arrays": [*arrays], "fit": _to_json(metadata)}
    try:
        _from_json(header["fit"])
    except _DECODING_ERRORS as error:  # For example, a time zone object that has no IANA name.
        raise InputError(
            f"A dtype or level of this fit could not be loaded again ({error}). "
            "Convert that column and fit again, or pickle the fit."
        ) from error
    content = io.BytesIO()
    np.savez(content, header=np.frombuffer(json.dumps(header).encode(), np.uint8), **arrays)
    write_atomically(path, content.getvalue())


def read_fit(path: Path) -> dict[str, Any]:
    """Return the keyword arguments of the `Fit` saved at `path`."""
    content = path.read_bytes()
    try:
        arrays = _read_arrays(content)
        header = json.loads(arrays.pop("header").tobytes())
        if header["format"] != FORMAT:
            raise ValueError(f"its format is {header['format']!r}")
        version = header["version"]
        if type(version) is not int or version < 1:
            raise ValueError(f"its version is {version!r}")
        if version == 1:
            _migrate_version_1(header, arrays)
        if version <= VERSION:
            return _build_fit_arguments(header, arrays)
    except _DECODING_ERRORS as error:
        raise InputError(
            f"{path.name} is damaged, or is not a saved mixdc fit ({error}). Copy or save it again."
        ) from error
    raise InputError(
        f"{path.name} has format version {version}, newer than the version {VERSION} "
        "that this mixdc reads. Upgrade mixdc."
    )


def _read_arrays(content: bytes) -> Arrays:
    """Read every archive member in full, which verifies its name and checksum."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    # No checksum covers the central directory, where a corrupt length hides later entries.
    if len(members) != int.from_bytes(content[_ZIP_ENTRY_COUNT], "little"):
        raise ValueError("its list of arrays is incomplete")
    return {
        name.removesuffix(".npy"): np.lib.format.read_array(io.BytesIO(member), allow_pickle=False)
        for name, member in members.items()
    }


def _migrate_version_1(header: Json, arrays: Arrays) -> None:
    """Convert a version 1 header and its arrays to version 2, in place."""
    metadata = dict(header["fit"]["items"])
    del metadata["prior"]["knots"]
    names = [name for name in arrays if name.startswith("draws/")]
    draws = convert_diagonal_draws(
        **{name.removeprefix("draws/"): arrays.pop(name) for name in names}
    )
    arrays |= {f"draws/{name}": array for name, array in draws.to_arrays().items()}
    header["arrays"] = list(arrays)


def _build_fit_arguments(header: Json, arrays: Arrays) -> dict[str, Any]:
    def select_group(prefix: str) -> Arrays:
        return {key.removeprefix(prefix): x for key, x in arrays.items() if key.startswith(prefix)}

    if mismatched := set(header["arrays"]) ^ set(arrays):
        raise ValueError(f"the array {min(mismatched)} is missing or unexpected")
    metadata, traces = _from_json(header["fit"]), select_group("traces/")
    draws, schema = Draws.from_arrays(select_group("draws/")), metadata["schema"]
    level_counts = [len(column.kind.levels) for column in schema.nominal]
    if (
        draws.sigma.shape[2] != len(schema.ordered)
        or np.diff(draws.level_start).tolist() != level_counts
    ):
        raise ValueError("its draws do not match its columns")
    if {trace.shape for trace in traces.values()} != {draws.m.shape}:
        raise ValueError("its traces do not match its draws")
    return metadata | {"posterior": draws, "traces": traces}


def _to_json(value: object) -> Json:
    if isinstance(value, np.number | np.bool_):
        return value.item()
    if isinstance(value, str | int | float | None):
        return value
    if isinstance(value, list):
        return [_to_json(item) for item in value]
    tag, saved_fields = _get_tag_and_fields(value)
    return {"type": tag} | {name: _to_json(item) for name, item in saved_fields.items()}


def _get_tag_and_fields(value: Any) -> tuple[str, dict[str, object]]:
    match value:
        case _ if tag := _RECORD_TAGS.get(type(value)):
            attributes = _RECORDS[tag][1]
            return tag, {name: getattr(value, attributes[name]) for name in attributes}
        case tuple():
            return "tuple", {"items": list(value)}
        case dict():
            return "dict", {"items": [list(pair) for pair in value.items()]}
        case pd.CategoricalDtype(categories=index, ordered=ordered):
            return "categories", {"items": index.tolist(), "dtype": index.dtype, "ordered": ordered}
        case pd.StringDtype():
            return "string", {"storage": value.storage, "nan": value.na_value is not pd.NA}
        case pd.ArrowDtype() if str(value) == "string[pyarrow]":  # That name means StringDtype.
            return "dtype", {"name": "utf8[pyarrow]"}
        case pd.ArrowDtype() if "(" in str(value) or "<" in str(value):  # pandas cannot parse it.
            return "dtype", {"name": "object"}
        case np.dtype() | pd.api.extensions.ExtensionDtype():
            return "dtype", {"name": str(value)}
        case pd.Interval():
            return "interval", {"left": value.left, "right": value.right, "closed": value.closed}
        case datetime.datetime():
            zone = value.tzinfo and str(value.tzinfo)
            return "timestamp", {"text": value.isoformat(), "zone": zone}
        case datetime.date():
            return "date", {"text": value.isoformat()}
        case datetime.tzinfo():
            return "zone", {"name": str(value)}
        case pd.Period():
            return "period", {"text": str(value), "freq": value.freqstr}
        case Decimal():
            return "decimal", {"text": str(value)}
    raise InputError(
        f"The name or level {value!r}, a {type(value).__name__}, cannot be saved. "
        "Convert it to text or a number and fit again, or pickle the fit."
    )


def _from_json(value: Json) -> Json:
    if isinstance(value, list):
        return [_from_json(item) for item in value]
    if not isinstance(value, dict):
        return value
    saved_fields = {name: _from_json(item) for name, item in value.items() if name != "type"}
    if value["type"] in _VALUE_BUILDERS:
        return _VALUE_BUILDERS[value["type"]](**saved_fields)
    record_type, attributes = _RECORDS[value["type"]]
    return record_type(**{attributes[name]: item for name, item in saved_fields.items()})
