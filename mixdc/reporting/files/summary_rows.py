"""Detect rows that hold totals, means or other statistics of the observations, by arithmetic.

A row is compared with a statistic of other rows. If a cell equals the statistic, to the cell's
precision, and an observation would do so with probability p, the cell multiplies the row's
likelihood ratio by (1 - w) + w / p. Any other cell multiplies it by 1 - w. The ratio has
expectation 1 for an observation, which therefore exceeds a threshold t with probability < 1 / t.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cache, cached_property, lru_cache, partial
from math import inf, isnan, log, sqrt
from typing import Self

import numpy as np
import pandas as pd

from mixdc.exceptions import InputError

_MATCH_PROBABILITY = 0.8  # w: the share of a summary row's cells that hold its statistic.
# A sum lies outside the range of the observations, where chance matches are rare in any case.
_SUM_THRESHOLD = 1e3
_OTHER_THRESHOLD = 1e5
_MAX_LABEL_RATIO = 100  # Bounds the evidence of a label, so that arithmetic always decides.
_MAX_SUMMARY_ROWS = 12
_BLOCK_ROW_PENALTY = 2
_MAX_SUBTOTAL_CANDIDATES = 5
_MIN_OBSERVATIONS = 2
_SAMPLE_SIZE = 1000  # Observations from which a probability is estimated.
_NEIGHBOUR_COUNT = 3
_MAX_DECIMALS = 6  # A cell with more decimals is compared to this precision.


@dataclass(frozen=True)
class _Observations:
    """Sufficient statistics of one numeric column, in the rows that another row may summarize."""

    count: int
    total: float
    sum_of_squares: float  # About the mean.
    middle: np.ndarray  # The sorted values, less equally many at each end.
    sample: np.ndarray

    @classmethod
    def from_values(cls, values: np.ndarray) -> Self:
        values = values[~np.isnan(values)]
        count = len(values)
        trim_count = max(0, count // 2 - _MAX_SUMMARY_ROWS - 1)
        return cls(
            count=count,
            total=float(values.sum()),
            sum_of_squares=float(values.var()) * count if count else 0.0,
            middle=np.sort(values)[trim_count : count - trim_count],
            sample=values[:: max(1, count // _SAMPLE_SIZE)],
        )

    def append(self, value: float) -> Self:
        """Add a value by Welford's update. `middle` allows `_MAX_SUMMARY_ROWS` such calls."""
        if isnan(value):
            return self
        deviation = value - self.total / self.count if self.count else 0.0
        return type(self)(
            count=self.count + 1,
            total=self.total + value,
            sum_of_squares=self.sum_of_squares + deviation**2 * self.count / (self.count + 1),
            middle=np.sort(np.append(self.middle, value)),
            sample=np.append(self.sample, value),
        )

    @cached_property
    def statistics(self) -> dict[str, float]:
        size = len(self.middle)
        return {
            "sum": self.total,
            "mean": self.total / self.count,
            "standard deviation": sqrt(self.sum_of_squares / (self.count - 1)),
            "median": float(self.middle[(size - 1) // 2] + self.middle[size // 2]) / 2,
            "count": self.count,
        }

    @cached_property
    def grid_step(self) -> float:
        """The greatest common divisor of the values, or 0 if they have too many decimals."""
        for decimals in range(_MAX_DECIMALS + 1):
            scaled = self.sample * 10**decimals
            if np.abs(scaled).max() < 2**53 and np.abs(scaled - np.rint(scaled)).max() < 1e-6:
                return float(np.gcd.reduce(np.rint(scaled).astype(np.int64))) / 10**decimals
        return 0.0

    def compute_match_ratio(self, value: float, statistic: str) -> float:
        """Return 1 / p if `value` equals the statistic, and 0 otherwise."""
        expected = self.statistics[statistic]
        tolerance = _compute_rounding_error(value)
        if statistic == "sum" and abs(value - expected) > tolerance:
            # The terms may have been rounded after they were added.
            tolerance *= sqrt(self.count)
        if abs(value - expected) > tolerance + 1e-12 * abs(expected):
            return 0.0

        distances = np.abs(self.sample - expected)
        step = self.grid_step
        is_off_grid = step > 0 and abs(value / step - round(value / step)) > 1e-6
        half_width = tolerance if is_off_grid else max(tolerance, step / 2)
        # A nearest-neighbour density estimate, integrated over the interval that matches.
        radius = max(half_width, np.sort(distances)[:_NEIGHBOUR_COUNT][-1])
        probability = (distances <= radius).mean() * half_width / radius
        # Where values are tied off any decimal grid, an observed value may recur exactly.
        tie_share = 1 - len(np.unique(self.sample)) / len(self.sample)
        probability = max(probability, tie_share * (distances <= tolerance).mean())
        return float((len(self.sample) if is_off_grid else 1) / probability)


@lru_cache(maxsize=1024)
def _compute_rounding_error(value: float) -> float:
    """Return half a unit of the last decimal of `value`."""
    decimals = -int(Decimal(repr(value)).normalize().as_tuple().exponent)
    return 0.501 * 10.0 ** -min(max(decimals, 0), _MAX_DECIMALS)


def validate_no_summary_rows(columns: Sequence[pd.Series], keep_rows: Collection[int]) -> None:
    """Raise InputError for summary rows at the end, at the start, or after the first group.

    `columns` are converted and share one index of line numbers.
    """
    numeric = [
        column.to_numpy(dtype=float, na_value=np.nan)
        for column in columns
        if column.dtype.kind in "iuf"
    ]
    if not numeric:
        return
    numeric = [np.where(np.abs(values) < 1e100, values, np.nan) for values in numeric]
    labels = [column for column in columns if column.dtype.kind not in "iuf"]
    lines = columns[0].index
    get_label_ratio = cache(partial(_compute_label_ratio, labels))

    best_log_ratio, findings, summary_rows = -inf, {}, []
    for observations, rows, statistics in _list_hypotheses(numeric):
        candidates = [row for row in rows if lines[row] not in keep_rows and get_label_ratio(row)]
        matches, total_log_ratio = {}, 0.0
        for row in candidates:
            cells = [float(values[row]) for values in numeric]
            log_ratio, statistic = max(
                (_compute_log_ratio(cells, observations, name), name) for name in statistics
            )
            if (log_ratio := log_ratio + log(get_label_ratio(row))) > 0:
                matches[row] = statistic
                total_log_ratio += log_ratio
        # Each row of a block has a cost, since a mean hardly changes if one more row is left out.
        total_log_ratio -= _BLOCK_ROW_PENALTY * len(rows)
        if matches and total_log_ratio > best_log_ratio:
            best_log_ratio, findings = total_log_ratio, matches
            # The block's other rows hold statistics that are not tested, such as a minimum.
            summary_rows = [
                row for row in candidates if row <= max(matches) or get_label_ratio(row) > 1
            ]
    if findings:
        details = " and ".join(f"line {lines[row]} the {name}" for row, name in findings.items())
        listed = ",".join(str(lines[row]) for row in summary_rows)
        raise InputError(
            f"The table holds statistics of its other rows: {details}. Exclude every summary "
            f"row, as in --skip-rows {listed}, or pass --keep-rows {listed} to read observations."
        )


def _list_hypotheses(
    numeric: list[np.ndarray],
) -> Iterator[tuple[list[_Observations], list[int], tuple[str, ...]]]:
    """Yield each column's observations, the rows that may summarize them, and the statistics."""
    row_count = len(numeric[0])
    statistics = ("sum", "mean", "standard deviation", "median", "count")
    first_start = max(_MIN_OBSERVATIONS, row_count - _MAX_SUMMARY_ROWS)
    columns = [_Observations.from_values(values[:first_start]) for values in numeric]
    for start in range(first_start, row_count):
        yield columns, list(range(start, row_count)), statistics
        columns = [
            column.append(float(values[start]))
            for column, values in zip(columns, numeric, strict=True)
        ]
    if row_count > _MIN_OBSERVATIONS:
        yield [_Observations.from_values(values[1:]) for values in numeric], [0], ("sum", "mean")

    # The first subtotal equals the cumulative sum of the rows above it.
    match_counts = np.zeros(row_count, dtype=int)
    for values in numeric:
        sums = np.nancumsum(values)[:-1]
        match_counts[1:] += (np.abs(values[1:] - sums) <= 1e-9 * np.abs(sums)) & (sums != 0)
    match_counts[: _MIN_OBSERVATIONS + 1] = 0
    rows = np.flatnonzero(match_counts[:first_start])
    for row in rows[np.argsort(-match_counts[rows], kind="stable")][:_MAX_SUBTOTAL_CANDIDATES]:
        yield [_Observations.from_values(values[:row]) for values in numeric], [int(row)], ("sum",)


def _compute_log_ratio(cells: list[float], columns: list[_Observations], statistic: str) -> float:
    """Return the log of a row's likelihood ratio, relative to the statistic's threshold."""
    log_ratio = -log(_SUM_THRESHOLD if statistic == "sum" else _OTHER_THRESHOLD)
    for value, column in zip(cells, columns, strict=True):
        if not isnan(value) and column.count >= _MIN_OBSERVATIONS:
            ratio = column.compute_match_ratio(value, statistic)
            log_ratio += log(1 - _MATCH_PROBABILITY + _MATCH_PROBABILITY * ratio)
    return log_ratio


def _compute_label_ratio(labels: list[pd.Series], row: int) -> float:
    """Return the evidence in the non-numeric cells that `row` is not an observation.

    It is 0 if they all recur in other rows, and large if a label is new to a column that has few.
    """
    ratios = []
    for column in labels:
        first_row = max(0, row - _SAMPLE_SIZE)
        codes = pd.factorize(column.array[first_row : row + _SAMPLE_SIZE])[0] + 1  # 0 is missing.
        code, counts = codes[row - first_row], np.bincount(codes)
        ratios.append(len(codes) / (counts == 1).sum() if counts[code] == 1 else float(code == 0))
    return min(max(ratios, default=1.0), _MAX_LABEL_RATIO)
