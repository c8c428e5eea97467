"""Product kernels, with bandwidths from the likelihood cross-validation of np or statsmodels.

The ordered kernels of both packages put mass outside a column's levels. Here each training row's
kernel is renormalized over the levels, which can only raise a test row's density.
"""

import subprocess
from pathlib import Path
from time import process_time

import numpy as np
from scipy.optimize import minimize
from scipy.special import logsumexp
from statsmodels.nonparametric.kernel_density import KDEMultivariate

from peers.table import Table, Trial

# An ordered kernel is 1 at distance 0, and otherwise this factor times bandwidth ** distance.
LI_RACINE_FACTOR, WANG_VAN_RYZIN_FACTOR = 1.0, 0.5
# np's default is five starts. Larger tables get one, to bound the time.
MAX_MULTISTART_ROW_COUNT = 400
_BLOCK_ROW_COUNT = 200
_SHRINKAGE_FACTORS = (1, 0.85, 0.7, 0.6, 0.5, 0.4)


def fit_np(table: Table, max_row_count: int) -> list[Trial]:
    """Select bandwidths with R's np, on the first `max_row_count` rows."""
    start_count = min(5, len(table.kinds)) if len(table.train) <= MAX_MULTISTART_ROW_COUNT else 1
    arguments = [table.kinds, ",".join(map(str, table.level_counts)), str(start_count)]
    completed = subprocess.run(
        ["Rscript", Path(__file__).with_name("bandwidths.R"), *arguments],
        input="\n".join(" ".join(map(str, row)) for row in table.train[:max_row_count]),
        stdout=subprocess.PIPE,
        text=True,
        check=True,
    )
    cpu_seconds, *bandwidths = map(float, completed.stdout.split())
    return [_build_trial(table, np.array(bandwidths), LI_RACINE_FACTOR, max_row_count, cpu_seconds)]


def fit_statsmodels(table: Table, max_row_count: int) -> list[Trial]:
    """Minimize statsmodels' criterion within bounds, since its own search starts outside them."""
    start = process_time()
    rows = table.train[:max_row_count]
    initial_bandwidths = np.where(table.is_discrete, 0.3, 0.4 * rows.std(axis=0))
    estimator = KDEMultivariate(rows, table.kinds, bw=initial_bandwidths, rng=0)
    upper_bounds = [
        {"c": 3 * column.std(), "o": 0.99, "u": 1 - 1 / max(level_count, 2)}[kind]
        for kind, level_count, column in zip(table.kinds, table.level_counts, rows.T, strict=True)
    ]
    result = minimize(
        lambda h: estimator.loo_likelihood(h, lambda f: np.log(f + 1e-300)) / len(rows),
        initial_bandwidths,
        bounds=[(bound / 500, bound) for bound in upper_bounds],
        options={"ftol": 1e-5},
    )
    cpu_seconds = process_time() - start
    return [_build_trial(table, result.x, WANG_VAN_RYZIN_FACTOR, max_row_count, cpu_seconds)]


def compute_log_kernels(
    table: Table, bandwidths: np.ndarray, neighbor_factor: float, rows: np.ndarray
) -> np.ndarray:
    """Return the log of each training row's kernel at `rows`, (rows, training rows)."""
    log_kernels = np.zeros((len(rows), len(table.train)))
    columns = zip(table.kinds, table.level_counts, bandwidths, rows.T, table.train.T, strict=True)
    for kind, level_count, h, x, centers in columns:
        if kind == "c":
            z = np.subtract.outer(x, centers) / h
            log_kernels -= 0.5 * z**2 + np.log(h * np.sqrt(2 * np.pi))
            continue
        distance = np.abs(np.subtract.outer(np.arange(level_count), np.arange(level_count)))
        if kind == "o":
            kernel = np.where(distance, neighbor_factor * h**distance, 1)
        else:
            kernel = np.where(distance, h / (level_count - 1), 1 - h)
        log_kernel = np.log(np.maximum(kernel / kernel.sum(axis=0), 1e-300))
        log_kernels += log_kernel[x.astype(int)][:, centers.astype(int)]
    return log_kernels


def _build_trial(
    table: Table,
    bandwidths: np.ndarray,
    neighbor_factor: float,
    max_row_count: int,
    search_seconds: float,
) -> Trial:
    start = process_time()
    if max_row_count < len(table.train):
        bandwidths = _shrink_bandwidths(table, bandwidths, neighbor_factor)
    cpu_seconds = search_seconds + process_time() - start
    log_sums = [
        logsumexp(compute_log_kernels(table, bandwidths, neighbor_factor, block), axis=1)
        for block in np.array_split(table.test, -(-len(table.test) // _BLOCK_ROW_COUNT))
    ]
    return Trial(
        configuration=f"bandwidths from {min(max_row_count, len(table.train)):,} rows",
        cpu_seconds=cpu_seconds,
        log_density=np.concatenate(log_sums) - np.log(len(table.train)),
    )


def _shrink_bandwidths(table: Table, bandwidths: np.ndarray, neighbor_factor: float) -> np.ndarray:
    """Adapt a subsample's bandwidths to all rows, by one cross-validated factor."""
    kinds, validation_rows = np.array(list(table.kinds)), table.train[::-1][: 2 * _BLOCK_ROW_COUNT]

    def scale_bandwidths(factor: float) -> np.ndarray:
        scaled = bandwidths * np.where(kinds == "c", factor, factor**2)
        return np.where(kinds == "o", bandwidths ** (1 / factor), scaled)

    def compute_leave_one_out_score(h: np.ndarray) -> float:
        terms = compute_log_kernels(table, h, neighbor_factor, validation_rows)
        np.fill_diagonal(terms[:, ::-1], -np.inf)
        return logsumexp(terms, axis=1).sum()

    return max(map(scale_bandwidths, _SHRINKAGE_FACTORS), key=compute_leave_one_out_score)
