"""Simulated tables whose conditional distributions are known, for notebook 08 and the tests."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy import stats

NEIGHBOUR_CORRELATION = 0.5  # decays geometrically, so no small set of factors reproduces it
LINEAR_R_SQUARED = 0.6
COEFFICIENT = 0.5  # of x0, in `simulate_missing_at_random`


class Sample(NamedTuple):
    table: pd.DataFrame  # the predictors, then the outcome y
    mean: np.ndarray  # the true mean of y in each row


def simulate_predictors(rng: Generator, row_count: int, column_count: int) -> pd.DataFrame:
    """Correlated columns that are in turn continuous, binary, continuous, ordinal and counts."""
    lags = np.abs(np.subtract.outer(np.arange(column_count), np.arange(column_count)))
    cholesky = np.linalg.cholesky(NEIGHBOUR_CORRELATION**lags)
    latent = rng.standard_normal((row_count, column_count)) @ cholesky.T
    kinds = (
        lambda z: z,
        lambda z: (z > 0.25).astype(int),
        lambda z: z,
        lambda z: 1 + np.digitize(z, [-1.2, -0.4, 0.4, 1.2]),
        lambda z: stats.poisson.ppf(stats.norm.cdf(z), 3).astype(int),
    )
    return pd.DataFrame({f"x{j}": kinds[j % len(kinds)](z) for j, z in enumerate(latent.T)})


def simulate_linear(rng: Generator, row_count: int, column_count: int) -> Sample:
    """The outcome is linear in the recorded values, with random coefficients and normal noise."""
    table = simulate_predictors(rng, row_count, column_count)
    mean = table.to_numpy() @ (rng.standard_normal(column_count) / table.std().to_numpy())
    mean *= np.sqrt(LINEAR_R_SQUARED / (1 - LINEAR_R_SQUARED)) / mean.std()
    return Sample(table.assign(y=mean + rng.standard_normal(row_count)), mean)


def simulate_nonlinear(rng: Generator, row_count: int) -> Sample:
    """A hump, a wave and an interaction, beside linear terms and irrelevant columns."""
    x = simulate_predictors(rng, row_count, 10)
    mean = np.sin(1.5 * x.x0) - 0.4 * x.x2**2 + 0.8 * x.x5 * x.x1 + 0.3 * x.x3 + 0.2 * x.x9
    return Sample(x.assign(y=mean + rng.standard_normal(row_count)), mean.to_numpy())


def simulate_heteroscedastic(rng: Generator, row_count: int) -> Sample:
    """The noise grows with one continuous and one binary column."""
    x = simulate_predictors(rng, row_count, 10)
    mean = 0.7 * x.x0 - 0.5 * x.x5 + 0.6 * x.x6 + 0.3 * x.x3 + 0.2 * x.x9
    noise = np.exp(0.4 * x.x2 + 0.5 * x.x6 - 0.3) * rng.standard_normal(row_count)
    return Sample(x.assign(y=mean + noise), mean.to_numpy())


def simulate_bimodal(rng: Generator, row_count: int) -> Sample:
    """Two unobserved regimes with different lines, whose odds depend on the predictors."""
    x = simulate_predictors(rng, row_count, 10)
    probability = stats.logistic.cdf(x.x0 + x.x6 - 0.4)
    high, low = 1.5 + 0.5 * x.x2 + 0.2 * x.x3, -1.5 + 0.5 * x.x5 + 0.2 * x.x9
    y = np.where(rng.random(row_count) < probability, high, low)
    mean = probability * high + (1 - probability) * low
    return Sample(x.assign(y=y + 0.6 * rng.standard_normal(row_count)), mean.to_numpy())


TRUTHS: dict[str, Callable[[Generator, int], Sample]] = {
    "linear, 10 predictors": lambda rng, row_count: simulate_linear(rng, row_count, 10),
    "linear, 20 predictors": lambda rng, row_count: simulate_linear(rng, row_count, 20),
    "linear, 40 predictors": lambda rng, row_count: simulate_linear(rng, row_count, 40),
    "nonlinear": simulate_nonlinear,
    "heteroscedastic": simulate_heteroscedastic,
    "bimodal": simulate_bimodal,
}


def simulate_null_effect(rng: Generator, row_count: int) -> pd.DataFrame:
    """Nine independent confounders raise both the treatment t and y. t has no effect on y."""
    continuous = rng.standard_normal((row_count, 5))
    binary, count = rng.integers(0, 2, (row_count, 3)), rng.poisson(2, row_count)
    index = continuous.sum(axis=1) + (2 * binary - 1).sum(axis=1) + (count - 2) / np.sqrt(2)
    table = pd.DataFrame({f"x{j}": x for j, x in enumerate([*continuous.T, *binary.T, count])})
    treatment = rng.random(row_count) < stats.logistic.cdf(0.27 * index)
    return table.assign(t=treatment.astype(int), y=0.4 * index + rng.standard_normal(row_count))


def simulate_missing_at_random(rng: Generator, row_count: int) -> pd.DataFrame:
    """Ten columns. About 30% of x0 is missing, more often where y and x1 are large."""
    table = simulate_predictors(rng, row_count, 9)
    others = (table.iloc[:, 1:] / table.iloc[:, 1:].std()).sum(axis=1)
    y = COEFFICIENT * table.x0 + 0.2 * others + rng.standard_normal(row_count)
    score = (y - y.mean()) / y.std() + 0.5 * table.x1 - 1.25
    return table.assign(x0=table.x0.mask(rng.random(row_count) < stats.logistic.cdf(score)), y=y)
