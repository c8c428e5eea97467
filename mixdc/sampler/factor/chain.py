"""One chain: its warm-up on growing subsamples, and its stored draws."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from mixdc.prior import ResolvedPrior
from mixdc.sampler.factor.config import SamplerConfig
from mixdc.sampler.factor.initialization import StartingPoint, add_rows, initialize_state
from mixdc.sampler.factor.state import (
    Adaptation,
    ChainState,
    FactorData,
    FactorPrior,
    TransitionStatistics,
)
from mixdc.sampler.factor.sweep import ALL_MOVES, REQUIRED_MOVES, Schedule, run_sweeps

INITIAL_STEP_SIZE = 0.3
# Early in warm-up, the step sizes adapt quickly. The weights are also raised
# to a power, which empties components that overlap a larger one. The second half lets both settle.
EARLY_ADAPTATION_RATE, LATE_ADAPTATION_RATE = 0.6, 0.15
EARLY_WEIGHT_EXPONENT = 1.1
# A call of the kernel covers about this many cells, or one sweep, so that Ctrl-C takes effect.
CELLS_PER_CALL = 10**5
# Rows that join a chain need this many sweeps to find their components before they may move them.
SETTLING_SWEEP_COUNT = 2


class StoredDraw(NamedTuple):
    """One mixture with standard normal factors, and the statistics since the previous one."""

    m: int
    log_weight: np.ndarray  # (occupied,)
    mean: np.ndarray  # (occupied, D)
    sd: np.ndarray  # (occupied, D)
    loadings: np.ndarray  # (occupied, D, q)
    sigma: np.ndarray  # (D,)
    log_slope: np.ndarray  # (segments,)
    statistics: TransitionStatistics


class Chain:
    state: ChainState

    def __init__(
        self, rng: Generator, prior: ResolvedPrior, data: FactorData, start: StartingPoint
    ) -> None:
        self.rng, self.prior, self.data, self.start = rng, prior, data, start
        self.factor_prior = FactorPrior.from_prior(prior)
        step_size = np.full(len(data.basis_start) - 1, INITIAL_STEP_SIZE)
        self.adaptation = Adaptation(step_size=step_size, rate=0.0, weight_exponent=1.0)
        self.statistics = TransitionStatistics.zeros()
        self.draws: list[StoredDraw] = []

    def advance(self, config: SamplerConfig) -> Iterator[None]:
        """Warm up if the chain is new, then fill `draws`. Yields after each sweep."""
        if not hasattr(self, "state"):
            yield from self._warm_up(config)
        while len(self.draws) < config.draws:
            self.statistics = TransitionStatistics.zeros()
            yield from self._run(self.data, config.thin, self.adaptation)
            self.draws.append(store_draw(self.factor_prior, self.state, self.statistics))

    def _warm_up(self, config: SamplerConfig) -> Iterator[None]:
        late = self.adaptation._replace(rate=LATE_ADAPTATION_RATE)
        early = late._replace(rate=EARLY_ADAPTATION_RATE, weight_exponent=EARLY_WEIGHT_EXPONENT)
        rank, previous_size = self.rng.permutation(len(self.data.row_weight)), 0
        for size, sweep_count in config.stages:
            data = self.data
            if size < len(rank):
                data = data._replace(
                    interval_index=data.interval_index[rank < size],
                    row_weight=data.row_weight[rank < size],
                )
            if previous_size:
                scores = self.start.interval_score.astype(np.float32)[data.interval_index]
                self.state = add_rows(self.state, scores, rank[rank < size] < previous_size)
                del scores
                for _ in self._run(data, SETTLING_SWEEP_COUNT, self.adaptation, REQUIRED_MOVES):
                    pass
            else:
                m = config.init_components
                self.state = initialize_state(self.rng, self.prior, data, self.start, m)
            yield from self._run(data, sweep_count // 2, late if previous_size else early)
            yield from self._run(data, sweep_count - sweep_count // 2, late)
            previous_size = size

    def _run(
        self,
        data: FactorData,
        sweep_count: int,
        adaptation: Adaptation,
        schedule: Schedule = ALL_MOVES,
    ) -> Iterator[None]:
        batch_size = math.ceil(CELLS_PER_CALL / max(data.interval_index.size, 1000))
        for first in range(0, sweep_count, batch_size):
            count = min(batch_size, sweep_count - first)
            arguments = data, self.state, adaptation, self.statistics, schedule, count
            run_sweeps(self.rng, self.factor_prior, *arguments)
            yield from [None] * count


def store_draw(
    prior: FactorPrior, state: ChainState, statistics: TransitionStatistics
) -> StoredDraw:
    """Copy the mixture, with the factors' means and scales absorbed into the other parameters.

    Empty components are omitted. They are draws from a heavy-tailed prior with a total weight of
    about one row, which would add nothing but extreme values to means and samples.
    """
    components, occupied = state.components, np.flatnonzero(np.bincount(state.label))
    intercept, loadings = components.intercept[occupied], components.loadings[occupied]
    latent_count = loadings.shape[1]
    sd = np.exp(-0.5 * np.minimum(components.log_precision[occupied], prior.max_log_precision))
    log_sigma = -0.5 * (state.hyperparameters.log_precision_mean - prior.log_precision_offset)
    return StoredDraw(
        m=int(components.m[0]),
        log_weight=components.log_weight[occupied],
        mean=intercept[:, :latent_count] + np.matvec(loadings, intercept[:, latent_count:]),
        sd=sd[:, :latent_count],
        loadings=loadings * sd[:, None, latent_count:],
        sigma=np.exp(log_sigma[:latent_count]),
        log_slope=state.log_slope.copy(),
        statistics=statistics,
    )
