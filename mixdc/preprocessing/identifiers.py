"""Recognize columns whose values name a respondent or an area instead of measuring a quantity."""

import re
from collections.abc import Hashable

import numpy as np
import pandas as pd

# The patterns match a name that has been converted to lowercase words separated by spaces.
_IDENTIFIER_NAME = re.compile(
    r"(.* )?(id|uid|uuid|guid|identifier|seqn|code)( \d+)?"
    r"|id .*"
    r"|(case|customer|employee|family|firm|hh|household|participant|patient|pers|person|record"
    r"|resp|respondent|school|student|subj|subject|user|worker) ?(id|no|nr)"
    r"|pid|pidp|participant|person|respondent|subject"
)
_AREA_CODE_NAME = re.compile(
    r"(.* )?(zip|zcta|postal|post(?= ?code)|plz|geoid|tract|\w*fips?) ?(code)? ?\d*"
)
_TIME_NAME = re.compile(r"\bt\b|\bage\b|time|minute|hour|day|week|month|quarter|year|period|wave")
_MIN_PANEL_UNIT_COUNT = 30
_MIN_BALANCED_FRACTION = 0.9
_YEAR_RANGE = (1500, 2200)


def has_identifier_name(name: Hashable) -> bool:
    return bool(_IDENTIFIER_NAME.fullmatch(_split_words(name)))


def has_area_code_name(name: Hashable) -> bool:
    return bool(_AREA_CODE_NAME.fullmatch(_split_words(name)))


def is_panel_key(series: pd.Series, values: np.ndarray, frequencies: np.ndarray) -> bool:
    """Return whether many integers each repeat equally often, which sampled counts do not.

    A panel's time index and its time-invariant quantities repeat equally often too. The first is
    recognized by its name or range, the others by being neither consecutive nor sorted.
    """
    repeat_count = np.median(frequencies)
    return bool(
        len(values) >= _MIN_PANEL_UNIT_COUNT
        and 2 <= repeat_count < len(values)
        and np.mean(frequencies == repeat_count) >= _MIN_BALANCED_FRACTION
        and not (_are_years(values) or _TIME_NAME.search(_split_words(series.name)))
        and (
            np.ptp(values) < 2 * len(values)
            or series.dropna().drop_duplicates().is_monotonic_increasing
        )
    )


def is_row_number(values: np.ndarray, frequencies: np.ndarray) -> bool:
    """Return whether more than 20 consecutive integers, other than years, each occur once."""
    is_sequence = frequencies.max() == 1 and np.all(np.diff(values) == 1)
    return bool(len(values) > 20 and is_sequence and not _are_years(values))


def is_sorted_key(numbers: np.ndarray) -> bool:
    """Return whether more than 20 integers, other than years, increase strictly in row order."""
    return bool(len(numbers) > 20 and np.all(np.diff(numbers) > 0) and not _are_years(numbers))


def _are_years(values: np.ndarray) -> bool:
    return bool(_YEAR_RANGE[0] <= values[0] and values[-1] <= _YEAR_RANGE[1])


def _split_words(name: Hashable) -> str:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", str(name))
    return " ".join(re.findall(r"[^\W\d_]+|\d+", spaced)).casefold()
