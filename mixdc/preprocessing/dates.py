"""Convert between dates in any supported representation and numbers of calendar units.

A date is modelled as its local time, counted in months, days, seconds or milliseconds from
1970-01-01.
"""

import re
import reprlib
from dataclasses import dataclass
from datetime import tzinfo
from typing import Self

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from mixdc.exceptions import InputError
from mixdc.preprocessing.kinds import DATE_UNITS, Date, DateUnit
from mixdc.preprocessing.values import Dtype, cast_values, find_missing, to_numbers

_ISO_DATE = re.compile(r"\d{4}([-/])\d{2}\1\d{2}([T ].+)?")
_COMPACT_DATE = re.compile(r"(18|19|20|21)\d{6}(\.0)?")
# One eight-digit number in 27 is a valid date, so fewer values could all be valid by chance.
_MIN_COMPACT_DATE_COUNT = 3
_MICROSECONDS = {"day": 86_400 * 10**6, "second": 10**6, "millisecond": 10**3}
_NUMERIC_TYPES = ("integer", "floating", "mixed-integer-float", "decimal")


@dataclass(frozen=True)
class DateFormat:
    """How a column represents its dates."""

    style: str  # "timestamp", "date", "period", "integer" (YYYYMMDD) or a strftime pattern.
    time_zone: tzinfo | None

    @classmethod
    def detect(cls, series: pd.Series) -> Self:
        observed = _get_observed_values(series)
        zone = parse_dates(observed).dt.tz
        match pd.api.types.infer_dtype(observed):
            case "string":
                longest = max(observed, key=len)
                style = guess_datetime_format(longest) or "%Y-%m-%dT%H:%M:%S"
                style = style.replace("%z", "Z") if longest.endswith("Z") else style
            case "date" | "period" as style:
                pass
            case element_type:
                style = "integer" if element_type in _NUMERIC_TYPES else "timestamp"
        return cls(style, zone)

    def localize(self, local_times: np.ndarray) -> pd.Series:
        """Attach the time zone, resolving the times that daylight saving repeats or skips."""
        return pd.Series(local_times).dt.tz_localize(
            self.time_zone, ambiguous=False, nonexistent="shift_forward"
        )

    def format(self, local_times: np.ndarray, dtype: Dtype) -> pd.Series:
        """Return a vector of datetime64 values in this format, and in `dtype` if possible."""
        timestamps = self.localize(local_times)
        match self.style:
            case "integer":
                return cast_values(timestamps.dt.strftime("%Y%m%d").to_numpy(dtype=int), dtype)
            case "period":
                return timestamps.dt.to_period(getattr(dtype, "freq", "D"))
            case "timestamp":
                values = timestamps
            case "date":
                values = timestamps.dt.date
            case pattern:
                values = timestamps.dt.strftime(pattern)
        return values if isinstance(dtype, pd.CategoricalDtype) else values.astype(dtype)


def holds_dates(series: pd.Series) -> bool:
    """Return whether every observed cell is a date, an ISO 8601 date or a YYYYMMDD number."""
    if series.dtype.kind == "M":
        return True
    if series.dtype.kind in "iuf" and not 18_000_000 < series.min() < 22_000_000:
        return False
    observed = _get_observed_values(series)
    if pd.api.types.infer_dtype(observed) not in ("date", "datetime", "datetime64", "period"):
        is_compact = all(_COMPACT_DATE.fullmatch(str(value)) for value in observed)
        is_iso = all(_ISO_DATE.fullmatch(str(value)) for value in observed)
        if not (is_iso or (is_compact and len(observed) >= _MIN_COMPACT_DATE_COUNT)):
            return False
    return bool(_coerce_to_timestamps(observed).notna().all())


def parse_dates(series: pd.Series) -> pd.Series:
    """Return the column as timestamps, raising `InputError` for a cell that is not a date."""
    timestamps = _coerce_to_timestamps(series)
    is_invalid = timestamps.isna().to_numpy() & ~find_missing(series)
    if is_invalid.any():
        value = series[is_invalid].tolist()[0]
        raise InputError(
            f"Column {series.name!r} holds {reprlib.repr(value)}, where a date is expected. Give "
            "timestamps, text such as '2021-01-31' or numbers such as 20210131, or convert the "
            "column with pd.to_datetime(..., format=...)."
        )
    return timestamps


def to_local_times(series: pd.Series, time_zone: tzinfo | None = None) -> np.ndarray:
    """Return naive datetime64 values, after converting aware ones to `time_zone` if given."""
    timestamps = parse_dates(series)
    if time_zone is not None and timestamps.dt.tz is not None:
        timestamps = timestamps.dt.tz_convert(time_zone)
    return timestamps.dt.tz_localize(None).to_numpy(dtype="datetime64[us]")


def infer_date_kind(series: pd.Series) -> Date:
    """Return the coarsest evenly spaced calendar grid that contains every date."""
    local_times = np.sort(to_local_times(_get_observed_values(series)))
    for unit in DATE_UNITS:
        numbers = count_units(local_times, unit)
        if np.all(numbers % 1 == 0):
            break
    integers = np.floor(numbers).astype(np.int64)
    step = max(int(np.gcd.reduce(np.diff(integers))), 1)
    return Date(unit, step, int(integers[0]) % step)


def count_units(local_times: np.ndarray, unit: DateUnit) -> np.ndarray:
    """Return the fractional number of units since 1970-01-01, with NaN for NaT."""
    if unit != "month":
        return (local_times - np.datetime64(0, "us")) / np.timedelta64(_MICROSECONDS[unit], "us")
    months = local_times.astype("datetime64[M]")
    month_lengths = (months + np.timedelta64(1, "M")).astype(local_times.dtype) - months
    return months.astype(np.int64) + (local_times - months) / month_lengths


def convert_to_local_times(numbers: np.ndarray, unit: DateUnit) -> np.ndarray:
    """Invert `count_units`, rounding to whole units, or to whole days for months."""
    if unit == "month":
        months = np.floor(numbers).astype(np.int64)
        start, stop = (
            (months + k).astype("datetime64[M]").astype("datetime64[D]").astype(np.int64)
            for k in (0, 1)
        )
        numbers, unit = start + (numbers - months) * (stop - start), "day"
    return (np.round(numbers).astype(np.int64) * _MICROSECONDS[unit]).astype("datetime64[us]")


def _get_observed_values(series: pd.Series) -> pd.Series:
    observed = series[~find_missing(series)].drop_duplicates()
    return observed.astype(object) if isinstance(series.dtype, pd.CategoricalDtype) else observed


def _coerce_to_timestamps(series: pd.Series) -> pd.Series:
    """Return a datetime64 column, with NaT for each cell that is missing or not a date."""
    if series.dtype.kind == "M" and not isinstance(series.dtype, pd.ArrowDtype):
        return series
    values = series.astype(object).where(~find_missing(series), None)
    element_type = pd.api.types.infer_dtype(values)
    if element_type in _NUMERIC_TYPES:
        digits = pd.Series(to_numbers(values, allow_infinite=True)).map("{:.15g}".format)
        return pd.to_datetime(digits.where(digits.str.len() == 8), format="%Y%m%d", errors="coerce")
    if element_type == "period":
        values = values.map(lambda period: period.start_time, na_action="ignore")
    try:
        timestamps = pd.to_datetime(values, format="ISO8601")
    except ValueError, TypeError:  # The cells have different UTC offsets, or one is invalid.
        timestamps = pd.to_datetime(values, format="ISO8601", errors="coerce", utc=True)
    return timestamps
