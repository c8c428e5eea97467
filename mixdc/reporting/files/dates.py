"""Parse the distinct text values of a column as dates or timestamps."""

import pandas as pd

from mixdc.exceptions import InputError
from mixdc.reporting.files.text import describe_cell, match_pattern, matches_all

_ISO_PATTERN = r"\d{4}[-/.]\d\d?[-/.]\d\d?(?:[T ]\d.*)?"
_UTC_OFFSET_PATTERN = r":\d\d(?:\.\d+)? ?(?:Z|[-+]\d\d(?::?\d\d)?)$"
_COMPACT_PATTERN = r"(?:19|20)\d\d(?:0[1-9]|1[0-2])[0-3]\d"
# A two-digit year needs slashes or padded fields, since 1.2.10 and 1-2-10 may be codes.
_NUMERIC_DATE = r"\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?/\d\d?/\d\d|\d\d[-.]\d\d[-.]\d\d"
_NAMED_DATE = r"\d\d?[- ]?[A-Za-z]{3,9}[- ]?(?:\d\d){1,2}|[A-Za-z]{3,9}\.? \d\d?,? \d{4}"
_TIME = r"(?:[ ,:]+\d\d?:\d\d(?::\d\d)?(?: ?[AaPp][Mm])?)?"

# Formats of the text after `_separate_fields`.
_DAY_FIRST_FORMATS = ("%d %m %Y", "%d %m %y")
_MONTH_FIRST_FORMATS = ("%m %d %Y", "%m %d %y")
_NAMED_FORMATS = ("%d %b %Y", "%d %b %y", "%d %B %Y", "%b %d %Y", "%B %d %Y")
_TIME_FORMATS = ("", " %H %M", " %H %M %S", " %I %M %p", " %I %M %S %p")
_DTYPE = "datetime64[us]"


def is_compact_date(texts: pd.Series) -> bool:
    """Return whether every value has the form YYYYMMDD, in the years 1900 to 2099."""
    return len(texts) > 0 and matches_all(texts, _COMPACT_PATTERN)


def parse_dates(texts: pd.Series, date_order: str, notes: list[str]) -> pd.Series:
    """Return the values that are dates, as datetime64, with the index of `texts`."""
    if is_compact_date(texts):
        notes.append(f"{texts.name}: read as YYYYMMDD dates. Declare its kind to keep the numbers.")
        return pd.to_datetime(texts, format="%Y%m%d", errors="coerce").dropna().astype(_DTYPE)

    if not texts.str.contains(r"\d[-/.]\d+[-/.]\d|[A-Za-z]{3}").any():
        return pd.Series(index=texts.index[:0], dtype=_DTYPE)
    iso = texts[match_pattern(texts, _ISO_PATTERN)]
    if iso.str.contains(_UTC_OFFSET_PATTERN).any():
        notes.append(f"{texts.name}: converted its timestamps to UTC.")
    iso_dates = pd.to_datetime(iso, format="ISO8601", errors="coerce", utc=True).dt.tz_localize(
        None
    )
    named = texts[match_pattern(texts, f"(?:{_NAMED_DATE}){_TIME}")]
    numeric = texts[match_pattern(texts, f"(?:{_NUMERIC_DATE}){_TIME}")]
    parts = [
        iso_dates.dropna().astype(_DTYPE),
        _parse_formats(named, _NAMED_FORMATS),
        _parse_numeric_dates(numeric, date_order),
    ]
    return pd.concat(parts).sort_index()


def _parse_numeric_dates(texts: pd.Series, date_order: str) -> pd.Series:
    """Parse dates such as 01/02/2024 in the one order of day and month that fits the most."""
    # No locale writes the month first with periods.
    if date_order == "dmy" or (not date_order and matches_all(texts, r"\d+\..*")):
        return _parse_formats(texts, _DAY_FIRST_FORMATS)
    month_first = _parse_formats(texts, _MONTH_FIRST_FORMATS)
    if date_order == "mdy":
        return month_first
    day_first = _parse_formats(texts, _DAY_FIRST_FORMATS)
    if day_first.index.equals(month_first.index) and not day_first.equals(month_first):
        ambiguous = texts[day_first.index[day_first != month_first]]
        raise InputError(
            f"{describe_cell(ambiguous)}, in which either the day or the month may be first. "
            "Pass --date-order dmy or --date-order mdy."
        )
    return max(day_first, month_first, key=len)


def _parse_formats(texts: pd.Series, date_formats: tuple[str, ...]) -> pd.Series:
    """Parse each value with the first format that fits it, and omit those that none fits."""
    parts = [pd.Series(index=texts.index[:0], dtype=_DTYPE)]
    remaining = _separate_fields(texts) if len(texts) else texts
    for time_format in _TIME_FORMATS:
        for date_format in date_formats:
            if len(remaining):
                date_time_format = date_format + time_format
                has_fields = remaining.str.count(" ") == date_time_format.count(" ")
                dates = pd.to_datetime(
                    remaining[has_fields], format=date_time_format, errors="coerce"
                ).dropna()
                parts.append(dates.astype(_DTYPE))
                remaining = remaining.drop(dates.index)
    return pd.concat(parts).sort_index()


def _separate_fields(texts: pd.Series) -> pd.Series:
    """Separate the numbers and words by single spaces: 31jan2024 becomes 31 jan 2024."""
    spaced = texts.str.replace(r"([A-Za-z]+)", r" \1 ", regex=True)
    return spaced.str.replace(r"[-/.,: ]+", " ", regex=True).str.strip()
