"""Multiple imputation of a regressor, judged by a regression coefficient with a known value."""

import subprocess
import time
from collections.abc import Mapping, Sequence
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import statsmodels.api as sm
from numpy.random import Generator
from numpy.typing import ArrayLike
from scipy import stats
lazy from sklearn.impute import IterativeImputer

import mixdc
from support.known_truths import COEFFICIENT, simulate_missing_at_random, simulate_predictors

IMPUTATION_COUNT = 10
LEVEL = 0.95
HAS_SCIKIT_LEARN = find_spec("sklearn") is not None


def simulate_quadratic(rng: Generator, row_count: int) -> pd.DataFrame:
    """As `simulate_missing_at_random`, but the coefficient belongs to the square of x0."""
    table = simulate_predictors(rng, row_count, 9)
    others = table.iloc[:, 1:].div(table.iloc[:, 1:].std()).sum(axis=1)
    y = COEFFICIENT * table.x0**2 + 0.2 * others + rng.standard_normal(row_count)
    is_missing = rng.random(row_count) < stats.logistic.cdf(stats.zscore(y) + 0.5 * table.x1 - 1.25)
    return table.assign(x0=table.x0.mask(is_missing), y=y)


DESIGNS = {"linear": simulate_missing_at_random, "quadratic": simulate_quadratic}


def apply_rubins_rules(estimates: ArrayLike, variances: ArrayLike, level: float) -> np.ndarray:
    """Pool arrays of shape (imputations, ...) into the estimate, lower and upper bound (3, ...)."""
    count, estimate = len(estimates), np.mean(estimates, axis=0)
    within = np.mean(variances, axis=0)
    between = (1 + 1 / count) * np.var(estimates, axis=0, ddof=1) if count > 1 else 0
    degrees_of_freedom = max(count - 1, 1) * (1 + within / np.maximum(between, 1e-9 * within)) ** 2
    margin = stats.t.ppf((1 + level) / 2, degrees_of_freedom) * np.sqrt(within + between)
    return np.array([estimate, estimate - margin, estimate + margin])


def impute_chained(
    table: pd.DataFrame, count: int, seed: int, iteration_count: int
) -> list[pd.DataFrame]:
    """Return completions of a numeric table by scikit-learn's Bayesian linear chained equations."""
    options = {"sample_posterior": True, "skip_complete": True, "max_iter": iteration_count}
    return [
        IterativeImputer(random_state=state, **options)
        .set_output(transform="pandas")
        .fit_transform(table)
        for state in np.random.SeedSequence(seed).generate_state(count)
    ]


def _analyze_tables(
    design: str, method: str, tables: Sequence[pd.DataFrame], seconds: float
) -> dict[str, object]:
    """Fit the correct regression to each table, and pool the coefficient of interest."""
    estimates, variances = [], []
    for table in tables:
        regressors = table.drop(columns="y").assign(constant=1.0)
        if design == "quadratic":
            regressors.insert(0, "square", table.x0**2)
        result = sm.OLS(table.y.to_numpy(), regressors.to_numpy(float)).fit()
        estimates.append(result.params[0])
        variances.append(result.bse[0] ** 2)
    estimate, lower, upper = apply_rubins_rules(estimates, variances, LEVEL)
    interval = {"estimate": estimate, "lower": lower, "upper": upper}
    return {"design": design, "method": method, "truth": COEFFICIENT, "seconds": seconds} | interval


def run_imputation_replication(
    design: str, row_count: int, seed: int, run: Mapping[str, int]
) -> pd.DataFrame:
    """Analyze one sample by each method. `run` holds arguments of `mixdc.fit`."""
    table = DESIGNS[design](np.random.default_rng(seed), row_count)
    methods = {
        "mixdc": lambda: mixdc.fit(table, seed=seed, progress=False, **run).impute(
            table, IMPUTATION_COUNT, seed
        ),
        "complete rows": lambda: [table.dropna()],
    }
    if HAS_SCIKIT_LEARN:
        # One column is incomplete, so further iterations would repeat the same regression.
        methods["IterativeImputer"] = lambda: impute_chained(table, IMPUTATION_COUNT, seed, 1)
    records = []
    for method, complete_table in methods.items():
        start = time.process_time()
        tables = complete_table()
        records.append(_analyze_tables(design, method, tables, time.process_time() - start))
    return pd.DataFrame(records)


def run_miceforest_replications(design: str, row_count: int, seeds: Sequence[int]) -> pd.DataFrame:
    """Analyze the same samples with miceforest. Requires uv, which builds its environment."""
    tables = [DESIGNS[design](np.random.default_rng(seed), row_count) for seed in seeds]
    script = Path(__file__).with_name("run_miceforest.py")
    with TemporaryDirectory() as directory:
        input_path, output_path = Path(directory, "tables.npy"), Path(directory, "result.npz")
        np.save(input_path, np.array(tables, dtype=float))
        arguments = [script, input_path, str(IMPUTATION_COUNT), output_path]
        subprocess.run(["uv", "run", "--quiet", "--script", *arguments], check=True)
        with np.load(output_path) as result:
            completed, seconds = result["completed"], result["seconds"]
    columns = tables[0].columns
    return pd.DataFrame(
        _analyze_tables(
            design, "miceforest", [pd.DataFrame(x, None, columns) for x in arrays], cost
        )
        for arrays, cost in zip(completed, seconds, strict=True)
    )
