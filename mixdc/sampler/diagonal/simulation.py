"""Simulation from the prior and the model, and single moves, for `mixdc.sampler.geweke`.

The simulation shares no code with the moves, and nothing in it is fitted to the data.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import pairwise, takewhile

import numpy as np
from numpy.random import Generator

from mixdc.model import IntervalObservations
from mixdc.prior import ResolvedPrior
from mixdc.sampler.data import merge_duplicate_rows
from mixdc.sampler.diagonal.layout import LOG_WEIGHT, Layout
from mixdc.sampler.diagonal.prior_density import PriorParameters
from mixdc.sampler.diagonal.state import ChainState, Tuning
from mixdc.sampler.diagonal.sweep import Schedule, run_sweep
from mixdc.sampler.diagonal.target import Target, build_target

type Move = Callable[[Generator, Target, ChainState], ChainState]


@dataclass(frozen=True)
class SimulationDesign:
    """A prior, and the shape of the data sets that are simulated from it."""

    prior: ResolvedPrior
    row_count: int = 5
    # Each ordered column's interval edges. In the first `continuous_count` columns, values
    # between the outer edges are observed exactly, and the others are censored.
    edges: tuple[tuple[float, ...], ...] = ((-1.6, 2.0), (-1.2, -0.4, 0.3, 0.5, 1.0))
    continuous_count: int = 1
    level_counts: tuple[int, ...] = (3,)
    missing_probability: float = 0.15
    dtype: type = np.float32

    @property
    def layout(self) -> Layout:
        return Layout.from_counts(len(self.edges), sum(self.level_counts))

    def sample_state(self, rng: Generator) -> ChainState:
        prior, layout = self.prior, self.layout
        m, _, mu, sigma, nu = prior.sample(layout.d, rng)
        # A Gamma variate of small shape underflows, so draw its logarithm.
        log_weight = np.log(rng.gamma(prior.a / m + 1, size=m)) - rng.exponential(m / prior.a, m)
        # The unnormalized weights sum to a Gamma(a + n) variate that is independent of all else.
        log_weight += np.log(rng.gamma(prior.a + self.row_count)) - np.logaddexp.reduce(log_weight)
        logits = np.log(rng.gamma(prior.LEVEL_CONCENTRATION, size=(m, sum(self.level_counts))))
        components = np.column_stack([log_weight, np.log(nu / sigma**2), mu, logits])
        return ChainState(components, sigma, occupied_count=m, log_likelihood=np.nan)

    def sample_observations(self, rng: Generator, state: ChainState) -> IntervalObservations:
        layout, n = self.layout, self.row_count
        log_weight = state.components[:, LOG_WEIGHT]
        rows = state.components[_sample_labels(rng, np.tile(log_weight, (n, 1)))]
        sd = np.exp(-0.5 * rows[:, layout.log_precisions]).clip(min=self.prior.min_scale)
        latent = rng.normal(rows[:, layout.means], sd)
        lower, upper = np.empty((2, *latent.shape))
        for j, (x, edges) in enumerate(zip(latent.T, self.edges, strict=True)):
            ends = np.array([-np.inf, *edges, np.inf])
            index = np.searchsorted(ends, x)
            is_exact = (j < self.continuous_count) & (edges[0] < x) & (x < edges[-1])
            lower[:, j], upper[:, j] = np.where(is_exact, x, [ends[index - 1], ends[index]])
        levels = np.empty((n, len(self.level_counts)), np.int32)
        for c, (start, stop) in enumerate(pairwise(np.cumsum([layout.logit, *self.level_counts]))):
            levels[:, c] = _sample_labels(rng, rows[:, start:stop])
        is_missing = rng.random(lower.shape) < self.missing_probability
        lower[is_missing], upper[is_missing] = -np.inf, np.inf
        levels[rng.random(levels.shape) < self.missing_probability] = -1
        return IntervalObservations(lower, upper, levels)

    def build_target(self, observations: IntervalObservations) -> Target:
        distinct_rows = merge_duplicate_rows(observations, np.ones(len(observations.lower)))
        level_start = np.cumsum([0, *self.level_counts])
        return build_target(*distinct_rows, level_start, self.prior, self.dtype)

    def sample_data(self, rng: Generator, state: ChainState) -> Target:
        return self.build_target(self.sample_observations(rng, state))

    def compute_statistics(self, data: Target, state: ChainState) -> dict[str, np.ndarray]:
        layout, components, log_sigma = self.layout, state.components, np.log(state.sigma)
        log_total = np.logaddexp.reduce(components[:, LOG_WEIGHT])
        weight = np.exp(components[:, LOG_WEIGHT] - log_total)
        log_nu = components[:, layout.log_precisions] + 2 * log_sigma
        # arcsinh lightens the tails, so that mean drifts are close to normal.
        scores = np.arcsinh(np.column_stack([log_nu, components[:, layout.mean :]]))
        log_likelihood = evaluate_log_likelihood(data, state) / data.total_count - log_total
        return {
            "m": np.array([len(components)]),
            "log total weight": np.array([log_total]),
            "squared weights": np.array([weight @ weight]),
            "log-likelihood": np.arcsinh([log_likelihood]),
            "log sigma": log_sigma,
            "squared log sigma": log_sigma**2,
            "log nu": scores[:, : layout.d].mean(axis=0),
            "location": scores[:, layout.d :].mean(axis=0),
            "squared parameter": weight @ scores**2,
        }


def _sample_labels(rng: Generator, log_odds: np.ndarray) -> np.ndarray:
    return np.argmax(log_odds + rng.gumbel(size=log_odds.shape), axis=1)


def evaluate_log_likelihood(target: Target, state: ChainState) -> float:
    """Return the log-likelihood from a trajectory of no steps, which needs no more compilation."""
    tuning = Tuning(0.0, 0, log_acceptance_offset=-np.inf, stop_flag=np.zeros(1, bool))
    rng = np.random.default_rng(0)
    return run_sweep(rng, target, state, tuning, Schedule(hamiltonian=1))[0].log_likelihood


def apply_schedule(
    schedule: Schedule, rng: Generator, target: Target, state: ChainState
) -> ChainState:
    """Run the compiled sweep, with step sizes from safe to nearly unstable."""
    step_size = rng.uniform(0.1, 0.8)
    tuning = Tuning(step_size, 6, log_acceptance_offset=0.0, stop_flag=np.zeros(1, bool))
    return run_sweep(rng, target, state, tuning, schedule)[0]


# Each move is repeated until it changes most states, so that it cannot pass by rejecting.
_ATTEMPT_COUNTS = Schedule(split_merge=150, rescaling=18, telescoping=3, sigma=3, hamiltonian=4)
MOVES: frozendict[str, Move] = frozendict(
    (name, partial(apply_schedule, Schedule(**{name: count})))
    for name, count in _ATTEMPT_COUNTS._asdict().items()
)


def build_test_sweep(name: str, faulty_prior: ResolvedPrior | None = None) -> list[Move]:
    """Return the move `name`, preceded by moves that are tested without it.

    `faulty_prior` injects a fault: it replaces the prior for the move under test alone.
    """

    def apply_move(rng: Generator, target: Target, state: ChainState) -> ChainState:
        if faulty_prior:
            target = target._replace(prior=PriorParameters.from_prior(faulty_prior))
        return MOVES[name](rng, target, state)

    base_names = takewhile(lambda other: other != name, ("telescoping", "hamiltonian"))
    return [*(MOVES[other] for other in base_names), apply_move]
