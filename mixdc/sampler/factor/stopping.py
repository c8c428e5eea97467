"""The stopping rule: the Monte Carlo error of the pooled answers, relative to their bands.

An *answer* is a conditional probability of one column given a row's other columns. Chains in
different modes give different answers for ever, so R-hat would never pass. But the chains are
independent, so the spread of their averages measures the error of the pooled average. That leaves
the error that all chains share because they started alike, which shows as a common drift.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.special import logit

from mixdc.model import Draws, IntervalObservations
from mixdc.sampler.factor.config import SamplerConfig

PROBE_COUNT = 64
# In posterior standard deviations. Two seeds then differ by 0.17 of a 90% band's half-width.
MAX_MONTE_CARLO_ERROR = 0.2
# Between the two halves of the draws, in posterior standard deviations.
MAX_DRIFT = 0.25
MAX_CHAIN_COUNT = 32
# Each doubles the length of the run.
MAX_LENGTHENING_COUNT = 3
# Probabilities are clipped here, since nobody acts on a difference between smaller ones.
MIN_PROBABILITY = 1e-3
MIN_STANDARD_DEVIATION = 1e-6  # an answer that varies less is constant


class Precision(NamedTuple):
    """Root mean squares over the answers, in posterior standard deviations. NaN if unknown."""

    monte_carlo_error: float
    drift: float

    @property
    def is_sufficient(self) -> bool:
        return self.monte_carlo_error <= MAX_MONTE_CARLO_ERROR and self.drift <= MAX_DRIFT


def build_probes(rng: Generator, observations: IntervalObservations) -> IntervalObservations:
    """Return three sets of rows: unchanged, with an event for one column, and without it.

    `observations` are distinct, so a frequent row counts once. Columns take turns as the target,
    in rows where they are observed, and constant columns are never targets.
    """
    lower, upper, levels = observations
    is_observed = np.vstack([(np.isfinite(lower) | np.isfinite(upper)).T, levels.T >= 0])
    observed = (
        values[mask] for values, mask in zip([*upper.T, *levels.T], is_observed, strict=True)
    )
    columns = [j for j, values in enumerate(observed) if np.any(values != values[:1])]
    if not columns:
        columns, is_observed[:] = list(range(len(is_observed))), True
    targets = np.resize(rng.permutation(columns), PROBE_COUNT)
    rows = [rng.choice(np.flatnonzero(is_observed[j])) for j in targets]
    probes = observations.take(np.tile(rows, 3))
    for event, j in enumerate(targets, PROBE_COUNT):
        if j >= lower.shape[1]:
            probes.levels[event + PROBE_COUNT, j - lower.shape[1]] = -1
            continue
        ends = probes.lower[event, j], probes.upper[event, j]
        probes.lower[event::PROBE_COUNT, j], probes.upper[event::PROBE_COUNT, j] = -np.inf, np.inf
        probes.upper[event, j] = ends[0] if np.isfinite(ends[0]) and ends[1] == np.inf else ends[1]
    return probes


def evaluate_probes(draws: Draws, probes: IntervalObservations) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows' log densities and the answers' logits, each (chains, draws, probes)."""
    log_density, event, given = np.split(draws.log_density(probes), 3, axis=1)
    answers = logit(np.exp(event - given).clip(MIN_PROBABILITY, 1 - MIN_PROBABILITY))
    return log_density.reshape(*draws.shape, -1), answers.reshape(*draws.shape, -1)


def measure_precision(answers: np.ndarray) -> Precision:
    """Estimate the errors of the pooled means of `answers` (chains, draws, probes)."""
    chain_count, draw_count, _ = answers.shape
    if chain_count < 2 or draw_count < 2 or not np.isfinite(answers).all():
        return Precision(monte_carlo_error=math.nan, drift=math.nan)
    sd = answers.std(axis=(0, 1))
    if sd.max() <= MIN_STANDARD_DEVIATION:
        return Precision(monte_carlo_error=0.0, drift=0.0)
    scores = answers[..., sd > MIN_STANDARD_DEVIATION] / sd[sd > MIN_STANDARD_DEVIATION]
    half = draw_count // 2
    change = scores[:, -half:].mean(axis=1) - scores[:, :half].mean(axis=1)
    squared_drift = change.mean(axis=0) ** 2 - change.var(axis=0, ddof=1) / chain_count
    return Precision(
        monte_carlo_error=math.sqrt(scores.mean(axis=1).var(axis=0, ddof=1).mean() / chain_count),
        drift=math.sqrt(max(squared_drift.mean(), 0)),
    )


class StoppingRule:
    """Lengthen the chains while they drift, and add chains while the error is too large."""

    def __init__(self) -> None:
        self.lengthening_count = 0

    def extend(self, config: SamplerConfig, precision: Precision) -> SamplerConfig | None:
        """Return the configuration to continue with, or None to stop."""
        is_imprecise = precision.monte_carlo_error > MAX_MONTE_CARLO_ERROR
        may_add_chains = config.may_add_chains and config.chains < MAX_CHAIN_COUNT
        needs_length = precision.drift > MAX_DRIFT or (is_imprecise and not may_add_chains)
        if needs_length and config.may_lengthen and self.lengthening_count < MAX_LENGTHENING_COUNT:
            self.lengthening_count += 1
            return config.lengthen()
        if is_imprecise and may_add_chains:
            needed = config.chains * (precision.monte_carlo_error / MAX_MONTE_CARLO_ERROR) ** 2
            return config._replace(chains=min(2 * math.ceil(needed / 2 + 0.25), MAX_CHAIN_COUNT))
        return None
