"""The filter's error on real fits, against quasi-Monte Carlo integration.

`pytest --long -s` adds wider tables, and prints the figures that docs/interface.md quotes.
"""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import logsumexp, ndtr, ndtri
from scipy.stats import qmc

import mixdc
from mixdc.datasets import benchmarks
from mixdc.model.filter_plan import expand_bounds

pytestmark = pytest.mark.statistical

ROW_COUNT = 30
DRAW_COUNT = 4
POINT_COUNT = 1024


def integrate_rows(fit, rows):
    """Return log densities (draws, rows) by the GHK simulator, on Sobol points."""
    draws, (observations, log_factor) = fit.posterior, fit.schema.encode(rows)
    lower, upper = expand_bounds(observations, draws.level_start, draws.level_order)
    is_point, is_observed = lower == upper, (lower > -1e12) | (upper < 1e12)
    uniforms = qmc.Sobol(lower.shape[1], rng=0).random(POINT_COUNT).T
    result = np.tile(log_factor, (len(draws), 1))
    for s in range(len(draws)):
        mixture, bounds = draws.mixture(s), np.array([lower, upper])
        for j in range(observations.lower.shape[1]):
            bounds[..., j] = mixture.to_latent(j, bounds[..., j])
            segments = draws.transform.locate(j, lower[:, j])[0]
            result[s] += is_point[:, j] * draws.log_slope[0, s, segments]
        components = slice(*draws.component_start[s : s + 2])
        for i in range(len(rows)):
            order = np.lexsort((draws.planner.rank, ~is_point[i]))
            order = order[is_observed[i, order]]
            loadings, sd = draws.loadings[components, order], draws.sd[components, order]
            root = np.linalg.cholesky(
                loadings @ loadings.mT + sd[..., None] ** 2 * np.eye(len(order))
            )
            noise = np.zeros((len(sd), len(order), POINT_COUNT))
            log_terms = np.log(mixture.weight)[:, None] - np.full(POINT_COUNT, np.log(POINT_COUNT))
            for t, j in enumerate(order):
                mean = draws.mean[components, j, None] + np.vecmat(root[:, t, :t], noise[:, :t])
                a, b = (bounds[:, i, j, None, None] - mean) / root[:, t, t, None]
                if is_point[i, j]:
                    noise[:, t] = a
                    log_terms += -0.5 * a**2 - np.log(np.sqrt(2 * np.pi) * root[:, t, t, None])
                    continue
                sign = np.where(a + b > 0, -1, 1)  # The left tail has full precision.
                start, stop = ndtr(sign * a), ndtr(sign * b)
                quantile = start + (stop - start) * uniforms[np.sum(~is_point[i, order[:t]])]
                noise[:, t] = sign * ndtri(quantile.clip(1e-300, 1 - 1e-16))
                log_terms += np.log(np.abs(stop - start).clip(min=1e-300))
            result[s, i] += logsumexp(log_terms)
    return result


def measure_errors(fit, rows, given):
    """Return the RMS error of `logpdf` from the filter, and that from Monte Carlo."""
    indices = np.linspace(0, len(fit.posterior) - 1, DRAW_COUNT).astype(int)
    subset = replace(fit, posterior=fit.posterior.take(indices))
    expected = logsumexp(integrate_rows(subset, rows), axis=0)
    expected -= logsumexp(integrate_rows(subset, rows[given]), axis=0)
    filter_error = np.sqrt(np.mean((subset.logpdf(rows, given) - expected) ** 2))
    # The standard error of the pooled density, from the variance between chains.
    by_chain = np.exp(fit.logpdf(rows, given, per_draw=True)).mean(axis=1)
    relative_variance = by_chain.var(axis=0, ddof=1) / by_chain.mean(axis=0) ** 2
    return filter_error, np.sqrt(relative_variance.mean() / len(by_chain))


def list_queries(rows, rng):
    """Yield the joint density, and that of one random column given 1, 3 and all others."""
    yield "joint", rows, []
    names = rng.permutation(rows.columns).tolist()
    for count in (1, 3, len(names) - 1):
        yield f"given {count}", rows[names[: count + 1]], names[1 : count + 1]


@pytest.mark.parametrize("name", ["anes96", "penguins", "hmda", "college", "bfi27"])
def test_logpdf_error_is_below_the_monte_carlo_error(name, effort):
    if name != "anes96" and effort == 1:
        pytest.skip("needs --long")
    split = benchmarks.load(name)
    fit = mixdc.fit(split.train, split.columns, seed=0, progress=False)
    for label, rows, given in list_queries(split.test[:ROW_COUNT], np.random.default_rng(0)):
        filter_error, monte_carlo_error = measure_errors(fit, rows, given)
        print(f"{name}, {label}: filter {filter_error:.1e}, Monte Carlo {monte_carlo_error:.1e}")
        assert filter_error < monte_carlo_error / 3
