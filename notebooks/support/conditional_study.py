"""One replication of notebook 08's studies: mixdc's answers beside OLS's and LightGBM's."""

import warnings

import numpy as np
import pandas as pd
from scipy import stats
lazy import lightgbm

import mixdc
from support.known_truths import TRUTHS, simulate_null_effect

LEAF_COUNTS = (4, 8, 16)
RIDGE_PENALTIES = np.geomspace(0.01, 1000, 16)


def fit_quietly(data: pd.DataFrame, columns: dict | None = None, **options: object) -> mixdc.Fit:
    """Fit without a progress bar or warnings. The caller reports `fit.converged`."""
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        return mixdc.fit(data, columns, progress=False, **options)


def predict_ridge(train: pd.DataFrame, test: pd.DataFrame, penalties: np.ndarray) -> stats.norm:
    """The normal predictive of y, with the penalty of the smallest leave-one-out error."""
    predictors = train.drop(columns="y")
    x, x_test = (
        (table[predictors.columns] - predictors.mean()) / predictors.std()
        for table in (train, test)
    )
    left, singular, right = np.linalg.svd(x, full_matrices=False)
    y, shrinkage = (
        (train.y - train.y.mean()).to_numpy(),
        singular**2 / np.add.outer(penalties, singular**2),
    )
    leverage = shrinkage @ left.T**2 + 1 / len(y)
    errors = np.mean(((y - shrinkage * (y @ left) @ left.T) / (1 - leverage)) ** 2, axis=1)
    coefficients = shrinkage[errors.argmin()] * (y @ left) / singular @ right
    return stats.norm(train.y.mean() + x_test.to_numpy() @ coefficients, np.sqrt(errors.min()))


def predict_lightgbm(train: pd.DataFrame, test: pd.DataFrame, seed: int) -> np.ndarray:
    """Choose the leaves and the number of trees by five-fold cross-validation."""
    dataset, candidates = lightgbm.Dataset(train.drop(columns="y"), train.y), []
    for leaf_count in LEAF_COUNTS:
        settings = {"num_leaves": leaf_count, "learning_rate": 0.1, "metric": "l2"}
        settings |= {"num_threads": 1, "verbosity": -1, "seed": seed}
        stop = lightgbm.early_stopping(20, verbose=False)
        errors = lightgbm.cv(settings, dataset, 1000, stratified=False, callbacks=[stop])
        candidates.append((errors["valid l2-mean"][-1], len(errors["valid l2-mean"]), settings))
    _, tree_count, settings = min(candidates, key=lambda candidate: candidate[0])
    return lightgbm.train(settings, dataset, tree_count).predict(test.drop(columns="y"))


def replicate_truth(
    name: str, seed: int, row_count: int, query_count: int, options: dict, use_lightgbm: bool
) -> dict[str, float]:
    """Return the squared errors of conditional means, the bands' coverage and the log scores."""
    table, mean = TRUTHS[name](np.random.default_rng(seed), row_count + query_count)
    train, test, mean = table[:row_count], table[row_count:], mean[row_count:]
    fit = fit_quietly(train, seed=seed, **options)
    with warnings.catch_warnings(action="ignore", category=mixdc.DataWarning):  # extreme rows
        prediction = fit.predict("y", test)
        log_score = fit.logpdf(test, given=list(test.columns.drop("y"))).mean()
    estimates = {
        "mixdc": prediction.estimate,
        "OLS": predict_ridge(train, test, np.zeros(1)).mean(),
    }
    if use_lightgbm:
        estimates["LightGBM"] = predict_lightgbm(train, test, seed)
    return {method: np.mean((estimate - mean) ** 2) for method, estimate in estimates.items()} | {
        "coverage": np.mean((prediction.lower <= mean) & (mean <= prediction.upper)),
        "log score gain": log_score
        - predict_ridge(train, test, RIDGE_PENALTIES).logpdf(test.y).mean(),
        "converged": fit.converged,
    }


def replicate_null_effect(
    seed: int, row_count: int, query_count: int, options: dict
) -> dict[str, float]:
    """Return the plug-in contrast of a treatment that has no effect, and OLS's."""
    table = simulate_null_effect(np.random.default_rng(seed), row_count)
    fit = fit_quietly(table, seed=seed, **options)
    treated, untreated = (table[:query_count].assign(t=level) for level in (1, 0))
    regression = [predict_ridge(table, rows, np.zeros(1)).mean() for rows in (treated, untreated)]
    return {
        "mixdc": (fit.predict("y", treated) - fit.predict("y", untreated)).estimate.mean(),
        "OLS": np.mean(regression[0] - regression[1]),
        "unadjusted": table.y[table.t == 1].mean() - table.y[table.t == 0].mean(),
    }
