"""The input and output of every peer, and the smoothed margins that several of them use."""

from itertools import product
from typing import NamedTuple, NotRequired, TypedDict

import numpy as np
from scipy.special import ndtr, ndtri
from scipy.stats import norm

# Flexible margins capture heaping, but they distort normal clusters, so peers try both.
MARGIN_OPTIONS = {"flexible margins": True, "plain margins": False}
# An ordered column with more levels than this is treated as a rounded continuous one.
MAX_CATEGORY_COUNT = 20
_HISTOGRAM_BIN_COUNT = 600
_HISTOGRAM_PADDING = 0.15  # On each side, as a fraction of the range.
# Kernel bandwidths, in bins, by column kind. 1e-3 does not smooth.
_BANDWIDTHS = {"c": [0.5, 1, 2, 4, 8, 16, 32], "o": [1e-3, 0.5, 1, 2, 4, 8], "u": [1e-3]}


class Trial(TypedDict):
    """The result of fitting a peer with one configuration."""

    configuration: str
    cpu_seconds: float
    log_density: np.ndarray  # (test rows,)
    logpdf_seconds: NotRequired[float]


class TableJson(TypedDict):
    train: list[list[float]]
    test: list[list[float]]
    kinds: str
    level_counts: list[int]


class Table(NamedTuple):
    train: np.ndarray  # (rows, columns); a discrete column holds codes from 0
    test: np.ndarray
    kinds: str  # one letter for each column: continuous, ordered or unordered
    level_counts: np.ndarray  # 0 for a continuous column

    @classmethod
    def from_json(cls, fields: TableJson) -> Table:
        train, test = np.array(fields["train"]), np.array(fields["test"])
        return cls(train, test, fields["kinds"], np.array(fields["level_counts"]))

    @property
    def is_discrete(self) -> np.ndarray:
        return self.level_counts > 0


class NormalScores(NamedTuple):
    """Rows on the normal scale: an interval where discrete, and lower == upper where continuous."""

    lower: np.ndarray
    upper: np.ndarray
    log_jacobian: np.ndarray  # (rows,) of the continuous columns

    def dequantize(self, uniforms: np.ndarray) -> np.ndarray:
        """Map `uniforms` to standard normal values truncated to each interval."""
        points, is_interval = self.lower.copy(), self.lower < self.upper
        sign, mass_below, mass = self._reflect_to_left_tail(is_interval)
        points[is_interval] = sign * ndtri(mass_below + uniforms[is_interval] * mass)
        return points

    def compute_log_margins(self) -> np.ndarray:
        """Return the standard normal log probability or log density, (rows, columns)."""
        log_margins, is_interval = norm.logpdf(self.lower), self.lower < self.upper
        log_margins[is_interval] = np.log(self._reflect_to_left_tail(is_interval)[2])
        return log_margins

    def _reflect_to_left_tail(self, mask: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the sign, mass below and mass of each interval, where `ndtr` is precise."""
        sign = np.where(self.lower[mask] > 0, -1, 1)
        first, second = ndtr(sign * self.lower[mask]), ndtr(sign * self.upper[mask])
        return sign, np.minimum(first, second), np.abs(second - first)


def compute_normal_scores(
    table: Table, is_flexible: bool = True
) -> tuple[NormalScores, NormalScores]:
    """Transform the training and test rows by margins that are fitted to the training rows.

    Unless `is_flexible`, continuous columns and ordered ones of many levels are only standardized.
    """
    rows, n = np.vstack([table.train, table.test]), len(table.train)
    lower, upper, log_jacobian = np.empty(rows.shape), np.empty(rows.shape), np.zeros(len(rows))
    for j, (x, kind) in enumerate(zip(rows.T, table.kinds, strict=True)):
        if kind != "c":
            codes = x.astype(int)
            counts = np.bincount(codes[:n], minlength=table.level_counts[j])
            cutpoints = _estimate_cutpoints(counts, _BANDWIDTHS[kind])
            if not is_flexible and kind == "o" and len(counts) > MAX_CATEGORY_COUNT:
                cutpoints[1:-1] = (np.arange(1, len(counts)) - 0.5 - x[:n].mean()) / x[:n].std()
            lower[:, j], upper[:, j] = cutpoints[codes], cutpoints[codes + 1]
        elif not is_flexible:
            lower[:, j] = upper[:, j] = (x - x[:n].mean()) / x[:n].std()
            log_jacobian -= np.log(x[:n].std())
        else:
            padding = _HISTOGRAM_PADDING * np.ptp(x[:n])
            limits = (x[:n].min() - padding, x[:n].max() + padding)
            counts, edges = np.histogram(x[:n], _HISTOGRAM_BIN_COUNT, limits)
            knots, cutpoints = edges[1:-1], _estimate_cutpoints(counts, _BANDWIDTHS[kind])[1:-1]
            # The transform is linear between knots and beyond them, so its Jacobian is exact.
            segment = (np.searchsorted(knots, x) - 1).clip(0, len(knots) - 2)
            slope = (np.diff(cutpoints) / np.diff(knots))[segment]
            lower[:, j] = upper[:, j] = cutpoints[segment] + slope * (x - knots[segment])
            log_jacobian += np.log(slope)
    return (
        NormalScores(lower[:n], upper[:n], log_jacobian[:n]),
        NormalScores(lower[n:], upper[n:], log_jacobian[n:]),
    )


def _estimate_cutpoints(counts: np.ndarray, bandwidths: list[float]) -> np.ndarray:
    """Return the normal scores of the bin edges, under a mixture of two kernels and a uniform.

    The two bandwidths and the mixture weight maximize the leave-one-out likelihood.
    """
    bins = np.arange(len(counts))
    smoothed, leave_one_out = [], []
    for bandwidth in bandwidths:
        kernel = np.exp(-0.5 * (np.subtract.outer(bins, bins) / bandwidth) ** 2)
        kernel /= kernel.sum(axis=0)
        smoothed.append(kernel @ counts + 1 / len(bins))
        leave_one_out.append(smoothed[-1] - kernel.diagonal())
    is_observed = counts > 0

    def mix_pair(estimates: list[np.ndarray], first: int, second: int, weight: float) -> np.ndarray:
        return weight * estimates[first] + (1 - weight) * estimates[second]

    def compute_log_likelihood(candidate: tuple[int, int, float]) -> float:
        return counts[is_observed] @ np.log(mix_pair(leave_one_out, *candidate)[is_observed])

    indices = range(len(bandwidths))
    best = max(product(indices, indices, (0.5, 0.75, 0.95)), key=compute_log_likelihood)
    cdf = np.cumsum(mix_pair(smoothed, *best))[:-1] / (counts.sum() + 1)
    return np.concatenate([[-np.inf], ndtri(cdf), [np.inf]])
