"""A chain of LightGBM classifiers: the joint density as a product of boosted conditionals.

Continuous columns come first, then discrete ones by decreasing number of levels. A column's levels
or quantile bins are the leaves of a balanced binary tree. One boosted model for each column
predicts every left-or-right decision on the path to a leaf, from the node and the earlier columns,
starting at the marginal log odds. Within a bin the density is proportional to the smoothed margin.
"""

from time import process_time
from typing import NamedTuple

import lightgbm
import numpy as np
from scipy.special import log_expit, ndtr

from peers.table import Table, Trial, compute_normal_scores

# The numbers of bins and of leaves grow as the square root of the rows, within these ranges.
BIN_COUNT_RANGE = (16, 64)
LEAF_COUNT_RANGE = (8, 32)
MAX_ROUND_COUNT = 1000
EARLY_STOPPING_ROUND_COUNT = 10
FOLD_COUNT = 5
# Up to this size the models of all folds are averaged. Above it one fold chooses the number of
# rounds and one model is refitted to all rows, which is faster and about as accurate there.
MAX_CROSS_VALIDATION_ROW_COUNT = 2000
PARAMETERS = {
    "objective": "binary",
    "learning_rate": 0.12,
    "min_data_in_leaf": 10,
    "lambda_l2": 5,
    "max_bin": 127,
    "force_col_wise": True,
    "num_threads": 1,
    "verbose": -1,
}


class Decisions(NamedTuple):
    """One entry for each internal node on each row's path from the root to its bin."""

    row_index: np.ndarray
    features: np.ndarray
    is_right: np.ndarray
    marginal_log_odds: np.ndarray


def fit_chain(table: Table) -> list[Trial]:
    """Fit each column given the earlier ones. The CPU time includes early stopping."""
    start = process_time()
    train, test = compute_normal_scores(table)
    cpu_seconds = process_time() - start
    order = np.lexsort([-table.level_counts, table.is_discrete])
    log_density = test.compute_log_margins().sum(axis=1) + test.log_jacobian
    for index, j in enumerate(order[1:], 1):
        start = process_time()
        edges = _choose_bin_edges(train.lower[:, j])
        if len(edges) == 2:  # A constant column keeps its margin.
            continue
        decisions = _expand_decisions(train.lower[:, j], table.train[:, order[:index]], edges)
        boosters = _train_boosters(decisions, len(table.train))
        cpu_seconds += process_time() - start

        decisions = _expand_decisions(test.lower[:, j], table.test[:, order[:index]], edges)
        shifts = [booster.predict(decisions.features, raw_score=True) for booster in boosters]
        sign, log_odds = 2 * decisions.is_right - 1, decisions.marginal_log_odds
        log_conditional = log_expit(sign * (log_odds + np.mean(shifts, axis=0)))
        log_ratio = log_conditional - log_expit(sign * log_odds)
        log_density += np.bincount(decisions.row_index, log_ratio)
    return [Trial(configuration="early stopping", cpu_seconds=cpu_seconds, log_density=log_density)]


def _choose_bin_edges(scores: np.ndarray) -> np.ndarray:
    """Return edges on the normal scale: those of the observed levels, or of quantile bins."""
    bin_count = int(np.clip(np.sqrt(len(scores)), *BIN_COUNT_RANGE))
    edges = np.unique(scores)
    if len(edges) > bin_count:
        edges = np.unique(np.quantile(scores, np.arange(bin_count) / bin_count, method="lower"))
    return np.r_[-np.inf, edges[1:], np.inf]


def _expand_decisions(scores: np.ndarray, predictors: np.ndarray, edges: np.ndarray) -> Decisions:
    """Bisect `edges` for all rows at once. A node is the range of edges from first to last."""
    cdf, rows = ndtr(edges), np.arange(len(scores))
    first, last = np.zeros_like(rows), np.full_like(rows, len(edges) - 1)
    layers = []
    while len(rows):
        middle = (first + last) // 2
        is_right = scores[rows] >= edges[middle]
        log_odds = np.log((cdf[last] - cdf[middle]) / (cdf[middle] - cdf[first]))
        features = np.column_stack([middle, last - first, predictors[rows]])
        layers.append((rows, features, is_right, log_odds))
        first, last = np.where(is_right, middle, first), np.where(is_right, last, middle)
        is_internal = last - first > 1
        rows, first, last = rows[is_internal], first[is_internal], last[is_internal]
    return Decisions(*map(np.concatenate, zip(*layers, strict=True)))


def _train_boosters(decisions: Decisions, row_count: int) -> list[lightgbm.Booster]:
    leaf_count = int(np.clip(np.sqrt(row_count) / 4, *LEAF_COUNT_RANGE))
    parameters = PARAMETERS | {"num_leaves": leaf_count}
    dataset = lightgbm.Dataset(
        decisions.features, decisions.is_right, init_score=decisions.marginal_log_odds
    )
    is_small = row_count <= MAX_CROSS_VALIDATION_ROW_COUNT
    fold = decisions.row_index % FOLD_COUNT
    folds = [(np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in range(FOLD_COUNT)]
    ensemble = lightgbm.cv(
        parameters,
        dataset,
        MAX_ROUND_COUNT,
        folds=folds if is_small else folds[:1],
        callbacks=[lightgbm.early_stopping(EARLY_STOPPING_ROUND_COUNT, verbose=False)],
        return_cvbooster=True,
    )["cvbooster"]
    if is_small:
        return ensemble.boosters
    return [lightgbm.train(parameters, dataset, ensemble.best_iteration)]
