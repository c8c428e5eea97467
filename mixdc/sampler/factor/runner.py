"""Run chains in threads until the stopping rule is satisfied, and pool their draws."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from mixdc.model import Draws, IntervalObservations
from mixdc.prior import ResolvedPrior
from mixdc.sampler.factor.chain import Chain, StoredDraw
from mixdc.sampler.factor.config import TableShape, build_config, check_memory
from mixdc.sampler.factor.data import build_data, limit_counts, order_levels
from mixdc.sampler.factor.initialization import estimate_starting_point
from mixdc.sampler.factor.knots import choose_knots
from mixdc.sampler.factor.state import FactorData
from mixdc.sampler.factor.stopping import (
    StoppingRule,
    build_probes,
    evaluate_probes,
    measure_precision,
)
from mixdc.sampler.options import RunOptions
from mixdc.sampler.parallel import run_in_threads
from mixdc.sampler.result import SamplerResult


def sample_factor_mixture(
    rng: Generator,
    observations: IntervalObservations,
    counts: np.ndarray,
    level_start: np.ndarray,
    prior: ResolvedPrior,
    options: RunOptions,
    identity_columns: tuple[int, ...] = (),
) -> SamplerResult:
    """Sample the posterior given distinct rows that occur `counts` times each."""
    total_count, counts = counts.sum(), limit_counts(counts)
    ordered_count, nominal_count = observations.lower.shape[1], len(level_start) - 1
    shape = TableShape(
        row_count=int(np.ceil(counts).sum()),
        column_count=ordered_count + nominal_count,
        latent_count=int(ordered_count + level_start[-1] - nominal_count),
        level_count=max((len(np.unique(codes)) for codes in observations.levels.T), default=0),
    )
    config = build_config(prior, shape, options)
    check_memory(config, shape.latent_count, prior.factors)
    level_order = order_levels(observations.levels, counts, level_start)
    transform = choose_knots(observations, counts, prior, identity_columns)
    data, log_slope = build_data(observations, counts, level_start, level_order, transform)
    start = estimate_starting_point(data, log_slope, prior.factors)
    prior = replace(prior, factors=start.loadings.shape[1])
    probes = build_probes(rng, observations)

    chains: list[Chain] = []
    evaluations: list[tuple[np.ndarray, np.ndarray]] = []
    rule, label = StoppingRule(), "Sampling"
    while True:
        new_count = config.chains - len(chains)
        chains += [Chain(generator, prior, data, start) for generator in rng.spawn(new_count)]
        running = [chain for chain in chains if not chain.draws]
        sweep_count = new_count * sum(count for _, count in config.stages)
        sweep_count += len(running) * config.draws * config.thin
        jobs = [chain.advance(config) for chain in running]
        run_in_threads(jobs, label, sweep_count, np.zeros(1, bool), options.progress)
        draws = collect_draws([chain.draws for chain in running], data, level_start, level_order)
        evaluations.append(evaluate_probes(draws, probes))
        log_density, answers = map(np.concatenate, zip(*evaluations, strict=True))
        precision = measure_precision(answers)
        extended = rule.extend(config, precision)
        if extended is None:
            break
        if extended.thin > config.thin:
            evaluations.clear()
            for chain in chains:
                chain.draws.clear()
        config, label = extended, "Reducing the Monte Carlo error"

    stored = [chain.draws for chain in chains]
    if len(running) < len(chains):
        draws = collect_draws(stored, data, level_start, level_order)
    traces = {
        "m": draws.m,
        "occupied": _stack(stored, lambda draw: len(draw.log_weight)),
        "log_likelihood": total_count * log_density.mean(axis=2),
        **_collect_statistics(stored),
        **{f"log_density_{i}": trace for i, trace in enumerate(np.moveaxis(log_density, 2, 0))},
        **{f"conditional_{i}": trace for i, trace in enumerate(np.moveaxis(answers, 2, 0))},
    }
    return SamplerResult(prior=prior, draws=draws, traces=traces, converged=precision.is_sufficient)


def collect_draws(
    stored: list[list[StoredDraw]],
    data: FactorData,
    level_start: np.ndarray,
    level_order: np.ndarray,
) -> Draws:
    """Join the chains' draws, without the identity transform of the probit steps."""
    draws = [draw for chain in stored for draw in chain]
    segment_start = data.transform.start[:-1]
    return Draws(
        m=_stack(stored, lambda draw: draw.m),
        sigma=_stack(stored, lambda draw: draw.sigma[: len(segment_start) - 1]),
        log_slope=_stack(stored, lambda draw: draw.log_slope[: segment_start[-1]]),
        segment_origin=data.transform.origin[: segment_start[-1]],
        segment_start=segment_start,
        component_start=np.cumsum([0, *(len(draw.log_weight) for draw in draws)]),
        log_weight=np.concatenate([draw.log_weight for draw in draws]),
        mean=np.concatenate([draw.mean for draw in draws]),
        sd=np.concatenate([draw.sd for draw in draws]),
        loadings=np.concatenate([draw.loadings for draw in draws]),
        level_start=level_start,
        level_order=level_order,
    )


def _collect_statistics(stored: list[list[StoredDraw]]) -> dict[str, np.ndarray]:
    traces = {"diverging": _stack(stored, lambda draw: draw.statistics.divergence_count[0] > 0)}
    for name, counts in {
        "acceptance_rate": _stack(stored, lambda draw: draw.statistics.transform),
        "acceptance_rate_intercepts": _stack(stored, lambda draw: draw.statistics.intercept),
        "acceptance_rate_labels": _stack(stored, lambda draw: draw.statistics.label),
    }.items():
        if counts[..., 1].all():  # A table may give a move nothing to do.
            traces[name] = counts[..., 0] / counts[..., 1]
    return traces


def _stack(stored: list[list[StoredDraw]], read: Callable[[StoredDraw], ArrayLike]) -> np.ndarray:
    return np.array([[read(draw) for draw in chain] for chain in stored])
