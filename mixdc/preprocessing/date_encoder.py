"""Encode a column of dates as an ordered column of calendar units."""

from dataclasses import dataclass, replace
from typing import Self, override

import numpy as np
import pandas as pd

from mixdc.preprocessing.dates import (
    DateFormat,
    convert_to_local_times,
    count_units,
    to_local_times,
)
from mixdc.preprocessing.encoders import OrderedColumn
from mixdc.preprocessing.kinds import Date
from mixdc.preprocessing.values import fill_missing, find_missing

# Every datetime64 resolution can represent this range.
_REPRESENTABLE_RANGE = np.array(["1678-01-01", "2262-01-01"], dtype="datetime64[us]")


@dataclass(frozen=True)
class DateColumn(OrderedColumn):
    kind: Date
    date_format: DateFormat

    @classmethod
    def fit_dates(cls, series: pd.Series, kind: Date, counts: np.ndarray, warps: bool) -> Self:
        numbers = np.floor(count_units(to_local_times(series), kind.unit))
        column = OrderedColumn.fit(pd.Series(numbers, name=series.name), kind, counts, warps)
        attributes = vars(replace(column, dtype=series.dtype))
        return cls(**attributes, date_format=DateFormat.detect(series))

    @override
    def to_grid_values(self, series: pd.Series) -> np.ndarray:
        return np.floor(self._to_thresholds(series))

    @override
    def cast_condition(self, condition: pd.Series) -> pd.Series | None:
        if condition.isna().all() or self.find_intervals(condition)[1]:
            return None
        local_times = to_local_times(condition, self.date_format.time_zone)
        return self.date_format.format(local_times, self.dtype)

    @override
    def decode(self, z: np.ndarray) -> pd.Series:
        local_times = self._to_local_times(super().decode_quantiles(z))
        return self.date_format.format(local_times, self.dtype)

    @override
    def decode_quantiles(self, z: np.ndarray) -> np.ndarray:
        return self.decode_means(super().decode_quantiles(z))

    @override
    def decode_means(self, means: np.ndarray) -> np.ndarray:
        timestamps = self.date_format.localize(self._to_local_times(means).ravel())
        return timestamps.to_numpy().reshape(means.shape)

    @override
    def fill_missing(self, series: pd.Series, values: pd.Series) -> pd.Series:
        is_missing = find_missing(series)
        if is_missing.all():
            return values.set_axis(series.index)
        # The query may represent dates differently from the fitted data.
        date_format = DateFormat.detect(series)
        values = date_format.format(to_local_times(values, date_format.time_zone), series.dtype)
        if values.dtype != series.dtype:
            return fill_missing(series, values)
        filled = series.copy()
        filled.iloc[np.flatnonzero(is_missing)] = values.array
        return filled

    @override
    def _to_thresholds(self, series: pd.Series) -> np.ndarray:
        return count_units(to_local_times(series, self.date_format.time_zone), self.kind.unit)

    def _to_local_times(self, numbers: np.ndarray) -> np.ndarray:
        limits = [*count_units(_REPRESENTABLE_RANGE, self.kind.unit), *self.observed_range]
        return convert_to_local_times(numbers.clip(min(limits), max(limits)), self.kind.unit)
